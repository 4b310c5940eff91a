//! The data folder's `bin`: the programs that running sessions depend on, at paths that stay put.
//!
//! An agent is told the command for its hooks once, when it starts. If that named the installed
//! binary, moving or removing it would leave the agent with no hooks.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
};

use beckon_agents::Env;
use rustix::fs::Access;

const FOLDER: &str = "bin";

/// Puts this binary in the data folder, in place of an older one, and gives the path for hooks to
/// run. Where the folder cannot hold programs, that is the binary's own path.
pub fn keep_beckon(home: &Path) -> io::Result<PathBuf> {
    let installed = std::env::current_exe()?;
    let kept = home.join(FOLDER).join("beckon");
    match keep(&installed, &kept) {
        Ok(()) => Ok(kept),
        Err(error) => {
            tracing::warn!(
                "cannot keep a copy of Beckon at {}, so sessions depend on {}: {error}",
                kept.display(),
                installed.display()
            );
            Ok(installed)
        }
    }
}

fn keep(installed: &Path, kept: &Path) -> io::Result<()> {
    let stamp = |path: &Path| {
        let file = fs::metadata(path)?;
        io::Result::Ok((file.len(), file.modified()?))
    };
    let (size, modified) = stamp(installed)?;
    if stamp(kept).ok() != Some((size, modified)) {
        replace(kept, |new| {
            if fs::hard_link(installed, new).is_err() {
                fs::copy(installed, new)?;
                File::open(new)?.set_modified(modified)?;
            }
            Ok(())
        })?;
    }
    // This fails on a file system that is mounted `noexec`.
    Ok(rustix::fs::access(kept, Access::EXEC_OK)?)
}

/// Links to the tmux on a session's `PATH`, if the server's own has none. The tmux driver looks
/// there next, also after a restart.
pub fn link_tmux(home: &Path, env: &Env) {
    if which::which("tmux").is_ok() {
        return;
    }
    let link = home.join(FOLDER).join("tmux");
    if let Ok(tmux) = which::which_in("tmux", env.get("PATH"), "/")
        && !link.exists()
        && let Err(error) = replace(&link, |new| std::os::unix::fs::symlink(&tmux, new))
    {
        tracing::warn!("cannot link {}: {error}", link.display());
    }
}

/// Makes a file beside `path` and renames it, so that no hook runs half a program.
fn replace(path: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let new = path.with_extension("new");
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    let _ = fs::remove_file(&new);
    let replaced = make(&new).and_then(|()| fs::rename(&new, path));
    if replaced.is_err() {
        let _ = fs::remove_file(&new);
    }
    replaced
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_kept_binary_outlives_the_installed_one_and_follows_an_upgrade() {
        let folder = tempfile::tempdir().unwrap();
        let installed = folder.path().join("installed");
        let kept = folder.path().join("bin/beckon");
        for version in ["one", "number two"] {
            fs::write(&installed, version).unwrap();
            fs::set_permissions(&installed, fs::Permissions::from_mode(0o755)).unwrap();
            keep(&installed, &kept).unwrap();
            fs::remove_file(&installed).unwrap();
            assert_eq!(fs::read_to_string(&kept).unwrap(), version);
        }
    }
}
