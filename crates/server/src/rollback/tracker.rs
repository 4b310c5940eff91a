//! Follows the hub's announcements, and has each turn's snapshots taken.
//!
//! One task reads them and hands each to a task for each session. So a session's snapshots are taken
//! in order, and a large folder holds up no other session.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use beckon_web::ws_types::{
    Capability, ItemBody, ItemId, Millis, ModeKind, QueueState, Session, SessionId, Status,
};
use parking_lot::Mutex;
use tokio::sync::{broadcast, mpsc, oneshot};

use super::{
    ObserverSlot,
    prune::Pruner,
    store::{Store, real_path},
    turns::{Turn, TurnEnd, TurnFolder},
};
use crate::{
    hub::{Announcement, Hub},
    now,
    store::Db,
};

/// A message waits no longer than this for its snapshot, which then counts as a late one.
const MAX_MESSAGE_DELAY: Duration = Duration::from_secs(60);
/// How many of a chat's newest rows are searched for the agent's last.
const LAST_ROWS: usize = 20;

enum Job {
    /// The agent stopped working at this time.
    Stopped(Millis),
    Sending(Box<Session>),
    Shown(Box<Session>, ItemId),
    /// Does nothing but end a turn that is still open in an agent that is not working.
    CatchUp {
        is_working: bool,
    },
}

/// A job, and what is dropped when it is done.
type Order = (SessionId, Job, Option<oneshot::Sender<()>>);

/// A handle to the tasks that take snapshots.
#[derive(Clone)]
pub struct Tracker(mpsc::UnboundedSender<Order>);

impl Tracker {
    /// Starts following a hub.
    pub fn start(hub: &Hub, db: &Db, store: &Arc<Store>, observer: &ObserverSlot) -> Self {
        let (sender, orders) = mpsc::unbounded_channel();
        let tracker = Self(sender);
        let router = Router {
            hub: hub.clone(),
            worker: Worker {
                db: db.clone(),
                store: store.clone(),
                observer: observer.clone(),
                pruner: Arc::default(),
                started_at: now(),
                stopped_at: 0,
            },
            workers: HashMap::new(),
            is_working: HashMap::new(),
        };
        tokio::spawn(router.run(hub.announcements(), orders));
        let handle = tracker.clone();
        hub.before_send(Arc::new(move |session| {
            let done = handle.order(session.session_id.clone(), Job::Sending(session.into()));
            Box::pin(async {
                let _ = tokio::time::timeout(MAX_MESSAGE_DELAY, done).await;
            })
        }));
        tracker
    }

    /// Returns once all that the hub has said of this session so far has its snapshots.
    pub async fn catch_up(&self, session: &Session) {
        let is_working = is_working(session);
        let done = self.order(session.session_id.clone(), Job::CatchUp { is_working });
        let _ = done.await;
    }

    fn order(&self, session: SessionId, job: Job) -> oneshot::Receiver<()> {
        let (waiter, done) = oneshot::channel();
        let _ = self.0.send((session, job, Some(waiter)));
        done
    }
}

fn is_working(session: &Session) -> bool {
    !matches!(session.status, Status::Idle | Status::Ended)
}

struct Router {
    hub: Hub,
    /// Each session's worker starts as a copy of this.
    worker: Worker,
    workers: HashMap<SessionId, mpsc::UnboundedSender<Order>>,
    is_working: HashMap<SessionId, bool>,
}

impl Router {
    async fn run(
        mut self,
        mut announcements: broadcast::Receiver<Announcement>,
        mut orders: mpsc::UnboundedReceiver<Order>,
    ) {
        loop {
            tokio::select! {
                // An order comes after all the news that was there when it was given.
                biased;
                announcement = announcements.recv() => match announcement {
                    Ok(announcement) => self.hear(announcement),
                    Err(broadcast::error::RecvError::Lagged(_)) => {}
                    Err(broadcast::error::RecvError::Closed) => return,
                },
                Some(order) = orders.recv() => self.forward(order),
            }
        }
    }

    fn hear(&mut self, announcement: Announcement) {
        match announcement {
            Announcement::TurnBegan {
                session: id,
                message,
            } => {
                if let Ok(session) = self.hub.session(&id)
                    && session.can(Capability::Chat)
                {
                    self.forward((id, Job::Shown(session.into(), message), None));
                }
            }
            Announcement::SessionChanged(session) if session.can(Capability::Chat) => {
                let id = session.session_id.clone();
                let was_working = self.is_working.insert(id.clone(), is_working(&session));
                if was_working != Some(false) && !is_working(&session) {
                    self.forward((id, Job::Stopped(session.updated_at), None));
                }
            }
            _ => {}
        }
    }

    fn forward(&mut self, (id, job, waiter): Order) {
        // The hub sends the next message as a turn ends, before it tells of that end.
        if matches!(job, Job::Sending(_)) && self.is_working.insert(id.clone(), false) == Some(true)
        {
            self.forward((id.clone(), Job::Stopped(now()), None));
        }
        let worker = self.workers.entry(id.clone()).or_insert_with(|| {
            let (sender, orders) = mpsc::unbounded_channel();
            tokio::spawn(self.worker.clone().run(orders));
            sender
        });
        let _ = worker.send((id, job, waiter));
    }
}

/// Takes one session's snapshots.
#[derive(Clone)]
struct Worker {
    db: Db,
    store: Arc<Store>,
    observer: ObserverSlot,
    pruner: Arc<Mutex<Pruner>>,
    /// When this server started.
    started_at: Millis,
    /// When the agent last stopped working.
    stopped_at: Millis,
}

impl Worker {
    async fn run(mut self, mut orders: mpsc::UnboundedReceiver<Order>) {
        while let Some((id, job, waiter)) = orders.recv().await {
            if let Job::Stopped(at) = job {
                self.stopped_at = at;
            }
            let worker = self.clone();
            let work = tokio::task::spawn_blocking(move || {
                if let Err(error) = worker.work(&id, job) {
                    tracing::warn!(session = %id, "cannot store a snapshot: {error:#}");
                }
            });
            let _ = work.await;
            drop(waiter);
        }
    }

    fn work(&self, id: &SessionId, job: Job) -> Result<()> {
        let objects_in_use = self.store.pruning.read();
        let turns = self.store.turns(id);
        match job {
            Job::Shown(session, message) => {
                let row = self.db.items(id).get(&message)?;
                // An older message is history that a resumed agent reports.
                if let Some(row) = row.filter(|row| row.at >= session.created_at)
                    && let ItemBody::User { text, .. } = &row.body
                {
                    let was_open = turns.open();
                    turns.begin(place(&session), message, text, row.at)?;
                    if let Some(turn) = was_open {
                        self.tell_of_end(id, turn.number);
                    }
                }
            }
            Job::Sending(session) => {
                self.end_open_turn(id)?;
                let mut queue = session.queue.iter();
                let message = queue.find(|it| it.state == QueueState::Sending);
                turns.prepare(place(&session), message.map_or("", |it| &it.text))?;
            }
            Job::CatchUp { is_working: true } => {}
            Job::CatchUp { is_working: false } => {
                self.end_open_turn(id)?;
            }
            Job::Stopped(_) => {
                if self.end_open_turn(id)? {
                    drop(objects_in_use);
                    self.pruner.lock().run(&self.store)?;
                }
            }
        }
        Ok(())
    }

    /// Returns whether there was one.
    fn end_open_turn(&self, id: &SessionId) -> Result<bool> {
        let turns = self.store.turns(id);
        let Some(turn) = turns.open() else {
            return Ok(false);
        };
        let ending = self.ending(id, &turn)?;
        let number = turn.number;
        turns.end(turn, ending)?;
        self.tell_of_end(id, number);
        Ok(true)
    }

    /// Tells the observer of a turn, if that has ended.
    fn tell_of_end(&self, id: &SessionId, number: u64) {
        let mut turns = self.store.turns(id).newest_first();
        let turn = turns.find(|turn| turn.number == number);
        if let Some(turn) = turn.filter(|turn| turn.end.is_some())
            && let Some(observer) = self.observer.get()
            && let Err(error) = observer.turn_ended(&self.store, id, &turn)
        {
            tracing::warn!(session = %id, "cannot record a turn's changes: {error:#}");
        }
    }

    fn ending(&self, id: &SessionId, turn: &Turn) -> Result<TurnEnd> {
        if turn.began >= self.started_at && self.stopped_at > turn.began {
            return Ok(TurnEnd::At(self.stopped_at));
        }
        // It may have ended while no server ran. It ran at least until the agent last spoke.
        let rows = self.db.items(id).before(i64::MAX, LAST_ROWS)?;
        let spoken = rows
            .iter()
            .filter(|row| matches!(row.body, ItemBody::Assistant { .. } | ItemBody::Tool(_)));
        let last = spoken.map(|row| row.at).max().unwrap_or_default();
        Ok(TurnEnd::NotBefore(last.max(turn.began)))
    }
}

fn place(session: &Session) -> TurnFolder {
    let mut modes = session.modes.iter();
    let mode = modes.find(|mode| Some(&mode.id) == session.mode.as_ref());
    TurnFolder {
        root: real_path(session.cwd.as_ref()),
        read_only: mode.is_some_and(|mode| mode.kind == ModeKind::Ask),
    }
}
