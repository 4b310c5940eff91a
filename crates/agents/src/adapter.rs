//! The part of a vendor's support that lives as long as a link to its terminal UI.
//!
//! The terminal driver shows an [`Adapter`] each new screen and hands it each command. An answer takes two steps.
//! [`Adapter::prepare`] may fail, and writes nothing that could decide the request. [`Prepared::commit`] writes, and
//! cannot fail: once the answer may have arrived, the worst that can be said is [`Committed::InDoubt`].

use anyhow::Result;
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, Outcome, PromptContent, Trouble};
use futures_util::future::BoxFuture;

use crate::{
    Decider, Delivery, Events, Launch, Message, Recovery, RequestKey, Resolution, RewindPoint,
    SendResult, Steering,
    tmux::{Pane, Screen},
};

/// Everything that an adapter is given.
pub struct Link {
    pub launch: Launch,
    pub pane: Pane,
    pub events: Events,
    /// Empty for a new session.
    pub recovery: Recovery,
}

/// Whether a screen must be shown to the user as it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reading {
    /// The composer, a turn in progress, a dialog that the adapter deals with, or nothing drawn yet.
    Known,
    /// Mirrored once it has stood still for a moment, so a half-drawn frame may be reported as this.
    Unknown,
}

/// One session's adapter. Its methods are called one at a time, and each must end within seconds.
#[async_trait]
pub trait Adapter: Send {
    /// Whether it has seen enough of the agent to have asked again every request that is still open.
    fn is_synced(&self) -> bool;

    /// Whether a turn is running in which any request would come by [`Adapter::wait`] first. The pane is then little
    /// but a spinner and growing text, and is read less often.
    fn is_only_streaming(&self) -> bool {
        false
    }

    /// What it knows to be holding the session up. Asked after each [`Adapter::observe`].
    fn trouble(&self) -> Option<Trouble> {
        None
    }

    /// Waits until the agent's own channels have news. It is cancelled whenever something else
    /// happens first, so it only receives and stores; [`Adapter::observe`] acts.
    async fn wait(&mut self);

    /// Reports what has changed. Called at the start, after `wait` returns, after the pane
    /// changes and after every command, with the screen as it now is. An error is logged.
    async fn observe(&mut self, screen: &Screen) -> Result<Reading>;

    /// Gets an answer ready to go. An error means that nothing was written that could decide the request.
    async fn prepare<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>>;

    /// An error means that nothing reached the model.
    async fn send(&mut self, message: &Message) -> Result<SendResult>;

    /// Stops the running turn, if there is one.
    async fn interrupt(&mut self) -> Result<()>;

    /// Switches to one of the modes that it last reported.
    async fn set_mode(&mut self, mode: &str) -> Result<()>;

    /// Changes the model, the effort or both, and leaves the user's defaults as they are.
    async fn set_model(&mut self, _model: Option<&str>, _effort: Option<&str>) -> Result<()> {
        anyhow::bail!("this session's model can be changed only in its terminal")
    }

    /// Hears what waits to go into the running turn. An adapter that must make an opening for it does so.
    fn await_opening(&mut self, _wanted: Steering) {}

    /// Drops a message of the user's, and all after it, from the conversation.
    async fn rewind(&mut self, to: &RewindPoint) -> Result<()>;

    /// The link is ending: reports the rest of the transcript.
    async fn finish(&mut self) {}
}

/// An answer that is ready to go. Dropping it writes nothing.
#[must_use]
pub struct Prepared<'a> {
    commit: BoxFuture<'a, Committed>,
    writes: bool,
}

impl<'a> Prepared<'a> {
    /// `commit` writes the answer and looks for its effect. It is not polled before [`Prepared::commit`].
    pub fn new(commit: impl Future<Output = Committed> + Send + 'a) -> Self {
        Self {
            commit: Box::pin(commit),
            writes: true,
        }
    }

    /// The request has already closed, so there is nothing to write.
    pub fn gone(resolution: Resolution) -> Self {
        Self {
            commit: Box::pin(std::future::ready(Committed::Gone(resolution))),
            writes: false,
        }
    }

    /// Adds a step that runs once the result is known.
    pub fn inspect(self, step: impl FnOnce(&Committed) + Send + 'a) -> Self {
        let commit = async move {
            let committed = self.commit.await;
            step(&committed);
            committed
        };
        Self {
            commit: Box::pin(commit),
            writes: self.writes,
        }
    }

    /// Whether committing sends anything to the agent.
    pub fn writes(&self) -> bool {
        self.writes
    }

    /// Sends the answer.
    pub async fn commit(self) -> Committed {
        self.commit.await
    }
}

/// What came of an answer that was written.
#[derive(Clone, Debug, PartialEq)]
pub enum Committed {
    /// There is evidence that the agent stopped waiting because of this answer.
    Taken,
    /// The agent stopped waiting for another reason, or does not say which.
    Gone(Resolution),
    /// The agent has shown nothing yet, and may still act on it. The text says what was seen.
    InDoubt(String),
}

impl Committed {
    /// The verdict on an answer with the outcome `sent`, when someone at the terminal may have answered too.
    pub fn after_race(evidence: Resolution, sent: Outcome) -> Self {
        let differs = evidence.outcome != sent && evidence.outcome != Outcome::Unknown;
        match evidence.by {
            Decider::Beckon => Self::Taken,
            Decider::Unknown if differs => Self::Gone(Resolution::in_terminal(evidence.outcome)),
            _ => Self::Gone(evidence),
        }
    }
}

impl From<Committed> for Delivery {
    fn from(committed: Committed) -> Self {
        match committed {
            Committed::Taken => Self::Taken,
            Committed::Gone(resolution) => Self::Gone(resolution),
            Committed::InDoubt(why) => Self::InDoubt(why),
        }
    }
}
