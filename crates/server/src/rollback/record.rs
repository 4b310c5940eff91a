//! One rollback or undo, as it is stored.

use std::path::PathBuf;

use beckon_web::ws_types::{ItemId, Millis, RollbackId};
use serde::{Deserialize, Serialize};

use super::store::Digest;
use crate::hub::gone_back_row;

/// One rollback or undo. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RollbackRecord {
    pub id: RollbackId,
    /// Its place among the session's records.
    pub number: u64,
    pub at: Millis,
    pub kind: RecordKind,
    pub root: PathBuf,
    pub root_mode: u32,
    /// The list of its changes.
    pub changes: Digest,
    pub progress: RollbackProgress,
}

/// What a record is of. This is a stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RecordKind {
    GoBack {
        message: ItemId,
        quote: String,
    },
    /// Of the file with this name.
    Revert(String),
    Undo(RollbackId),
    Finish(RollbackId),
}

/// How far it got. This is a stored format.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RollbackProgress {
    /// The files are saved, and the agent is taking its conversation back.
    Saved,
    Writing,
    Done,
    /// The server stopped while it was `Saved`, so no file changed.
    NotBegun,
    /// Some files failed, or the server stopped while it was `Writing`.
    Partial,
}

impl RollbackRecord {
    /// The notice that marks it in the chat.
    pub fn row(&self) -> ItemId {
        match &self.kind {
            RecordKind::GoBack { message, .. } => gone_back_row(message),
            _ => format!("rollback:{}", self.id).into(),
        }
    }
}
