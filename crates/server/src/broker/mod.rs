//! Approvals for headless workers.
//!
//! A worker is the child of `beckon run` or `beckon mcp`, which holds a socket to `/run` for as long as the run lasts.
//! The run's grant is a URL at which the worker can ask, and it ends with that socket.

mod run;
mod tool;
mod wire;

use std::{collections::HashMap, net::Ipv4Addr, sync::Arc};

use anyhow::{Context, Result};
use beckon_web::ws_types::SessionId;
use parking_lot::Mutex;
use tokio::{
    net::TcpListener,
    sync::{OnceCell, mpsc},
};
use tokio_util::sync::CancellationToken;

use crate::{
    hub::Hub,
    proxy::{OwnPorts, Proxy},
};

pub use crate::proxy::proxy_settings;
pub use tool::mcp;
pub use wire::*;

#[derive(Clone)]
struct Grant {
    session: SessionId,
    start: Arc<Start>,
    runner: mpsc::UnboundedSender<ToRunner>,
    revoked: CancellationToken,
}

/// It listens only once a run needs it.
#[derive(Clone)]
pub struct Broker {
    hub: Hub,
    proxy: Proxy,
    ports: OwnPorts,
    port: Arc<OnceCell<u16>>,
    /// By token.
    grants: Arc<Mutex<HashMap<String, Grant>>>,
}

impl Broker {
    /// A broker with no runs.
    pub(crate) fn new(hub: Hub, proxy: Proxy, ports: OwnPorts) -> Self {
        Self {
            hub,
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
