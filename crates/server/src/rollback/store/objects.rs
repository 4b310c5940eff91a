//! Contents on disk, each stored once under its SHA-256.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    str::FromStr,
    sync::atomic::{AtomicU64, Ordering},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

/// With more objects than this to make durable, flushing the whole disk is quicker.
const MAX_SINGLE_FLUSHES: usize = 200;

/// The name of a file's content, or of a tree.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub [u8; 32]);

impl Digest {
    /// The name that these bytes have.
    pub fn of(bytes: &[u8]) -> Self {
        let mut digest = [0; 32];
        digest.copy_from_slice(ring::digest::digest(&ring::digest::SHA256, bytes).as_ref());
        Self(digest)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = hex::FromHexError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut digest = [0; 32];
        hex::decode_to_slice(text, &mut digest)?;
        Ok(Self(digest))
    }
}

impl TryFrom<String> for Digest {
    type Error = hex::FromHexError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}

/// A folder of objects. One is never changed, and only pruning removes it.
pub struct Objects {
    folder: PathBuf,
    added_bytes: AtomicU64,
}

impl Objects {
    /// The folder is made when it is first needed.
    pub fn new(folder: PathBuf) -> Self {
        Self {
            folder,
            added_bytes: AtomicU64::new(0),
        }
    }

    /// Where an object is, or would be.
    pub fn path(&self, digest: Digest) -> PathBuf {
        self.folder.join(digest.to_string())
    }

    /// Stores these bytes, unless they are there already.
    pub fn put(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        // A power cut can leave a file that has its name and not its content.
        let stored = self.path(digest).metadata();
        if !stored.is_ok_and(|stored| stored.len() == bytes.len() as u64) {
            self.write(digest, bytes)?;
        }
        Ok(digest)
    }

    /// As [`put`](Self::put), but a stored copy is read back, and replaced if it is damaged.
    pub fn put_checked(&self, bytes: &[u8]) -> Result<Digest> {
        let digest = Digest::of(bytes);
        if self.get(digest).is_err() {
            self.write(digest, bytes)?;
        }
        Ok(digest)
    }

    fn write(&self, digest: Digest, bytes: &[u8]) -> Result<()> {
        write_whole(&self.path(digest), bytes)?;
        self.added_bytes
            .fetch_add(bytes.len() as u64, Ordering::Relaxed);
        Ok(())
    }

    /// An object's bytes, checked against its name.
    pub fn get(&self, digest: Digest) -> Result<Vec<u8>> {
        let bytes = fs::read(self.path(digest)).context("Beckon's saved copy is missing")?;
        ensure!(
            Digest::of(&bytes) == digest,
            "Beckon's saved copy is damaged"
        );
        Ok(bytes)
    }

    /// Returns once these objects would survive a power cut.
    pub fn flush(&self, digests: &[Digest]) -> io::Result<()> {
        let folder = File::open(&self.folder)?;
        if digests.len() > MAX_SINGLE_FLUSHES {
            return flush_disk(&folder);
        }
        for digest in digests {
            File::open(self.path(*digest))?.sync_all()?;
        }
        folder.sync_all()
    }

    /// How much has been written since the server started.
    pub fn added_bytes(&self) -> u64 {
        self.added_bytes.load(Ordering::Relaxed)
    }

    /// Every object's file, and any that a killed server left half written.
    pub fn files(&self) -> Vec<PathBuf> {
        files_in(&self.folder)
    }
}

#[cfg(target_os = "linux")]
fn flush_disk(folder: &File) -> io::Result<()> {
    Ok(rustix::fs::syncfs(folder)?)
}

#[cfg(not(target_os = "linux"))]
fn flush_disk(folder: &File) -> io::Result<()> {
    rustix::fs::sync();
    folder.sync_all()
}

/// What a folder of the store holds. One that is not there holds nothing.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).collect()
}

/// Writes a private file, which is then either whole or as it was.
pub fn write_whole(path: &Path, bytes: &[u8]) -> Result<()> {
    write_beside(path, bytes)
        .and_then(|file| Ok(file.persist(path)?))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(())
}

/// As [`write_whole`], and the file is on the disk when this returns.
pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let file = write_beside(path, bytes)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(path.parent().unwrap_or(path))?.sync_all()
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn write_beside(path: &Path, bytes: &[u8]) -> io::Result<tempfile::NamedTempFile> {
    let folder = path.parent().unwrap_or(path);
    let mut file = tempfile::NamedTempFile::new_in(folder).or_else(|_| {
        fs::create_dir_all(folder)?;
        tempfile::NamedTempFile::new_in(folder)
    })?;
    file.write_all(bytes)?;
    Ok(file)
}
