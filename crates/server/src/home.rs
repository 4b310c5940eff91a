//! The data folder: private to the user, and served by one server at a time.

use std::{
    fs::{self, DirBuilder, File, Permissions, TryLockError},
    io::Write,
    os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use beckon_common::Watch;

use crate::store;

/// The folder of attachments.
pub const UPLOADS: &str = "uploads";
/// Begins the id of an upload that is no image.
pub const FILE_PREFIX: &str = "file-";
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
    // `server_process` holds the lock for an instant when it finds no server.
    let mut locked = file.try_lock();
    for _ in 0..10 {
        if matches!(locked, Err(TryLockError::WouldBlock)) {
            std::thread::sleep(Duration::from_millis(10));
            locked = file.try_lock();
        }
    }
    match locked {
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

/// Returns if the database is deleted, replaced or emptied under a running server. From then on
/// nothing that the server stores would be kept, so it must stop.
pub async fn lost(home: &Path) -> Error {
    let database = home.join(store::FILE_NAME);
    let identity = || {
        let file = fs::metadata(&database).ok()?;
        (file.len() > 0).then(|| file.ino())
    };
    let mut watch = Watch::new(&database);
    let opened = identity();
    while opened.is_some() && identity() == opened {
        watch.changed().await;
    }
    anyhow!(
        "the data folder {} or its database was deleted, emptied or replaced, so the server has \
         stopped. The agents keep running, and `beckon restart` picks them up",
        home.display()
    )
}

/// Logs that a folder which has had sessions is starting again without its database.
pub fn warn_if_emptied(home: &Path) {
    let is_emptied = match fs::metadata(home.join(store::FILE_NAME)) {
        Ok(database) => database.len() == 0,
        Err(_) => home.join("run").exists(),
    };
    if is_emptied {
        tracing::warn!(
            "the database was deleted or emptied, so past sessions, decisions and logins are gone: \
             run `beckon pair` to log a browser in again"
        );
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

/// Whether an upload's id is that of an image, which a model is shown as one.
pub fn is_image(id: &str) -> bool {
    !id.starts_with(FILE_PREFIX)
}
