//! What a runner and the server say to each other on `/run`. Both are the same binary.

use std::time::Duration;

use beckon_agents::{Env, Event};
use beckon_web::ws_types::{InteractivePrompt, PromptResponse, RequestId, SessionId};
use serde::{Deserialize, Serialize};

pub const PATH: &str = "run";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Start {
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

#[derive(Debug, Serialize, Deserialize)]
pub enum FromRunner {
    Start(Start),
    /// A row of the worker's chat, or its exit.
    Event(Box<Event>),
    /// An answer that came by elicitation, to one of this run's own prompts.
    Answer(PromptResponse),
}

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
    /// Someone has ended the session.
    End,
    /// The last message, after the worker's exit. Each held request that was refused has a line.
    Over {
        denied_requests: Vec<String>,
    },
}
