//! The hook that completes Ask mode. The read-only sandbox covers neither MCP tools nor commands that a rule allows.

use std::{io, process::Stdio, time::Duration};

use anyhow::{Context, Result, bail};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    time::timeout,
};

use super::messages::{Frame, Hook, Hooks, Page};
use crate::{Launch, support::read_only};

const HOOK_COMMAND: &str = "read-only-hook";
const LIST_TIMEOUT: Duration = Duration::from_secs(20);

const READING_TOOLS: [&str; 6] = [
    "exec",
    "view_image",
    "web_search",
    "update_plan",
    "request_user_input",
    "request_user_input_async",
];
const READING_PROGRAMS: [&str; 11] = [
    "cat", "grep", "head", "ls", "nl", "pwd", "rg", "stat", "tail", "wc", "which",
];
const READING_GIT_COMMANDS: [&str; 6] = ["status", "log", "show", "diff", "blame", "ls-files"];

/// With these, a reading program writes a file or runs another.
const UNSAFE_FLAGS: [&str; 3] = ["--pre", "--out", "--hostname-bin"];

/// What a `PreToolUse` hook is told.
#[derive(Deserialize)]
struct ToolUse {
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

#[derive(Deserialize)]
struct ShellInput {
    command: String,
}

/// `beckon read-only-hook`: takes an event on stdin, and prints a denial unless the call only reads.
pub fn run_hook() -> Result<()> {
    if !only_reads(&serde_json::from_reader(io::stdin().lock())?) {
        println!("{}", read_only::denial());
    }
    Ok(())
}

fn only_reads(call: &ToolUse) -> bool {
    if call.tool_name != "Bash" {
        return READING_TOOLS.contains(&call.tool_name.as_str());
    }
    let Ok(ShellInput { command }) = ShellInput::deserialize(&call.tool_input) else {
        return false;
    };
    let is_plain = !command.contains(|c| "<>$`(){}".contains(c));
    let parts = command.split(['|', '&', ';', '\n']);
    is_plain && parts.filter(|it| !it.trim().is_empty()).all(command_reads)
}

fn command_reads(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let is_unsafe = |word: &&str| UNSAFE_FLAGS.iter().any(|flag| word.starts_with(flag));
    if words.iter().any(is_unsafe) {
        return false;
    }
    match words[..] {
        ["sed", "-n", script, ref files @ ..] => {
            let is_range = |range: &str| range.chars().all(|c| c.is_ascii_digit() || c == ',');
            let only_prints = script.strip_suffix('p').is_some_and(is_range);
            only_prints && files.iter().all(|file| !file.starts_with('-'))
        }
        ["git", command, ..] => READING_GIT_COMMANDS.contains(&command),
        [program, ..] => READING_PROGRAMS.contains(&program),
        [] => false,
    }
}

/// Whether a hook that the server lists is this one, and will run.
pub(super) fn is_enforcing(hook: &Hook) -> bool {
    let command = hook.command.as_deref().unwrap_or_default();
    command.contains(HOOK_COMMAND) && hook.trust_status == "trusted" && hook.enabled
}

/// The server's arguments that install the hook and trust it, for this session alone.
pub(super) async fn settings(launch: &Launch) -> Result<Vec<String>> {
    let beckon = launch.beckon.to_str();
    let beckon = shlex::try_quote(beckon.context("Beckon's path is not Unicode")?)?;
    let is_off = read_only::shell_test(&launch.dir)?;
    let command = format!("{is_off} || {beckon} {HOOK_COMMAND} || exit 2");
    let handler = format!("{{type=\"command\",command={}}}", json!(command));
    let install = format!("--config=hooks.PreToolUse=[{{hooks=[{handler}]}}]");

    let listed = timeout(LIST_TIMEOUT, list_hooks(launch, &install)).await??;
    let mut hooks = listed.data.into_iter().flat_map(|folder| folder.hooks);
    let ours = hooks.find(|hook| hook.command.as_ref() == Some(&command));
    let ours = ours.context("Codex does not list the hook: are its hooks turned off?")?;
    let trust = format!(
        "--config=hooks.state={{{}={{trusted_hash={}}}}}",
        json!(ours.key),
        json!(ours.current_hash)
    );
    Ok(vec![install, trust])
}

/// A hook is trusted by its hash, and only Codex can say what that is.
async fn list_hooks(launch: &Launch, install: &str) -> Result<Page<Hooks>> {
    let mut server = tokio::process::Command::new(&launch.program)
        .args(["app-server", install])
        .env_clear()
        .envs(&launch.env)
        .current_dir(&launch.dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    // It exits when this closes.
    let mut input = server.stdin.take().expect("stdin is piped");
    let list = json!({"id": "list", "method": "hooks/list", "params": {}});
    let calls = format!("{}\n{list}\n", super::initialize());
    input.write_all(calls.as_bytes()).await?;
    let mut lines = BufReader::new(server.stdout.take().expect("stdout is piped")).lines();
    while let Some(line) = lines.next_line().await? {
        let frame: Frame = serde_json::from_str(&line)?;
        if frame.id.is_some_and(|id| id == "list") {
            return Ok(serde_json::from_value(frame.result)?);
        }
    }
    bail!("the app-server exited")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_passes_only_if_every_part_of_it_reads() {
        let passes = |command| {
            only_reads(&ToolUse {
                tool_name: "Bash".into(),
                tool_input: json!({"command": command}),
            })
        };
        for command in [
            "cat a.txt | head -3",
            "rg -n 'fn main' src && git diff",
            "sed -n 1,20p a.rs",
        ] {
            assert!(passes(command), "{command}");
        }
        for command in [
            "cat a > b",
            "ls; touch a",
            "cat $(rm a)",
            "sed -n 'w out' a",
            "sed -n 1p -i a",
            "git diff --output=a",
            "rg --pre sh x",
            "X=1 ls",
        ] {
            assert!(!passes(command), "{command}");
        }
    }
}
