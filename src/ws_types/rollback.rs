//! Calls for returning a conversation and its files to an earlier message.

use serde::{Deserialize, Serialize};

use super::{ItemId, SessionId, calls::calls};

calls! {
    "rollback/preview": PreviewRollback => RollbackPlan,
    "rollback/apply": ApplyRollback => RollbackPlan,
    "rollback/undo": UndoRollback => RollbackPlan,
}

/// What going back to just before this message of the user's would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewRollback {
    pub session_id: SessionId,
    pub item_id: ItemId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApplyRollback {
    pub session_id: SessionId,
    pub item_id: ItemId,
}

/// Puts the files back as they were before the session's last rollback.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct UndoRollback {
    pub session_id: SessionId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RollbackPlan {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileChange>,
    /// What will not go back, and why.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileChange {
    pub path: String,
    pub action: FileAction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FileAction {
    Delete,
    Recreate,
    #[serde(other)]
    Restore,
}

impl FileAction {
    pub fn label(self) -> &'static str {
        match self {
            Self::Delete => "Delete",
            Self::Recreate => "Bring back",
            Self::Restore => "Restore",
        }
    }
}
