//! Scripted models, and a harness for the real agents in real tmux and Chromium. It is never shipped.
//!
//! Every helper waits for what it needs, and panics with the panes and the server's log if that never comes.

pub mod browser;
mod host;
pub mod model;
pub mod nats;
pub mod release;
mod runner;
mod session;
mod shell;
mod tab;
mod terminal;
mod world;

use std::time::{Duration, Instant};

pub use host::{Cable, Host};
pub use runner::Runner;
pub use session::Session;
pub use shell::Shell;
pub use tab::Tab;
pub use terminal::Terminal;
pub use world::{AGENTS, PROTOCOL_AGENTS, World, kit_binary, new_tmux};

/// Long enough for a machine that is busy with other work.
pub const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

/// Tries until `attempt` gives something.
pub async fn eventually<T>(what: &str, mut attempt: impl AsyncFnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = attempt().await {
            return found;
        }
        assert!(
            began.elapsed() < WAIT_TIMEOUT,
            "gave up waiting until {what}"
        );
        tokio::time::sleep(Duration::from_millis(30)).await;
    }
}

/// Waits until `condition` holds.
pub async fn until(what: &str, mut condition: impl FnMut() -> bool) {
    eventually(what, async || condition().then_some(())).await;
}
