//! The plan for returning a folder to the start of a turn.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use anyhow::{Context, Result, anyhow, ensure};
use beckon_web::ws_types::{ItemId, Millis, SessionId, rollback::FileOwner};

use super::{
    owners::{Neighbour, Owners, Timeline},
    plan::FolderPlan,
    released,
    store::{Difference, Digest, Node, Snapshot, Store, Unsaved, diff, real_path},
    turns::{FILE_CLOCK_LAG, Turn, TurnMessage},
};

/// A message to go back to.
pub struct Point {
    pub session: SessionId,
    pub message: ItemId,
    /// When the agent took it.
    pub at: Millis,
    /// Where the session works now.
    pub folder: PathBuf,
    /// The session in which the first release took the message's snapshot, if it did. That release
    /// gave a conversation a new session at each resume.
    pub released_in: Option<SessionId>,
}

/// The snapshot to return to.
struct Target {
    root: PathBuf,
    snapshot: Snapshot,
    at: Millis,
    /// The session's turns from there on, oldest first.
    turns: Vec<Turn>,
    is_released: bool,
    is_late: bool,
}

/// Never fails, since the conversation can go back even where no file can.
pub fn plan(store: &Store, point: &Point, neighbours: &[Neighbour]) -> FolderPlan {
    try_plan(store, point, neighbours)
        .unwrap_or_else(|error| FolderPlan::empty(format!("{error:#}")))
}

fn try_plan(store: &Store, point: &Point, neighbours: &[Neighbour]) -> Result<FolderPlan> {
    let target = find_target(store, point)?;
    let root = &target.root;
    check_root(root)?;
    let then = &target.snapshot;
    let now = store.capture(root, Some(then.tree))?;

    let first_owner = match target.is_released {
        true => FileOwner::Unrecorded,
        false => FileOwner::Session,
    };
    let mut timeline = Timeline::new(then.tree, target.at, first_owner);
    for turn in target.turns.iter().filter(|it| it.place.root == *root) {
        timeline.add(turn);
    }
    let spans = timeline.until(now.tree, crate::now());
    let owners = Owners::find(store, &point.session, root, &spans, neighbours)?;

    let mut differences = diff(&store.objects, Some(now.tree), Some(then.tree))?;
    if target.is_released {
        released::keep_known(&mut differences);
    }
    let is_root_gone = now.mode.is_none();
    let sources = Sources::new(&differences);
    let mut plan = FolderPlan::new(root, then.mode, differences, |change| {
        let mut owner = owners.of(&change.path, &change.from);
        if is_root_gone && !owner.is_chosen() {
            // Bringing back a folder that has gone altogether overwrites nothing.
            owner = FileOwner::Unrecorded.into();
        }
        if owner.is_chosen() && sources.may_be_only_copy(root, change, target.at) {
            owner = FileOwner::OnlyCopy.into();
        }
        owner
    });
    for (path, why) in &now.left_out {
        plan.leave(&Difference {
            path: path.clone(),
            from: Some(Node::Unsaved(*why)),
            to: None,
        });
    }
    plan.warnings = warnings(&target, &now, &point.folder);
    Ok(plan)
}

/// Refuses a folder whose path now leads somewhere else.
pub fn check_root(root: &Path) -> Result<()> {
    let real = real_path(root);
    ensure!(
        real == root,
        "{} now leads to {}",
        root.display(),
        real.display()
    );
    Ok(())
}

fn find_target(store: &Store, point: &Point) -> Result<Target> {
    let wanted = TurnMessage::Shown(point.message.clone());
    let mut turns = Vec::new();
    let mut own = None;
    for turn in store.turns(&point.session).newest_first() {
        let is_wanted = turn.message == wanted;
        if matches!(turn.message, TurnMessage::Shown(_)) {
            turns.push(turn.clone());
        }
        if is_wanted {
            own = Some(turn);
            break;
        }
    }
    turns.reverse();
    if let Some(session) = &point.released_in {
        let root = real_path(&point.folder);
        let snapshot = released::import(store, &root, session, point.message.as_str())?;
        turns.retain(|turn| turn.message != wanted && turn.began >= point.at);
        return Ok(Target {
            root,
            snapshot,
            at: point.at,
            turns,
            is_released: true,
            is_late: false,
        });
    }
    let own = own.context("Beckon has no snapshot from then")?;
    Ok(Target {
        root: own.place.root,
        snapshot: own.start.map_err(|why| anyhow!(why))?,
        at: own.began,
        turns,
        is_released: false,
        is_late: own.first_seen.is_some(),
    })
}

fn warnings(target: &Target, now: &Snapshot, folder: &Path) -> Vec<String> {
    let mut warnings = Vec::new();
    let root = target.root.display();
    if now.mode.is_none() {
        warnings.push(format!("The folder {root} is gone, and is made again."));
    }
    if real_path(folder) != target.root {
        warnings.push(format!(
            "These are the files of {root}, where the session worked then."
        ));
    }
    if let (Some(then), Some(now)) = (&target.snapshot.branch, &now.branch)
        && then != now
    {
        warnings.push(format!(
            "The branch has changed from {then} to {now}. Only files go back, so you stay on {now}."
        ));
    }
    if target.is_late {
        let late =
            "Files had changed before Beckon saw this turn begin, so its first changes may stay.";
        warnings.push(late.into());
    }
    warnings
}

/// What has gone since the snapshot, and so could have been moved to a new name.
struct Sources {
    saved: HashSet<Digest>,
    has_unsaved: bool,
    unsaved_sizes: HashSet<u64>,
}

impl Sources {
    fn new(differences: &[Difference]) -> Self {
        let gone = differences.iter().filter(|it| it.from.is_none());
        let gone: Vec<_> = gone.filter_map(|it| it.to.as_ref()).collect();
        let unsaved = gone.iter().filter_map(|node| node.unsaved());
        let size = |why| match why {
            Unsaved::Ignored { size } => size.filter(|size| *size > 0),
            _ => None,
        };
        Self {
            saved: gone.iter().filter_map(|node| node.content()).collect(),
            has_unsaved: unsaved.clone().any(|why| why != Unsaved::Special),
            unsaved_sizes: unsaved.filter_map(size).collect(),
        }
    }

    /// Whether a file that would be lost seems to have come from one that no snapshot holds: it has
    /// the size of an ignored file that has gone, or it is older than the snapshot that lacks it.
    fn may_be_only_copy(&self, root: &Path, change: &Difference, snapshot_at: Millis) -> bool {
        let Some(content) = change.from.as_ref().and_then(Node::content) else {
            return false;
        };
        if self.saved.contains(&content) {
            return false;
        }
        let Ok(about) = root.join(&change.path).symlink_metadata() else {
            return false;
        };
        let born = about.created().or_else(|_| about.modified()).ok();
        let born = born.and_then(|born| born.duration_since(UNIX_EPOCH).ok());
        // A time in whole seconds is too coarse to tell.
        let is_older = born.is_some_and(|born| {
            let lag = if born.subsec_nanos() == 0 {
                2000
            } else {
                2 * FILE_CLOCK_LAG
            };
            born.as_millis() as Millis + lag < snapshot_at
        });
        // A saved file that was renamed and then edited is as old.
        let could_be_renamed = !self.saved.is_empty() && !self.has_unsaved;
        self.unsaved_sizes.contains(&about.len())
            || (change.to.is_none() && is_older && !could_be_renamed)
    }
}
