//! A hook's request as a prompt, and an answer as the hook's reply.

use std::path::Path;

use anyhow::Result;
use beckon_web::ws_types::{Answer, Effect, FolderAccess, PromptContent, PromptOption};
use serde_json::{Value, json};

use crate::support::{Json, edit_diff, form, prompts, write_diff};

/// The modes that a plan can be approved into: the option's value, its label, and the name that hooks use.
const AFTER_PLAN: [(&str, &str, &str); 3] = [
    ("manual", "Approve, and ask before edits", "default"),
    ("acceptEdits", "Approve, and accept edits", "acceptEdits"),
    ("auto", "Approve, and use auto mode", "auto"),
];

const NO_REASON: &str = "The user denied this request.";

/// `event` is a PermissionRequest or an Elicitation.
pub fn content(event: &Value, root: &Path) -> PromptContent {
    let input = &event["tool_input"];
    match event["tool_name"].text() {
        "" => form::prompt(
            event["mcp_server_name"].text(),
            event["message"].text(),
            &event["requested_schema"],
        ),
        "AskUserQuestion" => {
            let asked = input["questions"].list().iter().enumerate();
            prompts::questions(
                asked
                    .map(|(index, it)| prompts::question(index.to_string(), it))
                    .collect(),
            )
        }
        "ExitPlanMode" => {
            let effect = |id| {
                if id == "manual" {
                    Effect::Allow
                } else {
                    Effect::Mode
                }
            };
            let options = AFTER_PLAN.map(|(id, label, _)| PromptOption::new(id, label, effect(id)));
            prompts::plan(input["plan"].text().into(), options.into())
        }
        tool => {
            let mut content =
                permission(tool, input, root, grant(event).as_ref().map(describe_grant));
            if let Some(agent) = event["agent_type"].as_str() {
                content.description =
                    format!("Asked by the {agent} sub-agent. {}", content.description)
                        .trim()
                        .into();
            }
            if suggestions(event, "setMode").any(|it| it["mode"] == "acceptEdits")
                && content.diff.is_some()
            {
                let option =
                    PromptOption::new("acceptEdits", "Allow, and accept edits", Effect::Mode);
                content
                    .options
                    .push(option.with_detail("Changes the mode: file edits no longer ask"));
            }
            content
        }
    }
}

pub fn permission(tool: &str, input: &Value, root: &Path, grant: Option<String>) -> PromptContent {
    let path = path_in(input);
    let outside = path.filter(|path| !root.join(path).starts_with(root) || path.contains("../"));
    let title = match tool {
        "Bash" => "Run a command",
        "Edit" | "NotebookEdit" => "Edit a file",
        "Write" => "Write a file",
        "Read" | "Glob" | "Grep" if outside.is_some() => "Read outside the folder",
        "Read" => "Read a file",
        "WebFetch" => "Fetch a web page",
        _ if tool.starts_with("mcp__") => "Use an MCP tool",
        _ => "Use a tool",
    };
    PromptContent {
        description: input["description"]
            .as_str()
            .or(path)
            .or(input["url"].as_str())
            .unwrap_or_default()
            .into(),
        diff: diff(tool, input),
        folder: outside.map(|path| FolderAccess {
            requested: path.into(),
            root: root.display().to_string(),
        }),
        ..prompts::permission(title, tool, input.clone(), grant)
    }
}

pub fn path_in(input: &Value) -> Option<&str> {
    ["file_path", "notebook_path", "path"]
        .iter()
        .find_map(|field| input[field].as_str())
}

fn diff(tool: &str, input: &Value) -> Option<String> {
    let path = Path::new(input["file_path"].as_str()?);
    match tool {
        "Write" => Some(write_diff(path, input["content"].text())),
        "Edit" => Some(edit_diff(
            path,
            input["old_string"].text(),
            input["new_string"].text(),
            input["replace_all"] == true,
        )),
        _ => None,
    }
}

fn suggestions<'a>(event: &'a Value, kind: &'a str) -> impl Iterator<Item = &'a Value> {
    event["permission_suggestions"]
        .list()
        .iter()
        .filter(move |suggestion| suggestion["type"] == kind)
}

/// The narrowest lasting grant: Claude Code's own rule, or else one for exactly this file or command.
pub fn grant(event: &Value) -> Option<Value> {
    if let Some(suggested) = suggestions(event, "addRules").find(|it| it["behavior"] == "allow") {
        return Some(suggested.clone());
    }
    let literal = |text: &&str| !text.contains(|c| "*?[]()\\;&|<>$`\n".contains(c));
    let rule = match event["tool_name"].text() {
        "Bash" => {
            json!({"toolName": "Bash", "ruleContent": event["tool_input"]["command"].as_str().filter(literal)?})
        }
        "Edit" | "Write" => {
            let path = event["tool_input"]["file_path"].as_str().filter(literal)?;
            json!({"toolName": "Edit", "ruleContent": format!("/{path}")})
        }
        _ => return None,
    };
    Some(
        json!({"type": "addRules", "rules": [rule], "behavior": "allow", "destination": "session"}),
    )
}

fn describe_grant(grant: &Value) -> String {
    let rule = |rule: &Value| match rule["ruleContent"].as_str() {
        Some(pattern) => format!(
            "{}({})",
            rule["toolName"].text(),
            pattern
                .strip_prefix('/')
                .filter(|it| it.starts_with('/'))
                .unwrap_or(pattern)
        ),
        None => rule["toolName"].text().to_owned(),
    };
    let lasting = match grant["destination"].text() {
        "session" => "for this session",
        "userSettings" => "in every project",
        _ => "in this project",
    };
    format!(
        "{} {lasting}",
        grant["rules"]
            .list()
            .iter()
            .map(rule)
            .collect::<Vec<_>>()
            .join(", ")
    )
}

pub fn reply(event: &Value, content: &PromptContent, answer: &Answer) -> Result<Value> {
    let mut output = match event["tool_name"].text() {
        "" => form::result(&event["requested_schema"], answer)?,
        _ => json!({"decision": decision(event, content, answer)}),
    };
    output["hookEventName"] = event["hook_event_name"].clone();
    Ok(json!({"hookSpecificOutput": output}))
}

/// Also what a permission-prompt tool answers.
pub fn decision(event: &Value, content: &PromptContent, answer: &Answer) -> Value {
    let mut input = event["tool_input"].clone();
    let set_mode =
        |mode: &str| json!([{"type": "setMode", "mode": mode, "destination": "session"}]);
    if event["tool_name"] == "AskUserQuestion" && content.effect_of(answer) != Some(Effect::Deny) {
        let answers = input["questions"]
            .list()
            .iter()
            .zip(prompts::answers(content, answer));
        input["answers"] = answers
            .map(|(asked, it)| (asked["question"].text(), prompts::words(&it).join(", ")))
            .collect();
        return json!({"behavior": "allow", "updatedInput": input});
    }
    let next_mode = AFTER_PLAN
        .iter()
        .find(|(id, ..)| answer.selected_option.as_deref() == Some(id));
    match (content.effect_of(answer), next_mode) {
        // A plan is approved only by a reply that repeats its input.
        (Some(_), Some((.., mode))) => {
            json!({"behavior": "allow", "updatedInput": input, "updatedPermissions": set_mode(mode)})
        }
        (Some(Effect::Allow), _) => json!({"behavior": "allow"}),
        (Some(Effect::AllowAlways), _) => {
            json!({"behavior": "allow", "updatedPermissions": Vec::from_iter(grant(event))})
        }
        _ => {
            json!({"behavior": "deny", "message": answer.text_value.as_deref().unwrap_or(NO_REASON)})
        }
    }
}
