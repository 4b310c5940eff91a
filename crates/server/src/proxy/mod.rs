//! A loopback proxy that holds an agent's network requests until someone allows them.

mod batch;
mod relay;
mod ruled;
mod stored;
mod upstream;

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use beckon_agents::Env;
use beckon_web::ws_types::{SessionId, Status};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::OnceCell};

use crate::{address::Address, hub::Hub, launches::Launches, store::Db};

pub use upstream::proxy_settings;

const MAX_DENIALS_LISTED: usize = 100;

/// A host and port that a request is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Target {
    host: String,
    port: u16,
}

/// What a headless run chose. Other sessions have a launch instead.
pub struct RunSettings {
    /// How long its requests wait. With `None`, they wait for the usual countdown.
    pub timeout: Option<Duration>,
    /// Its own proxy variables.
    pub env: Env,
}

struct Run {
    settings: RunSettings,
    /// A line for each different request that was refused.
    denied: Vec<String>,
}

/// It listens only once a session needs it.
#[derive(Clone)]
pub struct Proxy {
    hub: Hub,
    db: Db,
    address: Address,
    ports: OwnPorts,
    launches: Launches,
    runs: Arc<Mutex<HashMap<SessionId, Run>>>,
    port: Arc<OnceCell<u16>>,
    batches: batch::Batches,
    ruled: ruled::Ruled,
}

impl Proxy {
    /// A proxy that never forwards to `address` or to `ports`.
    pub fn new(hub: Hub, db: Db, address: Address, ports: OwnPorts, launches: Launches) -> Self {
        Self {
            hub,
            db,
            address,
            ports,
            launches,
            runs: Arc::default(),
            port: Arc::default(),
            batches: batch::Batches::default(),
            ruled: ruled::Ruled::default(),
        }
    }

    /// Applies a run's settings to its requests, until [`Proxy::remove_run`].
    pub fn add_run(&self, session: &SessionId, settings: RunSettings) {
        let run = Run {
            settings,
            denied: Vec::new(),
        };
        self.runs.lock().insert(session.clone(), run);
    }

    /// Forgets a run that is over, and gives a line for each of its requests that was refused.
    pub fn remove_run(&self, session: &SessionId) -> Vec<String> {
        let run = self.runs.lock().remove(session);
        run.map(|run| run.denied).unwrap_or_default()
    }

    fn note_denial(&self, session: &SessionId, request: String) {
        if let Some(run) = self.runs.lock().get_mut(session)
            && run.denied.len() < MAX_DENIALS_LISTED
            && !run.denied.contains(&request)
        {
            run.denied.push(request);
        }
    }

    fn timeout_of(&self, session: &SessionId) -> Option<Duration> {
        self.runs.lock().get(session)?.settings.timeout
    }

    /// The environment that chooses a session's upstream proxy.
    fn env_of(&self, session: &SessionId) -> Env {
        if let Some(run) = self.runs.lock().get(session) {
            return run.settings.env.clone();
        }
        let launch = self.launches.load(session).ok().flatten();
        launch.map(|launch| launch.env).unwrap_or_default()
    }

    /// The proxy's address, with new credentials for this session.
    pub async fn url_for(&self, session: &SessionId) -> Result<String> {
        let port = self.port.get_or_try_init(|| listen(self)).await?;
        Ok(format!(
            "http://{session}:{}@127.0.0.1:{port}",
            stored::create_login(&self.db, session)?
        ))
    }

    /// Listens again if a session from before a restart still uses it.
    pub async fn resume(&self) {
        let running = self
            .hub
            .sessions()
            .into_iter()
            .filter(|session| session.status != Status::Ended);
        if running
            .into_iter()
            .any(|session| stored::has_login(&self.db, &session.session_id))
            && let Err(error) = self.port.get_or_try_init(|| listen(self)).await
        {
            tracing::error!("{error:#}");
        }
    }
}

async fn listen(proxy: &Proxy) -> Result<u16> {
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, stored::saved_port(&proxy.db)))
        .await
    {
        Ok(listener) => listener,
        Err(error) => {
            tracing::warn!(
                "the proxy's port is taken, so sessions that were using it have no network: {error}"
            );
            TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
                .await
                .context("cannot start the proxy")?
        }
    };
    let port = listener.local_addr()?.port();
    stored::save_port(&proxy.db, port)?;
    proxy.ports.add(port);
    tokio::spawn(relay::serve(proxy.clone(), listener));
    Ok(port)
}

/// The ports that Beckon itself listens on.
#[derive(Clone, Default)]
pub struct OwnPorts(Arc<Mutex<Vec<u16>>>);

impl OwnPorts {
    pub fn add(&self, port: u16) {
        self.0.lock().push(port);
    }

    fn has(&self, port: u16) -> bool {
        self.0.lock().contains(&port)
    }

    fn includes(&self, address: SocketAddr) -> bool {
        let is_local = |ip: IpAddr| {
            ip.is_loopback()
                || ip.is_unspecified()
                || if_addrs::get_if_addrs()
                    .iter()
                    .flatten()
                    .any(|own| own.ip() == ip)
        };
        self.has(address.port()) && is_local(address.ip().to_canonical())
    }
}
