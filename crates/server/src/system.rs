//! The machine that the server runs on: its environment, programs and folders.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use beckon_agents::{About, Env};

/// The server's environment. What is not Unicode cannot be passed on.
pub fn own_env() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

pub fn find_program(about: &About, env: &Env, cwd: &Path) -> Result<PathBuf> {
    beckon_agents::program::find(about, env.get("PATH").map(AsRef::as_ref), cwd, &[])
}

/// A folder as a user names it, with `~` for home.
pub fn resolve_folder(path: &str) -> Result<PathBuf> {
    let whole = match Path::new(path).strip_prefix("~") {
        Ok(rest) => std::env::home_dir()
            .context("there is no home folder")?
            .join(rest),
        Err(_) => path.into(),
    };
    ensure!(
        whole.is_absolute(),
        "the folder {path:?} is not a full path"
    );
    let folder = whole
        .canonicalize()
        .with_context(|| format!("cannot use the folder {path}"))?;
    ensure!(folder.is_dir(), "{path} is not a folder");
    Ok(folder)
}

/// Everything under `root` that git would not ignore, hidden files included. Links are not followed.
pub fn walk(root: &Path) -> ignore::Walk {
    ignore::WalkBuilder::new(root)
        .hidden(false)
        .require_git(false)
        .filter_entry(|it| it.file_name() != ".git")
        .build()
}
