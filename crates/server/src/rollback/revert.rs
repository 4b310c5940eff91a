//! Putting one file back. It has a record as any rollback has, and so can be undone.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{RollbackId, SessionId};

use super::{
    Rollback,
    going_back::check_root,
    plan::{Chosen, show_path},
    records::RecordKind,
    restore::node_at,
    store::{Difference, Node, Store, USUAL_FOLDER_MODE},
};

impl Rollback {
    /// Takes these changes back, provided that the files are still as they left them. `name` is for the chat.
    pub async fn revert(
        &self,
        session: &SessionId,
        root: PathBuf,
        name: String,
        changes: Vec<Difference>,
    ) -> Result<RollbackId> {
        let _changing = self.changing.lock().await;
        let _folder = self.pause(&root)?;
        let owner = session.clone();
        let save = move |store: &Store| {
            check_root(&root)?;
            let mut reversed = Vec::new();
            for change in changes {
                let now = node_at(store, &root, &change.path);
                let path = show_path(&change.path);
                ensure!(change.is_saved(), "Beckon has no copy of {path}");
                ensure!(now == change.to, "{path} has changed since");
                if let Some(content) = change.from.as_ref().and_then(Node::content) {
                    store.objects.get(content)?;
                }
                reversed.push(change.reversed());
            }
            let chosen = Chosen {
                root,
                root_mode: USUAL_FOLDER_MODE,
                changes: reversed,
                shown: Default::default(),
            };
            store
                .records(&owner)
                .create(RecordKind::Revert(name), &chosen)
        };
        let record = self.with_store(save).await.context("nothing was changed")?;
        let id = record.id.clone();
        self.carry_out(session, record).await?;
        Ok(id)
    }
}
