//! Runs sessions.
//!
//! [`Runtime::start`] starts an agent's processes in tmux, where they outlive the server. [`Runtime::drive`] then puts
//! them under a supervisor, which runs a driver for as long as they live and alone may end them.

mod attached_client;
mod exec;
mod journal;
mod mirror;
mod processes;
mod sidecar;
mod supervisor;
mod terminal_driver;
mod tmux_host;
mod watching;

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use beckon_web::ws_types::SessionId;
use tokio::sync::mpsc;
use tracing::Instrument;

use self::{
    journal::Journal,
    supervisor::{Host, SessionEnd},
    tmux_host::TmuxHost,
};
use crate::{
    Command, Commands, Driver, Events, Launch, ProcessSpec, Recovery, acp,
    support::files,
    tmux::{Tmux, sockets},
};

pub use self::attached_client::attach;
pub(crate) use crate::tmux::SMALLEST_SIZE;
use beckon_common::lock_within;
pub use exec::{exec, lead};

const LAUNCH_FILE: &str = "launch.json";
const HOLD_TIMEOUT: Duration = Duration::from_secs(2);

/// The private tmux servers of one data folder, and the sessions in them.
#[derive(Clone)]
pub struct Runtime {
    home: PathBuf,
}

impl Runtime {
    /// Starts nothing: tmux is reached when the first session needs it.
    pub fn new(home: &Path) -> Self {
        Self {
            home: home.to_owned(),
        }
    }

    /// The folder for [`Launch::dir`].
    pub fn session_dir(&self, session: &SessionId) -> PathBuf {
        sockets::sessions_folder(&self.home).join(session.as_str())
    }

    fn tmux(&self, session: &SessionId) -> Result<Tmux> {
        Tmux::of_session(&self.home, session)
    }

    /// Starts the agent's processes.
    pub async fn start(&self, launch: &Launch) -> Result<()> {
        let started = async {
            sockets::assign(&self.home, launch.session_id.as_str())?;
            let tmux = self.tmux(&launch.session_id)?;
            write_launch(launch)?;
            let agent = launch.agent()?;
            let plan = agent.prepare(launch).await?;
            let main = match plan.sidecar {
                Some(sidecar) => sidecar::start(&tmux, &*agent, launch, sidecar, plan.main).await?,
                None => plan.main,
            };
            spawn(&tmux, launch.session_id.as_str(), launch, &main).await
        };
        let started = started.await;
        if started.is_err() {
            let host = TmuxHost::new(self, &launch.session_id);
            host.end(SessionEnd::Exited).await;
        }
        started
    }

    /// Makes a running session's folder again, after it was deleted.
    pub async fn restore(&self, launch: &Launch) -> Result<()> {
        write_launch(launch)?;
        launch.agent()?.prepare(launch).await?;
        Ok(())
    }

    /// Supervises a session until its agent has gone, or `commands` closes, which leaves it running.
    /// [`crate::Event::Exited`] is sent last, also when the agent was already gone.
    pub async fn drive(
        &self,
        id: SessionId,
        recovery: Recovery,
        commands: mpsc::UnboundedReceiver<Command>,
        events: Events,
    ) {
        let driver = SessionDriver {
            runtime: self,
            id: &id,
        };
        let host = TmuxHost::new(self, &id);
        let journal = Journal::new(id.clone(), recovery, tokio::time::Instant::now());
        supervisor::supervise(&driver, &host, journal, commands, events)
            .instrument(tracing::info_span!("session", %id))
            .await;
    }

    /// How a session was started, while its agent lives.
    pub fn launch_of(&self, session: &SessionId) -> Result<Launch> {
        let file = fs::read(self.session_dir(session).join(LAUNCH_FILE))
            .context("the session has no running agent")?;
        Ok(serde_json::from_slice(&file)?)
    }

    /// Whether a session's agent still runs.
    pub async fn is_alive(&self, session: &SessionId) -> bool {
        match self.tmux(session) {
            Ok(tmux) => tmux.is_alive(session.as_str()).await,
            Err(_) => false,
        }
    }

    /// Whether a session's agent was started for the terminal that waits on this socket.
    pub(crate) fn is_started_for(&self, session: &SessionId, socket: &Path) -> bool {
        let file = exec_file(&self.session_dir(session), session.as_str());
        exec::connects_to(&file, socket)
    }

    /// Keeps the pane of an agent that exits, with its status and last screen, until this is dropped.
    pub(crate) fn hold_screen(&self, session: &SessionId) -> Option<File> {
        let file = File::open(self.session_dir(session).join(LAUNCH_FILE)).ok()?;
        file.try_lock_shared().ok()?;
        Some(file)
    }

    /// Gives attached terminals a moment to read what they hold.
    async fn wait_for_terminals(&self, session: &SessionId) {
        if let Ok(file) = File::open(self.session_dir(session).join(LAUNCH_FILE)) {
            lock_within(&file, HOLD_TIMEOUT).await;
        }
    }
}

/// Drives a session in the way that its launch calls for.
struct SessionDriver<'a> {
    runtime: &'a Runtime,
    id: &'a SessionId,
}

#[async_trait]
impl Driver for SessionDriver<'_> {
    async fn run(
        &self,
        recovery: Recovery,
        commands: &mut dyn Commands,
        events: Events,
    ) -> Result<()> {
        let launch = self.runtime.launch_of(self.id)?;
        match &launch.definition {
            Some(definition) => acp::run(definition, &launch, recovery, commands, events).await,
            None => terminal_driver::run(self.runtime, launch, recovery, commands, events).await,
        }
    }
}

fn write_launch(launch: &Launch) -> Result<()> {
    fs::create_dir_all(&launch.dir)?;
    let file = launch.dir.join(LAUNCH_FILE);
    Ok(files::write_private(&file, &serde_json::to_vec(launch)?)?)
}

fn sidecar_name(session: &SessionId) -> String {
    format!("{session}-sidecar")
}

fn exec_file(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.json"))
}

async fn spawn(tmux: &Tmux, name: &str, launch: &Launch, process: &ProcessSpec) -> Result<()> {
    let file = exec_file(&launch.dir, name);
    exec::describe(&file, launch, process, name == launch.session_id.as_str())?;
    tmux.spawn(
        name,
        launch.size,
        &[launch.beckon.as_os_str(), "exec".as_ref(), file.as_os_str()],
    )
    .await
}
