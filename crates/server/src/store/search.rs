//! The index of all chats' words.
//!
//! FTS5 splits text at spaces and punctuation, and Chinese, Japanese and Thai have none between words. So in those
//! scripts each character is indexed as a word, and a query asks for them as a phrase.

use anyhow::Result;
use beckon_web::ws_types::{Item, ItemBody, ItemId, SessionId};
use rusqlite::{Connection, Row, params};

use super::{Db, format};

/// A shorter word of a query must match whole, since nearly every row has some word that starts with it.
const SHORTEST_PREFIX: usize = 3;
/// A query's matches are sorted by time among this many that were indexed last.
const MAX_SORTED: i64 = 2_000;

/// The text of a row that is searched.
pub fn text_of(item: &Item) -> Option<&str> {
    match &item.body {
        ItemBody::User { text, .. } | ItemBody::Assistant { text, .. } => Some(text),
        ItemBody::Tool(call) => Some(&call.summary),
        _ => None,
    }
}

fn is_unspaced(c: char) -> bool {
    matches!(c,
        '\u{0E00}'..='\u{0EFF}'
        | '\u{3040}'..='\u{30FF}'
        | '\u{3400}'..='\u{9FFF}'
        | '\u{AC00}'..='\u{D7AF}'
        | '\u{F900}'..='\u{FAFF}'
        | '\u{FF66}'..='\u{FF9F}'
        | '\u{20000}'..='\u{323AF}')
}

fn spaced(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    for c in text.chars() {
        match is_unspaced(c) {
            true => spaced.extend([' ', c, ' ']),
            false => spaced.push(c),
        }
    }
    spaced
}

/// A user's words as an FTS5 query, in which none of them is syntax.
fn match_expression(query: &str) -> String {
    let words = query.split(|c: char| c.is_whitespace() || c.is_control());
    let phrase = |word: &str| {
        let last_token = word.rsplit(|c: char| !c.is_alphanumeric() || is_unspaced(c));
        let is_prefix = last_token.take(1).any(|it| it.len() >= SHORTEST_PREFIX);
        let star = if is_prefix { "*" } else { "" };
        format!("\"{}\"{star}", spaced(word).replace('"', " "))
    };
    let searchable = words.filter(|word| word.chars().any(char::is_alphanumeric));
    searchable.map(phrase).collect::<Vec<_>>().join(" ")
}

/// Indexes a row, in place of what was indexed for it before.
pub(super) fn index(db: &Connection, session: &str, item: &Item) -> Result<()> {
    forget(db, session, &item.id)?;
    let Some(text) = text_of(item).filter(|text| !text.is_empty()) else {
        return Ok(());
    };
    let sql = "INSERT INTO search_rows (session_id, item_id, at) VALUES (?, ?, ?)";
    let row = params![session, item.id.as_str(), item.at as i64];
    let id = db.prepare_cached(sql)?.insert(row)?;
    db.prepare_cached("INSERT INTO search_text (rowid, text) VALUES (?, ?)")?
        .execute(params![id, spaced(text)])?;
    Ok(())
}

/// Takes a row out of the index.
pub(super) fn forget(db: &Connection, session: &str, item: &ItemId) -> Result<()> {
    db.prepare_cached("DELETE FROM search_rows WHERE session_id = ? AND item_id = ?")?
        .execute([session, item.as_str()])?;
    Ok(())
}

/// Indexes the rows of a database from before there was an index.
pub(super) fn index_all(db: &Connection) -> Result<()> {
    let mut query = db.prepare("SELECT session_id, id, item FROM items ORDER BY rowid")?;
    let mut rows = query.query([])?;
    while let Some(row) = rows.next()? {
        let id = row.get_ref("id")?.as_str()?;
        if let Some(item) = format::decode("chat row", id, row.get_ref("item")?) {
            index(db, row.get_ref("session_id")?.as_str()?, &item)?;
        }
    }
    Ok(())
}

impl Db {
    /// The rows that have every word of a query, newest first.
    pub fn search(&self, query: &str, limit: usize) -> Result<Vec<(SessionId, ItemId)>> {
        let expression = match_expression(query);
        if expression.is_empty() {
            return Ok(Vec::new());
        }
        let sql = "SELECT session_id, item_id FROM search_rows WHERE id IN
                   (SELECT rowid FROM search_text WHERE search_text MATCH ? ORDER BY rowid DESC LIMIT ?)
                   ORDER BY at DESC, id DESC LIMIT ?";
        let read = |row: &Row| Ok((SessionId(row.get(0)?), ItemId(row.get(1)?)));
        self.rows(sql, params![expression, MAX_SORTED, limit as i64], read)
    }
}
