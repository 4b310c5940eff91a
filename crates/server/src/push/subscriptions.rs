//! Each device's Web Push subscription.

use anyhow::{Context, Result, ensure};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use beckon_web::ws_types::{DeviceId, access::SubscribePush};
use rusqlite::params;
use url::{Host, Url};
use web_push_native::p256::PublicKey;

use crate::store::Db;

/// Where one device's pushes go, and the keys that encrypt them.
pub struct Subscription {
    pub device: DeviceId,
    pub endpoint: String,
    pub p256dh: Vec<u8>,
    pub auth: [u8; 16],
    /// Its device may only view, and so gets no buttons.
    pub only_views: bool,
}

pub fn add(
    db: &Db,
    device: &DeviceId,
    SubscribePush { endpoint, keys }: &SubscribePush,
) -> Result<()> {
    let url = Url::parse(endpoint).context("the push endpoint is not an address")?;
    let is_loopback = matches!(url.host(), Some(Host::Ipv4(ip)) if ip.is_loopback());
    ensure!(
        url.scheme() == "https" || (url.scheme() == "http" && is_loopback),
        "the push endpoint must be https"
    );
    let decode = |text: &str| {
        URL_SAFE_NO_PAD
            .decode(text.trim_end_matches('='))
            .context("a push key is not base64url")
    };
    let p256dh = decode(&keys.p256dh)?;
    let auth = decode(&keys.auth)?;
    ensure!(
        PublicKey::from_sec1_bytes(&p256dh).is_ok() && auth.len() == 16,
        "the push keys are not valid"
    );
    let row = params![device.as_str(), endpoint, p256dh, auth];
    // Announcing the same subscription again does not mend it.
    let sql = "INSERT OR REPLACE INTO push_subscriptions
               VALUES (?1, ?2, ?3, ?4, (SELECT problem FROM push_subscriptions WHERE endpoint = ?2))";
    db.write(|db| Ok(db.execute(sql, row).map(drop)?))
}

/// Notes why the last push to an endpoint failed, or that it did not.
pub fn set_problem(db: &Db, endpoint: &str, problem: Option<String>) -> Result<()> {
    let sql =
        "UPDATE push_subscriptions SET problem = ?1 WHERE endpoint = ?2 AND problem IS NOT ?1";
    db.write(|db| Ok(db.execute(sql, params![problem, endpoint]).map(drop)?))
}

pub fn all(db: &Db) -> Result<Vec<Subscription>> {
    let sql = "SELECT endpoint, p256dh, auth, rights = 'view', id
               FROM push_subscriptions JOIN devices ON id = device_id";
    db.read(|db| {
        let mut query = db.prepare_cached(sql)?;
        let read = |row: &rusqlite::Row| {
            Ok(Subscription {
                endpoint: row.get(0)?,
                p256dh: row.get(1)?,
                auth: row.get(2)?,
                only_views: row.get(3)?,
                device: DeviceId(row.get(4)?),
            })
        };
        Ok(query.query_map([], read)?.collect::<Result<_, _>>()?)
    })
}

pub fn remove_device(db: &Db, device: &DeviceId) -> Result<()> {
    db.write(|db| {
        Ok(db
            .execute(
                "DELETE FROM push_subscriptions WHERE device_id = ?",
                [device.as_str()],
            )
            .map(drop)?)
    })
}

pub fn remove_endpoint(db: &Db, endpoint: &str) -> Result<()> {
    db.write(|db| {
        Ok(db
            .execute(
                "DELETE FROM push_subscriptions WHERE endpoint = ?",
                [endpoint],
            )
            .map(drop)?)
    })
}
