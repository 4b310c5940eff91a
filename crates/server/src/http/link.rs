//! A machine's WebSocket. It needs no login, since the machine proves its key inside it.

use std::future::ready;

use axum::{
    Extension,
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    response::Response,
};
use beckon_link::{
    Pipe,
    websocket::{MAX_PACKET_BYTES, READ_BUFFER_BYTES},
};
use futures_util::{SinkExt, StreamExt};
use tokio_util::sync::CancellationToken;

use super::listen::Peer;
use crate::app::App;

/// Until it has proved a key, it is a connection like any stranger's. After that it holds no place among those.
pub async fn open(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
    upgrade: WebSocketUpgrade,
) -> Response {
    let machines = app.machines;
    let upgrade = upgrade
        .max_message_size(MAX_PACKET_BYTES)
        .max_frame_size(MAX_PACKET_BYTES)
        .read_buffer_size(READ_BUFFER_BYTES);
    upgrade.on_upgrade(async move |socket| {
        let evicted = match &peer {
            Peer::Network { ticket, .. } => ticket.evicted.clone(),
            Peer::Local => CancellationToken::new(),
        };
        let arrival = evicted
            .run_until_cancelled(machines.identify(as_pipe(socket)))
            .await;
        drop(peer);
        if let Some(arrival) = arrival.flatten() {
            machines.serve(arrival).await;
        }
    })
}

fn as_pipe(socket: WebSocket) -> Pipe {
    let (sink, stream) = socket.split();
    let outgoing = sink.with(|packet| ready(anyhow::Ok(Message::Binary(packet))));
    let incoming = stream
        .take_while(|message| ready(message.is_ok()))
        .filter_map(|message| match message {
            Ok(Message::Binary(packet)) => ready(Some(packet)),
            _ => ready(None),
        });
    Pipe::new(outgoing, incoming)
}
