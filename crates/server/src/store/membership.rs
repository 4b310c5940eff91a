//! The home that this server has joined, and the decisions that it has yet to copy.

use anyhow::Result;
use beckon_link::HomeAddress;
use beckon_web::ws_types::{DeviceId, SessionId, machines::MachineId};
use rusqlite::{Row, params};

use super::Db;

/// The one row of `membership`.
#[derive(Clone, Debug)]
pub struct MembershipRecord {
    pub route: HomeAddress,
    pub home_key: String,
    pub id: MachineId,
    pub name: String,
}

/// A decision of which the home has no copy, or an outdated one.
pub struct Uncopied {
    pub number: i64,
    pub session_id: SessionId,
    /// Its row's JSON.
    pub record: String,
}

impl Db {
    /// The home that this server has joined, if any.
    pub fn membership(&self) -> Result<Option<MembershipRecord>> {
        let read = |row: &Row| {
            Ok(MembershipRecord {
                route: row.get_ref("route")?.as_str()?.parse()?,
                home_key: row.get("home_key")?,
                id: MachineId(row.get("machine_id")?),
                name: row.get("name")?,
            })
        };
        Ok(self.rows("SELECT * FROM membership", [], read)?.pop())
    }

    /// Joins a home, which is then owed a copy of each of this server's own decisions.
    pub fn save_membership(&self, membership: &MembershipRecord) -> Result<()> {
        let row = params![
            membership.route.to_string(),
            membership.home_key,
            membership.id.as_str(),
            membership.name
        ];
        let owe = "INSERT OR IGNORE INTO uncopied_decisions (request_id)
                   SELECT id FROM prompts WHERE closed_at IS NOT NULL AND instr(id, '@') = 0 ORDER BY closed_at";
        self.write_durably(|db| {
            db.execute(
                "INSERT OR REPLACE INTO membership VALUES (1, ?, ?, ?, ?)",
                row,
            )?;
            Ok(db.execute(owe, []).map(drop)?)
        })
    }

    /// Notes what the home now calls this machine.
    pub fn rename_member(&self, name: &str) -> Result<()> {
        let sql = "UPDATE membership SET name = ?1 WHERE name <> ?1";
        self.write(|db| Ok(db.execute(sql, [name]).map(drop)?))
    }

    /// Leaves the home.
    pub fn remove_membership(&self) -> Result<()> {
        let sql = "DELETE FROM membership; DELETE FROM uncopied_decisions";
        self.write_durably(|db| Ok(db.execute_batch(sql)?))
    }

    /// The next decisions to copy, after the one with this number.
    pub fn uncopied(&self, after: i64, limit: u32) -> Result<Vec<Uncopied>> {
        let sql = "SELECT number, session_id, record FROM uncopied_decisions JOIN prompts ON id = request_id
                   WHERE number > ? ORDER BY number LIMIT ?";
        let read = |row: &Row| {
            Ok(Uncopied {
                number: row.get(0)?,
                session_id: SessionId(row.get(1)?),
                record: row.get(2)?,
            })
        };
        self.rows(sql, params![after, limit], read)
    }

    /// Notes that the home has the decision with this number.
    pub fn mark_copied(&self, number: i64) -> Result<()> {
        let sql = "DELETE FROM uncopied_decisions WHERE number = ?";
        self.write(|db| Ok(db.execute(sql, [number]).map(drop)?))
    }

    /// Keeps the key of one of the home's devices, so that its decisions can be verified here.
    pub fn keep_device_key(&self, device: &DeviceId, public_key: &str) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO device_keys VALUES (?, ?)";
        self.write(|db| Ok(db.execute(sql, [device.as_str(), public_key]).map(drop)?))
    }
}
