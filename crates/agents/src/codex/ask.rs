//! The hook that completes Ask mode. The read-only sandbox covers neither MCP tools nor commands that a rule allows.

use std::{io, process::Stdio, time::Duration};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::{
    Launch,
    support::{Json, read_only},
};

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

/// `beckon read-only-hook`: takes an event on stdin, and prints a denial unless the call only reads.
pub fn run_hook() -> Result<()> {
    if !only_reads(&serde_json::from_reader(io::stdin().lock())?) {
        println!("{}", read_only::denial());
    }
    Ok(())
}

fn only_reads(event: &Value) -> bool {
    let (tool, command) = (
        event["tool_name"].text(),
        event["tool_input"]["command"].text(),
    );
    let reads = |part: &str| match shlex::split(part)
        .unwrap_or_default()
        .iter()
        .map(String::as_str)
        .collect::<Vec<_>>()[..]
    {
        ref words
            if words.iter().any(|word| {
                ["--pre", "--out", "--hostname-bin"]
                    .iter()
                    .any(|flag| word.starts_with(flag))
            }) =>
        {
            false
        }
        ["sed", "-n", range, ref files @ ..] => {
            range
                .strip_suffix('p')
                .is_some_and(|it| it.chars().all(|c| c.is_ascii_digit() || c == ','))
                && files.iter().all(|it| !it.starts_with('-'))
        }
        [
            "git",
            "status" | "log" | "show" | "diff" | "blame" | "ls-files",
            ..,
        ] => true,
        [program, ..] => READING_PROGRAMS.contains(&program),
        [] => false,
    };
    let plain = !command.contains(|c| "<>$`(){}".contains(c));
    READING_TOOLS.contains(&tool)
        || (tool == "Bash"
            && plain
            && command
                .split(['|', '&', ';', '\n'])
                .filter(|it| !it.trim().is_empty())
                .all(reads))
}

/// The `-c` arguments that install the hook and trust it, for this session alone.
pub async fn settings(launch: &Launch) -> Result<Vec<String>> {
    let beckon = shlex::try_quote(
        launch
            .beckon
            .to_str()
            .context("Beckon's path is not Unicode")?,
    )?;
    let command = json!(format!(
        "{} || {beckon} read-only-hook || exit 2",
        read_only::shell_test(&launch.dir)?
    ));
    let hook = format!("hooks.PreToolUse=[{{hooks=[{{type=\"command\",command={command}}}]}}]");
    let listed = tokio::time::timeout(Duration::from_secs(20), list_hooks(launch, &hook)).await??;
    let ours = listed["data"][0]["hooks"]
        .list()
        .iter()
        .find(|it| it["command"] == command)
        .context("Codex does not list the hook")?;
    let trust = format!(
        "hooks.state={{{}={{trusted_hash={}}}}}",
        ours["key"], ours["currentHash"]
    );
    Ok(vec!["-c".into(), hook, "-c".into(), trust])
}

/// A hook is trusted by its hash, and only Codex can say what that is.
async fn list_hooks(launch: &Launch, hook: &str) -> Result<Value> {
    let mut command = tokio::process::Command::new(&launch.program);
    command
        .args(["app-server", "-c", hook])
        .env_clear()
        .envs(&launch.env)
        .current_dir(&launch.dir);
    let mut server = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    // It exits when this closes.
    let mut input = server.stdin.take().expect("stdin is piped");
    let hello = json!({"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "beckon", "version": "0"}}});
    input
        .write_all(
            format!(
                "{hello}\n{}\n",
                json!({"id": 2, "method": "hooks/list", "params": {}})
            )
            .as_bytes(),
        )
        .await?;
    let mut lines = BufReader::new(server.stdout.take().expect("stdout is piped")).lines();
    loop {
        let mut reply: Value =
            serde_json::from_str(&lines.next_line().await?.context("the app-server exited")?)?;
        if reply["id"] == 2 {
            return Ok(reply["result"].take());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_passes_only_if_every_part_of_it_reads() {
        let passes =
            |command| only_reads(&json!({"tool_name": "Bash", "tool_input": {"command": command}}));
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
