//! The record of each rollback and undo: what it replaced, what it wrote, and how far it got.
//!
//! A record is on the disk, with all that it replaces, before the first file changes. After that only
//! its progress is written again, and pruning never takes what it replaced.

use std::{collections::HashSet, fs, path::PathBuf};

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{
    RollbackId, SessionId,
    rollback::{FileOwner, PastRollback},
};

pub use super::record::{RecordKind, RollbackProgress, RollbackRecord};
use super::{
    going_back::check_root,
    plan::{Chosen, FolderPlan, show_path},
    restore,
    store::{
        Difference, Digest, Node, Store, files_in, load_differences, save_differences,
        write_durably,
    },
};

/// One session's records.
pub struct RollbackRecords<'a> {
    store: &'a Store,
    folder: PathBuf,
}

impl Store {
    /// The rollbacks of one session.
    pub fn records(&self, session: &SessionId) -> RollbackRecords<'_> {
        RollbackRecords {
            store: self,
            folder: self.folder.join("rollbacks").join(session.as_str()),
        }
    }

    /// The sessions that have rollbacks.
    pub fn sessions_with_records(&self) -> Vec<SessionId> {
        let folders = files_in(&self.folder.join("rollbacks"));
        let name = |folder: &PathBuf| Some(folder.file_name()?.to_str()?.into());
        folders.iter().filter_map(name).collect()
    }
}

impl RollbackRecords<'_> {
    /// Each record, or why it cannot be read.
    pub fn read_each(&self) -> Vec<Result<RollbackRecord>> {
        let mut files = files_in(&self.folder);
        files.retain(|file| file.extension().is_some_and(|it| it == "json"));
        let read = |file: &PathBuf| {
            serde_json::from_slice(&fs::read(file)?)
                .with_context(|| format!("cannot read {}", file.display()))
        };
        files.iter().map(read).collect()
    }

    /// Those that can be read, oldest first.
    pub fn all(&self) -> Vec<RollbackRecord> {
        let mut records: Vec<_> = self.read_each().into_iter().flatten().collect();
        records.sort_by_key(|record| record.number);
        records
    }

    fn file(&self, record: &RollbackRecord) -> PathBuf {
        self.folder.join(format!("{}.json", record.id))
    }

    /// Saves all that these changes would replace, and records them.
    pub fn create(&self, kind: RecordKind, chosen: &Chosen) -> Result<RollbackRecord> {
        let objects = &self.store.objects;
        let changes = save_differences(objects, &chosen.changes)?;
        let mut saved = vec![changes];
        for change in &chosen.changes {
            if let Some(content) = change.from.as_ref().and_then(Node::content) {
                let found = self.store.read(&chosen.root.join(&change.path));
                let bytes = found.map(|(_, bytes)| bytes).unwrap_or_default();
                if Digest::of(&bytes) == content {
                    objects.put_checked(&bytes)?;
                }
                ensure!(
                    objects.path(content).exists(),
                    "{} has just changed",
                    show_path(&change.path)
                );
                saved.push(content);
            }
        }
        objects.flush(&saved)?;
        let record = RollbackRecord {
            id: format!("{:016x}", rand::random::<u64>()).into(),
            number: self.all().last().map_or(0, |last| last.number + 1),
            at: crate::now(),
            kind,
            root: chosen.root.clone(),
            root_mode: chosen.root_mode,
            changes,
            progress: RollbackProgress::Saved,
        };
        self.save(&record)?;
        Ok(record)
    }

    fn save(&self, record: &RollbackRecord) -> Result<()> {
        write_durably(&self.file(record), &serde_json::to_vec(record)?)
    }

    /// Forgets a record under which nothing was changed.
    pub fn abandon(&self, record: &RollbackRecord) -> Result<()> {
        Ok(fs::remove_file(self.file(record))?)
    }

    /// Makes a record's changes, as far as they can be made, and says which could not.
    ///
    /// `before_write` runs before each change to the folder, and its error is that change's.
    pub fn carry_out(
        &self,
        record: &mut RollbackRecord,
        before_write: restore::BeforeWrite,
    ) -> Result<Vec<String>> {
        let changes = load_differences(&self.store.objects, record.changes)?;
        record.progress = RollbackProgress::Writing;
        self.save(record)?;
        let failures = restore::write(self.store, record, &changes, before_write);
        record.progress = match failures.is_empty() {
            true => RollbackProgress::Done,
            false => RollbackProgress::Partial,
        };
        // The files have changed whether or not this is stored, and the record undoes them as it is.
        if let Err(error) = self.save(record) {
            tracing::error!("{error:#}");
        }
        Ok(failures)
    }

    /// Marks the records that a stopped server left under way, once `tell` has told of each.
    pub fn recover(&self, mut tell: impl FnMut(&RollbackRecord) -> Result<()>) -> Result<()> {
        for mut record in self.all() {
            record.progress = match record.progress {
                RollbackProgress::Saved => RollbackProgress::NotBegun,
                RollbackProgress::Writing => RollbackProgress::Partial,
                _ => continue,
            };
            let changes = load_differences(&self.store.objects, record.changes)?;
            restore::remove_leftovers(&record, &changes);
            tell(&record)?;
            self.save(&record)?;
        }
        Ok(())
    }

    /// The records as clients list them, newest first.
    pub fn list(&self) -> Vec<PastRollback> {
        let all = self.all();
        let show = |record: &RollbackRecord| PastRollback {
            rollback_id: record.id.clone(),
            at: record.at,
            label: label(&all, record),
            item_id: record.row(),
            unfinished: is_unfinished(&all, record),
        };
        all.iter().rev().map(show).collect()
    }

    /// What a record was, in words.
    pub fn label(&self, record: &RollbackRecord) -> String {
        label(&self.all(), record)
    }

    /// The record that an undo with no id is about, and whether to finish it. That is the last one,
    /// which is undone unless it is an undo that stopped.
    pub fn usual_undo(&self) -> Option<(RollbackId, bool)> {
        let all = self.all();
        let has_begun = |it: &&RollbackRecord| {
            !matches!(
                it.progress,
                RollbackProgress::Saved | RollbackProgress::NotBegun
            )
        };
        let mut last = all.iter().rfind(has_begun)?;
        while let RecordKind::Finish(id) = &last.kind {
            last = all.iter().find(|it| it.id == *id)?;
        }
        let finish = matches!(last.kind, RecordKind::Undo(_)) && is_unfinished(&all, last);
        Some((last.id.clone(), finish))
    }

    /// The plan for undoing a record, or for finishing it. It touches only the record's own paths.
    pub fn plan(&self, id: &RollbackId, finish: bool) -> Result<FolderPlan> {
        let all = self.all();
        let record = all.iter().find(|it| it.id == *id);
        let record = record.with_context(|| format!("unknown rollback {:?}", id.as_str()))?;
        ensure!(
            !finish || is_unfinished(&all, record),
            "that rollback has nothing left to finish"
        );
        check_root(&record.root)?;
        let objects = &self.store.objects;
        let mut changes = load_differences(objects, record.changes)?;
        if !finish {
            changes = changes.into_iter().map(Difference::reversed).collect();
        }
        // What going further back wrote is no newer work.
        let mut expected = HashSet::new();
        for later in all.iter().filter(|it| it.number > record.number) {
            if matches!(later.kind, RecordKind::GoBack { .. }) && later.root == record.root {
                let written = load_differences(objects, later.changes)?;
                expected.extend(written.into_iter().map(|it| (it.path, it.to)));
            }
        }
        let mut differences = Vec::new();
        for Difference { path, from, to } in changes {
            let now = restore::node_at(self.store, &record.root, &path);
            let replaces_kind = from.iter().chain(&to).filter_map(Node::tree).count() == 1;
            if record.progress != RollbackProgress::Done && replaces_kind {
                // A file and a folder change places in two steps.
                expected.insert((path.clone(), None));
            }
            expected.insert((path.clone(), from));
            if now != to {
                differences.push(Difference {
                    path,
                    from: now,
                    to,
                });
            }
        }
        let owner = |change: &Difference| {
            // A folder has its own mode only once all that is in it has been written.
            let is_half_made = record.progress != RollbackProgress::Done && change.is_folder();
            if is_half_made || expected.contains(&(change.path.clone(), change.from.clone())) {
                FileOwner::Session.into()
            } else {
                FileOwner::SinceRollback.into()
            }
        };
        let root_mode = Some(record.root_mode);
        Ok(FolderPlan::new(&record.root, root_mode, differences, owner))
    }
}

fn is_unfinished(all: &[RollbackRecord], record: &RollbackRecord) -> bool {
    let finishes = |later: &RollbackRecord| {
        later.kind == RecordKind::Finish(record.id.clone()) && !is_unfinished(all, later)
    };
    record.progress != RollbackProgress::Done && !all.iter().any(finishes)
}

fn label(all: &[RollbackRecord], record: &RollbackRecord) -> String {
    let mut undos = 0;
    let mut origin = Some(record);
    let mut what = "a rollback".to_owned();
    while let Some(RollbackRecord { kind, .. }) = origin {
        let id = match kind {
            RecordKind::GoBack { quote, .. } => {
                what = format!("going back to before “{quote}”");
                break;
            }
            RecordKind::Revert(name) => {
                what = format!("reverting {name}");
                break;
            }
            RecordKind::Undo(id) | RecordKind::Finish(id) => id,
        };
        undos += usize::from(matches!(kind, RecordKind::Undo(_)));
        origin = all.iter().find(|it| it.id == *id);
    }
    match &record.kind {
        RecordKind::GoBack { quote, .. } => format!("Went back to before “{quote}”"),
        RecordKind::Revert(name) => format!("Reverted {name}"),
        RecordKind::Finish(_) if undos % 2 == 1 => format!("Finished undoing {what}"),
        RecordKind::Finish(_) => format!("Finished {what}"),
        RecordKind::Undo(_) if undos % 2 == 1 => format!("Undid {what}"),
        RecordKind::Undo(_) => format!("Redid {what}"),
    }
}
