//! Pipes through a NATS cluster, which both ends dial.
//!
//! A machine picks a random name for each pipe. It sends its first packet to `beckon.HOME.up.open.PIPE` and the rest
//! to `beckon.HOME.up.more.PIPE`, and the home sends to `beckon.HOME.down.PIPE`. An empty message closes the pipe.
//! NATS may drop messages, as when a server dies. The link then ends, and a new one is made.

use std::{collections::HashMap, future::ready, path::PathBuf, time::Duration};

use anyhow::{Context, Error, Result, ensure};
use async_nats::{Client, ConnectOptions, Subscriber};
use bytes::Bytes;
use futures_util::{Stream, StreamExt, sink, stream};
use serde::{Deserialize, Deserializer, de};
use tokio::sync::mpsc;
use url::Url;

use crate::{
    Pipe,
    chunks::{LEAST_COST, WINDOW},
    pipe::MAX_PACKET_BYTES,
};

/// A link's handshake needs this much room in one message.
const LEAST_PAYLOAD_BYTES: usize = 512;
/// A pipe that has this many unread packets has ignored its window, and is closed.
const MAX_UNREAD_PACKETS: usize = 2 * (WINDOW / LEAST_COST) as usize;
/// A server that has died in silence is found out after two of these.
const PING_INTERVAL: Duration = Duration::from_secs(2);
const RECONNECT_DELAY: Duration = Duration::from_millis(250);
/// How much of the home's key is in a subject.
const HOME_CHARS: usize = 16;

/// `[fleet]` in `config.toml`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FleetSettings {
    /// The cluster's servers, as `nats://HOST:PORT`, or `tls://HOST:PORT` to insist on TLS.
    #[serde(deserialize_with = "servers")]
    pub nats: Vec<String>,
    /// A `.creds` file.
    pub credentials: Option<PathBuf>,
    pub user: Option<String>,
    pub password: Option<String>,
    pub token: Option<String>,
    /// The PEM certificates to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// This end's PEM certificate, for a cluster that asks for one.
    pub cert: Option<PathBuf>,
    /// That certificate's private key.
    pub key: Option<PathBuf>,
}

fn servers<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    let servers = Vec::<String>::deserialize(deserializer)?;
    let checked = servers
        .iter()
        .map(|it| checked_server(it).map_err(de::Error::custom));
    checked.collect()
}

fn checked_server(text: &str) -> Result<String> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "nats" | "tls") && url.has_host());
    let url = url.context("a NATS server is written as nats://HOST:PORT or tls://HOST:PORT")?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "invitations repeat this address, so it takes no credentials: set user and password under [fleet]"
    );
    Ok(url.into())
}

impl FleetSettings {
    async fn options(&self) -> Result<ConnectOptions> {
        let delay = |attempts| match attempts {
            0 | 1 => Duration::ZERO,
            _ => RECONNECT_DELAY,
        };
        let mut options = ConnectOptions::new()
            .name("beckon")
            .ping_interval(PING_INTERVAL)
            .reconnect_delay_callback(delay);
        if let Some(file) = &self.credentials {
            let read = options.credentials_file(file).await;
            options = read.with_context(|| format!("cannot use {}", file.display()))?;
        }
        if let Some(user) = self.user.clone() {
            options = options.user_and_password(user, self.password.clone().unwrap_or_default());
        }
        if let Some(token) = self.token.clone() {
            options = options.token(token);
        }
        if let Some(ca) = self.ca.clone() {
            options = options.add_root_certificates(ca).require_tls(true);
        }
        if let Some(cert) = self.cert.clone() {
            let key = self.key.clone().context("[fleet] has cert, but no key")?;
            options = options.add_client_certificate(cert, key).require_tls(true);
        }
        Ok(options)
    }
}

/// A connection to a cluster, which moves to another server when its own dies.
pub struct Cluster(Client);

impl Cluster {
    /// Connects to the servers in `settings`, or if it has none to `otherwise`.
    pub async fn connect(settings: &FleetSettings, otherwise: &[String]) -> Result<Self> {
        let servers = match settings.nats.is_empty() {
            true => otherwise,
            false => &settings.nats,
        };
        let connected = settings.options().await?.connect(servers).await;
        let client = connected.context("cannot connect to NATS (see [fleet] in config.toml)")?;
        ensure!(
            client.max_payload() >= LEAST_PAYLOAD_BYTES,
            "the cluster's max_payload must be at least {LEAST_PAYLOAD_BYTES}"
        );
        Ok(Self(client))
    }

    /// A new pipe to the home that has this key.
    pub async fn dial(&self, home_key: &str) -> Result<Pipe> {
        let root = root_of(home_key);
        let name = format!("{:032x}", rand::random::<u128>());
        let messages = self.0.subscribe(format!("{root}.down.{name}")).await?;
        let outlet = Outlet {
            client: self.0.clone(),
            opening: Some(format!("{root}.up.open.{name}")),
            subject: format!("{root}.up.more.{name}"),
        };
        Ok(outlet.into_pipe(messages.map(|message| message.payload)))
    }

    /// Takes the pipes that machines open to the home that has this key.
    pub async fn listen(self, home_key: &str) -> Result<Listener> {
        let root = root_of(home_key);
        Ok(Listener {
            messages: self.0.subscribe(format!("{root}.up.*.*")).await?,
            client: self.0,
            root,
            pipes: HashMap::new(),
        })
    }
}

fn root_of(home_key: &str) -> String {
    format!("beckon.{home_key:.HOME_CHARS$}")
}

/// Where one pipe's packets go. Dropping it tells the other end.
struct Outlet {
    client: Client,
    /// The subject of the first packet, if that differs and has yet to go.
    opening: Option<String>,
    subject: String,
}

impl Outlet {
    fn into_pipe(self, incoming: impl Stream<Item = Bytes> + Send + 'static) -> Pipe {
        let max_packet = self.client.max_payload().min(MAX_PACKET_BYTES);
        let outgoing = sink::unfold(self, async |mut outlet, packet: Bytes| {
            let subject = outlet.opening.take().unwrap_or(outlet.subject.clone());
            outlet.client.publish(subject, packet).await?;
            Ok::<_, Error>(outlet)
        });
        let incoming = incoming.take_while(|packet| ready(!packet.is_empty()));
        Pipe {
            max_packet,
            ..Pipe::new(outgoing, incoming)
        }
    }
}

impl Drop for Outlet {
    fn drop(&mut self) {
        let client = self.client.clone();
        let subject = std::mem::take(&mut self.subject);
        tokio::spawn(async move { client.publish(subject, Bytes::new()).await });
    }
}

/// The home's one subscription, from which each pipe gets its packets.
pub struct Listener {
    client: Client,
    messages: Subscriber,
    root: String,
    pipes: HashMap<String, mpsc::Sender<Bytes>>,
}

impl Listener {
    /// The next new pipe. The open ones get their packets only while this is awaited.
    pub async fn accept(&mut self) -> Option<Pipe> {
        loop {
            let message = self.messages.next().await?;
            let (kind, name) = message.subject.rsplit_once('.')?;
            let packet = message.payload;
            if packet.is_empty() || packet.len() > MAX_PACKET_BYTES {
                self.pipes.remove(name);
            } else if let Some(pipe) = self.pipes.get(name) {
                if pipe.try_send(packet).is_err() {
                    self.pipes.remove(name);
                }
            } else if kind.ends_with(".open") {
                return Some(self.open(name, packet));
            } else {
                // It is of an earlier run of the home's, and its machine should dial again at once.
                drop(self.outlet(name));
            }
        }
    }

    fn outlet(&self, name: &str) -> Outlet {
        Outlet {
            client: self.client.clone(),
            opening: None,
            subject: format!("{}.down.{name}", self.root),
        }
    }

    fn open(&mut self, name: &str, first: Bytes) -> Pipe {
        if self.pipes.len() == self.pipes.capacity() {
            self.pipes.retain(|_, pipe| !pipe.is_closed());
        }
        let (sender, mut receiver) = mpsc::channel(MAX_UNREAD_PACKETS);
        self.pipes.insert(name.to_owned(), sender);
        let rest = stream::poll_fn(move |context| receiver.poll_recv(context));
        self.outlet(name)
            .into_pipe(stream::iter([first]).chain(rest))
    }
}
