//! The first release's snapshots, which are read where they are and never changed.
//!
//! Each is a JSON file in `trees/` with every path of the folder. Its contents are objects already.
//! It knows nothing of folders, or of names that are not UTF-8. Each session had one more, named
//! `undo`, of the whole folder before its last rollback.

use std::{
    collections::{BTreeMap, HashSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use anyhow::{Context, Result, anyhow};
use beckon_web::ws_types::{ItemId, Millis, SessionId, rollback::FileOwner};
use serde::Deserialize;

use super::{
    plan::FolderPlan,
    store::{
        Difference, Digest, Node, Snapshot, Store, USUAL_FOLDER_MODE, Unsaved, diff, edit, files_in,
    },
};

/// The `rollbackId` of a session's last rollback under the release.
pub const ROLLBACK_ID: &str = "first-release";
const UNDO: &str = "undo";

#[derive(Deserialize)]
enum ReleasedNode {
    File { hash: Digest, mode: u32 },
    Link(PathBuf),
    Large { size: u64, modified: i64 },
    Ignored,
}

/// The nodes by path, or why the release took no snapshot.
type ReleasedTree = Result<BTreeMap<PathBuf, ReleasedNode>, String>;

fn tree_file(store: &Store, session: &SessionId, name: &str) -> PathBuf {
    let digest = Digest::of(format!("{session}/{name}").as_bytes());
    store.folder.join("trees").join(format!("{digest}.json"))
}

fn read(file: &Path) -> Result<ReleasedTree> {
    let bytes = fs::read(file).context("Beckon has no snapshot from then")?;
    serde_json::from_slice(&bytes).context("the snapshot from then is damaged")
}

/// Whether the release took a snapshot for this message in this session, or noted why it could not.
pub fn has_snapshot(store: &Store, session: &SessionId, message: &ItemId) -> bool {
    tree_file(store, session, message.as_str()).exists()
}

/// The release's snapshot of this name, as a tree of the store.
pub fn import(store: &Store, root: &Path, session: &SessionId, name: &str) -> Result<Snapshot> {
    let released = read(&tree_file(store, session, name))?.map_err(|why| anyhow!(why))?;
    let mut nodes = BTreeMap::new();
    for (path, node) in &released {
        let private = path.ancestors().take_while(|it| store.is_private(root, it));
        let (path, node) = match private.last() {
            Some(private) => (private, Node::Unsaved(Unsaved::Private)),
            None => (path.as_path(), convert(node, &root.join(path))),
        };
        nodes.insert(path, Some(node));
        // A folder that is still there keeps the mode that it has.
        for folder in path.ancestors().skip(1) {
            if folder == Path::new("") || nodes.contains_key(folder) {
                break;
            }
            let about = root.join(folder).symlink_metadata().ok();
            let mode = about.filter(|it| it.is_dir()).map(|it| it.mode() & 0o7777);
            let mode = mode.unwrap_or(USUAL_FOLDER_MODE);
            nodes.insert(folder, Some(Node::bare_folder(mode)));
        }
    }
    Ok(Snapshot {
        tree: edit(&store.objects, None, &Vec::from_iter(nodes))?,
        mode: None,
        branch: None,
        left_out: Vec::new(),
    })
}

fn convert(node: &ReleasedNode, path: &Path) -> Node {
    match *node {
        ReleasedNode::File { hash, mode } => Node::File {
            content: hash,
            mode,
        },
        ReleasedNode::Link(ref target) => Node::Link(target.clone()),
        ReleasedNode::Large { size, modified } => Node::Unsaved(Unsaved::Large { size, modified }),
        ReleasedNode::Ignored => {
            // With no size recorded, one that is still there counts as unchanged.
            let about = path.symlink_metadata().ok().filter(|it| it.is_file());
            let size = about.map(|about| about.len());
            Node::Unsaved(Unsaved::Ignored { size })
        }
    }
}

/// Drops what only seems new because the release could not record it.
pub fn keep_known(differences: &mut Vec<Difference>) {
    differences.retain(|it| it.path.to_str().is_some());
    let files = differences.iter().filter(|it| !it.is_folder());
    let folders = files.flat_map(|it| it.path.ancestors().skip(1));
    let folders: HashSet<_> = folders.map(Path::to_owned).collect();
    differences.retain(|it| !it.is_folder() || folders.contains(&it.path));
}

/// When the release last rolled this session back, if it did.
pub fn rolled_back_at(store: &Store, session: &SessionId) -> Option<Millis> {
    modified_at(&tree_file(store, session, UNDO))
}

fn modified_at(path: &Path) -> Option<Millis> {
    let modified = path.symlink_metadata().ok()?.modified().ok()?;
    Some(modified.duration_since(UNIX_EPOCH).ok()?.as_millis() as Millis)
}

/// The plan for undoing the release's last rollback of a session, which went back to one of `points`.
///
/// The release did not record which files it changed. They are the ones that are now as one of those
/// snapshots has them, or are older than the saved state, which is how an undo of its own left them.
pub fn plan_undo(
    store: &Store,
    root: &Path,
    session: &SessionId,
    points: &[ItemId],
) -> Result<FolderPlan> {
    let saved_at = rolled_back_at(store, session);
    let saved = import(store, root, session, UNDO)?;
    let now = store.capture(root, Some(saved.tree))?.tree;
    let mut written = HashSet::new();
    for point in points {
        if let Ok(target) = import(store, root, session, point.as_str()) {
            let differences = diff(&store.objects, Some(saved.tree), Some(target.tree))?;
            written.extend(differences.into_iter().map(|it| (it.path, it.to)));
        }
    }
    let mut differences = diff(&store.objects, Some(now), Some(saved.tree))?;
    keep_known(&mut differences);
    Ok(FolderPlan::new(root, None, differences, |change| {
        let is_older = modified_at(&root.join(&change.path)) <= saved_at;
        if written.contains(&(change.path.clone(), change.from.clone())) {
            FileOwner::Session.into()
        } else if change.from.is_none() || is_older {
            FileOwner::Unrecorded.into()
        } else {
            FileOwner::SinceRollback.into()
        }
    }))
}

/// The content of every file in any of the release's snapshots.
pub fn contents(store: &Store) -> HashSet<Digest> {
    let files = files_in(&store.folder.join("trees"));
    let trees = files.iter().filter_map(|file| read(file).ok()?.ok());
    let content = |node| match node {
        ReleasedNode::File { hash, .. } => Some(hash),
        _ => None,
    };
    trees
        .flat_map(BTreeMap::into_values)
        .filter_map(content)
        .collect()
}
