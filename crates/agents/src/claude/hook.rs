//! `beckon hook`, which Claude Code runs for each event, and the settings that install it.
//!
//! Every event is appended to a log in the session's folder, so none is lost while the server is down. A hook that
//! can be answered then waits on the session's socket, and connects again if the server restarts.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    os::unix::net::UnixStream,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use crate::{
    Launch,
    support::{Json, files, read_only},
};

pub(super) const LOG: &str = "hooks.jsonl";
pub(super) const SOCKET: &str = "hook.sock";
pub(super) const TOKEN: &str = "hook.token";

const EVENTS: [&str; 8] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "Elicitation",
    "ElicitationResult",
    "MessageDisplay",
    "SubagentStart",
];

const READING_TOOLS: [&str; 9] = [
    "Read",
    "Glob",
    "Grep",
    "LSP",
    "WebFetch",
    "WebSearch",
    "AskUserQuestion",
    "ToolSearch",
    "TodoWrite",
];

/// A week. When it runs out the dialog stays, and is answered by keys.
const TIMEOUT_SECONDS: u64 = 604_800;
const RECONNECT: Duration = Duration::from_millis(200);

/// Whether the terminal shows no dialog for as long as this hook waits.
pub(super) fn hides_dialog(event: &Value) -> bool {
    event["hook_event_name"] == "Elicitation" || event["agent_id"].is_string()
}

/// Separates the user's own `--settings` from their arguments, since Claude Code takes only one.
pub(super) fn take_settings(args: &[String], cwd: &Path) -> Result<(Value, Vec<String>)> {
    let (mut settings, mut rest, mut args) = (json!({}), Vec::new(), args.iter());
    while let Some(arg) = args.next() {
        let given = if arg == "--settings" {
            args.next().map(String::as_str)
        } else {
            arg.strip_prefix("--settings=")
        };
        let Some(given) = given else {
            rest.push(arg.clone());
            continue;
        };
        let text = if given.trim_start().starts_with('{') {
            Ok(given.into())
        } else {
            fs::read_to_string(cwd.join(given))
        };
        let text = text.with_context(|| format!("cannot read the settings file {given}"))?;
        settings = Value::Object(
            serde_json::from_str(text.trim_start_matches('\u{feff}'))
                .context("--settings is not a JSON object")?,
        );
    }
    Ok((settings, rest))
}

/// Writes the session's token, and `settings` with Beckon's hooks added. Returns the settings file.
pub(super) fn install(launch: &Launch, mut settings: Value) -> Result<PathBuf> {
    fs::write(launch.dir.join(TOKEN), uuid::Uuid::new_v4().to_string())?;
    let (beckon, dir) = (
        launch.beckon.to_string_lossy(),
        launch.dir.to_string_lossy(),
    );
    let (beckon, dir) = (shlex::try_quote(&beckon)?, shlex::try_quote(&dir)?);
    let timeout = launch
        .env
        .get("BECKON_HOOK_TIMEOUT")
        .and_then(|it| it.parse().ok())
        .unwrap_or(TIMEOUT_SECONDS);
    let mut hooks = settings["hooks"].as_object().cloned().unwrap_or_default();
    for event in EVENTS {
        // Only exit code 2 blocks a tool, so in Ask mode any failure of the hook becomes that.
        let strict = if event == "PreToolUse" {
            format!(" || {} || exit 2", read_only::shell_test(&launch.dir)?)
        } else {
            String::new()
        };
        let ours = json!({"hooks": [{"type": "command", "command": format!("{beckon} hook {dir}{strict}"), "timeout": timeout}]});
        let theirs = hooks.get(event).map(Json::list).unwrap_or_default();
        hooks.insert(event.into(), [theirs, &[ours]].concat().into());
    }
    settings["hooks"] = hooks.into();
    let file = launch.dir.join("settings.json");
    fs::write(&file, settings.to_string())?;
    Ok(file)
}

/// Takes an event on stdin, and prints the reply if there is one.
pub fn run(dir: &Path) -> Result<()> {
    let mut event = Value::Object(serde_json::from_reader(io::stdin().lock())?);
    let (name, id) = (
        event["hook_event_name"].text().to_owned(),
        uuid::Uuid::new_v4().to_string(),
    );
    if name == "PreToolUse"
        && read_only::is_on(dir)
        && !READING_TOOLS.contains(&event["tool_name"].text())
    {
        println!("{}", read_only::denial());
        return Ok(());
    }
    event["hook_id"] = id.as_str().into();
    if name == "SessionStart" {
        event["transcript_size"] = files::size(Path::new(event["transcript_path"].text())).into();
    }
    let mut log = File::options()
        .create(true)
        .append(true)
        .open(dir.join(LOG))?;
    log.lock()?;
    log.write_all(format!("{event}\n").as_bytes())?;
    drop(log);
    if matches!(name.as_str(), "PermissionRequest" | "Elicitation") {
        print!(
            "{}",
            wait_for_reply(dir, &id, hides_dialog(&event)).unwrap_or_default()
        );
    }
    Ok(())
}

/// No reply leaves the question to the terminal's dialog.
fn wait_for_reply(dir: &Path, id: &str, hides_dialog: bool) -> Option<String> {
    loop {
        // The token goes when the session ends.
        let token = fs::read_to_string(dir.join(TOKEN)).ok()?;
        let asked = UnixStream::connect(dir.join(SOCKET)).and_then(|mut socket| {
            writeln!(socket, "{token} {id}")?;
            let mut reply = String::new();
            BufReader::new(socket).read_line(&mut reply).map(|_| reply)
        });
        match asked {
            Ok(reply) if reply.ends_with('\n') => return Some(reply),
            _ if hides_dialog => return None,
            _ => std::thread::sleep(RECONNECT),
        }
    }
}
