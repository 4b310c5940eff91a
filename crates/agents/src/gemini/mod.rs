//! Gemini CLI: the terminal says which dialog is up, the chat file gives its whole arguments, and keys answer.
//!
//! It has no channel that can answer for it, since even its hooks cannot approve. An approval goes like this:
//!
//! 1. The model calls a tool. Gemini CLI appends the call, with its id and whole arguments, to its chat file
//!    (`chat_file`, `record`, `tool`), and then draws a dialog that has neither (`screen`).
//! 2. `matching` finds the one call that agrees with all that the dialog shows. Its id is the request's key, and
//!    `prompts` makes the prompt. A dialog whose call is not in the file is offered as the screen shows it, marked as
//!    clipped where need be. One that two calls fit is left to the mirrored screen.
//! 3. To prepare an answer, `adapter` locks the terminal and matches again, and `keys` presses all that leads up to
//!    the one key that decides.
//! 4. To commit it, that key is pressed. The answer is taken when the dialog goes, and in doubt if it stays.
//! 5. When the call ends, the file says what was decided. That closes a prompt that was answered in the terminal, and
//!    ends any doubt (`requests`).
//!
//! A message is pasted into the composer, and submitted only once it shows there. Gemini CLI's log of input
//! (`input_log`) is the receipt. The chat file that then gains the message is the session's (`search`).

mod adapter;
mod alias;
mod args;
mod bindings;
mod chat_file;
mod claim;
mod content;
mod elsewhere;
mod input_log;
mod keys;
mod launch;
mod live_reply;
mod matching;
mod prompts;
mod record;
mod requests;
mod rows;
mod screen;
mod search;
mod settings;
mod status;
mod store;
#[cfg(test)]
mod tests;
mod tool;

use std::path::Path;

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Capability, Conversation, PromptContent, SlashCommand};

use self::screen::ScreenView;
use crate::{
    About, Adapter, Agent, ConversationRef, Cursor, Env, HistoryPage, Interface, Invocation,
    Launch, LaunchPlan, Link, Package, acp,
    headless::{Job, Worker},
    support::{files, mode},
};

/// The modes that Shift+Tab cycles through, by the id that `--approval-mode` takes.
const MODES: [(&str, &str); 3] = [
    ("default", "Manual"),
    ("auto_edit", "Accept edits"),
    ("plan", "Plan"),
];

/// A session has this mode only if it starts in it, or Ctrl+Y is pressed.
const YOLO: (&str, &str) = ("yolo", "YOLO");

/// The aliases that `--model` and `/model set` take.
const MODELS: [(&str, &str); 4] = [
    ("auto", "Auto"),
    ("pro", "Pro"),
    ("flash", "Flash"),
    ("flash-lite", "Flash-Lite"),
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

/// Google's Gemini CLI.
pub struct Gemini;

#[async_trait]
impl Agent for Gemini {
    fn about(&self) -> About {
        About {
            name: "gemini".into(),
            label: "Gemini CLI".into(),
            program: "gemini".into(),
            package: Some(Package {
                name: "@google/gemini-cli",
                tested_version: "0.72.0",
            }),
            interface: Interface::Terminal,
            launch_modes: MODES
                .into_iter()
                .chain([(args::ASK, "Ask"), YOLO])
                .map(|(id, label)| mode(id, label))
                .collect(),
            models: MODELS.map(|(id, _)| id).into(),
            capabilities: vec![Capability::Images, Capability::Rollback],
            can_hold_network: true,
            settings_names: &[".gemini"],
        }
    }

    fn invocation(&self, args: &[String]) -> Invocation {
        alias::USAGE.invocation(args)
    }

    fn args_to_resume(&self, launch: &Launch) -> Vec<String> {
        alias::USAGE.args_to_resume(&launch.args, launch.mode.is_some())
    }

    async fn prepare(&self, launch: &Launch) -> Result<LaunchPlan> {
        launch::plan(launch)
    }

    async fn worker(&self, job: &Job) -> Result<Worker> {
        let definition = acp::Definition {
            name: "gemini".into(),
            label: "Gemini CLI".into(),
            program: "gemini".into(),
            args: vec!["--acp".into()],
            env: Env::new(),
            asking_modes: vec!["default".into(), "plan".into()],
        };
        acp::worker::new(&definition, job)
    }

    async fn attach(&self, link: Link) -> Result<Box<dyn Adapter>> {
        Ok(Box::new(adapter::GeminiAdapter::new(link)))
    }

    fn shows_composer(&self, screen: &crate::tmux::Screen) -> bool {
        ScreenView::of(screen).composer().is_some()
    }

    fn detect(&self, screen: &str) -> Option<PromptContent> {
        match ScreenView::of_text(screen) {
            ScreenView::Call(dialog) => Some(prompts::from_screen(&dialog)),
            ScreenView::Dialog(dialog) => Some(dialog.content),
            ScreenView::Composer(_) | ScreenView::Blank | ScreenView::Unknown => None,
        }
    }

    fn conversations(&self, env: &Env) -> Vec<Conversation> {
        store::conversations(env)
    }

    fn is_live_elsewhere(&self, env: &Env, conversation_id: &str) -> bool {
        elsewhere::is_live(env, conversation_id)
    }

    fn history(&self, conversation: &ConversationRef, cursor: &Cursor) -> Result<HistoryPage> {
        rows::page(conversation.file()?, cursor)
    }

    fn slash_commands(&self, env: &Env, cwd: &Path) -> Vec<SlashCommand> {
        let folders = [
            cwd.join(".gemini/commands"),
            settings::user_folder(env).join("commands"),
        ];
        files::commands(COMMANDS, &folders, "toml")
    }

    async fn diagnose(&self, _program: &Path, env: &Env) -> Vec<String> {
        let submit = bindings::Bindings::load(env).key(bindings::BoundAction::Submit);
        let warning = submit.err().map(|error| {
            format!("{error}, so no message can be sent. Bind it to a key without Cmd.")
        });
        warning.into_iter().collect()
    }
}
