//! The terminal that started a session: it prints the agent's own bytes, and stops and exits as the agent does.

use std::{
    io::{self, IsTerminal, Write},
    time::Duration,
};

use anyhow::Result;
use futures_util::{SinkExt, StreamExt};
use rustix::{fs::Mode, process::Signal};
use tokio::{
    signal::unix::{SignalKind, signal},
    time::{Instant, timeout},
};

use super::{
    DetachReason, TerminalSocket,
    frames::{self, FrameStream, Start, ToRelay, ToTerminal},
    input::{InputSorter, Sorted},
    modes::TerminalModes,
    tty::{self, RawMode, SavedTitle, Signals, Stdin},
};
use crate::{
    support::until,
    tmux::{Keyboard, Tmux},
};

/// How often to check that a relay which has not connected yet is still running.
const RELAY_CHECK: Duration = Duration::from_millis(500);
/// A shell's `kill` sends its signal with the one that continues the job. Both have arrived within this.
const SIGNAL_DELAY: Duration = Duration::from_millis(100);

/// `None` means that the relay has dropped this terminal or has died, and tmux must be asked.
pub async fn show(
    tmux: &Tmux,
    session: &str,
    socket: TerminalSocket,
) -> Result<Option<DetachReason>> {
    let stream = loop {
        match timeout(RELAY_CHECK, socket.listener.accept()).await {
            Ok(accepted) => break accepted?.0,
            Err(_) if tmux.is_alive(session).await => {}
            Err(_) => return Ok(None),
        }
    };
    drop(socket);
    let start = describe_caller();
    let keyboard = Keyboard::attach(tmux, session, (start.size.columns, start.size.rows)).await?;
    let _title = SavedTitle::save();
    let mut terminal = DirectTerminal {
        relay: frames::connection(stream),
        keyboard,
        signals: Signals::catch()?,
        raw: Some(RawMode::enter()?),
        modes: TerminalModes::default(),
    };
    terminal.relay.send(frames::encode(&start)).await?;
    let outcome = terminal.run(tmux, session).await;
    tty::print(terminal.modes.undo().as_bytes());
    drop(terminal.raw);
    drop(terminal.relay);
    terminal.keyboard.detach().await;
    outcome
}

fn describe_caller() -> Start {
    let umask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    rustix::process::umask(umask);
    let raw_env = std::env::vars_os()
        .filter(|(name, value)| name.to_str().is_none() || value.to_str().is_none())
        .collect();
    Start {
        size: tty::size(),
        umask: umask.as_raw_mode() as _,
        raw_env,
        stderr_is_redirected: !io::stderr().is_terminal(),
    }
}

struct DirectTerminal {
    relay: FrameStream,
    keyboard: Keyboard,
    signals: Signals,
    /// `None` while another job has the terminal.
    raw: Option<RawMode>,
    modes: TerminalModes,
}

impl DirectTerminal {
    async fn run(&mut self, tmux: &Tmux, session: &str) -> Result<Option<DetachReason>> {
        let stdin = Stdin::open()?;
        let mut resized = signal(SignalKind::window_change())?;
        let mut sorter = InputSorter::default();
        let mut flush_at = None;
        let mut has_keyboard = true;
        loop {
            tokio::select! {
                frame = self.relay.next() => {
                    match frame.and_then(|frame| ToTerminal::decode(&frame.ok()?)) {
                        Some(ToTerminal::Output(output)) => {
                            tty::print(&output);
                            self.modes.follow(&output);
                        }
                        Some(ToTerminal::Errors(errors)) => {
                            let _ = io::stderr().write_all(&errors);
                        }
                        Some(ToTerminal::Suspended) => self.suspend().await?,
                        Some(ToTerminal::Exited(status)) => {
                            let unseen = String::new();
                            return Ok(Some(DetachReason::Exited { status, unseen }));
                        }
                        None => return Ok(None),
                    }
                }
                input = stdin.read(), if self.raw.is_some() => {
                    let Some(sorted) = input.map(|input| sorter.sort(&input)) else {
                        return Ok(Some(DetachReason::Detached));
                    };
                    flush_at = sorter.timeout().map(|wait| Instant::now() + wait);
                    self.pass_on(&sorted).await;
                    if sorted.detach {
                        return Ok(Some(DetachReason::Detached));
                    }
                }
                () = until(flush_at) => {
                    flush_at = None;
                    self.pass_on(&sorter.flush()).await;
                }
                _ = resized.recv() => self.resize().await,
                signal = self.signals.next() => {
                    // Closing the terminal leaves the agent running.
                    if signal == Signal::HUP {
                        return Ok(Some(DetachReason::Detached));
                    }
                    self.tell(ToRelay::Signal(signal.as_raw())).await;
                }
                () = self.keyboard.detached(), if has_keyboard => {
                    if tmux.is_alive(session).await {
                        return Ok(Some(DetachReason::Detached));
                    }
                    // The agent's last output and its status are still to be read.
                    has_keyboard = false;
                }
            }
        }
    }

    async fn pass_on(&mut self, input: &Sorted) {
        self.keyboard.type_bytes(&input.keys);
        if !input.reports.is_empty() {
            self.tell(ToRelay::Reports(input.reports.clone())).await;
        }
    }

    async fn resize(&mut self) {
        let size = tty::size();
        self.keyboard.resize((size.columns, size.rows));
        self.tell(ToRelay::Resize(size)).await;
    }

    /// Gives the shell its terminal until `fg`, or until the job is killed.
    async fn suspend(&mut self) -> Result<()> {
        self.raw = None;
        loop {
            tty::suspend();
            if !tty::is_in_background() {
                self.raw = Some(RawMode::enter()?);
                self.resize().await;
                break;
            }
            // After `bg` it stops again, as the agent would for want of the terminal.
            match timeout(SIGNAL_DELAY, self.signals.next()).await {
                Ok(Signal::HUP) => anyhow::bail!("the terminal has closed"),
                Ok(signal) => {
                    self.tell(ToRelay::Signal(signal.as_raw())).await;
                    break;
                }
                Err(_) => {}
            }
        }
        self.tell(ToRelay::Continue).await;
        Ok(())
    }

    /// A relay that has gone is noticed when it is read.
    async fn tell(&mut self, message: ToRelay) {
        let _ = self.relay.send(frames::encode(&message)).await;
    }
}
