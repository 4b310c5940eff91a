//! All that the terminal client needs from outside.

use std::{process::Command, sync::Arc, time::Duration};

use anyhow::Result;
use async_trait::async_trait;
use beckon_client::Client;
use beckon_web::ws_types::{Call, ClientMessage, ServerMessage, SessionId};
use serde_json::Value;
use tokio::sync::mpsc;

const FIRST_RETRY: Duration = Duration::from_millis(200);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// After this much silence the server is pinged, and after as much again the socket is replaced.
const QUIET: Duration = Duration::from_secs(20);

/// Something that came from the server, or happened to the connection.
pub enum Incoming {
    Frame(ServerMessage),
    Lost,
    /// The login has ended, so connecting again is no use.
    Refused(String),
}

/// The server and the local machine, so that tests can stand in for them.
#[async_trait]
pub trait Backend: Send + Sync + 'static {
    /// Carries frames both ways, connecting again for ever.
    async fn stay_connected(
        &self,
        outgoing: mpsc::UnboundedReceiver<ClientMessage>,
        incoming: mpsc::UnboundedSender<Incoming>,
    );

    async fn call(&self, name: &str, request: Value) -> Result<Value>;

    /// Gives the image's id.
    async fn upload(&self, image: Vec<u8>) -> Result<String>;

    /// Present when the server is on this machine.
    fn host(&self) -> Option<&dyn LocalMachine>;
}

/// Makes a typed call.
pub fn request<C: Call<Reply: Send> + 'static>(
    backend: &Arc<dyn Backend>,
    call: &C,
) -> impl Future<Output = Result<C::Reply>> + Send + use<C> {
    let backend = backend.clone();
    let request = serde_json::to_value(call);
    async move {
        let reply = backend.call(C::NAME, request?).await?;
        Ok(serde_json::from_value(reply)?)
    }
}

/// What needs the server's own machine.
pub trait LocalMachine: Send + Sync {
    fn profiles(&self) -> Result<Vec<Profile>>;
    fn save_profile(&self, profile: &Profile) -> Result<()>;
    /// The command that shows an agent's own terminal.
    fn attach_command(&self, session: &SessionId) -> Result<Command>;
}

/// A named way to start an agent. What is empty is left to the agent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    pub name: String,
    pub agent: String,
    pub model: String,
    pub args: Vec<String>,
    pub gateway: String,
}

/// A real server.
pub struct RealServer {
    client: Client,
    host: Option<Box<dyn LocalMachine>>,
}

impl RealServer {
    pub fn new(client: Client, host: Option<Box<dyn LocalMachine>>) -> Self {
        Self { client, host }
    }

    async fn converse(
        &self,
        outgoing: &mut mpsc::UnboundedReceiver<ClientMessage>,
        incoming: &mpsc::UnboundedSender<Incoming>,
        retry: &mut Duration,
    ) -> beckon_client::Result<()> {
        let mut socket = self.client.connect_slim().await?;
        // The reducer sends again, after `HELLO`, whatever still matters.
        while outgoing.try_recv().is_ok() {}
        *retry = FIRST_RETRY;
        let mut pinged = false;
        loop {
            tokio::select! {
                Some(frame) = outgoing.recv() => socket.send(&frame).await?,
                frame = socket.recv() => {
                    let frame = match frame {
                        Err(beckon_client::Error::Malformed(_)) => Some(ServerMessage::Unknown),
                        frame => frame?,
                    };
                    let Some(frame) = frame else { return Ok(()) };
                    pinged = false;
                    let _ = incoming.send(Incoming::Frame(frame));
                }
                () = tokio::time::sleep(QUIET) => match std::mem::replace(&mut pinged, true) {
                    true => return Ok(()),
                    false => socket.send(&ClientMessage::Ping).await?,
                },
            }
        }
    }
}

#[async_trait]
impl Backend for RealServer {
    async fn stay_connected(
        &self,
        mut outgoing: mpsc::UnboundedReceiver<ClientMessage>,
        incoming: mpsc::UnboundedSender<Incoming>,
    ) {
        let mut retry = FIRST_RETRY;
        loop {
            let news = match self.converse(&mut outgoing, &incoming, &mut retry).await {
                Err(error) if error.is_unauthorized() => Incoming::Refused(error.to_string()),
                _ => Incoming::Lost,
            };
            if incoming.send(news).is_err() {
                return;
            }
            tokio::time::sleep(retry).await;
            retry = LONGEST_RETRY.min(retry * 2);
        }
    }

    async fn call(&self, name: &str, request: Value) -> Result<Value> {
        Ok(self.client.call_by_name(name, &request).await?)
    }

    async fn upload(&self, image: Vec<u8>) -> Result<String> {
        Ok(self.client.upload(image).await?)
    }

    fn host(&self) -> Option<&dyn LocalMachine> {
        self.host.as_deref()
    }
}
