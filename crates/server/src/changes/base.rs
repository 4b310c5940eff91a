//! The commit that a folder is compared with, and what its files held there.

use std::{
    collections::BTreeMap,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use beckon_web::ws_types::Millis;

use crate::{
    content::git::{DIFF, Git},
    repository::Repository,
    rollback::store::{Node, Store, Unsaved},
};

const LINK_MODE: u32 = 0o120_000;
const SUBMODULE_MODE: u32 = 0o160_000;

/// The earlier side of a comparison.
pub struct Base {
    /// A commit, or before the first the empty tree.
    revision: String,
    /// When that was made.
    pub at: Millis,
    /// The branch that it was chosen by.
    pub branch: Option<String>,
}

fn open(root: &Path) -> Result<(Repository, Git<'_>)> {
    let repository = Repository::around(root).context("this folder is not a git repository")?;
    Ok((repository, Git::without_filters(root)?))
}

fn base_at(git: &Git, revision: String, branch: Option<String>) -> Base {
    let args = [
        "log",
        "-1",
        "--no-show-signature",
        "--format=%ct",
        &revision,
        "--",
    ];
    let seconds = git.line(&args).and_then(|it| it.parse::<Millis>().ok());
    Base {
        at: seconds.unwrap_or_default() * 1000,
        revision,
        branch,
    }
}

/// The commit that is checked out.
pub fn last_commit(root: &Path) -> Result<Base> {
    let (_, git) = open(root)?;
    let head = git.line(&["rev-parse", "--verify", "HEAD"]);
    let revision = head.or_else(|| git.line(&["hash-object", "-t", "tree", "/dev/null"]));
    let revision = revision.context("git cannot read this repository")?;
    Ok(base_at(&git, revision, None))
}

/// Where the branch left its base. Of the usual bases, that is the one that it left last.
pub fn of_branch(root: &Path) -> Result<Base> {
    let (repository, git) = open(root)?;
    let main_checkout = Repository::around(&repository.main_top());
    let candidates = [
        main_checkout.and_then(|it| it.branch()),
        Some("main".into()),
        Some("master".into()),
        git.line(&["symbolic-ref", "--short", "refs/remotes/origin/HEAD"]),
        Some("origin/main".into()),
        Some("origin/master".into()),
    ];
    let own = repository.branch();
    let fork = |branch: String| {
        let commit = git.line(&["merge-base", "--end-of-options", "HEAD", &branch])?;
        let ahead = git.line(&["rev-list", "--count", &format!("{commit}..HEAD"), "--"])?;
        Some((ahead.parse::<u64>().ok()?, commit, branch))
    };
    let others = candidates.into_iter().flatten();
    let forks = others
        .filter(|it| Some(it) != own.as_ref())
        .filter_map(fork);
    match forks.min_by_key(|(ahead, ..)| *ahead) {
        Some((_, commit, branch)) => Ok(base_at(&git, commit, Some(branch))),
        None => last_commit(root),
    }
}

/// The files that may differ from a base, each as it was there. Their contents are put in the store.
pub fn changed_files(
    store: &Store,
    root: &Path,
    base: &Base,
) -> Result<BTreeMap<PathBuf, Option<Node>>> {
    let git = Git::without_filters(root)?;
    let path = |bytes: &[u8]| PathBuf::from(OsStr::from_bytes(bytes));
    let untracked = git.read_all(&["ls-files", "-z", "--others", "--exclude-standard"], &[])?;
    let mut files: BTreeMap<_, _> = fields(&untracked).map(|it| (path(it), None)).collect();

    let raw = [
        "--raw",
        "-z",
        "--no-renames",
        "--no-abbrev",
        &base.revision,
        "--",
    ];
    let listing = git.read_all(&[&DIFF[..], &raw].concat(), &[])?;
    let mut blobs = Vec::new();
    for [header, name] in fields(&listing).collect::<Vec<_>>().as_chunks().0 {
        // `:OLD_MODE NEW_MODE OLD_BLOB NEW_BLOB STATUS`
        let words: Vec<_> = str::from_utf8(header)?.split([':', ' ']).collect();
        let [_, mode, _, blob, ..] = words[..] else {
            continue;
        };
        match u32::from_str_radix(mode, 8)? {
            SUBMODULE_MODE => {}
            0 => drop(files.insert(path(name), None)),
            mode => blobs.push((path(name), mode, blob)),
        }
    }

    let wanted: String = blobs.iter().map(|(.., blob)| format!("{blob}\n")).collect();
    let batch = git.read_all(&["cat-file", "--batch"], wanted.as_bytes())?;
    let mut rest = batch.as_slice();
    for (path, mode, _) in blobs {
        let node = match take_blob(&mut rest) {
            None => Node::Unsaved(Unsaved::Unreadable),
            Some(target) if mode == LINK_MODE => Node::Link(OsStr::from_bytes(target).into()),
            Some(content) if content.len() as u64 > store.limits.file_bytes => {
                let size = content.len() as u64;
                Node::Unsaved(Unsaved::Large { size, modified: 0 })
            }
            Some(content) => Node::File {
                content: store.objects.put(content)?,
                mode: mode & 0o777,
            },
        };
        files.insert(path, Some(node));
    }
    Ok(files)
}

fn fields(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|it| !it.is_empty())
}

/// Reads one reply of `cat-file --batch`: a line that ends in the size, the content, and a line end.
fn take_blob<'a>(batch: &mut &'a [u8]) -> Option<&'a [u8]> {
    let line_end = batch.iter().position(|byte| *byte == b'\n')?;
    let header = str::from_utf8(batch.split_off(..=line_end)?).ok()?;
    let size: usize = header.split_whitespace().last()?.parse().ok()?;
    batch.split_off(..=size)?.get(..size)
}
