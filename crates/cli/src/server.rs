//! Running the server, here or in the background.

use std::{
    fs,
    io::{self, IsTerminal},
    path::Path,
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, bail};
use beckon_agents::enclosing::without_enclosing_session;
use beckon_client::Client;
use beckon_server::{
    Server,
    config::{Config, Tls},
    home, orphans,
    system::{self, own_env},
    way_in::tunnel,
};
use beckon_web::ws_types::access::GetServer;
use process_wrap::tokio::{CommandWrap, ProcessSession};
use tokio::{
    process::Command,
    signal::unix::{SignalKind, signal},
    time::{Instant, sleep, timeout},
};

use crate::{args::Serve, logging, qr, service::Service};

const START_TIMEOUT: Duration = Duration::from_secs(30);
/// A service that has not claimed the data folder by now is not going to.
const SERVICE_TIMEOUT: Duration = Duration::from_secs(5);
const RETRY: Duration = Duration::from_millis(10);

/// `serve`: runs until a signal, or until the data folder is lost.
pub async fn serve(home: &Path, args: Serve) -> Result<()> {
    let config = configure(home, &args)?;
    home::prepare(home)?;
    logging::start(home, config.log_level)?;
    system::raise_open_file_limit();
    let server = Server::start(home, config, beckon_app::web_app()).await?;
    println!("Beckon is listening on {}", server.address());
    tracing::info!(
        version = env!("CARGO_PKG_VERSION"),
        process = std::process::id(),
        "the server has started"
    );
    // A pairing link is a secret, and output that is not a terminal is probably a log.
    if args.pair || io::stdout().is_terminal() {
        qr::show(&server.app.pairing())?;
    } else {
        println!("Run `beckon pair` for a link that logs a browser in.");
    }
    tokio::select! {
        () = server.run() => Ok(()),
        loss = home::lost(home) => Err(loss),
        stopped = stop_signal() => {
            tracing::info!("the server was told to stop");
            // SIGTERM may be a restart, across which a tunnel keeps its address.
            if stopped? != SignalKind::terminate() {
                tunnel::end(home);
            }
            Ok(())
        }
    }
}

/// The data folder's settings, with the flags over them.
pub fn configure(home: &Path, args: &Serve) -> Result<Config> {
    let mut config = Config::load(home)?;
    config.listen = args.listen.or(config.listen);
    config.public_url = args.public_url.clone().or(config.public_url);
    if let (Some(cert), Some(key)) = (&args.tls_cert, &args.tls_key) {
        config.tls = Some(Tls {
            cert: std::path::absolute(cert)?,
            key: std::path::absolute(key)?,
        });
    }
    Ok(config)
}

/// Returns on Ctrl+C, SIGTERM or SIGHUP, and says which.
pub async fn stop_signal() -> Result<SignalKind> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    tokio::select! {
        _ = interrupt.recv() => Ok(SignalKind::interrupt()),
        _ = terminate.recv() => Ok(SignalKind::terminate()),
        _ = hangup.recv() => Ok(SignalKind::hangup()),
    }
}

/// A client of the local server, which must be running.
pub async fn running(home: &Path) -> Result<Client> {
    let client = Client::local(home);
    match client.call(&GetServer {}).await {
        Ok(_) => Ok(client),
        Err(error) if error.is_not_running() => {
            let agents = match orphans::running_agents(home).len() {
                0 => String::new(),
                1 => ". An agent still runs, and the server will pick it up".into(),
                count => format!(". {count} agents still run, and the server will pick them up"),
            };
            let cause = if home.exists() || agents.is_empty() {
                error.to_string()
            } else {
                format!("{error}, and its data folder was deleted")
            };
            bail!("{cause}: start it with `beckon serve`{agents}")
        }
        Err(error) => Err(error.into()),
    }
}

/// A client of the local server, which is started if need be: as the service, if that is installed.
pub async fn started(home: &Path) -> Result<Client> {
    let client = Client::local(home);
    if client.call(&GetServer {}).await.is_err() && !start_service(home).await {
        start_in_background(home, &Serve::default(), own_env()).await?;
    }
    Ok(client)
}

/// Starts this data folder's service, and says whether a server then answers.
pub async fn start_service(home: &Path) -> bool {
    if Service::of(home).is_none_or(|service| service.start().is_err()) {
        return false;
    }
    let began = Instant::now();
    while !answers(home).await {
        let limit = match home::server_process(home) {
            Some(_) => START_TIMEOUT,
            None => SERVICE_TIMEOUT,
        };
        if began.elapsed() > limit {
            return false;
        }
        sleep(RETRY).await;
    }
    true
}

/// Starts a server that outlives this terminal, and waits until it answers.
pub async fn start_in_background(home: &Path, args: &Serve, env: beckon_agents::Env) -> Result<()> {
    home::prepare(home)?;
    let log = logging::open(home)?;
    let logged_before = log.metadata()?.len();
    let mut command = Command::new(std::env::current_exe()?);
    command
        .arg("serve")
        .args(args.flags())
        .env_clear()
        .envs(without_enclosing_session(env))
        .env("BECKON_HOME", home)
        .current_dir(home)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(log);
    let spawned = CommandWrap::from(command).wrap(ProcessSession).spawn();
    let mut child = spawned.context("cannot start the server")?;
    let began = Instant::now();
    while !answers(home).await {
        // Another command may have started one first.
        let has_failed = child.try_wait()?.is_some() && home::server_process(home).is_none();
        if has_failed || began.elapsed() > START_TIMEOUT {
            bail!(
                "the server did not start: {}",
                failure_in_log(home, logged_before)
            );
        }
        sleep(RETRY).await;
    }
    Ok(())
}

async fn answers(home: &Path) -> bool {
    let reply = timeout(START_TIMEOUT, Client::local(home).call(&GetServer {})).await;
    matches!(reply, Ok(Ok(_)))
}

/// The error that a server wrote on its way out, after this place in the log.
fn failure_in_log(home: &Path, start: u64) -> String {
    let path = logging::path(home);
    let log = fs::read(&path).unwrap_or_default();
    let said = String::from_utf8_lossy(log.get(start as usize..).unwrap_or(&log));
    match said.split_once("beckon: ") {
        Some((_, error)) => error.trim().to_owned(),
        None => format!("see {}", path.display()),
    }
}
