//! SQLite: the connection and its migrations.
//!
//! Sessions, prompts and chat rows are JSON in the types of [`format`]. A row that cannot be read is
//! logged and left as it is, and a stand-in that says so is shown in its place.

mod changes;
mod format;
mod items;
pub mod machines;
pub mod membership;
mod passed_on;
mod prompts;
mod rules;
pub mod search;
mod session_record;
mod sessions;
#[cfg(test)]
mod tests;

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
pub use changes::StoredChange;
use parking_lot::Mutex;
pub use passed_on::WaitingMessage;
pub use prompts::content_hash;
use rusqlite::{Connection, Params, Row, Transaction};
use serde::de::DeserializeOwned;
pub use session_record::SessionRecord;
pub use sessions::{ENDED_LISTED, MessageChange};

/// The format of a database is how many of these it has had. Released ones never change.
const MIGRATIONS: &[&str] = &[
    include_str!("migrations/1_sessions.sql"),
    include_str!("migrations/2_access.sql"),
    include_str!("migrations/3_push.sql"),
    include_str!("migrations/4_network.sql"),
    include_str!("migrations/5_network_label.sql"),
    include_str!("migrations/6_rules.sql"),
    include_str!("migrations/7_rights_and_keys.sql"),
    include_str!("migrations/8_changes_and_search.sql"),
    include_str!("migrations/9_machines.sql"),
];
/// The first format whose chats can be searched.
const SEARCHABLE_FORMAT: u32 = 8;

/// The database's name in the data folder.
pub const FILE_NAME: &str = "beckon.db";

/// A handle to the database. Its clones share one connection.
#[derive(Clone)]
pub struct Db(Arc<Mutex<Connection>>);

impl Db {
    /// Opens the database in a data folder, bringing it to the current format.
    pub fn open(home: &Path) -> Result<Self> {
        let path = home.join(FILE_NAME);
        Connection::open(&path)
            .map_err(Into::into)
            .and_then(Self::migrate)
            .with_context(|| format!("cannot open {}", path.display()))
    }

    /// Whether this version could open the folder's database, if there is one. It changes nothing.
    pub fn check(home: &Path) -> Result<()> {
        match home.join(FILE_NAME) {
            path if path.exists() => format_of(&Connection::open(path)?).map(drop),
            _ => Ok(()),
        }
    }

    fn migrate(mut connection: Connection) -> Result<Self> {
        let format = format_of(&connection)?;
        connection.execute_batch(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON",
        )?;
        // On macOS, a plain fsync leaves the data in the drive's cache. Elsewhere this does nothing.
        connection.pragma_update(None, "fullfsync", true)?;
        connection.set_prepared_statement_cache_capacity(64);
        let db = connection.transaction()?;
        for (done, migration) in (1u32..).zip(MIGRATIONS).skip(format as usize) {
            db.execute_batch(migration)?;
            db.pragma_update(None, "user_version", done)?;
        }
        if format < SEARCHABLE_FORMAT {
            search::index_all(&db)?;
        }
        db.commit()?;
        Ok(Self(Arc::new(Mutex::new(connection))))
    }

    pub fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        query(&self.0.lock())
    }

    /// The JSON in the first column of each row.
    pub fn select<T: DeserializeOwned>(&self, sql: &str, params: impl Params) -> Result<Vec<T>> {
        self.read(|db| {
            let mut query = db.prepare_cached(sql)?;
            query
                .query_and_then(params, |row| {
                    Ok(serde_json::from_str(row.get_ref(0)?.as_str()?)?)
                })?
                .collect()
        })
    }

    /// What `read` makes of each row.
    fn rows<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.read(|db| {
            db.prepare_cached(sql)?
                .query_and_then(params, read)?
                .collect()
        })
    }

    /// One transaction that survives a crash of the server, but perhaps not a power cut.
    pub fn write<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        transact(&mut self.0.lock(), change)
    }

    /// One transaction that is on the disk when this returns.
    pub fn write_durably<T>(&self, change: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        let mut connection = self.0.lock();
        connection.pragma_update(None, "synchronous", "FULL")?;
        let result = transact(&mut connection, change);
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        result
    }
}

fn format_of(connection: &Connection) -> Result<u32> {
    let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        format as usize <= MIGRATIONS.len(),
        "it was written by a newer Beckon (format {format}; this one reads up to {}): upgrade Beckon",
        MIGRATIONS.len()
    );
    Ok(format)
}

fn transact<T>(
    connection: &mut Connection,
    change: impl FnOnce(&Transaction) -> Result<T>,
) -> Result<T> {
    let transaction = connection.transaction()?;
    let value = change(&transaction)?;
    transaction.commit()?;
    Ok(value)
}

#[cfg(test)]
impl Db {
    /// An empty database with no file.
    pub fn in_memory() -> Self {
        Self::migrate(Connection::open_in_memory().unwrap()).unwrap()
    }

    /// Has every write fail, as on a full disk, or work again.
    pub fn set_full(&self, full: bool) {
        self.0
            .lock()
            .pragma_update(None, "query_only", full)
            .unwrap();
    }
}
