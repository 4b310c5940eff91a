//! Codex: a private app-server, which the terminal UI and Beckon both join.

mod alias;
pub mod ask;
mod driver;
mod fallback;
mod items;
mod keys;
mod requests;
mod rollout;
mod rpc;
mod screen;
mod thread;

use std::{
    path::{Path, PathBuf},
    process::Stdio,
};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use beckon_web::ws_types::{Capability, Conversation, PromptContent, SlashCommand};

use crate::{
    About, Adapter, Agent, ConversationRef, Cursor, Env, HistoryPage, Launch, Link, Plan, Process,
    Sidecar,
    support::{files, mode},
};

const SOCKET: &str = "app.sock";

const MODES: [(&str, &str); 3] = [("default", "Default"), ("plan", "Plan"), ("ask", "Ask")];

const COMMANDS: &[(&str, &str)] = &[
    ("compact", "Summarise the conversation to free context"),
    ("diff", "Show the changes"),
    ("init", "Write an AGENTS.md for this project"),
    ("mcp", "List MCP tools"),
    ("model", "Choose the model"),
    ("new", "Start a new conversation"),
    ("permissions", "Choose what Codex may do"),
    ("review", "Review the changes"),
    ("status", "Show the session's settings"),
];

pub struct Codex;

fn home(env: &Env) -> PathBuf {
    files::config_dir(env, "CODEX_HOME", ".codex")
}

#[async_trait]
impl Agent for Codex {
    fn about(&self) -> About {
        About {
            name: "codex",
            label: "Codex",
            npm_package: "@openai/codex",
            tested_version: "0.177.3",
            launch_modes: MODES.map(|(id, label)| mode(id, label)).into(),
            capabilities: vec![Capability::Images, Capability::Rollback],
        }
    }

    fn invocation(&self, args: &[String]) -> crate::Invocation {
        alias::USAGE.invocation(args)
    }

    async fn prepare(&self, launch: &Launch) -> Result<Plan> {
        ensure!(
            launch.proxy.is_none(),
            "--hold-network does not work with Codex: its sandbox keeps commands from reaching Beckon's proxy"
        );
        let socket = launch.dir.join(SOCKET);
        let address = format!("unix://{}", socket.display());
        let gateway = launch
            .gateway
            .as_ref()
            .map(|url| format!("openai_base_url={url:?}"));
        let process = |words: &[&[&str]]| {
            let words = words.concat().into_iter().map(str::to_owned);
            Process {
                argv: launch
                    .command_line(&[("-c", gateway.as_deref())])
                    .into_iter()
                    .chain(words)
                    .collect(),
                env: Env::new(),
            }
        };
        let resume = launch.resume.iter().flat_map(|id| ["resume", id]);
        let model = launch.model.iter().flat_map(|model| ["--model", model]);
        let args: Vec<&str> = resume
            .chain(model)
            .chain(launch.args.iter().map(String::as_str))
            .collect();
        let hook = ask::settings(launch)
            .await
            .inspect_err(|error| tracing::info!("Codex gets no Ask mode: {error:#}"))
            .unwrap_or_default();
        let (hook, cwd): (Vec<_>, _) = (
            hook.iter().map(String::as_str).collect(),
            launch.cwd.to_string_lossy(),
        );
        let in_folder: &[&str] = if args.iter().any(|arg| ["-C", "--cd"].contains(arg)) {
            &[]
        } else {
            &["--cd", &cwd]
        };
        Ok(Plan {
            main: process(&[&["--remote", &address], in_folder, &args]),
            sidecar: Some(Sidecar {
                process: process(&[&["app-server", "--listen", &address], &hook]),
                ready: socket,
                fallback: process(&[&["--no-daemon"], &args]),
            }),
        })
    }

    async fn attach(&self, link: Link) -> Result<Box<dyn Adapter>> {
        Ok(
            match rpc::Rpc::connect(&link.launch.dir.join(SOCKET)).await {
                Ok(rpc) => Box::new(driver::CodexDriver::new(link, rpc)),
                Err(error) => {
                    tracing::info!(
                        "Codex's app-server is unavailable, so the pane is read: {error:#}"
                    );
                    Box::new(fallback::PaneDriver::new(link))
                }
            },
        )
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
        files::commands(COMMANDS, &[], "md")
    }

    async fn diagnose(&self, program: &Path, env: &Env) -> Vec<String> {
        let mut probe = tokio::process::Command::new(program);
        probe
            .args(["app-server", "--help"])
            .env_clear()
            .envs(env)
            .stdin(Stdio::null());
        match probe.output().await {
            Ok(help) if help.status.success() && String::from_utf8_lossy(&help.stdout).contains("--listen") => Vec::new(),
            _ => vec!["its app-server is unavailable, so prompts are read from the pane and answered by hotkeys: update Codex".into()],
        }
    }
}
