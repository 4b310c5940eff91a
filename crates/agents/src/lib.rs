//! One adapter per coding agent, and the tmux driver beneath them.
//!
//! This is the only crate that knows tmux or a vendor's formats. It talks to the server in
//! [`Event`]s and [`Command`]s, which are plain serialisable data.

mod adapter;
mod agent;
pub mod attach;
pub mod claude;
pub mod codex;
mod driver;
pub mod gemini;
pub mod live;
pub mod program;
mod protocol;
#[cfg(test)]
pub mod replay;
pub mod runtime;
pub mod support;
pub mod tmux;

pub use adapter::*;
pub use agent::*;
pub use driver::*;
pub use protocol::*;

/// Every agent that Beckon can drive.
pub const AGENTS: &[&dyn Agent] = &[&claude::Claude, &codex::Codex, &gemini::Gemini];

/// The agent that `beckon new NAME` starts.
pub fn find(name: &str) -> anyhow::Result<&'static dyn Agent> {
    AGENTS
        .iter()
        .copied()
        .find(|agent| agent.about().name == name)
        .ok_or_else(|| {
            let known: Vec<_> = AGENTS.iter().map(|agent| agent.about().name).collect();
            anyhow::anyhow!("unknown agent {name:?}: choose one of {}", known.join(", "))
        })
}
