//! Sessions, and the ids of the messages that they have accepted.

use anyhow::Result;
use beckon_web::ws_types::{Capability, Exit, MessageId, Session, SessionId, Status, Trouble};
use rusqlite::{Row, Transaction, params};

use super::{Db, SessionRecord, format};

/// How many ended sessions are listed.
pub const ENDED_LISTED: usize = 200;

/// What a change to a queue does to the ids of the messages that were ever accepted.
#[derive(Clone, Copy)]
pub enum MessageChange<'a> {
    None,
    /// A retry with this id is not queued again.
    Accept(&'a MessageId),
    /// This id can be used again.
    Forget(&'a MessageId),
}

fn read(row: &Row) -> Result<SessionRecord> {
    let id: String = row.get("id")?;
    if let Some(record) = format::decode("session", &id, row.get_ref("record")?) {
        return Ok(record);
    }
    let updated_at = row.get::<_, i64>("updated_at")? as u64;
    let mut session = Session {
        session_id: id.into(),
        agent_label: "Unknown agent".into(),
        title: "Unreadable session".into(),
        created_at: updated_at,
        updated_at,
        capabilities: vec![Capability::Terminal],
        trouble: Some(Trouble::new(
            "This session's record is unreadable in Beckon's database.",
            "Its chat and decisions are kept. To go on, resume its conversation as a new session.",
        )),
        ..Session::default()
    };
    if row.get("ended")? {
        session.status = Status::Ended;
        session.exit = Some(Exit::default());
    }
    Ok(SessionRecord {
        session,
        unreadable: true,
        ..SessionRecord::default()
    })
}

fn put(db: &Transaction, record: &SessionRecord) -> Result<()> {
    let Session {
        session_id,
        status,
        updated_at,
        ..
    } = &record.session;
    let id = session_id.as_str();
    let ended = *status == Status::Ended;
    if record.unreadable {
        db.execute(
            "UPDATE sessions SET ended = ? WHERE id = ?",
            params![ended, id],
        )?;
        return Ok(());
    }
    let row = params![id, ended, *updated_at as i64, format::encode(record)?];
    db.prepare_cached("INSERT OR REPLACE INTO sessions VALUES (?, ?, ?, ?)")?
        .execute(row)?;
    Ok(())
}

impl Db {
    /// Those that have not ended, those that are pinned, and the newest of the rest.
    pub fn listed_sessions(&self) -> Result<Vec<SessionRecord>> {
        let sql = "SELECT * FROM sessions WHERE NOT ended OR instr(record, '\"pinned\":true') UNION
                   SELECT * FROM (SELECT * FROM sessions WHERE ended ORDER BY updated_at DESC LIMIT ?)";
        self.rows(sql, [ENDED_LISTED as i64], read)
    }

    /// Every session, listed or not, oldest change first.
    pub fn all_sessions(&self) -> Result<Vec<Session>> {
        let records = self.rows("SELECT * FROM sessions ORDER BY updated_at", [], read)?;
        Ok(records.into_iter().map(|record| record.session).collect())
    }

    /// The id of every session, listed or not.
    pub fn session_ids(&self) -> Result<Vec<SessionId>> {
        let read = |row: &Row| Ok(SessionId(row.get("id")?));
        self.rows("SELECT id FROM sessions", [], read)
    }

    /// Any session, listed or not.
    pub fn session(&self, id: &SessionId) -> Option<SessionRecord> {
        let sql = "SELECT * FROM sessions WHERE id = ?";
        self.rows(sql, [id.as_str()], read).ok()?.pop()
    }

    pub fn save_session(&self, record: &SessionRecord) -> Result<()> {
        self.write(|db| put(db, record))
    }

    /// Removes a session with its chat and its changes. Its decisions stay.
    pub fn delete_session(&self, id: &SessionId) -> Result<()> {
        self.write(|db| {
            db.execute("DELETE FROM sessions WHERE id = ?", [id.as_str()])?;
            for table in ["items", "search_rows", "changed_files", "seen_changes"] {
                let sql = format!("DELETE FROM {table} WHERE session_id = ?");
                db.execute(&sql, [id.as_str()])?;
            }
            Ok(())
        })
    }

    pub fn has_message(&self, id: &MessageId) -> Result<bool> {
        self.read(|db| {
            Ok(db
                .prepare_cached("SELECT 1 FROM messages WHERE id = ?")?
                .exists([id.as_str()])?)
        })
    }

    /// Stores a session whose queue has changed. It is on the disk when this returns.
    pub fn save_queue(&self, record: &SessionRecord, message: MessageChange) -> Result<()> {
        self.write_durably(|db| {
            match message {
                MessageChange::None => {}
                MessageChange::Accept(id) => {
                    db.execute("INSERT INTO messages VALUES (?)", [id.as_str()])?;
                }
                MessageChange::Forget(id) => {
                    db.execute("DELETE FROM messages WHERE id = ?", [id.as_str()])?;
                }
            }
            put(db, record)
        })
    }

    /// The session that was in this conversation last.
    pub fn session_of_conversation(&self, agent: &str, id: &str) -> Result<Option<SessionId>> {
        let sql = "SELECT * FROM sessions WHERE instr(record, ?) ORDER BY updated_at DESC";
        let candidates = self.rows(sql, [id], read)?;
        let mut sessions = candidates.into_iter().map(|record| record.session);
        let found =
            sessions.find(|it| it.agent == agent && it.conversation_id.as_deref() == Some(id));
        Ok(found.map(|session| session.session_id))
    }
}
