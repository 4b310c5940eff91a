//! Claude Code: hooks and a status file say what it does, its transcript what it said, and the pane takes keys.
//!
//! # An approval, from start to end
//!
//! 1. [`launch`] starts the CLI with a settings file that runs `beckon hook` for each event.
//! 2. The model calls a tool. [`hook`] logs `PreToolUse`, which has the call's id, and then `PermissionRequest`. That
//!    hook stays, connected to the session's socket. The terminal shows its dialog all the while.
//! 3. [`sources`] reads the log, [`requests`] opens a request under the call's id, and [`prompts`] words it.
//!    With hooks off, the request is opened when a dialog ([`screen`]) fits ([`matching`]) a call that the transcript
//!    has without a result.
//! 4. An answer comes. `prepare` chooses its route: the hook if it still waits, and otherwise [`keys`], which work the
//!    dialog up to its last key. Keys are refused unless the dialog fits this request and no other.
//! 5. `commit` sends the reply or presses the key. The answer is taken once the agent has collected the hook, or has
//!    left the dialog. Until then it is in doubt, and stays so across a restart.
//! 6. The transcript records what the agent did, and who decided ([`evidence`]). That closes a request that was
//!    answered in the terminal, ends any doubt, and corrects the ledger.
//!
//! A message or a mode goes into a running turn only while a hook of Beckon's waits, and so keeps any dialog from
//! opening. The [`status_line`] tells of the model and the context.
//!
//! After a restart the log and the transcripts are read again from the last quiet moment, which opens the same requests
//! under the same keys. [`adapter`] holds all this together.

mod adapter;
mod alias;
mod args;
mod chat;
mod daemon;
mod evidence;
pub(crate) mod headless;
pub mod hook;
mod keys;
mod launch;
mod matching;
mod prompts;
mod requests;
mod screen;
mod settings;
mod sources;
mod status;
pub mod status_line;
#[cfg(test)]
mod tests;
mod tools;

use std::path::{Path, PathBuf};

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Capability, Conversation, PromptContent, SlashCommand};
use serde_json::Value;

use self::{adapter::ClaudeAdapter, args::Args, chat::history};
use crate::{
    About, Adapter, Agent, ConversationRef, Cursor, Env, HistoryPage, Interface, Launch,
    LaunchPlan, Link, Package,
    headless::{Job, Worker},
    support::{files, mode},
};

/// Beckon's read-only mode, which a hook enforces on top of any of Claude Code's own.
const ASK: &str = "ask";

/// The modes that Shift+Tab cycles through: the id that `--permission-mode` takes, and the footer's name.
const MODES: [(&str, &str); 4] = [
    ("manual", "Manual"),
    ("acceptEdits", "Accept edits"),
    ("plan", "Plan"),
    ("auto", "Auto"),
];

/// The modes that a session has only if it starts in them.
const LAUNCH_ONLY_MODES: [(&str, &str); 2] = [
    ("dontAsk", "Don't ask"),
    ("bypassPermissions", "Bypass permissions"),
];

/// The names that `--model` takes, and how the rows of `/model` begin.
const MODELS: [(&str, &str); 5] = [
    ("default", "Default"),
    ("opus", "Opus"),
    ("fable", "Fable"),
    ("sonnet", "Sonnet"),
    ("haiku", "Haiku"),
];

const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

const COMMANDS: &[(&str, &str)] = &[
    ("clear", "Start a new conversation"),
    ("compact", "Summarise the conversation to free context"),
    ("context", "Show what fills the context"),
    ("init", "Write a CLAUDE.md for this project"),
    ("mcp", "Manage MCP servers"),
    ("model", "Choose the model"),
    ("permissions", "Manage permission rules"),
    ("review", "Review code"),
    ("rewind", "Go back to an earlier message"),
];

/// The agent that `beckon new claude` starts.
pub struct Claude;

fn config_dir(env: &Env) -> PathBuf {
    files::config_dir(env, "CLAUDE_CONFIG_DIR", ".claude")
}

/// A mode's name for people.
fn label_of(mode: &str) -> &str {
    let id = if mode == "default" { "manual" } else { mode };
    let mut all = MODES.iter().chain(&LAUNCH_ONLY_MODES);
    all.find(|it| it.0 == id).map_or(mode, |it| it.1)
}

#[async_trait]
impl Agent for Claude {
    fn about(&self) -> About {
        About {
            name: "claude".into(),
            label: "Claude Code".into(),
            program: "claude".into(),
            package: Some(Package {
                name: "@anthropic-ai/claude-code",
                tested_version: "2.1.358",
            }),
            interface: Interface::Terminal,
            launch_modes: MODES
                .into_iter()
                .chain([(ASK, "Ask")])
                .chain(LAUNCH_ONLY_MODES)
                .map(|(id, label)| mode(id, label))
                .collect(),
            models: MODELS.map(|(id, _)| id).into(),
            capabilities: vec![Capability::Images, Capability::Rollback],
            can_hold_network: true,
            settings_names: &[".claude", ".claude.json", ".mcp.json"],
        }
    }

    fn invocation(&self, args: &[String]) -> crate::Invocation {
        alias::USAGE.invocation(args)
    }

    fn args_to_resume(&self, launch: &Launch) -> Vec<String> {
        alias::USAGE.args_to_resume(&launch.args, launch.mode.is_some())
    }

    async fn prepare(&self, launch: &Launch) -> Result<LaunchPlan> {
        launch::plan(launch)
    }

    async fn worker(&self, job: &Job) -> Result<Worker> {
        headless::worker(job)
    }

    async fn attach(&self, link: Link) -> Result<Box<dyn Adapter>> {
        Ok(Box::new(ClaudeAdapter::new(link)?))
    }

    fn is_shared(&self, argv: &[String]) -> bool {
        daemon::is_daemon(argv)
    }

    async fn release(&self, launch: &Launch, memo: Option<&Value>) {
        daemon::stop_jobs(launch, memo).await;
    }

    fn is_live_elsewhere(&self, env: &Env, conversation_id: &str) -> bool {
        status::is_open(env, conversation_id)
    }

    async fn diagnose(&self, _program: &Path, env: &Env) -> Vec<String> {
        let warning = |blocker| {
            format!(
                "Claude Code's hooks are off ({blocker}), so replies do not stream and there is no Ask mode: \
                 turn them on for those"
            )
        };
        let blocker = settings::hooks_blocker(&Args::parse(&[]), env, None);
        Vec::from_iter(blocker.map(warning))
    }

    fn shows_composer(&self, screen: &crate::tmux::Screen) -> bool {
        screen::composer(&screen.text).is_some()
    }

    fn detect(&self, screen: &str) -> Option<PromptContent> {
        screen::read(screen).prompt()
    }

    fn conversations(&self, env: &Env) -> Vec<Conversation> {
        history::conversations(env)
    }

    fn history(&self, conversation: &ConversationRef, cursor: &Cursor) -> Result<HistoryPage> {
        history::page(conversation.file()?, cursor)
    }

    fn slash_commands(&self, env: &Env, cwd: &Path) -> Vec<SlashCommand> {
        files::commands(
            COMMANDS,
            &[
                cwd.join(".claude/commands"),
                config_dir(env).join("commands"),
            ],
            "md",
        )
    }
}
