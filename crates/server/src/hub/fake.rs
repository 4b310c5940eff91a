//! Agents with no process, for tests that run the real hub.
//!
//! Give [`FakeAgents`] to [`Hub::open_with`]. Each session that the hub then starts, resumes or
//! recovers yields a [`FakeAgent`], which does nothing by itself: the test sends its events and takes
//! its commands, so it can stall, answer late or stay silent.

use std::{collections::HashMap, path::Path, sync::Arc};

use anyhow::{Result, bail};
use beckon_agents::{
    Activity, Command, Delivery, Entry, Event, Events, Launch, Recovery, RequestKey, SendResult,
    mode,
};
use beckon_web::ws_types::{Capability, Exit, ItemBody, PromptContent, Session, SessionId};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};

use super::{Hub, Launcher, new_session_id};

/// Stands in for tmux.
#[derive(Clone, Default)]
pub struct FakeAgents(Arc<Shared>);

#[derive(Default)]
struct Shared {
    connected: Mutex<HashMap<SessionId, FakeAgent>>,
    changed: Notify,
    launches: Mutex<Vec<Launch>>,
    next_failure: Mutex<Option<String>>,
}

impl FakeAgents {
    /// Starts a session in `cwd`, and gives its agent, which is idle in the mode `default`.
    pub async fn start(&self, hub: &Hub, cwd: &Path) -> FakeAgent {
        self.start_with(hub, cwd, |_| {}).await
    }

    /// The same, for a session that `adjust` has changed.
    pub async fn start_with(
        &self,
        hub: &Hub,
        cwd: &Path,
        adjust: impl FnOnce(&mut Session),
    ) -> FakeAgent {
        let mut session = Session {
            session_id: new_session_id(),
            agent: "claude".into(),
            agent_label: "Fake".into(),
            cwd: cwd.display().to_string(),
            capabilities: vec![
                Capability::Chat,
                Capability::Interrupt,
                Capability::Rollback,
            ],
            ..Session::default()
        };
        adjust(&mut session);
        let launch = launch_for(&session);
        let started = hub.start(session, launch).await.unwrap();
        let agent = self.take(&started.session_id).await;
        agent.become_ready("default");
        agent
    }

    /// Waits for the hub to connect to a session's agent, which has sent nothing yet.
    pub async fn take(&self, id: &SessionId) -> FakeAgent {
        loop {
            let changed = self.0.changed.notified();
            if let Some(agent) = self.0.connected.lock().remove(id) {
                return agent;
            }
            changed.await;
        }
    }

    /// Every launch so far, oldest first.
    pub fn launches(&self) -> Vec<Launch> {
        self.0.launches.lock().clone()
    }

    /// Has the next launch fail.
    pub fn fail_next_start(&self, why: &str) {
        *self.0.next_failure.lock() = Some(why.into());
    }
}

/// A launch that names no real program.
pub fn launch_for(session: &Session) -> Launch {
    Launch {
        session_id: session.session_id.clone(),
        agent: session.agent.clone(),
        program: "fake".into(),
        beckon: "beckon".into(),
        dir: "run".into(),
        cwd: session.cwd.clone().into(),
        env: Default::default(),
        args: Vec::new(),
        trust: false,
        mode: None,
        model: None,
        gateway: None,
        resume: None,
        proxy: None,
        size: (120, 40),
        definition: None,
        has_rows: false,
    }
}

impl Launcher for FakeAgents {
    fn start<'a>(&'a self, launch: &'a Launch) -> BoxFuture<'a, Result<()>> {
        Box::pin(async {
            if let Some(why) = self.0.next_failure.lock().take() {
                bail!(why);
            }
            self.0.launches.lock().push(launch.clone());
            Ok(())
        })
    }

    fn drive(
        &self,
        id: SessionId,
        recovery: Recovery,
        commands: mpsc::UnboundedReceiver<Command>,
        events: Events,
    ) -> BoxFuture<'_, ()> {
        let agent = FakeAgent {
            id: id.clone(),
            recovery,
            commands,
            events,
        };
        self.0.connected.lock().insert(id, agent);
        self.0.changed.notify_waiters();
        Box::pin(async {})
    }
}

/// The agent's end of one session.
pub struct FakeAgent {
    pub id: SessionId,
    /// What the hub remembered from before a restart.
    pub recovery: Recovery,
    pub commands: mpsc::UnboundedReceiver<Command>,
    pub events: Events,
}

impl FakeAgent {
    /// The hub has dealt with the event when this returns.
    pub fn send(&self, event: Event) {
        self.events.send(event);
    }

    /// Reports that it is idle in this mode, and waits on nothing more.
    pub fn become_ready(&self, current: &str) {
        self.report_mode(current);
        self.send(Event::Synced);
        self.send(Event::Activity(Activity::Idle));
    }

    fn report_mode(&self, current: &str) {
        self.send(Event::Modes {
            current: current.into(),
            available: ["default", "plan", "ask"].map(|id| mode(id, id)).into(),
        });
    }

    /// Raises a prompt.
    pub fn ask(&self, key: &str, content: PromptContent) {
        self.send(Event::Asked {
            key: RequestKey(key.into()),
            content: Box::new(content),
        });
    }

    /// Waits for the next command, and does what a healthy agent would. A message becomes a user
    /// row, under the message's id, and begins a turn that the test must end.
    pub async fn obey(&mut self) -> Command {
        let command = loop {
            match self.commands.recv().await.expect("the hub has gone") {
                Command::Await(_) => {}
                command => break command,
            }
        };
        let done = |ticket| Event::Done {
            ticket,
            result: Ok(()),
        };
        match command.clone() {
            Command::Answer { key, .. } => {
                let delivery = match self.events.try_send(Event::Committing { key: key.clone() }) {
                    Ok(()) => Delivery::Taken,
                    Err(error) => Delivery::Failed(format!("{error:#}")),
                };
                self.send(Event::Delivery { key, delivery });
            }
            Command::Send(message) => {
                let body = ItemBody::User {
                    text: message.text,
                    images: message.images.len() as u32,
                };
                self.send(Event::Activity(Activity::Working));
                self.send(Event::Item(Entry::new(message.id.as_str(), body)));
                self.send(Event::Sent {
                    id: message.id,
                    result: SendResult::Delivered,
                });
            }
            Command::SetMode { ticket, mode } => {
                self.report_mode(&mode);
                self.send(done(ticket));
            }
            Command::Interrupt(ticket)
            | Command::SetModel { ticket, .. }
            | Command::Rewind { ticket, .. }
            | Command::ScreenKey { ticket, .. } => self.send(done(ticket)),
            Command::Await(_) => {}
            Command::End => self.send(Event::Exited(Exit::default())),
        }
        command
    }
}
