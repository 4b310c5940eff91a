//! OpenCode's messages as rows of a chat.

use beckon_web::ws_types::{ItemBody, ItemId, NoticeKind, Task, TaskState, ToolCall, ToolState};
use serde_json::Value;

use super::messages::{Body, Part, Stored, Tool};
use crate::{Entry, support::notice};

/// The arguments that say what a call works on, the most telling first.
const SUBJECTS: [&str; 6] = ["command", "pattern", "path", "url", "query", "description"];

/// The row of a message's text with this number among its texts.
pub fn text_row(message: &str, ordinal: usize) -> ItemId {
    format!("{message}-text-{ordinal}").into()
}

/// The row of a message's thought with this number among its thoughts.
pub fn thought_row(message: &str, ordinal: usize) -> ItemId {
    format!("{message}-thought-{ordinal}").into()
}

/// A call's id is the model's, and need not differ between messages.
pub fn tool_row(message: &str, call: &str) -> ItemId {
    format!("{message}-{}", call.replace([':', '#'], "-")).into()
}

pub fn reply(id: ItemId, text: &str) -> Option<Entry> {
    let body = ItemBody::Assistant {
        text: text.into(),
        streaming: false,
    };
    (!text.trim().is_empty()).then(|| Entry::new(id, body))
}

pub fn thought(id: ItemId, text: &str) -> Entry {
    Entry::new(id, ItemBody::Thinking { text: text.into() })
}

/// A message's rows. Text that may still grow is left to the events that stream it.
pub fn rows(message: &Stored) -> Vec<Entry> {
    let id = message.id.as_str();
    let rows = match &message.body {
        Body::User { text, files } => {
            let images = files.iter().filter(|it| it.mime.starts_with("image/"));
            let body = ItemBody::User {
                text: text.clone(),
                images: images.count() as u32,
            };
            vec![Entry::new(id, body)]
        }
        Body::Assistant { content, .. } => parts(message, content),
        Body::Compaction { status } if status == "completed" => {
            vec![notice(id, NoticeKind::Compacted, "")]
        }
        Body::Idle { outcome, .. } if outcome == "interrupted" => {
            vec![notice(id, NoticeKind::Interrupted, "")]
        }
        Body::Idle { outcome, error } if outcome == "failed" => {
            let why = error.as_ref().map_or("The turn failed.", |it| &it.message);
            vec![notice(id, NoticeKind::Error, why)]
        }
        _ => Vec::new(),
    };
    let at = Some(message.time.created);
    rows.into_iter().map(|row| Entry { at, ..row }).collect()
}

fn parts(message: &Stored, content: &[Part]) -> Vec<Entry> {
    let id = &message.id;
    let mut texts = 0;
    let mut thoughts = 0;
    let mut rows = Vec::new();
    for part in content {
        match part {
            Part::Text { text } => {
                let is_whole = message.time.completed.is_some();
                rows.extend(reply(text_row(id, texts), text).filter(|_| is_whole));
                texts += 1;
            }
            Part::Reasoning { text } => {
                if !text.trim().is_empty() {
                    rows.push(thought(thought_row(id, thoughts), text));
                }
                thoughts += 1;
            }
            Part::Tool(tool) if tool.state.status != "streaming" => {
                rows.push(Entry::new(tool_row(id, &tool.id), tool_body(tool)));
            }
            _ => {}
        }
    }
    rows
}

/// The name of a tool, as people are shown it.
pub fn tool_name(name: &str) -> &str {
    match name {
        "shell" => "Shell",
        "edit" | "patch" => "Edit",
        "write" => "Write",
        "read" => "Read",
        "webfetch" => "Fetch",
        "subagent" => "Agent",
        other => other,
    }
}

fn tool_body(tool: &Tool) -> ItemBody {
    let progress = &tool.state;
    if let Some(todos) = progress.input["todos"].as_array() {
        let tasks = todos.iter().map(task).collect();
        return ItemBody::Tasks { tasks };
    }
    let state = match (progress.status.as_str(), &progress.error) {
        ("completed", _) => ToolState::Done,
        (_, Some(error)) if error.kind.starts_with("permission") => ToolState::Denied,
        (_, Some(error)) if error.message.starts_with("The user declined") => ToolState::Denied,
        ("error", _) => ToolState::Failed,
        _ => ToolState::Running,
    };
    let printed = progress.content.iter().map(|it| it.text.as_str());
    let failure = progress.error.as_ref().map(|it| it.message.as_str());
    let subject = SUBJECTS.iter().find_map(|it| progress.input[it].as_str());
    ItemBody::Tool(ToolCall {
        name: tool_name(&tool.name).into(),
        summary: subject.unwrap_or_default().into(),
        input: Some(progress.input.clone()),
        state,
        output: printed.chain(failure).collect::<Vec<_>>().join("\n"),
        diff: progress.metadata.diff(),
    })
}

fn task(todo: &Value) -> Task {
    Task {
        text: todo["content"].as_str().unwrap_or_default().into(),
        state: match todo["status"].as_str() {
            Some("in_progress") => TaskState::Active,
            Some("completed") => TaskState::Done,
            _ => TaskState::Pending,
        },
    }
}
