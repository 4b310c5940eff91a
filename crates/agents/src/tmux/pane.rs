//! Reading an agent's terminal.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout_at},
};

use super::{Screen, Terminal, Tmux, link::TmuxLink};

/// A frame comes in several writes. This gives the rest time to follow the first.
const FRAME: Duration = Duration::from_millis(2);

/// A woken agent has drawn again when its screen has changed and then stood still this long. A spinner never does.
const REDRAW: Duration = Duration::from_millis(400);
const WAKE_TIMEOUT: Duration = Duration::from_secs(3);

/// An agent's terminal. Each clone keeps its own count of the changes that it has seen.
#[derive(Clone)]
pub struct Pane {
    pub(super) terminal: Arc<dyn Terminal>,
    changes: watch::Receiver<()>,
}

impl Pane {
    /// A pane on any terminal.
    pub fn new(terminal: Arc<dyn Terminal>) -> Self {
        let changes = terminal.changes();
        Self { terminal, changes }
    }

    /// Joins a tmux session.
    pub async fn open(tmux: &Tmux, session: &str) -> Result<Self> {
        let link = TmuxLink::open(tmux, session).await?;
        Ok(Self::new(Arc::new(link)))
    }

    /// Returns when the pane may have changed since the last return, or has closed. Cancelling it loses nothing.
    pub async fn changed(&mut self) {
        let _ = self.changes.clone().changed().await;
        sleep(FRAME).await;
        self.changes.mark_unchanged();
    }

    /// Fails once the agent has exited, or the link to its terminal is lost.
    pub async fn capture(&self) -> Result<Screen> {
        self.terminal.capture().await
    }

    /// The same, after waking an agent that is suspended and letting it draw again.
    pub async fn capture_awake(&self) -> Result<Screen> {
        let mut screen = self.capture().await?;
        if !screen.suspended {
            return Ok(screen);
        }
        self.terminal.wake().await?;
        let deadline = Instant::now() + WAKE_TIMEOUT;
        let put_away = screen.text.clone();
        while Instant::now() < deadline {
            sleep(REDRAW).await;
            let before = std::mem::replace(&mut screen, self.capture().await?);
            if !screen.suspended && screen.text != put_away && screen.text == before.text {
                break;
            }
        }
        Ok(screen)
    }

    /// The visible text with its colour escapes, to tell a dimmed placeholder from a draft.
    pub async fn capture_styled(&self) -> Result<String> {
        self.terminal.capture_styled().await
    }

    /// The visible text, below up to this many lines that have scrolled away.
    pub async fn capture_with_history(&self, lines: u16) -> Result<String> {
        self.terminal.capture_with_history(lines).await
    }

    /// Tells an agent that has exited from a link that was lost, after a capture has failed.
    pub async fn has_exited(&self) -> bool {
        self.terminal.has_exited().await
    }

    /// Whether the agent has yet to read something that was typed.
    pub fn has_unread_input(&self) -> bool {
        self.terminal.has_unread_input()
    }

    /// Captures now and after every change, until `read` finds something. `None` is a timeout.
    pub async fn wait_for<T>(
        &self,
        limit: Duration,
        mut read: impl FnMut(&Screen) -> Option<T> + Send,
    ) -> Result<Option<T>> {
        let deadline = Instant::now() + limit;
        let mut pane = self.clone();
        pane.changes.mark_unchanged();
        loop {
            if let Some(found) = read(&pane.capture().await?) {
                return Ok(Some(found));
            }
            if timeout_at(deadline, pane.changed()).await.is_err() {
                return Ok(None);
            }
        }
    }

    /// Undoes a size left by a small terminal. The next terminal to attach sets its own again.
    pub async fn restore_size(&self) -> Result<()> {
        self.terminal.restore_size().await
    }
}
