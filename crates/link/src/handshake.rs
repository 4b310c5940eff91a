//! The Noise handshake, in the pattern XK.
//!
//! The machine knows the home's key from its invitation. It shows its own key and its [`Greeting`] only in the third
//! message, which answers a fresh one of the home's, so a recorded handshake cannot be played again.

use anyhow::{Context, Result};
use futures_util::SinkExt;
use serde::{Deserialize, Serialize};
use snow::{Builder, HandshakeState};

use crate::{Link, Pipe, ToHome, ToMachine, frames::Greeting};

const PATTERN: &str = "Noise_XK_25519_ChaChaPoly_SHA256";
const PROLOGUE: &[u8] = b"beckon-link";
const MAX_MESSAGE_BYTES: usize = 1 << 10;

const WRONG_HOME: &str = "what answered is not the home that made the invitation";

/// One server's key pair, in hex.
#[derive(Clone, Serialize, Deserialize)]
pub struct Keys {
    pub secret: String,
    pub public: String,
}

impl Keys {
    /// A new pair.
    pub fn generate() -> Result<Self> {
        let pair = builder()?.generate_keypair()?;
        Ok(Self {
            secret: hex::encode(pair.private),
            public: hex::encode(pair.public),
        })
    }
}

/// A handshake in which the home has proved its key, and the machine has yet to say who it is.
pub struct Reached {
    pipe: Pipe,
    noise: HandshakeState,
}

/// A machine that has proved its key. Whether it is welcome is for the home to say.
pub struct Arrival {
    /// Its public key, in hex.
    pub key: String,
    pub greeting: Greeting,
    pub link: ToMachine,
}

fn builder<'a>() -> Result<Builder<'a>> {
    Ok(Builder::new(PATTERN.parse()?).prologue(PROLOGUE)?)
}

async fn write(pipe: &mut Pipe, noise: &mut HandshakeState, payload: &[u8]) -> Result<()> {
    let mut message = vec![0; MAX_MESSAGE_BYTES];
    let length = noise.write_message(payload, &mut message)?;
    message.truncate(length);
    pipe.outgoing.send(message.into()).await
}

async fn read(pipe: &mut Pipe, noise: &mut HandshakeState) -> Result<Vec<u8>> {
    let message = pipe.receive().await?;
    let mut payload = vec![0; MAX_MESSAGE_BYTES];
    let length = noise.read_message(&message, &mut payload)?;
    payload.truncate(length);
    Ok(payload)
}

/// The machine's first half. The home takes no note of a handshake that stops here.
pub async fn reach(mut pipe: Pipe, own: &Keys, home_key: &str) -> Result<Reached> {
    let secret = hex::decode(&own.secret)?;
    let home_key = hex::decode(home_key)?;
    let mut noise = builder()?
        .local_private_key(&secret)?
        .remote_public_key(&home_key)?
        .build_initiator()?;
    write(&mut pipe, &mut noise, &[]).await?;
    read(&mut pipe, &mut noise).await.context(WRONG_HOME)?;
    Ok(Reached { pipe, noise })
}

impl Reached {
    /// The machine's second half. The link's first frame says whether it is welcome.
    pub async fn greet(mut self, greeting: &Greeting) -> Result<ToHome> {
        let payload = serde_json::to_vec(greeting)?;
        write(&mut self.pipe, &mut self.noise, &payload).await?;
        let noise = self.noise.into_stateless_transport_mode()?;
        Ok(Link::start(self.pipe, noise))
    }
}

/// The home's side.
pub async fn accept(mut pipe: Pipe, own: &Keys) -> Result<Arrival> {
    let secret = hex::decode(&own.secret)?;
    let mut noise = builder()?.local_private_key(&secret)?.build_responder()?;
    read(&mut pipe, &mut noise).await?;
    write(&mut pipe, &mut noise, &[]).await?;
    let payload = read(&mut pipe, &mut noise).await?;
    let key = noise.get_remote_static().context("it showed no key")?;
    Ok(Arrival {
        key: hex::encode(key),
        greeting: serde_json::from_slice(&payload)?,
        link: Link::start(pipe, noise.into_stateless_transport_mode()?),
    })
}
