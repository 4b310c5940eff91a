//! Approvals for headless workers.
//!
//! A worker is the child of `beckon run` or `beckon mcp`, which holds a socket to `/run` for as long as the run lasts.
//! The run's grant ends with that socket. A worker asks under it, through the socket or at a URL of its own.

mod grant;
mod run;
mod tool;

use std::{collections::HashMap, net::Ipv4Addr, sync::Arc};

use anyhow::{Context, Result};
use beckon_web::ws_types::SessionId;
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::OnceCell};

use self::grant::Grant;
use crate::{
    config::Config,
    hub::Hub,
    proxy::{OwnPorts, Proxy},
};

pub use crate::proxy::proxy_settings;
pub use beckon_agents::headless::wire::*;
pub use tool::mcp;

/// It listens only once a run needs it.
#[derive(Clone)]
pub struct Broker {
    hub: Hub,
    config: Arc<Config>,
    proxy: Proxy,
    ports: OwnPorts,
    port: Arc<OnceCell<u16>>,
    /// By token.
    grants: Arc<Mutex<HashMap<String, Grant>>>,
}

impl Broker {
    /// A broker with no runs.
    pub(crate) fn new(hub: Hub, config: Arc<Config>, proxy: Proxy, ports: OwnPorts) -> Self {
        Self {
            hub,
            config,
            proxy,
            ports,
            port: Arc::default(),
            grants: Arc::default(),
        }
    }

    /// A new grant's URL.
    async fn grant(&self, grant: Grant) -> Result<String> {
        let port = self.port.get_or_try_init(|| listen(self)).await?;
        let token = format!(
            "{:032x}{:032x}",
            rand::random::<u128>(),
            rand::random::<u128>()
        );
        self.grants.lock().insert(token.clone(), grant);
        Ok(format!("http://127.0.0.1:{port}/{token}"))
    }

    fn revoke(&self, session: &SessionId) {
        self.grants
            .lock()
            .extract_if(|_, grant| grant.session == *session)
            .for_each(|(_, grant)| grant.revoked.cancel());
    }
}

async fn listen(broker: &Broker) -> Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
        .await
        .context("cannot start the approval broker")?;
    let port = listener.local_addr()?.port();
    broker.ports.add(port);
    tokio::spawn(
        axum::serve(
            listener,
            axum::Router::new().fallback_service(tool::service(broker.clone())),
        )
        .into_future(),
    );
    Ok(port)
}
