//! A private tmux server in control mode, and the one guarded path for keys.

use std::time::Duration;

use anyhow::Result;
use beckon_web::ws_types::Key;

/// What a pane shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Screen {
    /// Plain `capture-pane -p` text.
    pub text: String,
    pub title: String,
    pub columns: u16,
    /// Column and row, from zero.
    pub cursor: (u16, u16),
    /// Whether a person's terminal is attached.
    pub attached: bool,
}

/// An agent's terminal.
#[derive(Clone)]
pub struct Pane {}

impl Pane {
    /// The process id of the agent.
    pub fn pid(&self) -> u32 {
        todo!()
    }

    pub async fn capture(&self) -> Result<Screen> {
        todo!()
    }

    /// The visible text with its colour escapes, to tell a dimmed placeholder from a draft.
    pub async fn capture_styled(&self) -> Result<String> {
        todo!()
    }

    /// Captures now and after every change, until `read` finds something. `None` is a timeout.
    pub async fn wait_for<T>(
        &self,
        _limit: Duration,
        _read: impl FnMut(&Screen) -> Option<T> + Send,
    ) -> Result<Option<T>> {
        todo!()
    }

    /// Locks the terminal's input, lets keys in flight settle, and captures. Only if `check`
    /// finds what it expects are keys possible. Dropping the guard unlocks, as does Beckon's death.
    pub async fn guard<T>(&self, _check: impl FnOnce(&Screen) -> Option<T> + Send) -> Result<Option<(Guard, T)>> {
        todo!()
    }
}

/// The only way to type into a pane. What a person types meanwhile is discarded, so be brief.
pub struct Guard {}

impl Guard {
    pub async fn press(&mut self, _key: Key) -> Result<()> {
        todo!()
    }

    /// Control and a letter.
    pub async fn control(&mut self, _letter: char) -> Result<()> {
        todo!()
    }

    /// A bracketed paste, with control characters other than newline and tab removed.
    pub async fn paste(&mut self, _text: &str) -> Result<()> {
        todo!()
    }

    /// [`Pane::wait_for`], keeping the lock.
    pub async fn wait_for<T>(
        &mut self,
        _limit: Duration,
        _read: impl FnMut(&Screen) -> Option<T> + Send,
    ) -> Result<Option<T>> {
        todo!()
    }
}
