//! Past conversations, read from the ends of their files.
//!
//! Records form a tree. A rewind deletes nothing: the next message names an earlier parent.

use std::{collections::HashSet, path::Path};

use anyhow::Result;
use beckon_web::ws_types::{Conversation, ItemId};
use serde_json::Value;

use super::transcript::{Rows, typed_text};
use crate::{
    Cursor, HistoryPage,
    support::{Json, LinesBack, files},
};

const PAGE_RECORDS: usize = 60;
/// How far a page grows to find the calls of its results.
const MAX_PAGE_RECORDS: usize = 400;
/// How far up a message's parent is looked for.
const MAX_BRANCH_LINES: usize = 20_000;

pub fn describe(file: &Path) -> Option<Conversation> {
    files::head(file).find_map(|record| {
        Some(files::conversation(
            "claude",
            &files::stem(file),
            record["cwd"].as_str()?,
            &typed_text(&record)?,
        ))
    })
}

/// The turns that a rewind dropped just above a message: where they start, and their first message.
pub fn abandoned(file: &Path, message: &Value, offset: u64) -> Option<(u64, ItemId)> {
    let (mut ancestor, mut first) = (message["parentUuid"].clone(), None);
    for line in LinesBack::open(file, Some(offset))
        .ok()?
        .take(MAX_BRANCH_LINES)
    {
        let Some(mut record) = line.json::<Value>() else {
            continue;
        };
        let is_typed = typed_text(&record).is_some();
        if record["uuid"].is_string() && record["uuid"] == ancestor {
            if is_typed || record["type"] == "assistant" || record["subtype"] == "compact_boundary"
            {
                return first;
            }
            // Bookkeeping, which may have been written after the rewind.
            ancestor = record["parentUuid"].take();
        } else if is_typed {
            first = Some((line.offset, record["uuid"].text().into()));
        }
    }
    // An ancestor that was never found is a damaged line, and no sign of a rewind.
    first.filter(|_| ancestor.is_null())
}

pub fn page(file: &Path, cursor: &Cursor) -> Result<HistoryPage> {
    let mut lines = LinesBack::open(file, cursor.0.as_u64())?;
    let (mut records, mut uncalled) = (Vec::new(), HashSet::new());
    while records.len()
        < if uncalled.is_empty() {
            PAGE_RECORDS
        } else {
            MAX_PAGE_RECORDS
        }
    {
        let Some(line) = lines.next() else { break };
        let Some(record) = line
            .json::<Value>()
            .filter(|it| it["message"].is_object() || it["type"] == "system")
        else {
            continue;
        };
        for block in record["message"]["content"].list() {
            uncalled.extend(block["tool_use_id"].as_str().map(str::to_owned));
            uncalled.remove(block["id"].text());
        }
        if let Some((start, _)) =
            typed_text(&record).and_then(|_| abandoned(file, &record, line.offset))
        {
            lines = LinesBack::open(file, Some(start))?;
        }
        records.push(record);
    }
    let mut rows = Rows::default();
    Ok(HistoryPage::new(
        records.iter().rev().flat_map(|record| rows.read(record)),
        lines.offset(),
    ))
}
