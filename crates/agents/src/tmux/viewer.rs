//! A pane as someone sees it who is attached from afar.
//!
//! A viewer is a client of its own, so to the rest of Beckon it is an attached terminal, and its keys are a person's.

use std::time::UNIX_EPOCH;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{
    DEFAULT_SIZE, Input, Screen, Terminal, Tmux,
    link::{FACTS, TmuxLink, parse_capture},
};

/// One remote person's view of a pane.
pub struct PaneViewer {
    link: TmuxLink,
    /// How many of the session's clients are Beckon's: this one, and the driver's if there is one.
    own_clients: u32,
    /// The size that it last gave the window.
    size: Mutex<Option<(u16, u16)>>,
    /// Changes with the pane, and when watchers are woken.
    changes: watch::Receiver<()>,
    wake: tokio::sync::mpsc::UnboundedSender<()>,
}

fn seconds() -> u64 {
    UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

impl PaneViewer {
    /// Joins a session that a driver follows too.
    pub async fn beside_driver(tmux: &Tmux, session: &str) -> Result<Self> {
        Ok(Self::new(TmuxLink::join(tmux, session).await?, 2))
    }

    /// Joins a session that nothing else of Beckon's does.
    pub async fn alone(tmux: &Tmux, session: &str) -> Result<Self> {
        Ok(Self::new(TmuxLink::open(tmux, session).await?, 1))
    }

    fn new(link: TmuxLink, own_clients: u32) -> Self {
        let (announce, changes) = watch::channel(());
        let (wake, mut woken) = tokio::sync::mpsc::unbounded_channel();
        let mut pane_changes = link.changes();
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    changed = pane_changes.changed() => if changed.is_err() { break },
                    woken = woken.recv() => if woken.is_none() { break },
                }
                announce.send_replace(());
            }
        });
        Self {
            link,
            own_clients,
            size: Mutex::new(None),
            changes,
            wake,
        }
    }

    /// Changes whenever the screen may have, and closes with the link.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.clone()
    }

    /// Makes everyone who waits for a change look again.
    pub fn wake_watchers(&self) {
        // With the link closed, they have been woken already.
        let _ = self.wake.send(());
    }

    /// The screen, and the same with its colour escapes.
    pub async fn capture(&self) -> Result<(Screen, String)> {
        let pane = self.link.pane();
        let describe = format!("display-message -p -t {pane} '{FACTS}'");
        let plain = format!("capture-pane -p -t {pane}");
        let styled = format!("capture-pane -p -e -N -t {pane}");
        let output = self.link.run(&[&describe, &plain, &styled]).await?;
        // Both captures have a line for each row.
        let lines: Vec<_> = output.split_inclusive('\n').collect();
        let (plain, styled) = lines.split_at(lines.len().div_ceil(2));
        Ok((parse_capture(&plain.concat(), seconds())?, styled.concat()))
    }

    /// Whether the program has yet to read something that was typed.
    pub fn has_unread_input(&self) -> bool {
        self.link.has_unread_input()
    }

    /// Returns `false` if nothing went in because Beckon had locked the terminal.
    pub async fn type_as_person(&self, input: Input) -> Result<bool> {
        let pane = self.link.pane();
        let note_key = format!("set-option -p -t {pane} @last-key {}", seconds());
        let leave_scrollback = format!("copy-mode -q -t {pane}");
        let is_locked = format!("display-message -p -t {pane} '#{{pane_input_off}}'");
        let send = self.link.typing_command(input).await?;
        let commands = [&*note_key, &leave_scrollback, &is_locked, &send];
        Ok(self.link.run(&commands).await?.trim() == "0")
    }

    /// Sets the window's size, unless another terminal is attached.
    pub async fn resize(&self, size: (u16, u16)) -> Result<()> {
        if *self.size.lock() == Some(size) {
            return Ok(());
        }
        let count = format!(
            "display-message -p -t {} '#{{session_attached}}'",
            self.link.pane()
        );
        let clients = self.link.run(&[&count]).await?;
        let clients: u32 = clients
            .trim()
            .parse()
            .context("tmux did not count its clients")?;
        if clients <= self.own_clients {
            self.link.resize(size).await?;
            *self.size.lock() = Some(size);
        }
        Ok(())
    }

    /// Gives a window that it has resized the size of one that nobody looks at.
    pub async fn undo_resize(&self) -> Result<()> {
        let was_resized = self.size.lock().is_some();
        if was_resized {
            self.resize(DEFAULT_SIZE).await?;
        }
        Ok(())
    }
}
