//! Connected clients: what each is subscribed to, and the frames queued for it.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::extract::ws::Utf8Bytes;
use beckon_web::ws_types::{PROTOCOL, ServerMessage, SessionId};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Hub;
use crate::now;

/// A client this far behind is dropped. It catches up from `HELLO` when it connects again.
const MAX_BACKLOG_BYTES: usize = 8 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ClientId(u64);

struct Client {
    frames: mpsc::UnboundedSender<Utf8Bytes>,
    backlog: Arc<AtomicUsize>,
    subscriptions: HashSet<SessionId>,
    _connected: DropGuard,
}

#[derive(Default)]
pub struct Clients {
    all: BTreeMap<ClientId, Client>,
    made: u64,
}

/// The frames for one client. Dropping it disconnects.
pub struct Connection {
    pub id: ClientId,
    /// Cancelled when the client has fallen too far behind.
    pub dropped: CancellationToken,
    frames: mpsc::UnboundedReceiver<Utf8Bytes>,
    backlog: Arc<AtomicUsize>,
    hub: Hub,
}

impl Connection {
    pub async fn next(&mut self) -> Option<Utf8Bytes> {
        self.frames
            .recv()
            .await
            .inspect(|frame| _ = self.backlog.fetch_sub(frame.len(), Ordering::Relaxed))
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.hub.0.lock().clients.all.remove(&self.id);
    }
}

fn encode(message: &ServerMessage) -> Utf8Bytes {
    serde_json::to_string(message)
        .expect("wire types serialise")
        .into()
}

impl Client {
    /// Returns whether it is keeping up.
    fn queue(&self, frame: &Utf8Bytes) -> bool {
        self.backlog.fetch_add(frame.len(), Ordering::Relaxed) < MAX_BACKLOG_BYTES
            && self.frames.send(frame.clone()).is_ok()
    }
}

impl Clients {
    pub fn send(&mut self, id: ClientId, message: &ServerMessage) {
        if self
            .all
            .get(&id)
            .is_some_and(|client| !client.queue(&encode(message)))
        {
            self.all.remove(&id);
        }
    }

    pub fn broadcast(&mut self, message: &ServerMessage) {
        let frame = encode(message);
        self.all.retain(|_, client| client.queue(&frame));
    }

    /// Sends to a session's subscribers. With none, the message is never made.
    pub fn publish(&mut self, session: &SessionId, message: impl FnOnce() -> ServerMessage) {
        if self
            .all
            .values()
            .any(|client| client.subscriptions.contains(session))
        {
            let frame = encode(&message());
            self.all.retain(|_, client| {
                !client.subscriptions.contains(session) || client.queue(&frame)
            });
        }
    }

    pub fn subscribe(&mut self, id: ClientId, session: &SessionId) {
        self.all
            .get_mut(&id)
            .map(|client| client.subscriptions.insert(session.clone()));
    }
}

impl Hub {
    /// A new client, with `HELLO`, the sessions and the open prompts already queued.
    pub fn connect(&self) -> Connection {
        let mut state = self.0.lock();
        let prompts = state.prompts();
        let open_prompts = prompts
            .iter()
            .map(|prompt| prompt.request_id.clone())
            .collect();
        let hello = ServerMessage::Hello {
            protocol: PROTOCOL,
            now: now(),
            open_prompts,
            build: state.settings.build.clone(),
        };
        let prompts = prompts
            .into_iter()
            .map(|prompt| ServerMessage::InteractivePrompt(Box::new(prompt)));
        let ((sender, frames), backlog, dropped) = (
            mpsc::unbounded_channel(),
            Arc::<AtomicUsize>::default(),
            CancellationToken::new(),
        );
        // However large the greeting is, the client has not had the chance to fall behind.
        for frame in [
            hello,
            ServerMessage::Sessions {
                sessions: state.list(),
            },
        ]
        .into_iter()
        .chain(prompts)
        .map(|it| encode(&it))
        {
            backlog.fetch_add(frame.len(), Ordering::Relaxed);
            let _ = sender.send(frame);
        }
        state.clients.made += 1;
        let id = ClientId(state.clients.made);
        let client = Client {
            frames: sender,
            backlog: backlog.clone(),
            subscriptions: HashSet::new(),
            _connected: dropped.clone().drop_guard(),
        };
        state.clients.all.insert(id, client);
        Connection {
            id,
            dropped,
            frames,
            backlog,
            hub: self.clone(),
        }
    }

    pub fn tell(&self, client: ClientId, message: &ServerMessage) {
        self.0.lock().clients.send(client, message);
    }

    pub fn unsubscribe(&self, client: ClientId, session: &SessionId) {
        self.0
            .lock()
            .clients
            .all
            .get_mut(&client)
            .map(|client| client.subscriptions.remove(session));
    }
}
