//! Returns a conversation and its files to an earlier message, and undoes that.
//!
//! 1. The `tracker` has snapshots taken into the `store` as each of a session's `turns` begins and ends.
//! 2. `going_back` compares the folder with a turn's start, and `owners` says whose change each file
//!    is. The `plan` takes back this session's changes, and any others that the user chooses.
//! 3. One of the `records` saves all that is about to be replaced. Only then does the agent rewind its
//!    own conversation, and `restore` change the files.
//! 4. An undo is the record's changes reversed. It has a record too, so it can itself be undone.

mod calls;
mod going_back;
mod owners;
mod plan;
mod prune;
mod record;
mod records;
mod released;
mod restore;
mod revert;
pub mod store;
#[cfg(test)]
mod tests;
mod tracker;
mod turns;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
};

use anyhow::Result;
use beckon_web::ws_types::{NoticeKind, SessionId};

pub use self::{
    calls::routes,
    owners::share_files,
    plan::{name_some, show_path},
    turns::{Turn, TurnMessage},
};
use self::{
    records::{RecordKind, RollbackProgress, RollbackRecord},
    store::Store,
    tracker::Tracker,
};
use crate::{hub::Hub, store::Db};

/// Hears of what changes a session's files. It may block, and is called while nothing is pruned.
pub trait Observer: Send + Sync {
    /// A turn has both of its snapshots. The session's next message waits for this.
    fn turn_ended(&self, store: &Store, session: &SessionId, turn: &Turn) -> Result<()>;

    /// A rollback, a revert or an undo has written files.
    fn restored(&self, store: &Store, session: &SessionId) -> Result<()>;
}

type ObserverSlot = Arc<OnceLock<Arc<dyn Observer>>>;

/// What rollback works with.
#[derive(Clone)]
pub struct Rollback {
    hub: Hub,
    db: Db,
    store: Arc<Store>,
    tracker: Tracker,
    observer: ObserverSlot,
    /// Held from a rollback's plan to its last file, so that no other changes them meanwhile.
    changing: Arc<tokio::sync::Mutex<()>>,
}

impl Rollback {
    /// Starts taking snapshots, and tells of any rollback that the last server left half done.
    pub fn start(home: &Path, hub: &Hub, db: &Db) -> Self {
        let store = Arc::new(Store::new(home));
        let observer = ObserverSlot::default();
        let rollback = Self {
            hub: hub.clone(),
            db: db.clone(),
            tracker: Tracker::start(hub, db, &store, &observer),
            observer,
            store,
            changing: Arc::default(),
        };
        for session in rollback.store.sessions_with_records() {
            let told = rollback.store.records(&session).recover(|record| {
                let text = stopped_notice(record);
                hub.put_notice(&session, record.row(), NoticeKind::Rewound, text)
            });
            if let Err(error) = told {
                tracing::error!(%session, "cannot recover a rollback: {error:#}");
            }
        }
        rollback
    }

    /// Sets the one observer.
    pub fn observe(&self, observer: Arc<dyn Observer>) {
        assert!(self.observer.set(observer).is_ok(), "it has an observer");
    }

    /// Returns once all that a session has done so far has its snapshots.
    pub async fn catch_up(&self, session: &SessionId) -> Result<()> {
        self.tracker.catch_up(&self.hub.session(session)?).await;
        Ok(())
    }

    /// Forgets a session's turns and rollbacks. The contents that they name go when the store is next pruned.
    pub async fn forget(&self, session: SessionId) -> Result<()> {
        self.with_store(move |store| store.forget(&session)).await
    }

    /// Works on the store, off the async threads and while nothing is pruned.
    pub async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        let work = move || {
            let _objects_in_use = store.pruning.read();
            work(&store)
        };
        tokio::task::spawn_blocking(work).await?
    }
}

fn stopped_notice(record: &RollbackRecord) -> &'static str {
    match (&record.kind, record.progress) {
        (RecordKind::GoBack { .. }, RollbackProgress::NotBegun) => {
            "Beckon stopped while going back. No file changed, but the agent may have gone back."
        }
        (RecordKind::GoBack { .. }, _) => {
            "Beckon stopped while going back. The conversation went back, and the files may be \
             half way. What was replaced is saved."
        }
        (RecordKind::Revert(_), _) => {
            "Beckon stopped while reverting a file. Whatever was replaced is saved."
        }
        (_, RollbackProgress::NotBegun) => {
            "Beckon stopped during an undo, before any file changed."
        }
        _ => {
            "Beckon stopped during an undo. The files may be half way. What was replaced is saved."
        }
    }
}
