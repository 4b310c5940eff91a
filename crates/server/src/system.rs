//! The machine that the server runs on: its environment, programs and folders.

pub mod processes;
pub mod programs;
pub mod shell;

use std::{
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use beckon_agents::{About, Env};
use rustix::process::{Resource, getrlimit, setrlimit};

/// macOS's `OPEN_MAX`, which its manual gives as the most to ask for.
const OPEN_FILES: u64 = 10_240;

/// macOS starts a process with room for 256 open files, which a few sessions use up.
pub fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    let wanted = limit
        .maximum
        .map_or(OPEN_FILES, |most| most.min(OPEN_FILES));
    if limit.current.is_some_and(|current| current < wanted) {
        limit.current = Some(wanted);
        if let Err(error) = setrlimit(Resource::Nofile, limit) {
            tracing::warn!("cannot raise the limit on open files: {error}");
        }
    }
}

/// The server's environment. What is not Unicode cannot be passed on.
pub fn own_env() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// The agent's real CLI, on the `PATH` in `env`.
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
    // A launchd agent has none of the terminal's permissions for Documents, Desktop or Downloads.
    let is_refused = |error: std::io::Error| error.kind() == ErrorKind::PermissionDenied;
    ensure!(
        !(cfg!(target_os = "macos") && whole.read_dir().is_err_and(is_refused)),
        "macOS does not let Beckon read {path}: allow it in System Settings, under Privacy & Security"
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
