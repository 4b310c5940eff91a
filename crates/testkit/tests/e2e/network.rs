//! Held network requests, by real curl and git against servers on loopback.

use std::{process::Stdio, sync::Arc};

use axum::{
    Router,
    body::Bytes,
    extract::{Request, State, WebSocketUpgrade},
    http::Uri,
    routing::get,
};
use beckon_testkit::{
    Session, World,
    browser::{PHONE, css},
    eventually, until,
};
use beckon_web::ws_types::{ActorKind, Answer, AnswerResult, Outcome, calls::StartSession};
use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use crate::{allow, deny, form, free_port, make_certificate, option, page_of, serve};

type Log = Arc<Mutex<Vec<String>>>;

/// Serves the project's `.git` for cloning, and echoes anything else. Logs each request's path.
async fn host(world: &World) -> (u16, Log) {
    assert!(
        world
            .command("git")
            .arg("update-server-info")
            .status()
            .unwrap()
            .success()
    );
    let log = Log::default();
    let git = world.path(".git");
    let file = async move |uri: Uri| {
        std::fs::read(git.join(&uri.path()["/repo/".len()..]))
            .map_err(|_| axum::http::StatusCode::NOT_FOUND)
    };
    let socket = async |upgrade: WebSocketUpgrade| {
        upgrade.on_upgrade(async |socket| {
            let (sink, frames) = socket.split();
            let _ = frames.forward(sink).await;
        })
    };
    let record = async |State(log): State<Log>, request: Request| {
        assert!(!request.headers().contains_key("proxy-authorization"));
        log.lock().push(request.uri().to_string());
        request
    };
    let routes = Router::new()
        .route("/repo/{*file}", get(file))
        .route("/socket", get(socket))
        .fallback(async |body: Bytes| [b"echo:", &body[..]].concat());
    (
        serve(routes.layer(axum::middleware::map_request_with_state(
            log.clone(),
            record,
        )))
        .await,
        log,
    )
}

async fn held_session(world: &World, agent: &str) -> Session {
    world.edit_json("../home/.claude/settings.json", |settings| {
        settings["permissions"]["allow"] = ["Bash"].as_slice().into()
    });
    let args = if agent == "gemini" {
        vec!["--yolo".into()]
    } else {
        Vec::new()
    };
    let session = world
        .launch(&StartSession {
            hold_network: true,
            args,
            ..world.request(agent)
        })
        .await;
    session.idle().await;
    session
}

async fn curl_and_git(agent: &str) {
    let mut world = World::start().await;
    let ((port, log), secure_port) = (host(&world).await, free_port());
    make_certificate(&world);
    let mut secure = tokio::process::Command::from(world.command("openssl"));
    secure.args([
        "s_server",
        "-WWW",
        "-cert",
        "../cert.pem",
        "-key",
        "../key.pem",
        "-accept",
        &format!("127.0.0.1:{secure_port}"),
    ]);
    let _secure = secure
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let session = held_session(&world, agent).await;

    let prompt = session
        .ask(&format!(
            "run: curl -sS -d hello http://127.0.0.1:{port}/first"
        ))
        .await;
    assert_eq!(
        prompt.content.description,
        format!("127.0.0.1:{port}\nPOST /first")
    );
    assert!(
        log.lock().is_empty(),
        "nothing reaches the host before approval"
    );
    let page = page_of(&world, &session, PHONE).await;
    page.click(option("Allow")).await;
    let heard = world.model.hears_result("echo:hello").await;
    assert!(
        !format!("{heard:?}").contains("Beckon"),
        "the decision is not in the conversation"
    );
    assert_eq!(
        session.try_answer(&prompt, allow()).await.result,
        AnswerResult::TooLate
    );
    session.idle().await;

    world.restart().await;
    session
        .exchange(
            &format!("run: curl -sS -i http://127.0.0.1:{port}/second"),
            deny().with_text("not there"),
        )
        .await;
    assert!(world.model.hears_result("not there").await.results[0].contains("403"));
    session
        .exchange(
            &format!(
                "run: curl -sS --cacert ../cert.pem https://127.0.0.1:{secure_port}/notes.txt"
            ),
            allow(),
        )
        .await;
    world.model.hears_result("gamma").await;
    assert_eq!(*log.lock(), ["/first"]);

    session
        .exchange(
            &format!("run: git clone -q http://127.0.0.1:{port}/repo copy"),
            Answer::option("allow-always"),
        )
        .await;
    assert_eq!(world.read("copy/notes.txt"), world.read("notes.txt"));
    assert!(
        world
            .cli(&["rules"])
            .await
            .contains(&format!("127.0.0.1:{port}"))
    );
    world.cli(&["rules", "remove", "1"]).await;
    session
        .exchange(
            &format!("run: curl -sS http://127.0.0.1:{port}/third"),
            deny(),
        )
        .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn curl_and_git_under_claude() {
    curl_and_git("claude").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn curl_and_git_under_gemini() {
    curl_and_git("gemini").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn bursts_withdrawals_upgrades_and_limits() {
    let mut world = World::prepare().await;
    world.write("../data/config.toml", "countdown_seconds = 8");
    world.serve(&[]).await;
    let ((port, log), session) = (host(&world).await, held_session(&world, "claude").await);
    let script = world.read(&format!("../data/run/{}/proxy.sh", session.id));
    let proxy: url::Url = shlex::split(&script).unwrap()[1]
        .strip_prefix("http_proxy=")
        .unwrap()
        .parse()
        .unwrap();
    let login = base64::Engine::encode(
        &base64::engine::general_purpose::STANDARD,
        format!("{}:{}", proxy.username(), proxy.password().unwrap()),
    );
    let request_with = async |login: &str, port: u16, path: &str, rest: &str| {
        let mut stream = TcpStream::connect(("127.0.0.1", proxy.port().unwrap()))
            .await
            .unwrap();
        stream.write_all(format!("GET http://127.0.0.1:{port}{path} HTTP/1.1\r\nHost: x\r\nProxy-Authorization: Basic {login}\r\n{rest}").as_bytes()).await.unwrap();
        stream
    };
    let request =
        async |path: &str| request_with(&login, port, path, "Connection: close\r\n\r\n").await;
    let status = async |stream: &mut TcpStream| {
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") {
            head.push(stream.read_u8().await.unwrap());
        }
        String::from_utf8(head).unwrap().lines().next().unwrap()[9..].to_owned()
    };

    assert!(
        status(&mut request_with("Yjpj", port, "/", "\r\n").await)
            .await
            .starts_with("407")
    );
    for own in [world.port, proxy.port().unwrap()] {
        assert!(
            status(&mut request_with(&login, own, "/health", "\r\n").await)
                .await
                .contains("does not forward to Beckon")
        );
    }

    let mut burst = [request("/a").await, request("/b").await];
    let prompt = session.prompt().await;
    let mut late = request("/late").await;
    let id_of = |path: &str| {
        prompt
            .content
            .questions
            .iter()
            .find(|it| it.title.ends_with(path))
            .unwrap()
            .id
            .as_str()
    };
    session
        .answer(
            &prompt,
            form(&[
                (id_of("/a"), &["deny"], None),
                (id_of("/b"), &["allow"], None),
            ]),
        )
        .await;
    assert!(
        status(&mut burst[0]).await.starts_with("403")
            && status(&mut burst[1]).await.starts_with("200")
    );
    assert_eq!(
        status(&mut late).await,
        "403 Nobody allowed this request in time."
    );

    let gone = request_with(&login, port, "/gone", "Content-Length: 5\r\n\r\nhello").await;
    let prompt = session.prompt().await;
    drop(gone);
    eventually("it is withdrawn", async || {
        session.ledger().await.into_iter().find(|it| {
            it.prompt == prompt && it.outcome == beckon_web::ws_types::Outcome::Withdrawn
        })
    })
    .await;

    let upgrade = "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n";
    let mut stream = request_with(&login, port, "/socket", upgrade).await;
    session.answer(&session.prompt().await, allow()).await;
    assert!(status(&mut stream).await.starts_with("101"));
    let mut socket = tokio_tungstenite::WebSocketStream::from_raw_socket(
        stream,
        tokio_tungstenite::tungstenite::protocol::Role::Client,
        None,
    )
    .await;
    socket.send("ping".into()).await.unwrap();
    assert_eq!(socket.next().await.unwrap().unwrap(), "ping".into());

    let mut crowd = futures_util::future::join_all((0..65).map(|_| request("/crowd"))).await;
    let first =
        futures_util::future::select_all(crowd.iter_mut().map(|stream| Box::pin(status(stream))))
            .await
            .0;
    assert_eq!(first, "429 64 requests are already held.");
    until("only what was allowed has arrived", || {
        *log.lock() == ["/b", "/socket"]
    })
    .await;
}

#[tokio::test(flavor = "multi_thread")]
async fn ticks_count_under_every_button_and_a_rule_releases_what_it_covers() {
    let world = World::start().await;
    let (port, log) = host(&world).await;
    let session = held_session(&world, "claude").await;
    let page = page_of(&world, &session, PHONE).await;
    let url = format!("http://127.0.0.1:{port}");
    let burst =
        format!("run: curl -sS -Z --parallel-immediate {url}/kept --next -X DELETE {url}/items/7");
    session.send(&burst).await;
    page.find(option("Allow all")).await;
    let rows = page.texts(".request legend").await;
    let place = rows.iter().position(|it| it == "DELETE /items/7").unwrap() + 1;
    page.click(css(&format!(".request:nth-of-type({place}) .choice")).with_text("Deny"))
        .await;
    page.assert_accessible().await;
    page.record("burst", PHONE).await;
    page.click(option("Allow the rest")).await;
    session.idle().await;
    assert_eq!(*log.lock(), ["/kept"]);
    let row = page
        .find(css(".decision").with_text("Partly allowed"))
        .await;
    assert!(
        row.contains(&format!("DELETE 127.0.0.1:{port}/items/7")),
        "{row}"
    );

    let one_by_one = form(&[("0", &["deny"], None), ("1", &["deny"], None)]);
    session.exchange(&burst, one_by_one).await;
    assert_eq!(session.ledger().await[1].outcome, Outcome::Denied);

    let script = format!(
        "curl -sS {url}/early &\nuntil [ -e go ]; do sleep 0.1; done\ncurl -sS {url}/late\nwait"
    );
    world.write("two.sh", &script);
    let early = session.ask("run: sh two.sh").await;
    world.write("go", "");
    eventually("both are held", async || {
        session.prompts().await.get(1).cloned()
    })
    .await;
    session.answer(&early, Answer::option("allow-always")).await;
    session.idle().await;
    assert_eq!(log.lock().len(), 3);
    let released = session.ledger().await.pop().unwrap();
    assert_eq!(
        (released.outcome, released.by.kind),
        (Outcome::Allowed, ActorKind::Rule)
    );
}
