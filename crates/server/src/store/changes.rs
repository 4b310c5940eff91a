//! What each turn did to each file, and how far the user has looked.

use std::{
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Result;
use beckon_web::ws_types::{ItemId, Millis, SessionId};
use rusqlite::{Row, params};

use super::Db;

/// One file of one turn.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredChange {
    pub session: SessionId,
    /// The message that began the turn.
    pub turn: ItemId,
    pub ended_at: Millis,
    /// Another session's turn overlapped, and may have made this change.
    pub uncertain: bool,
    pub root: PathBuf,
    pub path: PathBuf,
    /// Encoded nodes of the snapshot store.
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

fn read(row: &Row) -> Result<StoredChange> {
    let path = |column| anyhow::Ok(OsStr::from_bytes(row.get_ref(column)?.as_blob()?).into());
    Ok(StoredChange {
        session: SessionId(row.get("session_id")?),
        turn: ItemId(row.get("turn")?),
        ended_at: row.get::<_, i64>("ended_at")? as Millis,
        uncertain: row.get("uncertain")?,
        root: path("root")?,
        path: path("path")?,
        before: row.get("before")?,
        after: row.get("after")?,
    })
}

impl Db {
    /// Stores a turn's changes.
    pub fn save_changes(&self, changes: &[StoredChange]) -> Result<()> {
        self.write(|db| {
            let sql = "INSERT OR REPLACE INTO changed_files VALUES (?, ?, ?, ?, ?, ?, ?, ?)";
            let mut insert = db.prepare_cached(sql)?;
            for change in changes {
                insert.execute(params![
                    change.session.as_str(),
                    change.turn.as_str(),
                    change.ended_at as i64,
                    change.uncertain,
                    bytes(&change.root),
                    bytes(&change.path),
                    change.before,
                    change.after,
                ])?;
            }
            Ok(())
        })
    }

    /// All that a session's turns changed, oldest first.
    pub fn changes_of(&self, session: &SessionId) -> Result<Vec<StoredChange>> {
        let sql = "SELECT * FROM changed_files WHERE session_id = ? ORDER BY ended_at";
        self.rows(sql, [session.as_str()], read)
    }

    /// The newest changes of any session that worked in this folder, since a time, newest first.
    pub fn changes_in(&self, root: &Path, since: Millis) -> Result<Vec<StoredChange>> {
        let sql = "SELECT * FROM changed_files WHERE root = ? AND ended_at >= ?
                   ORDER BY ended_at DESC LIMIT 20000";
        self.rows(sql, params![bytes(root), since as i64], read)
    }

    /// Notes the snapshot at which the user has looked at a session's changes.
    pub fn set_seen_tree(&self, session: &SessionId, tree: &str) -> Result<()> {
        self.write(|db| {
            let sql = "INSERT OR REPLACE INTO seen_changes VALUES (?, ?)";
            db.execute(sql, [session.as_str(), tree])?;
            Ok(())
        })
    }

    /// What [`Db::set_seen_tree`] last noted.
    pub fn seen_tree(&self, session: &SessionId) -> Result<Option<String>> {
        let sql = "SELECT tree FROM seen_changes WHERE session_id = ?";
        let trees = self.rows(sql, [session.as_str()], |row| Ok(row.get(0)?));
        Ok(trees?.pop())
    }
}
