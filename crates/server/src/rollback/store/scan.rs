//! The first half of a snapshot: listing what counts, with no file opened.
//!
//! Folders are read a level at a time and admitted smallest first, so that past the limits it is the
//! largest that are left out, and the same ones each time.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    io,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};

use super::{
    Limits, Node, Tree, Unsaved,
    cache::Stamps,
    parallel,
    rules::{IgnoreRules, is_private},
    tree::FolderFinder,
};

/// A folder that is yet to be read.
struct Queued {
    path: PathBuf,
    mode: u32,
    rules: IgnoreRules,
    /// The place of the folder that holds it, in the level above.
    parent: usize,
}

/// A folder that has been read.
pub struct Listing {
    /// From the root.
    pub path: PathBuf,
    pub mode: u32,
    /// The place of the folder that holds it, in the level above.
    pub parent: usize,
    /// The files to save.
    pub files: Stamps,
    /// Its links and what is not saved. Its folders are added as their trees are made.
    pub others: Tree,
    entries: usize,
    bytes: u64,
    folders: Vec<(OsString, u32, IgnoreRules)>,
}

/// What one scan works with.
pub struct Scan<'a> {
    pub root: &'a Path,
    pub limits: Limits,
    /// Folders that are never entered, besides those with a private name.
    pub private: &'a [PathBuf],
    /// What this earlier snapshot saved still counts, even if it is ignored now.
    pub earlier: Option<FolderFinder<'a>>,
}

/// The folders that were read, a level at a time from the root, and those that were not.
pub struct Scanned {
    pub levels: Vec<Vec<Listing>>,
    pub left_out: Vec<(PathBuf, Unsaved)>,
}

impl Scan<'_> {
    /// Fails only if the root itself cannot be read, or is past the limits.
    pub fn run(&self, rules: IgnoreRules) -> Result<Scanned> {
        let root = Queued {
            path: PathBuf::new(),
            mode: 0,
            rules,
            parent: 0,
        };
        let root = self.list(&root).context("the folder cannot be read")?;
        let mut room = self.limits;
        ensure!(
            room.take(&root),
            "the folder itself has more than {} files or {} MB",
            self.limits.files,
            self.limits.bytes / 1_000_000
        );
        let mut levels = Vec::new();
        let mut left_out = Vec::new();
        let mut level = vec![root];
        while !level.is_empty() {
            let queued = take_folders(&mut level);
            let listings = parallel::map(&queued, |folder| self.list(folder));
            let mut read: Vec<_> = queued.iter().zip(listings).collect();
            read.sort_by_key(|(folder, listing)| {
                let size = listing.as_ref().map(|it| (it.entries, it.bytes));
                (size.ok(), folder.path.as_os_str())
            });
            let mut next = Vec::new();
            for (folder, listing) in read {
                let why = match listing {
                    Ok(listing) if room.take(&listing) => {
                        next.push(listing);
                        continue;
                    }
                    Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                    Ok(_) => Unsaved::OverLimit,
                    Err(_) => Unsaved::Unreadable,
                };
                let name = folder.path.file_name().unwrap_or_default().to_owned();
                let siblings = &mut level[folder.parent].others.0;
                siblings.insert(name, Node::Unsaved(why));
                left_out.push((folder.path.clone(), why));
            }
            levels.push(std::mem::replace(&mut level, next));
        }
        Ok(Scanned { levels, left_out })
    }

    fn list(&self, queued: &Queued) -> io::Result<Listing> {
        let folder = self.root.join(&queued.path);
        let mut listing = Listing {
            path: queued.path.clone(),
            mode: queued.mode,
            parent: queued.parent,
            files: Stamps::new(),
            others: Tree::default(),
            entries: 0,
            bytes: 0,
            folders: Vec::new(),
        };
        let entries = read_entries(&folder)?;
        let rules = rules_in(queued, &folder, &entries);
        let ignores = rules.ignores_in(&folder);
        let mut earlier = None;
        for (name, about) in &entries {
            let is_folder = about.is_dir();
            let is_ignored = ignores(name, is_folder);
            let was_saved = is_ignored && {
                let tree = earlier.get_or_insert_with(|| self.earlier.as_ref()?.find(&queued.path));
                let node = tree.as_ref().and_then(|tree| tree.0.get(name));
                node.is_some_and(|node| node.unsaved().is_none())
            };
            listing.entries += usize::from(!is_ignored);
            let node = if is_private(name) || (is_folder && self.is_private(&folder, name)) {
                Node::Unsaved(Unsaved::Private)
            } else if is_ignored && !was_saved {
                let size = about.is_file().then_some(about.len());
                Node::Unsaved(Unsaved::Ignored { size })
            } else if is_folder {
                let rules = if is_ignored {
                    &IgnoreRules::IgnoreAll
                } else {
                    &rules
                };
                let inner = (name.clone(), mode_of(about), rules.clone());
                listing.folders.push(inner);
                continue;
            } else if about.is_file() && about.len() <= self.limits.file_bytes {
                listing.bytes += about.len();
                listing.files.push(name, about);
                continue;
            } else {
                node_without_content(&folder.join(name), about)
            };
            listing.others.0.insert(name.clone(), node);
        }
        Ok(listing)
    }

    fn is_private(&self, folder: &Path, name: &OsStr) -> bool {
        let is_it = |private: &PathBuf| {
            private.file_name() == Some(name) && private.parent() == Some(folder)
        };
        self.private.iter().any(is_it)
    }
}

impl Limits {
    /// Makes room for a folder, if there is enough left.
    fn take(&mut self, listing: &Listing) -> bool {
        let fits = listing.entries <= self.files && listing.bytes <= self.bytes;
        if fits {
            self.files -= listing.entries;
            self.bytes -= listing.bytes;
        }
        fits
    }
}

fn take_folders(level: &mut [Listing]) -> Vec<Queued> {
    let mut queued = Vec::new();
    for (parent, listing) in level.iter_mut().enumerate() {
        for (name, mode, rules) in listing.folders.drain(..) {
            queued.push(Queued {
                path: listing.path.join(name),
                mode,
                rules,
                parent,
            });
        }
    }
    queued
}

fn read_entries(folder: &Path) -> io::Result<Vec<(OsString, Metadata)>> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        match entry.metadata() {
            Ok(about) => entries.push((entry.file_name(), about)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => return Err(error),
        }
    }
    Ok(entries)
}

/// A nested repository has rules of its own.
fn rules_in(queued: &Queued, folder: &Path, entries: &[(OsString, Metadata)]) -> IgnoreRules {
    let mut rules = queued.rules.clone();
    let mut has_ignore_file = false;
    for (name, about) in entries {
        match name.as_bytes() {
            b".git" if queued.path != Path::new("") && !matches!(rules, IgnoreRules::IgnoreAll) => {
                rules = IgnoreRules::of_repository(folder);
            }
            b".gitignore" => has_ignore_file = about.is_file(),
            _ => {}
        }
    }
    if has_ignore_file {
        rules.add_file(&folder.join(".gitignore"));
    }
    rules
}

/// The permission bits, with set-user, set-group and sticky.
pub fn mode_of(about: &Metadata) -> u32 {
    about.mode() & 0o7777
}

/// The node of a link, of a file that is too large, or of something that is no file at all.
pub fn node_without_content(path: &Path, about: &Metadata) -> Node {
    if about.is_symlink() {
        fs::read_link(path).map_or(Node::Unsaved(Unsaved::Unreadable), Node::Link)
    } else if about.is_file() {
        Node::Unsaved(Unsaved::Large {
            size: about.len(),
            modified: about.mtime(),
        })
    } else {
        Node::Unsaved(Unsaved::Special)
    }
}
