//! The chat file's messages as rows of Beckon's chat.

use std::{collections::HashSet, path::Path};

use anyhow::Result;
use beckon_web::ws_types::{self as wire, ItemBody, NoticeKind, Task, TaskState, ToolState};

use super::{
    record::{IMAGE_PREFIX, Message, Record, Role, UserInput},
    tool::{Todo, Tool, ToolCall},
};
use crate::{
    Cursor, Entry, HistoryPage,
    support::{Line, LinesBack, notice, unified_diff},
};

const PAGE_MESSAGES: usize = 50;

/// What Gemini CLI puts in the model's mouth to keep the turns alternating.
const FILLER_REPLIES: [&str; 2] = [
    "[The previous response was interrupted before it completed.]",
    "Binary content received. Proceeding with analysis.",
];

/// The rows of one message, in order.
pub fn rows(message: &Message) -> Vec<Entry> {
    let mut rows = match message.role {
        Role::User => user_row(message).into_iter().collect(),
        Role::Gemini => reply_rows(message),
        _ => notice_row(message).into_iter().collect(),
    };
    for row in &mut rows {
        row.at = message.at();
    }
    rows
}

/// The row that stands for a line which could not be read.
pub fn unreadable(line: &Line, error: &serde_json::Error) -> Entry {
    let offset = line.offset;
    tracing::warn!(offset, kind = ?error.classify(), "a record in Gemini CLI's chat is unreadable");
    let text = format!("Beckon could not read something that Gemini CLI recorded: {error}.");
    notice(format!("unreadable:{offset}"), NoticeKind::Error, text)
}

/// A command that the user ran, and what it printed.
pub fn command_row(id: &str, name: &str, command: String, output: String) -> Entry {
    let call = wire::ToolCall {
        name: name.into(),
        summary: command,
        state: ToolState::Done,
        output,
        ..wire::ToolCall::default()
    };
    Entry::new(id, ItemBody::Tool(call))
}

/// A message without the lines by which Beckon passed its images, and how many there were.
pub fn without_images(mut text: &str) -> (&str, u32) {
    let mut images = 0;
    while text.starts_with(IMAGE_PREFIX) {
        text = text.split_once('\n').map_or("", |(_, rest)| rest);
        images += 1;
    }
    (text, images)
}

fn user_row(message: &Message) -> Option<Entry> {
    let id = message.id.as_str();
    Some(match message.user_input()? {
        UserInput::Typed(text) => {
            let (text, images) = without_images(&text);
            let text = text.to_owned();
            Entry::new(id, ItemBody::User { text, images })
        }
        UserInput::Shell { command, output } => command_row(id, "Shell", command, output),
        UserInput::Summary => notice(id, NoticeKind::Compacted, ""),
    })
}

fn notice_row(message: &Message) -> Option<Entry> {
    let id = message.id.as_str();
    let text = message.text();
    match &message.role {
        Role::Other(kind) => {
            let text = format!("Gemini CLI recorded “{kind}”.");
            Some(notice(id, NoticeKind::Info, text))
        }
        Role::Error => Some(notice(id, NoticeKind::Error, text)),
        _ if text == "Request cancelled." => Some(notice(id, NoticeKind::Interrupted, "")),
        _ if text.is_empty() => None,
        _ => Some(notice(id, NoticeKind::Info, text)),
    }
}

fn reply_rows(message: &Message) -> Vec<Entry> {
    let id = message.id.as_str();
    let mut rows = Vec::new();
    let thoughts: Vec<_> = message
        .thoughts()
        .iter()
        .map(|thought| format!("{}\n{}", thought.subject, thought.description))
        .collect();
    if !thoughts.is_empty() {
        let text = thoughts.join("\n\n");
        let thinking = ItemBody::Thinking { text };
        rows.push(Entry::new(format!("{id}:thoughts"), thinking));
    }
    let text = message.text();
    if !text.trim().is_empty() && !FILLER_REPLIES.contains(&text.as_str()) {
        let streaming = false;
        rows.push(Entry::new(id, ItemBody::Assistant { text, streaming }));
    }
    for call in message.calls() {
        rows.push(Entry::new(call.id.as_str(), call_body(call)));
    }
    rows
}

fn call_body(call: &ToolCall) -> ItemBody {
    let subject = call.subject();
    let mut summary = subject
        .command
        .or(subject.file_path)
        .or(subject.dir_path)
        .or(subject.pattern)
        .or(subject.query)
        .or(subject.url)
        .or(subject.prompt);
    let mut diff = None;
    match call.tool() {
        Tool::Todos(todos) => {
            let tasks = todos.into_iter().map(task).collect();
            return ItemBody::Tasks { tasks };
        }
        Tool::Ask(questions) => summary = questions.into_iter().next().map(|it| it.question),
        Tool::Write(write) => diff = Some(unified_diff(&write.file_path, None, &write.content)),
        Tool::Edit(edit) => {
            let old = Some(edit.old_string.as_str());
            diff = Some(unified_diff(&edit.file_path, old, &edit.new_string));
        }
        _ => {}
    }
    let diff = call.applied_diff().map(str::to_owned).or(diff);
    ItemBody::Tool(wire::ToolCall {
        name: call.label().into(),
        summary: summary.unwrap_or_default(),
        input: diff.is_none().then(|| call.args.clone()),
        state: call.state(),
        output: call.output(),
        diff,
    })
}

fn task(todo: Todo) -> Task {
    Task {
        text: todo.description,
        state: TaskState::named(&todo.status),
    }
}

/// The rows above a cursor. It reads upwards, so a rewind is met before what it dropped.
pub fn page(file: &Path, cursor: &Cursor) -> Result<HistoryPage> {
    let mut lines = LinesBack::open(file, cursor.0.as_u64())?;
    let mut newest_first = Vec::new();
    // Rewinds can overlap, so messages are dropped until the target of each has been met.
    let mut rewound_to = HashSet::new();
    let mut dropped = HashSet::new();
    for line in lines.by_ref() {
        match Record::read(&line) {
            Ok(Record::Rewind(target)) => {
                rewound_to.insert(target);
            }
            Ok(Record::Message(message)) if !rewound_to.is_empty() => {
                rewound_to.remove(&message.id);
                dropped.insert(message.id);
            }
            Ok(Record::Message(message)) if !dropped.contains(&message.id) => {
                newest_first.push(rows(&message));
                // A person's message is written once, so a page that starts at one splits no other.
                if newest_first.len() > PAGE_MESSAGES && message.typed_text().is_some() {
                    break;
                }
            }
            Ok(_) => {}
            Err(error) => newest_first.push(vec![unreadable(&line, &error)]),
        }
    }
    let rows = newest_first.into_iter().rev().flatten();
    Ok(HistoryPage::new(rows, lines.offset()))
}
