//! Gemini CLI's chat file as rows. A message is written again, under the same id, each time it changes.

use std::{collections::HashSet, path::Path};

use anyhow::Result;
use beckon_web::ws_types::{ItemBody, NoticeKind, Task, TaskState, ToolCall, ToolState};
use serde_json::Value;

use crate::{
    Cursor, Entry, HistoryPage,
    support::{Json, LinesBack, notice, unified_diff},
};

const PAGE_MESSAGES: usize = 50;

/// The text of a message that a person sent, without the files that `@` pulled in.
pub fn typed_text(record: &Value) -> Option<String> {
    let content = if record["displayContent"].is_null() {
        &record["content"]
    } else {
        &record["displayContent"]
    };
    let text = content.joined_text();
    let text = text
        .split("\n--- Content from referenced files")
        .next()
        .unwrap_or_default()
        .trim();
    let internal = text.is_empty()
        || [
            "<session_context>",
            "<state_snapshot>",
            "System: ",
            "- **Workspace Directories:**",
        ]
        .iter()
        .any(|it| text.starts_with(it));
    let is_result = content
        .list()
        .iter()
        .any(|part| part["functionResponse"].is_object());
    (record["type"] == "user" && !internal && !is_result).then(|| text.to_owned())
}

/// Whether the model is to speak next after this record, if the record tells.
pub fn calls_for_reply(record: &Value) -> Option<bool> {
    match record["type"].text() {
        "user" => typed_text(record).map(|_| true),
        "gemini" => Some(
            record["toolCalls"]
                .list()
                .iter()
                .any(|call| state(call) != ToolState::Denied),
        ),
        "" => record["$rewindTo"].is_string().then_some(false),
        _ => Some(false),
    }
}

pub fn rows(record: &Value) -> Vec<Entry> {
    let (id, text) = (record["id"].text(), || record["content"].joined_text());
    let mut rows = match record["type"].text() {
        "" => Vec::new(),
        "user" => match typed_text(record) {
            Some(text) => vec![Entry::new(id, ItemBody::User { text, images: 0 })],
            None if text().starts_with("<state_snapshot>") => {
                vec![notice(id, NoticeKind::Compacted, "")]
            }
            None => Vec::new(),
        },
        "gemini" => reply(record),
        "info" if text() == "Request cancelled." => vec![notice(id, NoticeKind::Interrupted, "")],
        "info" | "warning" if text().is_empty() => Vec::new(),
        "info" | "warning" => vec![notice(id, NoticeKind::Info, text())],
        "error" => vec![notice(id, NoticeKind::Error, text())],
        kind => vec![notice(
            id,
            NoticeKind::Info,
            format!("Gemini CLI recorded “{kind}”."),
        )],
    };
    rows.iter_mut()
        .for_each(|row| row.at = record["timestamp"].time());
    rows
}

fn reply(record: &Value) -> Vec<Entry> {
    let (id, text) = (record["id"].text(), record["content"].joined_text());
    let thought = |it: &Value| format!("{}\n{}", it["subject"].text(), it["description"].text());
    let thoughts = record["thoughts"]
        .list()
        .iter()
        .map(thought)
        .collect::<Vec<_>>()
        .join("\n\n");
    let thinking = (!thoughts.is_empty()).then(|| {
        Entry::new(
            format!("{id}:thoughts"),
            ItemBody::Thinking { text: thoughts },
        )
    });
    let said = (!text.trim().is_empty()).then(|| {
        Entry::new(
            id,
            ItemBody::Assistant {
                text,
                streaming: false,
            },
        )
    });
    let calls = record["toolCalls"]
        .list()
        .iter()
        .map(|call| Entry::new(call["id"].text(), tool(call)));
    thinking.into_iter().chain(said).chain(calls).collect()
}

fn tool(call: &Value) -> ItemBody {
    let (args, response) = (
        &call["args"],
        &call["result"][0]["functionResponse"]["response"],
    );
    let path = args["file_path"].text();
    let diff = match call["name"].text() {
        "write_todos" => {
            let task = |it: &Value| Task {
                text: it["description"].text().into(),
                state: TaskState::named(it["status"].text()),
            };
            return ItemBody::Tasks {
                tasks: args["todos"].list().iter().map(task).collect(),
            };
        }
        _ if call["resultDisplay"]["fileDiff"].is_string() => {
            Some(call["resultDisplay"]["fileDiff"].text().into())
        }
        "write_file" => Some(unified_diff(path, None, args["content"].text())),
        "replace" => Some(unified_diff(
            path,
            args["old_string"].as_str(),
            args["new_string"].text(),
        )),
        _ => None,
    };
    let telling = [
        "command",
        "file_path",
        "dir_path",
        "pattern",
        "query",
        "prompt",
    ]
    .iter()
    .find_map(|it| args[it].as_str());
    let output = response["output"]
        .as_str()
        .or(response["error"].as_str())
        .unwrap_or_default();
    let output = output
        .trim_start_matches("<untrusted_context>\n")
        .trim_end_matches("\n</untrusted_context>");
    ItemBody::Tool(ToolCall {
        name: call["displayName"]
            .as_str()
            .unwrap_or(call["name"].text())
            .into(),
        summary: telling
            .unwrap_or(args["questions"][0]["question"].text())
            .into(),
        input: diff.is_none().then(|| args.clone()),
        state: state(call),
        output: output.into(),
        diff,
    })
}

pub fn state(call: &Value) -> ToolState {
    match call["status"].text() {
        "success" => ToolState::Done,
        "error" => ToolState::Failed,
        "cancelled" => ToolState::Denied,
        _ => ToolState::Running,
    }
}

/// Reads upwards, so the first copy of a message is its last state, and a rewind is met before what it dropped.
pub fn page(file: &Path, cursor: &Cursor) -> Result<HistoryPage> {
    let mut lines = LinesBack::open(file, cursor.0.as_u64())?;
    let (mut records, mut rewound_to, mut dropped) = (Vec::new(), HashSet::new(), HashSet::new());
    for record in lines.by_ref().filter_map(|line| line.json::<Value>()) {
        let id = record["id"].text().to_owned();
        // Rewinds can overlap, so rows are dropped until the target of each has been met.
        if let Some(target) = record["$rewindTo"].as_str() {
            rewound_to.insert(target.to_owned());
        } else if !rewound_to.is_empty() {
            rewound_to.remove(&id);
            dropped.insert(id);
        } else if !id.is_empty() && !dropped.contains(&id) {
            // A page starts at a person's message, which is written once and has no copy further up.
            let full = records.len() >= PAGE_MESSAGES && typed_text(&record).is_some();
            records.push(record);
            if full {
                break;
            }
        }
    }
    Ok(HistoryPage::new(
        records.iter().rev().flat_map(rows),
        lines.offset(),
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_reply_is_due_after_a_message_or_a_call_until_the_turn_ends() {
        for (record, due) in [
            (
                json!({"type": "user", "content": [{"text": "hello"}]}),
                Some(true),
            ),
            (
                json!({"type": "gemini", "toolCalls": [{"status": "cancelled"}, {"status": "success"}]}),
                Some(true),
            ),
            (
                json!({"type": "gemini", "toolCalls": [{"status": "cancelled"}]}),
                Some(false),
            ),
            (json!({"type": "gemini", "content": "Done."}), Some(false)),
            (
                json!({"type": "info", "content": "Request cancelled."}),
                Some(false),
            ),
            (json!({"$rewindTo": "a"}), Some(false)),
            (
                json!({"type": "user", "content": [{"text": "<session_context>"}]}),
                None,
            ),
            (json!({"$set": {}}), None),
        ] {
            assert_eq!(calls_for_reply(&record), due, "{record}");
        }
    }
}
