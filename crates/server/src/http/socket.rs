//! One client's WebSocket.
//!
//! Frames from the client go to the dispatcher, one at a time. The hub's frames for it are written
//! as they come. It closes when the client leaves, falls too far behind or breaks a limit.

use std::time::Duration;

use axum::extract::ws::{Message, WebSocket};
use beckon_web::ws_types::ServerMessage;
use futures_util::{
    SinkExt, StreamExt,
    stream::{SplitSink, SplitStream},
};
use tokio::time::{Instant, timeout};

use crate::{
    caller::Caller,
    dispatch::{ClientRequest, Dispatcher},
    hub::{ClientId, Connection, Hub},
    slim::Frames,
};

/// Proxies close a socket that says nothing.
const KEEP_ALIVE: Duration = Duration::from_secs(30);
/// A client may send this many frames at once.
const BURST: f64 = 500.0;
/// After a burst, it may send this many each second.
const PER_SECOND: f64 = 100.0;
/// How long a refused client has to take the reason.
const REFUSAL_TIMEOUT: Duration = Duration::from_secs(10);

type Sink = SplitSink<WebSocket, Message>;
type Incoming = SplitStream<WebSocket>;

/// Serves a logged-in socket until it closes. Dropping the future closes it.
pub async fn serve(
    hub: &Hub,
    dispatcher: &Dispatcher,
    caller: &Caller,
    frames: Frames,
    socket: WebSocket,
) {
    let (mut sink, mut incoming) = socket.split();
    let mut connection = hub.connect(frames, caller.rights());
    let client = connection.id;
    let dropped = connection.dropped.clone();
    let refusal = tokio::select! {
        read = read(hub, dispatcher, caller, client, &mut incoming) => read.err(),
        () = write(&mut connection, &mut sink) => None,
        () = dropped.cancelled() => None,
    };
    if let Some(reason) = refusal {
        let _ = timeout(REFUSAL_TIMEOUT, refuse(sink, incoming, reason)).await;
    }
}

/// Returns when the client has left, or with the reason for which it must.
async fn read(
    hub: &Hub,
    dispatcher: &Dispatcher,
    caller: &Caller,
    client: ClientId,
    incoming: &mut Incoming,
) -> Result<(), String> {
    let mut rate_limit = RateLimit::new(Instant::now());
    while let Some(frame) = incoming.next().await {
        let frame = frame.map_err(|error| format!("The frame was refused: {error}."))?;
        // Closing, unlike skipping, makes the client send again whatever matters.
        if !rate_limit.try_take(Instant::now()) {
            return Err(format!(
                "Too many messages: the limit is {PER_SECOND} a second."
            ));
        }
        let message = match frame {
            Message::Text(text) => {
                let text = text.as_str();
                let request = ClientRequest::Frame { client, text };
                match dispatcher.dispatch(caller, request).await {
                    Ok(_) => continue,
                    Err(failure) => failure.to_string(),
                }
            }
            Message::Binary(_) => "frames are JSON text, not binary".to_owned(),
            _ => continue,
        };
        hub.tell(client, &ServerMessage::Error { message });
    }
    Ok(())
}

async fn write(connection: &mut Connection, sink: &mut Sink) {
    loop {
        let frame = match timeout(KEEP_ALIVE, connection.next()).await {
            Ok(Some(frame)) => Message::Text(frame),
            Ok(None) => return,
            Err(_) => Message::Ping(Default::default()),
        };
        if sink.send(frame).await.is_err() {
            return;
        }
    }
}

/// Says why, and closes.
async fn refuse(mut sink: Sink, mut incoming: Incoming, message: String) {
    let frame =
        serde_json::to_string(&ServerMessage::Error { message }).expect("wire types serialise");
    let say = async {
        let _ = sink.send(Message::text(frame)).await;
        let _ = sink.close().await;
    };
    // A client that is blocked in writing reads nothing, and closing on unread data resets the
    // connection.
    let discard = async { while let Some(Ok(_)) = incoming.next().await {} };
    tokio::join!(say, discard);
}

/// A token bucket.
struct RateLimit {
    tokens: f64,
    filled_at: Instant,
}

impl RateLimit {
    fn new(now: Instant) -> Self {
        Self {
            tokens: BURST,
            filled_at: now,
        }
    }

    fn try_take(&mut self, now: Instant) -> bool {
        let earned = (now - self.filled_at).as_secs_f64() * PER_SECOND;
        self.tokens = BURST.min(self.tokens + earned);
        self.filled_at = now;
        if self.tokens < 1.0 {
            return false;
        }
        self.tokens -= 1.0;
        true
    }
}
