//! The command line's contract, and what it says of bad input.

use beckon_testkit::{Session, World};
use beckon_web::ws_types::{Status, calls::ListSessions};
use serde_json::Value;
use tokio::io::AsyncWriteExt;

async fn piped(world: &World, args: &[&str], input: &str) -> String {
    let mut child = world.spawn(args);
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .await
        .unwrap();
    let output = child.wait_with_output().await.unwrap();
    assert!(output.status.success());
    String::from_utf8(output.stdout).unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_script_starts_the_server_and_answers() {
    let world = World::prepare().await;
    world.write("../data/config.toml", "\u{feff}listen = '127.0.0.1:0'\r\n");
    let id = world.cli(&["new", "codex", "--detach"]).await;
    let server =
        rustix::process::Pid::from_raw(world.read("../data/server.pid").trim().parse().unwrap())
            .unwrap();
    let session = Session::new(&world, world.call(&ListSessions {}).await.remove(0));
    piped(
        &world,
        &["send", &id, "-"],
        "first line\r\nrun: touch a.txt\r\n",
    )
    .await;
    session.prompt().await;
    let json = async |args: &[&str]| serde_json::from_str::<Value>(&world.cli(args).await).unwrap();
    let listed = json(&["sessions", "--json"]).await[0].take();
    let prompt = json(&["prompts", "--json"]).await[0].take();
    assert_eq!(
        [
            &listed["sessionId"],
            &listed["agent"],
            &listed["status"],
            &prompt["type"]
        ],
        [&*id, "codex", "waiting", "INTERACTIVE_PROMPT"]
    );

    session.shows("Yes, proceed").await;
    let detected: Value =
        serde_json::from_str(&piped(&world, &["detect", "codex"], &session.screen()).await)
            .unwrap();
    assert_eq!(detected["toolInput"]["command"], "touch a.txt");
    assert_eq!(
        piped(&world, &["detect", "gemini"], "hello").await,
        "null\n"
    );

    let request = prompt["requestId"].as_str().unwrap();
    assert!(
        world
            .cli_error(&["answer", request, "--option", "maybe"])
            .await
            .contains("\"maybe\" was not offered")
    );
    world.cli(&["answer", request, "--option", "allow"]).await;
    assert!(
        world
            .cli_error(&["answer", request, "--option", "deny"])
            .await
            .contains("too late. Allowed by command line")
    );
    world.gains("a.txt").await;
    assert_eq!(json(&["log", "--json"]).await[0]["outcome"], "allowed");

    let report = world.cli(&["doctor"]).await;
    assert!(
        report.contains("tmux 3")
            && report.contains("Gemini CLI")
            && report.contains("only this machine can open"),
        "{report}"
    );
    let process = session.process_id();
    rustix::process::kill_process(server, rustix::process::Signal::TERM).unwrap();
    beckon_testkit::until("the server has stopped", || {
        !world.has("../data/beckon.sock")
    })
    .await;
    assert_eq!(
        session.process_id(),
        process,
        "stopping the server leaves the agents running"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn bad_input_is_refused_by_its_cause() {
    let mut world = World::start().await;
    let taken = format!("127.0.0.1:{}", world.port);
    let cases: [(&[&str], &str); 7] = [
        (&["new", "cursor", "--detach"], "unknown agent \"cursor\""),
        (
            &["new", "claude", "--detach", "--cwd", "nowhere"],
            "nowhere: No such file",
        ),
        (
            &["new", "claude", "--detach", "--mode", "wild"],
            "unknown mode \"wild\"",
        ),
        (
            &["new", "codex", "--detach", "--hold-network"],
            "network requests cannot be held",
        ),
        (&["send", "nope", "hi"], "unknown session \"nope\""),
        (
            &["answer", "nope", "--option", "allow"],
            "no prompt \"nope\"",
        ),
        (&["serve"], "already running"),
    ];
    for (args, cause) in cases {
        let said = world.cli_error(args).await;
        assert!(said.contains(cause), "{said}");
    }
    assert!(world.call(&ListSessions {}).await.is_empty());

    world.write_script(
        "../bin/claude",
        "echo \"no licence for $ANTHROPIC_API_KEY\"; exit 7",
    );
    let failed = world
        .launch(&world.request("claude"))
        .await
        .until("it has ended", |it| it.status == Status::Ended)
        .await
        .exit
        .unwrap();
    assert!(
        failed.code == Some(7) && failed.output.starts_with("no licence for ••••"),
        "{failed:?}"
    );
    beckon_testkit::Terminal::run(&world, &["claude"])
        .shows("no licence for")
        .await;
    assert!(
        world
            .cli(&["completions", "zsh"])
            .await
            .contains("#compdef beckon")
            && world.cli(&[]).await.contains("Usage:")
    );

    world.env.insert(
        "BECKON_HOME".into(),
        world.path("../other").display().to_string(),
    );
    assert!(
        world
            .cli_error(&["serve", "--listen", &taken])
            .await
            .contains("already in use")
    );
    world.write("../other/config.toml", "# mine\n\ncountdown_secs = 5\n");
    let said = world.cli_error(&["serve"]).await;
    assert!(
        said.contains("line 3") && said.contains("countdown_secs"),
        "{said}"
    );

    world.env.insert(
        "BECKON_HOME".into(),
        world.path("../data").display().to_string(),
    );
    world.write_script("../bare/claude", "");
    world
        .env
        .insert("PATH".into(), world.path("../bare").display().to_string());
    world.restart().await;
    assert!(
        world
            .cli_error(&["new", "gemini", "--detach"])
            .await
            .contains("npm install -g @google/gemini-cli")
    );
    assert!(
        world
            .cli_error(&["new", "claude", "--detach"])
            .await
            .contains("tmux is not on PATH")
    );
    assert!(!world.try_cli(&["doctor"]).await.status.success());
}

#[tokio::test(flavor = "multi_thread")]
#[cfg(target_os = "linux")]
async fn the_service_is_written_and_enabled() {
    let world = World::prepare().await;
    world.write_script("../bin/systemctl", "echo \"$@\" >>~/systemctl.log");
    world.cli(&["service", "install"]).await;
    assert!(
        world
            .read("../home/.config/systemd/user/beckon.service")
            .contains(&format!("ExecStart={:?} serve", world.binary))
    );
    world.cli(&["service", "uninstall"]).await;
    assert_eq!(
        world.read("../home/systemctl.log"),
        "--user daemon-reload\n--user enable --now beckon\n--user disable --now beckon\n"
    );
    assert!(!world.has("../home/.config/systemd/user/beckon.service"));
}
