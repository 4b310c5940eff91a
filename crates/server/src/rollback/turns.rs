//! Each turn's snapshots: one of its start, and one of its end.
//!
//! Beckon takes a snapshot before it sends a message, and that becomes the start of the turn when
//! the message shows in the chat. A message typed in the terminal, and the end of any turn, are heard
//! of only afterwards. The files' own times then say which changes came after that moment.

use std::{
    collections::HashSet,
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use beckon_common::squeeze;
use beckon_web::ws_types::{ItemId, Millis, SessionId};
use serde::{Deserialize, Serialize};

use super::store::{
    Difference, Digest, Node, Snapshot, Store, Unsaved, changed_at, diff, edit, files_in,
    write_whole,
};

/// A file's times come from a clock that can be this far behind.
pub const FILE_CLOCK_LAG: Millis = 10;
/// A message that shows later than this after its snapshot is not the one that it was taken for.
const MAX_SEND_MILLIS: Millis = 60_000;

/// One turn of a session. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// Its place among the session's turns.
    pub number: u64,
    pub message: TurnMessage,
    #[serde(flatten)]
    pub place: TurnFolder,
    pub began: Millis,
    /// The files before it, or why there is no snapshot.
    pub start: Result<Snapshot, String>,
    /// The files as they were first seen, if some had changed since the message by then.
    pub first_seen: Option<Digest>,
    pub end: Option<End>,
}

/// Where a turn works. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TurnFolder {
    pub root: PathBuf,
    /// The session's mode lets it write nothing.
    pub read_only: bool,
}

/// The message that begins a turn. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TurnMessage {
    /// Beckon is sending one with this text, which has not shown yet.
    Sending(Digest),
    Shown(ItemId),
}

/// How a turn left the files. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct End {
    pub at: Millis,
    /// `None` if no snapshot could be taken.
    pub tree: Option<Digest>,
    /// If not, the turn may have gone on past `at`.
    pub was_seen: bool,
}

/// What is known of when a turn ended.
#[derive(Clone, Copy, Debug)]
pub enum TurnEnd {
    At(Millis),
    NotBefore(Millis),
}

impl Turn {
    /// Whether it has begun and has no end yet.
    pub fn is_open(&self) -> bool {
        matches!(self.message, TurnMessage::Shown(_)) && self.end.is_none()
    }

    /// The tree of its start.
    pub fn start_tree(&self) -> Option<Digest> {
        self.start.as_ref().ok().map(|start| start.tree)
    }

    /// The tree of its end.
    pub fn end_tree(&self) -> Option<Digest> {
        self.end.as_ref()?.tree
    }

    /// Every tree that it needs.
    pub fn trees(&self) -> impl Iterator<Item = Digest> {
        let trees = [self.start_tree(), self.first_seen, self.end_tree()];
        trees.into_iter().flatten()
    }

    /// The newest tree that it has from before a moment.
    fn tree_before(&self, moment: Millis) -> Option<Digest> {
        let end = self.end.as_ref().filter(|end| end.at <= moment);
        let start = self.start_tree().filter(|_| self.began <= moment);
        end.and_then(|end| end.tree).or(start)
    }
}

/// One session's turns.
pub struct Turns<'a> {
    store: &'a Store,
    folder: PathBuf,
}

impl Store {
    /// The turns of one session.
    pub fn turns(&self, session: &SessionId) -> Turns<'_> {
        Turns {
            store: self,
            folder: self.folder.join("turns").join(session.as_str()),
        }
    }

    /// The sessions that have turns.
    pub fn sessions_with_turns(&self) -> Vec<SessionId> {
        let folders = files_in(&self.folder.join("turns"));
        let name = |folder: &PathBuf| Some(folder.file_name()?.to_str()?.into());
        folders.iter().filter_map(name).collect()
    }
}

impl Turns<'_> {
    /// A record that cannot be read is passed over.
    pub fn newest_first(&self) -> impl Iterator<Item = Turn> + use<> {
        let mut files = files_in(&self.folder);
        files.retain(|file| file.extension().is_some_and(|it| it == "json"));
        files.sort();
        let read = |file: PathBuf| serde_json::from_slice(&fs::read(file).ok()?).ok();
        files.into_iter().rev().filter_map(read)
    }

    /// The newest turn, if it has begun and has no end yet.
    pub fn open(&self) -> Option<Turn> {
        self.newest_first().next().filter(Turn::is_open)
    }

    /// Forgets a turn.
    pub fn remove(&self, turn: &Turn) -> Result<()> {
        fs::remove_file(self.file(turn))?;
        // It goes only if that was the last.
        let _ = fs::remove_dir(&self.folder);
        Ok(())
    }

    fn file(&self, turn: &Turn) -> PathBuf {
        self.folder.join(format!("{:08}.json", turn.number))
    }

    fn save(&self, turn: &Turn) -> Result<()> {
        write_whole(&self.file(turn), &serde_json::to_vec(turn)?)
    }

    /// A message that never showed gives up its place.
    fn next_number(&self) -> u64 {
        match self.newest_first().next() {
            Some(last) if matches!(last.message, TurnMessage::Sending(_)) => last.number,
            Some(last) => last.number + 1,
            None => 0,
        }
    }

    /// Takes the snapshot for a message that is about to be sent.
    pub fn prepare(&self, place: TurnFolder, text: &str) -> Result<()> {
        let start = self.store.capture(&place.root, None);
        self.save(&Turn {
            number: self.next_number(),
            message: TurnMessage::Sending(text_digest(text)),
            place,
            began: crate::now(),
            start: start.map_err(|error| format!("{error:#}")),
            first_seen: None,
            end: None,
        })
    }

    /// Begins the turn of a message that the agent took at `at`, and ends any that was still open.
    pub fn begin(&self, place: TurnFolder, message: ItemId, text: &str, at: Millis) -> Result<()> {
        let message = TurnMessage::Shown(message);
        // A resumed agent reports its old messages again.
        let mut not_older = self.newest_first().take_while(|turn| {
            let ended = turn.end.as_ref().map_or(Millis::MAX, |end| end.at);
            ended.saturating_add(MAX_SEND_MILLIS) >= at
        });
        if not_older.any(|turn| turn.message == message) {
            return Ok(());
        }
        match self.newest_first().next() {
            Some(last)
                if last.message == TurnMessage::Sending(text_digest(text))
                    && (last.began..last.began + MAX_SEND_MILLIS).contains(&at) =>
            {
                return self.save(&Turn { message, ..last });
            }
            // No snapshot taken now could say how the files were before a turn that came after it.
            Some(last) if matches!(last.message, TurnMessage::Shown(_)) && at < last.began => {
                return Ok(());
            }
            Some(last) if last.is_open() => self.close(last, TurnEnd::At(at), Removals::Doubted)?,
            _ => {}
        }
        let earlier = self
            .newest_first()
            .take_while(|turn| turn.place.root == place.root)
            .find_map(|turn| turn.tree_before(at));
        let (start, first_seen) = match self.late_start(&place.root, earlier, at) {
            Ok((start, first_seen)) => (Ok(start), first_seen),
            Err(error) => (Err(format!("{error:#}")), None),
        };
        self.save(&Turn {
            number: self.next_number(),
            message,
            place,
            began: at,
            start,
            first_seen,
            end: None,
        })
    }

    /// The start of a turn that is already running, and the tree that was seen if that differs.
    ///
    /// What has changed since the message is taken from the `earlier` tree. With none, it is unknown.
    fn late_start(
        &self,
        root: &Path,
        earlier: Option<Digest>,
        at: Millis,
    ) -> Result<(Snapshot, Option<Digest>)> {
        let objects = &self.store.objects;
        let seen = self.store.capture(root, None)?;
        let differences = diff(objects, earlier, Some(seen.tree))?;
        let mut late = changed_since(root, &differences, at, Removals::Doubted);
        late.retain(|it| it.is_saved());
        let is_root_late = earlier.is_none() && is_changed_since(root, at);
        if late.is_empty() && !is_root_late {
            return Ok((seen, None));
        }
        let edits: Vec<_> = match earlier {
            Some(_) => late.iter().map(|it| (&*it.path, it.from.clone())).collect(),
            None => late
                .iter()
                .filter(|it| !it.is_folder())
                .map(|it| (&*it.path, Some(Node::Unsaved(Unsaved::Late))))
                .collect(),
        };
        let first_seen = seen.tree;
        let tree = edit(objects, Some(first_seen), &edits)?;
        Ok((Snapshot { tree, ..seen }, Some(first_seen)))
    }

    /// Ends a turn that is open.
    pub fn end(&self, turn: Turn, ending: TurnEnd) -> Result<()> {
        self.close(turn, ending, Removals::Trusted)
    }

    fn close(&self, mut turn: Turn, ending: TurnEnd, removals: Removals) -> Result<()> {
        let (TurnEnd::At(at) | TurnEnd::NotBefore(at)) = ending;
        let tree = self.tree_at(&turn, at, removals);
        let tree =
            tree.inspect_err(|error| tracing::warn!("no snapshot of a turn's end: {error:#}"));
        turn.end = Some(End {
            at,
            tree: tree.ok(),
            was_seen: matches!(ending, TurnEnd::At(_)),
        });
        self.save(&turn)
    }

    /// The files now, but what has changed since `at` is as it was at the turn's start.
    fn tree_at(&self, turn: &Turn, at: Millis, removals: Removals) -> Result<Digest> {
        let objects = &self.store.objects;
        let start = turn.start_tree();
        let now = self.store.capture(&turn.place.root, start)?.tree;
        if start.is_none() {
            return Ok(now);
        }
        let differences = diff(objects, start, Some(now))?;
        let late = changed_since(&turn.place.root, &differences, at, removals);
        if late.is_empty() {
            return Ok(now);
        }
        let edits: Vec<_> = late.iter().map(|it| (&*it.path, it.from.clone())).collect();
        edit(objects, Some(now), &edits)
    }
}

/// A removal leaves only its folder's time, which a new file beside it would set too.
#[derive(Clone, Copy, PartialEq)]
enum Removals {
    /// With such a file, the removal counts as earlier. At worst a file is then brought back.
    Trusted,
    Doubted,
}

/// The differences that may have come about at or after a moment.
fn changed_since<'a>(
    root: &Path,
    differences: &'a [Difference],
    moment: Millis,
    removals: Removals,
) -> Vec<&'a Difference> {
    let (present, removed): (Vec<_>, Vec<_>) = differences.iter().partition(|it| it.to.is_some());
    let (mut late, early): (Vec<_>, Vec<_>) = present
        .into_iter()
        .partition(|it| is_changed_since(&root.join(&it.path), moment));
    // A folder's time also moves with what is put in it.
    let early_folders = early.iter().flat_map(|it| it.path.ancestors().skip(1));
    let early_folders: HashSet<_> = early_folders.collect();
    late.retain(|it| !early_folders.contains(it.path.as_path()));
    let explained: HashSet<_> = late.iter().filter_map(|it| it.path.parent()).collect();
    for removal in removed {
        let mut folders = removal.path.ancestors().skip(1);
        let is_late = match folders.find(|folder| root.join(folder).is_dir()) {
            Some(folder) if removals == Removals::Trusted && explained.contains(folder) => false,
            Some(folder) => is_changed_since(&root.join(folder), moment),
            None => removals == Removals::Doubted,
        };
        if is_late {
            late.push(removal);
        }
    }
    late
}

fn is_changed_since(path: &Path, moment: Millis) -> bool {
    match path.symlink_metadata() {
        Ok(about) => changed_at(&about) + FILE_CLOCK_LAG >= moment,
        Err(_) => true,
    }
}

/// Agents differ in what they do with a message's white space.
fn text_digest(text: &str) -> Digest {
    Digest::of(squeeze(text).as_bytes())
}
