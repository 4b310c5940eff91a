//! Calls for returning a conversation and its files to an earlier message, and for undoing that.

use serde::{Deserialize, Serialize};

use super::{ItemId, Millis, RollbackId, SessionId, calls::calls, is_default};

calls! {
    "rollback/preview": PreviewRollback => RollbackPlan as Reads,
    "rollback/apply": ApplyRollback => RollbackPlan,
    "rollback/list": ListRollbacks => Vec<PastRollback> as Reads,
    "rollback/preview-undo": PreviewUndo => RollbackPlan as Reads,
    "rollback/undo": UndoRollback => RollbackPlan,
}

/// What going back to just before this message of the user's would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewRollback {
    pub session_id: SessionId,
    pub item_id: ItemId,
}

/// Goes back to just before this message of the user's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplyRollback {
    pub session_id: SessionId,
    pub item_id: ItemId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub choice: FileChoice,
}

/// A session's rollbacks and undos, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListRollbacks {
    pub session_id: SessionId,
}

/// What an [`UndoRollback`] with the same fields would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewUndo {
    pub session_id: SessionId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_id: Option<RollbackId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub finish: bool,
}

/// Puts the files that a rollback changed back as they were before it. An undo is a rollback too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoRollback {
    pub session_id: SessionId,
    /// Without it, the session's last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_id: Option<RollbackId>,
    /// Completes a rollback that stopped half way, and does not undo it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub finish: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub choice: FileChoice,
}

/// How the user's choice of files differs from the preview's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChoice {
    /// The preview's `planId`. The call is refused if it would now show other files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<String>,
    /// Paths from the preview's `left` that change too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub include: Vec<String>,
    /// Paths from the preview's `files` that stay as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude: Vec<String>,
}

/// What a rollback or an undo would do, or did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RollbackPlan {
    /// The files that change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileChange>,
    /// The files that differ too, and stay as they are unless they are chosen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub left: Vec<FileChange>,
    /// What will not go back and why, and other warnings, one to a line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// In a preview: stands for the files shown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_id: Option<String>,
    /// Once it is done: what undoes it. An undo that had nothing to change has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback_id: Option<RollbackId>,
}

/// One file of a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    /// From the session's folder. A folder's ends in `/`, and a byte that is not UTF-8 is `\xNN`.
    pub path: String,
    pub action: FileAction,
    #[serde(default, skip_serializing_if = "is_default")]
    pub owner: FileOwner,
    /// The other session that changed it, or may have: its agent and title.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
}

/// What happens to a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileAction {
    Delete,
    Recreate,
    #[serde(other)]
    Restore,
}

/// Whose change would be taken back. A file with several has the last of them in this order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileOwner {
    /// This session's turns, or for an undo the rollback itself.
    #[default]
    Session,
    /// It changed since a snapshot that has no record of its turn's end.
    Unrecorded,
    BetweenTurns,
    OtherSession,
    /// For an undo: it changed after the rollback.
    SinceRollback,
    /// It seems to have been moved or copied from a file that no snapshot holds.
    OnlyCopy,
    /// Turns overlapped, or Beckon did not see one begin or end.
    #[serde(other)]
    Uncertain,
}

/// A rollback or an undo that can be undone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PastRollback {
    pub rollback_id: RollbackId,
    pub at: Millis,
    /// What it was: "Going back to before “fix the tests”".
    pub label: String,
    /// The notice that marks it in the chat. A later rollback may have removed that.
    pub item_id: ItemId,
    /// It stopped before every file had changed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unfinished: bool,
}

impl FileAction {
    /// The verb that clients show.
    pub fn label(self) -> &'static str {
        match self {
            Self::Delete => "Delete",
            Self::Recreate => "Bring back",
            Self::Restore => "Restore",
        }
    }
}

impl FileChange {
    /// Whose change it is, as clients say it.
    pub fn whose(&self) -> String {
        let other = self.session.as_deref();
        match (self.owner, other) {
            (FileOwner::Session, _) => "Changed by this session".into(),
            (FileOwner::Unrecorded, _) => "Changed since then, by this session or by hand".into(),
            (FileOwner::BetweenTurns, _) => "Changed between turns".into(),
            (FileOwner::OtherSession, None) => "Changed by another session".into(),
            (FileOwner::OtherSession, Some(other)) => format!("From another session, {other}"),
            (FileOwner::SinceRollback, _) => "Changed since the rollback".into(),
            (FileOwner::OnlyCopy, _) => "May be the only copy of a file that was not saved".into(),
            (FileOwner::Uncertain, None) => "Uncertain whose change it is".into(),
            (FileOwner::Uncertain, Some(other)) => {
                format!("Uncertain: a turn overlapped with {other}")
            }
        }
    }
}
