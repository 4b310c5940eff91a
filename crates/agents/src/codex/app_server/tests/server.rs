//! An app-server that says what a real one said.
//!
//! A recording is the frames that one client sent and received, in order. For each frame of the adapter's, this finds
//! the first like it that is still unused, and sends all that was received after that one. Each connection starts the
//! recording anew.

use std::{path::Path, sync::Arc};

use futures_util::{SinkExt, StreamExt};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    net::{UnixListener, UnixStream},
    sync::{Notify, watch},
    task::JoinHandle,
};
use tokio_tungstenite::{accept_async, tungstenite::Message};

/// Stops listening when it is dropped.
pub struct RecordedServer {
    shared: Arc<Shared>,
    task: JoinHandle<()>,
}

#[derive(Default)]
struct Shared {
    heard: Mutex<Vec<String>>,
    is_frozen: watch::Sender<bool>,
    hang_up: Notify,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Recorded {
    Sent(Value),
    Received(Value),
}

/// A frame of the client's, and what followed it.
#[derive(Clone)]
struct Exchange {
    sent: Value,
    received: Vec<Value>,
    is_used: bool,
}

impl RecordedServer {
    pub fn start(socket: &Path, recording: &str) -> Self {
        let mut exchanges: Vec<Exchange> = Vec::new();
        for line in recording.lines() {
            match serde_json::from_str(line).unwrap() {
                Recorded::Sent(sent) => exchanges.push(Exchange {
                    sent,
                    received: Vec::new(),
                    is_used: false,
                }),
                Recorded::Received(frame) => exchanges.last_mut().unwrap().received.push(frame),
            }
        }
        let listener = UnixListener::bind(socket).unwrap();
        let shared = Arc::new(Shared::default());
        let state = shared.clone();
        let task = tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::select! {
                    () = serve(stream, exchanges.clone(), &state) => {}
                    () = state.hang_up.notified() => {}
                }
            }
        });
        Self { shared, task }
    }

    /// The method of each call so far, and the result of each reply.
    pub fn heard(&self) -> Vec<String> {
        self.shared.heard.lock().clone()
    }

    /// As under `kill -STOP`.
    pub fn freeze(&self) {
        self.shared.is_frozen.send_replace(true);
    }

    pub fn thaw(&self) {
        self.shared.is_frozen.send_replace(false);
    }

    /// Drops the connection, and goes on listening.
    pub fn hang_up(&self) {
        self.shared.hang_up.notify_one();
    }
}

impl Drop for RecordedServer {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn serve(stream: UnixStream, mut exchanges: Vec<Exchange>, shared: &Shared) {
    let mut socket = accept_async(stream).await.unwrap();
    let mut is_frozen = shared.is_frozen.subscribe();
    while let Some(Ok(message)) = socket.next().await {
        is_frozen.wait_for(|frozen| !frozen).await.unwrap();
        let frame: Value = serde_json::from_slice(&message.into_data()).unwrap();
        let method = frame["method"].as_str();
        // No recording has it, and it changes nothing.
        if method == Some("model/list") {
            let reply = json!({"id": frame["id"], "result": {"data": []}});
            socket.send(Message::text(reply.to_string())).await.unwrap();
            continue;
        }
        let name = method.map_or_else(|| frame["result"].to_string(), Into::into);
        shared.heard.lock().push(name);
        for reply in respond(&mut exchanges, &frame) {
            socket.send(Message::text(reply.to_string())).await.unwrap();
        }
    }
}

/// A call that is made more often than it was recorded gets its last reply again, and nothing else.
fn respond(exchanges: &mut [Exchange], frame: &Value) -> Vec<Value> {
    let is_like = |it: &Exchange| it.sent["method"] == frame["method"];
    let unused = exchanges.iter().position(|it| is_like(it) && !it.is_used);
    let place = unused.or_else(|| exchanges.iter().rposition(is_like));
    let exchange = &mut exchanges[place.unwrap_or_else(|| panic!("{frame} was not recorded"))];
    let mut frames = exchange.received.clone();
    if std::mem::replace(&mut exchange.is_used, true) {
        frames.retain(|it| it["method"].is_null());
    }
    for reply in frames.iter_mut().filter(|it| it["method"].is_null()) {
        reply["id"] = frame["id"].clone();
    }
    frames
}
