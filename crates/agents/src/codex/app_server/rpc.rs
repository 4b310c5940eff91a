//! JSON-RPC with the app-server, over a WebSocket on a Unix socket.
//!
//! The link connects by itself, at the start and whenever it is lost. It says so in the same stream as the server's
//! messages, so its owner knows which of them came before a gap.

use std::{
    collections::VecDeque,
    fmt, io,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use futures_util::{FutureExt, SinkExt, StreamExt, future::BoxFuture};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::{
    net::UnixStream,
    time::{sleep, timeout},
};
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{Message, protocol::WebSocketConfig},
};

use crate::codex::messages::{Frame, Incoming, fault};

const CALL_TIMEOUT: Duration = Duration::from_secs(8);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const LATER_RETRIES: Duration = Duration::from_secs(1);

type Socket = WebSocketStream<UnixStream>;

/// The link to one app-server.
pub struct Rpc {
    path: PathBuf,
    state: State,
    inbox: VecDeque<LinkEvent>,
    calls: u64,
    /// Something was written, and nothing has been heard in time since.
    is_silent: bool,
}

enum State {
    Connecting(BoxFuture<'static, Result<Socket>>),
    Connected(Box<Socket>),
}

/// What comes from the link, in order.
#[derive(Clone, Debug)]
pub enum LinkEvent {
    /// No thread is joined on a new connection.
    Connected,
    Lost,
    /// Nothing listens on the socket, so the server's process has gone, and its requests with it.
    ServerGone,
    Message(Incoming),
}

/// Why a call gave no result.
#[derive(Debug)]
pub enum CallError {
    /// Nothing was written.
    NotConnected,
    /// The server did not do it.
    Refused(String),
    /// The server may have done it, or may yet.
    Unconfirmed(String),
}

impl fmt::Display for CallError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NotConnected => formatter.write_str("Codex's app-server cannot be reached"),
            Self::Refused(why) | Self::Unconfirmed(why) => formatter.write_str(why),
        }
    }
}

impl std::error::Error for CallError {}

/// `None` for a call that the server refused.
pub fn unless_refused<T>(result: Result<T, CallError>) -> Result<Option<T>, CallError> {
    match result {
        Ok(reply) => Ok(Some(reply)),
        Err(CallError::Refused(_)) => Ok(None),
        Err(error) => Err(error),
    }
}

impl Rpc {
    /// Connects once it is waited on.
    pub fn new(path: PathBuf) -> Self {
        Self {
            state: connecting(&path, Duration::ZERO),
            path,
            inbox: VecDeque::new(),
            calls: 0,
            is_silent: false,
        }
    }

    /// Whether a call can be expected to get its reply.
    pub fn is_responsive(&self) -> bool {
        matches!(self.state, State::Connected(_)) && !self.is_silent
    }

    /// Writes a frame. If that fails the link is lost, which the next read finds.
    pub async fn write(&mut self, frame: &Value) -> Result<(), CallError> {
        let State::Connected(socket) = &mut self.state else {
            return Err(CallError::NotConnected);
        };
        let written = timeout(CALL_TIMEOUT, socket.send(Message::text(frame.to_string())));
        if let Ok(Ok(())) = written.await {
            return Ok(());
        }
        self.is_silent = true;
        let why = "Codex's app-server is not reading".into();
        Err(CallError::Unconfirmed(why))
    }

    /// What arrives meanwhile is kept for [`Rpc::next`].
    pub async fn call<T: DeserializeOwned>(
        &mut self,
        method: &str,
        params: Value,
    ) -> Result<T, CallError> {
        self.call_within(CALL_TIMEOUT, method, params).await
    }

    /// A call whose reply says nothing but that it was done.
    pub async fn request(&mut self, method: &str, params: Value) -> Result<(), CallError> {
        self.call::<Value>(method, params).await.map(drop)
    }

    /// Once this returns, all that the server had to say before it has arrived.
    pub async fn round_trip(&mut self) -> Result<(), CallError> {
        self.request("thread/loaded/list", json!({})).await
    }

    /// [`Rpc::call`] with a time limit of the caller's.
    pub async fn call_within<T: DeserializeOwned>(
        &mut self,
        limit: Duration,
        method: &str,
        params: Value,
    ) -> Result<T, CallError> {
        self.calls += 1;
        let id = json!(format!("beckon-{}", self.calls));
        self.write(&json!({"id": id, "method": method, "params": params}))
            .await?;
        let Ok(Some(reply)) = timeout(limit, self.reply_to(&id)).await else {
            self.is_silent = true;
            let why = format!("Codex's app-server did not answer {method}");
            return Err(CallError::Unconfirmed(why));
        };
        if let Some(error) = reply.error {
            let why = format!("Codex refused {method}: {}", error.message);
            return Err(CallError::Refused(why));
        }
        serde_json::from_value(reply.result).map_err(|error| {
            let why = format!("cannot read Codex's reply to {method}: {}", fault(&error));
            tracing::warn!("{why}");
            self.inbox
                .push_back(LinkEvent::Message(Incoming::Unreadable {
                    method: method.into(),
                    is_request: false,
                }));
            CallError::Unconfirmed(why)
        })
    }

    async fn reply_to(&mut self, id: &Value) -> Option<Frame> {
        while matches!(self.state, State::Connected(_)) {
            let reply = self.receive().await;
            if reply.as_ref().is_some_and(|it| it.id.as_ref() == Some(id)) {
                return reply;
            }
        }
        None
    }

    /// Waits for the first event in which `find` finds something, and leaves them all for [`Rpc::next`].
    pub async fn peek<T>(
        &mut self,
        limit: Duration,
        find: impl Fn(&LinkEvent) -> Option<T>,
    ) -> Option<T> {
        let search = async {
            loop {
                if let Some(found) = self.inbox.iter().find_map(&find) {
                    return found;
                }
                self.receive().await;
            }
        };
        let found = timeout(limit, search).await.ok();
        if found.is_none() {
            self.is_silent = true;
            // A server that is only slow about this one thing ends the silence with its reply.
            let probe = json!({"id": "beckon-probe", "method": "thread/loaded/list", "params": {}});
            self.write(&probe).await.ok()?;
        }
        found
    }

    /// Returns when there is an event, or a silent server has spoken. Cancelling it loses nothing.
    pub async fn wait(&mut self) {
        let was_silent = self.is_silent;
        while self.inbox.is_empty() && self.is_silent == was_silent {
            self.receive().await;
        }
    }

    /// The next event that has already arrived.
    pub fn next(&mut self) -> Option<LinkEvent> {
        while self.inbox.is_empty() {
            self.receive().now_or_never()?;
        }
        self.inbox.pop_front()
    }

    /// Takes one step: gives a reply, or puts anything else in the inbox. Cancelling it loses nothing.
    async fn receive(&mut self) -> Option<Frame> {
        let received = match &mut self.state {
            State::Connected(socket) => socket.next().await,
            State::Connecting(attempt) => {
                let attempt = attempt.await;
                self.finish_connecting(attempt);
                return None;
            }
        };
        self.is_silent = false;
        let text = match received {
            Some(Ok(Message::Text(text))) => text,
            Some(Ok(_)) => return None,
            Some(Err(_)) | None => {
                tracing::info!("lost the link to Codex's app-server");
                self.state = connecting(&self.path, FIRST_RETRY);
                self.inbox.push_back(LinkEvent::Lost);
                return None;
            }
        };
        let incoming = match serde_json::from_str::<Frame>(&text) {
            Ok(frame) if frame.method.is_none() => return Some(frame),
            Ok(frame) => frame.into_incoming(),
            Err(error) => {
                tracing::warn!("cannot read a frame of Codex's: {}", fault(&error));
                Some(Incoming::Unreadable {
                    method: "a message".into(),
                    is_request: false,
                })
            }
        };
        self.inbox.extend(incoming.map(LinkEvent::Message));
        None
    }

    fn finish_connecting(&mut self, attempt: Result<Socket>) {
        match attempt {
            Ok(socket) => {
                self.state = State::Connected(Box::new(socket));
                self.is_silent = false;
                self.inbox.push_back(LinkEvent::Connected);
            }
            Err(error) => {
                tracing::debug!("cannot reach Codex's app-server: {error:#}");
                self.state = connecting(&self.path, LATER_RETRIES);
                let kind = error.downcast_ref().map(io::Error::kind);
                if let Some(io::ErrorKind::ConnectionRefused | io::ErrorKind::NotFound) = kind {
                    self.inbox.push_back(LinkEvent::ServerGone);
                }
            }
        }
    }
}

fn connecting(path: &Path, delay: Duration) -> State {
    let path = path.to_owned();
    State::Connecting(Box::pin(async move {
        sleep(delay).await;
        connect(&path).await
    }))
}

/// It has no time limit: a server that is frozen answers when it is thawed.
async fn connect(path: &Path) -> Result<Socket> {
    let config = WebSocketConfig::default()
        .read_buffer_size(8 << 10)
        .max_frame_size(Some(64 << 20));
    let stream = UnixStream::connect(path).await?;
    let (mut socket, _) = client_async_with_config("ws://localhost/", stream, Some(config)).await?;
    let hello = crate::codex::initialize();
    socket.send(Message::text(hello.to_string())).await?;
    loop {
        let message = socket.next().await.context("the server hung up")??;
        let frame: Frame = serde_json::from_slice(&message.into_data())?;
        if let Some(error) = frame.error {
            bail!("Codex refused the connection: {}", error.message);
        }
        if frame.method.is_none() {
            break;
        }
    }
    let ready = json!({"method": "initialized"});
    socket.send(Message::text(ready.to_string())).await?;
    Ok(socket)
}
