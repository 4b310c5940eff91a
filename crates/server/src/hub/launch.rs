//! How a session gets an agent, and loses it.
//!
//! An agent is started here, was left by an earlier server, or is run by someone else. When it exits
//! the session stays, with its chat, decisions and queue, and a resume gives it a new agent.

use std::path::Path;

use anyhow::{Result, ensure};
use beckon_agents::{Activity, Command, Entry, Events, Launch, Recovery, Steering};
use beckon_web::ws_types::{
    Conversation, Exit, ItemBody, ServerMessage, Session, SessionId, Status,
};
use tokio::sync::mpsc;

use super::{Hub, Live, State, live::TurnProgress, log};
use crate::{
    now,
    prompts::Input,
    session_span,
    store::{ENDED_LISTED, SessionRecord},
};

/// How a program exits on the signals that a shutdown sends: SIGHUP, SIGKILL and SIGTERM.
const SHUTDOWN_CODES: [i32; 3] = [128 + 1, 128 + 9, 128 + 15];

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
    /// Starts an agent. If a session is already running the conversation that it would resume, that
    /// is the reply.
    pub async fn start(&self, session: Session, launch: Launch) -> Result<Session> {
        let id = session.session_id.clone();
        let parent = session.parent.clone();
        let ends = {
            let mut state = self.0.lock();
            if let Some(running) = state.runner_of(launch.resume.as_deref()) {
                return Ok(running);
            }
            // Stored first, so that a crash cannot leave an agent that no session knows.
            state.admit(session)?
        };
        let launcher = self.0.lock().launcher.clone();
        let started = launcher.start(&launch).await;

        let mut state = self.0.lock();
        if let Err(error) = started {
            state.discard(&id);
            return Err(error);
        }
        if let Some(parent) = &parent {
            let session_id = id.clone();
            let mark = Entry::new(format!("review:{id}"), ItemBody::Review { session_id });
            log(state.put_row(parent, mark));
        }
        state.drive(&id, Recovery::default(), ends);
        Ok(state.live(&id)?.record.session.clone())
    }

    /// Gives an ended session a new agent, which takes no message until it is in `mode`. `launch` is
    /// awaited only if no session runs this conversation already. Otherwise that one is the reply.
    pub async fn resume(
        &self,
        id: &SessionId,
        mode: Option<String>,
        launch: impl Future<Output = Result<Launch>>,
    ) -> Result<Session> {
        let (ended, ends) = {
            let mut state = self.0.lock();
            let ended = state.live(id)?.record.session.clone();
            if ended.status != Status::Ended {
                return Ok(ended);
            }
            if let Some(running) = state.runner_of(ended.conversation_id.as_deref()) {
                return Ok(running);
            }
            ensure!(ended.can_resume(), "the session {id} cannot be resumed");
            (ended, state.reopen(id, mode)?)
        };
        let launcher = self.0.lock().launcher.clone();
        let started = async {
            let launch = launch.await?;
            self.0.lock().describe_launch(&launch)?;
            launcher.start(&launch).await
        };
        let started = started.await;

        let mut state = self.0.lock();
        if let Err(error) = started {
            state.end_again(ended)?;
            return Err(error);
        }
        state.drive(id, Recovery::default(), ends);
        Ok(state.live(id)?.record.session.clone())
    }

    /// The session that is running this conversation, if one is.
    pub fn runner_of(&self, conversation: &str) -> Option<Session> {
        self.0.lock().runner_of(Some(conversation))
    }

    /// The past conversations that agents have listed since the server started.
    pub fn listed_conversations(&self) -> Vec<Conversation> {
        let state = self.0.lock();
        state.conversations.values().flatten().cloned().collect()
    }

    /// Lists a session whose agent the caller runs.
    pub fn adopt(&self, session: Session) -> Result<Adopted> {
        self.0.lock().admit(session)
    }
}

impl State {
    fn runner_of(&self, conversation: Option<&str>) -> Option<Session> {
        let conversation = conversation?;
        let mut sessions = self.sessions.values().map(|live| &live.record.session);
        let runs_it = |it: &&Session| {
            it.status != Status::Ended && it.conversation_id.as_deref() == Some(conversation)
        };
        sessions.find(runs_it).cloned()
    }

    fn admit(&mut self, mut session: Session) -> Result<Adopted> {
        let id = session.session_id.clone();
        let _span = session_span(&id);
        tracing::info!(
            agent = session.agent,
            holds_network = session.holds_network,
            "starting"
        );
        session.status = Status::Starting;
        session.created_at = now();
        session.updated_at = session.created_at;
        let record = SessionRecord {
            session,
            ..SessionRecord::default()
        };
        self.db.save_session(&record)?;
        self.sessions
            .insert(id.clone(), Live::new(record, &self.db)?);
        self.connect(&id)
    }

    /// Forgets a session whose first agent never started.
    fn discard(&mut self, id: &SessionId) {
        let _span = session_span(id);
        tracing::warn!("the agent did not start");
        self.sessions.remove(id);
        self.tickets.retain(|_, (session, _)| session != id);
        log(self.db.delete_session(id));
        let sessions = self.list();
        self.clients
            .broadcast(&ServerMessage::Sessions { sessions });
    }

    /// Clears what belonged to an ended session's last agent.
    fn reopen(&mut self, id: &SessionId, mode: Option<String>) -> Result<Adopted> {
        let _span = session_span(id);
        tracing::info!(mode, "resuming");
        let db = self.db.clone();
        let live = self.live(id)?;
        let mut queue = live.queue.clone();
        queue.resume(mode);
        let mut record = live.record_with(&queue);
        record.started = false;
        record.session.status = Status::Starting;
        record.session.exit = None;
        record.session.interrupted = false;
        record.session.archived_at = None;
        // Only the new agent can say which mode is in force.
        record.session.mode = None;
        // Stored first, so that a crash cannot leave an agent whose session has ended.
        db.save_session(&record)?;
        live.record = record;
        live.queue = queue;
        live.activity = Activity::Starting;
        live.ending = false;
        self.connect(id)
    }

    /// Has a session say how its new agent is started.
    fn describe_launch(&mut self, launch: &Launch) -> Result<()> {
        let session = &mut self.live(&launch.session_id)?.record.session;
        if launch.cwd != Path::new(&session.cwd) {
            session.project.clear();
        }
        session.cwd = launch.cwd.display().to_string();
        session.holds_network = launch.proxy.is_some();
        session.conversation_id.clone_from(&launch.resume);
        self.publish(&launch.session_id);
        Ok(())
    }

    /// Puts a session back as it was before a resume that failed.
    fn end_again(&mut self, ended: Session) -> Result<()> {
        let id = ended.session_id.clone();
        let _span = session_span(&id);
        tracing::warn!("the agent did not start");
        self.tickets.retain(|_, (session, _)| *session != id);
        let live = self.live(&id)?;
        live.commands = None;
        live.queue.resume(ended.pending_mode.clone());
        live.queue.end();
        live.record.session = ended;
        self.publish(&id);
        Ok(())
    }

    /// Takes up a stored session, and its agent if that may still run.
    pub(super) fn recover(&mut self, record: SessionRecord) -> Result<()> {
        let id = record.session.session_id.clone();
        let has_ended = record.session.status == Status::Ended;
        let memo = record.memo.clone();
        self.sessions
            .insert(id.clone(), Live::new(record, &self.db)?);
        if has_ended {
            self.open_prompts.tell_all(&id, &Input::SessionEnded, now());
            self.dispatch();
            return Ok(());
        }
        let mut recovery = Recovery {
            memo,
            ..Recovery::default()
        };
        for open in self.open_prompts.of(&id) {
            let content = open.prompt.content.clone();
            recovery.open.push((open.key.clone(), content));
            if let Some(attempt) = open.in_doubt() {
                let answer = attempt.answer.clone();
                recovery.in_doubt.push((open.key.clone(), answer));
            }
        }
        let _span = session_span(&id);
        tracing::info!(
            open = recovery.open.len(),
            in_doubt = recovery.in_doubt.len(),
            "taking over from an earlier server"
        );
        let ends = self.connect(&id)?;
        self.drive(&id, recovery, ends);
        Ok(())
    }

    fn connect(&mut self, id: &SessionId) -> Result<Adopted> {
        let (sender, commands) = mpsc::unbounded_channel();
        let live = self.live(id)?;
        live.commands = Some(sender);
        let agent = live.record.session.agent.clone();
        self.publish(id);
        Ok(Adopted {
            events: self.events(id, agent),
            commands,
        })
    }

    fn drive(&self, id: &SessionId, recovery: Recovery, ends: Adopted) {
        let launcher = self.launcher.clone();
        let id = id.clone();
        let Adopted { events, commands } = ends;
        tokio::spawn(async move { launcher.drive(id, recovery, commands, events).await });
    }

    pub(super) fn on_exit(&mut self, id: &SessionId, mut exit: Exit) -> Result<()> {
        self.open_prompts.tell_all(id, &Input::SessionEnded, now());
        self.mirror(id, None);
        self.tickets.retain(|_, (session, _)| session != id);
        super::log(self.close_run(id, &mut exit));
        let live = self.live(id)?;
        if live.ending || (exit.code == Some(0) && live.record.started) {
            exit.output.clear();
        }
        let was_killed = exit.code.is_none_or(|code| SHUTDOWN_CODES.contains(&code));
        let session = &mut live.record.session;
        session.status = Status::Ended;
        session.interrupted = was_killed && !live.ending && session.can_resume();
        tracing::info!(
            code = exit.code,
            interrupted = session.interrupted,
            "the session has ended"
        );
        session.exit = Some(exit);
        live.record.memo = None;
        live.commands = None;
        live.agent_trouble = None;
        live.slash_commands = None;
        live.models.clear();
        live.opening = Steering::NONE;
        live.queue.end();
        let finished = self.finish_streams(id);
        self.live(id)?.turn = TurnProgress::Over;
        self.unload_oldest(id);
        finished
    }

    /// Keeps the list of ended sessions to its limit.
    fn unload_oldest(&mut self, just_ended: &SessionId) {
        let ended: Vec<_> = self
            .sessions
            .values()
            .map(|live| &live.record.session)
            .filter(|it| it.status == Status::Ended && it.session_id != *just_ended)
            .filter(|it| !it.pinned)
            .collect();
        if ended.len() >= ENDED_LISTED
            && let Some(oldest) = ended.iter().min_by_key(|it| it.updated_at)
        {
            let id = oldest.session_id.clone();
            self.sessions.remove(&id);
        }
    }
}
