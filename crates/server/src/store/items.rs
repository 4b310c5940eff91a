//! The rows of transcripts.

use anyhow::Result;
use beckon_web::ws_types::{Item, ItemBody, ItemId, NoticeKind, SessionId, ToolCall};
use rusqlite::{Params, Row, params};

use super::{Db, format, search};

/// One session's rows.
pub struct Items<'a> {
    db: &'a Db,
    session: &'a str,
}

impl Db {
    pub fn items<'a>(&'a self, session: &'a SessionId) -> Items<'a> {
        Items {
            db: self,
            session: session.as_str(),
        }
    }
}

impl Items<'_> {
    /// The lowest and highest `seq`, and the highest revision.
    pub fn bounds(&self) -> Result<(i64, i64, u64)> {
        let sql = "SELECT (SELECT min(seq) FROM items WHERE session_id = ?1), (SELECT max(seq) FROM items WHERE session_id = ?1),
                          (SELECT max(revision) FROM items WHERE session_id = ?1)";
        let read = |row: &rusqlite::Row| <(Option<i64>, Option<i64>, Option<i64>)>::try_from(row);
        let (low, high, revision) = self
            .db
            .read(|db| Ok(db.prepare_cached(sql)?.query_row([self.session], read)?))?;
        Ok((
            low.unwrap_or(1),
            high.unwrap_or(0),
            revision.unwrap_or(0) as u64,
        ))
    }

    pub fn get(&self, id: &ItemId) -> Result<Option<Item>> {
        let found = self.select("AND id = ?", [self.session, id.as_str()]);
        Ok(found?.pop())
    }

    /// The session's rows that a clause picks. The first parameter is the session's id.
    fn select(&self, clause: &str, params: impl Params) -> Result<Vec<Item>> {
        let sql = format!("SELECT id, seq, item FROM items WHERE session_id = ? {clause}");
        self.db.rows(&sql, params, read)
    }

    pub fn put(&self, items: &[Item], revision: u64) -> Result<()> {
        self.db.write(|db| {
            let mut insert =
                db.prepare_cached("INSERT OR REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)")?;
            for item in items {
                let kind = match item.body {
                    ItemBody::User { .. } => "user",
                    ItemBody::Decision(_) | ItemBody::Review { .. } => "beckon",
                    _ => "agent",
                };
                insert.execute(params![
                    self.session,
                    item.id.as_str(),
                    item.seq,
                    revision as i64,
                    kind,
                    format::encode(item)?
                ])?;
                search::index(db, self.session, item)?;
            }
            Ok(())
        })
    }

    pub fn remove(&self, ids: &[ItemId]) -> Result<()> {
        self.db.write(|db| {
            let mut delete =
                db.prepare_cached("DELETE FROM items WHERE session_id = ? AND id = ?")?;
            for id in ids {
                delete.execute([self.session, id.as_str()])?;
                search::forget(db, self.session, id)?;
            }
            Ok(())
        })
    }

    /// Newest first.
    pub fn before(&self, seq: i64, limit: usize) -> Result<Vec<Item>> {
        self.select(
            "AND seq < ? ORDER BY seq DESC LIMIT ?",
            params![self.session, seq, limit as i64],
        )
    }

    pub fn changed_since(&self, revision: u64, limit: usize) -> Result<Vec<Item>> {
        self.select(
            "AND revision > ? LIMIT ?",
            params![self.session, revision as i64, limit as i64],
        )
    }

    /// The tool calls from this place on.
    pub fn calls_from(&self, seq: i64) -> Result<Vec<ToolCall>> {
        let rows = self.select("AND seq >= ?", params![self.session, seq])?;
        let call = |row: Item| match row.body {
            ItemBody::Tool(call) => Some(call),
            _ => None,
        };
        Ok(rows.into_iter().filter_map(call).collect())
    }

    /// The ids of the conversation's own rows from here on. Decisions and reviews happened, and are not among them.
    pub fn spoken_from(&self, seq: i64) -> Result<Vec<ItemId>> {
        let sql = "SELECT json_quote(id) FROM items WHERE session_id = ? AND seq >= ? AND kind != 'beckon'";
        self.db.select(sql, params![self.session, seq])
    }

    /// Whether the agent's present conversation has neither a message nor a reply in it.
    pub fn is_conversation_blank(&self) -> Result<bool> {
        let mut before = i64::MAX;
        loop {
            let rows = self.before(before, 20)?;
            if rows.is_empty() {
                return Ok(true);
            }
            for row in rows {
                match row.body {
                    ItemBody::Notice {
                        notice: NoticeKind::Cleared,
                        ..
                    } => return Ok(true),
                    ItemBody::User { .. } | ItemBody::Assistant { .. } | ItemBody::Tool(_) => {
                        return Ok(false);
                    }
                    // It may have been anything.
                    _ if row.at == 0 => return Ok(false),
                    _ => before = row.seq,
                }
            }
        }
    }

    /// The user's messages from here on, oldest first.
    pub fn messages_from(&self, seq: i64) -> Result<Vec<Item>> {
        self.select(
            "AND seq >= ? AND kind = 'user' ORDER BY seq",
            params![self.session, seq],
        )
    }
}

fn read(row: &Row) -> Result<Item> {
    let id: String = row.get("id")?;
    if let Some(item) = format::decode("chat row", &id, row.get_ref("item")?) {
        return Ok(item);
    }
    Ok(Item {
        id: id.into(),
        seq: row.get("seq")?,
        at: 0,
        parent: None,
        body: ItemBody::Notice {
            notice: NoticeKind::Error,
            text: "This row is unreadable in Beckon's database.".into(),
        },
        blocks: Vec::new(),
        omitted: None,
    })
}
