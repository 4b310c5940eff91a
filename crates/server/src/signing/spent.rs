//! The signed requests that have been carried out.
//!
//! The store remembers that each was, so that not even a restart lets a repeat act. Their replies
//! can hold secrets, and so are kept only in memory.

use std::{collections::HashMap, sync::Arc};

use axum::http::StatusCode;
use beckon_web::ws_types::{DeviceId, Millis, signature::Signature};
use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use parking_lot::Mutex;
use rusqlite::params;

use super::FRESH_FOR;
use crate::{failure::Failure, now, store::Db};

/// A request's reply as JSON, once it has one.
pub type FirstReply = BoxFuture<'static, Result<String, Failure>>;

/// Each with the time of its signature.
type Replies = HashMap<(DeviceId, String), (Millis, Shared<FirstReply>)>;

/// The signatures that are still fresh, and have been used.
#[derive(Clone)]
pub struct Spent {
    db: Db,
    replies: Arc<Mutex<Replies>>,
}

impl Spent {
    /// Takes up what the store remembers.
    pub fn new(db: Db) -> Self {
        Self {
            db,
            replies: Arc::default(),
        }
    }

    /// Does `work` the first time that a signature comes. A repeat gets the same reply.
    pub fn once(
        &self,
        device: &DeviceId,
        signature: &Signature,
        work: FirstReply,
    ) -> Shared<FirstReply> {
        let stale = now().saturating_sub(FRESH_FOR);
        let mut replies = self.replies.lock();
        if replies.len() == replies.capacity() {
            replies.retain(|_, (signed_at, _)| *signed_at >= stale);
        }
        let key = (device.clone(), signature.nonce.clone());
        let (_, reply) = replies.entry(key).or_insert_with(|| {
            let is_first = self.note(device, signature, stale);
            let reply = if is_first { work } else { refusal() };
            (signature.time, reply.shared())
        });
        reply.clone()
    }

    /// Returns whether the store had not seen it.
    fn note(&self, device: &DeviceId, signature: &Signature, stale: Millis) -> bool {
        let key = params![device.as_str(), signature.nonce];
        let sql = "SELECT 1 FROM spent_signatures WHERE device_id = ? AND nonce = ?";
        let is_known = self.db.read(|db| Ok(db.prepare_cached(sql)?.exists(key)?));
        if is_known.unwrap_or(true) {
            return false;
        }
        let stored = self.db.write(|db| {
            db.execute(
                "DELETE FROM spent_signatures WHERE signed_at < ?",
                [stale.cast_signed()],
            )?;
            let row = params![
                device.as_str(),
                signature.nonce,
                signature.time.cast_signed()
            ];
            Ok(db.execute("INSERT INTO spent_signatures VALUES (?, ?, ?)", row)?)
        });
        // With a full disk the user must still be able to stop an agent.
        if let Err(error) = stored {
            tracing::error!("cannot store that a signature was used: {error:#}");
        }
        true
    }
}

fn refusal() -> FirstReply {
    let message = "this request was already received, before the server restarted";
    Box::pin(async move { Err(Failure::new(StatusCode::CONFLICT, message)) })
}
