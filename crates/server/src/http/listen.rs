//! The two listeners: a Unix socket for the command line, and TCP for everyone else.

use std::{
    fs, io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use axum::{Extension, Router};
use beckon_web::ws_types::SOCKET_NAME;
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream, UnixListener},
    time::timeout,
};
use tokio_rustls::TlsAcceptor;
use tower_layer::Layer;
use url::Url;

use super::places::{Places, TakenPlace};
use crate::{
    address::lan_address,
    app::App,
    config::{Config, DEFAULT_LISTEN, Tls},
};

/// How long a connection may take over its TLS handshake, or over a request's headers.
const HEAD_TIMEOUT: Duration = Duration::from_secs(30);

const MAX_HEADER_BYTES: usize = 64 << 10;

/// Where a connection came from.
#[derive(Clone)]
pub enum Peer {
    /// The socket in the data folder, which only the user can reach.
    Local,
    Network {
        reached_at: IpAddr,
        ticket: Arc<TakenPlace>,
    },
}

/// A server's listening sockets.
pub struct Listeners {
    network: TcpListener,
    bound: SocketAddr,
    tls: Option<TlsAcceptor>,
    local: UnixListener,
    socket_path: PathBuf,
}

impl Listeners {
    /// The data folder must be claimed, since a socket left in it is replaced.
    pub async fn bind(home: &Path, config: &Config) -> Result<Self> {
        let tls = config
            .tls
            .as_ref()
            .map(|files| tls_acceptor(home, files))
            .transpose()?;
        let address = config.listen.map_or(DEFAULT_LISTEN, |listen| listen.0);
        let network = TcpListener::bind(address).await.with_context(|| {
            format!("cannot listen on {address} (choose another with --listen)")
        })?;
        let socket_path = home.join(SOCKET_NAME);
        let _ = fs::remove_file(&socket_path);
        let local = UnixListener::bind(&socket_path)
            .with_context(|| format!("cannot listen on {}", socket_path.display()))?;
        Ok(Self {
            bound: network.local_addr()?,
            network,
            tls,
            local,
            socket_path,
        })
    }

    pub fn port(&self) -> u16 {
        self.bound.port()
    }

    pub fn address(&self) -> String {
        self.url_of(self.bound)
    }

    /// The address to give a browser. A listener on every interface is reached by this machine's LAN address.
    pub fn reachable_url(&self) -> Result<Url> {
        let mut address = self.bound;
        if address.ip().is_unspecified() {
            address.set_ip(lan_address().unwrap_or(Ipv4Addr::LOCALHOST.into()));
        }
        Ok(self.url_of(address).parse()?)
    }

    fn url_of(&self, address: SocketAddr) -> String {
        format!(
            "{}://{address}",
            if self.tls.is_some() { "https" } else { "http" }
        )
    }

    /// Serves until the future is dropped.
    pub async fn serve(&self, app: App) {
        let places = Places::new(app.config.max_connections.get().into());
        let mut lan = app.way_in.lan_listener();
        let router = super::router(app);
        let serve_network = |(stream, _)| {
            // Here, so that places go to connections in the order in which they came.
            let ticket = places.admit();
            let evicted = ticket.evicted.clone();
            let serve = serve_network(stream, self.tls.clone(), ticket, router.clone());
            tokio::spawn(evicted.run_until_cancelled_owned(serve));
        };
        loop {
            let second = lan.borrow_and_update().clone();
            let accepted = tokio::select! {
                local = self.local.accept() => local.map(|(stream, _)| {
                    tokio::spawn(serve_http(stream, Peer::Local, router.clone()));
                }),
                network = self.network.accept() => network.map(serve_network),
                Some(network) = async { Some(second?.accept().await) } => network.map(serve_network),
                _ = lan.changed() => Ok(()),
            };
            if let Err(error) = accepted {
                // Out of file descriptors, most likely: trying again at once would spin.
                tracing::warn!("cannot accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

impl Drop for Listeners {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.socket_path);
    }
}

async fn serve_network(
    stream: TcpStream,
    tls: Option<TlsAcceptor>,
    ticket: TakenPlace,
    router: Router,
) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let peer = Peer::Network {
        reached_at: stream.local_addr()?.ip(),
        ticket: Arc::new(ticket),
    };
    match tls {
        Some(tls) => {
            serve_http(
                timeout(HEAD_TIMEOUT, tls.accept(stream)).await??,
                peer,
                router,
            )
            .await
        }
        None => serve_http(stream, peer, router).await,
    }
    Ok(())
}

async fn serve_http(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    peer: Peer,
    router: Router,
) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIMEOUT)
        .max_buf_size(MAX_HEADER_BYTES)
        .serve_connection(
            TokioIo::new(stream),
            TowerToHyperService::new(Extension(peer).layer(router)),
        )
        .with_upgrades();
    if let Err(error) = connection.await {
        tracing::debug!("a connection failed: {error}");
    }
}

fn tls_acceptor(home: &Path, files: &Tls) -> Result<TlsAcceptor> {
    let cert = home.join(&files.cert);
    let key = home.join(&files.key);
    let chain: Vec<_> = CertificateDer::pem_file_iter(&cert)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read the certificate {}", cert.display()))?;
    ensure!(
        !chain.is_empty(),
        "{} holds no PEM certificate",
        cert.display()
    );
    let secret = PrivateKeyDer::from_pem_file(&key)
        .with_context(|| format!("cannot read the private key {}", key.display()))?;
    let provider =
        rustls::crypto::CryptoProvider::get_default().context("no TLS provider is installed")?;
    let config = rustls::ServerConfig::builder_with_provider(provider.clone())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, secret)
        .with_context(|| format!("cannot use {} with {}", cert.display(), key.display()))?;
    Ok(Arc::new(config).into())
}
