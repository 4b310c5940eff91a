//! Waiting for a file to change, on one watcher shared by the whole process.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
};

use notify::{
    Config, EventKind, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher, event::ModifyKind,
};
use parking_lot::Mutex;
use tokio::sync::Notify;

/// Watches a file, or a folder and the entries directly in it. Neither it nor its parents need exist yet.
pub struct Watch {
    subscriber: Arc<Subscriber>,
    /// The nearest folder that exists, which is what the system really watches.
    folder: Option<PathBuf>,
}

struct Subscriber {
    target: PathBuf,
    changed: Notify,
    /// The target or one of its parents came or went, so another folder may need watching.
    moved: AtomicBool,
}

struct Folders {
    watcher: notify::Result<RecommendedWatcher>,
    users: HashMap<PathBuf, usize>,
}

// Two locks, because adding a watch waits for the thread that calls `dispatch`.
static SUBSCRIBERS: Mutex<Vec<Arc<Subscriber>>> = Mutex::new(Vec::new());
static FOLDERS: LazyLock<Mutex<Folders>> = LazyLock::new(|| {
    // Without the mask, reading a file would count as news of it.
    let config = Config::default().with_event_kinds(EventKindMask::CORE);
    Mutex::new(Folders {
        watcher: RecommendedWatcher::new(dispatch, config),
        users: HashMap::new(),
    })
});

impl Watch {
    pub fn new(path: impl AsRef<Path>) -> Self {
        let subscriber = Arc::new(Subscriber {
            target: resolve(path.as_ref()),
            changed: Notify::new(),
            moved: false.into(),
        });
        SUBSCRIBERS.lock().push(subscriber.clone());
        let mut watch = Self {
            subscriber,
            folder: None,
        };
        watch.arm();
        watch
    }

    /// Returns when there may have been a change since the last return. Cancelling it loses nothing.
    pub async fn changed(&mut self) {
        self.subscriber.changed.notified().await;
        if self.subscriber.moved.swap(false, Ordering::SeqCst) {
            self.arm();
        }
    }

    /// Makes the next [`Watch::changed`] return at once.
    pub fn wake(&self) {
        self.subscriber.changed.notify_one();
    }

    fn arm(&mut self) {
        let nearest = || {
            self.subscriber
                .target
                .ancestors()
                .find(|path| path.is_dir())
                .map(Path::to_owned)
        };
        let mut folders = FOLDERS.lock();
        while let Some(folder) = nearest() {
            folders.add(&folder);
            if let Some(previous) = self.folder.replace(folder) {
                folders.release(&previous);
            }
            // A deeper folder may have been made before the watch was in place.
            if self.folder == nearest() {
                break;
            }
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        SUBSCRIBERS
            .lock()
            .retain(|other| !Arc::ptr_eq(other, &self.subscriber));
        if let Some(folder) = &self.folder {
            FOLDERS.lock().release(folder);
        }
    }
}

impl Folders {
    fn add(&mut self, folder: &Path) {
        *self.users.entry(folder.to_owned()).or_default() += 1;
        // Also when it has users already: the folder may have been deleted and made again.
        let result = match &mut self.watcher {
            Ok(watcher) => watcher
                .watch(folder, RecursiveMode::NonRecursive)
                .map_err(|error| error.to_string()),
            Err(error) => Err(error.to_string()),
        };
        if let Err(error) = result {
            tracing::warn!("cannot watch {}: {error}", folder.display());
        }
    }

    fn release(&mut self, folder: &Path) {
        let Some(users) = self.users.get_mut(folder) else {
            return;
        };
        *users -= 1;
        if *users == 0 {
            self.users.remove(folder);
            if let Ok(watcher) = &mut self.watcher {
                // The watch of a deleted folder has gone already.
                let _ = watcher.unwatch(folder);
            }
        }
    }
}

fn dispatch(event: notify::Result<notify::Event>) {
    // After an error or an overflow, anything may have happened.
    let event = event.ok().filter(|event| !event.need_rescan());
    for subscriber in SUBSCRIBERS.lock().iter() {
        let (changed, moved) = event.as_ref().map_or((true, true), |event| {
            let on_the_way = event
                .paths
                .iter()
                .any(|path| subscriber.target.starts_with(path));
            let inside = event
                .paths
                .iter()
                .any(|path| path.parent() == Some(&subscriber.target));
            let written = matches!(
                event.kind,
                EventKind::Modify(ModifyKind::Data(_) | ModifyKind::Metadata(_))
            );
            (on_the_way || inside, on_the_way && !written)
        });
        subscriber.moved.fetch_or(moved, Ordering::SeqCst);
        if changed {
            subscriber.changed.notify_one();
        }
    }
}

/// The path with the links in its existing part resolved, so that a folder has one name.
fn resolve(path: &Path) -> PathBuf {
    path.ancestors()
        .find_map(|known| {
            Some(
                known
                    .canonicalize()
                    .ok()?
                    .join(path.strip_prefix(known).ok()?)
                    .components()
                    .collect(),
            )
        })
        .unwrap_or_else(|| path.to_owned())
}
