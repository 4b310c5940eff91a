//! How a session comes to the hub: started here, left by an earlier server, or run by someone else.

use anyhow::Result;
use beckon_agents::{Command, Entry, Events, Launch, Recovery};
use beckon_web::ws_types::{ItemBody, QueueState, ServerMessage, Session, SessionId, Status};
use tokio::sync::mpsc;

use super::{Hub, Live, State, log};
use crate::{now, prompts::Phase, store::SessionRecord};

/// The two ends of a session that has no terminal. Its owner must send `Exited`.
pub struct Adopted {
    pub events: Events,
    pub commands: mpsc::UnboundedReceiver<Command>,
}

/// Short, because it is typed, and is part of the paths of sockets.
pub fn new_session_id() -> SessionId {
    format!("{:016x}", rand::random::<u64>()).into()
}

impl Hub {
    /// Starts an agent. If a session is already running the conversation that it would resume, that is the reply.
    pub async fn start(&self, session: Session, launch: Launch) -> Result<Session> {
        let id = session.session_id.clone();
        let runtime = self.0.lock().launcher.clone();
        let Adopted { events, commands } = {
            let mut state = self.0.lock();
            let runs_it = |it: &Session| {
                it.status != Status::Ended
                    && it.conversation_id.is_some()
                    && it.conversation_id == launch.resume
            };
            if let Some(running) = state.list().into_iter().find(runs_it) {
                return Ok(running);
            }
            // Stored first, so that a crash cannot leave an agent that no session knows.
            state.admit(session.clone())?
        };
        if let Err(error) = runtime.start(&launch).await {
            let mut state = self.0.lock();
            state.sessions.remove(&id);
            log(state.db.delete_session(&id));
            let sessions = state.list();
            state
                .clients
                .broadcast(&ServerMessage::Sessions { sessions });
            return Err(error);
        }
        if let Some(parent) = &session.parent {
            let mark = Entry::new(
                format!("review:{id}"),
                ItemBody::Review {
                    session_id: id.clone(),
                },
            );
            log(self.0.lock().put_row(parent, mark));
        }
        let started = self.session(&id);
        tokio::spawn(async move {
            runtime
                .drive(id, Recovery::default(), commands, events)
                .await
        });
        started
    }

    pub fn adopt(&self, session: Session) -> Result<Adopted> {
        self.0.lock().admit(session)
    }
}

impl State {
    fn admit(&mut self, session: Session) -> Result<Adopted> {
        let session = Session {
            status: Status::Starting,
            created_at: now(),
            updated_at: now(),
            ..session
        };
        let record = SessionRecord {
            session,
            ..SessionRecord::default()
        };
        self.db.save_session(&record)?;
        self.connect(record)
    }

    fn connect(&mut self, record: SessionRecord) -> Result<Adopted> {
        let (id, (sender, commands)) =
            (record.session.session_id.clone(), mpsc::unbounded_channel());
        let mut live = Live::new(record, &self.db)?;
        live.commands = Some(sender);
        self.sessions.insert(id.clone(), live);
        self.settle(&id);
        Ok(Adopted {
            events: self.events(&id),
            commands,
        })
    }

    pub(super) fn recover(&mut self, mut record: SessionRecord) -> Result<()> {
        let id = record.session.session_id.clone();
        if record.session.status == Status::Ended {
            self.desk
                .tell_all(&id, &crate::prompts::Input::SessionEnded, now());
            self.sessions.insert(id, Live::new(record, &self.db)?);
            self.dispatch();
            return Ok(());
        }
        for message in record
            .session
            .queue
            .iter_mut()
            .filter(|message| message.state == QueueState::Sending)
        {
            (message.state, message.note) = (
                QueueState::Unsure,
                Some("Beckon restarted while it was being sent.".into()),
            );
        }
        record.session.trouble = None;
        let recovery = Recovery {
            open: self
                .desk
                .of(&id)
                .map(|open| (open.key.clone(), open.prompt.content.clone()))
                .collect(),
            in_doubt: self
                .desk
                .of(&id)
                .filter_map(|open| match &open.phase {
                    Phase::Recovering(Some(attempt)) => {
                        Some((open.key.clone(), attempt.answer.clone()))
                    }
                    _ => None,
                })
                .collect(),
            memo: record.memo.clone(),
        };
        let (Adopted { events, commands }, runtime) =
            (self.connect(record)?, self.launcher.clone());
        tokio::spawn(async move { runtime.drive(id, recovery, commands, events).await });
        Ok(())
    }
}
