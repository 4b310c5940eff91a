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
mod records;
mod released;
mod restore;
mod store;
#[cfg(test)]
mod tests;
mod tracker;
mod turns;

use std::{path::Path, sync::Arc};

use anyhow::Result;
use beckon_web::ws_types::NoticeKind;

pub use self::calls::routes;
use self::{
    records::{Kind, Progress, Record},
    store::Store,
    tracker::Tracker,
};
use crate::{hub::Hub, store::Db};

/// What rollback works with.
#[derive(Clone)]
pub struct Rollback {
    hub: Hub,
    db: Db,
    store: Arc<Store>,
    tracker: Tracker,
    /// Held from a rollback's plan to its last file, so that no other changes them meanwhile.
    changing: Arc<tokio::sync::Mutex<()>>,
}

impl Rollback {
    /// Starts taking snapshots, and tells of any rollback that the last server left half done.
    pub fn start(home: &Path, hub: &Hub, db: &Db) -> Self {
        let store = Arc::new(Store::new(home));
        let rollback = Self {
            hub: hub.clone(),
            db: db.clone(),
            tracker: Tracker::start(hub, db, &store),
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

    /// Works on the store, off the async threads and while nothing is pruned.
    async fn with_store<T: Send + 'static>(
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

fn stopped_notice(record: &Record) -> &'static str {
    match (&record.kind, record.progress) {
        (Kind::GoBack { .. }, Progress::NotBegun) => {
            "Beckon stopped while going back. No file changed, but the agent may have gone back."
        }
        (Kind::GoBack { .. }, _) => {
            "Beckon stopped while going back. The conversation went back, and the files may be \
             half way. What was replaced is saved."
        }
        (_, Progress::NotBegun) => "Beckon stopped during an undo, before any file changed.",
        _ => {
            "Beckon stopped during an undo. The files may be half way. What was replaced is saved."
        }
    }
}
