//! Codex: a private app-server, which the terminal UI and Beckon both join.
//!
//! [`launch`] starts the two processes, and [`app_server`] drives the session. An approval goes like this:
//!
//! 1. The server sends a request to both of its clients. `messages` reads it, `app_server::prompts` makes a prompt
//!    of it, and `app_server::requests` keeps it open. The terminal UI draws its own dialog.
//! 2. An answer comes. `app_server::answers` locks the terminal, checks that the request is still open, and builds the
//!    reply. Nothing has been written so far, so a failure reopens the prompt.
//! 3. The commit adds a denial's reason to the running turn, and then writes the reply.
//! 4. The server says that the request is resolved, and the terminal UI closes its dialog. If it says nothing, the
//!    answer is in doubt until it does. If the person in the terminal answered first, the end of the request's item
//!    shows what they chose.
//!
//! After a restart or a lost link, Beckon joins again and the server repeats every request that still waits.
//!
//! Some flags cannot be given to a server ([`args`]), and an old Codex has none. Then [`pane`] drives the session:
//! it reads dialogs from the [`screen`] and the chat from the [`rollout`], and answers with keys.

mod alias;
mod app_server;
mod args;
pub mod ask;
mod commands;
mod config;
mod keymap;
mod keys;
mod launch;
mod messages;
mod pane;
#[cfg(test)]
mod recorded;
mod rollout;
mod rows;
mod screen;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{
    Answer, Capability, Conversation, Mode, Outcome, PromptContent, PromptType, SlashCommand,
    Trouble,
};
use serde_json::{Value, json};

use self::{app_server::AppServerAdapter, pane::PaneAdapter};
use crate::{
    About, Adapter, Agent, ConversationRef, Cursor, Env, HistoryPage, Interface, Invocation,
    Launch, LaunchPlan, Link, Package,
    headless::{Job, Worker},
    support::{files, mode},
};

/// The app-server's socket, in the session's folder.
const SOCKET: &str = "app.sock";

const MODES: [(&str, &str); 3] = [("default", "Default"), ("plan", "Plan"), ("ask", "Ask")];

/// The choices of Codex's own `/permissions`, as modes: the id, the name, the approval policy and the profile.
const PRESETS: [(&str, &str, &str, &str); 3] = [
    ("read-only", "Read only", "on-request", ":read-only"),
    ("workspace", "Workspace", "on-request", ":workspace"),
    ("full-access", "Full access", "never", ":danger-full-access"),
];

/// Every mode of a session that has an app-server.
fn all_modes(asks_always: bool) -> Vec<Mode> {
    let own = MODES.map(|(id, label)| mode_with_policy(id, label, asks_always));
    let presets = PRESETS.map(|(id, label, ..)| mode(id, label));
    own.into_iter().chain(presets).collect()
}

/// Unless it is set to ask before every command, Codex acts unasked inside its sandbox.
fn mode_with_policy(id: &str, label: &str, asks_always: bool) -> Mode {
    Mode {
        acts_unasked: id != "ask" && !asks_always,
        ..mode(id, label)
    }
}

/// OpenAI's Codex CLI.
pub struct Codex;

#[async_trait]
impl Agent for Codex {
    fn about(&self) -> About {
        About {
            name: "codex".into(),
            label: "Codex".into(),
            program: "codex".into(),
            package: Some(Package {
                name: "@openai/codex",
                tested_version: "0.177.3",
            }),
            interface: Interface::Terminal,
            launch_modes: all_modes(false),
            models: Vec::new(),
            capabilities: vec![Capability::Images, Capability::Rollback],
            can_hold_network: false,
            settings_names: &[".codex", ".agents"],
        }
    }

    fn invocation(&self, args: &[String]) -> Invocation {
        alias::USAGE.invocation(args)
    }

    fn args_to_resume(&self, launch: &Launch) -> Vec<String> {
        alias::USAGE.args_to_resume(&launch.args, launch.mode.is_some())
    }

    async fn prepare(&self, launch: &Launch) -> Result<LaunchPlan> {
        launch::plan(launch).await
    }

    async fn worker(&self, job: &Job) -> Result<Worker> {
        app_server::worker::new(job)
    }

    async fn attach(&self, link: Link) -> Result<Box<dyn Adapter>> {
        // A server that has stopped or does not answer is still the session's, and its terminal UI can do nothing alone.
        let has_socket = link.launch.dir.join(SOCKET).symlink_metadata().is_ok();
        if has_socket || app_server::Memo::of(&link).is_some() {
            Ok(Box::new(AppServerAdapter::attach(link).await))
        } else {
            Ok(Box::new(PaneAdapter::new(link)))
        }
    }

    /// A bare `codex` that one of the session's commands runs may start the daemon, and its updater.
    fn is_shared(&self, argv: &[String]) -> bool {
        let has = |word: &str| argv.iter().any(|it| it == word);
        has("app-server") && (has("--managed-daemon") || has("pid-update-loop"))
    }

    fn is_live_elsewhere(&self, env: &Env, conversation_id: &str) -> bool {
        rollout::is_locked(&home(env), conversation_id)
    }

    fn shows_composer(&self, screen: &crate::tmux::Screen) -> bool {
        keys::composer(screen).is_some()
    }

    fn detect(&self, screen: &str) -> Option<PromptContent> {
        screen::read(screen).dialog().map(|dialog| dialog.content)
    }

    fn conversations(&self, env: &Env) -> Vec<Conversation> {
        rollout::conversations(&home(env))
    }

    fn history(&self, conversation: &ConversationRef, cursor: &Cursor) -> Result<HistoryPage> {
        rollout::page(conversation.file()?, cursor)
    }

    fn slash_commands(&self, _: &Env, _: &Path) -> Vec<SlashCommand> {
        files::commands(commands::BUILT_IN, &[], "md")
    }

    async fn diagnose(&self, program: &Path, env: &Env) -> Vec<String> {
        let help = tokio::process::Command::new(program)
            .args(["app-server", "--help"])
            .env_clear()
            .envs(env)
            .stdin(Stdio::null())
            .output()
            .await;
        let can_listen = help.is_ok_and(|help| {
            help.status.success() && String::from_utf8_lossy(&help.stdout).contains("--listen")
        });
        if can_listen {
            return Vec::new();
        }
        let warning = "its app-server is unavailable, so prompts are read from the pane and answered by hotkeys: \
            update Codex";
        vec![warning.into()]
    }
}

fn home(env: &Env) -> PathBuf {
    files::config_dir(env, "CODEX_HOME", ".codex")
}

/// The first call on any connection to an app-server.
fn initialize() -> Value {
    let client = json!({"name": "beckon", "version": env!("CARGO_PKG_VERSION")});
    let params = json!({"clientInfo": client, "capabilities": {"experimentalApi": true}});
    json!({"id": "hello", "method": "initialize", "params": params})
}

/// Whether the terminal UI starts a turn once it has this answer.
fn approves_plan(content: &PromptContent, answer: &Answer) -> bool {
    content.prompt_type == PromptType::Plan && content.outcome_of(answer) != Outcome::Denied
}

/// `status` is Codex's count of its tries, and `detail` what the model's provider said.
fn retry_cause(status: &str, detail: &str) -> String {
    let cause = format!("The model failed, and Codex is retrying ({status}). {detail}");
    cause.trim_end().to_owned()
}

fn retry_trouble(cause: String) -> Trouble {
    Trouble::new(cause, "Wait for it, or stop the turn.")
}
