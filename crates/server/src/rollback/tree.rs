//! What a folder held at one moment, and the difference between two such moments.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use beckon_web::ws_types::rollback::{FileAction, FileChange};
use serde::{Deserialize, Serialize};

/// By path below the folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tree(pub BTreeMap<String, Node>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Node {
    File {
        hash: String,
        mode: u32,
    },
    Link(PathBuf),
    /// Too large to keep. It is never touched.
    Large {
        size: u64,
        modified: i64,
    },
    /// Ignored by git, with everything below it. It is never touched, even if the rules have changed since.
    Ignored,
}

impl Tree {
    fn protects(&self, path: &str) -> bool {
        let node = |path: &Path| self.0.get(path.to_str()?);
        Path::new(path)
            .ancestors()
            .any(|path| matches!(node(path), Some(Node::Ignored | Node::Large { .. })))
    }

    /// What would turn this tree into `target`. Deletions come first, since one may make way for a folder.
    pub fn changes_to(&self, target: &Self) -> Vec<FileChange> {
        let deleted = self
            .0
            .keys()
            .filter(|path| !target.0.contains_key(*path))
            .map(|path| (path, FileAction::Delete));
        let written = target
            .0
            .iter()
            .filter_map(|(path, node)| match self.0.get(path) {
                None => Some((path, FileAction::Recreate)),
                Some(current) => (current != node).then_some((path, FileAction::Restore)),
            });
        let allowed = deleted
            .chain(written)
            .filter(|(path, _)| !self.protects(path) && !target.protects(path));
        allowed
            .map(|(path, action)| FileChange {
                path: path.clone(),
                action,
                owner: Default::default(),
                session: None,
            })
            .collect()
    }

    /// Names the large files that differ, and cannot go back.
    pub fn left_out(&self, target: &Self) -> Option<String> {
        let large = self
            .0
            .iter()
            .chain(&target.0)
            .filter(|(_, node)| matches!(node, Node::Large { .. }));
        let differing: std::collections::BTreeSet<_> = large
            .map(|(path, _)| path.as_str())
            .filter(|it| self.0.get(*it) != target.0.get(*it))
            .collect();
        (!differing.is_empty()).then(|| {
            format!(
                "Too large to go back: {}.",
                Vec::from_iter(differing).join(", ")
            )
        })
    }
}
