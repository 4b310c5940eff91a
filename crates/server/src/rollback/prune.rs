//! Keeps the store within its limit, by forgetting the oldest turns.
//!
//! What a rollback or an undo replaced may be the only copy of a file, and never goes. Nor does a
//! turn that is under way, the newest turn, or anything that the first release stored.

use std::{cmp::Reverse, collections::HashSet, fs, path::Path};

use anyhow::Result;

use super::{
    records::RollbackProgress,
    released,
    store::{Digest, Node, Store, Tree, cached_tree, files_in, load_differences},
};

/// Knows roughly how large the store is, so that it is seldom measured.
#[derive(Default)]
pub struct Pruner {
    /// How many bytes may have been added, since the server started, before the next look.
    next_look: Option<u64>,
}

impl Pruner {
    /// Prunes the store if it has grown past its limit.
    pub fn run(&mut self, store: &Store) -> Result<()> {
        let added = store.objects.added_bytes();
        if self.next_look.is_some_and(|next_look| added <= next_look) {
            return Ok(());
        }
        let limit = store.limits.store_bytes;
        // Should pruning fail, or free too little, it is not tried again at every turn.
        self.next_look = Some(added + limit / 4);
        let mut bytes = store.objects.files().iter().map(|file| size(file)).sum();
        if bytes > limit {
            bytes = prune(store)?;
        }
        if bytes < limit {
            self.next_look = Some(added + limit - bytes);
        }
        Ok(())
    }
}

/// The objects that stay.
struct Kept<'a> {
    store: &'a Store,
    objects: HashSet<Digest>,
    /// Apart from `objects`, since a file's content can be the same bytes as a tree.
    trees: HashSet<Digest>,
    bytes: u64,
}

impl Kept<'_> {
    fn add(&mut self, object: Digest) {
        if self.objects.insert(object) {
            self.bytes += size(&self.store.objects.path(object));
        }
    }

    fn add_tree(&mut self, root: Digest) {
        let mut waiting = vec![root];
        while let Some(digest) = waiting.pop() {
            if !self.trees.insert(digest) {
                continue;
            }
            self.add(digest);
            let tree = Tree::load(&self.store.objects, digest).unwrap_or_default();
            for content in tree.0.values().filter_map(Node::content) {
                self.add(content);
            }
            waiting.extend(tree.0.values().filter_map(Node::tree));
        }
    }

    /// Fails if a record cannot be read, since what it saved is then not known.
    fn add_replaced(&mut self) -> Result<()> {
        for session in self.store.sessions_with_records() {
            for record in self.store.records(&session).read_each() {
                let record = record?;
                self.add(record.changes);
                for change in load_differences(&self.store.objects, record.changes)? {
                    let unwritten = change
                        .to
                        .filter(|_| record.progress != RollbackProgress::Done);
                    for node in change.from.iter().chain(&unwritten) {
                        if let Some(content) = node.content() {
                            self.add(content);
                        }
                    }
                }
            }
        }
        Ok(())
    }
}

/// Returns how many bytes are left.
fn prune(store: &Store) -> Result<u64> {
    let _alone = store.pruning.write();
    let mut kept = Kept {
        store,
        objects: HashSet::new(),
        trees: HashSet::new(),
        bytes: 0,
    };
    kept.add_replaced()?;
    for content in released::contents(store) {
        kept.add(content);
    }
    let room = kept.bytes + store.limits.store_bytes / 2;

    let mut turns = Vec::new();
    for session in store.sessions_with_turns() {
        let own = store.turns(&session).newest_first();
        turns.extend(own.map(|turn| (session.clone(), turn)));
    }
    turns.sort_by_key(|(_, turn)| Reverse((turn.began, turn.number)));
    for (session, turn) in turns {
        if kept.bytes > room && turn.end.is_some() {
            store.turns(&session).remove(&turn)?;
            continue;
        }
        for tree in turn.trees() {
            kept.add_tree(tree);
        }
    }

    // Records and caches go before their objects, so that a kill leaves none that names a lost one.
    for cache in files_in(&store.cache_folder()) {
        if !cached_tree(&cache).is_some_and(|tree| kept.trees.contains(&tree)) {
            fs::remove_file(cache)?;
        }
    }
    for file in store.objects.files() {
        let digest = file
            .file_name()
            .and_then(|name| name.to_str()?.parse().ok());
        if !digest.is_some_and(|digest| kept.objects.contains(&digest)) {
            fs::remove_file(file)?;
        }
    }
    Ok(kept.bytes)
}

fn size(file: &Path) -> u64 {
    file.metadata().map_or(0, |about| about.len())
}
