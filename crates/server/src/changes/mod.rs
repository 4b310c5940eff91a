//! What has changed in a session's folder, read from the snapshots that rollback takes.
//!
//! 1. As a turn ends, `record` stores which files it changed, and puts its chip in the chat.
//! 2. A `scope` picks the two versions of each file to compare. Those of a branch come from git (`base`).
//! 3. `summary` finds renames and counts lines, and `authors` says which turns changed each file.
//! 4. A client asks for each file's `diff` only as that comes into view.

mod authors;
mod base;
mod diff;
mod record;
mod scope;
mod summary;
#[cfg(test)]
pub mod tests;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{
    RollbackId, SessionId,
    changes::{
        ChangeScope, Changes, FileDiff, ListChanges, MarkChangesSeen, ReadChange, RevertFile,
    },
};

use self::{scope::Comparison, summary::Counts};
use crate::{
    api::Api,
    caller::{Caller, Right},
    content::folder_of,
    hub::Hub,
    rollback::{
        Rollback,
        store::{Digest, Store},
    },
    store::Db,
};

/// A list has no more files than this.
const MAX_FILES: usize = 5_000;

/// Serves the calls about changes.
#[derive(Clone)]
pub struct ChangeService {
    rollback: Rollback,
    reader: Arc<Reader>,
}

/// Works out changes from a store of snapshots. Its methods block.
struct Reader {
    hub: Hub,
    db: Db,
    counts: Counts,
}

/// The calls about changes.
pub fn routes() -> Api<ChangeService> {
    Api::new()
        .call(Right::Full, list)
        .call(Right::Full, read)
        .call(Right::Full, mark_seen)
        .call(Right::Full, revert)
}

impl ChangeService {
    /// Starts recording each turn's changes.
    pub fn start(hub: &Hub, db: &Db, rollback: &Rollback) -> Self {
        let reader = Arc::new(Reader {
            hub: hub.clone(),
            db: db.clone(),
            counts: Counts::default(),
        });
        rollback.observe(reader.clone());
        Self {
            rollback: rollback.clone(),
            reader,
        }
    }

    /// Compares a session's files, and hands the result to `then` while nothing is pruned.
    async fn compare<T: Send + 'static>(
        &self,
        id: &SessionId,
        scope: &ChangeScope,
        then: impl FnOnce(&Reader, &Store, Comparison) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.rollback.catch_up(id).await?;
        let reader = self.reader.clone();
        let id = id.clone();
        let scope = scope.clone();
        let work = move |store: &Store| {
            let root = folder_of(&reader.hub, &id)?;
            let comparison = reader.compare(store, &id, &root, &scope)?;
            then(&reader, store, comparison)
        };
        self.rollback.with_store(work).await
    }
}

async fn list(service: ChangeService, _: Caller, call: ListChanges) -> Result<Changes> {
    let id = call.session_id.clone();
    let is_whole_session = call.scope == ChangeScope::Session;
    let describe = move |reader: &Reader, store: &Store, comparison: Comparison| {
        let mut entries = reader.counts.summarise(store, comparison.differences);
        let mut changes = Changes {
            totals: summary::totals(&entries),
            base: comparison.base,
            snapshot: comparison.now.map(String::from),
            notes: comparison.notes,
            ..Changes::default()
        };
        if entries.len() > MAX_FILES {
            entries.truncate(MAX_FILES);
            let note = format!("Only the first {MAX_FILES} files are listed.");
            changes.notes.push(note);
        }
        changes.turns = reader.credit(&comparison.root, comparison.period, &mut entries)?;
        changes.files = entries.into_iter().map(|entry| entry.file).collect();
        if is_whole_session {
            reader.hub.set_totals(&id, changes.totals)?;
        }
        Ok(changes)
    };
    service
        .compare(&call.session_id, &call.scope, describe)
        .await
}

async fn read(service: ChangeService, _: Caller, call: ReadChange) -> Result<FileDiff> {
    let work = move |store: &Store| {
        let load = |version: &Option<String>| match version {
            Some(version) => store.objects.get(parse_version(version)?).map(Some),
            None => Ok(None),
        };
        let before = load(&call.from)?;
        let after = load(&call.to)?;
        Ok(diff::page(
            &call.path,
            before.as_deref(),
            after.as_deref(),
            call.skip,
        ))
    };
    service.rollback.with_store(work).await
}

async fn mark_seen(service: ChangeService, _: Caller, call: MarkChangesSeen) -> Result<()> {
    service.reader.hub.session(&call.session_id)?;
    parse_version(&call.snapshot)?;
    service
        .reader
        .db
        .set_seen_tree(&call.session_id, &call.snapshot)
}

async fn revert(service: ChangeService, _: Caller, call: RevertFile) -> Result<RollbackId> {
    let path = call.path.clone();
    let find = move |reader: &Reader, store: &Store, comparison: Comparison| {
        let entries = reader.counts.summarise(store, comparison.differences);
        let entry = entries.into_iter().find(|entry| entry.file.path == path);
        let entry = entry.with_context(|| format!("{path} is not among these changes"))?;
        ensure!(
            entry.file.to == call.to,
            "{path} has changed since it was shown"
        );
        Ok((comparison.root, entry.differences))
    };
    let (root, differences) = service.compare(&call.session_id, &call.scope, find).await?;
    let rollback = &service.rollback;
    rollback
        .revert(&call.session_id, root, call.path, differences)
        .await
}

fn parse_version(text: &str) -> Result<Digest> {
    text.parse()
        .with_context(|| format!("{text:.80} is not from a list of changes"))
}
