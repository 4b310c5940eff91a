//! Codex's own record of a conversation, for history and for when there is no app-server.
//!
//! A rollout is `sessions/YEAR/MONTH/DAY/rollout-TIME-ID.jsonl`. It holds the chat as finished items or, in the older
//! format, as bare messages and the model's own calls.

mod page;
pub mod record;
#[cfg(test)]
mod tests;

use std::{
    collections::HashSet,
    fs::{File, TryLockError},
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use beckon_web::ws_types::{Conversation, ItemBody, NoticeKind};

pub use self::page::page;
use self::record::{Header, Meta, Outline, Payload, Record, Section, Source};
use super::rows;
use crate::{
    Entry,
    support::{Line, LinesBack, MAX_LINE_BYTES, files, notice},
};

/// The folder with a locked file for each conversation that some Codex has open.
pub const LOCKS: &str = "thread-writer-locks";

/// Newest first.
pub fn all(home: &Path) -> Vec<PathBuf> {
    let mut files = files::below(&home.join("sessions"), 3, "jsonl");
    files.sort_unstable_by(|a, b| b.cmp(a));
    files
}

/// The lines of a file from its top. A first message with images can be megabytes long.
fn first_lines(file: &Path) -> impl Iterator<Item = Line> + use<> {
    let lines = |file: File| BufReader::new(file.take(MAX_LINE_BYTES as u64)).split(b'\n');
    let mut next_offset = 0;
    let numbered = move |bytes| {
        let offset = next_offset;
        let line = Line { offset, bytes };
        next_offset = line.end();
        line
    };
    let lines = File::open(file).into_iter().flat_map(lines);
    lines.map_while(Result::ok).map(numbered)
}

/// The head of a conversation with a person.
pub fn meta(file: &Path) -> Option<Meta> {
    let Header { payload } = first_lines(file).next()?.json()?;
    let is_sub_agents = matches!(payload.source, Some(Source::SubAgent(_)));
    (!is_sub_agents).then_some(payload)
}

/// Where a conversation was working.
pub fn folder_of(home: &Path, id: &str) -> Option<String> {
    let mut files = all(home).into_iter();
    let file = files.find(|file| files::stem(file).contains(id))?;
    Some(meta(&file)?.cwd)
}

/// Whether some Codex holds the lock that it takes on a conversation for as long as it has it open.
pub fn is_locked(home: &Path, id: &str) -> bool {
    let is_id = id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let path = home.join(LOCKS).join(format!("{id}.lock"));
    let is_held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    is_id && File::open(path).is_ok_and(is_held)
}

/// How a file records its chat.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Format {
    Items,
    Messages,
}

/// The first thing that the user said, and the format that it is in.
fn first_message(file: &Path) -> Option<(String, Format)> {
    first_lines(file).find_map(|line| {
        let record: Record = line.json()?;
        let format = match &record.payload {
            Payload::ItemCompleted { .. } => Format::Items,
            _ => Format::Messages,
        };
        match row(&record, format, "")?.body {
            ItemBody::User { text, .. } => Some((text, format)),
            _ => None,
        }
    })
}

/// `None` until the file has a message.
pub fn format_of(file: &Path) -> Option<Format> {
    first_message(file).map(|(_, format)| format)
}

pub fn conversations(home: &Path) -> Vec<Conversation> {
    let describe = |file: &Path| {
        let meta = meta(file)?;
        let (first, _) = first_message(file)?;
        Some(files::conversation("codex", &meta.id, &meta.cwd, &first))
    };
    // A rewind starts another file under the same id.
    let mut seen = HashSet::new();
    all(home)
        .iter()
        .filter_map(|file| files::described(file, || describe(file)))
        .filter(|it| seen.insert(it.conversation_id.clone()))
        .collect()
}

/// Where a turn begins in a file. With no turn, or one that is not there yet, the file's end.
pub fn start_of_turn(file: &Path, turn_id: Option<&str>) -> u64 {
    let Ok(mut lines) = LinesBack::open(file, None) else {
        return 0;
    };
    let end = lines.end();
    let Some(wanted) = turn_id else {
        return end;
    };
    let last_start = lines.find_map(|line| match line.json::<Record>()?.payload {
        Payload::TaskStarted { turn_id } => Some((line.offset, turn_id)),
        _ => None,
    });
    match last_start {
        Some((offset, Some(id))) if id == wanted => offset,
        _ => end,
    }
}

/// Where the records that were written at or after a time begin.
pub fn start_of_time(file: &Path, since: u64) -> u64 {
    let lines = LinesBack::open(file, None).into_iter().flatten();
    let mut older = lines.filter(|line| {
        let time = line.json::<Record>().and_then(|record| record.time());
        time.is_some_and(|time| time < since)
    });
    older.next().map_or(0, |line| line.end())
}

/// An id for the row on a line that has none of its own. It is the same whenever the file is read.
pub fn line_id(file: &Path, line: &Line) -> String {
    format!("{}:{}", files::stem(file), line.offset)
}

/// The row that says a line is unreadable, if it is of a kind that holds part of the chat.
pub fn unreadable(line: &Line, id: &str) -> Option<Entry> {
    let kind = line.json::<Outline>()?.payload.kind;
    if !matches!(kind.as_str(), "item_completed" | "user_message") {
        return None;
    }
    tracing::warn!("cannot read a {kind} in Codex's rollout");
    let text = format!("Codex recorded “{kind}”, which Beckon cannot show.");
    Some(notice(id, NoticeKind::Info, text))
}

/// The row for a record. `id` is for one that has none of its own.
pub fn row(record: &Record, format: Format, id: &str) -> Option<Entry> {
    if record.section != Section::EventMsg {
        return None;
    }
    let row = match (&record.payload, format) {
        (
            Payload::ItemCompleted {
                item,
                started_at_ms,
            },
            _,
        ) => {
            // The older format has an item only for what it has no message for.
            if format == Format::Messages && !item.is_plan() {
                return None;
            }
            Entry {
                at: *started_at_ms,
                ..rows::row(item, true)?
            }
        }
        (Payload::TaskComplete { error: Some(error) }, _) => {
            notice(id, NoticeKind::Error, error.message.as_str())
        }
        (message, Format::Messages) => Entry::new(id, message_body(message)?),
        (_, Format::Items) => return None,
    };
    let at = row.at.or_else(|| record.time());
    Some(Entry { at, ..row })
}

fn message_body(payload: &Payload) -> Option<ItemBody> {
    match payload {
        Payload::UserMessage {
            message,
            kind,
            images,
            local_images,
        } if kind.as_ref().is_none_or(|kind| kind == "plain") => Some(ItemBody::User {
            text: message.trim().into(),
            images: images.iter().chain(local_images).flatten().count() as u32,
        }),
        Payload::AgentMessage { message } => rows::reply(message.clone()),
        Payload::AgentReasoning { text } => Some(ItemBody::Thinking { text: text.clone() }),
        _ => None,
    }
}
