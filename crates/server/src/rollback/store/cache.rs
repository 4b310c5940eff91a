//! How a folder's files looked at its last snapshot, so that only changed ones are read again.
//!
//! Each root has one cache file. Losing it costs only time.

use std::{
    collections::HashMap,
    ffi::{CStr, OsStr},
    fs::{File, Metadata},
    io::Read,
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::Path,
};

use beckon_web::ws_types::Millis;

use super::{Digest, tree::push_field};

/// A file's inode, size, and two times in seconds and nanoseconds.
const STAMP_BYTES: usize = 6 * 8;
/// A file changed this lately could change again without its times showing it.
const TOO_FRESH_MILLIS: Millis = 50;
/// Some file systems keep times only to this many milliseconds.
const COARSE_MILLIS: Millis = 2000;

/// When a file's content, name or mode last changed, at the latest.
pub fn changed_at(about: &Metadata) -> Millis {
    let whole = about.ctime().max(0) as Millis * 1000;
    match about.ctime_nsec() {
        0 => whole + COARSE_MILLIS,
        nanoseconds => whole + nanoseconds as Millis / 1_000_000,
    }
}

/// One folder's files, packed so that a folder with no change is recognised by one comparison.
pub struct Stamps {
    /// For each file its stamp, its name and a NUL.
    pub bytes: Vec<u8>,
    read_at: Millis,
}

impl Stamps {
    /// Call it before the files are looked at.
    pub fn new() -> Self {
        Self {
            bytes: Vec::new(),
            read_at: crate::now(),
        }
    }

    /// Adds a file. One that is too fresh to trust gets a stamp that will never match.
    pub fn push(&mut self, name: &OsStr, about: &Metadata) {
        let is_fresh = changed_at(about) + TOO_FRESH_MILLIS > self.read_at;
        let inode = if is_fresh {
            rand::random()
        } else {
            about.ino()
        };
        let stamp = [
            inode.to_le_bytes(),
            about.len().to_le_bytes(),
            about.ctime().to_le_bytes(),
            about.ctime_nsec().to_le_bytes(),
            about.mtime().to_le_bytes(),
            about.mtime_nsec().to_le_bytes(),
        ];
        self.bytes.extend_from_slice(stamp.as_flattened());
        push_field(&mut self.bytes, name.as_bytes());
    }
}

/// The name and the stamp of each file in [`Stamps::bytes`].
pub fn unpack(mut bytes: &[u8]) -> impl Iterator<Item = (&OsStr, &[u8])> {
    std::iter::from_fn(move || {
        let (stamp, rest) = bytes.split_at_checked(STAMP_BYTES)?;
        let name = CStr::from_bytes_until_nul(rest).ok()?.to_bytes();
        bytes = &rest[name.len() + 1..];
        Some((OsStr::from_bytes(name), stamp))
    })
}

/// One folder in a cache.
#[derive(Clone, Copy)]
pub struct Cached<'a> {
    pub files: &'a [u8],
    /// Stands for all of its entries that are not saved files. `None` if a file could not be read.
    pub others: Option<Digest>,
    pub tree: Digest,
}

/// A cache file's bytes: the root's tree, and then each folder.
pub fn encode(root: Digest, folders: &[(&Path, Cached)]) -> Vec<u8> {
    let mut bytes = root.0.to_vec();
    for (path, cached) in folders {
        bytes.extend_from_slice(&cached.tree.0);
        bytes.extend_from_slice(&cached.others.unwrap_or_default().0);
        for field in [path.as_os_str().as_bytes(), cached.files] {
            bytes.extend_from_slice(&(field.len() as u64).to_le_bytes());
            bytes.extend_from_slice(field);
        }
    }
    bytes
}

/// The tree that a cache file describes. The cache is of use only while that tree is stored.
pub fn root_of(file: &Path) -> Option<Digest> {
    let mut root = Digest::default();
    File::open(file).ok()?.read_exact(&mut root.0).ok()?;
    Some(root)
}

/// The folders in a cache file's bytes, by path, as far as they can be read.
pub fn decode(bytes: &[u8]) -> HashMap<&OsStr, Cached<'_>> {
    let mut rest = bytes.get(size_of::<Digest>()..).unwrap_or_default();
    std::iter::from_fn(|| decode_folder(&mut rest)).collect()
}

fn decode_folder<'a>(rest: &mut &'a [u8]) -> Option<(&'a OsStr, Cached<'a>)> {
    let tree = Digest(take_array(rest)?);
    let others = Some(Digest(take_array(rest)?));
    let path = OsStr::from_bytes(take_field(rest)?);
    let files = take_field(rest)?;
    let cached = Cached {
        files,
        others,
        tree,
    };
    Some((path, cached))
}

fn take_array<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn take_field<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u64::from_le_bytes(take_array(rest)?);
    rest.split_off(..usize::try_from(length).ok()?)
}
