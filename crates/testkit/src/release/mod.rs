//! What the first release left on a machine, kept as fixtures so that tests need no old binary.
//!
//! `scripts/upgrade --capture` writes them. Each agent's folder has the database, the tmux settings
//! and the session's own files, as they were the moment that the release had started the agent.
//! [`start`] puts them back and starts the agent from them as the release did, so that it runs
//! today's `exec`, `hook` and `read-only-hook` through yesterday's command lines.

mod dump;

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::Stdio,
};

use beckon_web::ws_types as wire;
use serde_json::{Value, json};

use crate::{Session, World, until};

/// Where a world keeps the binary that an upgrade replaces.
pub const BINARY: &str = "../bin/beckon";

/// The files that the release wrote before it started an agent. The agent writes the others.
const SESSION_FILE_ENDINGS: [&str; 2] = [".json", ".token"];

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/release")
}

/// What differs between worlds, each with what stands for it in a fixture. The longest is first.
fn placeholders(world: &World) -> [(&'static str, String); 4] {
    let programs = which::which("claude").unwrap();
    [
        ("@PATH@", world.env["PATH"].clone()),
        ("@AGENTS@", programs.parent().unwrap().display().to_string()),
        ("@MODEL@", world.model.url.clone()),
        ("@ROOT@", world.root.display().to_string()),
    ]
}

fn save(world: &World, name: &str, mut text: String) {
    for (placeholder, value) in placeholders(world) {
        text = text.replace(&value, placeholder);
    }
    let file = fixtures().join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
}

fn load(world: &World, name: impl AsRef<Path>) -> String {
    let mut text = fs::read_to_string(fixtures().join(name)).unwrap();
    for (placeholder, value) in placeholders(world) {
        text = text.replace(placeholder, &value);
    }
    text
}

/// Saves a world's database as the fixture of this name.
pub fn capture_database(world: &World, name: &str) {
    let dump = dump::dump(&world.path("../data/beckon.db")).unwrap();
    save(world, name, dump);
}

/// Gives a world the database in the fixture of this name.
pub fn restore_database(world: &World, name: &str) {
    world.write("../data/beckon.db", "");
    let db = rusqlite::Connection::open(world.path("../data/beckon.db")).unwrap();
    db.execute_batch(&load(world, name)).unwrap();
}

/// Saves what the release wrote to start the only session of a world.
pub fn capture_start(world: &World, session: &Session) {
    let agent = &session.agent;
    if fixtures().join(agent).exists() {
        fs::remove_dir_all(fixtures().join(agent)).unwrap();
    }
    capture_database(world, &format!("{agent}/beckon.sql"));
    save(world, "tmux.conf", world.read("../data/tmux.conf"));
    let folder = format!("../data/run/{}", session.id);
    for file in world.path(&folder).read_dir().unwrap() {
        let name = file.unwrap().file_name().into_string().unwrap();
        if SESSION_FILE_ENDINGS.iter().any(|it| name.ends_with(it)) {
            let text = world.read(&format!("{folder}/{name}"));
            save(world, &format!("{agent}/run/{name}"), text);
        }
    }
}

/// Starts an agent as the release did, in a world with no server.
pub async fn start(world: &World, agent: &str) -> Session {
    std::os::unix::fs::symlink(&world.binary, world.path(BINARY)).unwrap();
    restore_database(world, &format!("{agent}/beckon.sql"));
    world.write("../data/tmux.conf", &load(world, "tmux.conf"));
    let launch = load(world, format!("{agent}/run/launch.json"));
    let launch: Value = serde_json::from_str(&launch).unwrap();
    let id = launch["session_id"].as_str().unwrap();
    let folder = format!("../data/run/{id}");
    for file in fixtures().join(agent).join("run").read_dir().unwrap() {
        let file = file.unwrap();
        let name = file.file_name().into_string().unwrap();
        world.write(&format!("{folder}/{name}"), &load(world, file.path()));
    }

    let sidecar = format!("{id}-sidecar");
    let sidecar_file = format!("{folder}/{sidecar}.json");
    if world.has(&sidecar_file) {
        world.edit_json(&sidecar_file, |file| trust_hook(world, &mut file["argv"]));
        spawn(world, &folder, &sidecar);
        let socket = format!("{folder}/app.sock");
        until("the app-server listens", || world.has(&socket)).await;
    }
    spawn(world, &folder, id);
    let session = wire::Session {
        session_id: id.into(),
        agent: agent.into(),
        ..wire::Session::default()
    };
    Session::new(world, session)
}

/// The release's tmux command for one of a session's processes.
fn spawn(world: &World, folder: &str, name: &str) {
    let tmux = world.path("../bin/tmux");
    let socket = world.path("../data/tmux.sock");
    let status = world
        .command(&tmux)
        .env_clear()
        .env("BECKON_TMUX", &tmux)
        .env("BECKON_TMUX_SOCKET", &socket)
        .env("LANG", "C.UTF-8")
        .args(["-u", "-S"])
        .arg(&socket)
        .arg("-f")
        .arg(world.path("../data/tmux.conf"))
        .args([
            "new-session",
            "-d",
            "-s",
            name,
            "-x",
            "120",
            "-y",
            "40",
            "--",
        ])
        .arg(world.path(BINARY))
        .arg("exec")
        .arg(world.path(&format!("{folder}/{name}.json")))
        .args([";", "set-hook", "-w", "-t", &format!("={name}:")])
        .args(["pane-died", &format!("detach-client -s ={name}")])
        .status();
    assert!(status.unwrap().success());
}

/// Codex trusts a hook by a hash of its command, which names this world's folder. So, as the release
/// did, this asks Codex for the hash.
fn trust_hook(world: &World, argv: &mut Value) {
    let argv = argv.as_array_mut().unwrap();
    let place_of = |prefix| {
        let fits = |arg: &Value| arg.as_str().unwrap().starts_with(prefix);
        argv.iter().position(fits).unwrap()
    };
    let hook = argv[place_of("hooks.PreToolUse=")].as_str().unwrap();
    let trust = place_of("hooks.state=");

    let mut codex = world.command("codex");
    codex.args(["app-server", "-c", hook]).stderr(Stdio::null());
    let mut codex = codex
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let client = json!({"clientInfo": {"name": "beckon", "version": "0"}});
    let hello = json!({"id": 1, "method": "initialize", "params": client});
    let list = json!({"id": 2, "method": "hooks/list", "params": {}});
    writeln!(codex.stdin.as_mut().unwrap(), "{hello}\n{list}").unwrap();
    let lines = BufReader::new(codex.stdout.as_mut().unwrap()).lines();
    let mut replies = lines.map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    let listed = replies.find(|reply| reply["id"] == 2).unwrap();
    // It exits when its input closes, which this does.
    codex.wait().unwrap();

    let ours = &listed["result"]["data"][0]["hooks"][0];
    let key = &ours["key"];
    let hash = &ours["currentHash"];
    argv[trust] = format!("hooks.state={{{key}={{trusted_hash={hash}}}}}").into();
}
