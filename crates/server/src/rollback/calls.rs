//! The calls for going back and for undoing it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use beckon_web::{
    state::{
        rollback::forgets_what_is_above,
        text::{agent_and_title, excerpt},
    },
    ws_types::{
        Item, ItemBody, ItemId, NoticeKind, RollbackId, Session, SessionId,
        rollback::{
            ApplyRollback, ListRollbacks, PastRollback, PreviewRollback, PreviewUndo, RollbackPlan,
            UndoRollback,
        },
    },
};

use super::{
    Rollback,
    going_back::{self, Point},
    owners::{Neighbour, share_files},
    plan::{FolderPlan, name_some},
    records::{RecordKind, RollbackRecord},
    released,
    store::{Store, real_path},
};
use crate::{
    api::Api,
    caller::{Caller, Right},
    crash,
    hub::{GONE_BACK_ROW, Pause, gone_back_row},
};

const QUOTED_CHARS: usize = 60;

/// The calls for going back and undoing it.
pub fn routes() -> Api<Rollback> {
    Api::new()
        .call(Right::Full, |it: Rollback, _: Caller, call| {
            it.preview(call)
        })
        .call(Right::Full, |it: Rollback, _: Caller, call| it.apply(call))
        .call(Right::Full, |it: Rollback, _: Caller, call| it.list(call))
        .call(Right::Full, |it: Rollback, _: Caller, call| {
            it.preview_undo(call)
        })
        .call(Right::Full, |it: Rollback, _: Caller, call| it.undo(call))
}

impl Rollback {
    pub(super) async fn preview(self, call: PreviewRollback) -> Result<RollbackPlan> {
        self.hub.rewind_point(&call.session_id, &call.item_id)?;
        let session = self.hub.session(&call.session_id)?;
        let plan = self.plan_going_back(&session, &call.item_id).await?;
        Ok(plan.preview())
    }

    pub(super) async fn apply(self, call: ApplyRollback) -> Result<RollbackPlan> {
        let _changing = self.changing.lock().await;
        let id = &call.session_id;
        let session = self.hub.session(id)?;
        let _folder = self.pause(session.cwd.as_ref())?;
        let point = self.hub.rewind_point(id, &call.item_id)?;
        let plan = self.plan_going_back(&session, &call.item_id).await?;
        let _root = self.pause_other_root(&session, &plan)?;
        let chosen = plan.choose(&call.choice)?;
        let mut shown = chosen.shown.clone();
        let kind = RecordKind::GoBack {
            message: call.item_id.clone(),
            quote: excerpt(&point.text, QUOTED_CHARS),
        };
        let owner = id.clone();
        let saved = self.with_store(move |store| store.records(&owner).create(kind, &chosen));
        let saved = saved.await;
        crash::point("rollback-saved");

        if let Err(error) = self.hub.rewind(id, point).await {
            if let Ok(record) = &saved
                && let Err(error) = self.store.records(id).abandon(record)
            {
                tracing::error!("cannot forget a rollback that failed: {error:#}");
            }
            return Err(error.context("the conversation did not go back, and no file was changed"));
        }
        let record = match saved {
            Ok(record) => record,
            Err(error) => {
                let why = format!("they could not be saved first: {error:#}");
                let text = format!("The conversation went back, but no file did, because {why}");
                self.tell(id, gone_back_row(&call.item_id), &text);
                bail!(text);
            }
        };
        shown.rollback_id = Some(record.id.clone());
        self.carry_out(id, record).await?;
        Ok(shown)
    }

    pub(super) async fn list(self, call: ListRollbacks) -> Result<Vec<PastRollback>> {
        let id = self.hub.session(&call.session_id)?.session_id;
        let mut released = None;
        if let Some(at) = released::rolled_back_at(&self.store, &id) {
            let point = self.released_points(&id)?.into_iter().next();
            released = Some(PastRollback {
                rollback_id: released::ROLLBACK_ID.into(),
                at,
                label: "The last rollback before Beckon was upgraded".into(),
                item_id: gone_back_row(&point.unwrap_or_default()),
                unfinished: false,
            });
        }
        let list = self.with_store(move |store| Ok(store.records(&id).list()));
        Ok(list.await?.into_iter().chain(released).collect())
    }

    pub(super) async fn preview_undo(self, call: PreviewUndo) -> Result<RollbackPlan> {
        let session = self.hub.session(&call.session_id)?;
        let (_, plan) = self
            .plan_undo(&session, call.rollback_id, call.finish)
            .await?;
        Ok(plan.preview())
    }

    pub(super) async fn undo(self, call: UndoRollback) -> Result<RollbackPlan> {
        let _changing = self.changing.lock().await;
        let id = &call.session_id;
        let session = self.hub.session(id)?;
        let _folder = self.pause(session.cwd.as_ref())?;
        let (kind, plan) = self
            .plan_undo(&session, call.rollback_id, call.finish)
            .await?;
        let _root = self.pause_other_root(&session, &plan)?;
        let chosen = plan.choose(&call.choice)?;
        let mut shown = chosen.shown.clone();
        if chosen.changes.is_empty() && !matches!(kind, RecordKind::Finish(_)) {
            return Ok(shown);
        }
        let owner = id.clone();
        let saved = self.with_store(move |store| store.records(&owner).create(kind, &chosen));
        let record = saved
            .await
            .context("nothing was changed, because the files could not be saved first")?;
        shown.rollback_id = Some(record.id.clone());
        self.carry_out(id, record).await?;
        Ok(shown)
    }

    /// Changes the files, and says in the chat what came of it. Fails unless all of them changed.
    pub(super) async fn carry_out(&self, id: &SessionId, mut record: RollbackRecord) -> Result<()> {
        let row = record.row();
        let rollback_id = record.id.clone();
        let is_going_back = matches!(record.kind, RecordKind::GoBack { .. });
        let label = self.store.records(id).label(&record);
        let owner = id.clone();
        let is_revert = matches!(record.kind, RecordKind::Revert(_));
        let observer = self.observer.get().cloned();
        let failures = self.with_store(move |store| {
            let mut writes = 0;
            let failures = store.records(&owner).carry_out(&mut record, &mut || {
                writes += 1;
                if writes > 1 {
                    crash::point("rollback-half-way");
                }
                Ok(())
            });
            if let Some(Err(error)) = observer.map(|it| it.restored(store, &owner)) {
                tracing::warn!("cannot count the session's changes: {error:#}");
            }
            failures
        });
        let failure = match failures.await {
            Ok(failures) if failures.is_empty() => {
                if !is_going_back {
                    self.tell(id, row, &label);
                }
                return Ok(());
            }
            Ok(failures) => format!(
                "these files did not change: {}. The others did, and what they held is saved",
                name_some(failures.iter())
            ),
            Err(error) => format!("no file changed: {error:#}"),
        };
        let text = match is_going_back {
            true => format!("The conversation went back, but {failure}."),
            false if is_revert => format!("The revert stopped, and {failure}."),
            false => format!("The undo stopped, and {failure}."),
        };
        self.tell(id, row, &text);
        bail!("{text} Rollback {rollback_id} can be finished or undone.")
    }

    fn tell(&self, id: &SessionId, row: ItemId, text: &str) {
        if let Err(error) = self.hub.put_notice(id, row, NoticeKind::Rewound, text) {
            tracing::error!(session = %id, "cannot note a rollback in the chat: {error:#}");
        }
    }

    /// Holds back the sessions that share files with a folder. Fails if one of them is working.
    pub(super) fn pause(&self, root: &Path) -> Result<Pause> {
        self.hub
            .pause(|other| share_files(root, other.cwd.as_ref()))
    }

    /// A session may have moved since the turn, and the files that change are where it was then.
    fn pause_other_root(&self, session: &Session, plan: &FolderPlan) -> Result<Option<Pause>> {
        if plan.steps.is_empty() || plan.root == Path::new(&session.cwd) {
            return Ok(None);
        }
        let pause = self.hub.pause(|other| {
            let folder = Path::new(&other.cwd);
            share_files(&plan.root, folder) && !share_files(session.cwd.as_ref(), folder)
        });
        pause.map(Some)
    }

    async fn plan_going_back(&self, session: &Session, message: &ItemId) -> Result<FolderPlan> {
        let row = self.reachable_row(&session.session_id, message)?;
        let mut neighbours = Vec::new();
        for other in self.hub.sessions() {
            if share_files(other.cwd.as_ref(), session.cwd.as_ref()) {
                self.tracker.catch_up(&other).await;
            }
            if other.session_id != session.session_id {
                neighbours.push(neighbour(other));
            }
        }
        let point = Point {
            session: session.session_id.clone(),
            released_in: self.released_session(session, &row)?,
            message: row.id,
            at: row.at,
            folder: PathBuf::from(&session.cwd),
        };
        let plan = move |store: &_| Ok(going_back::plan(store, &point, &neighbours));
        self.with_store(plan).await
    }

    /// A message's row, unless the agent's conversation no longer has it.
    fn reachable_row(&self, id: &SessionId, message: &ItemId) -> Result<Item> {
        let rows = self.db.items(id);
        let row = rows.get(message)?.context("that message has gone")?;
        ensure!(row.parent.is_none(), "that message is a sub-agent's");
        let (_, last, _) = rows.bounds()?;
        let below = rows.before(i64::MAX, (last - row.seq).max(0) as usize)?;
        let mut below = below.iter().filter(|it| it.seq > row.seq);
        ensure!(
            !below.any(|it| forgets_what_is_above(it) == Some(NoticeKind::Cleared)),
            "the agent has begun a new conversation since that message"
        );
        Ok(row)
    }

    /// The session in which the first release took a message's snapshot.
    fn released_session(&self, session: &Session, row: &Item) -> Result<Option<SessionId>> {
        let mut ids = self.db.session_ids()?;
        ids.retain(|id| released::has_snapshot(&self.store, id, &row.id));
        let found = ids.iter().filter_map(|id| self.db.session(id));
        let mut found = found.map(|record| record.session);
        // One that started after the message took its snapshot when the message was already history.
        let fits = |it: &Session| it.cwd == session.cwd && it.created_at <= row.at;
        Ok(found.find(fits).map(|it| it.session_id))
    }

    /// The messages that the first release may last have gone back to, newest mark first.
    fn released_points(&self, id: &SessionId) -> Result<Vec<ItemId>> {
        let rows = self.db.items(id).before(i64::MAX, i64::MAX as usize)?;
        let marks = rows
            .iter()
            .filter(|it| matches!(it.body, ItemBody::Notice { .. }));
        let points = marks.filter_map(|it| it.id.as_str().strip_prefix(GONE_BACK_ROW));
        let points = points.map(ItemId::from);
        Ok(points
            .filter(|point| released::has_snapshot(&self.store, id, point))
            .collect())
    }

    async fn plan_undo(
        &self,
        session: &Session,
        rollback: Option<RollbackId>,
        finish: bool,
    ) -> Result<(RecordKind, FolderPlan)> {
        let id = session.session_id.clone();
        let released_id = RollbackId::from(released::ROLLBACK_ID);
        let has_released = released::rolled_back_at(&self.store, &id).is_some();
        let (rollback, finish) = match (rollback, self.store.records(&id).usual_undo()) {
            (Some(rollback), _) => (rollback, finish),
            (None, _) if finish => bail!("finishing a rollback needs its rollbackId"),
            (None, Some(usual)) => usual,
            (None, None) if has_released => (released_id.clone(), false),
            (None, None) => bail!("this session has no rollback to undo"),
        };
        let kind = match finish {
            true => RecordKind::Finish(rollback.clone()),
            false => RecordKind::Undo(rollback.clone()),
        };
        let plan = if has_released && rollback == released_id && !finish {
            let points = self.released_points(&id)?;
            let root = real_path(session.cwd.as_ref());
            let plan = move |store: &_| released::plan_undo(store, &root, &id, &points);
            self.with_store(plan).await?
        } else {
            let plan = move |store: &Store| store.records(&id).plan(&rollback, finish);
            self.with_store(plan).await?
        };
        Ok((kind, plan))
    }
}

fn neighbour(session: Session) -> Neighbour {
    Neighbour {
        name: agent_and_title(&session),
        folder: real_path(session.cwd.as_ref()),
        id: session.session_id,
    }
}
