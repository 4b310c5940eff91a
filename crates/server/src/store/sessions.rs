//! Sessions, and the ids of the messages that they have accepted.

use anyhow::Result;
use beckon_agents::{ConversationRef, Cursor};
use beckon_web::ws_types::{MessageId, Session, SessionId, Status};
use rusqlite::{Transaction, params};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Db;

/// How many ended sessions are listed.
pub const ENDED_LISTED: usize = 200;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionRecord {
    pub session: Session,
    /// The adapter's notes.
    pub memo: Option<Value>,
    /// Where the rows above the stored ones are.
    pub older: Option<(ConversationRef, Cursor)>,
    /// The revision at which rows were last removed. A client from before it starts afresh.
    pub pruned_at: u64,
    /// It has been idle at least once.
    pub started: bool,
}

fn put(db: &Transaction, record: &SessionRecord) -> Result<()> {
    let Session {
        session_id,
        status,
        updated_at,
        ..
    } = &record.session;
    let row = params![
        session_id.as_str(),
        *status == Status::Ended,
        *updated_at as i64,
        serde_json::to_string(record)?
    ];
    Ok(db
        .prepare_cached("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)")?
        .execute(row)
        .map(drop)?)
}

impl Db {
    /// Those that have not ended, and the newest that have.
    pub fn listed_sessions(&self) -> Result<Vec<SessionRecord>> {
        let sql = "SELECT record FROM sessions WHERE NOT ended UNION ALL
                   SELECT * FROM (SELECT record FROM sessions WHERE ended ORDER BY updated_at DESC LIMIT ?)";
        self.select(sql, [ENDED_LISTED as i64])
    }

    pub fn session(&self, id: &SessionId) -> Option<SessionRecord> {
        self.select("SELECT record FROM sessions WHERE id = ?", [id.as_str()])
            .ok()?
            .pop()
    }

    pub fn save_session(&self, record: &SessionRecord) -> Result<()> {
        self.write(|db| put(db, record))
    }

    pub fn delete_session(&self, id: &SessionId) -> Result<()> {
        self.write(|db| {
            Ok(db
                .execute("DELETE FROM sessions WHERE id = ?", [id.as_str()])
                .map(drop)?)
        })
    }

    pub fn has_message(&self, id: &MessageId) -> Result<bool> {
        self.read(|db| {
            Ok(db
                .prepare_cached("SELECT 1 FROM messages WHERE id = ?")?
                .exists([id.as_str()])?)
        })
    }

    /// Stores a session whose queue has gained this message.
    pub fn accept_message(&self, record: &SessionRecord, id: &MessageId) -> Result<()> {
        self.write_durably(|db| {
            db.execute("INSERT INTO messages VALUES (?)", [id.as_str()])?;
            put(db, record)
        })
    }
}
