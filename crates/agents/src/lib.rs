//! One adapter per coding agent, and the tmux driver beneath them.
//!
//! This is the only crate that knows tmux or a vendor's formats. It talks to the server in
//! [`Event`]s and [`Command`]s, which are plain serialisable data.

pub mod acp;
mod adapter;
mod agent;
pub mod attach;
pub mod claude;
pub mod codex;
mod driver;
mod exit_status;
pub mod gemini;
pub mod headless;
pub mod live;
pub mod opencode;
pub mod program;
mod protocol;
#[cfg(test)]
pub mod replay;
pub mod runtime;
mod support;
pub mod tmux;

use std::sync::Arc;

pub use adapter::*;
pub use agent::*;
pub use driver::*;
pub use protocol::*;
pub use support::{
    MAX_LINE_BYTES, enclosing, form, may_be_command, mode, notice, prompts, proxy_env,
};

/// The agents that need no entry in the user's settings.
pub fn built_in() -> Vec<Arc<dyn Agent>> {
    vec![
        Arc::new(claude::Claude),
        Arc::new(codex::Codex),
        Arc::new(gemini::Gemini),
        Arc::new(opencode::OpenCode),
        Arc::new(acp::Definition::copilot()),
        Arc::new(acp::Definition::qwen()),
    ]
}

/// The built-in agent that `beckon new NAME` starts.
pub fn find(name: &str) -> anyhow::Result<Arc<dyn Agent>> {
    find_among(built_in(), name)
}

/// The agent of this name, or an error that lists them all.
pub fn find_among(agents: Vec<Arc<dyn Agent>>, name: &str) -> anyhow::Result<Arc<dyn Agent>> {
    let known: Vec<_> = agents.iter().map(|agent| agent.about().name).collect();
    let found = agents.into_iter().find(|agent| agent.about().name == name);
    found.ok_or_else(|| {
        anyhow::anyhow!("unknown agent {name:?}: choose one of {}", known.join(", "))
    })
}
