//! What each adapter provides.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{
    Capability, Conversation, Mode, PromptContent, SessionId, SlashCommand,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Adapter, ConversationRef, Cursor, Entry, Link, tmux::Screen};

/// Set in every agent's environment, to the session's id.
pub const SESSION_VARIABLE: &str = "BECKON_SESSION";

pub type Env = BTreeMap<String, String>;

/// One vendor's CLI. The methods that are not `async` may block on files.
#[async_trait]
pub trait Agent: Send + Sync {
    fn about(&self) -> About;

    /// What the CLI does with these arguments in a terminal.
    fn invocation(&self, args: &[String]) -> Invocation;

    /// Writes what the agent needs into the session's folder, and says what to run.
    async fn prepare(&self, launch: &Launch) -> Result<Plan>;

    /// Takes charge of a running agent, newly started or left by an earlier server.
    async fn attach(&self, link: Link) -> Result<Box<dyn Adapter>>;

    /// Whether a process is a daemon of the vendor's that other sessions use too. Ending a session spares it.
    fn is_shared(&self, _argv: &[String]) -> bool {
        false
    }

    /// Stops whatever a session that is ending has left running in a shared daemon. It is given three seconds.
    async fn release(&self, _launch: &Launch, _memo: Option<&Value>) {}

    /// Whether keys would go to the composer, and not to a dialog.
    fn shows_composer(&self, screen: &Screen) -> bool;

    /// The prompt that a plain capture of the pane shows, if any.
    fn detect(&self, screen: &str) -> Option<PromptContent>;

    /// Past conversations in the agent's own files. Only the ends of each file are read.
    fn conversations(&self, env: &Env) -> Vec<Conversation>;

    /// Whether a process that Beckon did not start has this conversation open. Resuming it as well
    /// would fork it.
    fn is_live_elsewhere(&self, _env: &Env, _conversation_id: &str) -> bool {
        false
    }

    /// Those of a launch's arguments that still apply when it is resumed: not a first message, nor
    /// any that choose a conversation, a folder, or a mode where the launch has one.
    fn args_to_resume(&self, launch: &Launch) -> Vec<String> {
        launch.args.clone()
    }

    /// The page of rows just above a cursor.
    fn history(&self, conversation: &ConversationRef, cursor: &Cursor) -> Result<HistoryPage>;

    /// The built-in commands, and the user's and the project's own.
    fn slash_commands(&self, env: &Env, cwd: &std::path::Path) -> Vec<SlashCommand>;

    /// What `doctor` should warn of, given the installed program. Each names its fix.
    async fn diagnose(&self, _program: &std::path::Path, _env: &Env) -> Vec<String> {
        Vec::new()
    }
}

/// What a command line asks of an agent's CLI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invocation {
    /// A session in this terminal, which Beckon runs.
    Interactive,
    /// Anything else, such as a subcommand or a headless run. It is left to the real CLI.
    Direct,
}

#[derive(Clone, Debug)]
pub struct About {
    /// Both the name in `beckon new NAME` and the program's name.
    pub name: &'static str,
    pub label: &'static str,
    pub npm_package: &'static str,
    pub tested_version: &'static str,
    /// The modes that it can start in. The first asks before acting.
    pub launch_modes: Vec<Mode>,
    /// Names that its model option takes. It may take others too.
    pub models: Vec<&'static str>,
    pub capabilities: Vec<Capability>,
    /// Whether its commands can be made to use Beckon's proxy.
    pub can_hold_network: bool,
    /// The names of the files and folders that hold its settings, in a project or the home folder.
    pub settings_names: &'static [&'static str],
}

/// How one session was started. It is kept in the session's folder while the agent lives.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Launch {
    pub session_id: SessionId,
    pub agent: String,
    /// The agent's program, found on the `PATH` in `env`.
    pub program: PathBuf,
    /// The `beckon` binary, for hooks.
    pub beckon: PathBuf,
    /// The session's private folder, for sockets and generated settings.
    pub dir: PathBuf,
    pub cwd: PathBuf,
    pub env: Env,
    /// The user's own arguments.
    pub args: Vec<String>,
    pub trust: bool,
    /// The id of one of [`About::launch_modes`].
    pub mode: Option<String>,
    pub model: Option<String>,
    /// A base URL that stands in for the vendor's API.
    pub gateway: Option<String>,
    pub resume: Option<String>,
    /// A proxy URL, with credentials, for the agent's commands but not for its model traffic.
    pub proxy: Option<String>,
    pub size: (u16, u16),
}

impl Launch {
    /// The program, and each flag that has a value.
    pub fn command_line(&self, flags: &[(&str, Option<&str>)]) -> Vec<String> {
        let flags = flags
            .iter()
            .filter_map(|&(flag, value)| Some([flag.to_owned(), value?.to_owned()]));
        std::iter::once(self.program.display().to_string())
            .chain(flags.flatten())
            .collect()
    }
}

/// The processes of one session. They run in the session's `cwd` and outlive the server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The terminal UI.
    pub main: Process,
    /// A helper with no terminal of its own, started first and ended with the session.
    pub sidecar: Option<Sidecar>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// Added to [`Launch::env`].
    pub env: Env,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sidecar {
    pub process: Process,
    /// The main process starts once this path exists.
    pub ready: PathBuf,
    /// Runs in place of the main process if the sidecar exits, or is not ready in time.
    pub fallback: Process,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct HistoryPage {
    /// Oldest first.
    pub entries: Vec<Entry>,
    pub older: Option<Cursor>,
}

impl HistoryPage {
    /// The last state of each row, at its first place. The page above ends at the byte offset `start`.
    pub fn new(rows: impl IntoIterator<Item = Entry>, start: u64) -> Self {
        let mut entries: Vec<Entry> = Vec::new();
        for row in rows {
            match entries.iter_mut().rfind(|known| known.id == row.id) {
                Some(known) => *known = row,
                None => entries.push(row),
            }
        }
        Self {
            entries,
            older: (start > 0).then(|| Cursor(start.into())),
        }
    }
}
