//! Calls that run the user's own git: commits, pushes and worktrees.

use serde::{Deserialize, Serialize};

use super::{SessionId, calls::calls};

calls! {
    "git/commit": Commit => GitOutput,
    "git/push": Push => GitOutput,
    "worktrees/preview-remove": PreviewRemoveWorktree => WorktreeRemoval as Reads,
    "worktrees/remove": RemoveWorktree => (),
}

/// Commits these files as they now are, and nothing else that is staged.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Commit {
    pub session_id: SessionId,
    /// From the session's folder. A rename needs both of its paths.
    pub paths: Vec<String>,
    pub message: String,
}

/// Pushes the branch that is checked out. One with no upstream gets one of its own name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Push {
    pub session_id: SessionId,
}

/// What git and its hooks printed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GitOutput {
    pub output: String,
}

/// What removing a session's worktree would do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PreviewRemoveWorktree {
    pub session_id: SessionId,
}

/// The reply to [`PreviewRemoveWorktree`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorktreeRemoval {
    pub folder: String,
    /// It is deleted too, unless it has unmerged commits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// The changed and untracked files, which would be lost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uncommitted: Vec<String>,
    /// What git ignores there, which would be lost too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    /// The commits that no other local branch has. With no branch, they would be lost.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmerged: Vec<String>,
    /// Stands for all of this.
    pub plan_id: String,
}

/// Removes a session's worktree, once no session runs in it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RemoveWorktree {
    pub session_id: SessionId,
    /// The preview's. The call is refused if that would now name anything else.
    pub plan_id: String,
}
