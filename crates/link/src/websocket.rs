//! A pipe that is a WebSocket to the home's own address.

use std::future::ready;

use anyhow::{Error, Result, bail};
use futures_util::{SinkExt, StreamExt};
use reqwest::{StatusCode, header, redirect};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::client::generate_key,
        protocol::{Role, WebSocketConfig},
    },
};
use url::Url;

use crate::Pipe;
pub use crate::pipe::MAX_PACKET_BYTES;

/// Where a home takes links, below its root.
pub const PATH: &str = "link";
/// Most packets are small, and the default buffer would be most of an idle link's cost.
pub const READ_BUFFER_BYTES: usize = 4 << 10;

/// Connects to the home at `root`, through the proxy that the environment names, if any.
pub async fn dial(root: &Url) -> Result<Pipe> {
    let mut client = reqwest::Client::builder()
        .http1_only()
        .redirect(redirect::Policy::none());
    if root.scheme() == "http" {
        client = client.tls_certs_only([]).no_proxy();
    }
    let response = client
        .build()?
        .get(root.join(PATH)?)
        .header(header::CONNECTION, "Upgrade")
        .header(header::UPGRADE, "websocket")
        .header(header::SEC_WEBSOCKET_VERSION, "13")
        .header(header::SEC_WEBSOCKET_KEY, generate_key())
        .send()
        .await?;
    match response.status() {
        StatusCode::SWITCHING_PROTOCOLS => {}
        StatusCode::NOT_FOUND => bail!("it takes no machines: if it is Beckon, upgrade the home"),
        status => bail!("it answered {status}"),
    }
    let config = WebSocketConfig::default()
        .read_buffer_size(READ_BUFFER_BYTES)
        .max_message_size(Some(MAX_PACKET_BYTES))
        .max_frame_size(Some(MAX_PACKET_BYTES));
    let stream = response.upgrade().await?;
    let socket = WebSocketStream::from_raw_socket(stream, Role::Client, Some(config)).await;
    let (sink, stream) = socket.split();
    let outgoing = sink.with(|packet| ready(Ok::<_, Error>(Message::Binary(packet))));
    let incoming = stream
        .take_while(|message| ready(message.is_ok()))
        .filter_map(|message| match message {
            Ok(Message::Binary(packet)) => ready(Some(packet)),
            _ => ready(None),
        });
    Ok(Pipe::new(outgoing, incoming))
}
