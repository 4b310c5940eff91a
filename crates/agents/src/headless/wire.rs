//! What a runner and the server say to each other on `/run`. Both are the same binary.

use std::time::Duration;

use beckon_web::ws_types::{
    Answer, InteractivePrompt, PromptContent, PromptResponse, RequestId, SessionId,
};
use serde::{Deserialize, Serialize};

use crate::{Env, Event, RequestKey};

pub const PATH: &str = "run";

/// The run that a runner asks to be granted.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
    /// The agent's name. Without it, [`super::DEFAULT_AGENT`].
    pub agent: Option<String>,
    pub cwd: String,
    pub task: String,
    pub timeout: Option<Duration>,
    pub hold_network: bool,
    /// The variables that choose where held requests go once they are allowed.
    #[serde(default)]
    pub proxy_env: Env,
    /// Deny every request at once, with this reason.
    pub refusal: Option<String>,
}

/// A frame from the runner to the server.
#[derive(Debug, Serialize, Deserialize)]
pub enum FromRunner {
    Start(Start),
    /// A row of the worker's chat, or its exit.
    Event(Box<Event>),
    /// An answer that came by elicitation, to one of this run's own prompts.
    Answer(PromptResponse),
    /// A request that the worker made in its output. [`ToRunner::Decided`] follows, unless it is withdrawn.
    Ask {
        key: RequestKey,
        content: Box<PromptContent>,
    },
    Withdraw(RequestKey),
}

/// A frame from the server to the runner.
#[derive(Debug, Serialize, Deserialize)]
pub enum ToRunner {
    Granted {
        session: SessionId,
        url: String,
        proxy: Option<String>,
    },
    Refused(String),
    Asked(Box<InteractivePrompt>),
    Closed(RequestId),
    /// The answer to a [`FromRunner::Ask`], or why it is denied with none.
    Decided {
        key: RequestKey,
        answer: Result<Answer, String>,
    },
    /// Someone has ended the session.
    End,
    /// The last message, after the worker's exit. Each held request that was refused has a line.
    Over {
        denied_requests: Vec<String>,
    },
}
