//! What the parts of the changes view share.

use std::sync::Arc;

use leptos::prelude::*;

use super::comments::Comments;
use crate::{
    hooks::{CallState, Chat},
    ws_types::{
        RollbackId,
        changes::{ChangeScope, ChangedFile, Changes, RevertFile},
        rollback::UndoRollback,
    },
};

/// What the parts of the view share.
#[derive(Clone, Copy)]
pub struct ChangesState {
    pub chat: Chat,
    pub changes: Memo<Option<Arc<Changes>>>,
    pub comments: Comments,
    /// There is room for two sides.
    pub is_wide: RwSignal<bool>,
    pub scope: Memo<ChangeScope>,
    pub refresh: Trigger,
    pub reverting: CallState,
    /// The file that was last reverted, and what undoes that.
    pub reverted: RwSignal<Option<(String, RollbackId)>>,
}

impl ChangesState {
    /// Puts a file back as it was at the start of the scope.
    pub fn revert(self, file: &ChangedFile) {
        let request = RevertFile {
            session_id: self.chat.session_id(),
            scope: self.scope.get_untracked(),
            path: file.path.clone(),
            to: file.to.clone(),
        };
        let name = file.path.clone();
        self.reverting.run(request, move |rollback| {
            self.reverted.set(Some((name, rollback)));
            self.refresh.notify();
        });
    }

    /// Takes back the last revert.
    pub fn undo_revert(self, rollback: RollbackId) {
        let request = UndoRollback {
            session_id: self.chat.session_id(),
            rollback_id: Some(rollback),
            ..UndoRollback::default()
        };
        self.reverting.run(request, move |undone| {
            if !undone.left.is_empty() {
                let why =
                    "The file has changed since, so it was left. Its mark in the chat offers more.";
                self.reverting.error.set(Some(why.into()));
            }
            self.reverted.set(None);
            self.refresh.notify();
        });
    }
}
