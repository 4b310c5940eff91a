//! Which files count.
//!
//! In a repository git itself says, so a tracked file always counts. Elsewhere, or where git cannot
//! say, the `.gitignore` files of the folder and of those below it do, with the user's global one.

use std::{
    collections::{HashMap, HashSet},
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::{git, tree::split_fields};

/// Whether this is the name of git's or an agent's own folder or file, wherever it is.
pub fn is_private(name: &OsStr) -> bool {
    match name.as_bytes() {
        b".git" | b".claude" | b".codex" | b".gemini" => true,
        name => name.starts_with(b".claude.json"),
    }
}

/// The rules in force in one folder.
#[derive(Clone)]
pub enum IgnoreRules {
    /// The names that git ignores, by the full path of their folder.
    Git(Arc<HashMap<PathBuf, HashSet<OsString>>>),
    /// Ignore files, outermost first.
    Files(Vec<Arc<Gitignore>>),
    /// The folder is itself ignored.
    IgnoreAll,
}

impl IgnoreRules {
    /// The rules of a folder in a repository.
    pub fn of_repository(folder: &Path) -> Self {
        let Some(listed) = git::ignored_paths(folder) else {
            tracing::warn!(
                "git cannot list {}, so only its .gitignore files choose what is saved",
                folder.display()
            );
            return Self::of_plain_folder(folder);
        };
        let paths: Vec<_> = split_fields(&listed)
            .into_iter()
            .map(|path| folder.join(OsStr::from_bytes(path)))
            .collect();
        // Git also lists a folder that merely holds nothing but ignored files, and then lists those.
        let opened: HashSet<_> = paths.iter().filter_map(|path| path.parent()).collect();
        let mut ignored = HashMap::<_, HashSet<_>>::new();
        for path in paths.iter().filter(|path| !opened.contains(path.as_path())) {
            if let (Some(parent), Some(name)) = (path.parent(), path.file_name()) {
                let names = ignored.entry(parent.to_owned()).or_default();
                names.insert(name.to_owned());
            }
        }
        Self::Git(Arc::new(ignored))
    }

    /// The rules of a folder outside git, before its own `.gitignore` is read.
    pub fn of_plain_folder(folder: &Path) -> Self {
        let (global, _) = GitignoreBuilder::new(folder).build_global();
        Self::Files(vec![Arc::new(global)])
    }

    /// Adds a folder's `.gitignore`, unless git has read it already. Bad lines are passed over.
    pub fn add_file(&mut self, file: &Path) {
        if let Self::Files(files) = self {
            let (rules, _) = Gitignore::new(file);
            files.push(Arc::new(rules));
        }
    }

    /// A test of whether an entry of `folder` is ignored, given its name and whether it is a folder.
    pub fn ignores_in<'a>(&'a self, folder: &'a Path) -> impl Fn(&OsStr, bool) -> bool + 'a {
        let listed = match self {
            Self::Git(ignored) => ignored.get(folder),
            _ => None,
        };
        move |name, is_folder| match self {
            Self::Git(_) => listed.is_some_and(|names| names.contains(name)),
            Self::IgnoreAll => true,
            Self::Files(files) => {
                let path = folder.join(name);
                let mut matches = files.iter().rev().map(|it| it.matched(&path, is_folder));
                matches
                    .find(|found| !found.is_none())
                    .is_some_and(|found| found.is_ignore())
            }
        }
    }
}
