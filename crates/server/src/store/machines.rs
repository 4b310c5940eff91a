//! A home's machines, its invitations, and its copies of their decisions.

use anyhow::{Context, Result};
use beckon_link::handshake::Keys;
use beckon_web::ws_types::{Millis, SessionId, machines::MachineId};
use rusqlite::{OptionalExtension, Row, params, types::ValueRef};
use sha2::{Digest, Sha256};

use super::{Db, format};
use crate::prompts::PromptRecord;

/// Whether a machine that has joined is still one of the home's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    Listed,
    /// A temporary one that has stayed away. It is listed again if it returns.
    Lapsed,
    Removed,
}

impl Standing {
    fn name(self) -> &'static str {
        match self {
            Self::Listed => "listed",
            Self::Lapsed => "lapsed",
            Self::Removed => "removed",
        }
    }
}

/// A row of `machines`.
#[derive(Clone, Debug, PartialEq)]
pub struct MachineRecord {
    pub id: MachineId,
    pub public_key: String,
    pub name: String,
    pub standing: Standing,
    pub is_temporary: bool,
    pub version: String,
    pub last_seen_at: Millis,
}

/// What an invitation allows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Validity {
    Once,
    Reusable,
}

impl Db {
    /// This server's keys for links, which are made the first time.
    pub fn link_keys(&self) -> Result<Keys> {
        let read = |row: &Row| {
            Ok(Keys {
                secret: row.get("secret")?,
                public: row.get("public")?,
            })
        };
        if let Some(keys) = self.rows("SELECT * FROM link_key", [], read)?.pop() {
            return Ok(keys);
        }
        let keys = Keys::generate()?;
        let sql = "INSERT OR IGNORE INTO link_key VALUES (1, ?, ?)";
        self.write_durably(|db| Ok(db.execute(sql, [keys.secret, keys.public])?))?;
        self.link_keys()
    }

    /// Stores the hash of an invitation's secret.
    pub fn save_invitation(
        &self,
        secret: &str,
        validity: Validity,
        expires_at: Millis,
    ) -> Result<()> {
        let row = params![
            hash(secret),
            expires_at.cast_signed(),
            validity == Validity::Reusable
        ];
        let sql = "INSERT INTO invitations VALUES (?, ?, ?)";
        self.write_durably(|db| Ok(db.execute(sql, row).map(drop)?))
    }

    /// What the invitation with this secret allows, if it still works.
    pub fn invitation(&self, secret: &str, now: Millis) -> Result<Option<Validity>> {
        let sql = "SELECT is_reusable FROM invitations WHERE secret_hash = ? AND expires_at > ?";
        let read = |row: &Row| {
            Ok(match row.get(0)? {
                true => Validity::Reusable,
                false => Validity::Once,
            })
        };
        Ok(self
            .rows(sql, params![hash(secret), now.cast_signed()], read)?
            .pop())
    }

    /// Ends every invitation, and says how many still worked.
    pub fn revoke_invitations(&self, now: Millis) -> Result<usize> {
        self.write_durably(|db| {
            db.execute(
                "DELETE FROM invitations WHERE expires_at <= ?",
                [now.cast_signed()],
            )?;
            Ok(db.execute("DELETE FROM invitations", [])?)
        })
    }

    /// The listed machines, each with what it last showed.
    pub fn listed_machines(&self) -> Result<Vec<(MachineRecord, String)>> {
        let sql = "SELECT * FROM machines WHERE standing = 'listed'";
        self.rows(sql, [], |row| Ok((read(row)?, row.get("shown")?)))
    }

    /// The machine that has this key, whatever its standing.
    pub fn machine_with_key(&self, key: &str) -> Result<Option<MachineRecord>> {
        let sql = "SELECT * FROM machines WHERE public_key = ?";
        Ok(self.rows(sql, [key], read)?.pop())
    }

    /// Lists a machine, and spends the invitation that has this secret unless it is reusable.
    pub fn list_machine(&self, machine: &MachineRecord, secret: Option<&str>) -> Result<()> {
        let sql = "INSERT INTO machines (id, public_key, name, standing, is_temporary, version, last_seen_at)
                   VALUES (?1, ?2, ?3, 'listed', ?4, ?5, ?6)
                   ON CONFLICT (public_key) DO UPDATE
                   SET name = ?3, standing = 'listed', is_temporary = ?4, version = ?5, last_seen_at = ?6";
        let row = params![
            machine.id.as_str(),
            machine.public_key,
            machine.name,
            machine.is_temporary,
            machine.version,
            machine.last_seen_at.cast_signed(),
        ];
        self.write_durably(|db| {
            db.execute(sql, row)?;
            let sql = "DELETE FROM invitations WHERE secret_hash = ? AND NOT is_reusable";
            Ok(db.execute(sql, [secret.map(hash)]).map(drop)?)
        })
    }

    /// Takes a machine off the list. The messages for one that is removed go with it.
    pub fn unlist_machine(&self, id: &MachineId, standing: Standing) -> Result<()> {
        self.write_durably(|db| {
            let sql = "UPDATE machines SET standing = ?, shown = '{}' WHERE id = ?";
            db.execute(sql, [standing.name(), id.as_str()])?;
            if standing == Standing::Removed {
                db.execute(
                    "DELETE FROM machine_messages WHERE machine_id = ?",
                    [id.as_str()],
                )?;
            }
            Ok(())
        })
    }

    /// Notes that a machine was seen, and what it shows if that has changed.
    pub fn see_machine(
        &self,
        id: &MachineId,
        version: &str,
        at: Millis,
        shown: Option<&str>,
    ) -> Result<()> {
        let sql = "UPDATE machines SET version = ?, last_seen_at = ?, shown = coalesce(?, shown) WHERE id = ?";
        let row = params![version, at.cast_signed(), shown, id.as_str()];
        self.write(|db| Ok(db.prepare_cached(sql)?.execute(row).map(drop)?))
    }

    /// Puts a machine's decision in the ledger.
    pub fn save_copy(&self, record: &PromptRecord, asker: &str) -> Result<()> {
        let decision = record.decision().context("the prompt is not closed")?;
        let session_id = record.prompt.session_id.as_str();
        let row = params![
            record.prompt.request_id.as_str(),
            session_id,
            record.key.0,
            decision.decided_at.cast_signed(),
            format::encode(record)?,
        ];
        self.write(|db| {
            let sql = "INSERT OR REPLACE INTO prompts VALUES (?, ?, ?, ?, ?)";
            db.prepare_cached(sql)?.execute(row)?;
            let sql = "INSERT OR REPLACE INTO machine_askers VALUES (?, ?)";
            Ok(db
                .prepare_cached(sql)?
                .execute([session_id, asker])
                .map(drop)?)
        })
    }

    /// Who asked, for a copied decision.
    pub fn asker_of_copy(&self, session: &SessionId) -> Result<Option<String>> {
        let sql = "SELECT asker FROM machine_askers WHERE session_id = ?";
        self.read(|db| {
            Ok(db
                .query_row(sql, [session.as_str()], |row| row.get(0))
                .optional()?)
        })
    }
}

/// Reads a prompt's row as another database has it.
pub fn read_copy(json: &str) -> Option<PromptRecord> {
    format::decode("copied prompt", "", ValueRef::Text(json.as_bytes()))
}

/// A secret is 128 random bits, so a fast hash with no salt is enough.
fn hash(secret: &str) -> [u8; 32] {
    Sha256::digest(secret).into()
}

fn read(row: &Row) -> Result<MachineRecord> {
    let standing = match row.get_ref("standing")?.as_str()? {
        "listed" => Standing::Listed,
        "lapsed" => Standing::Lapsed,
        _ => Standing::Removed,
    };
    Ok(MachineRecord {
        id: MachineId(row.get("id")?),
        public_key: row.get("public_key")?,
        name: row.get("name")?,
        standing,
        is_temporary: row.get("is_temporary")?,
        version: row.get("version")?,
        last_seen_at: row.get::<_, i64>("last_seen_at")?.cast_unsigned(),
    })
}
