//! The one place where sessions, prompts and clients meet.
//!
//! The hub routes: the rules are in [`crate::prompts`] and [`crate::queue`]. A client's request or an
//! adapter's event goes to one of those machines, the hub carries out what that asks for, and then it
//! publishes the session.
//!
//! Everything is behind one lock, which is never held across an `await` or while a file is read. So
//! each event is stored, and queued for every client, before the next is looked at.

mod clients;
mod events;
#[cfg(test)]
pub mod fake;
mod held;
mod launch;
mod launcher;
mod listing;
mod live;
mod mirrors;
mod notices;
mod paging;
mod prompts;
mod queue;
mod rows;
mod rules;
mod runs;
mod screens;
mod sentence;
#[cfg(test)]
mod simulation;
mod steering;
mod stream;
#[cfg(test)]
mod tests;
mod turns;

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context, Result};
use beckon_agents::{Ticket, runtime::Runtime};
use beckon_web::ws_types::{
    Actor, Answer, Conversation, InteractivePrompt, ItemId, Millis, RequestId, Session, SessionId,
    SlashCommand, Status, machines::MachineId,
};
pub use clients::{ClientId, Connection};
use futures_util::future::BoxFuture;
pub use launch::{Adopted, new_session_id};
pub use launcher::Launcher;
use parking_lot::Mutex;
pub use rows::{GONE_BACK_ROW, gone_back_row};
pub use steering::Pause;
pub use stream::StreamingRow;
use tokio::sync::{broadcast, oneshot};

use self::{clients::Clients, live::Live, prompts::ReplyTo};
use crate::{
    markdown::render_plan,
    mirror::Mirror,
    now,
    prompts::OpenPrompts,
    rules::Rulebook,
    store::{Db, content_hash},
};

/// A handle to the server's live state. Its clones share one lock.
#[derive(Clone)]
pub struct Hub(Arc<Mutex<State>>);

/// The settings that the hub is started with.
#[derive(Clone, Debug)]
pub struct HubSettings {
    pub home: PathBuf,
    /// How long a prompt's countdown runs.
    pub countdown: Duration,
    /// Whether an attended session's prompt is denied at zero.
    pub deny_at_deadline: bool,
    /// The web app's build, for `HELLO`.
    pub build: String,
}

/// What notifications and snapshots act on.
#[derive(Clone, Debug)]
pub enum Announcement {
    Opened(Arc<InteractivePrompt>),
    Presented(RequestId),
    Overdue(Arc<InteractivePrompt>),
    Closed(RequestId),
    TurnBegan {
        session: SessionId,
        message: ItemId,
    },
    TurnFinished(SessionId),
    TurnSeen(SessionId),
    /// A session as it was just sent to the clients.
    SessionChanged(Arc<Session>),
}

/// Runs to its end before a message is handed to a session's agent.
pub type BeforeSend = Arc<dyn Fn(Session) -> BoxFuture<'static, ()> + Send + Sync>;

struct State {
    this: Weak<Mutex<State>>,
    settings: HubSettings,
    db: Db,
    launcher: Arc<dyn Launcher>,
    open_prompts: OpenPrompts<Db, ReplyTo>,
    rulebook: Rulebook,
    sessions: BTreeMap<SessionId, Live>,
    /// The machines of which this server is the home.
    mirrors: BTreeMap<MachineId, Mirror>,
    clients: Clients,
    /// Prompts that the server itself waits on.
    held: HashMap<RequestId, oneshot::Sender<(Answer, Actor)>>,
    tickets: HashMap<Ticket, (SessionId, oneshot::Sender<Result<(), String>>)>,
    /// By agent, the past conversations of those that list them only while they run.
    conversations: HashMap<String, Vec<Conversation>>,
    /// The deadline that a timer is set for.
    alarm: Option<Millis>,
    save_retry_is_due: bool,
    before_send: Option<BeforeSend>,
    announcements: broadcast::Sender<Announcement>,
}

impl Hub {
    /// Loads the stored state and takes charge of the agents that are still running.
    pub fn open(settings: HubSettings, db: Db) -> Result<Self> {
        let runtime = Runtime::new(&settings.home);
        Self::open_with(settings, db, Arc::new(runtime))
    }

    /// The same, with agents that `launcher` runs in place of tmux.
    pub fn open_with(settings: HubSettings, db: Db, launcher: Arc<dyn Launcher>) -> Result<Self> {
        let mut open_prompts = OpenPrompts::new(db.clone(), now())?;
        open_prompts.complete(|prompt| {
            prompt.blocks = render_plan(&prompt.content);
            // One that the first release left open has none.
            prompt.content_hash = content_hash(&prompt.content);
        });
        let rulebook = Rulebook::open(db.clone())?;
        let records = db.listed_sessions()?;
        let hub = Self(Arc::new_cyclic(|this| {
            Mutex::new(State {
                this: this.clone(),
                launcher,
                settings,
                db,
                open_prompts,
                rulebook,
                sessions: BTreeMap::new(),
                mirrors: BTreeMap::new(),
                clients: Clients::default(),
                held: HashMap::new(),
                tickets: HashMap::new(),
                conversations: HashMap::new(),
                alarm: None,
                save_retry_is_due: false,
                before_send: None,
                announcements: broadcast::Sender::new(1024),
            })
        }));
        for record in records {
            hub.0.lock().recover(record)?;
        }
        Ok(hub)
    }

    pub fn announcements(&self) -> broadcast::Receiver<Announcement> {
        self.0.lock().announcements.subscribe()
    }

    pub fn announce(&self, announcement: Announcement) {
        self.0.lock().announce(announcement);
    }

    pub fn before_send(&self, action: BeforeSend) {
        self.0.lock().before_send = Some(action);
    }

    /// Oldest first.
    pub fn sessions(&self) -> Vec<Session> {
        self.0.lock().list()
    }

    pub fn session(&self, id: &SessionId) -> Result<Session> {
        Ok(self.0.lock().live(id)?.record.session.clone())
    }

    /// The slash commands that a session's agent has listed, if it has.
    pub fn slash_commands(&self, id: &SessionId) -> Result<Option<Vec<SlashCommand>>> {
        Ok(self.0.lock().live(id)?.slash_commands.clone())
    }

    pub fn runtime(&self) -> Runtime {
        Runtime::new(&self.0.lock().settings.home)
    }
}

impl State {
    fn list(&self) -> Vec<Session> {
        let mut all: Vec<_> = self
            .sessions
            .values()
            .map(|live| live.record.session.clone())
            .collect();
        all.sort_by_key(|session| session.created_at);
        all
    }

    /// Also one that ended too long ago to be listed.
    fn live(&mut self, id: &SessionId) -> Result<&mut Live> {
        if !self.sessions.contains_key(id) {
            let record = self
                .db
                .session(id)
                .with_context(|| format!("unknown session {:?}", id.as_str()))?;
            self.sessions
                .insert(id.clone(), Live::new(record, &self.db)?);
        }
        self.sessions.get_mut(id).context("the session has gone")
    }

    fn running(&mut self, id: &SessionId) -> Result<&mut Live> {
        let live = self.live(id)?;
        anyhow::ensure!(
            live.record.session.status != Status::Ended,
            "the session {id} has ended"
        );
        Ok(live)
    }

    fn announce(&self, announcement: Announcement) {
        let _ = self.announcements.send(announcement);
    }

    /// Runs `then` under the lock, once `first` is done.
    fn after<T>(
        &self,
        first: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let this = self.this.clone();
        tokio::spawn(async move {
            let output = first.await;
            if let Some(state) = this.upgrade() {
                then(&mut state.lock(), output);
            }
        });
    }

    fn later(&self, delay: Duration, then: impl FnOnce(&mut Self) + Send + 'static) {
        self.after(tokio::time::sleep(delay), |state, ()| then(state));
    }
}

/// For a failure that nobody asked for the cause of, and that must not stop a session.
fn log<T>(result: Result<T>) -> Option<T> {
    result
        .inspect_err(|error| tracing::error!("{error:#}"))
        .ok()
}
