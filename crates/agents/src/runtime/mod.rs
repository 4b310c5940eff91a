//! Runs sessions: starts an agent's processes in tmux, and feeds its [`Driver`] screens and commands.

mod driver;

use std::path::{Path, PathBuf};

use anyhow::Result;
use beckon_web::ws_types::SessionId;
use serde_json::Value;
use tokio::sync::mpsc;

pub use driver::*;

use crate::{Command, Event, Launch, RequestKey};

/// The private tmux server of one data folder, and the sessions in it.
#[derive(Clone)]
pub struct Runtime {
    home: PathBuf,
}

/// What the server remembers of a session from before it restarted.
#[derive(Clone, Debug, Default)]
pub struct Recovery {
    /// The requests that were open, oldest first.
    pub open: Vec<(RequestKey, beckon_web::ws_types::PromptContent)>,
    /// The last [`Event::Memo`].
    pub memo: Option<Value>,
}

impl Runtime {
    /// Starts nothing: tmux is reached when the first session needs it.
    pub fn new(home: &Path) -> Self {
        Self { home: home.to_owned() }
    }

    /// The folder for [`Launch::dir`].
    pub fn session_dir(&self, session: &SessionId) -> PathBuf {
        self.home.join("run").join(session.as_str())
    }

    /// Starts the agent's processes.
    pub async fn start(&self, _launch: &Launch) -> Result<()> {
        todo!()
    }

    /// Drives a session until its agent exits. [`Event::Synced`] is sent before the first command
    /// is read, and [`Event::Exited`] last, also when the agent is already gone.
    pub async fn drive(
        &self,
        _session: SessionId,
        _recovery: Recovery,
        _commands: mpsc::UnboundedReceiver<Command>,
        _events: Events,
    ) {
        let _: Option<Event> = None;
        todo!()
    }

    /// How a session was started, while its agent lives.
    pub fn launch_of(&self, _session: &SessionId) -> Result<Launch> {
        todo!()
    }

    /// The command that shows a session in the caller's terminal, also from inside another tmux.
    pub fn attach_command(&self, _session: &SessionId) -> Result<std::process::Command> {
        todo!()
    }
}

/// The body of the hidden `beckon exec FILE`: becomes the process that `FILE` describes.
/// tmux runs this, so that no environment or argument passes through a tmux command.
pub fn exec(_file: &Path) -> Result<std::convert::Infallible> {
    todo!()
}
