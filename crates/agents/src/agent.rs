//! What each adapter provides.

use std::{path::PathBuf, sync::Arc};

use anyhow::{Result, bail};
use async_trait::async_trait;
use beckon_web::ws_types::{
    Capability, Conversation, Mode, PromptContent, SessionId, SlashCommand,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Adapter, ConversationRef, Cursor, Entry, Link,
    acp::Definition,
    headless::{Job, Worker},
    tmux::Screen,
};
pub use beckon_common::Env;

/// Set in every agent's environment, to the session's id.
pub const SESSION_VARIABLE: &str = "BECKON_SESSION";

/// One vendor's CLI. The methods that are not `async` may block on files. The defaults suit an agent with no terminal
/// UI and no files that Beckon knows.
#[async_trait]
pub trait Agent: Send + Sync {
    fn about(&self) -> About;

    /// How it is started, if it is an ACP agent.
    fn definition(&self) -> Option<&Definition> {
        None
    }

    /// What the CLI does with these arguments in a terminal.
    fn invocation(&self, _args: &[String]) -> Invocation {
        Invocation::Direct
    }

    /// Writes what the agent needs into the session's folder, and says what to run.
    async fn prepare(&self, launch: &Launch) -> Result<LaunchPlan>;

    /// Completes the main process, once the sidecar is ready. `said` is what followed a [`Ready::Prints`].
    async fn join_sidecar(
        &self,
        _launch: &Launch,
        main: ProcessSpec,
        _said: &str,
    ) -> Result<ProcessSpec> {
        Ok(main)
    }

    /// Takes charge of a running terminal UI, newly started or left by an earlier server.
    async fn attach(&self, _link: Link) -> Result<Box<dyn Adapter>> {
        bail!("{} has no terminal UI", self.about().label)
    }

    /// What to run for a headless task.
    async fn worker(&self, job: &Job) -> Result<Worker>;

    /// Whether a process is a daemon of the vendor's that other sessions use too. Ending a session spares it.
    fn is_shared(&self, _argv: &[String]) -> bool {
        false
    }

    /// Stops whatever a session that is ending has left running in a shared daemon. It is given three seconds.
    async fn release(&self, _launch: &Launch, _memo: Option<&Value>) {}

    /// Whether keys would go to the composer, and not to a dialog.
    fn shows_composer(&self, _screen: &Screen) -> bool {
        false
    }

    /// The prompt that a plain capture of the pane shows, if any.
    fn detect(&self, _screen: &str) -> Option<PromptContent> {
        None
    }

    /// Past conversations in the agent's own files. Only the ends of each file are read.
    fn conversations(&self, _env: &Env) -> Vec<Conversation> {
        Vec::new()
    }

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

    /// Whether a session that had reached this mode can be resumed in it.
    fn can_resume_in(&self, mode: &str) -> bool {
        self.about().launch_modes.iter().any(|it| it.id == mode)
    }

    /// The page of rows just above a cursor.
    fn history(&self, _conversation: &ConversationRef, _cursor: &Cursor) -> Result<HistoryPage> {
        Ok(HistoryPage::default())
    }

    /// The built-in commands, and the user's and the project's own.
    fn slash_commands(&self, _env: &Env, _cwd: &std::path::Path) -> Vec<SlashCommand> {
        Vec::new()
    }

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

/// The facts about an agent that hold for all of its sessions.
#[derive(Clone, Debug)]
pub struct About {
    /// The name in `beckon new NAME`.
    pub name: String,
    pub label: String,
    /// A name on the `PATH`, or a path.
    pub program: String,
    pub package: Option<Package>,
    pub interface: Interface,
    /// The modes that it can start in. The first asks before acting.
    pub launch_modes: Vec<Mode>,
    /// Names that its model option takes. It may take others too.
    pub models: Vec<&'static str>,
    /// What it can do beyond what every agent with its interface can.
    pub capabilities: Vec<Capability>,
    /// Whether its commands can be made to use Beckon's proxy.
    pub can_hold_network: bool,
    /// The names of the files and folders that hold its settings, in a project or the home folder.
    pub settings_names: &'static [&'static str],
}

impl About {
    /// All that a new session of it can do.
    pub fn session_capabilities(&self) -> Vec<Capability> {
        let mut all = vec![Capability::Chat];
        all.extend((self.interface == Interface::Terminal).then_some(Capability::Terminal));
        all.push(Capability::Interrupt);
        all.extend(&self.capabilities);
        all
    }
}

/// The npm package that has an agent.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    pub name: &'static str,
    pub tested_version: &'static str,
}

/// What a session of an agent runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interface {
    /// The agent's own terminal UI, which an [`Adapter`] follows.
    Terminal,
    /// A process that speaks the Agent Client Protocol.
    Acp,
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
    /// How the agent is started, if it is an ACP agent. The user's settings may change while it runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<Definition>,
    /// The session already has the rows of the conversation that it resumes.
    #[serde(default)]
    pub has_rows: bool,
}

impl Launch {
    /// The agent that it starts.
    pub fn agent(&self) -> Result<Arc<dyn Agent>> {
        match &self.definition {
            Some(definition) => Ok(Arc::new(definition.clone())),
            None => crate::find(&self.agent),
        }
    }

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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LaunchPlan {
    /// The terminal UI, or the holder of an ACP agent.
    pub main: ProcessSpec,
    /// A helper with no terminal of its own, started first and ended with the session.
    pub sidecar: Option<Sidecar>,
}

/// A program to start, with the variables that it needs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ProcessSpec {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// Added to [`Launch::env`].
    pub env: Env,
}

/// A second process that the agent's terminal UI connects to, such as its server.
#[derive(Clone, Debug, PartialEq)]
pub struct Sidecar {
    pub process: ProcessSpec,
    pub ready: Ready,
    /// Runs in place of the main process if the sidecar exits, or is not ready in time. Without it, the start fails.
    pub fallback: Option<ProcessSpec>,
}

/// When a sidecar is ready, and the main process may start.
#[derive(Clone, Debug, PartialEq)]
pub enum Ready {
    /// This path exists.
    Makes(PathBuf),
    /// It has printed a line that begins so.
    Prints(&'static str),
}

/// Some of a conversation's past rows.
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
