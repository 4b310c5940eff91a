//! Headless workers: an agent that does one task as its caller's child, with no terminal.
//!
//! [`crate::Agent::worker`] says what to run, and gives the [`Dialogue`] that speaks with it. A worker asks in one of
//! two ways: in its output, or by calling the [`approval_tool`] at the URL that the run was granted.

pub mod wire;

use std::{
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Result, bail, ensure};
use beckon_web::ws_types::{Answer, ItemBody, SessionId};
use serde_json::Value;

use crate::{Entry, Env, Event, RequestKey, SESSION_VARIABLE, support::enclosing};

/// The MCP tool through which a worker may ask, whose shape is Claude Code's.
pub mod approval_tool {
    pub use crate::claude::headless::{Approval, denial, tool};
}

/// The agent that a run has if it names none.
pub const DEFAULT_AGENT: &str = "claude";

/// One task for one worker.
#[derive(Clone, Debug)]
pub struct Job {
    pub session_id: SessionId,
    pub program: PathBuf,
    pub cwd: PathBuf,
    /// A private folder that lasts as long as the run.
    pub dir: PathBuf,
    /// The caller's environment, which the worker inherits.
    pub env: Env,
    /// The user's own arguments.
    pub args: Vec<String>,
    pub task: String,
    /// Where the approval tool is.
    pub approval_url: String,
    /// A proxy URL for the worker's commands.
    pub proxy: Option<String>,
}

impl Job {
    /// For an agent whose commands cannot be given a proxy.
    pub fn refuse_proxy(&self) -> Result<()> {
        ensure!(
            self.proxy.is_none(),
            "only a headless Claude Code's network requests can be held"
        );
        Ok(())
    }

    /// The program, in the job's folder and on pipes, as yet with no arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        enclosing::remove_from(&mut command);
        command
            .current_dir(&self.cwd)
            .env("PWD", &self.cwd)
            .env(SESSION_VARIABLE, self.session_id.as_str())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        command
    }
}

/// What to run, and how to speak with it.
pub struct Worker {
    pub command: Command,
    pub dialogue: Box<dyn Dialogue>,
}

/// One side of the talk with a worker. It does no I/O, and puts all that follows from a step in an [`DialogueOutput`].
pub trait Dialogue: Send {
    /// The worker has started.
    fn begin(&mut self, outbox: &mut DialogueOutput);

    /// The worker has printed a line.
    fn read(&mut self, line: &str, outbox: &mut DialogueOutput);

    /// Answers a request that was reported by [`Event::Asked`]. An error means that nothing was sent.
    fn answer(
        &mut self,
        _key: &RequestKey,
        _answer: &Answer,
        _outbox: &mut DialogueOutput,
    ) -> Result<()> {
        bail!("this worker asks nothing in its output")
    }

    /// Keeps a message for when the turn has ended.
    fn follow_up(&mut self, _text: String) {}

    /// How it ended, for a worker that says so and then exits by itself.
    fn ending_at_exit(&mut self) -> Option<TaskEnd> {
        None
    }
}

/// What follows from one step of a [`Dialogue`].
#[derive(Default)]
pub struct DialogueOutput {
    pub events: Vec<Event>,
    /// For the worker's standard input.
    pub input: String,
    pub closes_input: bool,
    /// The task is over, and the worker is no longer needed.
    pub ending: Option<TaskEnd>,
}

impl DialogueOutput {
    /// Adds a line of JSON to the input.
    pub fn write_frame(&mut self, frame: &Value) {
        self.input += &format!("{frame}\n");
    }
}

/// How a worker's task ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TaskEnd {
    pub text: String,
    pub failed: bool,
    /// One line for each call that was denied.
    pub denied: Vec<String>,
}

impl TaskEnd {
    pub fn failure(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            failed: true,
            denied: Vec::new(),
        }
    }

    /// Keeps the worker's last reply as its result.
    pub fn note(&mut self, event: &Event) {
        if let Event::Item(Entry {
            parent: None,
            body: ItemBody::Assistant { text, .. },
            ..
        }) = event
        {
            self.text.clone_from(text);
        }
    }
}
