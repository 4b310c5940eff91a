//! Whose change each file is.
//!
//! From a turn's start until now, a session's snapshots cut time into spans: its turns, and the gaps
//! between them. A change belongs to its span's owner, unless another session's turn ran meanwhile
//! and changed the same file. A file that returns to an earlier state, as a rollback makes it do,
//! returns to that state's owner.

use std::{
    collections::{HashMap, HashSet},
    path::{Path, PathBuf},
};

use anyhow::Result;
use beckon_web::ws_types::{Millis, SessionId, rollback::FileOwner};

use super::{
    store::{Difference, Digest, Node, Store, diff},
    turns::{Turn, TurnMessage},
};

/// Whose a change is, with the other session that is concerned.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct ChangeOwner {
    pub kind: FileOwner,
    pub session: Option<String>,
}

impl ChangeOwner {
    /// Whether the change is taken back unless the user says otherwise.
    pub fn is_chosen(&self) -> bool {
        matches!(self.kind, FileOwner::Session | FileOwner::Unrecorded)
    }
}

impl From<FileOwner> for ChangeOwner {
    fn from(kind: FileOwner) -> Self {
        Self {
            kind,
            session: None,
        }
    }
}

/// Another session, as it is listed.
pub struct Neighbour {
    pub id: SessionId,
    /// Its agent and title.
    pub name: String,
    pub folder: PathBuf,
}

/// The time from one snapshot to the next.
pub struct Interval {
    from: Digest,
    to: Digest,
    began: Millis,
    ended: Millis,
    owner: FileOwner,
}

/// Cuts the time from a first snapshot on into spans.
pub struct Timeline {
    spans: Vec<Interval>,
    tree: Digest,
    at: Millis,
    /// Whose the time is from the last snapshot on.
    owner: FileOwner,
}

impl Timeline {
    /// `owner` has the time until the first of the turns.
    pub fn new(tree: Digest, at: Millis, owner: FileOwner) -> Self {
        Self {
            spans: Vec::new(),
            tree,
            at,
            owner,
        }
    }

    /// Adds the session's next turn.
    pub fn add(&mut self, turn: &Turn) {
        self.reach(turn.start_tree(), turn.began, FileOwner::Session);
        if turn.first_seen.is_some() {
            self.owner = FileOwner::Uncertain;
            self.reach(turn.first_seen, turn.began + 1, FileOwner::Session);
        }
        match &turn.end {
            Some(end) if end.was_seen => self.reach(end.tree, end.at, FileOwner::BetweenTurns),
            Some(end) => self.reach(end.tree, end.at, FileOwner::Uncertain),
            None => {}
        }
    }

    /// The spans until the files were as `tree`.
    pub fn until(mut self, tree: Digest, at: Millis) -> Vec<Interval> {
        self.reach(Some(tree), at, FileOwner::Uncertain);
        self.spans
    }

    /// With a snapshot missing, a turn and a gap cannot be told apart.
    fn reach(&mut self, tree: Option<Digest>, at: Millis, next_owner: FileOwner) {
        let Some(tree) = tree else {
            self.owner = FileOwner::Uncertain;
            return;
        };
        self.spans.push(Interval {
            from: self.tree,
            to: tree,
            began: self.at,
            ended: at,
            owner: self.owner,
        });
        self.tree = tree;
        self.at = at;
        self.owner = next_owner;
    }
}

/// A turn of another session, in a folder that has files in common with this one's.
struct OtherTurn {
    session: Option<String>,
    root: PathBuf,
    began: Millis,
    ended: Millis,
    /// Full paths. `None` if it is still running, or lacks a snapshot.
    changed: Option<HashSet<PathBuf>>,
}

impl OtherTurn {
    fn may_have_changed(&self, path: &Path, span: &Interval) -> bool {
        let has_path = match &self.changed {
            Some(changed) => changed.contains(path),
            None => path.starts_with(&self.root),
        };
        has_path && self.began < span.ended && span.began < self.ended
    }
}

/// The owner of each state that a file has been in since the first span began.
pub struct Owners {
    states: HashMap<PathBuf, HashMap<Option<Node>, ChangeOwner>>,
    /// The checkouts below the root in which other sessions work, and those sessions' names.
    worktrees: Vec<(PathBuf, String)>,
}

impl Owners {
    /// Follows each file through a session's spans.
    pub fn find(
        store: &Store,
        session: &SessionId,
        root: &Path,
        spans: &[Interval],
        neighbours: &[Neighbour],
    ) -> Result<Self> {
        let since = spans.first().map_or(0, |span| span.began);
        let others = other_turns(store, session, root, since, neighbours);
        let mut owners = Self {
            states: HashMap::new(),
            worktrees: worktrees(root, neighbours),
        };
        for span in spans {
            for difference in diff(&store.objects, Some(span.from), Some(span.to))? {
                let path = root.join(&difference.path);
                let other = others.iter().find(|it| it.may_have_changed(&path, span));
                owners.add(difference, owner_in(span, other));
            }
        }
        Ok(owners)
    }

    fn add(&mut self, difference: Difference, owner: ChangeOwner) {
        let was_unsaved = difference.from.as_ref().and_then(Node::unsaved).is_some();
        let states = self.states.entry(difference.path).or_default();
        if states.is_empty() {
            states.insert(difference.from.clone(), ChangeOwner::default());
        }
        let so_far = match states.get(&difference.from) {
            Some(so_far) if !was_unsaved => so_far.clone(),
            _ => FileOwner::Uncertain.into(),
        };
        states.entry(difference.to).or_insert(so_far.max(owner));
    }

    /// Whose doing it is that a path holds this now.
    pub fn of(&self, path: &Path, now: &Option<Node>) -> ChangeOwner {
        let mut worktrees = self.worktrees.iter();
        if let Some((_, name)) = worktrees.find(|(folder, _)| path.starts_with(folder)) {
            return ChangeOwner {
                kind: FileOwner::OtherSession,
                session: Some(name.clone()),
            };
        }
        let known = self.states.get(path).and_then(|states| states.get(now));
        known.cloned().unwrap_or(FileOwner::Uncertain.into())
    }
}

fn owner_in(span: &Interval, other: Option<&OtherTurn>) -> ChangeOwner {
    let Some(other) = other else {
        return span.owner.into();
    };
    let kind = match span.owner {
        FileOwner::BetweenTurns if other.changed.is_some() => FileOwner::OtherSession,
        _ => FileOwner::Uncertain,
    };
    ChangeOwner {
        kind,
        session: other.session.clone(),
    }
}

fn other_turns(
    store: &Store,
    session: &SessionId,
    root: &Path,
    since: Millis,
    neighbours: &[Neighbour],
) -> Vec<OtherTurn> {
    let mut found = Vec::new();
    for id in store.sessions_with_turns() {
        if id == *session {
            continue;
        }
        let neighbour = neighbours.iter().find(|it| it.id == id);
        let turns = store.turns(&id).newest_first();
        for turn in turns.filter(|turn| matches!(turn.message, TurnMessage::Shown(_))) {
            let ended = turn.end.as_ref().map_or(Millis::MAX, |end| end.at);
            if ended < since {
                break;
            }
            let place = &turn.place;
            if !place.read_only && share_files(&place.root, root) {
                found.push(OtherTurn {
                    session: neighbour.map(|it| it.name.clone()),
                    root: place.root.clone(),
                    began: turn.began,
                    ended,
                    changed: changed_by(store, &turn),
                });
            }
        }
    }
    found
}

fn changed_by(store: &Store, turn: &Turn) -> Option<HashSet<PathBuf>> {
    let start = turn.start_tree()?;
    let end = turn.end_tree()?;
    let differences = diff(&store.objects, Some(start), Some(end)).ok()?;
    let paths = differences.iter().map(|it| turn.place.root.join(&it.path));
    Some(paths.collect())
}

fn worktrees(root: &Path, neighbours: &[Neighbour]) -> Vec<(PathBuf, String)> {
    let checkout = |neighbour: &Neighbour| {
        let below = neighbour.folder.strip_prefix(root).ok()?;
        let mut folders = below.ancestors().filter(|it| *it != Path::new(""));
        let top = folders.find(|folder| root.join(folder).join(".git").is_file())?;
        Some((top.to_owned(), neighbour.name.clone()))
    };
    neighbours.iter().filter_map(checkout).collect()
}

/// Whether one folder is, or is in, the other.
pub fn share_files(one: &Path, other: &Path) -> bool {
    one.starts_with(other) || other.starts_with(one)
}
