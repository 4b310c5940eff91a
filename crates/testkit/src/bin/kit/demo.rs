//! The real agents on the scripted model, for someone with no account.
//!
//! On Linux it all runs in a network namespace, and a Unix socket carries the browser's connections into it.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result};
use beckon_testkit::{AGENTS, PROTOCOL_AGENTS, Session, World};
use beckon_web::ws_types::calls::StartSession;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream, UnixListener, UnixStream},
    signal::unix::{SignalKind, signal},
};

/// A file before the demo's change.
pub const BEFORE: &str = r#"use std::time::Duration;

const ATTEMPTS: u32 = 3;

/// The wait before the next attempt.
fn delay(attempt: u32) -> Duration {
    Duration::from_millis(0)
}
"#;

/// The same after it.
pub const AFTER: &str = r#"use std::time::Duration;

const ATTEMPTS: u32 = 5;
const LONGEST: Duration = Duration::from_secs(5);

/// The wait before the next attempt.
fn delay(attempt: u32) -> Duration {
    Duration::from_millis(100 << attempt).min(LONGEST)
}
"#;

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, default_value_t = 7374)]
    port: u16,
    /// The socket to serve, from inside the namespace.
    #[arg(long, hide = true)]
    bridge: Option<PathBuf>,
}

/// One session of each agent, each with a prompt open.
pub async fn stage(world: &World) -> Vec<Session> {
    let mut sessions = Vec::new();
    world.write("src/retry.rs", "// Backs off between attempts.\n");
    for (agent, task) in
        AGENTS
            .into_iter()
            .zip(["Commit the fix", "Add a changelog", "Set up the database"])
    {
        let session = world.session(agent).await;
        if agent == "claude" {
            session.turn("Why does the client hammer the server?").await;
        }
        session.ask(task).await;
        sessions.push(session);
    }
    sessions
}

/// A finished turn with changes to read, a rule that has answered, and a second machine that asks.
pub async fn stage_the_rest(home: &World) -> World {
    home.cli(&["rules", "add", "--allow", "--command", "cp *"])
        .await;
    home.write("src/backoff.rs", BEFORE);
    home.write("notes/backoff.rs", AFTER);
    let request = StartSession {
        title: "Back off between retries".into(),
        ..home.request("codex")
    };
    let session = home.launch(&request).await;
    session
        .turn("run: cp notes/backoff.rs src/backoff.rs")
        .await;
    session
        .until("its changes are counted", |it| it.changes.files > 0)
        .await;

    let machine = World::start().await;
    machine.join(home, "build-server").await;
    let request = StartSession {
        title: "Check the nightly build".into(),
        ..machine.request("claude")
    };
    machine
        .launch(&request)
        .await
        .ask("run: make release")
        .await;
    machine
}

pub async fn run(Args { port, bridge }: Args) -> Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let outside = bridge.is_none() && cfg!(target_os = "linux");
    tokio::select! {
        result = async { if outside { forward(port).await } else { serve(port, bridge).await } } => result,
        _ = tokio::signal::ctrl_c() => Ok(()),
        _ = terminate.recv() => Ok(()),
    }
}

async fn forward(port: u16) -> Result<()> {
    let listener = TcpListener::bind(("127.0.0.1", port))
        .await
        .with_context(|| format!("cannot listen on port {port}"))?;
    let folder = tempfile::tempdir()?;
    let socket = folder.path().join("bridge");
    let mut inside = Command::new(concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../../scripts/isolate"
    ));
    inside
        .arg(std::env::current_exe()?)
        .args(["demo", "--port", &port.to_string(), "--bridge"])
        .arg(&socket);
    // The demo inside ends when its input does.
    let mut inside = tokio::process::Command::from(inside)
        .stdin(std::process::Stdio::piped())
        .spawn()?;
    let _input = inside.stdin.take();
    loop {
        let (mut browser, socket) = tokio::select! {
            accepted = listener.accept() => (accepted?.0, socket.clone()),
            status = inside.wait() => anyhow::bail!("the demo ended: {}", status?),
        };
        tokio::spawn(async move {
            copy_bidirectional(&mut browser, &mut UnixStream::connect(socket).await?).await
        });
    }
}

async fn serve(port: u16, bridge: Option<PathBuf>) -> Result<()> {
    println!("Starting the agents on the scripted model…");
    let mut world = World::prepare().await;
    world.port = port;
    world.serve(&[]).await;
    let _machine = stage_the_rest(&world).await;
    stage(&world).await;
    for agent in PROTOCOL_AGENTS {
        world.session(agent).await;
    }
    println!(
        "{}\n\nOpen “Back off between retries” for its changes, and Settings for a rule and a second machine.\n\
         Try messages such as `run: date`, `write: a.txt`, `ask: choice` and `say: 20`.",
        world.cli(&["pair"]).await
    );
    println!(
        "For the command line, set BECKON_HOME={}. Ctrl+C ends the demo.",
        world.env["BECKON_HOME"]
    );
    let Some(bridge) = bridge else {
        return std::future::pending().await;
    };
    let listener = UnixListener::bind(bridge)?;
    let (input_ended, mut ended) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || input_ended.send(std::io::stdin().lines().count()));
    loop {
        let mut browser = tokio::select! {
            accepted = listener.accept() => accepted?.0,
            _ = &mut ended => return Ok(()),
        };
        tokio::spawn(async move {
            copy_bidirectional(
                &mut browser,
                &mut TcpStream::connect(("127.0.0.1", port)).await?,
            )
            .await
        });
    }
}
