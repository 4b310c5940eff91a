//! What a link runs over.

use std::pin::Pin;

use anyhow::{Context, Error, Result};
use bytes::Bytes;
use futures_util::{
    Sink, SinkExt, Stream, StreamExt,
    stream::{self, BoxStream},
};
use tokio::sync::mpsc;
use tokio_util::sync::PollSender;

/// The largest packet. A small one keeps a prompt from waiting long behind a large body.
pub const MAX_PACKET_BYTES: usize = 16 << 10;

pub(crate) type Outgoing = Pin<Box<dyn Sink<Bytes, Error = Error> + Send>>;
pub(crate) type Incoming = BoxStream<'static, Bytes>;

/// Packets in both directions. Nothing about them is trusted.
pub struct Pipe {
    pub outgoing: Outgoing,
    /// It ends when the pipe closes or fails.
    pub incoming: Incoming,
    /// The largest packet that it carries.
    pub max_packet: usize,
}

impl Pipe {
    /// A pipe that carries packets of any size that a link makes.
    pub fn new(
        outgoing: impl Sink<Bytes, Error = Error> + Send + 'static,
        incoming: impl Stream<Item = Bytes> + Send + 'static,
    ) -> Self {
        Self {
            outgoing: Box::pin(outgoing),
            incoming: incoming.boxed(),
            max_packet: MAX_PACKET_BYTES,
        }
    }

    /// Both ends of a pipe within this process.
    pub fn pair() -> (Self, Self) {
        const PACKETS: usize = 16;
        let end = |sender, mut receiver: mpsc::Receiver<Bytes>| {
            let outgoing = PollSender::new(sender).sink_map_err(|_| Error::msg(CLOSED));
            let incoming = stream::poll_fn(move |context| receiver.poll_recv(context));
            Self::new(outgoing, incoming)
        };
        let (to_second, from_first) = mpsc::channel(PACKETS);
        let (to_first, from_second) = mpsc::channel(PACKETS);
        (end(to_second, from_second), end(to_first, from_first))
    }

    pub(crate) async fn receive(&mut self) -> Result<Bytes> {
        self.incoming.next().await.context(CLOSED)
    }
}

pub(crate) const CLOSED: &str = "the other end closed the connection";
