//! Running the server, here or in the background.

use std::{
    fs::{self, File},
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use beckon_client::Client;
use beckon_server::{
    Server,
    config::{Config, Tls},
    home,
};
use beckon_web::ws_types::access::GetServer;
use tokio::signal::unix::{SignalKind, signal};

use crate::{access, args::Serve};

const LOG: &str = "server.log";
const START_PATIENCE: Duration = Duration::from_secs(30);

pub async fn serve(home: &Path, args: Serve) -> Result<()> {
    let ours =
        tracing_subscriber::filter::Targets::new().with_target("beckon", tracing::Level::INFO);
    // Otherwise a log on a full disk is a panic.
    let log = tracing_subscriber::fmt()
        .log_internal_errors(false)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal())
        .finish();
    tracing::subscriber::set_global_default(tracing_subscriber::layer::SubscriberExt::with(
        log, ours,
    ))?;
    let mut config = Config::load(home)?;
    config.listen = args.listen.or(config.listen);
    config.public_url = args.public_url.or(config.public_url);
    if let (Some(cert), Some(key)) = (args.tls_cert, args.tls_key) {
        config.tls = Some(Tls {
            cert: std::path::absolute(cert)?,
            key: std::path::absolute(key)?,
        });
    }
    let server = Server::start(home, config, beckon_app::web_app()).await?;
    println!("Beckon is listening on {}", server.address());
    // A pairing link is a secret, and output that is not a terminal is probably a log.
    if args.pair || io::stdout().is_terminal() {
        access::show(&server.app.pairing())?;
    } else {
        println!("Run `beckon pair` for a link that logs a browser in.");
    }
    tokio::select! {
        () = server.run() => Ok(()),
        stopped = stop_signal() => stopped,
    }
}

/// Returns on Ctrl+C, SIGTERM or SIGHUP.
pub async fn stop_signal() -> Result<()> {
    let [interrupt, terminate, hangup] = [
        SignalKind::interrupt(),
        SignalKind::terminate(),
        SignalKind::hangup(),
    ]
    .map(signal);
    let (mut interrupt, mut terminate, mut hangup) = (interrupt?, terminate?, hangup?);
    tokio::select! {
        _ = interrupt.recv() => Ok(()),
        _ = terminate.recv() => Ok(()),
        _ = hangup.recv() => Ok(()),
    }
}

/// A client of the local server, which must be running.
pub async fn running(home: &Path) -> Result<Client> {
    let client = Client::local(home);
    match client.call(&GetServer {}).await {
        Err(error) if error.is_not_running() => bail!("{error}: start it with `beckon serve`"),
        reply => Ok(reply.map(|_| client)?),
    }
}

/// A client of the local server, which is started in the background if need be.
pub async fn started(home: &Path) -> Result<Client> {
    let client = Client::local(home);
    if client.call(&GetServer {}).await.is_ok() {
        return Ok(client);
    }
    home::prepare(home)?;
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg("serve")
        .env("BECKON_HOME", home)
        .env_remove(beckon_agents::SESSION_VARIABLE)
        .current_dir(home);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(File::create(home.join(LOG))?)
        .process_group(0);
    let (mut child, began) = (
        command.spawn().context("cannot start the server")?,
        Instant::now(),
    );
    while client.call(&GetServer {}).await.is_err() {
        // Another command may have started one first.
        if (child.try_wait()?.is_some() && home::server_process(home).is_none())
            || began.elapsed() > START_PATIENCE
        {
            let said = fs::read_to_string(home.join(LOG))?;
            bail!(
                "the server did not start: {}",
                said.trim().trim_start_matches("beckon: ")
            );
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(client)
}
