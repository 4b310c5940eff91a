//! The app-server's items as rows of a chat.

use beckon_web::ws_types::{ItemBody, NoticeKind, ToolCall, ToolState};
use serde_json::{Value, json};

use crate::{
    Entry,
    support::{Json, notice, unified_diff},
};

pub const REPLY_TAG: &str = "send_user_message_question_reply";

/// The script in `bash -lc SCRIPT`, which is what the model wrote.
pub fn script(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([shell, flag, script])
            if is_system_shell(shell) && matches!(flag.as_str(), "-c" | "-lc") =>
        {
            script.clone()
        }
        _ => command.to_owned(),
    }
}

/// Any other program that is named like a shell stays visible.
fn is_system_shell(path: &str) -> bool {
    let name = [
        "/bin/",
        "/usr/bin/",
        "/usr/local/bin/",
        "/opt/homebrew/bin/",
    ]
    .iter()
    .find_map(|dir| path.strip_prefix(dir));
    matches!(name, Some("sh" | "bash" | "zsh"))
}

pub fn diff(item: &Value) -> String {
    let one = |change: &Value| {
        let (path, text) = (change["path"].text(), change["diff"].text());
        match change["kind"]["type"].text() {
            "add" => unified_diff(path, None, text),
            "delete" => unified_diff(path, Some(text), "").replacen(
                &format!("+++ {path}"),
                "+++ /dev/null",
                1,
            ),
            _ => format!(
                "--- {path}\n+++ {}\n{text}",
                change["kind"]["move_path"].as_str().unwrap_or(path)
            ),
        }
    };
    item["changes"].list().iter().map(one).collect()
}

pub fn paths(item: &Value) -> Vec<&str> {
    item["changes"]
        .list()
        .iter()
        .map(|change| change["path"].text())
        .collect()
}

pub fn row(item: &Value, finished: bool) -> Option<Entry> {
    let id = item["id"].text();
    let state = match item["status"].text() {
        "declined" => ToolState::Denied,
        "failed" => ToolState::Failed,
        "inProgress" => ToolState::Running,
        _ if finished => ToolState::Done,
        _ => ToolState::Running,
    };
    let tool = |name: &str, summary: &str, input: Option<Value>, output: String| ToolCall {
        name: name.into(),
        summary: summary.into(),
        input,
        state,
        output,
        diff: None,
    };
    let body = match item["type"].text() {
        "userMessage" if item["content"].joined_text().contains(REPLY_TAG) => return None,
        "userMessage" => {
            let images = item["content"]
                .list()
                .iter()
                .filter(|part| part["type"].text().contains("mage"))
                .count();
            ItemBody::User {
                text: item["content"].joined_text().trim().into(),
                images: images as u32,
            }
        }
        "agentMessage" | "plan" if !finished || item["text"].text().trim().is_empty() => {
            return None;
        }
        "agentMessage" | "plan" => ItemBody::Assistant {
            text: item["text"].text().into(),
            streaming: false,
        },
        "reasoning" => {
            let parts: Vec<_> = item["summary"]
                .list()
                .iter()
                .chain(item["content"].list())
                .map(Json::text)
                .collect();
            ItemBody::Thinking {
                text: Some(parts.join("\n\n")).filter(|text| !text.is_empty())?,
            }
        }
        "commandExecution" => {
            let command = script(item["command"].text());
            ItemBody::Tool(tool(
                "Shell",
                &command,
                Some(json!({"command": command})),
                item["aggregatedOutput"].text().into(),
            ))
        }
        "fileChange" => ItemBody::Tool(ToolCall {
            diff: Some(diff(item)),
            ..tool("Edit", &paths(item).join(", "), None, String::new())
        }),
        "mcpToolCall" | "dynamicToolCall" => {
            let output = item["error"]["message"]
                .as_str()
                .map_or_else(|| item["result"]["content"].joined_text(), Into::into);
            ItemBody::Tool(tool(
                item["tool"].text(),
                item["server"].text(),
                Some(item["arguments"].clone()),
                output,
            ))
        }
        "collabAgentToolCall" => ItemBody::Tool(tool(
            "Agent",
            item["prompt"].as_str().unwrap_or(item["tool"].text()),
            None,
            String::new(),
        )),
        "subAgentActivity" => {
            ItemBody::Tool(tool("Agent", item["agentPath"].text(), None, String::new()))
        }
        "webSearch" => ItemBody::Tool(tool("Search", item["query"].text(), None, String::new())),
        "imageView" => ItemBody::Tool(tool("Image", item["path"].text(), None, String::new())),
        "contextCompaction" => return Some(notice(id, NoticeKind::Compacted, "")),
        "hookPrompt" | "functionCallOutput" | "sleep" => return None,
        kind => {
            return Some(notice(
                id,
                NoticeKind::Info,
                format!("Codex recorded “{kind}”."),
            ));
        }
    };
    Some(Entry {
        at: item["startedAtMs"].as_u64(),
        ..Entry::new(id, body)
    })
}
