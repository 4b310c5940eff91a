//! The second half of a snapshot: saving the files that changed, and making trees from the leaves up.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs::{self, File},
    io::{self, Read},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use super::{
    Digest, Node, Store, Tree, Unsaved,
    cache::{self, Cached},
    git, parallel,
    rules::IgnoreRules,
    scan::{Listing, Scan, Scanned, mode_of, node_without_content},
    tree::FolderFinder,
    write_whole,
};

/// A folder at one moment. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub tree: Digest,
    /// The folder's own mode, or `None` if it was not there.
    pub mode: Option<u32>,
    /// What was checked out, in a repository.
    pub branch: Option<String>,
    /// The folders and files that could not be read, or were past the limits.
    #[serde(skip)]
    pub left_out: Vec<(PathBuf, Unsaved)>,
}

/// A folder's tree, and how it came about.
struct Built {
    tree: Digest,
    others: Digest,
    was_cached: bool,
    unreadable: Vec<PathBuf>,
}

impl Store {
    /// Takes a snapshot. Whatever the tree `earlier` saved is saved again, even if it is ignored now.
    pub fn capture(&self, root: &Path, earlier: Option<Digest>) -> Result<Snapshot> {
        let about = match root.metadata() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                return Ok(Snapshot {
                    tree: self.objects.put(&[])?,
                    mode: None,
                    branch: None,
                    left_out: Vec::new(),
                });
            }
            about => about.context("the folder cannot be read")?,
        };
        let mut scan = Scan {
            root,
            limits: self.limits,
            private: &self.private,
            earlier: earlier.map(|tree| FolderFinder::new(&self.objects, tree)),
        };
        let in_repository = git::is_in_repository(root);
        let rules = if in_repository {
            IgnoreRules::of_repository(root)
        } else {
            scan.limits.bytes = self.limits.bytes_outside_git;
            IgnoreRules::of_plain_folder(root)
        };
        let mut scanned = scan.run(rules)?;
        Ok(Snapshot {
            tree: self.build(root, &mut scanned)?,
            mode: Some(mode_of(&about)),
            branch: in_repository.then(|| git::branch(root)).flatten(),
            left_out: scanned.left_out,
        })
    }

    fn build(&self, root: &Path, scanned: &mut Scanned) -> Result<Digest> {
        let name = Digest::of(root.as_os_str().as_bytes()).to_string();
        let cache_file = self.cache_folder().join(name);
        let cache = cache::root_of(&cache_file)
            .filter(|tree| self.objects.get(*tree).is_ok())
            .and_then(|_| fs::read(&cache_file).ok())
            .unwrap_or_default();
        let cache = cache::decode(&cache);

        let mut folders = Vec::new();
        let mut root_tree = Digest::default();
        let mut is_cache_stale = false;
        let mut above = scanned.levels.as_mut_slice();
        while let Some(level) = above.split_off_last_mut() {
            let built = parallel::map(level, |listing| {
                self.build_folder(root, listing, cache.get(listing.path.as_os_str()))
            });
            for (listing, built) in level.iter().zip(built) {
                let built = built?;
                if let (Some(parents), Some(name)) = (above.last_mut(), listing.path.file_name()) {
                    let node = Node::Folder {
                        tree: built.tree,
                        mode: listing.mode,
                    };
                    parents[listing.parent].others.0.insert(name.into(), node);
                }
                let cached = Cached {
                    files: &listing.files.bytes,
                    others: built.unreadable.is_empty().then_some(built.others),
                    tree: built.tree,
                };
                folders.push((listing.path.as_path(), cached));
                let unreadable = built.unreadable.into_iter();
                let unreadable = unreadable.map(|path| (path, Unsaved::Unreadable));
                scanned.left_out.extend(unreadable);
                is_cache_stale |= !built.was_cached;
                root_tree = built.tree;
            }
        }
        if is_cache_stale {
            write_whole(&cache_file, &cache::encode(root_tree, &folders))?;
        }
        Ok(root_tree)
    }

    fn build_folder(&self, root: &Path, listing: &Listing, old: Option<&Cached>) -> Result<Built> {
        let others = Digest::of(&listing.others.encode());
        if let Some(old) = old
            && old.files == listing.files.bytes
            && old.others == Some(others)
        {
            return Ok(Built {
                tree: old.tree,
                others,
                was_cached: true,
                unreadable: Vec::new(),
            });
        }
        let old_stamps: HashMap<&OsStr, &[u8]> =
            cache::unpack(old.map_or(&[], |old| old.files)).collect();
        let old_tree = Tree::load_or_empty(&self.objects, old.map(|old| old.tree));
        let old_tree = old_tree.unwrap_or_default();
        let mut tree = listing.others.clone();
        let mut unreadable = Vec::new();
        for (name, stamp) in cache::unpack(&listing.files.bytes) {
            let node = match old_tree.0.get(name) {
                Some(node @ Node::File { .. }) if old_stamps.get(name) == Some(&stamp) => {
                    node.clone()
                }
                _ => match self.read(&root.join(&listing.path).join(name)) {
                    None => continue,
                    Some((node @ Node::File { .. }, content)) => {
                        self.objects.put(&content)?;
                        node
                    }
                    Some((node @ Node::Link(_), _)) => node,
                    Some(_) => {
                        unreadable.push(listing.path.join(name));
                        Node::Unsaved(Unsaved::Unreadable)
                    }
                },
            };
            tree.0.insert(name.to_owned(), node);
        }
        Ok(Built {
            tree: self.objects.put(&tree.encode())?,
            others,
            was_cached: false,
            unreadable,
        })
    }

    /// What is at a path now, with a file's content. A folder is bare, and nothing is stored.
    pub fn read(&self, path: &Path) -> Option<(Node, Vec<u8>)> {
        match self.try_read(path) {
            Ok(found) => Some(found),
            Err(error) => match error.kind() {
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => None,
                _ => Some((Node::Unsaved(Unsaved::Unreadable), Vec::new())),
            },
        }
    }

    fn try_read(&self, path: &Path) -> io::Result<(Node, Vec<u8>)> {
        let about = path.symlink_metadata()?;
        if about.is_dir() {
            return Ok((Node::bare_folder(mode_of(&about)), Vec::new()));
        }
        if !about.is_file() || about.len() > self.limits.file_bytes {
            return Ok((node_without_content(path, &about), Vec::new()));
        }
        // It may have become a link or a pipe since.
        let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
        let mut content = Vec::with_capacity(about.len() as usize);
        file.take(self.limits.file_bytes + 1)
            .read_to_end(&mut content)?;
        if content.len() as u64 > self.limits.file_bytes {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let node = Node::File {
            content: Digest::of(&content),
            mode: mode_of(&about),
        };
        Ok((node, content))
    }
}
