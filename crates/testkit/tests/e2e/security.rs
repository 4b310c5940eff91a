//! Who may answer, the stated limits, and a store that cannot be written.

use std::{io::Write, net::TcpStream};

use beckon_client::Client;
use beckon_testkit::{AGENTS, Tab, World, until};
use beckon_web::ws_types::{
    AnswerResult, ClientMessage, ServerMessage,
    access::{CreatePairing, CreateToken, Pair, RevokeDevice},
    calls::RenameSession,
};
use reqwest::Method;
use serde_json::json;

use crate::allow;

/// Every message type travels on `/ws`, so refusing that route refuses them all.
#[tokio::test(flavor = "multi_thread")]
async fn every_route_refuses_strangers() {
    let world = World::start().await;
    let good = world.cli(&["token", "good"]).await;
    let revoked = world
        .call(&CreateToken {
            name: "revoked".into(),
            ..CreateToken::default()
        })
        .await;
    let mut tab = Tab::open(&Client::remote(&world.url(), &revoked.token).unwrap()).await;
    world
        .call(&RevokeDevice {
            device_id: revoked.device_id,
        })
        .await;
    assert!(
        tab.receive().await.is_none(),
        "revoking closes a device's sockets"
    );

    let paths = beckon_server::http::guarded_paths();
    assert!(paths.len() > 30 && paths.contains(&"/ws".into()));
    let strangers = [
        ("", None, 401),
        (&*revoked.token, None, 401),
        (&good, Some(("origin", "http://localhost:1")), 403),
        (&good, Some(("host", "evil.test")), 403),
    ];
    for (path, (token, header, status)) in paths
        .iter()
        .flat_map(|path| strangers.map(|stranger| (path, stranger)))
    {
        let client = Client::remote(&world.url(), token).unwrap();
        let is_socket = !path.starts_with("/api/");
        let upgrade = [
            ("connection", "upgrade"),
            ("upgrade", "websocket"),
            ("sec-websocket-version", "13"),
            ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
        ];
        let request = client.request(
            if is_socket { Method::GET } else { Method::POST },
            &path[1..],
        );
        let request = upgrade
            .into_iter()
            .filter(|_| is_socket)
            .chain(header)
            .fold(request, |request, (name, value)| {
                request.header(name, value)
            });
        assert_eq!(
            request.send().await.unwrap().status(),
            status,
            "{path} with {header:?}"
        );
    }

    let anyone = Client::remote(&world.url(), "").unwrap();
    let page = anyone.request(Method::GET, "").send().await.unwrap();
    let policy = page.headers()["content-security-policy"].to_str().unwrap();
    assert!(
        policy.contains("default-src 'none'")
            && policy.contains("frame-ancestors 'none'")
            && !policy.contains("unsafe-inline")
    );
    let icon = anyone.request(Method::GET, "icon.svg").send().await;
    assert_eq!(
        icon.unwrap().headers()["content-security-policy"],
        "default-src 'none'; frame-ancestors 'none'"
    );

    let code = world.call(&CreatePairing::default()).await.code;
    let pair = async |code: &str| {
        anyone
            .call(&Pair {
                replaces: None,
                code: code.into(),
                name: "Phone".into(),
            })
            .await
            .map_err(|error| error.to_string())
    };
    let login = pair(&code).await.unwrap();
    for _ in 0..10 {
        assert!(pair(&code).await.unwrap_err().contains("used"));
    }
    assert!(
        pair(&world.call(&CreatePairing::default()).await.code)
            .await
            .unwrap_err()
            .contains("too many")
    );
    let written = [
        "../server.log",
        "../data/beckon.db",
        "../data/beckon.db-wal",
    ]
    .map(|name| std::fs::read(world.path(name)).unwrap())
    .concat();
    assert!(
        [&code, &login.token, &good]
            .iter()
            .all(|secret| !String::from_utf8_lossy(&written).contains(*secret))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn limits_refuse_by_name_under_a_memory_cap() {
    let mut world = World::prepare().await;
    world.write("../data/config.toml", "max_connections = 8");
    world.write_script("../bin/claude", "exec cat");
    let mut capped = world.command("prlimit");
    capped.arg("--data=200000000").arg(&world.binary);
    world.serve_with(capped, &[]).await;

    let mut tab = Tab::open(&world.client).await;
    let nested = format!(r#"{{"type":"PING","a":{}}}"#, "[".repeat(100_000));
    let frames = [
        ("{", "malformed frame"),
        (r#"{"type":"FUTURE"}"#, "unknown message type \"FUTURE\""),
        (&nested, "recursion limit"),
        (
            r#"{"type":"SUBSCRIBE","sessionId":"nope"}"#,
            "unknown session \"nope\"",
        ),
    ];
    for (frame, cause) in frames {
        tab.socket.send_text(frame.into()).await.unwrap();
        assert!(tab.error().await.contains(cause), "{cause}");
    }
    // More than the socket's buffers hold, so the reason arrives only if the server reads on.
    for _ in 0..5000 {
        tab.socket.send(&ClientMessage::Ping).await.unwrap();
    }
    assert!(tab.error().await.contains("Too many messages"));
    let mut tab = Tab::open(&world.client).await;
    let _ = tab.socket.send_text("x".repeat(5 << 20)).await;
    assert!(tab.error().await.contains("too long"));
    for (path, size) in [("api/uploads", 20_000_001), ("api/messages/send", 5 << 20)] {
        let mut socket =
            std::os::unix::net::UnixStream::connect(world.path("../data/beckon.sock")).unwrap();
        write!(socket, "POST /{path} HTTP/1.1\r\nHost: x\r\nConnection: close\r\nContent-Length: {size}\r\n\r\n")
            .unwrap();
        assert!(
            std::io::read_to_string(socket)
                .unwrap()
                .contains("over the limit"),
            "it is refused before it is read"
        );
    }

    let crowd: Vec<_> = (0..8)
        .map(|_| TcpStream::connect(("127.0.0.1", world.port)).unwrap())
        .collect();
    let anyone = Client::remote(&world.url(), "").unwrap();
    assert!(
        anyone
            .send(anyone.request(Method::GET, "health"))
            .await
            .unwrap_err()
            .to_string()
            .contains("too many connections")
    );
    drop(crowd);

    // A session that never starts keeps its queue, so every change to it is a megabyte for each client.
    let session = world.launch(&world.request("claude")).await;
    session.send(&"x".repeat(1 << 20)).await;
    let mut stalled = Tab::open(&world.client).await;
    let mut reading = Tab::open(&world.client).await;
    for number in 0..30 {
        world
            .call(&RenameSession {
                session_id: session.id.clone(),
                title: number.to_string(),
            })
            .await;
        reading
            .until("the change comes", |tab| {
                tab.view.sessions()[0].title == number.to_string()
            })
            .await;
    }
    while stalled.receive().await.is_some() {}
    assert!(
        stalled
            .frames
            .iter()
            .filter(|frame| matches!(frame, ServerMessage::Session(_)))
            .count()
            < 30
    );
    stalled.reconnect(&world.client).await;
    stalled
        .until("it has caught up", |tab| {
            tab.view.sessions()[0].title == "29"
        })
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_users_settings_are_kept_and_their_hooks_still_fire() {
    let mut world = World::start().await;
    let hook = |file: &str| json!({"PreToolUse": [{"hooks": [{"type": "command", "command": format!("touch {file}")}]}]});
    let settings = json!({"hooks": hook("hooked.txt"), "statusLine": {"type": "command", "command": "echo my own status"}});
    world.write("../home/.claude/settings.json", &settings.to_string());
    world.write("../home/.tmux.conf", "run-shell 'touch ~/tmux-ran'");
    let files = [
        "../home/.claude/settings.json",
        "../home/.gemini/settings.json",
        "../home/.tmux.conf",
    ];
    let before = files.map(|name| world.read(name));
    for agent in AGENTS {
        let args = if agent == "claude" {
            vec![
                "--settings".into(),
                json!({"hooks": hook("also-hooked.txt")}).to_string(),
            ]
        } else {
            Vec::new()
        };
        let session = world
            .launch(&beckon_web::ws_types::calls::StartSession {
                args,
                ..world.request(agent)
            })
            .await;
        // An agent that tries to answer for the user is refused.
        session
            .exchange(
                &format!("run: {} token sneaky", world.binary.display()),
                allow(),
            )
            .await;
        assert!(
            world.model.heard().pop().unwrap().results[0].contains("refused inside a session"),
            "{agent}"
        );
        if agent == "claude" {
            session.shows("my own status").await;
        }
    }
    world.kill_server();
    assert!(
        world.has("hooked.txt") && world.has("also-hooked.txt") && !world.has("../home/tmux-ran")
    );
    assert_eq!(files.map(|name| world.read(name)), before);
    assert!(!world.read("../home/.codex/config.toml").contains("hook"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_full_disk_refuses_the_answer_and_approves_nothing() {
    let mut world = World::prepare().await;
    // With SIGXFSZ ignored, a write past the size limit fails as one to a full disk does.
    let mut server = world.command("sh");
    server
        .args(["-c", r#"trap '' XFSZ; exec "$@""#, "sh"])
        .arg(&world.binary);
    world.serve_with(server, &[]).await;
    let limit = |size: &str| {
        assert!(
            world
                .command("prlimit")
                .args(["--pid", &world.server_id().to_string(), size])
                .status()
                .unwrap()
                .success()
        )
    };
    let session = world.session("codex").await;
    let prompt = session.ask("run: touch a.txt").await;
    limit("--fsize=0:");
    let refused = session.try_answer(&prompt, allow()).await;
    assert!(
        refused.result == AnswerResult::Failed
            && refused.message.contains("cannot record the answer"),
        "{refused:?}"
    );
    assert!(!world.has("a.txt"));
    limit("--fsize=unlimited:");
    session.answer(&prompt, allow()).await;
    until("it runs", || world.has("a.txt")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_first_format_database_opens_whole_and_a_newer_one_is_left_untouched() {
    let mut world = World::prepare().await;
    world.write("../data/beckon.db", "");
    let file = world.path("../data/beckon.db");
    rusqlite::Connection::open(&file)
        .unwrap()
        .execute_batch(include_str!("../fixtures/format-4.sql"))
        .unwrap();
    world.serve(&[]).await;
    let session = beckon_testkit::Session::new(
        &world,
        world
            .call(&beckon_web::ws_types::calls::ListSessions {})
            .await
            .remove(0),
    );
    assert_eq!(session.messages().await, ["run: touch a.txt"]);
    let log = world.cli(&["log"]).await;
    let decision = "Allowed by command line  Run a command: Shell: touch a.txt";
    assert!(log.contains(decision), "{log}");
    assert!(
        world.cli(&["devices"]).await.contains("Phone")
            && world.cli(&["rules"]).await.contains("example.com:443")
    );
    world.kill_server();

    rusqlite::Connection::open(&file)
        .unwrap()
        .pragma_update(None, "user_version", 999)
        .unwrap();
    let before = std::fs::read(&file).unwrap();
    assert!(
        world
            .cli_error(&["serve", "--listen", "127.0.0.1:0"])
            .await
            .contains("written by a newer Beckon")
    );
    assert_eq!(std::fs::read(&file).unwrap(), before);
}
