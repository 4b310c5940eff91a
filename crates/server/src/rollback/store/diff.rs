//! The differences between two trees.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::Result;

use super::{
    Digest, Node, Objects, Tree,
    tree::{push_field, split_fields},
};

/// One path that differs. A folder here is [bare](Node::bare): what is in it differs by itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    /// From the snapshot's root.
    pub path: PathBuf,
    pub from: Option<Node>,
    pub to: Option<Node>,
}

impl Difference {
    /// Both of its nodes, where there are any.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.from.iter().chain(&self.to)
    }

    /// Whether what is on either side is known.
    pub fn is_saved(&self) -> bool {
        self.nodes().all(|node| node.unsaved().is_none())
    }

    /// Whether there is no file or link on either side.
    pub fn is_folder(&self) -> bool {
        self.nodes().all(|node| node.tree().is_some())
    }

    /// The difference that takes this one back.
    pub fn reversed(self) -> Self {
        Self {
            path: self.path,
            from: self.to,
            to: self.from,
        }
    }
}

/// Every path that differs, each folder before what is in it. `None` is an empty tree.
///
/// Equal trees are not opened, so the cost follows the size of the change.
pub fn diff(
    objects: &Objects,
    from: Option<Digest>,
    to: Option<Digest>,
) -> Result<Vec<Difference>> {
    let mut found = Vec::new();
    diff_below(objects, Path::new(""), from, to, &mut found)?;
    Ok(found)
}

fn diff_below(
    objects: &Objects,
    folder: &Path,
    from: Option<Digest>,
    to: Option<Digest>,
    found: &mut Vec<Difference>,
) -> Result<()> {
    if from == to {
        return Ok(());
    }
    let from = Tree::load_or_empty(objects, from)?.0;
    let to = Tree::load_or_empty(objects, to)?.0;
    let names = from.keys().chain(to.keys());
    let names: BTreeSet<_> = names.filter(|it| from.get(*it) != to.get(*it)).collect();
    for name in names {
        let path = folder.join(name);
        let difference = Difference {
            path: path.clone(),
            from: from.get(name).map(Node::bare),
            to: to.get(name).map(Node::bare),
        };
        let is_saved = difference.is_saved();
        if difference.from != difference.to {
            found.push(difference);
        }
        if is_saved {
            let from = from.get(name).and_then(Node::tree);
            let to = to.get(name).and_then(Node::tree);
            diff_below(objects, &path, from, to, found)?;
        }
    }
    Ok(())
}

/// Stores a list of differences as one object.
pub fn save_differences(objects: &Objects, differences: &[Difference]) -> Result<Digest> {
    let mut bytes = Vec::new();
    for Difference { path, from, to } in differences {
        push_field(&mut bytes, path.as_os_str().as_bytes());
        for node in [from, to] {
            let encoded = node.as_ref().map(Node::encode).unwrap_or_default();
            push_field(&mut bytes, &encoded);
        }
    }
    objects.put_checked(&bytes)
}

/// Reads what [`save_differences`] stored.
pub fn load_differences(objects: &Objects, digest: Digest) -> Result<Vec<Difference>> {
    let node = |bytes: &[u8]| (!bytes.is_empty()).then(|| Node::decode(bytes)).transpose();
    let difference = |[path, from, to]: &[&[u8]; 3]| {
        Ok(Difference {
            path: OsStr::from_bytes(path).into(),
            from: node(from)?,
            to: node(to)?,
        })
    };
    let bytes = objects.get(digest)?;
    let fields = split_fields(&bytes);
    fields.as_chunks().0.iter().map(difference).collect()
}
