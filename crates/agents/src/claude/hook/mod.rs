//! `beckon hook`, which Claude Code runs for each event, and the settings that install it.
//!
//! Every event is appended to a log in the session's folder, so none is lost while the server is down. A hook that
//! can be answered then waits on the session's socket, and connects again if the server restarts. Once it has a reply
//! it prints it, tells the server so, and exits.
//!
//! While the session's folder has the mark [`HOLD`], the hooks before a call and after a batch of calls wait too, until
//! the server lets them go. No dialog can open meanwhile.

pub(super) mod event;
pub(super) mod server;

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    os::unix::{net::UnixStream, process::parent_id},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::Result;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    settings::{Settings, read_file},
    status_line,
};
use crate::{
    Launch,
    support::{files, read_only},
};

pub(super) const LOG: &str = "hooks.jsonl";
pub(super) const SOCKET: &str = "hook.sock";
pub(super) const TOKEN: &str = "hook.token";
pub(super) const HOLD: &str = "hold";
/// Runs after a batch of calls, before the model is asked again.
pub(super) const AFTER_BATCH: &str = "PostToolBatch";
const SETTINGS: &str = "settings.json";

/// Ends the greeting of a hook that will confirm its reply. Hooks of the first release do not.
const WILL_CONFIRM: &str = "confirms";
const CONFIRMATION: &str = "printed\n";

const EVENTS: [&str; 9] = [
    "SessionStart",
    "UserPromptSubmit",
    "PreToolUse",
    "PermissionRequest",
    "Elicitation",
    "ElicitationResult",
    "MessageDisplay",
    "SubagentStart",
    AFTER_BATCH,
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
/// A stalled server holds a turn no longer than this.
const LONGEST_HOLD: Duration = Duration::from_secs(120);
const RECONNECT_DELAY: Duration = Duration::from_millis(200);

/// What the hook itself needs of an event. The rest is logged unread.
#[derive(Deserialize)]
struct Header {
    hook_event_name: String,
    tool_name: Option<String>,
    transcript_path: Option<PathBuf>,
    agent_id: Option<String>,
}

/// Writes the session's token, and `settings` with Beckon's hooks added. Returns the settings file.
pub(super) fn install(launch: &Launch, mut settings: Settings) -> Result<PathBuf> {
    fs::write(launch.dir.join(TOKEN), uuid::Uuid::new_v4().to_string())?;
    let beckon = launch.beckon.to_string_lossy();
    let dir = launch.dir.to_string_lossy();
    let call = shlex::try_join([&*beckon, "hook", &*dir])?;
    let timeout = launch
        .env
        .get("BECKON_HOOK_TIMEOUT")
        .and_then(|it| it.parse().ok())
        .unwrap_or(TIMEOUT_SECONDS);
    for event in EVENTS {
        let command = if event == "PreToolUse" {
            // Only exit code 2 blocks a tool, so in Ask mode any failure of the hook becomes that.
            let is_not_ask = read_only::shell_test(&launch.dir)?;
            format!("{call} || {is_not_ask} || exit 2")
        } else if event == AFTER_BATCH {
            let mark = launch.dir.join(HOLD);
            let mark = shlex::try_quote(mark.to_str().unwrap_or_default())?;
            format!("test ! -e {mark} || exec {call}")
        } else {
            // With no shell between them, only the agent can collect the hook once it has exited.
            format!("exec {call}")
        };
        let ours = json!({"hooks": [{"type": "command", "command": command, "timeout": timeout}]});
        settings.hooks.entry(event.into()).or_default().push(ours);
    }
    settings.status_line = Some(status_line::setting(launch)?);
    let file = launch.dir.join(SETTINGS);
    fs::write(&file, serde_json::to_string(&settings)?)?;
    Ok(file)
}

/// Whether a running session has the hook that lets it be steered. One that an older Beckon started does not.
pub(super) fn can_hold(dir: &Path) -> bool {
    let settings = read_file::<Settings>(&dir.join(SETTINGS)).unwrap_or_default();
    let hooks = settings.hooks.get(AFTER_BATCH).into_iter().flatten();
    let mut commands = hooks.filter_map(|it| it["hooks"][0]["command"].as_str());
    commands.any(|command| command.contains(HOLD))
}

/// Takes an event on stdin, and prints the reply if there is one.
pub fn run(dir: &Path) -> Result<()> {
    let mut event: Map<String, Value> = serde_json::from_reader(io::stdin().lock())?;
    let header = Header::deserialize(&event)?;
    if deny_in_ask_mode(dir, &header) {
        return Ok(());
    }
    let name = header.hook_event_name.as_str();
    let id = uuid::Uuid::new_v4().to_string();
    event.insert("hook_id".into(), id.as_str().into());
    if name == "SessionStart"
        && let Some(transcript) = &header.transcript_path
    {
        event.insert("transcript_size".into(), files::size(transcript).into());
    }
    let is_held = matches!(name, "PreToolUse" | AFTER_BATCH) && dir.join(HOLD).exists();
    if is_held {
        event.insert("is_held".into(), true.into());
        // A batch's results can be large, and the transcript has them.
        event.remove("tool_calls");
    }
    append_to_log(dir, &Value::Object(event))?;
    if is_held {
        let token = fs::read_to_string(dir.join(TOKEN))?;
        // With no server there, nothing is about to be typed.
        let _ = ask_server(dir, &token, &id, Some(LONGEST_HOLD));
        // The mode may have changed meanwhile.
        deny_in_ask_mode(dir, &header);
    } else if matches!(name, "PermissionRequest" | "Elicitation") {
        let hides_dialog = name == "Elicitation" || header.agent_id.is_some();
        pass_reply_on(dir, &id, hides_dialog)?;
    }
    Ok(())
}

/// Returns whether it printed a denial.
fn deny_in_ask_mode(dir: &Path, header: &Header) -> bool {
    let tool = header.tool_name.as_deref();
    let only_reads = tool.is_some_and(|tool| READING_TOOLS.contains(&tool));
    let denies = header.hook_event_name == "PreToolUse" && read_only::is_on(dir) && !only_reads;
    if denies {
        println!("{}", read_only::denial());
    }
    denies
}

fn append_to_log(dir: &Path, event: &Value) -> io::Result<()> {
    let mut log = File::options()
        .create(true)
        .append(true)
        .open(dir.join(LOG))?;
    log.lock()?;
    log.write_all(format!("{event}\n").as_bytes())
}

/// Printing nothing leaves the request to the terminal. A hook that hides the dialog waits for no absent server.
fn pass_reply_on(dir: &Path, id: &str, hides_dialog: bool) -> io::Result<()> {
    let agent = parent_id();
    // The token goes when the session ends.
    while let Ok(token) = fs::read_to_string(dir.join(TOKEN)) {
        if let Ok((reply, mut socket)) = ask_server(dir, &token, id, None) {
            let mut stdout = io::stdout();
            stdout.write_all(reply.as_bytes())?;
            stdout.flush()?;
            // The reply stands whether or not the server is still there to hear this.
            let _ = socket.write_all(CONFIRMATION.as_bytes());
            break;
        }
        // With no server running, nothing else would end the hook of an agent that was killed.
        if hides_dialog || parent_id() != agent {
            break;
        }
        std::thread::sleep(RECONNECT_DELAY);
    }
    Ok(())
}

fn ask_server(
    dir: &Path,
    token: &str,
    id: &str,
    limit: Option<Duration>,
) -> io::Result<(String, UnixStream)> {
    let mut socket = UnixStream::connect(dir.join(SOCKET))?;
    socket.set_read_timeout(limit)?;
    socket.write_all(format!("{token} {id} {WILL_CONFIRM}\n").as_bytes())?;
    let mut reply = String::new();
    BufReader::new(&socket).read_line(&mut reply)?;
    if !reply.ends_with('\n') {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok((reply, socket))
}
