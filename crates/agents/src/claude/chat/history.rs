//! Past conversations, read from the ends of their files.
//!
//! Records form a tree. A rewind deletes nothing: the next message names an earlier parent.

use std::{
    collections::HashSet,
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use anyhow::Result;
use beckon_web::ws_types::{Conversation, ItemId, Millis};

use super::{
    markup::typed_text,
    record::{Block, Body, Record},
    rows::Rows,
    subagent_file, subagent_rows,
};
use crate::{
    Cursor, Entry, Env, HistoryPage,
    claude::config_dir,
    support::{Line, LinesBack, MAX_LINE_BYTES, files},
};

const PAGE_RECORDS: usize = 60;
/// How far a page grows to find the calls of its results.
const MAX_PAGE_RECORDS: usize = 400;
/// How many of a sub-agent's last lines are shown under its call.
const MAX_SUBAGENT_LINES: usize = 400;
/// How far up a message's parent is looked for.
const MAX_BRANCH_LINES: usize = 20_000;
/// A conversation's first message starts within this much of its file. It may itself be far longer.
const FIRST_MESSAGE_WITHIN: u64 = 4 << 20;

/// The folder that has a folder of transcripts for each project.
pub fn projects(env: &Env) -> PathBuf {
    config_dir(env).join("projects")
}

/// Every conversation that has a message.
pub fn conversations(env: &Env) -> Vec<Conversation> {
    files::below(&projects(env), 1, "jsonl")
        .iter()
        .filter(|file| !files::stem(file).starts_with("agent-"))
        .filter_map(|file| files::described(file, || describe(file)))
        .collect()
}

fn describe(file: &Path) -> Option<Conversation> {
    let mut reader = BufReader::new(File::open(file).ok()?);
    let mut offset = 0;
    while offset < FIRST_MESSAGE_WITHIN {
        let mut bytes = Vec::new();
        let mut limited = reader.by_ref().take(MAX_LINE_BYTES as u64);
        if limited.read_until(b'\n', &mut bytes).ok()? == 0 {
            return None;
        }
        let line = Line { offset, bytes };
        offset += line.bytes.len() as u64;
        if let Some(record) = main_record(&line)
            && let Some(text) = typed_text(&record)
            && let Some(cwd) = &record.header.cwd
        {
            let id = files::stem(file);
            let cwd = cwd.to_string_lossy();
            return Some(files::conversation("claude", &id, &cwd, &text));
        }
    }
    None
}

/// The record on a line of a conversation's own file, unless it is a sub-agent's.
fn main_record(line: &Line) -> Option<Record> {
    Record::from_line(line).filter(|record| !record.header.is_sidechain)
}

/// Where the records written since a moment begin.
pub fn offset_at(file: &Path, moment: Millis) -> u64 {
    let is_earlier = |line: &Line| {
        let at = Record::from_line(line).and_then(|record| record.header.at);
        at.is_some_and(|at| at < moment)
    };
    let mut lines = LinesBack::open(file, None).into_iter().flatten();
    lines.find(is_earlier).map_or(0, |line| line.end())
}

/// The turns that were dropped just above a message.
#[derive(Default)]
pub struct Abandoned {
    /// Where they start in the file.
    pub offset: u64,
    /// Their messages, newest first.
    pub messages: Vec<ItemId>,
    /// With no reply among them, they were stopped and taken back, and not rewound.
    pub had_reply: bool,
}

/// What was dropped just above this record, if it is a person's message. `offset` is its place in the file.
pub fn abandoned(file: &Path, message: &Record, offset: u64) -> Option<Abandoned> {
    typed_text(message)?;
    let mut ancestor = message.header.parent_uuid.clone();
    let mut dropped = Abandoned::default();
    let mut reached_ancestor = false;
    let lines = LinesBack::open(file, Some(offset)).ok()?;
    for line in lines.take(MAX_BRANCH_LINES) {
        let Some(record) = main_record(&line) else {
            continue;
        };
        let Some(id) = &record.header.uuid else {
            continue;
        };
        let is_typed = typed_text(&record).is_some();
        let is_reply = matches!(record.body, Body::Assistant(_));
        if Some(id) == ancestor.as_ref() {
            reached_ancestor = is_typed || is_reply || is_compaction(&record);
            if reached_ancestor {
                break;
            }
            // Bookkeeping, which may have been written after the rewind.
            ancestor = record.header.parent_uuid;
        } else if is_typed {
            dropped.offset = line.offset;
            dropped.messages.push(id.as_str().into());
        } else {
            dropped.had_reply |= is_reply;
        }
    }
    // An ancestor that was never found is a damaged line, and no sign of a rewind.
    let is_sound = reached_ancestor || ancestor.is_none();
    (is_sound && !dropped.messages.is_empty()).then_some(dropped)
}

fn is_compaction(record: &Record) -> bool {
    matches!(&record.body, Body::System(it) if it.subtype.as_deref() == Some("compact_boundary"))
}

/// The rows just above a cursor.
pub fn page(file: &Path, cursor: &Cursor) -> Result<HistoryPage> {
    let mut lines = LinesBack::open(file, cursor.0.as_u64())?;
    let mut records = Vec::new();
    let mut uncalled = HashSet::new();
    while records.len() < PAGE_RECORDS || (!uncalled.is_empty() && records.len() < MAX_PAGE_RECORDS)
    {
        let Some(line) = lines.next() else { break };
        let Some(record) = main_record(&line).filter(is_spoken) else {
            continue;
        };
        for block in record.blocks() {
            if let Block::ToolResult(result) = block {
                uncalled.insert(result.tool_use_id.clone());
            } else if let Block::ToolUse { id, .. } = block {
                uncalled.remove(id);
            }
        }
        if let Some(dropped) = abandoned(file, &record, line.offset) {
            lines = LinesBack::open(file, Some(dropped.offset))?;
        }
        records.push(record);
    }
    let mut rows = Rows::default();
    let mut entries = Vec::new();
    for record in records.iter().rev() {
        entries.extend(rows.read(record));
        if let Some((agent, call)) = record.started_agent() {
            entries.extend(past_subagent_rows(&subagent_file(file, agent), call));
        }
    }
    Ok(HistoryPage::new(entries, lines.offset()))
}

fn is_spoken(record: &Record) -> bool {
    use super::record::Attachment::QueuedCommand;
    matches!(
        record.body,
        Body::User(_)
            | Body::Assistant(_)
            | Body::System(_)
            | Body::Attachment(QueuedCommand { .. })
            | Body::Unreadable(_)
    )
}

fn past_subagent_rows(file: &Path, call: &str) -> Vec<Entry> {
    let lines = LinesBack::open(file, None).into_iter().flatten();
    let newest_first: Vec<_> = lines.take(MAX_SUBAGENT_LINES).collect();
    let records = newest_first.iter().rev().filter_map(Record::from_line);
    let mut rows = Rows::default();
    records
        .flat_map(|record| subagent_rows(&mut rows, &record, Some(call)))
        .collect()
}

#[cfg(test)]
mod tests {
    use beckon_web::ws_types::ItemBody;
    use serde_json::{Value, json};

    use super::*;
    use crate::replay::Replay;

    fn user(id: &str, parent: Option<&str>, content: Value) -> Value {
        json!({"type": "user", "uuid": id, "parentUuid": parent, "cwd": "/p", "message": {"content": content}})
    }

    fn reply(id: &str, parent: &str, block: Value) -> Value {
        json!({"type": "assistant", "uuid": id, "parentUuid": parent, "message": {"content": [block]}})
    }

    fn text(text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    fn write(replay: &Replay, name: &str, records: &[Value]) -> PathBuf {
        let file = projects(&replay.launch.env).join("-p").join(name);
        for record in records {
            replay.append(&file, &format!("{record}\n"));
        }
        file
    }

    fn rows(file: &Path) -> Vec<Entry> {
        page(file, &Cursor(Value::Null)).unwrap().entries
    }

    #[test]
    fn the_title_is_what_the_person_typed_first() {
        let replay = Replay::new("claude");
        let task = json!({"type": "user", "uuid": "s", "isSidechain": true, "cwd": "/p", "message": {"content": "Warmup"}});
        let image = json!({"type": "image", "source": {"data": "A".repeat(900_000)}});
        let opened = text("<ide_opened_file>a.rs is open</ide_opened_file>");
        let first = user("1", None, json!([opened, image, text("fix the test")]));
        write(&replay, "agent-a1.jsonl", std::slice::from_ref(&task));
        let file = write(&replay, "one.jsonl", &[task, first]);

        let found = conversations(&replay.launch.env);
        let titles: Vec<_> = found.iter().map(|it| it.title.as_str()).collect();
        assert_eq!(titles, ["fix the test"]);
        let body = ItemBody::User {
            text: "fix the test".into(),
            images: 1,
        };
        assert_eq!(rows(&file), [Entry::new("1", body)]);
    }

    #[test]
    fn a_sub_agents_rows_are_under_its_call() {
        let replay = Replay::new("claude");
        let call = json!({"type": "tool_use", "id": "call", "name": "Agent", "input": {}});
        let result = json!({"type": "user", "uuid": "3", "toolUseResult": {"agentId": "a1"},
            "message": {"content": [{"type": "tool_result", "tool_use_id": "call"}]}});
        let file = write(&replay, "one.jsonl", &[reply("2", "1", call), result]);
        let own = [user("a", None, "task".into()), reply("b", "a", text("Hi"))];
        write(&replay, "one/subagents/agent-a1.jsonl", &own);
        let places: Vec<_> = rows(&file)
            .into_iter()
            .map(|it| (it.id, it.parent))
            .collect();
        assert_eq!(
            places,
            [("call".into(), None), ("b".into(), Some("call".into()))]
        );
    }

    #[test]
    fn a_record_of_the_wrong_shape_is_shown_and_not_guessed_at() {
        let replay = Replay::new("claude");
        let file = write(&replay, "one.jsonl", &[user("1", None, json!(7))]);
        assert!(format!("{:?}", rows(&file)).contains("Beckon cannot read a record"));
    }
}
