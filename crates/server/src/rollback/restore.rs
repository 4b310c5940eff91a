//! Changes a folder's files, as a record lists them.
//!
//! A file is replaced only while it still holds what the record saved, and in one step. Nothing is
//! written through a link. A change that fails does not stop the others.

use std::{
    collections::HashSet,
    fs::{self, DirBuilder, File, Permissions},
    io::{self, Write},
    os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use anyhow::{Result, ensure};

use super::{
    plan::show_path,
    record::RollbackRecord,
    store::{Difference, Node, Store},
};

/// What a folder's owner needs to change what is in it.
const OWNER_ACCESS: u32 = 0o700;

/// Runs before each change to the folder. Tests fail or stop a rollback with it.
pub type BeforeWrite<'a> = &'a mut dyn FnMut() -> io::Result<()>;

struct Writer<'a> {
    store: &'a Store,
    record: &'a RollbackRecord,
    before_write: BeforeWrite<'a>,
}

/// Makes the changes, and gives each that failed as its path and the cause.
pub fn write(
    store: &Store,
    record: &RollbackRecord,
    changes: &[Difference],
    before_write: BeforeWrite,
) -> Vec<String> {
    let mut writer = Writer {
        store,
        record,
        before_write,
    };
    let mut failed = HashSet::new();
    let mut failures = Vec::new();
    let mut note = |change: &Difference, result: Result<()>| {
        if let Err(error) = result
            && failed.insert(change.path.clone())
        {
            failures.push(format!("{} ({error:#})", show_path(&change.path)));
        }
    };
    for change in changes {
        note(change, writer.open_folder(change));
    }
    for change in changes.iter().rev() {
        note(change, writer.remove(change));
    }
    for change in changes {
        note(change, writer.create(change));
    }
    for change in changes.iter().rev() {
        note(change, writer.close_folder(change));
    }
    failures
}

impl Writer<'_> {
    fn path(&self, change: &Difference) -> PathBuf {
        self.record.root.join(&change.path)
    }

    fn node(&self, change: &Difference) -> Option<Node> {
        node_at(self.store, &self.record.root, &change.path)
    }

    /// The mode of the folder that is at a change's path now, if the change concerns a folder.
    fn folder_mode(&self, change: &Difference) -> Option<u32> {
        change.nodes().find_map(Node::tree)?;
        match self.node(change)? {
            Node::Folder { mode, .. } => Some(mode),
            _ => None,
        }
    }

    fn set_mode(&mut self, change: &Difference, mode: u32) -> Result<()> {
        (self.before_write)()?;
        let mode = Permissions::from_mode(mode);
        Ok(fs::set_permissions(self.path(change), mode)?)
    }

    fn open_folder(&mut self, change: &Difference) -> Result<()> {
        match self.folder_mode(change) {
            Some(mode) if mode & OWNER_ACCESS != OWNER_ACCESS => {
                self.set_mode(change, mode | OWNER_ACCESS)
            }
            _ => Ok(()),
        }
    }

    /// Gives a folder its new mode, or its old one if it could not be removed.
    fn close_folder(&mut self, change: &Difference) -> Result<()> {
        let mut nodes = change.to.iter().chain(&change.from);
        match (
            nodes.find(|it| it.tree().is_some()),
            self.folder_mode(change),
        ) {
            (Some(&Node::Folder { mode, .. }), Some(now)) if mode != now => {
                self.set_mode(change, mode)
            }
            _ => Ok(()),
        }
    }

    /// Removes what goes, and what is in the way of something of the other kind.
    fn remove(&mut self, change: &Difference) -> Result<()> {
        let Some(from) = &change.from else {
            return Ok(());
        };
        let is_folder = from.tree().is_some();
        let stays = |to: &Node| to.tree().is_some() == is_folder;
        if change.to.as_ref().is_some_and(stays) {
            return Ok(());
        }
        (self.before_write)()?;
        match self.node(change) {
            None => Ok(()),
            Some(Node::Folder { .. }) if is_folder => match fs::remove_dir(self.path(change)) {
                // It holds something that stays.
                Err(error) if error.kind() == io::ErrorKind::DirectoryNotEmpty => Ok(()),
                removed => Ok(removed?),
            },
            Some(now) => {
                ensure!(now == *from, "it has just changed");
                Ok(fs::remove_file(self.path(change))?)
            }
        }
    }

    fn create(&mut self, change: &Difference) -> Result<()> {
        let Some(to) = &change.to else {
            return Ok(());
        };
        if to.tree().is_some() && self.folder_mode(change).is_some() {
            return Ok(());
        }
        (self.before_write)()?;
        self.make_parents(change)?;
        if to.tree().is_some() {
            return Ok(DirBuilder::new()
                .mode(OWNER_ACCESS)
                .create(self.path(change))?);
        }
        let temporary = temporary_path(self.record, change);
        let replaced = self.replace(change, to, &temporary);
        if replaced.is_err() {
            let _ = fs::remove_file(temporary);
        }
        replaced
    }

    fn make_parents(&self, change: &Difference) -> Result<()> {
        let root = &self.record.root;
        if !root.exists() {
            fs::create_dir_all(root)?;
            let mode = self.record.root_mode | OWNER_ACCESS;
            fs::set_permissions(root, Permissions::from_mode(mode))?;
        }
        ensure!(!is_behind_link(root, &change.path), "it is behind a link");
        let path = self.path(change);
        Ok(fs::create_dir_all(path.parent().unwrap_or(root))?)
    }

    fn replace(&mut self, change: &Difference, to: &Node, temporary: &Path) -> Result<()> {
        match to {
            Node::File { content, mode } => {
                let bytes = self.store.objects.get(*content)?;
                let mut options = File::options();
                let options = options.write(true).create_new(true).mode(0o600);
                let mut file = options.open(temporary)?;
                file.write_all(&bytes)?;
                file.set_permissions(Permissions::from_mode(*mode))?;
            }
            Node::Link(target) => symlink(target, temporary)?,
            Node::Folder { .. } | Node::Unsaved(_) => return Ok(()),
        }
        (self.before_write)()?;
        match self.node(change) {
            None => {}
            Some(Node::Folder { .. }) => anyhow::bail!("a folder that is not empty is in its way"),
            now => ensure!(now == change.from, "it has just changed"),
        }
        Ok(fs::rename(temporary, self.path(change))?)
    }
}

/// Beside the file, so that renaming it is one step.
fn temporary_path(record: &RollbackRecord, change: &Difference) -> PathBuf {
    let path = record.root.join(&change.path);
    path.with_file_name(format!(".beckon-{}", record.id))
}

/// Removes the half-written file that a stopped server may have left.
pub fn remove_leftovers(record: &RollbackRecord, changes: &[Difference]) {
    let paths = changes.iter().map(|change| temporary_path(record, change));
    for path in paths.collect::<HashSet<_>>() {
        let _ = fs::remove_file(path);
    }
}

/// What is at a path below `root` now. Nothing that is behind a link counts as being there.
pub fn node_at(store: &Store, root: &Path, path: &Path) -> Option<Node> {
    if is_behind_link(root, path) {
        return None;
    }
    store.read(&root.join(path)).map(|(node, _)| node)
}

fn is_behind_link(root: &Path, path: &Path) -> bool {
    let mut folders = path.ancestors().skip(1);
    folders.any(|folder| folder != Path::new("") && root.join(folder).is_symlink())
}
