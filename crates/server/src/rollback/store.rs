//! Snapshots on disk: each file's content once, under its hash, and a tree for each turn. Git is never run.

use std::{
    collections::{HashMap, HashSet},
    fs::{self, Metadata, Permissions},
    io::Write,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use beckon_agents::support::files::{below, entries, modified, size};
use beckon_web::ws_types::{SessionId, rollback::FileAction};
use sha2::{Digest, Sha256};

use super::tree::{Node, Tree};
use crate::{now, system::walk};

const MAX_FILES: usize = 20_000;
const MAX_FILE_BYTES: u64 = 10_000_000;
const MAX_TREE_BYTES: u64 = 250_000_000;
/// Past this, the oldest snapshots go until half of it is left.
const MAX_STORE_BYTES: u64 = 1_000_000_000;
/// A file changed this lately could change again without its times showing it.
const SETTLED_SECONDS: i64 = 2;

type Stamp = (u64, u64, i64, i64);

pub struct Store {
    dir: PathBuf,
    /// The hashes of files as they were last seen, so that only changed ones are read.
    hashes: HashMap<Stamp, String>,
    /// The store's size, once it has been measured.
    bytes: Option<u64>,
    limit: u64,
}

fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// The file is whole or as it was, never half written.
fn write_whole(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let folder = path.parent().context("a file has a folder")?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file()
        .set_permissions(Permissions::from_mode(mode))?;
    Ok(file.persist(path).map(drop)?)
}

impl Store {
    pub fn new(dir: PathBuf) -> Self {
        Self {
            dir,
            hashes: HashMap::new(),
            bytes: None,
            limit: MAX_STORE_BYTES,
        }
    }

    fn blob(&self, hash: &str) -> PathBuf {
        self.dir.join("files").join(hash)
    }

    fn tree_file(&self, session: &SessionId, name: &str) -> PathBuf {
        self.dir
            .join("trees")
            .join(digest(format!("{session}/{name}").as_bytes()))
            .with_extension("json")
    }

    fn put(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.bytes = self.bytes.map(|total| total + bytes.len() as u64);
        write_whole(path, bytes, 0o600)
    }

    pub fn capture(&mut self, root: &Path) -> Result<Tree> {
        let found = walk(root)
            .take(MAX_FILES + 1)
            .map(|entry| Ok(entry?.into_path()))
            .collect::<Result<HashSet<_>>>()?;
        ensure!(
            found.len() <= MAX_FILES,
            "the folder has more than {MAX_FILES} files"
        );
        let found: HashMap<_, _> = found
            .into_iter()
            .filter_map(|path| Some((path.clone(), path.symlink_metadata().ok()?)))
            .collect();
        let kept = found
            .values()
            .map(Metadata::len)
            .filter(|size| *size <= MAX_FILE_BYTES);
        ensure!(
            kept.sum::<u64>() <= MAX_TREE_BYTES,
            "the folder holds more than {} MB",
            MAX_TREE_BYTES / 1_000_000
        );
        if self.hashes.len() > 3 * MAX_FILES {
            self.hashes.clear();
        }
        let (mut tree, home) = (
            Tree::default(),
            self.dir.parent().map(Path::to_owned).unwrap_or_default(),
        );
        let mut add = |path: &Path, node| {
            tree.0.extend(
                path.strip_prefix(root)
                    .ok()
                    .and_then(Path::to_str)
                    .map(|it| (it.to_owned(), node)),
            )
        };
        for (path, about) in &found {
            match () {
                () if path.starts_with(&home) && !root.starts_with(&home) => {
                    add(&home, Node::Ignored)
                }
                () if about.is_dir() => entries(path)
                    .filter(|it| !found.contains_key(it))
                    .for_each(|it| add(&it, Node::Ignored)),
                () if about.is_symlink() => add(path, Node::Link(fs::read_link(path)?)),
                () if !about.is_file() => add(path, Node::Ignored),
                () if about.len() > MAX_FILE_BYTES => add(
                    path,
                    Node::Large {
                        size: about.len(),
                        modified: about.mtime(),
                    },
                ),
                () => add(
                    path,
                    Node::File {
                        hash: self.keep(path, about)?,
                        mode: about.mode() & 0o777,
                    },
                ),
            }
        }
        Ok(tree)
    }

    fn keep(&mut self, path: &Path, about: &Metadata) -> Result<String> {
        let stamp = (about.ino(), about.len(), about.ctime(), about.ctime_nsec());
        if let Some(hash) = self.hashes.get(&stamp) {
            return Ok(hash.clone());
        }
        let content = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let hash = digest(&content);
        if !self.blob(&hash).exists() {
            self.put(&self.blob(&hash), &content)?;
        }
        if about.ctime() + SETTLED_SECONDS < (now() / 1000) as i64 {
            self.hashes.insert(stamp, hash.clone());
        }
        Ok(hash)
    }

    /// Stores a tree, or why none could be taken.
    pub fn save(
        &mut self,
        session: &SessionId,
        name: &str,
        tree: &Result<Tree, String>,
    ) -> Result<()> {
        self.put(&self.tree_file(session, name), &serde_json::to_vec(tree)?)?;
        let measure = || {
            entries(&self.dir)
                .flat_map(entries)
                .map(|file| size(&file))
                .sum()
        };
        if *self.bytes.get_or_insert_with(measure) > self.limit {
            self.prune();
        }
        Ok(())
    }

    pub fn load(&self, session: &SessionId, name: &str) -> Result<Tree, String> {
        read_tree(&self.tree_file(session, name))
    }

    fn prune(&mut self) {
        let mut trees = below(&self.dir.join("trees"), 0, "json");
        trees.sort_by_cached_key(|file| std::cmp::Reverse(modified(file)));
        let (mut needed, mut bytes) = (HashSet::new(), 0);
        for file in trees {
            if bytes > self.limit / 2 {
                let _ = fs::remove_file(file);
                continue;
            }
            bytes += size(&file);
            for node in read_tree(&file).unwrap_or_default().0.into_values() {
                if let Node::File { hash, .. } = node
                    && needed.insert(self.blob(&hash))
                {
                    bytes += size(&self.blob(&hash));
                }
            }
        }
        entries(self.dir.join("files"))
            .filter(|blob| !needed.contains(blob))
            .for_each(|blob| _ = fs::remove_file(blob));
        self.hashes.clear();
        self.bytes = Some(bytes);
    }

    pub fn restore(&self, root: &Path, current: &Tree, target: &Tree) -> Result<()> {
        for change in current.changes_to(target) {
            let path = root.join(&change.path);
            let folders = || {
                path.ancestors()
                    .skip(1)
                    .take_while(|folder| *folder != root)
            };
            let apply = || {
                ensure!(!folders().any(Path::is_symlink), "it is behind a link");
                match target.0.get(&change.path) {
                    Some(Node::File { hash, mode }) => {
                        write_whole(&path, &fs::read(self.blob(hash))?, *mode)
                    }
                    Some(Node::Link(to)) => {
                        if change.action == FileAction::Restore {
                            fs::remove_file(&path)?;
                        }
                        folders().next().map(fs::create_dir_all).transpose()?;
                        Ok(symlink(to, &path)?)
                    }
                    _ => {
                        fs::remove_file(&path)?;
                        // Only an empty folder can be removed.
                        let _ = folders().try_for_each(fs::remove_dir);
                        Ok(())
                    }
                }
            };
            apply().with_context(|| format!("cannot change {}", change.path))?;
        }
        Ok(())
    }
}

fn read_tree(file: &Path) -> Result<Tree, String> {
    let stored = fs::read(file)
        .ok()
        .and_then(|bytes| serde_json::from_slice(&bytes).ok());
    stored.unwrap_or_else(|| Err("Beckon has no snapshot from then".into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folders() -> (tempfile::TempDir, tempfile::TempDir, Store) {
        let (project, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let store = Store::new(home.path().join("snapshots"));
        (project, home, store)
    }

    #[test]
    fn a_restore_undoes_every_kind_of_change_and_spares_what_was_ever_ignored() {
        let (project, _home, mut store) = folders();
        let root = project.path();
        let write =
            |path: &str, text: &str| write_whole(&root.join(path), text.as_bytes(), 0o644).unwrap();
        [
            (".gitignore", ".env\nout/"),
            (".env", "key"),
            ("a", "old"),
            ("gone/b", "b"),
            (".git/index", "1"),
        ]
        .into_iter()
        .for_each(|(a, b)| write(a, b));
        let then = store.capture(root).unwrap();

        [
            (".gitignore", "out/"),
            (".env", "new key"),
            ("a", "new"),
            ("new/c", "c"),
            ("out/x", "x"),
            (".git/index", "2"),
        ]
        .into_iter()
        .for_each(|(a, b)| write(a, b));
        fs::remove_dir_all(root.join("gone")).unwrap();
        symlink("/tmp", root.join("gone")).unwrap();
        let current = store.capture(root).unwrap();
        store.restore(root, &current, &then).unwrap();

        let read = |path| fs::read_to_string(root.join(path)).unwrap();
        assert_eq!(
            ["a", "gone/b", ".env", "out/x", ".git/index"].map(read),
            ["old", "b", "new key", "x", "2"]
        );
        assert!(!root.join("new").exists() && !root.join("gone").is_symlink());
    }

    #[test]
    fn the_store_stays_within_its_limit_and_keeps_the_newest() {
        let (project, _home, mut store) = folders();
        store.limit = 50_000;
        for turn in 0..20u8 {
            fs::write(project.path().join("a"), vec![turn; 10_000]).unwrap();
            let tree = store.capture(project.path()).unwrap();
            store
                .save(&"s".into(), &turn.to_string(), &Ok(tree))
                .unwrap();
            assert!(
                entries(&store.dir)
                    .flat_map(entries)
                    .map(|file| size(&file))
                    .sum::<u64>()
                    <= store.limit
            );
        }
        assert!(store.load(&"s".into(), "0").is_err());
    }
}
