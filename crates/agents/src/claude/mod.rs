//! Claude Code: hooks for prompts, its JSONL for the transcript, and the pane for the rest.

mod alias;
mod driver;
pub mod headless;
mod history;
pub mod hook;
mod keys;
mod prompts;
mod requests;
mod screen;
mod sources;
mod stream;
mod switchboard;
mod transcript;
mod typist;

use std::path::{Path, PathBuf};

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Capability, Conversation, PromptContent, SlashCommand};

use crate::{
    About, Adapter, Agent, ConversationRef, Cursor, Env, HistoryPage, Launch, Link, Plan, Process,
    support::{files, mode, proxy_env, read_only},
};

/// The modes that Shift+Tab cycles through: the id that `--permission-mode` takes, and the footer's name.
const MODES: [(&str, &str); 4] = [
    ("manual", "Manual"),
    ("acceptEdits", "Accept edits"),
    ("plan", "Plan"),
    ("auto", "Auto"),
];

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

pub struct Claude;

fn config_dir(env: &Env) -> PathBuf {
    files::config_dir(env, "CLAUDE_CONFIG_DIR", ".claude")
}

#[async_trait]
impl Agent for Claude {
    fn about(&self) -> About {
        About {
            name: "claude",
            label: "Claude Code",
            npm_package: "@anthropic-ai/claude-code",
            tested_version: "2.1.358",
            launch_modes: MODES
                .into_iter()
                .chain([("ask", "Ask")])
                .map(|(id, label)| mode(id, label))
                .collect(),
            capabilities: vec![Capability::Images, Capability::Rollback],
        }
    }

    fn invocation(&self, args: &[String]) -> crate::Invocation {
        alias::USAGE.invocation(args)
    }

    fn args_to_resume(&self, launch: &Launch) -> Vec<String> {
        alias::USAGE.args_to_resume(&launch.args, launch.mode.is_some())
    }

    async fn prepare(&self, launch: &Launch) -> Result<Plan> {
        let (own_settings, args) = hook::take_settings(&launch.args, &launch.cwd)?;
        let settings = hook::install(launch, own_settings)?;
        let asks = launch.mode.as_deref() == Some("ask");
        read_only::set(&launch.dir, asks)?;
        let argv = launch.command_line(&[
            ("--settings", settings.to_str()),
            (
                "--permission-mode",
                if asks {
                    Some("manual")
                } else {
                    launch.mode.as_deref()
                },
            ),
            ("--model", launch.model.as_deref()),
            ("--resume", launch.resume.as_deref()),
        ]);
        let mut env: Env = launch
            .gateway
            .iter()
            .map(|url| ("ANTHROPIC_BASE_URL".into(), url.clone()))
            .collect();
        if let Some(proxy) = &launch.proxy {
            env.insert(
                "CLAUDE_ENV_FILE".into(),
                proxy_env::script(&launch.dir, proxy, launch.env.get("CLAUDE_ENV_FILE"))?,
            );
        }
        Ok(Plan {
            main: Process {
                argv: [argv, args].concat(),
                env,
            },
            sidecar: None,
        })
    }

    async fn attach(&self, link: Link) -> Result<Box<dyn Adapter>> {
        Ok(Box::new(driver::ClaudeDriver::new(link)?))
    }

    fn detect(&self, screen: &str) -> Option<PromptContent> {
        screen::read(screen).prompt()
    }

    fn conversations(&self, env: &Env) -> Vec<Conversation> {
        files::below(&config_dir(env).join("projects"), 1, "jsonl")
            .iter()
            .filter_map(|it| files::described(it, || history::describe(it)))
            .collect()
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
