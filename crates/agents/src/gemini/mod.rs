//! Gemini CLI: the pane says which dialog is up, the chat file gives its whole arguments, and keys answer.

mod alias;
mod chat;
mod driver;
mod follower;
mod keys;
mod prompts;
mod screen;
mod store;

use std::path::Path;

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Capability, Conversation, PromptContent, SlashCommand};

use crate::{
    About, Adapter, Agent, ConversationRef, Cursor, Env, HistoryPage, Launch, Link, Plan, Process,
    support::{files, mode, proxy_env},
};

/// The modes that Shift+Tab cycles through, by the id that `--approval-mode` takes.
const MODES: [(&str, &str); 3] = [
    ("default", "Manual"),
    ("auto_edit", "Accept edits"),
    ("plan", "Plan"),
];

const COMMANDS: &[(&str, &str)] = &[
    ("clear", "Start a new conversation"),
    ("compress", "Summarise the conversation to free context"),
    ("init", "Write a GEMINI.md for this project"),
    ("mcp", "Manage MCP servers"),
    ("memory", "Manage memory"),
    ("model", "Choose the model"),
    ("rewind", "Go back to an earlier message"),
    ("stats", "Show usage"),
];

pub struct Gemini;

#[async_trait]
impl Agent for Gemini {
    fn about(&self) -> About {
        About {
            name: "gemini",
            label: "Gemini CLI",
            npm_package: "@google/gemini-cli",
            tested_version: "0.72.0",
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
        // No `--session-id`: the CLI refuses its own id when it restarts, as it does after a folder is trusted.
        let (asks, policy) = (
            launch.mode.as_deref() == Some("ask"),
            launch.dir.join("read-only.toml"),
        );
        if asks {
            std::fs::write(&policy, include_str!("read-only.toml"))?;
        }
        let argv = launch.command_line(&[
            ("--admin-policy", policy.to_str().filter(|_| asks)),
            ("--resume", launch.resume.as_deref()),
            ("--model", launch.model.as_deref()),
            (
                "--approval-mode",
                if asks {
                    Some("default")
                } else {
                    launch.mode.as_deref()
                },
            ),
        ]);
        let mut env: Env = launch
            .gateway
            .iter()
            .map(|url| ("GOOGLE_GEMINI_BASE_URL".into(), url.clone()))
            .collect();
        if let Some(proxy) = &launch.proxy {
            env.insert(
                "BASH_ENV".into(),
                proxy_env::script(&launch.dir, proxy, launch.env.get("BASH_ENV"))?,
            );
        }
        Ok(Plan {
            main: Process {
                argv: [argv, launch.args.clone()].concat(),
                env,
            },
            sidecar: None,
        })
    }

    async fn attach(&self, link: Link) -> Result<Box<dyn Adapter>> {
        Ok(Box::new(driver::GeminiDriver::new(link)))
    }

    fn detect(&self, screen: &str) -> Option<PromptContent> {
        match screen::read(screen) {
            screen::Pane::Call(shown) => Some(prompts::from_screen(&shown)),
            screen::Pane::Dialog(dialog) => Some(dialog.content),
            _ => None,
        }
    }

    fn conversations(&self, env: &Env) -> Vec<Conversation> {
        store::conversations(env)
    }

    fn history(&self, conversation: &ConversationRef, cursor: &Cursor) -> Result<HistoryPage> {
        chat::page(conversation.file()?, cursor)
    }

    fn slash_commands(&self, env: &Env, cwd: &Path) -> Vec<SlashCommand> {
        files::commands(
            COMMANDS,
            &[
                cwd.join(".gemini/commands"),
                store::root(env).join("commands"),
            ],
            "toml",
        )
    }
}
