//! Connected clients: what each is subscribed to, and the frames queued for it.
//!
//! A frame is made and encoded at most once for each kind of client, whole or slim.

use std::{
    collections::{BTreeMap, HashSet},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use axum::extract::ws::Utf8Bytes;
use beckon_web::ws_types::{PROTOCOL, Rights, ServerMessage, SessionId};
use tokio::sync::mpsc;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::Hub;
use crate::{
    now,
    slim::{self, Frames},
};

/// A client this far behind is dropped. It catches up from `HELLO` when it connects again.
const MAX_BACKLOG_BYTES: usize = 8 << 20;

/// Names one connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ClientId(pub u64);

struct Client {
    frames: Frames,
    sender: mpsc::UnboundedSender<Utf8Bytes>,
    backlog: Arc<AtomicUsize>,
    subscriptions: HashSet<SessionId>,
    /// It gets the rows that it asks for, and nothing that is broadcast.
    only_reads_rows: bool,
    dropped: CancellationToken,
    _connected: DropGuard,
}

/// Every connected client.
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
    receiver: mpsc::UnboundedReceiver<Utf8Bytes>,
    backlog: Arc<AtomicUsize>,
    hub: Hub,
}

impl Connection {
    /// The next frame, or `None` once the client has been dropped.
    pub async fn next(&mut self) -> Option<Utf8Bytes> {
        let frame = self.receiver.recv().await?;
        self.backlog.fetch_sub(weight(&frame), Ordering::Relaxed);
        Some(frame)
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.hub.0.lock().clients.all.remove(&self.id);
    }
}

/// What a frame adds to the backlog. One huge frame does not show that a client is slow.
fn weight(frame: &Utf8Bytes) -> usize {
    frame.len().min(MAX_BACKLOG_BYTES / 4)
}

fn encode(message: &ServerMessage, frames: Frames) -> Utf8Bytes {
    let json = match frames {
        Frames::Whole => serde_json::to_string(message),
        Frames::Slim => serde_json::to_string(&slim::frame(message.clone())),
    };
    json.expect("wire types serialise").into()
}

impl Client {
    /// Returns whether it is keeping up.
    fn queue(&self, frame: &Utf8Bytes) -> bool {
        self.backlog.load(Ordering::Relaxed) < MAX_BACKLOG_BYTES && self.push(frame)
    }

    fn push(&self, frame: &Utf8Bytes) -> bool {
        self.backlog.fetch_add(weight(frame), Ordering::Relaxed);
        self.sender.send(frame.clone()).is_ok()
    }
}

impl Clients {
    /// Which frames a client gets.
    pub fn frames_of(&self, id: ClientId) -> Frames {
        self.all.get(&id).map_or(Frames::Slim, |it| it.frames)
    }

    /// Sends to one client.
    pub fn send(&mut self, id: ClientId, message: &ServerMessage) {
        if let Some(client) = self.all.get(&id)
            && !client.queue(&encode(message, client.frames))
        {
            self.all.remove(&id);
        }
    }

    /// Sends to every client.
    pub fn broadcast(&mut self, message: &ServerMessage) {
        self.send_where(
            |client| !client.only_reads_rows,
            |frames| encode(message, frames),
        );
    }

    /// Sends to every client of one kind.
    pub fn broadcast_to(&mut self, kind: Frames, message: &ServerMessage) {
        let wants = |client: &Client| !client.only_reads_rows && client.frames == kind;
        self.send_where(wants, |frames| encode(message, frames));
    }

    /// The kinds of client that are connected.
    pub fn kinds(&self) -> Vec<Frames> {
        let mut kinds = vec![Frames::Slim, Frames::Whole];
        kinds.retain(|kind| self.all.values().any(|client| client.frames == *kind));
        kinds
    }

    /// The sessions that any client reads.
    pub fn subscriptions(&self) -> impl Iterator<Item = &SessionId> {
        self.all.values().flat_map(|client| &client.subscriptions)
    }

    /// A token that is cancelled once a client has gone.
    pub fn departure_of(&self, id: ClientId) -> Option<CancellationToken> {
        Some(self.all.get(&id)?.dropped.clone())
    }

    /// A client that has yet to be added, and its connection.
    fn make(&mut self, hub: &Hub, frames: Frames) -> (Client, Connection) {
        let (sender, receiver) = mpsc::unbounded_channel();
        self.made += 1;
        let connection = Connection {
            id: ClientId(self.made),
            dropped: CancellationToken::new(),
            receiver,
            backlog: Arc::default(),
            hub: hub.clone(),
        };
        let client = Client {
            frames,
            sender,
            backlog: connection.backlog.clone(),
            subscriptions: HashSet::new(),
            only_reads_rows: false,
            dropped: connection.dropped.clone(),
            _connected: connection.dropped.clone().drop_guard(),
        };
        (client, connection)
    }

    /// Sends to a session's subscribers. A message is made only for the kinds that are among them.
    pub fn publish(
        &mut self,
        session: &SessionId,
        mut message: impl FnMut(Frames) -> ServerMessage,
    ) {
        self.send_where(
            |client| client.subscriptions.contains(session),
            |frames| encode(&message(frames), frames),
        );
    }

    fn send_where(
        &mut self,
        wants: impl Fn(&Client) -> bool,
        mut make: impl FnMut(Frames) -> Utf8Bytes,
    ) {
        for frames in [Frames::Slim, Frames::Whole] {
            let mut frame = None;
            self.all.retain(|_, client| {
                let gets_it = client.frames == frames && wants(client);
                !gets_it || client.queue(frame.get_or_insert_with(|| make(frames)))
            });
        }
    }

    /// From now on, the client gets what is published for this session.
    pub fn subscribe(&mut self, id: ClientId, session: &SessionId) {
        if let Some(client) = self.all.get_mut(&id) {
            client.subscriptions.insert(session.clone());
        }
    }
}

impl Hub {
    /// A new client, with `HELLO`, the sessions and the open prompts already queued.
    pub fn connect(&self, frames: Frames, rights: Rights) -> Connection {
        let mut state = self.0.lock();
        let (client, connection) = state.clients.make(self, frames);
        // However large the greeting is, the client has not had the chance to fall behind.
        let greet = |message| client.push(&encode(&message, frames));
        let prompts = state.merged_prompts();
        greet(ServerMessage::Hello {
            protocol: PROTOCOL,
            now: now(),
            open_prompts: prompts.iter().map(|it| it.request_id.clone()).collect(),
            build: state.settings.build.clone(),
            rights,
        });
        greet(ServerMessage::Sessions {
            sessions: state.merged_list(frames),
        });
        for prompt in prompts {
            greet(ServerMessage::InteractivePrompt(Box::new(prompt)));
        }
        state.clients.all.insert(connection.id, client);
        connection
    }

    /// A new client that gets only the rows that it asks for.
    pub fn connect_for_rows(&self, frames: Frames) -> Connection {
        let mut state = self.0.lock();
        let (mut client, connection) = state.clients.make(self, frames);
        client.only_reads_rows = true;
        state.clients.all.insert(connection.id, client);
        connection
    }

    /// Sends to one client.
    pub fn tell(&self, client: ClientId, message: &ServerMessage) {
        self.0.lock().clients.send(client, message);
    }

    /// Stops sending a session's rows to a client.
    pub fn unsubscribe(&self, client: ClientId, session: &SessionId) {
        if let Some(client) = self.0.lock().clients.all.get_mut(&client) {
            client.subscriptions.remove(session);
        }
    }
}
