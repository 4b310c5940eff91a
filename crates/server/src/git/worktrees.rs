//! Making a worktree for a session, and removing it.
//!
//! Those of a repository `app` are in `app.worktrees`, beside it, so that no tool that walks the repository meets them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::git::WorktreeRemoval;
use sha2::{Digest, Sha256};

use super::UsersGit;
use crate::repository::Repository;

/// How many words of a title or a first message go into a branch's name.
const NAMING_WORDS: usize = 4;

/// A name for a branch, from what its session is about.
pub fn name_for(subject: &str) -> String {
    let words = subject.split(|c: char| !c.is_ascii_alphanumeric());
    let words = words.filter(|word| (1..=20).contains(&word.len()));
    let mut parts: Vec<_> = words.take(NAMING_WORDS).map(str::to_lowercase).collect();
    if parts.is_empty() {
        parts.push("work".into());
    }
    format!("{}-{:04x}", parts.join("-"), rand::random::<u16>())
}

/// Makes a worktree on a new branch from what is checked out. Gives the place in it that matches git's folder.
pub async fn create(git: &UsersGit, branch: &str) -> Result<PathBuf> {
    let folder = git.folder.display();
    let repository = Repository::around(&git.folder);
    let repository = repository
        .with_context(|| format!("a worktree needs a git repository, and {folder} is in none"))?;
    let reference = format!("refs/heads/{branch}");
    ensure!(
        !branch.starts_with('-') && git.run(&["check-ref-format", &reference]).await.is_ok(),
        "{branch:?} cannot be the name of a branch"
    );
    ensure!(
        git.run(&["rev-parse", "--verify", "HEAD"]).await.is_ok(),
        "a worktree starts from a commit, and this repository has none yet"
    );
    let mut holder = repository.main_top().into_os_string();
    holder.push(".worktrees");
    let top = Path::new(&holder).join(branch.replace('/', "-"));
    ensure!(
        !top.exists(),
        "{} is already there: choose another name",
        top.display()
    );
    let path = top.to_str().context("the folder's name is not Unicode")?;
    git.run(&["worktree", "add", "-b", branch, "--", path])
        .await?;
    let same_place = top.join(git.folder.strip_prefix(&repository.top)?);
    let folder = if same_place.is_dir() { same_place } else { top };
    Ok(folder.canonicalize()?)
}

/// The linked worktree that a folder is in.
pub fn around(folder: &Path) -> Result<Repository> {
    let repository = Repository::around(folder).filter(|it| folder.exists() && it.is_worktree());
    repository.with_context(|| format!("{} is not in a worktree", folder.display()))
}

/// All that removing the worktree around git's folder would take with it.
pub async fn preview_removal(git: &UsersGit) -> Result<WorktreeRemoval> {
    let top = around(&git.folder)?.top;
    let git = git.at(top.clone());
    let head = git.lines(&["symbolic-ref", "--short", "HEAD"]).await;
    let mut removal = WorktreeRemoval {
        folder: top.display().to_string(),
        branch: head.ok().and_then(|mut lines| lines.pop()),
        ..WorktreeRemoval::default()
    };
    let status = [
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=all",
        "--ignored=matching",
        "--ignore-submodules=none",
    ];
    for entry in git.run(&status).await?.stdout.split_terminator('\0') {
        match entry.split_at_checked(3) {
            Some(("!! ", path)) => removal.ignored.push(path.into()),
            Some((_, path)) => removal.uncommitted.push(path.into()),
            None => {}
        }
    }
    let own = format!("--exclude={}", removal.branch.as_deref().unwrap_or("HEAD"));
    let log = [
        "log",
        "--no-show-signature",
        "--format=%h %s",
        "HEAD",
        "--not",
        &own,
        "--branches",
        "--",
    ];
    removal.unmerged = git.lines(&log).await?;
    removal.plan_id = hex::encode(Sha256::digest(serde_json::to_vec(&removal)?));
    Ok(removal)
}

/// Removes the worktree around git's folder, if all that it holds is what the preview named.
pub async fn remove(git: &UsersGit, plan_id: &str) -> Result<()> {
    let removal = preview_removal(git).await?;
    ensure!(
        removal.plan_id == plan_id,
        "the worktree has changed since the preview: look at it again"
    );
    let main = git.at(around(&git.folder)?.main_top());
    main.run(&["worktree", "remove", "--force", "--", &removal.folder])
        .await?;
    if let Some(branch) = removal.branch.filter(|_| removal.unmerged.is_empty()) {
        // Git keeps a branch that it does not find merged, which loses nothing.
        let _ = main.run(&["branch", "--delete", "--", &branch]).await;
    }
    Ok(())
}

/// Removes a worktree that was just made for a session that did not start.
pub async fn discard(git: &UsersGit) -> Result<()> {
    let removal = preview_removal(git).await?;
    ensure!(removal.uncommitted.is_empty(), "it has changes");
    remove(git, &removal.plan_id).await
}
