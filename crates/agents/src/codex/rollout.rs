//! Codex's own record of a conversation, for history and for when there is no app-server.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use beckon_web::ws_types::Conversation;
use serde_json::{Value, json};

use super::items;
use crate::{
    Cursor, Entry, HistoryPage,
    support::{Json, LinesBack, files},
};

const PAGE_ROWS: usize = 50;

/// Newest first.
pub fn all(home: &Path) -> Vec<PathBuf> {
    let mut files = files::below(&home.join("sessions"), 3, "jsonl");
    files.sort_unstable_by(|a, b| b.cmp(a));
    files
}

/// The `session_meta` of a conversation with a person.
pub fn meta(file: &Path) -> Option<Value> {
    Some(files::head(file).next()?["payload"].take()).filter(|meta| meta["source"].is_string())
}

pub fn conversations(home: &Path) -> Vec<Conversation> {
    let describe = |file: PathBuf| {
        let meta = meta(&file)?;
        let first = files::head(&file)
            .find_map(|record| item(&record).filter(|item| item["type"] == "userMessage"))?;
        Some(files::conversation(
            "codex",
            meta["id"].as_str()?,
            meta["cwd"].as_str()?,
            &first["content"].joined_text(),
        ))
    };
    // A rewind starts another file under the same id.
    let mut seen = HashSet::new();
    all(home)
        .into_iter()
        .filter_map(|file| files::described(&file, || describe(file.clone())))
        .filter(|it| seen.insert(it.conversation_id.clone()))
        .collect()
}

/// A finished item, respelt as the app-server would send it.
pub fn item(record: &Value) -> Option<Value> {
    let payload = Some(&record["payload"]).filter(|payload| payload["type"] == "item_completed")?;
    let mut item = Value::Object(payload["item"].as_object()?.clone());
    let (first, rest) = item["type"].text().split_at_checked(1)?;
    item["type"] = format!("{}{rest}", first.to_lowercase()).into();
    item["startedAtMs"] = payload["started_at_ms"].clone();
    match item["type"].text() {
        "agentMessage" => item["text"] = item["content"].joined_text().into(),
        "reasoning" => item["summary"] = item["summary_text"].take(),
        "commandExecution" => {
            item["command"] = shlex::try_join(item["command"].list().iter().map(Json::text))
                .ok()?
                .into();
            item["aggregatedOutput"] = item["aggregated_output"].take();
        }
        "fileChange" => {
            let change = |(path, it): (&String, &Value)| json!({"path": path, "kind": it, "diff": it["content"].as_str().unwrap_or(it["unified_diff"].text())});
            item["changes"] = item["changes"].as_object()?.iter().map(change).collect();
        }
        _ => {}
    }
    Some(item)
}

pub fn row(record: &Value) -> Option<Entry> {
    items::row(&item(record)?, true)
}

/// A rewind starts a file that holds only what comes after it. This is where the rest ends, in an earlier file.
fn base(file: &Path) -> Option<(PathBuf, u64)> {
    let base = meta(file)?["history_base"].take();
    let (id, end) = (
        base["thread_id"].as_str()?,
        base["end_byte_offset"].as_u64()?,
    );
    let earlier = |other: &PathBuf| other.as_path() < file && files::stem(other).ends_with(id);
    Some((
        all(file.ancestors().nth(5)?).into_iter().find(earlier)?,
        end,
    ))
}

/// The cursor is an offset in this file, or an earlier file and an offset in that.
pub fn page(file: &Path, cursor: &Cursor) -> Result<HistoryPage> {
    let start = serde_json::from_value(cursor.0.clone());
    let (mut place, mut rows) = (
        Some(start.unwrap_or((file.to_owned(), cursor.0.as_u64().unwrap_or(u64::MAX)))),
        Vec::new(),
    );
    while let Some((file, end)) = place.take_if(|_| rows.len() < PAGE_ROWS) {
        let (mut lines, room) = (LinesBack::open(&file, Some(end))?, PAGE_ROWS - rows.len());
        rows.extend(
            lines
                .by_ref()
                .filter_map(|line| row(&line.json()?))
                .take(room),
        );
        place = if lines.offset() > 0 {
            Some((file, lines.offset()))
        } else {
            base(&file)
        };
    }
    Ok(HistoryPage {
        older: place.map(|place| Cursor(json!(place))),
        ..HistoryPage::new(rows.into_iter().rev(), 0)
    })
}
