//! The command line.

use std::{ffi::OsString, path::PathBuf};

use beckon_server::config::{Listen, PublicUrl};
use beckon_web::ws_types::Rights;
use clap::{
    Args, CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum,
    builder::{PossibleValuesParser, TypedValueParser},
};

use crate::help;

/// Answer your coding agents' questions from any tab, phone or terminal.
#[derive(Parser)]
#[command(
    name = "beckon",
    version,
    after_help = "`beckon help COMMAND` says more about one. BECKON_HOME names the data folder. Ctrl+\\ detaches from an agent's terminal."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
}

impl Cli {
    /// This process's command line. What follows an agent's name never goes through clap, which
    /// would drop a leading `--`.
    pub fn read() -> Self {
        let mut words = std::env::args_os().skip(1);
        let agent = match words.next().as_ref().and_then(|word| word.to_str()) {
            Some("claude") => Command::Claude,
            Some("codex") => Command::Codex,
            Some("gemini") => Command::Gemini,
            Some("opencode") => Command::Opencode,
            _ => {
                let matches = help::grouped(Self::command()).get_matches();
                return Self::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
            }
        };
        let args = words.collect();
        Self {
            command: Some(agent(AgentArgs { args })),
        }
    }
}

#[derive(Subcommand)]
pub enum Command {
    /// Run the server in the foreground
    Serve(Serve),
    /// Stop the server. The agents keep running
    Stop,
    /// Start the server again, as this version and with the same flags. The agents keep running
    Restart,
    /// Show whether the server runs, and where. Exits 3 if it does not
    Status(Format),
    /// Start an agent and attach to it
    New(New),
    /// Run Claude Code as `claude ARGS` would, with its prompts in Beckon
    #[command(disable_help_flag = true)]
    Claude(AgentArgs),
    /// Run Codex as `codex ARGS` would, with its prompts in Beckon
    #[command(disable_help_flag = true)]
    Codex(AgentArgs),
    /// Run Gemini CLI as `gemini ARGS` would, with its prompts in Beckon
    #[command(disable_help_flag = true)]
    Gemini(AgentArgs),
    /// Run OpenCode as `opencode ARGS` would, with its prompts in Beckon
    #[command(disable_help_flag = true)]
    Opencode(AgentArgs),
    /// Show a session's terminal here
    Attach {
        /// The start of its id, or its title [default: the session in this folder]
        id: Option<String>,
    },
    /// Continue an ended session under the same id, and attach to it
    Resume(Resume),
    /// End a session
    End { id: String },
    /// List the sessions
    Sessions(Format),
    /// Queue a message, which is delivered once, when that is safe
    Send {
        id: String,
        /// The message, or - to read it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        /// Send it into the running turn, if the agent has a safe way
        #[arg(long)]
        now: bool,
    },
    /// List the files that a session has changed
    Changes {
        id: String,
        #[arg(long, value_enum, default_value = "session", ignore_case = true)]
        scope: ChangesScope,
        #[command(flatten)]
        format: Format,
    },
    /// Search the text of all chats
    Search {
        #[arg(required = true)]
        text: Vec<String>,
        /// How many of the newest hits to show
        #[arg(long, default_value_t = 50)]
        limit: usize,
        #[command(flatten)]
        format: Format,
    },
    /// List the open prompts
    Prompts(Format),
    /// Answer a prompt. Exits 0 only if this answer was delivered
    Answer(AnswerArgs),
    /// Show who decided what
    Log {
        #[command(flatten)]
        format: Format,
        /// Only this session's decisions
        #[arg(long)]
        session: Option<String>,
        /// How many of the newest to show
        #[arg(long, default_value_t = 1000)]
        limit: usize,
        /// Check every stored signature. Exits 1 if one is wrong
        #[arg(long, conflicts_with_all = ["session", "limit"])]
        verify: bool,
    },
    /// Read a captured pane on stdin, and print the prompt that it shows as JSON, or null
    Detect { agent: String },
    /// Set a phone up: open a way in, pair it, and test its notifications
    Phone(Phone),
    /// List, invite and remove the machines of which this server is the home
    Machines {
        #[command(flatten)]
        format: Format,
        #[command(subcommand)]
        action: Option<MachineAction>,
    },
    /// Give a home control of this machine, with a link from `beckon machines invite`
    Join {
        /// The link, or - to read it from stdin
        link: String,
        /// What the home calls this machine [default: its host name]
        #[arg(long)]
        name: Option<String>,
    },
    /// Take this machine out of its home. Its agents keep running
    Leave,
    /// Print a link and a QR code that log one browser in
    Pair {
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        login: LoginRights,
    },
    /// Print a new bearer token, for a script
    Token {
        name: String,
        #[command(flatten)]
        login: LoginRights,
    },
    /// List the paired devices and tokens
    Devices {
        #[command(flatten)]
        format: Format,
        #[command(subcommand)]
        action: Option<DeviceAction>,
    },
    /// List, add and remove the rules that answer for you
    Rules {
        #[command(flatten)]
        format: Format,
        /// With --json, print every rule, and not only the hosts that a project may reach
        #[arg(long)]
        all: bool,
        /// The rules of one of this home's machines
        #[arg(long, value_name = "NAME", global = true)]
        machine: Option<String>,
        #[command(subcommand)]
        action: Option<RuleAction>,
    },
    /// Run a headless worker whose permissions come to Beckon. Exits 3 if anything was denied, 1 if it failed
    Run(Run),
    /// Serve MCP on stdio, with a tool that delegates a task to a headless worker
    Mcp(Mcp),
    /// Open the terminal client
    Chat {
        id: Option<String>,
        /// Use this machine's server, even after `beckon login`
        #[arg(long)]
        local: bool,
    },
    /// Log the terminal client in to a server, with a pairing link, or its address and then a code
    Login { url: String },
    /// Forget that login
    Logout,
    /// Check what Beckon needs, and say how to fix what is missing
    Doctor(Doctor),
    /// Run the server as a systemd user unit or a launchd agent
    Service {
        #[command(subcommand)]
        action: ServiceAction,
    },
    /// Print shell completions
    Completions { shell: clap_complete::Shell },
    /// Write the man pages into a folder
    ManPages { folder: PathBuf },
    #[command(hide = true)]
    Hook { dir: PathBuf },
    #[command(hide = true)]
    StatusLine { dir: PathBuf },
    #[command(hide = true)]
    ReadOnlyHook,
    #[command(hide = true)]
    Exec {
        file: PathBuf,
        #[arg(long)]
        lead: bool,
    },
    #[command(hide = true)]
    Hold {
        dir: PathBuf,
        #[arg(last = true)]
        argv: Vec<String>,
    },
}

impl Command {
    /// Whether it would let an agent approve its own requests, or get round them.
    pub fn needs_a_person(&self) -> bool {
        use Command::*;
        match self {
            Devices { action, .. } => action.is_some(),
            Rules { action, .. } => action.is_some(),
            Machines { action, .. } => action.is_some(),
            Sessions(_)
            | Prompts(_)
            | Log { .. }
            | Detect { .. }
            | Status(_)
            | Doctor(_)
            | ManPages { .. }
            | Completions { .. } => false,
            Run(_) | Mcp(_) => false,
            Hook { .. } | StatusLine { .. } | ReadOnlyHook | Exec { .. } | Hold { .. } => false,
            _ => true,
        }
    }
}

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum ChangesScope {
    /// The running turn, or else the last
    Turn,
    /// All of the session's turns
    Session,
    /// The branch against its base
    Branch,
    /// All that differs from the last commit
    Uncommitted,
}

#[derive(Args, Clone, Copy)]
pub struct LoginRights {
    /// What the login may do: follow sessions, also answer their prompts, or everything
    #[arg(long, default_value = "full", value_parser = rights_parser(), ignore_case = true)]
    pub rights: Rights,
}

fn rights_parser() -> impl TypedValueParser<Value = Rights> {
    PossibleValuesParser::new(Rights::ALL.map(Rights::name))
        .try_map(|name| Rights::named(&name.to_lowercase()).ok_or("there are no such rights"))
}

#[derive(Args)]
pub struct Phone {
    /// The way in [default: the best that this machine has]
    #[arg(long, value_enum, value_name = "WAY", ignore_case = true)]
    pub via: Option<Via>,
    /// Open that way without asking
    #[arg(long, requires = "via")]
    pub yes: bool,
    /// Close the way in again
    #[arg(long, conflicts_with_all = ["via", "rights"])]
    pub off: bool,
    #[command(flatten)]
    pub login: LoginRights,
}

/// The ways in, the best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Via {
    /// HTTPS, for the devices of your tailnet alone
    Tailscale,
    /// HTTPS on the internet, through cloudflared
    Tunnel,
    /// Plain HTTP in the local network
    Lan,
}

#[derive(Subcommand)]
pub enum MachineAction {
    /// Print a link with which one machine joins
    Invite {
        /// Let it work until it expires, for CI runners. Those leave the list by themselves
        #[arg(long)]
        reusable: bool,
        /// Work for this long, such as 30m or 30d [default: 1h, or 7d if it is reusable]
        #[arg(long = "for", value_name = "TIME")]
        time: Option<String>,
    },
    /// End every invitation that still works
    RevokeInvitations,
    /// Cut a machine's link for good. Its agents keep running
    Remove { name: String },
}

#[derive(Args)]
pub struct Doctor {
    /// Write what a bug report needs, with secrets masked [default: beckon-report.txt, or stdout if piped]
    #[arg(long, value_name = "FILE")]
    pub report: Option<Option<PathBuf>>,
}

#[derive(Args, Default)]
pub struct Serve {
    /// The host and port to listen on [default: 127.0.0.1:7373]
    #[arg(long, value_name = "ADDR")]
    pub listen: Option<Listen>,
    /// The address at which browsers reach Beckon, which may have a path
    #[arg(long, value_name = "URL")]
    pub public_url: Option<PublicUrl>,
    /// Serve HTTPS with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub tls_cert: Option<PathBuf>,
    /// The certificate's private key
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub tls_key: Option<PathBuf>,
    /// Print a pairing link even when the output is not a terminal
    #[arg(long)]
    pub pair: bool,
}

impl Serve {
    /// The flags that start a server in the background with these settings.
    pub fn flags(&self) -> Vec<std::ffi::OsString> {
        let listen = self.listen.map(|it| it.0.to_string().into());
        let public_url = self.public_url.as_ref().map(|it| it.0.as_str().into());
        let flags = [
            ("--listen", listen),
            ("--public-url", public_url),
            ("--tls-cert", self.tls_cert.clone().map(Into::into)),
            ("--tls-key", self.tls_key.clone().map(Into::into)),
        ];
        let given = flags
            .into_iter()
            .filter_map(|(flag, value)| Some([flag.into(), value?]));
        given.flatten().collect()
    }
}

#[derive(Args, Default)]
pub struct New {
    /// claude, codex, gemini, opencode, copilot, qwen, or one in config.toml
    pub agent: String,
    /// The folder to work in [default: this one]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    /// Start it on one of this home's machines, where the folder is ~ unless it is given
    #[arg(long, value_name = "NAME")]
    pub machine: Option<String>,
    /// Accept the agent's folder-trust dialogs
    #[arg(long)]
    pub trust: bool,
    /// Print the session's id, and do not attach
    #[arg(long)]
    pub detach: bool,
    /// The mode to start in, such as plan or ask
    #[arg(long)]
    pub mode: Option<String>,
    /// The model, for this session alone
    #[arg(long)]
    pub model: Option<String>,
    /// Work in a new git worktree, on a new branch of this name
    #[arg(long, value_name = "NAME", num_args = 0..=1, default_missing_value = "", conflicts_with = "resume")]
    pub worktree: Option<String>,
    /// A launch profile from config.toml
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,
    /// The agent's own id of a conversation to resume
    #[arg(long, value_name = "ID")]
    pub resume: Option<String>,
    /// Resume it even if it is open outside Beckon
    #[arg(long, requires = "resume")]
    pub force: bool,
    /// Hold the network requests of the agent's commands for approval
    #[arg(long)]
    pub hold_network: bool,
    /// Arguments for the agent
    #[arg(last = true)]
    pub args: Vec<String>,
}

#[derive(Args)]
pub struct Resume {
    /// The session
    #[arg(required_unless_present = "all")]
    pub id: Option<String>,
    /// Resume every session that was interrupted, as by a reboot, and attach to none
    #[arg(long, conflicts_with = "id")]
    pub all: bool,
    /// Print the session's id, and do not attach
    #[arg(long)]
    pub detach: bool,
    /// Resume even if the conversation is open outside Beckon
    #[arg(long)]
    pub force: bool,
}

#[derive(Args)]
pub struct AgentArgs {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    pub args: Vec<OsString>,
}

#[derive(Args)]
pub struct AnswerArgs {
    pub request: String,
    /// An option's value
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    pub option: Option<String>,
    /// An answer in words, a plan's feedback, or the reason for Deny
    #[arg(long, allow_hyphen_values = true)]
    pub text: Option<String>,
    /// For several questions: {"ID": {"selected": ["VALUE"], "text": "…"}}
    #[arg(long, value_name = "JSON")]
    pub answers: Option<String>,
}

#[derive(Args)]
pub struct Run {
    /// claude, codex, gemini, opencode, copilot, qwen, or one in config.toml
    pub agent: String,
    /// The task, or - to read it from stdin
    pub task: String,
    /// The folder to work in [default: this one]
    #[arg(long, value_name = "DIR")]
    pub cwd: Option<PathBuf>,
    #[command(flatten)]
    pub worker: WorkerArgs,
}

#[derive(Args, Clone)]
pub struct WorkerArgs {
    /// Deny a request that has no answer after this long [default: 120]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..=2_000_000))]
    pub timeout: Option<u32>,
    /// Hold the network requests of the worker's commands for approval
    #[arg(long)]
    pub hold_network: bool,
    /// Arguments for the worker
    #[arg(last = true)]
    pub args: Vec<String>,
}

#[derive(Args, Clone)]
pub struct Mcp {
    /// If the client cannot elicit, send requests to Beckon's inbox and do not deny them
    #[arg(long)]
    pub inbox: bool,
    /// The agent for a task that names none
    #[arg(long, default_value = beckon_agents::headless::DEFAULT_AGENT)]
    pub agent: String,
    #[command(flatten)]
    pub worker: WorkerArgs,
}

#[derive(Subcommand)]
pub enum DeviceAction {
    /// Change what a device is called, by its id or name
    Rename { device: String, name: String },
    /// End a device's login, by its id or name
    Revoke { device: String },
}

#[derive(Subcommand)]
pub enum RuleAction {
    /// Add a rule for every agent, and print its id
    Add(Box<NewRule>),
    /// Remove a rule
    Remove { id: i64 },
}

#[derive(Args)]
#[command(group = clap::ArgGroup::new("effect").required(true))]
#[command(group = clap::ArgGroup::new("pattern").required(true))]
pub struct NewRule {
    /// Allow what it covers, once each time
    #[arg(long, group = "effect")]
    pub allow: bool,
    /// Deny what it covers. A deny beats an allow
    #[arg(long, group = "effect")]
    pub deny: bool,
    /// Commands with these words. A last * is any further arguments
    #[arg(long, value_name = "PATTERN", group = "pattern")]
    pub command: Option<String>,
    /// Edits of this file, or under this folder
    #[arg(long, value_name = "PATH", group = "pattern")]
    pub edit: Option<String>,
    /// Reads of this file, or under this folder
    #[arg(long, value_name = "PATH", group = "pattern")]
    pub read: Option<String>,
    /// Requests to example.com, example.com:443 or *.example.com
    #[arg(long, group = "pattern")]
    pub host: Option<String>,
    /// Calls of SERVER.TOOL, or SERVER.*
    #[arg(long, value_name = "TOOL", group = "pattern")]
    pub mcp: Option<String>,
    /// Hold in this folder's project, with its worktrees [default: this one]
    #[arg(long, value_name = "DIR", group = "scope")]
    pub cwd: Option<PathBuf>,
    /// Hold in this session alone
    #[arg(long, value_name = "ID", group = "scope")]
    pub session: Option<String>,
    /// Hold in every project. A relative path then starts at the top of each
    #[arg(long, group = "scope")]
    pub everywhere: bool,
    /// Hold in every project of this home and of all its machines
    #[arg(long, group = "scope", conflicts_with = "machine")]
    pub all_machines: bool,
    /// Hold for this long, such as 30m, 2h or 7d [default: until it is removed]
    #[arg(long = "for", value_name = "TIME")]
    pub time: Option<String>,
    /// What the agent is told of a denial
    #[arg(long, value_name = "TEXT", conflicts_with = "allow")]
    pub reason: Option<String>,
    /// Show which past decisions it would have made, and save nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub format: Format,
}

#[derive(Subcommand)]
pub enum ServiceAction {
    /// Write the service, and start it now and at each login
    Install {
        /// Print it, and change nothing
        #[arg(long)]
        print: bool,
    },
    /// Stop and remove it. The agents keep running
    Uninstall,
}
