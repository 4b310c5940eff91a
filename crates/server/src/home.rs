//! The data folder: private to the user, and served by one server at a time.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::Write,
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};

/// The folder of uploaded images.
pub const UPLOADS: &str = "uploads";
/// Locked by the running server, and holds its process id.
const LOCK_NAME: &str = "server.pid";

/// Creates the folder if need be, and closes it to other users.
pub fn prepare(home: &Path) -> Result<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(home)
        .and_then(|()| fs::set_permissions(home, Permissions::from_mode(0o700)))
        .with_context(|| format!("cannot use {} as the data folder", home.display()))
}

/// Claims the folder until the file is dropped or the process dies.
pub fn claim(home: &Path) -> Result<File> {
    let path = home.join(LOCK_NAME);
    let failed = || format!("cannot lock {}", path.display());
    let mut file = File::options()
        .create(true)
        .truncate(false)
        .write(true)
        .open(&path)
        .with_context(failed)?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            let pid = fs::read_to_string(&path).unwrap_or_default();
            bail!(
                "a server is already running for {} (process {})",
                home.display(),
                pid.trim()
            )
        }
        locked => locked.with_context(failed)?,
    }
    file.set_len(0)
        .and_then(|()| writeln!(file, "{}", std::process::id()))
        .with_context(failed)?;
    Ok(file)
}

/// The process id of the server that has claimed the folder, if one has.
pub fn server_process(home: &Path) -> Option<i32> {
    let path = home.join(LOCK_NAME);
    match File::open(&path).ok()?.try_lock_shared() {
        Err(TryLockError::WouldBlock) => fs::read_to_string(path).ok()?.trim().parse().ok(),
        _ => None,
    }
}

/// The file behind an upload's id.
pub fn attachment_path(home: &Path, id: &str) -> Result<PathBuf> {
    let file = home.join(UPLOADS).join(id);
    ensure!(
        !id.contains('/') && file.is_file(),
        "unknown attachment {id:?}"
    );
    Ok(file)
}
