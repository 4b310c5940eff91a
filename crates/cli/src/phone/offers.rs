//! The ways in that this machine has, and what each exposes.

use anyhow::{Context, Error, Result};
use beckon_server::address::lan_address;
use beckon_web::ws_types::phone::{WayIn, WayInState};

use super::tailscale::{self, ServeRoute};
use crate::args::Via;

/// A way in that could be opened now.
pub enum Offer {
    Tailscale(ServeRoute),
    Tunnel { program: String },
    Lan { address: String },
}

/// Each way, the best first, or why it cannot be had. `origin` is where a proxy reaches the server.
pub async fn find(origin: &str) -> Vec<(Via, Result<Offer>)> {
    let cloudflared = which::which("cloudflared").ok().context(
        "install cloudflared (https://developers.cloudflare.com/cloudflare-one/connections/connect-networks/downloads/)",
    );
    let tunnel = cloudflared.map(|program| Offer::Tunnel {
        program: program.display().to_string(),
    });
    let address = lan_address().context("this machine is in no network");
    let lan = address.map(|address| Offer::Lan {
        address: address.to_string(),
    });
    vec![
        (
            Via::Tailscale,
            tailscale::plan(origin).await.map(Offer::Tailscale),
        ),
        (Via::Tunnel, tunnel),
        (Via::Lan, lan),
    ]
}

/// What a way exposes, and what it lacks here.
pub fn describe(via: Via, lack: Option<&Error>) -> String {
    let exposure = match via {
        Via::Tailscale => "Tailscale: HTTPS that only the devices of your tailnet can reach.",
        Via::Tunnel => {
            "A tunnel: HTTPS that anyone on the internet can reach, though not use without a login. Cloudflare \
             can read the traffic, and the address changes when the tunnel restarts."
        }
        Via::Lan => {
            "The local network: plain HTTP, so anyone in it can read the traffic and take the login. \
             It has no notifications."
        }
    };
    match lack {
        Some(lack) => format!("{exposure}\n  Not available: {lack:#}."),
        None => exposure.into(),
    }
}

/// Which kind a saved way is.
pub fn via_of(way: &WayIn) -> Via {
    match way {
        WayIn::Tailscale { .. } => Via::Tailscale,
        WayIn::Tunnel { .. } => Via::Tunnel,
        WayIn::Lan { .. } => Via::Lan,
    }
}

impl Offer {
    /// Which kind it is.
    pub fn via(&self) -> Via {
        match self {
            Self::Tailscale(_) => Via::Tailscale,
            Self::Tunnel { .. } => Via::Tunnel,
            Self::Lan { .. } => Via::Lan,
        }
    }

    /// What the user must agree to, if strangers could reach it.
    pub fn question(&self) -> Option<String> {
        match self {
            Self::Tailscale(_) => None,
            Self::Tunnel { .. } => Some("Open a tunnel to the internet?".into()),
            Self::Lan { address } => Some(format!(
                "Open plain HTTP on {address} to the local network?"
            )),
        }
    }

    /// Whether it exposes no more than a way that the user has agreed to.
    pub fn is_as_open_as(&self, agreed: &WayIn) -> bool {
        match (self, agreed) {
            (Self::Lan { address }, WayIn::Lan { address: agreed }) => address == agreed,
            _ => self.via() == via_of(agreed),
        }
    }

    /// Does the part that is not the server's.
    pub async fn prepare(self, state: &WayInState) -> Result<WayIn> {
        Ok(match self {
            Self::Tailscale(route) => {
                let was_own = matches!(&state.way, Some(WayIn::Tailscale { url, is_own: true }) if *url == route.url);
                tailscale::add_route(&route, &state.origin).await?;
                WayIn::Tailscale {
                    is_own: was_own || !route.exists,
                    url: route.url,
                }
            }
            Self::Tunnel { program } => WayIn::Tunnel { program },
            Self::Lan { address } => WayIn::Lan { address },
        })
    }
}
