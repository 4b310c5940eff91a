//! Past conversations, from OpenCode's own database, which is only ever read.

use std::path::Path;

use beckon_web::ws_types::Conversation;
use rusqlite::{Connection, OpenFlags};

use crate::{Env, support::files};

/// A conversation gets its title from its first message, so one with none is empty.
const NEWEST: &str = "SELECT id, directory, title, time_updated FROM session_v2
    WHERE parent_id IS NULL AND title IS NOT NULL ORDER BY time_updated DESC LIMIT 1000";

pub fn conversations(env: &Env) -> Vec<Conversation> {
    let data = files::config_dir(env, "XDG_DATA_HOME", ".local/share");
    let file = data.join("opencode/opencode.db");
    if !file.exists() {
        return Vec::new();
    }
    read(&file).unwrap_or_else(|error| {
        tracing::warn!("cannot list OpenCode's conversations: {error}");
        Vec::new()
    })
}

fn read(file: &Path) -> rusqlite::Result<Vec<Conversation>> {
    let database = Connection::open_with_flags(file, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let mut query = database.prepare(NEWEST)?;
    let rows = query.query_map([], |row| {
        let (id, folder, title, updated): (String, String, String, i64) = row.try_into()?;
        Ok(Conversation {
            updated_at: updated.unsigned_abs(),
            ..files::conversation(super::NAME, &id, &folder, &title)
        })
    })?;
    rows.collect()
}
