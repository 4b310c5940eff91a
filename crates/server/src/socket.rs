//! One client's WebSocket.

use std::time::Duration;

use anyhow::{Result, bail};
use axum::extract::ws::{Message, WebSocket};
use beckon_web::ws_types::{Actor, ClientMessage, ServerMessage};
use futures_util::{SinkExt, StreamExt, stream::SplitSink};
use tokio::time::{Instant, timeout};

use crate::{
    hub::{ClientId, Hub, News, Outbox},
    logins::Caller,
    now,
};

/// Proxies close a socket that says nothing.
const KEEP_ALIVE: Duration = Duration::from_secs(30);

/// A client may send this many frames at once, and this many each second after that.
const BURST: f64 = 500.0;
const PER_SECOND: f64 = 100.0;
/// How long a refused client has to take the reason.
const LINGER: Duration = Duration::from_secs(10);

/// Serves a logged-in socket until it closes. Dropping the future closes it.
pub async fn serve(hub: Hub, caller: Caller, socket: WebSocket) {
    let (mut sink, mut frames) = socket.split();
    let mut outbox = hub.connect();
    let (client, dropped) = (outbox.id, outbox.dropped.clone());
    let read = async {
        let (mut allowance, mut counted) = (BURST, Instant::now());
        loop {
            let frame = match frames.next().await? {
                Ok(frame) => frame,
                Err(error) => return Some(format!("The frame was refused: {error}.")),
            };
            allowance = BURST.min(
                allowance
                    + std::mem::replace(&mut counted, Instant::now())
                        .elapsed()
                        .as_secs_f64()
                        * PER_SECOND,
            ) - 1.0;
            let handled = match frame {
                // Closing, unlike skipping, makes the client send again whatever matters.
                _ if allowance < 0.0 => {
                    return Some(format!(
                        "Too many messages: the limit is {PER_SECOND} a second."
                    ));
                }
                Message::Text(text) => handle(&hub, client, &caller, &text).await,
                Message::Binary(_) => Err(anyhow::anyhow!("frames are JSON text, not binary")),
                _ => Ok(()),
            };
            if let Err(error) = handled {
                hub.tell(
                    client,
                    &ServerMessage::Error {
                        message: format!("{error:#}"),
                    },
                );
            }
        }
    };
    let last_word = tokio::select! {
        last_word = read => last_word,
        _ = write(&mut outbox, &mut sink) => None,
        () = dropped.cancelled() => None,
    };
    if let Some(message) = last_word {
        let frame =
            serde_json::to_string(&ServerMessage::Error { message }).expect("wire types serialise");
        let say = async {
            sink.send(Message::text(frame))
                .await
                .and(sink.close().await)
        };
        // A client that is blocked in writing reads nothing, and closing on unread data resets the connection.
        let discard = async { while let Some(Ok(_)) = frames.next().await {} };
        let _ = timeout(LINGER, async { tokio::join!(say, discard) }).await;
    }
}

async fn write(outbox: &mut Outbox, sink: &mut SplitSink<WebSocket, Message>) -> Option<()> {
    loop {
        let frame = match timeout(KEEP_ALIVE, outbox.next()).await {
            Ok(frame) => Message::Text(frame?),
            Err(_) => Message::Ping(Default::default()),
        };
        sink.send(frame).await.ok()?;
    }
}

async fn handle(hub: &Hub, client: ClientId, caller: &Caller, frame: &str) -> Result<()> {
    match serde_json::from_str(frame)
        .map_err(|error| anyhow::anyhow!("malformed frame: {error}"))?
    {
        ClientMessage::PromptResponse(response) => {
            hub.respond(client, response, Actor::device(&caller.name))
        }
        ClientMessage::PromptPresented { request_id } => hub.announce(News::Presented(request_id)),
        ClientMessage::TurnSeen { session_id } => hub.announce(News::TurnSeen(session_id)),
        ClientMessage::ScreenKey {
            request_id,
            revision,
            key,
        } => hub.press(&request_id, revision, key).await?,
        ClientMessage::SendMessage(message) => {
            let message_id = message.message_id.clone();
            let error = hub.send(message).err().map(|error| format!("{error:#}"));
            hub.tell(client, &ServerMessage::MessageResult { message_id, error });
        }
        ClientMessage::Subscribe {
            session_id,
            revision,
        } => hub.subscribe(client, &session_id, revision)?,
        ClientMessage::Unsubscribe { session_id } => hub.unsubscribe(client, &session_id),
        ClientMessage::LoadOlder { session_id, before } => {
            hub.load_older(client, &session_id, before).await?
        }
        ClientMessage::Ping => hub.tell(client, &ServerMessage::Pong { now: now() }),
        ClientMessage::Unknown => {
            let frame: serde_json::Value = serde_json::from_str(frame)?;
            bail!("unknown message type {:.100}", frame["type"].to_string());
        }
    }
    Ok(())
}
