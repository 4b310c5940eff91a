//! The two versions of each file that a scope compares.

use std::{
    collections::BTreeMap,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use beckon_web::ws_types::{ItemId, Millis, SessionId, changes::ChangeScope};

use super::{Reader, base};
use crate::{
    rollback::{
        Turn, TurnMessage,
        store::{Difference, Digest, FolderFinder, Node, Store, diff},
    },
    store::StoredChange,
};

const ALL_TIME: RangeInclusive<Millis> = 0..=Millis::MAX;

/// What a scope compares. Some of its differences may be none that a user would see.
pub struct Comparison {
    pub root: PathBuf,
    pub differences: Vec<Difference>,
    /// When the turns that could have made them ended.
    pub period: RangeInclusive<Millis>,
    /// The tree of the folder as it is now, if that is the later side.
    pub now: Option<Digest>,
    /// The branch on the earlier side.
    pub base: Option<String>,
    pub notes: Vec<String>,
}

impl Comparison {
    fn new(root: &Path) -> Self {
        Self {
            root: root.to_owned(),
            differences: Vec::new(),
            period: ALL_TIME,
            now: None,
            base: None,
            notes: Vec::new(),
        }
    }
}

fn difference(change: StoredChange) -> Result<Difference> {
    Ok(Difference {
        path: change.path,
        from: change.before.as_deref().map(Node::decode).transpose()?,
        to: change.after.as_deref().map(Node::decode).transpose()?,
    })
}

/// Joins differences that came one after another: each file from its first state to its last.
fn joined(differences: impl IntoIterator<Item = Difference>) -> Vec<Difference> {
    let mut by_path = BTreeMap::new();
    for difference in differences {
        let first = by_path.entry(difference.path.clone());
        first.or_insert_with(|| difference.clone()).to = difference.to.clone();
    }
    by_path.into_values().collect()
}

/// What a turn that is still running has changed so far, and the folder's tree.
fn so_far(store: &Store, turn: &Turn) -> Result<(Vec<Difference>, Digest)> {
    let now = store.capture(&turn.place.root, turn.start_tree())?.tree;
    let start = turn.start_tree().filter(|_| !turn.place.read_only);
    let differences = diff(&store.objects, Some(start.unwrap_or(now)), Some(now))?;
    Ok((differences, now))
}

impl Reader {
    /// `root` is where the session works now.
    pub(super) fn compare(
        &self,
        store: &Store,
        id: &SessionId,
        root: &Path,
        scope: &ChangeScope,
    ) -> Result<Comparison> {
        match scope {
            ChangeScope::Session => self.compare_session(store, id, root),
            ChangeScope::Unseen => self.compare_unseen(store, id, root),
            ChangeScope::Turn(message) => self.compare_turn(store, id, root, message),
            ChangeScope::LastTurn => {
                let mut turns = store.turns(id).newest_first();
                let last = turns.find_map(|turn| match turn.message {
                    TurnMessage::Shown(message) => Some(message),
                    TurnMessage::Sending(_) => None,
                });
                match last {
                    Some(message) => self.compare_turn(store, id, root, &message),
                    None => Ok(Comparison::new(root)),
                }
            }
            ChangeScope::Branch => compare_with_commit(store, root, base::of_branch(root)?),
            ChangeScope::Uncommitted => compare_with_commit(store, root, base::last_commit(root)?),
        }
    }

    /// What a session's finished turns did in a folder, and what there is to say of other folders.
    pub(super) fn recorded(&self, id: &SessionId, root: &Path) -> Result<Comparison> {
        let all = self.db.changes_of(id)?.into_iter();
        let (here, elsewhere): (Vec<_>, Vec<_>) = all.partition(|it| it.root == root);
        let mut comparison = Comparison::new(root);
        let differences: Result<Vec<_>> = here.into_iter().map(difference).collect();
        comparison.differences = joined(differences?);
        if let Some(other) = elsewhere.last() {
            comparison.notes.push(format!(
                "Earlier turns changed files in {}. Their chips in the chat show them.",
                other.root.display()
            ));
        }
        Ok(comparison)
    }

    pub(super) fn compare_session(
        &self,
        store: &Store,
        id: &SessionId,
        root: &Path,
    ) -> Result<Comparison> {
        let mut comparison = self.recorded(id, root)?;
        if !root.exists() {
            let note = "The folder is gone. These are the files as the session left them.";
            comparison.notes.push(note.into());
            return Ok(comparison);
        }
        let last = store.turns(id).newest_first().next();
        let last = last.filter(|turn| turn.place.root == root);
        if let Some(Err(why)) = last.as_ref().map(|turn| &turn.start) {
            let note = format!("Beckon cannot follow this folder's changes: {why}.");
            comparison.notes.push(note);
            return Ok(comparison);
        }
        let now = match last {
            Some(turn) if turn.is_open() => {
                let (newest, now) = so_far(store, &turn)?;
                let recorded = std::mem::take(&mut comparison.differences);
                comparison.differences = joined(recorded.into_iter().chain(newest));
                now
            }
            _ => store.capture(root, last.and_then(|it| it.end_tree()))?.tree,
        };
        let files = FolderFinder::new(&store.objects, now);
        for difference in &mut comparison.differences {
            difference.to = files.node(&difference.path);
        }
        comparison.period = self.hub.session(id)?.created_at..=Millis::MAX;
        comparison.now = Some(now);
        Ok(comparison)
    }

    fn compare_unseen(&self, store: &Store, id: &SessionId, root: &Path) -> Result<Comparison> {
        let mut comparison = self.compare_session(store, id, root)?;
        let seen = self.db.seen_tree(id)?.and_then(|tree| tree.parse().ok());
        if let Some(seen) = seen.filter(|tree| store.objects.get(*tree).is_ok()) {
            let files = FolderFinder::new(&store.objects, seen);
            for difference in &mut comparison.differences {
                difference.from = files.node(&difference.path);
            }
        }
        Ok(comparison)
    }

    fn compare_turn(
        &self,
        store: &Store,
        id: &SessionId,
        root: &Path,
        message: &ItemId,
    ) -> Result<Comparison> {
        let open = store.turns(id).open();
        if let Some(turn) = open.filter(|turn| turn.message == TurnMessage::Shown(message.clone()))
        {
            return Ok(Comparison {
                differences: so_far(store, &turn)?.0,
                period: turn.began..=Millis::MAX,
                ..Comparison::new(&turn.place.root)
            });
        }
        let mut changes = self.db.changes_of(id)?;
        changes.retain(|change| change.turn == *message);
        let Some(first) = changes.first() else {
            let row = self.db.items(id).get(message)?;
            row.with_context(|| format!("unknown message {:?}", message.as_str()))?;
            return Ok(Comparison::new(root));
        };
        let comparison = Comparison {
            period: first.ended_at..=first.ended_at,
            ..Comparison::new(&first.root)
        };
        Ok(Comparison {
            differences: changes.into_iter().map(difference).collect::<Result<_>>()?,
            ..comparison
        })
    }
}

fn compare_with_commit(store: &Store, root: &Path, base: base::Base) -> Result<Comparison> {
    let now = store.capture(root, None)?.tree;
    let files = FolderFinder::new(&store.objects, now);
    let to_now = |(path, from): (PathBuf, Option<Node>)| Difference {
        to: files.node(&path),
        path,
        from,
    };
    let before = base::changed_files(store, root, &base)?;
    Ok(Comparison {
        differences: before.into_iter().map(to_now).collect(),
        period: base.at..=Millis::MAX,
        now: Some(now),
        base: base.branch,
        ..Comparison::new(root)
    })
}
