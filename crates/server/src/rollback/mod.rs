//! Returns a conversation and its files to an earlier message.
//!
//! The agent rewinds its own conversation. Files come from a snapshot that Beckon takes as each turn begins.

mod store;
mod tree;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use beckon_web::ws_types::{
    Capability, ItemId, Millis, Session, SessionId,
    rollback::{ApplyRollback, PreviewRollback, RollbackPlan, UndoRollback},
};
use parking_lot::Mutex;
use tokio::sync::broadcast::error::RecvError;

use self::{store::Store, tree::Tree};
use crate::{
    api::Api,
    hub::{Hub, News, Pause},
    logins::{Caller, Right},
    now,
};

/// The name of the snapshot taken just before a rollback.
const UNDO: &str = "undo";
/// A snapshot taken for a message that never showed is no use to a later one.
const FRESH_FOR: Millis = 30_000;

/// What rollback works with.
#[derive(Clone)]
pub struct Rollback {
    pub hub: Hub,
    pub snapshots: Snapshots,
}

/// The calls for going back and undoing it.
pub fn routes() -> Api<Rollback> {
    Api::new()
        .call(Right::Full, preview)
        .call(Right::Full, apply)
        .call(Right::Full, undo)
}

/// When a snapshot was taken, and its files or why there are none.
type Taken = (Millis, Result<Tree, String>);

#[derive(Clone)]
pub struct Snapshots {
    store: Arc<tokio::sync::Mutex<Store>>,
    /// Taken before a message was sent, and waiting for its row.
    ready: Arc<Mutex<HashMap<SessionId, Taken>>>,
}

impl Snapshots {
    pub fn new(home: &Path) -> Self {
        Self {
            store: Arc::new(Store::new(home.join("snapshots")).into()),
            ready: Arc::default(),
        }
    }

    /// Works on the store, one caller at a time.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut store = self.store.clone().lock_owned().await;
        tokio::task::spawn_blocking(move || work(&mut store)).await?
    }

    async fn take(&self, session: &Session) -> Result<Tree, String> {
        let root = PathBuf::from(&session.cwd);
        self.with(move |store| store.capture(&root))
            .await
            .map_err(|error| format!("{error:#}"))
    }

    async fn begin_turn(&self, session: Session, message: ItemId) -> Result<()> {
        let ready = self
            .ready
            .lock()
            .remove(&session.session_id)
            .filter(|(at, _)| now() < at + FRESH_FOR);
        let tree = match ready {
            Some((_, tree)) => tree,
            None => self.take(&session).await,
        };
        self.with(move |store| store.save(&session.session_id, message.as_str(), &tree))
            .await
    }
}

pub fn start(rollback: &Rollback) {
    let snapshots = rollback.snapshots.clone();
    rollback.hub.before_send(Arc::new(move |session| {
        let snapshots = snapshots.clone();
        Box::pin(async move {
            let tree = snapshots.take(&session).await;
            snapshots
                .ready
                .lock()
                .insert(session.session_id, (now(), tree));
        })
    }));
    let (rollback, mut news) = (rollback.clone(), rollback.hub.news());
    tokio::spawn(async move {
        loop {
            match news.recv().await {
                Ok(News::TurnBegan { session, message }) => {
                    let Some(session) = rollback
                        .hub
                        .session(&session)
                        .ok()
                        .filter(|it| it.can(Capability::Rollback))
                    else {
                        continue;
                    };
                    if let Err(error) = rollback.snapshots.begin_turn(session, message).await {
                        tracing::warn!("cannot store a snapshot: {error:#}");
                    }
                }
                Err(RecvError::Closed) => return,
                _ => {}
            }
        }
    });
}

/// The snapshot of this name, if there is one, and what restoring it would do.
async fn plan(
    rollback: &Rollback,
    session: &Session,
    name: &str,
) -> Result<(Option<(Tree, Tree)>, RollbackPlan)> {
    let (session, name) = (session.clone(), name.to_owned());
    let compare = move |store: &mut Store| match store.load(&session.session_id, &name) {
        Ok(then) => {
            let current = store.capture(session.cwd.as_ref())?;
            let plan = RollbackPlan {
                files: current.changes_to(&then),
                note: current.left_out(&then),
                ..Default::default()
            };
            Ok((Some((current, then)), plan))
        }
        Err(why) => Ok((
            None,
            RollbackPlan {
                files: Vec::new(),
                note: Some(format!("Files stay as they are: {why}.")),
                ..Default::default()
            },
        )),
    };
    rollback.snapshots.with(compare).await
}

fn pause_folder(rollback: &Rollback, session: &Session) -> Result<Pause> {
    let root = Path::new(&session.cwd);
    rollback
        .hub
        .pause(|other| root.starts_with(&other.cwd) || Path::new(&other.cwd).starts_with(root))
}

async fn keep_for_undo(rollback: &Rollback, session: &Session, current: &Tree) -> Result<()> {
    let (id, current) = (session.session_id.clone(), Ok(current.clone()));
    rollback
        .snapshots
        .with(move |store| store.save(&id, UNDO, &current))
        .await
        .context("nothing was changed, because the files cannot be saved first")
}

async fn restore(
    rollback: &Rollback,
    session: &Session,
    (current, then): (Tree, Tree),
) -> Result<()> {
    let root = PathBuf::from(&session.cwd);
    rollback
        .snapshots
        .with(move |store| store.restore(&root, &current, &then))
        .await
}

async fn preview(
    rollback: Rollback,
    _: Caller,
    PreviewRollback {
        session_id,
        item_id,
    }: PreviewRollback,
) -> Result<RollbackPlan> {
    rollback.hub.rewind_point(&session_id, &item_id)?;
    Ok(plan(
        &rollback,
        &rollback.hub.session(&session_id)?,
        item_id.as_str(),
    )
    .await?
    .1)
}

async fn apply(
    rollback: Rollback,
    _: Caller,
    ApplyRollback {
        session_id,
        item_id,
        ..
    }: ApplyRollback,
) -> Result<RollbackPlan> {
    let session = rollback.hub.session(&session_id)?;
    let _pause = pause_folder(&rollback, &session)?;
    let point = rollback.hub.rewind_point(&session_id, &item_id)?;
    let (trees, plan) = plan(&rollback, &session, item_id.as_str()).await?;
    if let Some((current, _)) = &trees {
        keep_for_undo(&rollback, &session, current).await?;
    }
    rollback
        .hub
        .rewind(&session_id, point)
        .await
        .context("the conversation did not go back, and no file was changed")?;
    if let Some(trees) = trees {
        let state = "the conversation went back, but not every file did. Undo puts the files as they were just now";
        restore(&rollback, &session, trees).await.context(state)?;
    }
    Ok(plan)
}

async fn undo(
    rollback: Rollback,
    _: Caller,
    UndoRollback { session_id, .. }: UndoRollback,
) -> Result<RollbackPlan> {
    let session = rollback.hub.session(&session_id)?;
    let _pause = pause_folder(&rollback, &session)?;
    let (trees, plan) = plan(&rollback, &session, UNDO).await?;
    let trees = trees.ok_or_else(|| anyhow!("this session has no rollback to undo"))?;
    let before = trees.0.clone();
    restore(&rollback, &session, trees)
        .await
        .context("not every file was put back: fix the cause and undo again")?;
    // So that whatever was written since the rollback is not lost either.
    keep_for_undo(&rollback, &session, &before).await?;
    Ok(plan)
}
