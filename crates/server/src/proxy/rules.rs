//! What the proxy stores: its port, each session's password, and the user's rules.

use anyhow::{Result, ensure};
use beckon_web::ws_types::{SessionId, network::Rule};
use rusqlite::{Params, params};
use sha2::{Digest, Sha256};

use super::Target;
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

pub fn covers(db: &Db, project: &str, target: &Target) -> bool {
    exists(
        db,
        "SELECT 1 FROM network_rules WHERE project = ? AND host = ? AND port = ?",
        params![project, target.host, target.port],
    )
}

pub fn add(db: &Db, project: &str, target: &Target) -> Result<()> {
    let sql = "INSERT OR IGNORE INTO network_rules (project, host, port) VALUES (?, ?, ?)";
    execute(db, sql, params![project, target.host, target.port]).map(drop)
}

pub fn list(db: &Db) -> Result<Vec<Rule>> {
    db.select(
        "SELECT json_object('id', id, 'project', project, 'host', host, 'port', port) FROM network_rules ORDER BY id",
        [],
    )
}

pub fn remove(db: &Db, id: i64) -> Result<()> {
    ensure!(
        execute(db, "DELETE FROM network_rules WHERE id = ?", [id])? == 1,
        "unknown rule {id}"
    );
    Ok(())
}
