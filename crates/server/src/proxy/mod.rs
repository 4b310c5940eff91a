//! A loopback proxy that holds an agent's network requests until someone allows them.

mod batch;
mod relay;
mod rules;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Context, Result};
use beckon_web::ws_types::{
    SessionId, Status,
    network::{ListRules, RemoveRule},
};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::OnceCell};

use crate::{api::Api, app::App};

pub fn routes(api: Api) -> Api {
    api.call(|app: App, _, _: ListRules| async move { rules::list(&app.db) })
        .call(|app: App, _, it: RemoveRule| async move { rules::remove(&app.db, it.id) })
}

/// A host and port that a request is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Target {
    host: String,
    port: u16,
}

/// It listens only once a session needs it.
#[derive(Clone, Default)]
pub struct Proxy {
    port: Arc<OnceCell<u16>>,
    batches: batch::Batches,
}

impl Proxy {
    /// The proxy's address, with new credentials for this session.
    pub async fn url_for(&self, app: &App, session: &SessionId) -> Result<String> {
        let port = self.port.get_or_try_init(|| listen(app)).await?;
        Ok(format!(
            "http://{session}:{}@127.0.0.1:{port}",
            rules::create_login(&app.db, session)?
        ))
    }

    /// Listens again if a session from before a restart still uses it.
    pub async fn resume(&self, app: &App) {
        let running = app
            .hub
            .sessions()
            .into_iter()
            .filter(|session| session.status != Status::Ended);
        if running
            .into_iter()
            .any(|session| rules::has_login(&app.db, &session.session_id))
            && let Err(error) = self.port.get_or_try_init(|| listen(app)).await
        {
            tracing::error!("{error:#}");
        }
    }
}

async fn listen(app: &App) -> Result<u16> {
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, rules::saved_port(&app.db))).await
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
    rules::save_port(&app.db, port)?;
    app.ports.add(port);
    tokio::spawn(relay::serve(app.clone(), listener));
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
