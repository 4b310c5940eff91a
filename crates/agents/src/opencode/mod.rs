//! OpenCode 2: a private HTTP server, which its terminal UI and Beckon both join.
//!
//! [`launch`] starts the two processes, and the [`adapter`] drives the session. An approval goes like this:
//!
//! 1. The server announces a request on its event stream, and the terminal UI draws its own dialog. [`prompts`] makes a
//!    prompt of the request and of the call that it names.
//! 2. An answer comes, and is posted to the server, which takes one answer for each request.
//! 3. Its status says whether this answer won. If it lost, the event that closes the request says what was chosen.
//!
//! After a restart or a lost link, Beckon lists the requests that still wait. Nothing is read from the screen, and
//! nothing is typed into it.

mod adapter;
mod api;
mod asking;
mod catalog;
mod launch;
mod messages;
mod prompts;
mod requests;
mod rows;
mod store;

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Capability, Conversation, Mode};

use self::catalog::AS_CONFIGURED;
use crate::{
    About, Adapter, Agent, Env, Interface, Invocation, Launch, LaunchPlan, Link, Package,
    ProcessSpec,
    acp::{self, Definition},
    headless::{Job, Worker},
    support::{CliSyntax, mode},
    tmux::Screen,
};

const NAME: &str = "opencode";
const LABEL: &str = "OpenCode";

const USAGE: CliSyntax = CliSyntax {
    direct_flags: &[
        "-h",
        "--help",
        "-v",
        "--version",
        "--wizard",
        "--completions",
        "--server",
    ],
    direct_commands: &[
        "acp",
        "api",
        "auth",
        "debug",
        "mcp",
        "mini",
        "models",
        "pair",
        "plugin",
        "reload",
        "run",
        "serve",
        "service",
        "session",
        "stats",
        "uninstall",
        "update",
        "upgrade",
    ],
    one_value: &["-s", "--session", "--prompt", "--log-level"],
    optional_value: &[],
    many_values: &[],
    start_only: &["-s", "--session", "-c", "--continue", "--prompt"],
    mode_flags: &[],
    commands_after_dashes: false,
};

/// OpenCode, from version 2 on.
pub struct OpenCode;

#[async_trait]
impl Agent for OpenCode {
    fn about(&self) -> About {
        let asks_first = Mode {
            acts_unasked: false,
            ..mode("build", "Ask first")
        };
        About {
            name: NAME.into(),
            label: LABEL.into(),
            program: NAME.into(),
            package: Some(Package {
                name: "@opencode/cli",
                tested_version: "2.2.5",
            }),
            interface: Interface::Terminal,
            launch_modes: vec![
                asks_first,
                mode("plan", "Plan"),
                mode(AS_CONFIGURED, "As configured"),
            ],
            models: Vec::new(),
            capabilities: vec![Capability::Images, Capability::Rollback],
            can_hold_network: false,
            settings_names: &[".opencode", "opencode.json", "opencode.jsonc"],
        }
    }

    fn invocation(&self, args: &[String]) -> Invocation {
        USAGE.invocation(args)
    }

    fn args_to_resume(&self, launch: &Launch) -> Vec<String> {
        USAGE.args_to_resume(&launch.args, launch.mode.is_some())
    }

    /// The user's own agents too. With no mode, a resumed session would stop asking.
    fn can_resume_in(&self, _mode: &str) -> bool {
        true
    }

    async fn prepare(&self, launch: &Launch) -> Result<LaunchPlan> {
        launch::plan(launch).await
    }

    async fn join_sidecar(
        &self,
        launch: &Launch,
        main: ProcessSpec,
        said: &str,
    ) -> Result<ProcessSpec> {
        launch::join(launch, main, said).await
    }

    async fn attach(&self, link: Link) -> Result<Box<dyn Adapter>> {
        Ok(Box::new(adapter::OpenCodeAdapter::new(link)?))
    }

    /// A bare `opencode` that one of the session's commands runs may start the shared service.
    fn is_shared(&self, argv: &[String]) -> bool {
        let has = |word: &str| argv.iter().any(|it| it == word);
        has("serve") && has("--service")
    }

    /// A dialog takes the composer's place, and has no such lower edge.
    fn shows_composer(&self, screen: &Screen) -> bool {
        screen.text.contains("╹▀▀▀") && !screen.text.contains("enter confirm")
    }

    fn conversations(&self, env: &Env) -> Vec<Conversation> {
        store::conversations(env)
    }

    async fn worker(&self, job: &Job) -> Result<Worker> {
        let settings = asking::variable(&job.program, &job.cwd, &job.env).await?;
        let definition = Definition {
            name: NAME.into(),
            label: LABEL.into(),
            program: NAME.into(),
            args: vec!["acp".into()],
            env: Env::from([settings]),
            asking_modes: vec!["build".into(), "plan".into()],
        };
        acp::worker::new(&definition, job)
    }
}
