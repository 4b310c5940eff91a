//! The app-server's requests as prompts, and answers as its replies.

use anyhow::Result;
use beckon_web::ws_types::{Answer, Effect, PromptContent};
use serde_json::{Value, json};

use super::items;
use crate::{
    RequestKey,
    support::{Json, form, prompts},
};

const COMMAND: &str = "item/commandExecution/requestApproval";
const FILE: &str = "item/fileChange/requestApproval";
const PERMISSIONS: &str = "item/permissions/requestApproval";
const QUESTIONS: &str = "item/tool/requestUserInput";
const ELICITATION: &str = "mcpServer/elicitation/request";

/// The server repeats a request, id and all, to a client that joins again.
pub fn key(request: &Value) -> RequestKey {
    let params = &request["params"];
    RequestKey(format!(
        "{}#{}",
        params["itemId"].as_str().unwrap_or(params["turnId"].text()),
        request["id"]
    ))
}

fn is_tool_approval(params: &Value) -> bool {
    params["_meta"]["codex_approval_kind"] == "mcp_tool_call"
}

/// The lasting decision that a command or network request offers, and what it grants.
fn lasting(params: &Value) -> Option<(Value, String)> {
    if let Some(host) = params["networkApprovalContext"]["host"].as_str() {
        return Some((
            "acceptForSession".into(),
            format!("{host} for this conversation"),
        ));
    }
    let offered = params["availableDecisions"]
        .list()
        .iter()
        .find(|it| it["acceptWithExecpolicyAmendment"].is_object())?;
    let words = offered["acceptWithExecpolicyAmendment"]["execpolicy_amendment"]
        .list()
        .iter()
        .map(Json::text);
    Some((
        offered.clone(),
        format!(
            "Commands that start with {}, in every project",
            shlex::try_join(words).ok()?
        ),
    ))
}

/// `item` is the item that the request is about. A request of an unknown kind is left to the terminal.
pub fn content(request: &Value, item: &Value) -> Option<PromptContent> {
    let params = &request["params"];
    let content = match request["method"].text() {
        COMMAND => {
            let grant = lasting(params).map(|(_, scope)| scope);
            match &params["networkApprovalContext"] {
                Value::Null => {
                    let mut input = json!({"command": items::script(params["command"].text()), "cwd": params["cwd"]});
                    if !params["additionalPermissions"].is_null() {
                        input["additionalPermissions"] = params["additionalPermissions"].clone();
                    }
                    prompts::permission("Run a command", "Shell", input, grant)
                }
                target => {
                    prompts::permission("Reach the network", "Network", target.clone(), grant)
                }
            }
        }
        FILE => {
            let paths = Some(items::paths(item)).filter(|paths| !paths.is_empty())?;
            let grant = Some("Edits to these files for this session".to_owned());
            let content = prompts::permission("Edit files", "Edit", json!({"paths": paths}), grant);
            PromptContent {
                description: paths.join("\n"),
                diff: Some(items::diff(item)),
                ..content
            }
        }
        PERMISSIONS => {
            let grant =
                Some("These permissions for this session, and not only this turn".to_owned());
            prompts::permission(
                "Grant permissions",
                "Permissions",
                params["permissions"].clone(),
                grant,
            )
        }
        QUESTIONS => prompts::questions(
            params["questions"]
                .list()
                .iter()
                .map(|it| prompts::question(it["id"].text().into(), it))
                .collect(),
        ),
        ELICITATION if is_tool_approval(params) => {
            let meta = &params["_meta"];
            let tool = format!(
                "{}.{}",
                params["serverName"].text(),
                meta["tool_name"].text()
            );
            let grant = meta["persist"]
                .list()
                .contains(&"session".into())
                .then(|| format!("{tool} for this session"));
            let content =
                prompts::permission("Use an MCP tool", &tool, meta["tool_params"].clone(), grant);
            PromptContent {
                description: params["message"].text().into(),
                ..content
            }
        }
        ELICITATION if params["mode"] == "form" => form::prompt(
            params["serverName"].text(),
            params["message"].text(),
            &params["requestedSchema"],
        ),
        _ => return None,
    };
    Some(PromptContent {
        description: params["reason"]
            .as_str()
            .map_or(content.description.clone(), Into::into),
        ..content
    })
}

pub fn reply(request: &Value, content: &PromptContent, answer: &Answer) -> Result<Value> {
    let params = &request["params"];
    let effect = content.effect_of(answer);
    let (once, always) = (
        effect == Some(Effect::Allow),
        effect == Some(Effect::AllowAlways),
    );
    let result = match request["method"].text() {
        COMMAND | FILE if once => json!({"decision": "accept"}),
        COMMAND if always => {
            json!({"decision": lasting(params).map_or("accept".into(), |(decision, _)| decision)})
        }
        FILE if always => json!({"decision": "acceptForSession"}),
        COMMAND | FILE => json!({"decision": "decline"}),
        PERMISSIONS if once || always => {
            json!({"permissions": params["permissions"], "scope": if once { "turn" } else { "session" }})
        }
        PERMISSIONS => json!({"permissions": {}, "scope": "turn"}),
        QUESTIONS => {
            let given = params["questions"]
                .list()
                .iter()
                .zip(prompts::answers(content, answer));
            json!({"answers": given.map(|(asked, it)| (asked["id"].text(), json!({"answers": prompts::words(&it)}))).collect::<Value>()})
        }
        _ if !is_tool_approval(params) => form::result(&params["requestedSchema"], answer)?,
        _ if once => json!({"action": "accept", "content": {}}),
        _ if always => json!({"action": "accept", "content": {}, "_meta": {"persist": "session"}}),
        _ => json!({"action": "decline"}),
    };
    Ok(json!({"id": request["id"], "result": result}))
}

/// A question that does not block is an item and no request.
pub fn async_content(item: &Value) -> PromptContent {
    let question = |(index, it): (usize, &Value)| {
        let options: Vec<_> = it["options"]
            .list()
            .iter()
            .map(|label| json!({"label": label}))
            .collect();
        prompts::question(
            index.to_string(),
            &json!({"question": it["title"], "options": options}),
        )
    };
    prompts::questions(
        item["questions"]
            .list()
            .iter()
            .enumerate()
            .map(question)
            .collect(),
    )
}

/// The message that answers it.
pub fn async_reply(item: &Value, content: &PromptContent, answer: &Answer) -> String {
    let reply = |(index, (asked, given)): (usize, (&Value, _))| {
        let id = json!(["request_user_input_async", item["id"], index]).to_string();
        json!({"answer": prompts::words(&given).join(", "), "question": asked["title"], "questionItemId": id})
    };
    let replies: Value = item["questions"]
        .list()
        .iter()
        .zip(prompts::answers(content, answer))
        .enumerate()
        .map(reply)
        .collect();
    format!("<{0}>\n{replies}\n</{0}>", items::REPLY_TAG)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The network dialog needs a system-wide file, so this exchange is a recorded one.
    #[test]
    fn a_network_request_names_its_host_and_is_granted_no_further_than_the_conversation() {
        let request: Value = serde_json::from_str(include_str!(
            "../../tests/recorded/codex-network-request.json"
        ))
        .unwrap();
        let content = content(&request, &Value::Null).unwrap();
        assert_eq!(content.tool_input.as_ref().unwrap()["host"], "127.0.0.1");
        assert_eq!(
            content
                .options
                .iter()
                .map(|it| it.label.as_str())
                .collect::<Vec<_>>(),
            ["Allow", "Always Allow", "Deny"]
        );
        for (option, decision) in [
            ("allow", "accept"),
            ("allow-always", "acceptForSession"),
            ("deny", "decline"),
        ] {
            let reply = reply(&request, &content, &Answer::option(option)).unwrap();
            assert_eq!(
                reply,
                json!({"id": request["id"], "result": {"decision": decision}})
            );
        }
    }

    #[test]
    fn a_request_of_an_unknown_kind_is_left_alone() {
        assert_eq!(
            content(
                &json!({"id": 1, "method": "item/future/request"}),
                &Value::Null
            ),
            None
        );
    }
}
