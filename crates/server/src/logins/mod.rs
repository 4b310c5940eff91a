//! Devices, with their tokens, rights and keys. Only a token's hash is kept.

mod calls;
mod codes;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use beckon_web::ws_types::{
    DeviceId, Millis, Rights,
    access::{Device, Login, Pair},
};
use parking_lot::Mutex;
use rusqlite::{OptionalExtension, params};
use sha2::{Digest, Sha256};
use tokio::sync::watch;
use web_push_native::p256::PublicKey;

pub use self::calls::{LoginServices, routes};
use self::codes::{CodeRefusal, Codes};
use crate::caller::Caller;
use crate::{failure::Failure, now, store::Db};

const MAX_NAME_CHARS: usize = 100;

/// Selects the rows that [`device_in`] reads.
const DEVICES: &str = "SELECT * FROM devices LEFT JOIN push_subscriptions ON device_id = id";

/// How stale "last seen" may be, so that most requests write nothing.
const LAST_SEEN_STEP: Millis = 60_000;

/// Whom a login is made for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginOwner {
    /// A browser or a terminal client, which can keep a key.
    Paired,
    Script,
}

/// Makes, checks and revokes logins.
#[derive(Clone)]
pub struct Logins {
    db: Db,
    codes: Arc<Mutex<Codes>>,
    revocations: watch::Sender<()>,
}

impl Logins {
    pub fn new(db: Db) -> Self {
        Self {
            db,
            codes: Arc::default(),
            revocations: watch::Sender::new(()),
        }
    }

    /// A new pairing code, and when it expires.
    pub fn issue_code(&self, rights: Rights) -> (String, Millis) {
        self.codes.lock().issue(rights, now())
    }

    /// Trades a code for a login. The code is spent only if the login was stored.
    pub fn pair(&self, request: &Pair) -> Result<Login> {
        let code = request.code.rsplit("pair=").next().unwrap_or_default();
        let mut codes = self.codes.lock();
        let rights = codes.check(code, now()).map_err(|refusal| match refusal {
            CodeRefusal::Wrong => Failure::new(StatusCode::FORBIDDEN, refusal),
            CodeRefusal::TooManyGuesses => Failure::new(StatusCode::TOO_MANY_REQUESTS, refusal),
        })?;
        let earlier = match &request.replaces {
            Some(token) => self.identify(token)?.and_then(|caller| caller.device),
            None => None,
        };
        let login = match earlier {
            Some(device_id) => self.renew(device_id, rights)?,
            None => self.create(&request.name, rights, LoginOwner::Paired)?,
        };
        codes.spend(code, login.device_id.clone());
        Ok(login)
    }

    /// The device that has used a pairing code, if one has lately.
    pub fn paired_with(&self, code: &str) -> Option<DeviceId> {
        self.codes.lock().user_of(code)
    }

    /// Gives a device a new token in place of its old one. It may then bring a new key.
    fn renew(&self, device_id: DeviceId, rights: Rights) -> Result<Login> {
        let token = new_token();
        let sql = "UPDATE devices SET token_hash = ?, rights = ?, public_key = NULL, is_script = 0 WHERE id = ?";
        let row = params![hash(&token), rights.name(), device_id.as_str()];
        self.db
            .write_durably(|db| Ok(db.execute(sql, row)?))
            .context("cannot store the login")?;
        self.revocations.send_replace(());
        Ok(Login { device_id, token })
    }

    /// Gives a device its key, once. The same key again changes nothing.
    pub fn add_key(&self, device: &DeviceId, public_key: &str) -> Result<()> {
        let point = hex::decode(public_key).unwrap_or_default();
        ensure!(
            point.len() == 65 && PublicKey::from_sec1_bytes(&point).is_ok(),
            "a key is an uncompressed P-256 point, in hex"
        );
        let public_key = hex::encode(point);
        self.db.write_durably(|db| {
            let sql = "SELECT public_key, is_script FROM devices WHERE id = ?";
            let (known, is_script): (Option<String>, bool) =
                db.query_row(sql, [device.as_str()], |row| row.try_into())?;
            ensure!(
                !is_script,
                Failure::forbidden("a script's token cannot have a key")
            );
            ensure!(
                known.is_none_or(|known| known == public_key),
                Failure::forbidden("this device has another key: pair it again")
            );
            let row = [device.as_str(), &public_key];
            db.execute("UPDATE devices SET public_key = ?2 WHERE id = ?1", row)?;
            db.execute("INSERT OR IGNORE INTO device_keys VALUES (?, ?)", row)?;
            Ok(())
        })
    }

    pub fn rename(&self, device: &DeviceId, name: &str) -> Result<()> {
        let row = params![checked_name(name)?, device.as_str()];
        let changed = self
            .db
            .write(|db| Ok(db.execute("UPDATE devices SET name = ? WHERE id = ?", row)?))?;
        ensure!(changed == 1, "unknown device {:?}", device.as_str());
        Ok(())
    }

    /// One device.
    pub fn device(&self, id: &DeviceId) -> Result<Device> {
        self.db.read(|db| {
            let mut query = db.prepare_cached(&format!("{DEVICES} WHERE id = ?"))?;
            Ok(query.query_row([id.as_str()], device_in)?)
        })
    }

    pub fn create(&self, name: &str, rights: Rights, holder: LoginOwner) -> Result<Login> {
        let name = checked_name(name)?;
        let login = Login {
            device_id: uuid::Uuid::new_v4().to_string().into(),
            token: new_token(),
        };
        self.db
            .write_durably(|db| {
                let row = params![
                    login.device_id.as_str(),
                    name,
                    hash(&login.token),
                    now() as i64,
                    rights.name(),
                    holder == LoginOwner::Script,
                ];
                Ok(db.execute(
                    "INSERT INTO devices (id, name, token_hash, created_at, rights, is_script)
                     VALUES (?, ?, ?, ?, ?, ?)",
                    row,
                )?)
            })
            .context("cannot store the login")?;
        Ok(login)
    }

    /// Whose token this is, if anyone's.
    pub fn identify(&self, token: &str) -> Result<Option<Caller>> {
        self.holder_of(hash(token))
    }

    /// A caller as they are now. Since their socket opened, they may have gained a name or a key.
    pub fn refresh(&self, caller: &Caller) -> Result<Caller> {
        let Some(token_hash) = caller.token_hash else {
            return Ok(caller.clone());
        };
        let revoked = Failure::new(StatusCode::UNAUTHORIZED, "this login was revoked");
        Ok(self.holder_of(token_hash)?.ok_or(revoked)?)
    }

    fn holder_of(&self, token_hash: [u8; 32]) -> Result<Option<Caller>> {
        let found = self.db.read(|db| {
            let mut query = db.prepare_cached(&format!("{DEVICES} WHERE token_hash = ?"))?;
            let read = |row: &rusqlite::Row| Ok((device_in(row)?, row.get("public_key")?));
            Ok(query.query_row([token_hash], read).optional()?)
        })?;
        let Some((device, public_key)) = found else {
            return Ok(None);
        };
        let now = now();
        if device
            .last_seen_at
            .is_none_or(|seen| now.abs_diff(seen) >= LAST_SEEN_STEP)
        {
            let row = params![now as i64, device.device_id.as_str()];
            // A full disk must not lock the user out: they need to see what is wrong.
            let _ = self.db.write(|db| {
                Ok(db.execute("UPDATE devices SET last_seen_at = ? WHERE id = ?", row)?)
            });
        }
        Ok(Some(Caller {
            name: device.name,
            device: Some(device.device_id),
            right: device.rights.into(),
            token_hash: Some(token_hash),
            public_key,
            proof: None,
        }))
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Device>> {
        self.db.read(|db| {
            let mut query = db.prepare(&format!("{DEVICES} ORDER BY devices.rowid"))?;
            Ok(query.query_map([], device_in)?.collect::<Result<_, _>>()?)
        })
    }

    pub fn revoke(&self, device: &DeviceId) -> Result<()> {
        let removed = self
            .db
            .write_durably(|db| {
                Ok(db.execute("DELETE FROM devices WHERE id = ?", [device.as_str()])?)
            })
            .context("cannot store the revocation")?;
        ensure!(removed == 1, "unknown device {:?}", device.as_str());
        self.revocations.send_replace(());
        Ok(())
    }

    /// Resolves once a caller's token has ended, or cannot be shown to hold. For the command line, never.
    pub async fn revoked(&self, caller: &Caller) {
        let Some(token_hash) = caller.token_hash else {
            return std::future::pending().await;
        };
        let mut revocations = self.revocations.subscribe();
        let exists = || {
            self.db.read(|db| {
                Ok(db
                    .prepare_cached("SELECT 1 FROM devices WHERE token_hash = ?")?
                    .exists([token_hash])?)
            })
        };
        while exists().unwrap_or(false) && revocations.changed().await.is_ok() {}
    }
}

fn device_in(row: &rusqlite::Row) -> rusqlite::Result<Device> {
    Ok(Device {
        device_id: DeviceId(row.get("id")?),
        name: row.get("name")?,
        created_at: row.get::<_, i64>("created_at")? as Millis,
        last_seen_at: row
            .get::<_, Option<i64>>("last_seen_at")?
            .map(|at| at as Millis),
        current: false,
        rights: Rights::named(&row.get::<_, String>("rights")?).unwrap_or(Rights::View),
        signs: row.get::<_, Option<String>>("public_key")?.is_some(),
        is_notified: row.get::<_, Option<String>>("endpoint")?.is_some(),
        push_problem: row.get("problem")?,
    })
}

fn checked_name(name: &str) -> Result<&str> {
    let name = name.trim();
    ensure!(
        (1..=MAX_NAME_CHARS).contains(&name.chars().count()) && !name.contains(char::is_control),
        "a device's name is one line of 1 to {MAX_NAME_CHARS} characters"
    );
    Ok(name)
}

fn new_token() -> String {
    let secret = URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>());
    format!("beckon_{secret}")
}

/// A token is 256 random bits, so a fast hash with no salt is enough.
fn hash(token: &str) -> [u8; 32] {
    Sha256::digest(token).into()
}
