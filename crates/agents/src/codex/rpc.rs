//! JSON-RPC with the app-server, over a WebSocket on a Unix socket.

use std::{collections::VecDeque, path::Path, time::Duration};

use anyhow::{Context, Result, bail};
use futures_util::{FutureExt, SinkExt, StreamExt};
use serde_json::{Value, json};
use tokio::{net::UnixStream, time::timeout};
use tokio_tungstenite::{
    WebSocketStream, client_async_with_config,
    tungstenite::{Message, protocol::WebSocketConfig},
};

use crate::support::Json;

const PATIENCE: Duration = Duration::from_secs(20);

pub struct Rpc {
    /// `None` once the server has gone.
    socket: Option<WebSocketStream<UnixStream>>,
    /// Notifications and the server's own requests, in order.
    inbox: VecDeque<Value>,
    calls: u64,
}

impl Rpc {
    pub async fn connect(path: &Path) -> Result<Self> {
        let config = WebSocketConfig::default()
            .read_buffer_size(8 << 10)
            .max_frame_size(Some(64 << 20));
        let handshake = client_async_with_config(
            "ws://localhost/",
            UnixStream::connect(path).await?,
            Some(config),
        );
        let mut rpc = Self {
            socket: Some(timeout(PATIENCE, handshake).await??.0),
            inbox: VecDeque::new(),
            calls: 0,
        };
        let client = json!({"name": "beckon", "version": env!("CARGO_PKG_VERSION")});
        rpc.call(
            "initialize",
            json!({"clientInfo": client, "capabilities": {"experimentalApi": true}}),
        )
        .await?;
        rpc.send(json!({"method": "initialized"})).await?;
        Ok(rpc)
    }

    pub fn is_lost(&self) -> bool {
        self.socket.is_none()
    }

    pub async fn send(&mut self, message: Value) -> Result<()> {
        let socket = self
            .socket
            .as_mut()
            .context("Codex's app-server has stopped")?;
        Ok(socket.send(Message::text(message.to_string())).await?)
    }

    async fn read(&mut self) -> Option<Value> {
        while let Some(Ok(frame)) = self.socket.as_mut()?.next().await {
            if let Ok(message) = serde_json::from_slice(&frame.into_data()) {
                return Some(message);
            }
        }
        self.socket = None;
        None
    }

    /// What arrives meanwhile is kept for [`Rpc::next`].
    pub async fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.calls += 1;
        let id = json!(format!("beckon-{}", self.calls));
        self.send(json!({"id": id, "method": method, "params": params}))
            .await?;
        let reply = async {
            while let Some(mut message) = self.read().await {
                match message["error"]["message"].text() {
                    _ if message["id"] != id => self.inbox.push_back(message),
                    "" => return Ok(message["result"].take()),
                    error => bail!("Codex refused {method}: {error}"),
                }
            }
            bail!("Codex's app-server has stopped")
        };
        timeout(PATIENCE, reply)
            .await
            .with_context(|| format!("Codex did not answer {method}"))?
    }

    /// Waits for a message that fits, and takes it out of the order.
    pub async fn take(&mut self, limit: Duration, fits: impl Fn(&Value) -> bool) -> Option<Value> {
        let found = async {
            loop {
                match self.read().await? {
                    message if fits(&message) => return Some(message),
                    other => self.inbox.push_back(other),
                }
            }
        };
        timeout(limit, found).await.ok()?
    }

    /// Returns when there is a message, or the server has just gone. Cancelling it loses nothing.
    pub async fn wait(&mut self) {
        if self.is_lost() {
            std::future::pending::<()>().await;
        }
        if self.inbox.is_empty() {
            let message = self.read().await;
            self.inbox.extend(message);
        }
    }

    /// The next message that has already arrived.
    pub fn next(&mut self) -> Option<Value> {
        self.inbox
            .pop_front()
            .or_else(|| self.read().now_or_never()?)
    }
}
