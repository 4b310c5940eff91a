//! Small questions about files, for which a file that is missing or unreadable is simply empty.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

/// Writes a file that only the user can read.
pub fn write_private(path: &Path, contents: &[u8]) -> std::io::Result<()> {
    use std::{io::Write, os::unix::fs::OpenOptionsExt};
    let mut options = File::options();
    options.create(true).write(true).truncate(true).mode(0o600);
    options.open(path)?.write_all(contents)
}

/// What a folder holds.
pub fn entries(folder: impl AsRef<Path>) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

/// The files with this extension that are exactly `depth` folders below.
pub fn below(folder: &Path, depth: usize, extension: &str) -> Vec<PathBuf> {
    match depth {
        0 => entries(folder)
            .filter(|path| path.extension().is_some_and(|it| it == extension))
            .collect(),
        _ => entries(folder)
            .flat_map(|inner| below(&inner, depth - 1, extension))
            .collect(),
    }
}

/// When a file was last written, in milliseconds since the epoch.
pub fn modified(path: &Path) -> u64 {
    let since = fs::metadata(path)
        .and_then(|file| file.modified())
        .ok()
        .and_then(|at| at.duration_since(UNIX_EPOCH).ok());
    since.map_or(0, |since| since.as_millis() as u64)
}

/// In bytes.
pub fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}

/// A file's name without its extension.
pub fn stem(path: &Path) -> String {
    path.file_stem()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}
