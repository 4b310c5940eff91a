//! A person's terminal on a session.
//!
//! tmux redraws what it understood of an agent's output, and answers the agent's queries itself. That loses the
//! scrollback, notifications, the keyboard protocol and the colours. So the terminal that starts a session is
//! connected to the agent directly, and tmux gets a copy:
//!
//! ```text
//! terminal ── direct ──── output, replies ──── relay ── pty ── job ── agent
//!                └─ keys ── tmux's pane ── keys ──┘└── a copy of the output ── tmux's pane
//! ```
//!
//! 1. The command line opens a [`TerminalSocket`], and names it in the session's environment.
//! 2. `beckon exec` starts in the pane, connects to it, and becomes the `relay`. That runs the agent on a terminal of
//!    its own, under a `job` leader which does what a shell would: it sees the agent stop, continue and exit.
//! 3. `direct` prints the agent's bytes, and returns the terminal's replies. Keys still go through tmux, so the lock
//!    that guards Beckon's answers holds for them too.
//! 4. When that terminal leaves, the relay goes on with tmux alone.
//!
//! Any later terminal, and any on a session that the app started, is an ordinary tmux client (`through_tmux`).

pub(crate) mod direct;
pub(crate) mod frames;
pub(crate) mod input;
pub(crate) mod job;
pub(crate) mod modes;
pub(crate) mod relay;
pub(crate) mod sequences;
pub(crate) mod tty;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tokio::net::UnixListener;

pub use crate::exit_status::ExitStatus;

/// In a launch's environment, the path of a [`TerminalSocket`]. The agent never sees it.
pub const TERMINAL_VARIABLE: &str = "BECKON_TERMINAL";

/// Why a terminal no longer shows a session.
#[derive(Debug, PartialEq)]
pub enum DetachReason {
    /// The agent is still running.
    Detached,
    /// The agent has exited. `unseen` is what it left on its screen, if that is not on the terminal.
    Exited { status: ExitStatus, unseen: String },
    /// The agent has gone, and tmux cannot say how.
    Gone,
}

/// The socket on which a terminal waits for the session that it is starting.
pub struct TerminalSocket {
    listener: UnixListener,
    path: PathBuf,
}

impl TerminalSocket {
    /// Listens in the data folder, which must exist.
    pub fn open(home: &Path) -> Result<Self> {
        let path = home.join(format!("tty-{:08x}.sock", rand::random::<u32>()));
        let listener = UnixListener::bind(&path)
            .with_context(|| format!("cannot listen on {}", path.display()))?;
        Ok(Self { listener, path })
    }

    /// The value for [`TERMINAL_VARIABLE`].
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for TerminalSocket {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}
