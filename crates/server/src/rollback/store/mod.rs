//! The snapshot store: [`Store::capture`] a folder, and [`diff`] any two of its trees.
//!
//! A snapshot lists what counts by git's rules (`rules`, `scan`), reads the files whose stamps have
//! changed (`cache`, `capture`), and stores them as objects (`objects`, `tree`). Bytes are kept as
//! they are: no filter runs, and no line end is converted.
//!
//! | In the store's folder | |
//! |---|---|
//! | `files/` | Objects: contents, trees, and the lists of what rollbacks changed |
//! | `cache/` | One file of stamps for each root |
//! | `turns/`, `rollbacks/` | Records that name those objects, in a folder for each session |
//! | `trees/` | The first release's snapshots, which are only read |

mod cache;
mod capture;
mod diff;
mod git;
mod objects;
mod parallel;
mod rules;
mod scan;
mod tree;

use std::path::{Path, PathBuf};

use anyhow::Result;
use beckon_web::ws_types::SessionId;
use parking_lot::RwLock;

use self::rules::is_private;

pub use self::{
    cache::{changed_at, root_of as cached_tree},
    capture::Snapshot,
    diff::{Difference, diff, load_differences, save_differences},
    objects::{Digest, Objects, files_in, write_durably, write_whole},
    tree::{FolderFinder, Node, Tree, USUAL_FOLDER_MODE, Unsaved, edit},
};

/// Variables that move an agent's own folder.
const AGENT_FOLDER_VARIABLES: [&str; 2] = ["CLAUDE_CONFIG_DIR", "CODEX_HOME"];

/// How much is saved.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// In one snapshot, folders included.
    pub files: usize,
    /// In one snapshot of a repository.
    pub bytes: u64,
    /// In one snapshot of any other folder, which may be a whole home.
    pub bytes_outside_git: u64,
    pub file_bytes: u64,
    /// Past this, the oldest turns go until half of it is left.
    pub store_bytes: u64,
}

const LIMITS: Limits = Limits {
    files: 250_000,
    bytes: 2_000_000_000,
    bytes_outside_git: 250_000_000,
    file_bytes: 10_000_000,
    store_bytes: 4_000_000_000,
};

/// Every snapshot of a data folder. Its methods block.
pub struct Store {
    pub folder: PathBuf,
    pub objects: Objects,
    pub limits: Limits,
    /// Pruning writes to this, and all else that uses objects reads it. So an object cannot go
    /// between being stored and being named in a record.
    pub pruning: RwLock<()>,
    /// Full paths that no snapshot enters.
    private: Vec<PathBuf>,
}

impl Store {
    /// The store of a data folder. Nothing is written until the first snapshot.
    pub fn new(home: &Path) -> Self {
        let folder = home.join("snapshots");
        let moved = AGENT_FOLDER_VARIABLES.into_iter();
        let moved = moved.filter_map(std::env::var_os).map(PathBuf::from);
        let private = moved.chain([home.to_owned()]);
        let mut private: Vec<_> = private.map(|path| real_path(&path)).collect();
        // A session can be in the data folder itself.
        private.push(real_path(home).join("snapshots"));
        Self {
            objects: Objects::new(folder.join("files")),
            folder,
            limits: LIMITS,
            pruning: RwLock::default(),
            private,
        }
    }

    /// Removes a session's records.
    pub fn forget(&self, session: &SessionId) -> Result<()> {
        for kind in ["turns", "rollbacks"] {
            let folder = self.folder.join(kind).join(session.as_str());
            if folder.exists() {
                std::fs::remove_dir_all(folder)?;
            }
        }
        Ok(())
    }

    /// Where the caches of stamps are.
    pub fn cache_folder(&self) -> PathBuf {
        self.folder.join("cache")
    }

    /// Whether this path below `root` belongs to git, to an agent or to Beckon.
    pub fn is_private(&self, root: &Path, path: &Path) -> bool {
        let whole = root.join(path);
        let holds_it = |folder: &PathBuf| whole.starts_with(folder) && !root.starts_with(folder);
        path.iter().any(is_private) || self.private.iter().any(holds_it)
    }
}

/// A path with its links followed, if it exists.
pub fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
