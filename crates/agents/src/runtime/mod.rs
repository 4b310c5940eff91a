//! Runs sessions: starts an agent's processes in tmux, and feeds its [`Driver`] screens and commands.

mod exec;
mod mirror;
mod session;

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use beckon_web::ws_types::{Exit, SessionId};
use tokio::sync::mpsc;

use crate::{
    Command, Event, Events, Launch, Process, Recovery, Sidecar,
    support::{Watch, mask_secrets},
    tmux::{Pane, Tmux},
};

pub use exec::exec;

const LAUNCH_FILE: &str = "launch.json";
const SIDECAR_PATIENCE: Duration = Duration::from_secs(45);

/// The private tmux server of one data folder, and the sessions in it.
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
        self.home.join("run").join(session.as_str())
    }

    /// Starts the agent's processes.
    pub async fn start(&self, launch: &Launch) -> Result<()> {
        let tmux = Tmux::find(&self.home)?;
        let started = async {
            fs::create_dir_all(&launch.dir)?;
            fs::write(launch.dir.join(LAUNCH_FILE), serde_json::to_vec(launch)?)?;
            let plan = crate::find(&launch.agent)?.prepare(launch).await?;
            let main = match &plan.sidecar {
                Some(sidecar) if !start_sidecar(&tmux, launch, sidecar).await? => &sidecar.fallback,
                _ => &plan.main,
            };
            spawn(&tmux, launch.session_id.as_str(), launch, main).await
        };
        let started = started.await;
        if started.is_err() {
            self.clean_up(&tmux, &launch.session_id).await;
        }
        started
    }

    /// Drives a session until its agent exits. [`Event::Synced`] is sent before the first answer
    /// is read, and [`Event::Exited`] last, also when the agent is already gone.
    pub async fn drive(
        &self,
        id: SessionId,
        recovery: Recovery,
        commands: mpsc::UnboundedReceiver<Command>,
        events: Events,
    ) {
        let exit = match Tmux::find(&self.home) {
            Ok(tmux) => {
                let ran = async {
                    session::run(&tmux, self.launch_of(&id)?, recovery, commands, &events).await
                };
                let exit = self.exit_of(&tmux, &id, ran.await).await;
                self.clean_up(&tmux, &id).await;
                exit
            }
            Err(error) => Exit {
                code: None,
                output: error.to_string(),
                ..Exit::default()
            },
        };
        events.send(Event::Exited(exit));
    }

    async fn exit_of(&self, tmux: &Tmux, id: &SessionId, ran: Result<()>) -> Exit {
        let (code, screen) = tmux.remains(id.as_str()).await;
        let output = match ran {
            Err(error) if tmux.is_alive(id.as_str()).await => {
                format!("Beckon cannot drive this agent: {error:#}")
            }
            _ => mask_secrets(
                screen.trim(),
                &self
                    .launch_of(id)
                    .map(|launch| launch.env)
                    .unwrap_or_default(),
            ),
        };
        Exit {
            code,
            output,
            ..Exit::default()
        }
    }

    async fn clean_up(&self, tmux: &Tmux, id: &SessionId) {
        tmux.kill(id.as_str()).await;
        tmux.kill(&sidecar_name(id)).await;
        let _ = fs::remove_dir_all(self.session_dir(id));
    }

    /// How a session was started, while its agent lives.
    pub fn launch_of(&self, session: &SessionId) -> Result<Launch> {
        let file = fs::read(self.session_dir(session).join(LAUNCH_FILE))
            .context("the session has no running agent")?;
        Ok(serde_json::from_slice(&file)?)
    }

    /// Whether a session's agent still runs.
    pub async fn is_alive(&self, session: &SessionId) -> bool {
        match Tmux::find(&self.home) {
            Ok(tmux) => tmux.is_alive(session.as_str()).await,
            Err(_) => false,
        }
    }

    /// The command that shows a session in the caller's terminal, also from inside another tmux.
    pub fn attach_command(&self, session: &SessionId) -> Result<std::process::Command> {
        let mut command = Tmux::find(&self.home)?.client();
        command.args(["attach-session", "-t", &format!("={session}")]);
        Ok(command)
    }
}

fn sidecar_name(session: &SessionId) -> String {
    format!("{session}-sidecar")
}

async fn spawn(tmux: &Tmux, name: &str, launch: &Launch, process: &Process) -> Result<()> {
    let file = launch.dir.join(format!("{name}.json"));
    exec::describe(&file, launch, process)?;
    tmux.spawn(
        name,
        launch.size,
        &[launch.beckon.as_os_str(), "exec".as_ref(), file.as_os_str()],
    )
    .await
}

/// Returns whether it became ready.
async fn start_sidecar(tmux: &Tmux, launch: &Launch, sidecar: &Sidecar) -> Result<bool> {
    let (name, mut watch) = (sidecar_name(&launch.session_id), Watch::new(&sidecar.ready));
    spawn(tmux, &name, launch, &sidecar.process).await?;
    let ready = async {
        while !sidecar.ready.exists() {
            watch.changed().await;
        }
    };
    let gives_up = async {
        Pane::open(tmux, &name)
            .await?
            .wait_for(SIDECAR_PATIENCE, |_| None::<()>)
            .await
    };
    tokio::select! {
        () = ready => Ok(true),
        _ = gives_up => {
            tmux.kill(&name).await;
            Ok(false)
        }
    }
}
