//! What the hub holds for one session, and how a change to it reaches the store and the clients.

use std::time::Duration;

use anyhow::Result;
use beckon_agents::{Activity, Command, Steering};
use beckon_web::ws_types::{
    InteractivePrompt, Millis, ServerMessage, SessionId, SlashCommand, Status, Trouble,
    usage::ModelChoice,
};
use tokio::sync::mpsc;

use super::{Announcement, State, rows::StoredChat, screens::ScreenKey};
use crate::{
    now,
    queue::Queue,
    session_span,
    store::{Db, SessionRecord},
};

/// The wait before what could not be stored is tried again.
const SAVE_RETRY: Duration = Duration::from_secs(2);

/// A session that is loaded, whether or not its agent runs.
pub struct Live {
    /// Its status, queue, pending mode and trouble are copies, which [`State::publish`] refreshes.
    pub record: SessionRecord,
    /// The record as it was last published.
    published: Option<SessionRecord>,
    /// The store has an older record than that.
    unsaved: bool,
    pub activity: Activity,
    /// `None` once the agent has exited.
    pub commands: Option<mpsc::UnboundedSender<Command>>,
    pub mirror: Option<InteractivePrompt>,
    pub last_screen_key: Option<ScreenKey>,
    /// The agent's own list, if it has given one.
    pub slash_commands: Option<Vec<SlashCommand>>,
    /// The models that it can change to.
    pub models: Vec<ModelChoice>,
    /// What the adapter has been told is waiting to go into the running turn.
    pub awaited: Steering,
    /// What the running turn could take now.
    pub opening: Steering,
    pub transcript: StoredChat,
    pub turn: TurnProgress,
    pub queue: Queue,
    /// The time that a timer is set for, on the queue's behalf.
    pub queue_alarm: Option<Millis>,
    /// What the adapter says holds the session up.
    pub agent_trouble: Option<Trouble>,
    /// Why the queue's last step could not be stored.
    pub store_trouble: Option<Trouble>,
    /// Someone asked for it to end.
    pub ending: bool,
}

/// How far the agent has come with the user's last message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TurnProgress {
    #[default]
    Over,
    /// The user has spoken, and nothing has been said in reply.
    Unanswered,
    Answered,
}

impl Live {
    /// A session as it was stored, with no agent connected.
    pub fn new(record: SessionRecord, db: &Db) -> Result<Self> {
        let session = &record.session;
        Ok(Self {
            transcript: StoredChat::load(db, &record)?,
            activity: if record.started {
                Activity::Working
            } else {
                Activity::Starting
            },
            queue: Queue::restore(session.queue.clone(), session.pending_mode.clone(), now()),
            queue_alarm: None,
            published: None,
            unsaved: false,
            record,
            commands: None,
            mirror: None,
            last_screen_key: None,
            slash_commands: None,
            models: Vec::new(),
            awaited: Steering::NONE,
            opening: Steering::NONE,
            turn: TurnProgress::Over,
            agent_trouble: None,
            store_trouble: None,
            ending: false,
        })
    }

    /// Returns whether there is an agent to get it.
    pub fn command(&self, command: Command) -> bool {
        self.commands
            .as_ref()
            .is_some_and(|commands| commands.send(command).is_ok())
    }

    /// The record, as it would be with this queue.
    pub fn record_with(&self, queue: &Queue) -> SessionRecord {
        let mut record = self.record.clone();
        record.session.queue = queue.messages().to_vec();
        record.session.pending_mode = queue.pending_mode().cloned();
        record
    }

    fn status(&self, is_asking: bool) -> Status {
        // The transcript can take a message off the queue before the driver has reported its turn.
        let turn_is_beginning =
            self.queue.sending().is_some() && self.turn == TurnProgress::Unanswered;
        match self.activity {
            _ if self.commands.is_none() => Status::Ended,
            _ if is_asking || self.mirror.is_some() => Status::Waiting,
            Activity::Starting => Status::Starting,
            Activity::Working => Status::Working,
            Activity::Idle if turn_is_beginning => Status::Working,
            Activity::Idle => Status::Idle,
        }
    }

    /// Brings the record's copies up to date.
    fn refresh(&mut self, is_asking: bool) {
        let status = self.status(is_asking);
        let session = &mut self.record.session;
        if session.status != status {
            tracing::info!(?status, "the status has changed");
            session.status = status;
        }
        if session.queue != self.queue.messages() {
            session.queue = self.queue.messages().to_vec();
        }
        session.pending_mode = self.queue.pending_mode().cloned();
        let trouble = self.store_trouble.as_ref().or(self.agent_trouble.as_ref());
        if session.trouble.as_ref() != trouble && !self.record.unreadable {
            tracing::info!(in_trouble = trouble.is_some(), "the trouble has changed");
            session.trouble = trouble.cloned();
        }
    }

    fn save(&mut self, db: &Db) {
        let saved = db.save_session(&self.record);
        if let Err(error) = &saved
            && !self.unsaved
        {
            tracing::error!("cannot store the session: {error:#}");
        }
        self.unsaved = saved.is_err();
    }
}

impl State {
    /// Moves a session's queue, brings its status up to date, and stores and sends what has changed.
    pub(super) fn publish(&mut self, id: &SessionId) {
        let _span = session_span(id);
        self.advance_queue(id);
        let is_asking = self.open_prompts.of(id).any(|it| !it.is_quiet);
        let Some(live) = self.sessions.get_mut(id) else {
            return;
        };
        live.refresh(is_asking);
        if live.published.as_ref() == Some(&live.record) {
            return;
        }
        let shown = live.published.as_ref().map(|it| &it.session);
        let is_new_to_clients = shown != Some(&live.record.session);
        if is_new_to_clients {
            live.record.session.updated_at = now();
        }
        live.save(&self.db);
        live.published = Some(live.record.clone());
        let is_unsaved = live.unsaved;
        if is_new_to_clients {
            let session = live.record.session.clone();
            self.clients
                .broadcast(&ServerMessage::Session(Box::new(session.clone())));
            self.announce(Announcement::SessionChanged(session.into()));
        }
        if is_unsaved {
            self.retry_saves_later();
        }
    }

    /// Keeps trying to store what could not be stored, so that a restart finds it.
    pub(super) fn retry_saves_later(&mut self) {
        if self.save_retry_is_due {
            return;
        }
        self.save_retry_is_due = true;
        self.later(SAVE_RETRY, |state| {
            state.save_retry_is_due = false;
            state.open_prompts.retry_saves();
            for live in state.sessions.values_mut().filter(|live| live.unsaved) {
                live.save(&state.db);
            }
            if state.open_prompts.has_unsaved() || state.sessions.values().any(|it| it.unsaved) {
                state.retry_saves_later();
            }
        });
    }
}
