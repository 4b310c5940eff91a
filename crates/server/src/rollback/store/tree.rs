//! What a folder held at one moment.
//!
//! As in git, a tree is an object that names its files' contents and its folders' trees, so what has
//! not changed is stored once. Unlike git's, it keeps whole modes, empty folders, and a mark for
//! each thing that was there but was not saved.

use std::{
    collections::{BTreeMap, HashMap},
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, bail};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Digest, Objects};

/// The mode of a folder whose own was never recorded.
pub const USUAL_FOLDER_MODE: u32 = 0o755;

/// One entry of a folder.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    File {
        content: Digest,
        mode: u32,
    },
    Link(PathBuf),
    Folder {
        tree: Digest,
        mode: u32,
    },
    /// It was there, and neither it nor anything below it was saved. It is never touched.
    Unsaved(Unsaved),
}

/// Why something was not saved. This is a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unsaved {
    /// By git's rules. A file has its size, by which a copy of it can be recognised.
    Ignored {
        size: Option<u64>,
    },
    Large {
        size: u64,
        modified: i64,
    },
    Unreadable,
    /// A folder that would have taken the snapshot past its limits.
    OverLimit,
    /// A turn had changed it before the turn's first snapshot.
    Late,
    /// A socket, a pipe or a device.
    Special,
    /// It belongs to git, to an agent or to Beckon.
    Private,
}

impl Node {
    /// A folder by itself, apart from what is in it.
    pub fn bare_folder(mode: u32) -> Self {
        Self::Folder {
            tree: Digest::default(),
            mode,
        }
    }

    /// The same node, but a folder is bare.
    pub fn bare(&self) -> Self {
        match self {
            Self::Folder { mode, .. } => Self::bare_folder(*mode),
            other => other.clone(),
        }
    }

    /// A folder's tree.
    pub fn tree(&self) -> Option<Digest> {
        match self {
            Self::Folder { tree, .. } => Some(*tree),
            _ => None,
        }
    }

    /// A file's content.
    pub fn content(&self) -> Option<Digest> {
        match self {
            Self::File { content, .. } => Some(*content),
            _ => None,
        }
    }

    /// Why it was not saved, if it was not.
    pub fn unsaved(&self) -> Option<Unsaved> {
        match self {
            Self::Unsaved(why) => Some(*why),
            _ => None,
        }
    }

    /// Its stored form, which has no NUL.
    pub fn encode(&self) -> Vec<u8> {
        match self {
            Self::File { content, mode } => format!("f{mode:o} {content}").into(),
            Self::Folder { tree, mode } => format!("d{mode:o} {tree}").into(),
            Self::Link(target) => [b"l", target.as_os_str().as_bytes()].concat(),
            Self::Unsaved(why) => format!("u{}", serde_json::json!(why)).into(),
        }
    }

    /// The reverse of [`encode`](Self::encode).
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let mode_and_digest = |rest| -> Result<(u32, Digest)> {
            let (mode, digest) = str::from_utf8(rest)?
                .split_once(' ')
                .context("a snapshot's entry is cut short")?;
            Ok((u32::from_str_radix(mode, 8)?, digest.parse()?))
        };
        match bytes {
            [b'f', rest @ ..] => {
                let (mode, content) = mode_and_digest(rest)?;
                Ok(Self::File { content, mode })
            }
            [b'd', rest @ ..] => {
                let (mode, tree) = mode_and_digest(rest)?;
                Ok(Self::Folder { tree, mode })
            }
            [b'l', rest @ ..] => Ok(Self::Link(OsStr::from_bytes(rest).into())),
            [b'u', rest @ ..] => Ok(Self::Unsaved(serde_json::from_slice(rest)?)),
            _ => bail!("a snapshot has an entry of an unknown kind"),
        }
    }
}

/// A folder's entries, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tree(pub BTreeMap<OsString, Node>);

impl Tree {
    /// Its stored form: each name and each node, with a NUL after it.
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (name, node) in &self.0 {
            push_field(&mut bytes, name.as_bytes());
            push_field(&mut bytes, &node.encode());
        }
        bytes
    }

    /// Reads a stored tree.
    pub fn load(objects: &Objects, digest: Digest) -> Result<Self> {
        let bytes = objects.get(digest)?;
        let entry = |[name, node]: &[&[u8]; 2]| {
            Ok((OsStr::from_bytes(name).to_owned(), Node::decode(node)?))
        };
        let fields = split_fields(&bytes);
        let entries = fields.as_chunks().0.iter().map(entry);
        Ok(Self(entries.collect::<Result<_>>()?))
    }

    /// Reads a stored tree, or gives an empty one for none.
    pub fn load_or_empty(objects: &Objects, digest: Option<Digest>) -> Result<Self> {
        digest.map_or_else(|| Ok(Self::default()), |digest| Self::load(objects, digest))
    }
}

/// Appends a field and the NUL that ends it.
pub fn push_field(bytes: &mut Vec<u8>, field: &[u8]) {
    bytes.extend_from_slice(field);
    bytes.push(0);
}

/// The fields that [`push_field`] wrote.
pub fn split_fields(mut bytes: &[u8]) -> Vec<&[u8]> {
    let mut fields = Vec::new();
    while let Ok(field) = std::ffi::CStr::from_bytes_until_nul(bytes) {
        fields.push(field.to_bytes());
        bytes = &bytes[field.count_bytes() + 1..];
    }
    fields
}

/// Stores a copy of a tree in which these paths are set, or with `None` removed. A folder that is set
/// keeps what is in it.
pub fn edit(
    objects: &Objects,
    tree: Option<Digest>,
    edits: &[(&Path, Option<Node>)],
) -> Result<Digest> {
    let mut tree = Tree::load_or_empty(objects, tree)?;
    let mut deeper = BTreeMap::<&OsStr, Vec<_>>::new();
    for (path, node) in edits {
        let mut parts = path.iter();
        let name = parts.next().context("a path is empty")?;
        if parts.as_path() != "" {
            let below = deeper.entry(name).or_default();
            below.push((parts.as_path(), node.clone()));
            continue;
        }
        let old_tree = tree.0.remove(name).and_then(|old| old.tree());
        let node = match node {
            Some(Node::Folder { mode, .. }) => Node::Folder {
                tree: old_tree.map_or_else(|| objects.put(&[]), Ok)?,
                mode: *mode,
            },
            Some(node) => node.clone(),
            None => continue,
        };
        tree.0.insert(name.to_owned(), node);
    }
    for (name, edits) in deeper {
        let (old_tree, mode) = match tree.0.get(name) {
            Some(Node::Folder { tree, mode }) => (Some(*tree), *mode),
            None if edits.iter().any(|(_, node)| node.is_some()) => (None, USUAL_FOLDER_MODE),
            _ => continue,
        };
        let folder = Node::Folder {
            tree: edit(objects, old_tree, &edits)?,
            mode,
        };
        tree.0.insert(name.to_owned(), folder);
    }
    objects.put(&tree.encode())
}

/// Finds folders in one snapshot, reading each of its trees at most once.
pub struct FolderFinder<'a> {
    objects: &'a Objects,
    root: Digest,
    read: Mutex<HashMap<Digest, Arc<Tree>>>,
}

impl<'a> FolderFinder<'a> {
    /// Reads nothing yet.
    pub fn new(objects: &'a Objects, root: Digest) -> Self {
        Self {
            objects,
            root,
            read: Mutex::default(),
        }
    }

    /// The folder at this path, if the snapshot has one there that can be read.
    pub fn find(&self, path: &Path) -> Option<Arc<Tree>> {
        let mut tree = self.load(self.root)?;
        for name in path {
            tree = self.load(tree.0.get(name)?.tree()?)?;
        }
        Some(tree)
    }

    /// What is at this path. A folder is bare.
    pub fn node(&self, path: &Path) -> Option<Node> {
        let folder = self.find(path.parent()?)?;
        folder.0.get(path.file_name()?).map(Node::bare)
    }

    fn load(&self, digest: Digest) -> Option<Arc<Tree>> {
        let mut read = self.read.lock();
        if let Some(tree) = read.get(&digest) {
            return Some(tree.clone());
        }
        let tree = Arc::new(Tree::load(self.objects, digest).ok()?);
        read.insert(digest, tree.clone());
        Some(tree)
    }
}
