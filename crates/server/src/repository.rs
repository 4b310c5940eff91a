//! The git repository around a folder.
//!
//! This reads git's own files, since starting git for every prompt would cost more than the prompt does.

use std::{
    fs::read_to_string,
    path::{Path, PathBuf},
};

/// What a folder has checked out.
#[derive(Debug, Default, PartialEq)]
pub struct Checkout {
    pub branch: Option<String>,
    pub is_worktree: bool,
}

/// One checkout.
pub struct Repository {
    /// The folder that holds `.git`.
    pub top: PathBuf,
    /// Where this checkout's `HEAD` is.
    git: PathBuf,
}

impl Repository {
    /// The nearest one at or above a folder.
    pub fn around(folder: &Path) -> Option<Self> {
        let top = folder.ancestors().find(|it| it.join(".git").exists())?;
        let mut git = top.join(".git");
        if git.is_file() {
            git = top.join(read_to_string(&git).ok()?.strip_prefix("gitdir:")?.trim());
        }
        let top = top.to_owned();
        Some(Self { top, git })
    }

    /// What it has checked out.
    pub fn branch(&self) -> Option<String> {
        let head = read_to_string(self.git.join("HEAD")).ok()?;
        match head.trim().strip_prefix("ref: refs/heads/") {
            // A repository that keeps its references in tables has only this placeholder.
            Some(".invalid") => None,
            Some(name) => Some(name.to_owned()),
            None => Some(format!("detached at {:.7}", head.trim())),
        }
    }

    /// Whether it is a linked worktree.
    pub fn is_worktree(&self) -> bool {
        self.main_git().is_some()
    }

    /// The top of the main checkout, or a bare repository's own folder.
    pub fn main_top(&self) -> PathBuf {
        match self.main_git() {
            Some(mut main) if main.ends_with(".git") => {
                main.pop();
                main
            }
            Some(bare) => bare,
            None => self.top.clone(),
        }
    }

    /// Any folder can claim to be a worktree, so the repository must say so too.
    fn main_git(&self) -> Option<PathBuf> {
        let git = self.git.canonicalize().ok()?;
        let named = git.join(read_to_string(git.join("gitdir")).ok()?.trim());
        let is_named = named.canonicalize().ok()? == self.top.join(".git").canonicalize().ok()?;
        let worktrees = git.parent().filter(|it| it.ends_with("worktrees"))?;
        worktrees.parent().filter(|_| is_named).map(Path::to_owned)
    }
}
