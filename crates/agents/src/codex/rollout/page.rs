//! A conversation's history, read backwards a page at a time.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use beckon_web::ws_types::{ItemBody, ToolCall, ToolState};
use serde::{Deserialize, Serialize};

use super::{
    Format, all, format_of, line_id, meta,
    record::{Payload, Record, ShellArguments},
    row, unreadable,
};
use crate::{
    Cursor, Entry, HistoryPage,
    codex::rows,
    support::{Line, LinesBack, files},
};

const PAGE_ROWS: usize = 50;

/// How many folders a rollout is below Codex's home.
const DEPTH: usize = 5;

/// A file, and the offset where reading it ends. A cursor is this, or only an offset in the conversation's own file.
#[derive(Serialize, Deserialize)]
struct Place(PathBuf, u64);

/// The rows just above a cursor.
pub fn page(file: &Path, cursor: &Cursor) -> Result<HistoryPage> {
    let own = |_| Place(file.to_owned(), cursor.0.as_u64().unwrap_or(u64::MAX));
    let mut place = Some(Place::deserialize(&cursor.0).unwrap_or_else(own));
    let mut reader = Reader::default();
    while let Some(Place(file, end)) = place.take_if(|_| !reader.is_full()) {
        let format = format_of(&file).unwrap_or(Format::Items);
        let mut lines = LinesBack::open(&file, Some(end))?;
        while !reader.is_full()
            && let Some(line) = lines.next()
        {
            reader.read(&line, format, &line_id(&file, &line));
        }
        place = match lines.offset() {
            0 => base(&file),
            offset => Some(Place(file, offset)),
        };
    }
    Ok(HistoryPage {
        older: place.map(serde_json::to_value).transpose()?.map(Cursor),
        ..HistoryPage::new(reader.rows.into_iter().rev(), 0)
    })
}

/// Where the history that a file continues ends.
fn base(file: &Path) -> Option<Place> {
    let base = meta(file)?.history_base?;
    let is_base =
        |other: &PathBuf| other.as_path() < file && files::stem(other).ends_with(&base.thread_id);
    let earlier = all(file.ancestors().nth(DEPTH)?)
        .into_iter()
        .find(is_base)?;
    Some(Place(earlier, base.end_byte_offset))
}

/// Takes lines newest first.
#[derive(Default)]
struct Reader {
    rows: Vec<Entry>,
    /// In the older format, what the calls further up returned.
    outputs: HashMap<String, String>,
    /// In the older format, how many of the turns further up were taken back.
    dropped_turns: usize,
}

impl Reader {
    fn is_full(&self) -> bool {
        self.rows.len() >= PAGE_ROWS && self.dropped_turns == 0
    }

    fn read(&mut self, line: &Line, format: Format, id: &str) {
        let Some(record) = line.json::<Record>() else {
            self.rows.extend(unreadable(line, id));
            return;
        };
        let row = match (&record.payload, format) {
            (Payload::ThreadRolledBack { num_turns }, Format::Messages) => {
                self.dropped_turns += num_turns;
                None
            }
            (Payload::FunctionCallOutput { call_id, output }, Format::Messages) => {
                self.outputs.insert(call_id.clone(), output.joined());
                None
            }
            (
                Payload::FunctionCall {
                    call_id,
                    name,
                    arguments,
                },
                Format::Messages,
            ) => {
                let call = call(name, arguments, self.outputs.remove(call_id));
                Some(Entry {
                    at: record.time(),
                    ..Entry::new(call_id.as_str(), ItemBody::Tool(call))
                })
            }
            _ => row(&record, format, id),
        };
        if self.dropped_turns == 0 {
            self.rows.extend(row);
        } else if row.is_some_and(|row| matches!(row.body, ItemBody::User { .. })) {
            self.dropped_turns -= 1;
        }
    }
}

/// The older format does not say whether a call worked, only what it returned.
fn call(name: &str, arguments: &str, output: Option<String>) -> ToolCall {
    let call = match serde_json::from_str(arguments) {
        Ok(ShellArguments { command }) if name.contains("shell") || name == "exec_command" => {
            rows::shell_call(&command, String::new())
        }
        _ => ToolCall {
            input: Some(serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into())),
            ..rows::named_call(name, "")
        },
    };
    ToolCall {
        state: output
            .as_ref()
            .map_or(ToolState::Unknown, |_| ToolState::Done),
        output: output.unwrap_or_default(),
        ..call
    }
}
