//! Reading a session's folder. Nothing here leaves it, by `..` or by a link.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use beckon_common::files::entries;
use beckon_web::ws_types::content::{FileText, FolderEntry, Folders};

use crate::system::{resolve_folder, walk};

const MAX_FILE_BYTES: usize = 100_000;
/// How many entries one completion looks at.
const MAX_SEARCHED: usize = 50_000;
const MAX_LISTED: usize = 5_000;
const MAX_COMPLETIONS: usize = 20;

/// The folders in one, hidden ones aside.
pub fn folders(path: &str) -> Result<Folders> {
    let folder = resolve_folder(if path.is_empty() { "~" } else { path })?;
    let names = entries(&folder)
        .filter(|path| path.is_dir())
        .filter_map(|path| Some(path.file_name()?.to_str()?.to_owned()));
    let mut names: Vec<_> = names.filter(|name| !name.starts_with('.')).collect();
    names.sort_by_key(|name| name.to_lowercase());
    Ok(Folders {
        path: folder.display().to_string(),
        parent: folder.parent().map(|it| it.display().to_string()),
        names,
    })
}

/// Paths that hold the query: those whose name starts with it first, and then the shortest.
pub fn complete(root: &Path, query: &str) -> Vec<String> {
    let query = query.to_lowercase();
    let files = walk(root)
        .take(MAX_SEARCHED)
        .flatten()
        .filter(|entry| entry.file_type().is_some_and(|it| it.is_file()));
    let paths =
        files.filter_map(|entry| Some(entry.path().strip_prefix(root).ok()?.to_str()?.to_owned()));
    let mut found: Vec<_> = paths
        .filter(|path| path.to_lowercase().contains(&query))
        .collect();
    let named_so = |path: &str| {
        path.rsplit('/')
            .next()
            .is_some_and(|name| name.to_lowercase().starts_with(&query))
    };
    found.sort_by_cached_key(|path| (!named_so(path), path.len(), path.clone()));
    found.truncate(MAX_COMPLETIONS);
    found
}

/// Where a path leads, provided that it is there and is within `root`.
pub fn locate(root: &Path, path: &str) -> Result<PathBuf> {
    let real = root.join(path).canonicalize().ok();
    real.filter(|real| real.starts_with(root))
        .with_context(|| format!("there is no {path} in the session's folder"))
}

/// What a folder below `root` holds, apart from git's own.
pub fn list(root: &Path, path: &str) -> Result<Vec<FolderEntry>> {
    let folder = locate(root, path)?;
    ensure!(folder.is_dir(), "{path} is not a folder");
    let describe = |path: PathBuf| {
        Some(FolderEntry {
            name: path.file_name()?.to_str()?.to_owned(),
            is_folder: path.is_dir(),
        })
    };
    let mut found: Vec<_> = entries(&folder).take(MAX_LISTED + 1).collect();
    ensure!(
        found.len() <= MAX_LISTED,
        "this folder has more than {MAX_LISTED} entries: find a file by its name"
    );
    found.retain(|path| !path.ends_with(".git"));
    let mut listed: Vec<_> = found.into_iter().filter_map(describe).collect();
    listed.sort_by_cached_key(|it| (!it.is_folder, it.name.to_lowercase()));
    Ok(listed)
}

/// A file below `root`.
pub fn read(root: &Path, path: &str) -> Result<FileText> {
    let file = locate(root, path)?;
    ensure!(fs::metadata(&file)?.is_file(), "{path} is not a file");
    text_of(File::open(file)?, MAX_FILE_BYTES)
}

/// At most `limit` bytes as text.
pub fn text_of(source: impl Read, limit: usize) -> Result<FileText> {
    let mut bytes = Vec::new();
    source.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    let cut = bytes.len() > limit;
    let binary = bytes.contains(&0);
    bytes.truncate(if binary { 0 } else { limit });
    Ok(FileText {
        text: String::from_utf8_lossy(&bytes).into_owned(),
        cut,
        binary,
    })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn nothing_outside_the_folder_is_read_or_listed() {
        let outer = tempfile::tempdir().unwrap();
        let root = outer.path().canonicalize().unwrap().join("project");
        fs::create_dir(&root).unwrap();
        for (path, text) in [
            ("../secret.txt", "no"),
            ("a.txt", "yes"),
            ("built.txt", ""),
            (".gitignore", "built.txt"),
        ] {
            fs::write(root.join(path), text).unwrap();
        }
        symlink("../secret.txt", root.join("link.txt")).unwrap();
        symlink("..", root.join("up")).unwrap();

        assert_eq!(read(&root, "a.txt").unwrap().text, "yes");
        for path in [
            "../secret.txt",
            "link.txt",
            "up/secret.txt",
            outer.path().join("secret.txt").to_str().unwrap(),
        ] {
            assert!(read(&root, path).is_err(), "{path}");
        }
        assert_eq!(complete(&root, "TXT"), ["a.txt"]);
    }
}
