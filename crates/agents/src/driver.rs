//! What a supervisor runs: one link to a live agent, of whatever kind.

use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, PromptContent};
use serde_json::Value;

use crate::{Command, Event, RequestKey};

/// One way of talking to an agent, such as through its terminal UI.
#[async_trait]
pub trait Driver: Send + Sync {
    /// Connects, and then reports and obeys until the link or the commands end. It never ends the agent, and is run
    /// again while the agent lives. It sends [`Event::Synced`] once it has asked again all that is still open.
    async fn run(
        &self,
        recovery: Recovery,
        commands: &mut dyn Commands,
        events: Events,
    ) -> Result<()>;
}

/// Where a driver's commands come from.
#[async_trait]
pub trait Commands: Send {
    /// The next command, which the driver must reply to before it takes another, or `None` when it should return.
    /// Cancelling this loses nothing.
    async fn next(&mut self) -> Option<Command>;
}

/// What is remembered of a session from before the server restarted, or the link was lost.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recovery {
    /// The requests that were open, oldest first. Those in doubt are among them.
    pub open: Vec<(RequestKey, PromptContent)>,
    /// The answers that may have been written, and that the agent may yet act on.
    pub in_doubt: Vec<(RequestKey, Answer)>,
    /// The last [`Event::Memo`].
    pub memo: Option<Value>,
}

/// Where a session's events go. The server has dealt with each when `send` returns.
#[derive(Clone)]
pub struct Events(Arc<dyn Fn(Event) -> Result<()> + Send + Sync>);

impl Events {
    /// Events that go to `sink`.
    pub fn new(sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self::fallible(move |event| {
            sink(event);
            Ok(())
        })
    }

    /// Events that go to a sink that may be unable to deal with one, and that logs why.
    pub fn fallible(sink: impl Fn(Event) -> Result<()> + Send + Sync + 'static) -> Self {
        Self(Arc::new(sink))
    }

    /// Hands over one event, which is so whether or not the server can record it.
    pub fn send(&self, event: Event) {
        let _ = self.try_send(event);
    }

    /// Hands over one event, and says whether the server has recorded it.
    pub fn try_send(&self, event: Event) -> Result<()> {
        (self.0)(event)
    }
}
