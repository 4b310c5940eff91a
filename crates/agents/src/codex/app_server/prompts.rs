//! The app-server's requests as prompts, and answers as its replies.

use anyhow::{Context, Result};
use beckon_web::ws_types::{Action, Answer, Effect, PromptContent};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    codex::{
        messages::{
            Access, AccessMode, AccessPath, AsyncQuestion, Changes, CommandRequest, Decision,
            EditRequest, Elicitation, NetworkTarget, Question, Request, RequestKind,
        },
        rows,
    },
    support::{form, prompts},
};

/// The prompt for a request. `None` leaves it to the terminal, where all of it can be seen.
pub fn content(request: &Request, changes: Option<&Changes>) -> Option<PromptContent> {
    let mut content = match &request.kind {
        RequestKind::Command(asked) => match &asked.network_approval_context {
            Some(target) => network(target),
            None => command(asked)?,
        },
        RequestKind::Edit(asked) => edit(asked, changes?)?,
        RequestKind::Permissions(asked) => {
            let grant = "These permissions for this session, and not only this turn";
            let input = asked.permissions.clone();
            PromptContent {
                action: Some(Action::Other),
                ..prompts::permission(
                    "Grant permissions",
                    "Permissions",
                    input,
                    Some(grant.into()),
                )
            }
        }
        RequestKind::Questions(asked) => {
            prompts::questions(asked.questions.iter().map(question).collect())
        }
        RequestKind::Elicitation(asked) => elicitation(asked)?,
    };
    if let Some(reason) = &request.about.reason {
        content.description.clone_from(reason);
    }
    Some(content)
}

fn network(target: &NetworkTarget) -> PromptContent {
    let NetworkTarget { host, protocol } = target;
    let input = json!({"host": host, "protocol": protocol});
    let grant = format!("{host} for this conversation");
    PromptContent {
        action: Some(Action::Network {
            host: host.clone(),
            url: None,
        }),
        ..prompts::permission("Reach the network", "Network", input, Some(grant))
    }
}

fn command(asked: &CommandRequest) -> Option<PromptContent> {
    let script = rows::script(asked.command.as_ref()?);
    let mut input = json!({"command": script, "cwd": asked.cwd});
    let mut permissions = Vec::new();
    if let Some(extra) = &asked.additional_permissions {
        input["additionalPermissions"] = extra.clone();
        permissions = access_in_words(extra);
    }
    let grant = offered_rule(asked)
        .and_then(|words| shlex::try_join(words.iter().map(String::as_str)).ok())
        .map(|start| format!("Commands that start with {start}, in every project"));
    let title = match asked.kind.as_deref() {
        Some("writeStdin") => {
            permissions.push("Type into it while it runs".into());
            "Type into a running command"
        }
        _ => "Run a command",
    };
    Some(PromptContent {
        action: Some(Action::Shell {
            command: script,
            cwd: asked.cwd.clone(),
            permissions,
        }),
        ..prompts::permission(title, "Shell", input, grant)
    })
}

/// The first words of the commands that Always Allow would allow.
fn offered_rule(asked: &CommandRequest) -> Option<&[String]> {
    let mut offered = asked.available_decisions.iter().flatten();
    offered.find_map(|decision| match decision {
        Decision::AcceptWithExecpolicyAmendment {
            execpolicy_amendment,
        } => Some(execpolicy_amendment.as_slice()),
        Decision::Other(_) => None,
    })
}

/// Each thing that is asked for beyond the sandbox.
pub fn access_in_words(asked: &Value) -> Vec<String> {
    let Ok(access) = Access::deserialize(asked) else {
        return vec![asked.to_string()];
    };
    let mut words = Vec::new();
    if access.network.is_some_and(|it| it.enabled == Some(true)) {
        words.push("Reach the network".to_owned());
    }
    let Some(files) = access.file_system else {
        return words;
    };
    let reads = files.read.into_iter().flatten();
    let writes = files.write.into_iter().flatten();
    let entries = files.entries.into_iter().map(|entry| match entry.path {
        AccessPath::Path { path } => (entry.access, path),
        AccessPath::GlobPattern { pattern } => (entry.access, pattern),
    });
    let all = reads
        .map(|path| (AccessMode::Read, path))
        .chain(writes.map(|path| (AccessMode::Write, path)))
        .chain(entries);
    for (mode, path) in all {
        let said = match mode {
            AccessMode::Read => format!("Read {path}"),
            AccessMode::Write => format!("Write to {path}"),
        };
        // The entries repeat the two lists.
        if !words.contains(&said) {
            words.push(said);
        }
    }
    words
}

fn edit(asked: &EditRequest, changes: &Changes) -> Option<PromptContent> {
    let paths = changes.paths();
    if paths.is_empty() {
        return None;
    }
    let grant = "Edits to these files for this session".to_owned();
    let mut content =
        prompts::permission("Edit files", "Edit", json!({"paths": paths}), Some(grant));
    content.description = paths.join("\n");
    content.diff = Some(changes.diff());
    content.action = Some(Action::Edit { paths });
    if let Some(root) = &asked.grant_root {
        let warning = format!("Codex also asks to write in {root} for the rest of the session.");
        content.warnings.push(warning);
    }
    Some(content)
}

fn question(asked: &Question) -> beckon_web::ws_types::Question {
    let options = asked.options.iter().flatten();
    let options = options.map(|it| (it.label.as_str(), it.description.as_str()));
    crate::support::prompts::question(&asked.id, &asked.question, options)
}

fn elicitation(asked: &Elicitation) -> Option<PromptContent> {
    let server = &asked.server_name;
    let message = asked.message.as_ref()?;
    let Some(call) = asked.tool_call() else {
        let schema = asked.requested_schema.as_ref()?;
        return (asked.mode == "form").then(|| form::prompt(server, message, schema));
    };
    let tool = call.tool_name.as_ref()?;
    let name = format!("{server}.{tool}");
    let may_last = call.persist.as_ref().is_some_and(|it| it.has("session"));
    let grant = may_last.then(|| format!("{name} for this session"));
    let input = call.tool_params.clone().unwrap_or_default();
    Some(PromptContent {
        description: message.clone(),
        action: Some(Action::Mcp {
            server: server.clone(),
            tool: tool.clone(),
        }),
        ..prompts::permission("Use an MCP tool", &name, input, grant)
    })
}

/// The whole frame that gives an answer.
pub fn reply(request: &Request, content: &PromptContent, answer: &Answer) -> Result<Value> {
    let effect = content.effect_of(answer);
    let once = effect == Some(Effect::Allow);
    let always = effect == Some(Effect::AllowAlways);
    let result = match &request.kind {
        RequestKind::Command(_) | RequestKind::Edit(_) if once => json!({"decision": "accept"}),
        RequestKind::Command(asked) if always && asked.network_approval_context.is_none() => {
            let words = offered_rule(asked).context("Codex offers no rule for this command")?;
            let rule = json!({"execpolicy_amendment": words});
            json!({"decision": {"acceptWithExecpolicyAmendment": rule}})
        }
        RequestKind::Command(_) | RequestKind::Edit(_) if always => {
            json!({"decision": "acceptForSession"})
        }
        RequestKind::Command(_) | RequestKind::Edit(_) => json!({"decision": "decline"}),
        RequestKind::Permissions(asked) if once => {
            json!({"permissions": asked.permissions, "scope": "turn"})
        }
        RequestKind::Permissions(asked) if always => {
            json!({"permissions": asked.permissions, "scope": "session"})
        }
        RequestKind::Permissions(_) => json!({"permissions": {}, "scope": "turn"}),
        RequestKind::Questions(asked) => {
            let given = prompts::answers(content, answer);
            let pairs = asked.questions.iter().zip(&given);
            let answers: Value = pairs
                .map(|(asked, given)| (&asked.id, json!({"answers": prompts::words(given)})))
                .collect();
            json!({"answers": answers})
        }
        RequestKind::Elicitation(asked) if asked.tool_call().is_none() => {
            let schema = asked.requested_schema.as_ref();
            form::result(schema.context("the form has no fields")?, answer)?
        }
        RequestKind::Elicitation(_) if once => json!({"action": "accept", "content": {}}),
        RequestKind::Elicitation(_) if always => {
            json!({"action": "accept", "content": {}, "_meta": {"persist": "session"}})
        }
        RequestKind::Elicitation(_) => json!({"action": "decline"}),
    };
    Ok(json!({"id": request.id, "result": result}))
}

/// The prompt for questions that do not block. They come in an item, and are no request.
pub fn async_content(questions: &[AsyncQuestion]) -> PromptContent {
    let one = |(index, asked): (usize, &AsyncQuestion)| {
        let options = asked.options.iter().flatten();
        let options = options.map(|label| (label.as_str(), ""));
        crate::support::prompts::question(&index.to_string(), &asked.title, options)
    };
    prompts::questions(questions.iter().enumerate().map(one).collect())
}

/// The message that answers them.
pub fn async_reply(
    item_id: &str,
    questions: &[AsyncQuestion],
    content: &PromptContent,
    answer: &Answer,
) -> String {
    let given = prompts::answers(content, answer);
    let mut replies = Vec::new();
    for (index, (asked, given)) in questions.iter().zip(&given).enumerate() {
        replies.push(json!({
            "answer": prompts::words(given).join(", "),
            "question": asked.title,
            "questionItemId": json!(["request_user_input_async", item_id, index]).to_string(),
        }));
    }
    format!("<{0}>\n{1}\n</{0}>", rows::REPLY_TAG, Value::from(replies))
}
