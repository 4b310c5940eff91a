//! A loopback proxy that holds an agent's network requests until someone allows them.

mod batch;
mod relay;
mod rules;

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use beckon_web::ws_types::{
    SessionId, Status,
    network::{ListRules, RemoveRule, Rule},
};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::OnceCell};
use url::Url;

use crate::{
    api::Api,
    hub::Hub,
    logins::{Caller, Right},
    store::Db,
};

/// The calls for the rules that Always Allow has made.
pub fn routes() -> Api<Db> {
    Api::new()
        .call(Right::View, list_rules)
        .call(Right::Full, remove_rule)
}

async fn list_rules(db: Db, _: Caller, _: ListRules) -> Result<Vec<Rule>> {
    rules::list(&db)
}

async fn remove_rule(db: Db, _: Caller, request: RemoveRule) -> Result<()> {
    rules::remove(&db, request.id)
}

/// A host and port that a request is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Target {
    host: String,
    port: u16,
}

/// It listens only once a session needs it.
#[derive(Clone)]
pub struct Proxy {
    hub: Hub,
    db: Db,
    public_url: Arc<Url>,
    ports: OwnPorts,
    /// How long a session's requests wait, where it chose.
    timeouts: Arc<Mutex<HashMap<SessionId, Duration>>>,
    port: Arc<OnceCell<u16>>,
    batches: batch::Batches,
}

impl Proxy {
    /// A proxy that never forwards to `public_url` or to `ports`.
    pub fn new(hub: Hub, db: Db, public_url: Arc<Url>, ports: OwnPorts) -> Self {
        Self {
            hub,
            db,
            public_url,
            ports,
            timeouts: Arc::default(),
            port: Arc::default(),
            batches: batch::Batches::default(),
        }
    }

    /// Sets how long a session's requests wait. With `None`, they wait for the usual countdown.
    pub fn set_timeout(&self, session: &SessionId, timeout: Option<Duration>) {
        let mut timeouts = self.timeouts.lock();
        match timeout {
            Some(timeout) => timeouts.insert(session.clone(), timeout),
            None => timeouts.remove(session),
        };
    }

    fn timeout_of(&self, session: &SessionId) -> Option<Duration> {
        self.timeouts.lock().get(session).copied()
    }

    /// The proxy's address, with new credentials for this session.
    pub async fn url_for(&self, session: &SessionId) -> Result<String> {
        let port = self.port.get_or_try_init(|| listen(self)).await?;
        Ok(format!(
            "http://{session}:{}@127.0.0.1:{port}",
            rules::create_login(&self.db, session)?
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
            .any(|session| rules::has_login(&self.db, &session.session_id))
            && let Err(error) = self.port.get_or_try_init(|| listen(self)).await
        {
            tracing::error!("{error:#}");
        }
    }
}

async fn listen(proxy: &Proxy) -> Result<u16> {
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, rules::saved_port(&proxy.db)))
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
    rules::save_port(&proxy.db, port)?;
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

    fn includes(&self, address: SocketAddr) -> bool {
        let is_local = |ip: IpAddr| {
            ip.is_loopback()
                || ip.is_unspecified()
                || if_addrs::get_if_addrs()
                    .iter()
                    .flatten()
                    .any(|own| own.ip() == ip)
        };
        self.0.lock().contains(&address.port()) && is_local(address.ip().to_canonical())
    }
}
