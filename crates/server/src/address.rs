//! Where browsers find the app. It changes when a way in opens or closes.

use std::{net::IpAddr, sync::Arc};

use parking_lot::RwLock;
use url::{Host, Url};

/// The server's public address.
#[derive(Clone)]
pub struct Address {
    /// From `public_url`, or from where the server listens.
    configured: Arc<Url>,
    /// That of the open way in.
    opened: Arc<RwLock<Option<Url>>>,
}

impl Address {
    /// An address whose path ends in a slash.
    pub fn new(configured: Url) -> Self {
        Self {
            configured: Arc::new(configured),
            opened: Arc::default(),
        }
    }

    /// The address as it is now.
    pub fn url(&self) -> Url {
        let opened = self.opened.read().clone();
        opened.unwrap_or_else(|| Url::clone(&self.configured))
    }

    /// The address without a way in.
    pub fn configured(&self) -> &Url {
        &self.configured
    }

    /// Puts the address of a way in before the configured one, or takes it away.
    pub fn set_opened(&self, url: Option<Url>) {
        *self.opened.write() = url;
    }
}

/// Whether only this machine can open an address.
pub fn is_only_local(url: &Url) -> bool {
    match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        Some(Host::Ipv4(ip)) => ip.is_loopback(),
        Some(Host::Ipv6(ip)) => ip.is_loopback(),
        None => true,
    }
}

/// This machine's address in the local network. Those of containers and VPNs come last.
pub fn lan_address() -> Option<IpAddr> {
    const VIRTUAL: [&str; 7] = ["br-", "docker", "tailscale", "tun", "utun", "virbr", "wg"];
    let mut interfaces = if_addrs::get_if_addrs().ok()?;
    interfaces.retain(|it| it.is_oper_up() && it.ip().is_ipv4() && !it.is_loopback());
    let is_virtual = |name: &str| VIRTUAL.iter().any(|start| name.starts_with(start));
    let best = interfaces.iter().min_by_key(|it| is_virtual(&it.name))?;
    Some(best.ip())
}
