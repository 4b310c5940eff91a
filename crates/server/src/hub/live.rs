//! What the hub holds for one session, and how a change to it reaches the store and the clients.

use anyhow::Result;
use beckon_agents::{Activity, Command};
use beckon_web::ws_types::{InteractivePrompt, ServerMessage, SessionId, SlashCommand, Status};
use tokio::sync::mpsc;

use super::{State, log, rows::Transcript};
use crate::{
    now,
    store::{Db, SessionRecord},
};

pub struct Live {
    pub record: SessionRecord,
    /// The record as it was last stored and sent.
    published: Option<SessionRecord>,
    pub activity: Activity,
    /// `None` once the agent has exited.
    pub commands: Option<mpsc::UnboundedSender<Command>>,
    pub mirror: Option<InteractivePrompt>,
    /// The agent's own list, if it has given one.
    pub slash_commands: Option<Vec<SlashCommand>>,
    pub transcript: Transcript,
    pub turn: Turn,
    /// How many things keep the queue from moving: a send under way, a change of mode, a rollback.
    pub holds: u32,
    /// Someone asked for it to end.
    pub ending: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Turn {
    #[default]
    Over,
    /// The user has spoken, and nothing has been said in reply.
    Unanswered,
    Answered,
}

impl Live {
    pub fn new(record: SessionRecord, db: &Db) -> Result<Self> {
        Ok(Self {
            transcript: Transcript::load(db, &record)?,
            activity: if record.started {
                Activity::Working
            } else {
                Activity::Starting
            },
            published: None,
            record,
            commands: None,
            mirror: None,
            slash_commands: None,
            turn: Turn::Over,
            holds: 0,
            ending: false,
        })
    }

    /// Returns whether there is an agent to get it.
    pub fn command(&self, command: Command) -> bool {
        self.commands
            .as_ref()
            .is_some_and(|commands| commands.send(command).is_ok())
    }
}

impl State {
    /// Brings a session's status up to date, moves its queue, and stores and sends whatever changed.
    pub(super) fn settle(&mut self, id: &SessionId) {
        self.pump(id);
        let asked = self.desk.of(id).next().is_some();
        let Some(live) = self.sessions.get_mut(id) else {
            return;
        };
        // The transcript can take a message off the queue before the driver has reported its turn.
        let beginning =
            live.holds > 0 && live.turn == Turn::Unanswered && live.record.session.queue.is_empty();
        live.record.session.status = match live.activity {
            _ if live.commands.is_none() => Status::Ended,
            _ if asked || live.mirror.is_some() => Status::Waiting,
            Activity::Starting => Status::Starting,
            Activity::Working => Status::Working,
            Activity::Idle if beginning => Status::Working,
            Activity::Idle => Status::Idle,
        };
        if live.published.as_ref() == Some(&live.record) {
            return;
        }
        let shown = live
            .published
            .as_ref()
            .is_some_and(|published| published.session == live.record.session);
        if !shown {
            live.record.session.updated_at = now();
        }
        log(self.db.save_session(&live.record));
        live.published = Some(live.record.clone());
        if !shown {
            let session = live.record.session.clone();
            self.clients
                .broadcast(&ServerMessage::Session(Box::new(session.clone())));
            self.announce(super::News::SessionChanged(session.into()));
        }
    }
}
