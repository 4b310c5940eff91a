//! Reading an agent's terminal.

use std::{
    path::PathBuf,
    time::{Duration, UNIX_EPOCH},
};

use anyhow::{Context, Result, ensure};
use tokio::time::{Instant, sleep, timeout_at};

use super::{DEFAULT_SIZE, Tmux, control::Control, server::COMING_AND_GOING};

/// A frame comes in several writes. This gives the rest time to follow the first.
const FRAME: Duration = Duration::from_millis(2);

/// How long after a key, in tmux's whole seconds, the agent may still be acting on it.
const TYPING_SECONDS: u64 = 2;

const FACTS: &str = "#{pane_dead} #{session_attached} #{session_activity} #{pane_width} #{pane_height} #{pane_title}";

/// What a pane shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Screen {
    /// Plain `capture-pane -p` text.
    pub text: String,
    pub title: String,
    /// Columns and rows.
    pub size: (u16, u16),
    /// Whether a person's terminal is attached.
    pub attached: bool,
    /// Whether a key may have come a moment ago, perhaps from a terminal that has since detached.
    pub recent_key: bool,
}

impl Screen {
    /// Whether someone at the terminal pressed a key a moment ago, and so may be answering too.
    pub fn typing(&self) -> bool {
        self.attached && self.recent_key
    }
}

/// An agent's terminal.
#[derive(Clone)]
pub struct Pane {
    pub(super) tmux: Tmux,
    pub(super) control: Control,
    /// `%N`.
    pub(super) id: String,
    pub(super) tty: PathBuf,
}

impl Pane {
    /// Joins a session, and clears away any lock or client that an earlier server left on it.
    pub async fn open(tmux: &Tmux, session: &str) -> Result<Self> {
        let _alone = COMING_AND_GOING.lock().await;
        let control = Control::attach(tmux, session)?;
        control.end_leftovers(session).await?;
        let facts = control
            .run(&[
                "select-pane -e",
                "display-message -p '#{pane_id} #{pane_tty}'",
            ])
            .await?;
        let (id, tty) = facts
            .trim()
            .split_once(' ')
            .context("tmux did not describe the pane")?;
        Ok(Self {
            tmux: tmux.clone(),
            control,
            id: id.to_owned(),
            tty: tty.into(),
        })
    }

    /// Returns when the pane may have changed since the last return, or has closed. Cancelling it loses nothing.
    pub async fn changed(&mut self) {
        let _ = self.control.news.clone().changed().await;
        sleep(FRAME).await;
        self.control.news.mark_unchanged();
    }

    /// Fails once the agent has exited.
    pub async fn capture(&self) -> Result<Screen> {
        let facts = format!("display-message -p -t {} '{FACTS}'", self.id);
        let output = self
            .control
            .run(&[&facts, &format!("capture-pane -p -t {}", self.id)])
            .await?;
        let (facts, text) = output.split_once('\n').unwrap_or_default();
        let facts: Vec<&str> = facts.splitn(6, ' ').collect();
        let number = |index: usize| {
            facts
                .get(index)
                .and_then(|fact| fact.parse::<u64>().ok())
                .unwrap_or_default()
        };
        ensure!(number(0) == 0, "the agent has exited");
        // One of the clients is Beckon's.
        let attached = number(1) > 1;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let recent_key = now <= number(2) + TYPING_SECONDS;
        Ok(Screen {
            text: text.to_owned(),
            title: facts.get(5).unwrap_or(&"").trim().to_owned(),
            size: (number(3) as u16, number(4) as u16),
            attached,
            recent_key,
        })
    }

    /// The visible text with its colour escapes, to tell a dimmed placeholder from a draft.
    pub async fn capture_styled(&self) -> Result<String> {
        self.control
            .run(&[&format!("capture-pane -p -e -t {}", self.id)])
            .await
    }

    /// Captures now and after every change, until `read` finds something. `None` is a timeout.
    pub async fn wait_for<T>(
        &self,
        limit: Duration,
        mut read: impl FnMut(&Screen) -> Option<T> + Send,
    ) -> Result<Option<T>> {
        let (mut pane, deadline) = (self.clone(), Instant::now() + limit);
        pane.control.news.mark_unchanged();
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
        let resize = format!(
            "resize-window -t {} -x {} -y {}",
            self.id, DEFAULT_SIZE.0, DEFAULT_SIZE.1
        );
        self.control
            .run(&[
                &resize,
                &format!("set-option -wu -t {} window-size", self.id),
            ])
            .await
            .map(drop)
    }
}
