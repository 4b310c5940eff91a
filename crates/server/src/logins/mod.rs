//! Devices and their tokens. Only a token's hash is kept.

mod caller;
mod calls;
mod codes;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::http::StatusCode;
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use beckon_web::ws_types::{
    DeviceId, Millis,
    access::{Device, Login, Pair},
};
use parking_lot::Mutex;
use rusqlite::{OptionalExtension, params};
use sha2::{Digest, Sha256};
use tokio::sync::watch;

use self::codes::{Codes, Refusal};
pub use self::{
    caller::{Caller, Right},
    calls::{Access, routes},
};
use crate::{failure::Failure, now, store::Db};

const MAX_NAME_CHARS: usize = 100;

/// How stale "last seen" may be, so that most requests write nothing.
const LAST_SEEN_STEP: Millis = 60_000;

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
    pub fn issue_code(&self) -> (String, Millis) {
        self.codes.lock().issue(now())
    }

    /// Trades a code for a login. The code is spent only if the login was stored.
    pub fn pair(&self, request: &Pair) -> Result<Login> {
        let code = request.code.rsplit("pair=").next().unwrap_or_default();
        let mut codes = self.codes.lock();
        codes.check(code, now()).map_err(|refusal| match refusal {
            Refusal::Wrong => Failure::new(StatusCode::FORBIDDEN, refusal),
            Refusal::TooManyGuesses => Failure::new(StatusCode::TOO_MANY_REQUESTS, refusal),
        })?;
        let earlier = match &request.replaces {
            Some(token) => self.identify(token)?.and_then(|caller| caller.device),
            None => None,
        };
        let login = match earlier {
            Some(device_id) => self.renew(device_id)?,
            None => self.create(&request.name)?,
        };
        codes.spend(code);
        Ok(login)
    }

    /// Gives a device a new token in place of its old one.
    fn renew(&self, device_id: DeviceId) -> Result<Login> {
        let token = new_token();
        let row = params![hash(&token), device_id.as_str()];
        self.db
            .write_durably(|db| {
                Ok(db.execute("UPDATE devices SET token_hash = ? WHERE id = ?", row)?)
            })
            .context("cannot store the login")?;
        Ok(Login { device_id, token })
    }

    pub fn rename(&self, device: &DeviceId, name: &str) -> Result<()> {
        let row = params![checked_name(name)?, device.as_str()];
        let changed = self
            .db
            .write(|db| Ok(db.execute("UPDATE devices SET name = ? WHERE id = ?", row)?))?;
        ensure!(changed == 1, "unknown device {:?}", device.as_str());
        Ok(())
    }

    /// What a device is called now.
    pub fn name_of(&self, device: &DeviceId) -> Option<String> {
        let read = |db: &rusqlite::Connection| {
            let mut query = db.prepare_cached("SELECT name FROM devices WHERE id = ?")?;
            Ok(query.query_row([device.as_str()], |row| row.get(0))?)
        };
        self.db.read(read).ok()
    }

    pub fn create(&self, name: &str) -> Result<Login> {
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
                    now() as i64
                ];
                Ok(db.execute(
                    "INSERT INTO devices (id, name, token_hash, created_at) VALUES (?, ?, ?, ?)",
                    row,
                )?)
            })
            .context("cannot store the login")?;
        Ok(login)
    }

    /// Whose token this is, if anyone's.
    pub fn identify(&self, token: &str) -> Result<Option<Caller>> {
        let found = self.db.read(|db| {
            let mut query = db.prepare_cached(&format!("{SELECT_DEVICES} WHERE token_hash = ?"))?;
            Ok(query.query_row([hash(token)], device_in).optional()?)
        })?;
        let Some(device) = found else { return Ok(None) };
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
            right: Right::Full,
        }))
    }

    /// Oldest first.
    pub fn list(&self) -> Result<Vec<Device>> {
        self.db.read(|db| {
            let mut query = db.prepare(&format!("{SELECT_DEVICES} ORDER BY rowid"))?;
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

    /// Resolves once a device has no login, or cannot be shown to have one. For no device, never.
    pub async fn revoked(&self, device: Option<DeviceId>) {
        let Some(device) = device else {
            return std::future::pending().await;
        };
        let mut revocations = self.revocations.subscribe();
        let exists = || {
            self.db.read(|db| {
                Ok(db
                    .prepare_cached("SELECT 1 FROM devices WHERE id = ?")?
                    .exists([device.as_str()])?)
            })
        };
        while exists().unwrap_or(false) && revocations.changed().await.is_ok() {}
    }
}

const SELECT_DEVICES: &str = "SELECT id, name, created_at, last_seen_at FROM devices";

fn device_in(row: &rusqlite::Row) -> rusqlite::Result<Device> {
    Ok(Device {
        device_id: DeviceId(row.get(0)?),
        name: row.get(1)?,
        created_at: row.get::<_, i64>(2)? as Millis,
        last_seen_at: row.get::<_, Option<i64>>(3)?.map(|at| at as Millis),
        current: false,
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
