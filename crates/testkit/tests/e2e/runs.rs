//! How a headless run ends, and where its held requests go.

use std::{process::Output, sync::Arc};

use beckon_testkit::{Session, World, eventually};
use beckon_web::ws_types::{
    ActorKind, InteractivePrompt, ItemBody, Status, ToolState,
    calls::{ListPrompts, ListSessions},
};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};

use crate::{allow, deny};

/// The oldest open prompt, and its session.
async fn waiting(world: &World) -> (Session, InteractivePrompt) {
    let prompt = eventually("a run asks", async || {
        world.call(&ListPrompts {}).await.into_iter().next()
    })
    .await;
    let mut sessions = world.call(&ListSessions {}).await;
    sessions.retain(|it| it.session_id == prompt.session_id);
    (Session::new(world, sessions.remove(0)), prompt)
}

fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

/// A company's proxy, which answers for every host itself. Gives its port, and each request's head.
async fn company_proxy() -> (u16, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let port = listener.local_addr().unwrap().port();
    let heads = Arc::new(Mutex::new(Vec::new()));
    let log = heads.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let mut stream = BufReader::new(stream);
            loop {
                let mut head = String::new();
                while stream.read_line(&mut head).await.unwrap_or(0) > 2 {}
                let is_tunnel = head.starts_with("CONNECT");
                log.lock().push(head.to_lowercase());
                if !is_tunnel {
                    break;
                }
                let _ = stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await;
            }
            let reply =
                b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 8\r\n\r\nupstream";
            let _ = stream.write_all(reply).await;
        }
    });
    (port, heads)
}

#[tokio::test(flavor = "multi_thread")]
async fn held_requests_use_the_runs_own_proxy_and_a_denial_is_its_exit_code() {
    let mut world = World::start().await;
    let (port, heads) = company_proxy().await;
    for name in ["HTTP_PROXY", "HTTPS_PROXY"] {
        let url = format!("http://me:pw@127.0.0.1:{port}");
        world.env.insert(name.into(), url);
    }
    // The model is reached directly, and the broker must be.
    let model = world.model.url.replace("127.0.0.1", "localhost");
    world.env.insert("ANTHROPIC_BASE_URL".into(), model);
    world.env.insert("NO_PROXY".into(), "localhost".into());
    world.write_script(
        "fetch.sh",
        "curl -s http://plain.test/a >plain; curl -sp http://tunnel.test/b >tunnel\n\
         curl -s -X DELETE http://denied.test/c; true",
    );

    let run = world.spawn(&["run", "claude", "--hold-network", "run: ./fetch.sh"]);
    for answer in [allow(), allow(), allow(), deny()] {
        let (session, prompt) = waiting(&world).await;
        session.answer(&prompt, answer).await;
    }
    let output = run.wait_with_output().await.unwrap();
    assert_eq!(output.status.code(), Some(3), "{output:?}");
    assert!(stderr(&output).contains("Denied: Network: denied.test:80 DELETE /c"));
    assert_eq!([world.read("plain"), world.read("tunnel")], ["upstream"; 2]);
    let heads = heads.lock();
    let lines: Vec<_> = heads.iter().filter_map(|it| it.lines().next()).collect();
    assert_eq!(
        lines,
        [
            "get http://plain.test/a http/1.1",
            "connect tunnel.test:80 http/1.1",
            "get /b http/1.1"
        ]
    );
    let has_login = |head: &String| head.contains("proxy-authorization: basic bwu6chc=");
    let logins: Vec<_> = heads.iter().map(has_login).collect();
    assert_eq!(logins, [true, true, false]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_run_that_is_cut_short_says_by_what() {
    let mut world = World::start().await;
    for cause in [
        "ended from Beckon",
        "server stopped",
        "command that started",
    ] {
        let mut run = world.spawn(&["run", "claude", "run: touch never.txt"]);
        let (session, _) = waiting(&world).await;
        let is_call = |body: &ItemBody| matches!(body, ItemBody::Tool(_));
        session.row("the call", |row| is_call(&row.body)).await;
        match cause {
            "ended from Beckon" => drop(world.cli(&["end", session.id.as_str()]).await),
            "server stopped" => world.restart().await,
            _ => run.start_kill().unwrap(),
        }
        let output = run.wait_with_output().await.unwrap();
        assert!(!output.status.success());
        if output.status.code().is_some() {
            assert!(stderr(&output).contains(cause), "{output:?}");
        }

        session
            .until("it ends", |it| it.status == Status::Ended)
            .await;
        let rows = session.rows().await;
        let calls = rows.iter().filter_map(|row| match &row.body {
            ItemBody::Tool(call) => Some(call.state),
            _ => None,
        });
        assert_eq!(calls.collect::<Vec<_>>(), [ToolState::Failed], "{cause}");
        let says_why =
            |body: &_| matches!(body, ItemBody::Notice { text, .. } if text.contains(cause));
        assert!(rows.iter().any(|row| says_why(&row.body)), "{rows:?}");
        assert_ne!(session.ledger().await[0].by.kind, ActorKind::Agent);
    }
    assert!(!world.has("never.txt"));
}
