//! A WebSocket of typed JSON frames.

use std::{marker::PhantomData, sync::Arc};

use beckon_web::ws_types::{
    ClientMessage, SUBPROTOCOL, ServerMessage,
    signature::{FRAME, signed_frame},
};
use futures_util::{SinkExt, StreamExt};
use reqwest::{Method, Upgraded, header};
use serde::{Serialize, de::DeserializeOwned};
use tokio_tungstenite::{
    WebSocketStream,
    tungstenite::{
        Message,
        handshake::client::generate_key,
        protocol::{Role, WebSocketConfig},
    },
};

use crate::{Client, Error, Result, key::Signer};

/// One connection, which receives `In` and sends `Out`. It does not reconnect.
pub struct Socket<In = ServerMessage, Out = ClientMessage> {
    stream: WebSocketStream<Upgraded>,
    signer: Option<Arc<Signer>>,
    frames: PhantomData<fn(Out) -> In>,
}

impl<In: DeserializeOwned, Out: Serialize> Socket<In, Out> {
    /// Connects to a path under the app's root.
    pub async fn open(client: &Client, path: &str) -> Result<Self> {
        // Upgrading an ordinary request gives sockets the same transports, login and errors as calls.
        let request = client
            .request(Method::GET, path)
            .header(header::CONNECTION, "Upgrade")
            .header(header::UPGRADE, "websocket")
            .header(header::SEC_WEBSOCKET_VERSION, "13")
            .header(header::SEC_WEBSOCKET_KEY, generate_key())
            .header(header::SEC_WEBSOCKET_PROTOCOL, SUBPROTOCOL);
        let upgraded = client
            .send(request)
            .await?
            .upgrade()
            .await
            .map_err(Error::Transport)?;
        // The server sends each message as one frame, however large.
        let config =
            WebSocketConfig::default().max_frame_size(WebSocketConfig::default().max_message_size);
        let stream = WebSocketStream::from_raw_socket(upgraded, Role::Client, Some(config)).await;
        Ok(Self {
            stream,
            signer: client.signer.clone(),
            frames: PhantomData,
        })
    }

    pub async fn send(&mut self, message: &Out) -> Result<()> {
        let mut frame = serde_json::to_string(message).expect("wire types serialise");
        if let Some(signer) = &self.signer {
            frame = signed_frame(&frame, &signer.sign(FRAME, frame.as_bytes()));
        }
        self.send_text(frame).await
    }

    /// Sends a frame as it is.
    pub async fn send_text(&mut self, text: String) -> Result<()> {
        Ok(self.stream.send(Message::text(text)).await?)
    }

    /// The next frame, or `None` once the server has closed the connection. It is safe to cancel,
    /// and the socket is still usable after [`Error::Malformed`].
    pub async fn recv(&mut self) -> Result<Option<In>> {
        while let Some(frame) = self.stream.next().await {
            match frame? {
                Message::Text(text) => {
                    return serde_json::from_str(&text)
                        .map(Some)
                        .map_err(Error::Malformed);
                }
                Message::Close(_) => break,
                _ => {}
            }
        }
        Ok(None)
    }
}
