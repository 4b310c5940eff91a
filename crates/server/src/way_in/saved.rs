//! The way in, as it is stored.

use anyhow::Result;
use beckon_web::ws_types::phone::WayIn;
use rusqlite::{OptionalExtension, params};
use url::Url;

use crate::store::Db;

/// The one row of `way_in`.
pub struct Saved {
    pub way: WayIn,
    /// The address that it last had.
    pub url: Url,
    /// The address that phones were paired at, if it has changed since.
    pub former_url: Option<String>,
}

/// The saved way, if there is one.
pub fn read(db: &Db) -> Result<Option<Saved>> {
    let sql = "SELECT way, url, former_url FROM way_in";
    let row: Option<(String, String, _)> = db.read(|db| {
        Ok(db
            .prepare_cached(sql)?
            .query_row([], |row| row.try_into())
            .optional()?)
    })?;
    let Some((way, url, former_url)) = row else {
        return Ok(None);
    };
    Ok(Some(Saved {
        way: serde_json::from_str(&way)?,
        url: url.parse()?,
        former_url,
    }))
}

/// Replaces it.
pub fn write(db: &Db, saved: &Saved) -> Result<()> {
    let row = params![
        serde_json::to_string(&saved.way)?,
        saved.url.as_str(),
        saved.former_url
    ];
    let sql = "INSERT OR REPLACE INTO way_in VALUES (1, ?, ?, ?)";
    db.write_durably(|db| Ok(db.execute(sql, row).map(drop)?))
}

/// Forgets it.
pub fn remove(db: &Db) -> Result<()> {
    db.write_durably(|db| Ok(db.execute("DELETE FROM way_in", []).map(drop)?))
}
