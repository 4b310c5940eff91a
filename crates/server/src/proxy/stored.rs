//! What the proxy stores: its port, and each session's password.

use anyhow::Result;
use beckon_web::ws_types::SessionId;
use rusqlite::{Params, params};
use sha2::{Digest, Sha256};

use crate::store::Db;

fn exists(db: &Db, sql: &str, params: impl Params) -> bool {
    db.read(|db| Ok(db.prepare_cached(sql)?.exists(params)?))
        .unwrap_or(false)
}

fn execute(db: &Db, sql: &str, params: impl Params) -> Result<usize> {
    db.write(|db| Ok(db.execute(sql, params)?))
}

/// Zero if there is none.
pub fn saved_port(db: &Db) -> u16 {
    db.read(|db| Ok(db.query_row("SELECT port FROM proxy_port", [], |row| row.get(0))?))
        .unwrap_or(0)
}

pub fn save_port(db: &Db, port: u16) -> Result<()> {
    execute(
        db,
        "INSERT OR REPLACE INTO proxy_port VALUES (1, ?)",
        [port],
    )
    .map(drop)
}

pub fn create_login(db: &Db, session: &SessionId) -> Result<String> {
    let password = format!("{:032x}", rand::random::<u128>());
    execute(
        db,
        "INSERT OR REPLACE INTO proxy_logins VALUES (?, ?)",
        params![session.as_str(), &Sha256::digest(&password)[..]],
    )?;
    Ok(password)
}

pub fn has_login(db: &Db, session: &SessionId) -> bool {
    exists(
        db,
        "SELECT 1 FROM proxy_logins WHERE session_id = ?",
        [session.as_str()],
    )
}

pub fn is_login(db: &Db, session: &str, password: &str) -> bool {
    let sql = "SELECT 1 FROM proxy_logins WHERE session_id = ? AND password_hash = ?";
    exists(db, sql, params![session, &Sha256::digest(password)[..]])
}
