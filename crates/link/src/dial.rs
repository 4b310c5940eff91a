//! How a machine reaches its home.

use std::{fmt, str::FromStr, time::Duration};

use anyhow::{Context, Error, Result, bail};
use futures_util::{StreamExt, stream::FuturesUnordered};
use tokio::{
    sync::OnceCell,
    time::{interval, timeout},
};
use url::Url;

use crate::{
    ToHome,
    frames::{FromHome, Greeting, Welcome},
    handshake::{self, Keys, Reached},
    nats, websocket,
};

/// An attempt that was made while the way was cut may hang, so another begins beside it after this long.
const NEXT_ATTEMPT: Duration = Duration::from_secs(2);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(15);

/// Where a home is found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HomeAddress {
    /// At its own address, which ends in a slash.
    Direct(Url),
    /// Through any of these NATS servers.
    Nats(Vec<String>),
}

impl fmt::Display for HomeAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Direct(url) => url.fmt(f),
            Self::Nats(servers) => servers.join(",").fmt(f),
        }
    }
}

impl FromStr for HomeAddress {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let first = text.split(',').next().unwrap_or_default();
        let url = Url::parse(first).with_context(|| format!("{first:?} is not an address"))?;
        match url.scheme() {
            "http" | "https" => Ok(Self::Direct(text.parse()?)),
            "nats" | "tls" => Ok(Self::Nats(text.split(',').map(Into::into).collect())),
            other => bail!("a home is not reached by {other}://"),
        }
    }
}

/// Makes links to one home.
pub struct Dialler {
    route: HomeAddress,
    home_key: String,
    own_keys: Keys,
    fleet: nats::FleetSettings,
    /// It finds another server by itself, so it is kept.
    cluster: OnceCell<nats::Cluster>,
}

impl Dialler {
    /// `fleet` has this machine's credentials for NATS. Its servers, if it names any, stand for those of the route.
    pub fn new(
        route: HomeAddress,
        home_key: String,
        own_keys: Keys,
        fleet: nats::FleetSettings,
    ) -> Self {
        Self {
            route,
            home_key,
            own_keys,
            fleet,
            cluster: OnceCell::new(),
        }
    }

    /// Makes a link. The home's own refusal is a [`crate::Refused`].
    pub async fn dial(&self, greeting: &Greeting) -> Result<(ToHome, Welcome)> {
        let reached = self.reach_by_any_attempt().await;
        let reached = reached.with_context(|| format!("cannot reach {}", self.route))?;
        let mut link = reached.greet(greeting).await?;
        let welcome = link.welcome().await?;
        Ok((link, welcome))
    }

    async fn reach_by_any_attempt(&self) -> Result<Reached> {
        let mut attempts = FuturesUnordered::new();
        let mut ticks = interval(NEXT_ATTEMPT);
        loop {
            tokio::select! {
                _ = ticks.tick() => attempts.push(timeout(ATTEMPT_TIMEOUT, self.reach())),
                Some(first) = attempts.next() => return first.context("the home does not answer")?,
            }
        }
    }

    async fn reach(&self) -> Result<Reached> {
        let pipe = match &self.route {
            HomeAddress::Direct(url) => websocket::dial(url).await?,
            HomeAddress::Nats(servers) => {
                let connect = || nats::Cluster::connect(&self.fleet, servers);
                let cluster = self.cluster.get_or_try_init(connect).await?;
                cluster.dial(&self.home_key).await?
            }
        };
        handshake::reach(pipe, &self.own_keys, &self.home_key).await
    }
}

impl ToHome {
    /// Reads the home's first frame. Its refusal is a [`crate::Refused`].
    pub async fn welcome(&mut self) -> Result<Welcome> {
        match self.receiver.next().await? {
            FromHome::Welcome(welcome) => Ok(welcome),
            FromHome::Refused(refused) => bail!(refused),
            _ => bail!("the home did not say whether this machine is welcome"),
        }
    }
}
