//! A database as SQL text, so that a fixture can be read and compared.

use std::{fmt::Write, path::Path};

use anyhow::Result;
use rusqlite::Connection;

/// Holds a private key, which has no place in a repository.
const LEFT_EMPTY: &str = "push_key";

/// The statements that make the database in `file` again.
pub fn dump(file: &Path) -> Result<String> {
    let db = Connection::open(file)?;
    let format: u32 = db.pragma_query_value(None, "user_version", |row| row.get(0))?;
    let mut sql = format!("PRAGMA user_version = {format};\n");
    let own = "FROM sqlite_master WHERE name NOT LIKE 'sqlite_%'";
    for statement in texts(&db, &format!("SELECT sql {own}"))? {
        writeln!(sql, "{statement};")?;
    }
    let tables = format!("SELECT name {own} AND type = 'table' AND name != '{LEFT_EMPTY}'");
    for table in texts(&db, &tables)? {
        let columns = format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')");
        let values = texts(&db, &columns)?.join(" || ',' || ");
        for row in texts(&db, &format!("SELECT {values} FROM {table}"))? {
            writeln!(sql, "INSERT INTO {table} VALUES({row});")?;
        }
    }
    Ok(sql)
}

fn texts(db: &Connection, query: &str) -> Result<Vec<String>> {
    let mut query = db.prepare(query)?;
    let rows = query.query_map([], |row| row.get(0))?;
    Ok(rows.collect::<Result<_, _>>()?)
}
