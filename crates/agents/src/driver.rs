//! The part of an adapter that lives as long as a session.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, PromptContent};
use serde_json::Value;

use crate::{
    Delivery, Event, Launch, Message, RequestKey, RewindPoint, SendResult,
    tmux::{Pane, Screen},
};

/// Everything that a driver is given.
pub struct Link {
    pub launch: Launch,
    pub pane: Pane,
    pub events: Events,
    /// Empty for a new session.
    pub recovery: Recovery,
}

/// What the server remembers of a session from before it restarted.
#[derive(Clone, Debug, Default)]
pub struct Recovery {
    /// The requests that were open, oldest first.
    pub open: Vec<(RequestKey, PromptContent)>,
    /// An answer was on its way, and the agent may be acting on it yet.
    pub delivering: bool,
    /// The last [`Event::Memo`].
    pub memo: Option<Value>,
}

/// Where a session's events go. The server has dealt with each when `send` returns.
#[derive(Clone)]
pub struct Events(Arc<dyn Fn(Event) + Send + Sync>);

impl Events {
    pub fn new(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Arc::new(sink))
    }

    pub fn send(&self, event: Event) {
        (self.0)(event);
    }
}

/// Whether a screen needs the generic mirror and keypad.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The composer, a turn in progress, a dialog that the driver deals with, or nothing drawn yet.
    Known,
    /// Mirrored once it has stood still for a moment, so a half-drawn frame may be reported as this.
    Unknown,
}

/// One session's adapter. Its methods are called one at a time, and each must end within seconds.
#[async_trait]
pub trait Driver: Send {
    /// Whether it has seen enough of the agent to have asked again every request that is still open.
    fn is_synced(&self) -> bool;

    /// Whether a turn is running in which any request would come by [`Driver::wait`] first. The pane is then little
    /// but a spinner and growing text, and is read less often.
    fn is_coasting(&self) -> bool {
        false
    }

    /// Waits until the agent's own channels have news. It is cancelled whenever something else
    /// happens first, so it only receives and stores; [`Driver::observe`] acts.
    async fn wait(&mut self);

    /// Reports what has changed. Called at the start, after `wait` returns, after the pane
    /// changes and after every command, with the screen as it now is. An error is logged.
    async fn observe(&mut self, screen: &Screen) -> Result<Reading>;

    /// An error means that the agent still waits.
    async fn answer(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Delivery>;

    /// An error means that nothing reached the model.
    async fn send(&mut self, message: &Message) -> Result<SendResult>;

    async fn interrupt(&mut self) -> Result<()>;

    async fn set_mode(&mut self, mode: &str) -> Result<()>;

    async fn rewind(&mut self, to: &RewindPoint) -> Result<()>;

    /// The agent has exited: reports the rest of its transcript.
    async fn finish(&mut self) {}
}
