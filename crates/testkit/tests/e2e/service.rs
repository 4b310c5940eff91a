//! The server as people run it: with a bare environment, stopped, restarted, moved and robbed of its data.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use beckon_agents::{Env, enclosing::without_enclosing_session};
use beckon_testkit::{AGENTS, Session, Shell, World, eventually, until};
use beckon_web::ws_types::{
    InteractivePrompt, ItemBody, Status,
    calls::{ListAgents, ListConversations, StartSession},
};
use serde_json::Value;

use crate::allow;

/// Stops a server that the command line started, also when the test fails.
struct StopOnDrop(Command);

impl StopOnDrop {
    fn new(world: &World) -> Self {
        let mut stop = world.command(&world.binary);
        stop.arg("stop");
        Self(stop)
    }
}

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let _ = self.0.output();
    }
}

async fn status(world: &World) -> Value {
    serde_json::from_slice(&world.try_cli(&["status", "--json"]).await.stdout).unwrap()
}

async fn notice(session: &Session, part: &str) {
    let fits =
        |body: &ItemBody| matches!(body, ItemBody::Notice { text, .. } if text.contains(part));
    session.row(part, |row| fits(&row.body)).await;
}

/// The environment of a command that the agent runs.
async fn env_of_commands(world: &World, session: &Session) -> Env {
    world.write_script("dump.sh", "env -0 >env.bin");
    session.exchange("run: ./dump.sh", allow()).await;
    let entry = |text: &str| text.split_once('=').map(|(a, b)| (a.into(), b.into()));
    world
        .read("env.bin")
        .split('\0')
        .filter_map(entry)
        .collect()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_gets_the_login_shell_and_a_resume_what_it_started_with() {
    let mut world = World::prepare().await;
    // As under a service: only the start-up files know the key, the programs and the settings' folder.
    let key = world.env.remove("ANTHROPIC_API_KEY").unwrap();
    let path = world.env.insert("PATH".into(), "/nowhere".into()).unwrap();
    let usual = format!("echo Welcome; export PATH='{path}' ANTHROPIC_API_KEY={key}\n");
    let own = "export CLAUDE_CONFIG_DIR=~/work DEPLOY=first-private-value";
    world.write("../home/.bash_profile", &format!("{usual}{own}"));
    world.write(
        "../home/work/.claude.json",
        &world.read("../home/.claude.json"),
    );
    world
        .env
        .insert("CLAUDE_CODE_CHILD_SESSION".into(), "1".into());
    world.serve(&[]).await;

    let agents = world.call(&ListAgents {}).await;
    assert!(agents.iter().all(|agent| agent.installed));
    let session = world.session("claude").await;
    session.turn("hello").await;
    session.message("hello").await;
    let id = &session.id;
    for file in [
        format!("launches/{id}.json"),
        format!("run/{id}/launch.json"),
        format!("run/{id}/{id}.json"),
        "server.log".into(),
    ] {
        let metadata = world.path("../data").join(&file).metadata().unwrap();
        assert_eq!(metadata.permissions().mode() & 0o777, 0o600, "{file}");
    }

    world.write("../home/.bash_profile", &usual);
    world.restart().await;
    let listed = world.call(&ListConversations::default()).await;
    assert_eq!(listed[0].title, "hello");
    let resumed = world.resume(&session).await;
    resumed.message("hello").await;
    let env = env_of_commands(&world, &resumed).await;
    assert_eq!(env["DEPLOY"], "first-private-value");
    for file in ["beckon.db", "beckon.db-wal", "server.log"] {
        let bytes = fs::read(world.path("../data").join(file)).unwrap();
        let text = String::from_utf8_lossy(&bytes);
        assert!(!text.contains("first-private-value"), "{file}");
        assert!(!text.contains(&key), "{file}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn every_mark_of_an_enclosing_session_is_known() {
    /// Any shell sets these, or they say only how the agent was installed.
    const HARMLESS: &str =
        "_ CODEX_MANAGED_BY_NPM CODEX_MANAGED_PACKAGE_ROOT LC_ALL LC_CTYPE PWD SHLVL TERM";
    let world = World::start().await;
    for agent in AGENTS {
        let session = world.session(agent).await;
        world.write("env.bin", "");
        let env = env_of_commands(&world, &session).await;
        assert_eq!(env["BECKON_SESSION"], session.id.as_str());
        let mut added = without_enclosing_session(env);
        added.retain(|name, _| {
            !world.env.contains_key(name) && HARMLESS.split(' ').all(|it| it != name)
        });
        assert_eq!(added, Env::new(), "{agent}");
        world.cli(&["end", session.id.as_str()]).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[cfg(target_os = "linux")]
async fn a_prompt_outlives_a_stop_a_moved_binary_and_a_restart() {
    let mut world = World::prepare().await;
    let _stop = StopOnDrop::new(&world);
    let installed = world.path("../beckon");
    fs::copy(&world.binary, &installed).unwrap();
    let flags = ["--public-url", "https://beckon.test/at"];
    world.serve_with(world.command(&installed), &flags).await;
    let session = world.session("claude").await;
    let agent = session.process_id();
    assert!(!world.has("../home/awake"));

    fs::remove_file(&installed).unwrap();
    let prompt = session.ask("run: touch private-words.txt").await;
    world.gains("../home/awake").await;
    let before = status(&world).await;
    assert_eq!(before["pid"], world.server_id());
    assert_eq!(before["listen"], format!("127.0.0.1:{}", world.port));
    assert_eq!([&before["sessions"], &before["prompts"]], [1, 1]);

    world.write("../data/config.toml", "keep_awak = true");
    assert!(world.cli_error(&["restart"]).await.contains("keep_awak"));
    assert_eq!(status(&world).await, before, "a mistake stops nothing");
    world.write("../data/config.toml", "");
    world.cli(&["restart"]).await;
    let after = status(&world).await;
    assert_ne!(after["pid"], before["pid"]);
    assert_eq!(after["listen"], before["listen"]);
    assert_eq!(after["publicUrl"], "https://beckon.test/at/");
    let server = rustix::process::Pid::from_raw(after["pid"].as_i64().unwrap() as i32);
    assert_eq!(rustix::process::getsid(server).ok(), server);

    world.cli(&["stop"]).await;
    assert_eq!(world.try_cli(&["status"]).await.status.code(), Some(3));
    assert_eq!(status(&world).await["sessions"], 1);
    assert!(world.cli(&["stop"]).await.contains("not running"));
    until("the machine may sleep", || !world.has("../home/awake")).await;

    world.serve(&[]).await;
    world.gains("../home/awake").await;
    world.kill_server();
    until("the machine may sleep", || !world.has("../home/awake")).await;
    world.serve(&[]).await;
    world.gains("../home/awake").await;
    session.answer(&prompt, allow()).await;
    world.gains("private-words.txt").await;
    session.idle().await;
    until("the machine may sleep", || !world.has("../home/awake")).await;
    assert_eq!(session.process_id(), agent);
    world.cli(&["end", session.id.as_str()]).await;
    the_log_tells_the_story(&world, &session, &prompt);
}

/// Through four restarts, and without a word of the conversation.
fn the_log_tells_the_story(world: &World, session: &Session, prompt: &InteractivePrompt) {
    let log = world.read("../data/server.log");
    let span = format!("session{{id={}}}", session.id);
    let mut lines = log.lines().filter(|line| line.contains(&span));
    let request = prompt.request_id.as_str();
    for parts in [
        ["status", "Idle"],
        ["prompt is open", request],
        ["taking over", "open=1"],
        [request, "outcome=Allowed"],
        ["status", "Idle"],
        ["session", "ended"],
    ] {
        let is_next = |line: &str| parts.iter().all(|part| line.contains(part));
        assert!(lines.any(is_next), "no {parts:?} in its place in {log}");
    }
    assert!(log.contains("a message was delivered"), "{log}");
    assert!(!log.contains("private-words"), "{log}");
}

#[tokio::test(flavor = "multi_thread")]
#[cfg(target_os = "linux")]
async fn the_service_is_started_and_stopped_through_its_manager() {
    let world = World::prepare().await;
    let _stop = StopOnDrop::new(&world);
    world.write("../data/config.toml", "listen = '127.0.0.1:0'");
    // It runs the unit's program, with as few open files as macOS allows.
    let systemctl = r#"echo "$2" >>~/systemctl.log
program=$(sed -n 's/^ExecStart="\(.*\)" serve/\1/p' ~/.config/systemd/user/beckon.service)
case $2 in
enable | start) ulimit -Sn 256; "$program" serve >/dev/null 2>&1 & echo $! >~/main ;;
stop) kill "$(cat ~/main)" ;;
show) cat ~/main ;;
esac"#;
    world.write_script("../bin/systemctl", systemctl);
    let installed = world.path("../beckon");
    fs::copy(&world.binary, &installed).unwrap();
    let mut install = world.command(&installed);
    let said = install.args(["service", "install"]).output().unwrap();
    assert!(String::from_utf8_lossy(&said.stdout).contains("loginctl enable-linger"));
    let running = async || Some(status(&world).await).filter(|it| it["running"] == true);
    let first = eventually("the service answers", running).await;
    let limits = fs::read_to_string(format!("/proc/{}/limits", first["pid"])).unwrap();
    let (_, open_files) = limits.split_once("Max open files").unwrap();
    assert_ne!(open_files.split_whitespace().next(), Some("256"));

    fs::remove_file(&installed).unwrap();
    world.cli(&["restart"]).await;
    let second = status(&world).await;
    assert_ne!(second["pid"], first["pid"]);
    assert_eq!(second["pid"].to_string(), world.read("../home/main").trim());
    world.cli(&["stop"]).await;
    assert_eq!(status(&world).await["running"], false);
    assert_eq!(
        world.read("../home/systemctl.log").replace('\n', " "),
        "daemon-reload enable stop daemon-reload start stop "
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_names_each_trouble_and_its_report_holds_no_secret() {
    let mut world = World::prepare().await;
    let settings = "log_level = 'warn'\nlogin_shell_seconds = 1\n\
[notifications]\nwebhook_token = 'hushed-token'\n";
    world.write("../data/config.toml", settings);
    world.write("../home/.bash_profile", "sleep 600");
    for agent in AGENTS {
        let never_starts = "case $1 in --version | app-server) echo 1.0 ;; *) sleep 600 ;; esac";
        world.write_script(&format!("../bin/{agent}"), never_starts);
    }
    world.write_script("../bin/systemd-inhibit", "echo \"$MOCK_KEY\" >&2; exit 1");
    world.serve(&[]).await;
    let request = StartSession {
        title: "a private title".into(),
        ..world.request("claude")
    };
    let session = world.launch(&request).await;
    notice(&session, "did not finish within 1 s").await;
    let state = session
        .until("it says why", |it| it.trouble.is_some())
        .await;
    let trouble = state.trouble.unwrap();

    let checked = world.try_cli(&["doctor"]).await;
    assert!(!checked.status.success());
    let checks = String::from_utf8(checked.stdout).unwrap();
    world.cli(&["doctor", "--report", "report.txt"]).await;
    let report = world.read("report.txt");
    let id = session.id.as_str();
    for part in [id, &trouble.fix, "The login shell", "may sleep"] {
        assert!(checks.contains(part), "{part} is not in {checks}");
        assert!(report.contains(part), "{part} is not in {report}");
    }
    for part in ["tmux 3", "WARN The login shell", "MOCK_KEY", "webhook"] {
        assert!(report.contains(part), "{part} is not in {report}");
    }
    assert!(!report.contains(" INFO "), "{report}");
    for secret in [&world.env["MOCK_KEY"], "hushed-token", "a private title"] {
        assert!(!report.contains(secret), "{secret} is in {report}");
    }
}

/// Takes the server's data away under a waiting prompt, which must still be answerable.
async fn an_agent_outlives(world: &mut World, session: &Session, lose: fn(&World)) {
    session.exchange("run: touch before.txt", allow()).await;
    session.ask("run: touch during.txt").await;
    let process = session.process_id();

    lose(world);
    until("the server says why it stops", || {
        world.read("../server.log").contains("was deleted, emptied")
    })
    .await;
    let said = world.cli_error(&["sessions"]).await;
    assert!(said.contains("still run"), "{said}");

    world.restart().await;
    notice(session, "was found still running").await;
    assert_eq!(session.process_id(), process);
    session.prompt().await;
    session.tmux("send-keys", &["Enter"]);
    world.gains("during.txt").await;
    session.idle().await;
    session.exchange("run: touch after.txt", allow()).await;
    assert!(world.has("after.txt"));
    world.cli(&["end", session.id.as_str()]).await;
    assert_eq!(session.state().await.status, Status::Ended);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_outlives_an_emptied_database() {
    let mut world = World::start().await;
    let session = world.session("codex").await;
    let empty = |world: &World| world.write("../data/beckon.db", "");
    an_agent_outlives(&mut world, &session, empty).await;
}

fn delete_data(world: &World) {
    // The server may write a file while the folder is being emptied.
    while fs::remove_dir_all(world.path("../data")).is_err() && world.has("../data") {}
}

for_each_agent!(an_agent_outlives_a_deleted_data_folder);

async fn an_agent_outlives_a_deleted_data_folder(agent: &str) {
    let mut world = World::start().await;
    let session = world.session(agent).await;
    an_agent_outlives(&mut world, &session, delete_data).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_agent_on_a_later_tmux_server_is_attached_to_and_outlives_the_data_folder() {
    let mut world = World::start().await;
    world.write_script("../bin/gemini", "exec cat");
    for _ in 0..8 {
        world.launch(&world.request("gemini")).await;
    }
    let session = world.session("codex").await;
    assert!(session.tmux_socket().ends_with("tmux-2.sock"));
    session.turn("from the second server").await;
    let shell = Shell::start(&world).await;
    shell.enter(&format!("beckon attach {}", session.id));
    shell.shows("You said: from the second server").await;
    drop(shell);
    an_agent_outlives(&mut world, &session, delete_data).await;
}
