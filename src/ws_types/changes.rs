//! Calls for what has changed in a session's folder.

use serde::{Deserialize, Serialize};

pub use super::content::Binary;
use super::{ItemId, Millis, RollbackId, SessionId, calls::calls, content::Line, is_default};

calls! {
    "changes/list": ListChanges => Changes as Reads,
    "changes/read": ReadChange => FileDiff as Reads,
    "changes/seen": MarkChangesSeen => () as Repeatable,
    "changes/revert": RevertFile => RollbackId,
}

/// The size of some changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Totals {
    pub files: u64,
    /// In lines.
    pub added: u64,
    pub removed: u64,
}

/// Which changes to show.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeScope {
    /// The files that the session's turns changed, from before the first of them until now.
    #[default]
    Session,
    /// The turn that is running, or else the last.
    LastTurn,
    /// The turn that this message of the user's began.
    Turn(ItemId),
    /// The session's files, since `changes/seen`.
    Unseen,
    /// All that differs from the commit at which the branch left its base.
    Branch,
    /// All that differs from the last commit.
    Uncommitted,
}

/// The files that differ, by path.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListChanges {
    pub session_id: SessionId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: ChangeScope,
}

/// The reply to [`ListChanges`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    #[serde(default)]
    pub files: Vec<ChangedFile>,
    /// Counts the files that are past the limit of the list too.
    pub totals: Totals,
    /// The turns that the files name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<Author>,
    /// The branch that the changes are against.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<String>,
    /// Stands for the folder as it is shown, for `changes/seen`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub snapshot: Option<String>,
    /// What is missing or uncertain, one thing to a line.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
}

/// One file that differs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangedFile {
    /// From the session's folder. A byte that is not UTF-8 is `\xNN`.
    pub path: String,
    pub added: u64,
    pub removed: u64,
    pub change: ChangeKind,
    /// Where a renamed file was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_path: Option<String>,
    /// Stands for what it held, for `changes/read`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// Stands for what it holds after the change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub binary: bool,
    /// What its lines do not show: "Now executable".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// The turns that changed it, newest first, as places in [`Changes::turns`].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub turns: Vec<usize>,
    /// Two sessions that are still running have changed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contested: bool,
}

/// What happened to a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Added,
    Deleted,
    Renamed,
    #[default]
    #[serde(other)]
    Modified,
}

/// A turn that changed files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Author {
    pub session_id: SessionId,
    /// Its agent and title.
    pub session: String,
    /// The message that began it.
    pub item_id: ItemId,
    /// The start of that message.
    pub quote: String,
    pub at: Millis,
    /// Another session's turn ran in the folder meanwhile, so the change may be that one's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uncertain: bool,
}

/// One page of the diff of a [`ChangedFile`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadChange {
    /// Chooses the highlighting.
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
    /// How many of its lines to pass over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip: usize,
}

/// The reply to [`ReadChange`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileDiff {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Line>,
    /// How many lines come after these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more: usize,
    /// What a file that is not text held.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before: Option<Binary>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Binary>,
}

/// The user has looked at the changes, so the scope `unseen` starts from here.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MarkChangesSeen {
    pub session_id: SessionId,
    /// From [`Changes::snapshot`].
    pub snapshot: String,
}

/// Puts one file back as it was at a scope's start. `rollback/undo` takes the reply.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RevertFile {
    pub session_id: SessionId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub scope: ChangeScope,
    pub path: String,
    /// As the list gave it. The call is refused if the file now holds anything else.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<String>,
}
