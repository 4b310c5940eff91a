//! The real agents on the scripted model, for someone with no account.
//!
//! On Linux it all runs in a network namespace, and a Unix socket carries the browser's connections into it.

use std::{path::PathBuf, process::Command};

use anyhow::{Context, Result};
use beckon_testkit::{AGENTS, PROTOCOL_AGENTS, Session, World};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream, UnixListener, UnixStream},
    signal::unix::{SignalKind, signal},
};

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
    stage(&world).await;
    for agent in PROTOCOL_AGENTS {
        world.session(agent).await;
    }
    println!(
        "{}\n\nTry messages such as `run: date`, `write: a.txt`, `ask: choice` and `say: 20`.",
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
