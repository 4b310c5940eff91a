//! Pinning, archiving and deleting sessions.

use std::time::Duration;

use anyhow::Result;
use beckon_web::ws_types::{
    Millis, SessionId,
    calls::{ArchiveSession, DeleteSession, PinSession},
    rules::Scope,
};

use crate::{
    api::Api,
    caller::{Caller, Right},
    hub::Hub,
    launches::Launches,
    now,
    rollback::Rollback,
    store::Db,
};

const DAY: Millis = 24 * 3_600_000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(3_600);

/// All that holds a part of a session.
#[derive(Clone)]
pub struct Archive {
    pub hub: Hub,
    pub db: Db,
    pub launches: Launches,
    pub rollback: Rollback,
}

/// The calls that pin, archive and delete.
pub fn routes() -> Api<Archive> {
    Api::new()
        .call(Right::Full, pin)
        .call(Right::Full, archive)
        .call(Right::Full, delete)
}

async fn pin(archive: Archive, _: Caller, call: PinSession) -> Result<()> {
    archive.hub.set_pinned(&call.session_id, call.pinned)
}

async fn archive(archive: Archive, _: Caller, call: ArchiveSession) -> Result<()> {
    match call.archived {
        true => archive.hub.archive(&call.session_id).await,
        false => archive.hub.unarchive(&call.session_id),
    }
}

async fn delete(archive: Archive, _: Caller, call: DeleteSession) -> Result<()> {
    archive.delete(call.session_id).await
}

impl Archive {
    async fn delete(&self, id: SessionId) -> Result<()> {
        self.rollback.catch_up(&id).await?;
        self.hub.delete(&id)?;
        let rulebook = self.hub.rulebook();
        for rule in rulebook.list() {
            if matches!(&rule.terms.scope, Scope::Session { session_id } if *session_id == id) {
                rulebook.remove(rule.id)?;
            }
        }
        self.launches.remove(&id)?;
        self.rollback.forget(id).await
    }

    /// Deletes the sessions that have been archived for this long.
    pub async fn sweep(&self, days: u32) -> Result<()> {
        let is_due = |archived_at: Millis| archived_at + Millis::from(days) * DAY <= now();
        for session in self.db.all_sessions()? {
            if session.archived_at.is_some_and(is_due) {
                self.delete(session.session_id).await?;
            }
        }
        Ok(())
    }

    /// Sweeps now, and from then on.
    pub fn keep_for(&self, days: u32) {
        let archive = self.clone();
        tokio::spawn(async move {
            loop {
                if let Err(error) = archive.sweep(days).await {
                    tracing::warn!("cannot delete an archived session: {error:#}");
                }
                tokio::time::sleep(SWEEP_INTERVAL).await;
            }
        });
    }
}
