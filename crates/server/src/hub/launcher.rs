//! The seam between the hub and the agents' processes, so that tests can run the hub without tmux.

use anyhow::Result;
use beckon_agents::{Command, Events, Launch, Recovery, runtime::Runtime};
use beckon_web::ws_types::SessionId;
use futures_util::future::BoxFuture;
use tokio::sync::mpsc;

/// Starts agents, and connects the hub to them.
pub trait Launcher: Send + Sync {
    /// Starts a session's processes.
    fn start<'a>(&'a self, launch: &'a Launch) -> BoxFuture<'a, Result<()>>;

    /// Carries a session's commands and events, until it has sent `Exited`.
    fn drive(
        &self,
        id: SessionId,
        recovery: Recovery,
        commands: mpsc::UnboundedReceiver<Command>,
        events: Events,
    ) -> BoxFuture<'_, ()>;
}

impl Launcher for Runtime {
    fn start<'a>(&'a self, launch: &'a Launch) -> BoxFuture<'a, Result<()>> {
        Box::pin(Runtime::start(self, launch))
    }

    fn drive(
        &self,
        id: SessionId,
        recovery: Recovery,
        commands: mpsc::UnboundedReceiver<Command>,
        events: Events,
    ) -> BoxFuture<'_, ()> {
        Box::pin(Runtime::drive(self, id, recovery, commands, events))
    }
}
