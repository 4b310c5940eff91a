//! The process in tmux's pane that stands between an agent and the terminal that started it.
//!
//! The agent's output goes to both. Its input is the pane's keys, with the terminal's reports in place of tmux's.
//! It never waits for the terminal: one that falls too far behind, or whose agent is woken from elsewhere, is dropped,
//! and comes back as a tmux client.

use std::{
    io,
    os::{fd::AsFd, unix::net::UnixStream},
    path::Path,
    time::Duration,
};

use anyhow::Result;
use futures_util::{SinkExt, StreamExt, stream::SplitStream};
use rustix::{process::Signal, termios::tcsetwinsize};
use tokio::{
    signal::unix::{SignalKind, signal},
    sync::mpsc,
    task::JoinHandle,
    time::timeout,
};
use tokio_util::bytes::Bytes;

use super::{
    ExitStatus,
    frames::{self, FrameStream, Size, Start, ToRelay, ToTerminal},
    job::{JobChange, RelayJob},
    sequences::{Piece, SequenceSplitter},
    tty::{self, RawMode, TtyStream},
};
use crate::tmux::{AGENT_TTY, SUSPENDED_PATH};

/// How many writes of the agent's a terminal may fall behind by.
const BACKLOG: usize = 4096;
/// How long a terminal gets to say that it is ready, and to take the last output.
const TERMINAL_TIMEOUT: Duration = Duration::from_secs(20);
/// A child that the agent left may write for ever. A terminal holds less than this many reads.
const LAST_READS: usize = 64;

/// Runs the program that `file` describes until it ends. `None` means that the terminal left before it was started.
pub fn run(file: &Path, terminal: UnixStream) -> Result<Option<ExitStatus>> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(async {
        terminal.set_nonblocking(true)?;
        let mut connection = frames::connection(tokio::net::UnixStream::from_std(terminal)?);
        let Ok(Some(Ok(first))) = timeout(TERMINAL_TIMEOUT, connection.next()).await else {
            return Ok(None);
        };
        let Some(start) = frames::decode::<Start>(&first) else {
            return Ok(None);
        };
        let job = RelayJob::start(file, &start)?;
        std::os::unix::fs::symlink(&job.tty_path, file.with_file_name(AGENT_TTY))?;
        let _raw = RawMode::enter()?;
        let relay = Relay {
            job,
            pane: TtyStream::new(io::stdin().as_fd().try_clone_to_owned()?)?,
            terminal: Some(Terminal::new(connection, start.size)),
            output: SequenceSplitter::default(),
            unwritten: Vec::new(),
            is_suspended: false,
        };
        relay.run().await.map(Some)
    })
}

/// The relay's end of its connection.
struct Terminal {
    incoming: SplitStream<FrameStream>,
    outgoing: mpsc::Sender<Bytes>,
    writer: JoinHandle<()>,
    size: Size,
}

impl Terminal {
    fn new(connection: FrameStream, size: Size) -> Self {
        let (mut sink, incoming) = connection.split();
        let (outgoing, mut queue) = mpsc::channel(BACKLOG);
        let writer = tokio::spawn(async move {
            while let Some(frame) = queue.recv().await {
                if sink.send(frame).await.is_err() {
                    break;
                }
            }
        });
        Self {
            incoming,
            outgoing,
            writer,
            size,
        }
    }
}

struct Relay {
    job: RelayJob,
    pane: TtyStream,
    terminal: Option<Terminal>,
    output: SequenceSplitter,
    /// Input that the agent's terminal has had no room for.
    unwritten: Vec<u8>,
    is_suspended: bool,
}

impl Relay {
    async fn run(mut self) -> Result<ExitStatus> {
        let mut resized = signal(SignalKind::window_change())?;
        let mut woken = signal(SignalKind::from_raw(Signal::CONT.as_raw()))?;
        let mut terminated = signal(SignalKind::terminate())?;
        let mut hung_up = signal(SignalKind::hangup())?;
        self.resize();
        let status = loop {
            tokio::select! {
                Some(output) = self.job.pty.read() => self.show(output).await,
                Some(errors) = read_if_open(self.job.errors.as_ref()) => {
                    self.send(&ToTerminal::Errors(errors));
                }
                keys = self.pane.read(), if self.unwritten.is_empty() => match keys {
                    Some(keys) => self.take_keys(keys),
                    // Closing the agent's terminal passes the hangup on.
                    None => break ExitStatus::Signal(Signal::HUP.as_raw()),
                },
                written = self.job.pty.write(&self.unwritten), if !self.unwritten.is_empty() => {
                    self.unwritten.drain(..written.unwrap_or(self.unwritten.len()));
                }
                message = receive(&mut self.terminal) => match message {
                    Some(message) => self.obey(message),
                    None => self.drop_terminal(),
                },
                change = self.job.leader.next() => match change? {
                    JobChange::Started { .. } => {}
                    JobChange::Stopped => self.on_stopped().await,
                    JobChange::Continued => self.mark_suspended(false).await,
                    JobChange::Exited(status) => break status,
                },
                _ = resized.recv() => self.resize(),
                _ = woken.recv() => {
                    if self.is_suspended {
                        self.drop_terminal();
                    }
                }
                _ = terminated.recv() => self.job.leader.signal(Signal::TERM),
                _ = hung_up.recv() => self.job.leader.signal(Signal::HUP),
            }
        };
        self.show_the_rest().await;
        self.send(&ToTerminal::Exited(status));
        if let Some(terminal) = self.terminal {
            drop(terminal.outgoing);
            let _ = timeout(TERMINAL_TIMEOUT, terminal.writer).await;
        }
        Ok(status)
    }

    async fn show(&mut self, output: Vec<u8>) {
        let pieces = self.output.split(&output);
        self.send(&ToTerminal::Output(output));
        let copy = join_except(pieces, Piece::is_application_command);
        // A pane that has closed is noticed when it is read.
        let _ = self.pane.write_all(&copy).await;
    }

    /// Passes on what the agent wrote before it stopped or exited.
    async fn show_the_rest(&mut self) {
        for _ in 0..LAST_READS {
            let output = self.job.pty.read_now();
            let errors = self.job.errors.as_ref().and_then(TtyStream::read_now);
            if output.is_none() && errors.is_none() {
                return;
            }
            if let Some(output) = output {
                self.show(output).await;
            }
            if let Some(errors) = errors {
                self.send(&ToTerminal::Errors(errors));
            }
        }
    }

    /// tmux answers the queries in its copy too. That counts only when no terminal does.
    fn take_keys(&mut self, mut keys: Vec<u8>) {
        if self.terminal.is_some() {
            let mut splitter = SequenceSplitter::default();
            keys = join_except(splitter.split(&keys), Piece::is_report);
            keys.extend(splitter.flush().0);
        }
        self.unwritten.extend(keys);
    }

    fn obey(&mut self, message: ToRelay) {
        match message {
            ToRelay::Reports(reports) => self.unwritten.extend(reports),
            ToRelay::Resize(size) => {
                if let Some(terminal) = &mut self.terminal {
                    terminal.size = size;
                }
                self.resize();
            }
            ToRelay::Signal(number) => {
                if let Some(signal) = Signal::from_named_raw(number) {
                    self.job.leader.signal(signal);
                }
            }
            ToRelay::Continue => self.job.leader.signal(Signal::CONT),
        }
    }

    async fn on_stopped(&mut self) {
        self.show_the_rest().await;
        self.mark_suspended(true).await;
        self.send(&ToTerminal::Suspended);
        if self.terminal.is_none() {
            self.job.leader.signal(Signal::CONT);
        }
    }

    /// Tells Beckon's server, in step with the screen.
    async fn mark_suspended(&mut self, is_suspended: bool) {
        self.is_suspended = is_suspended;
        let path = if is_suspended { SUSPENDED_PATH } else { "" };
        let mark = format!("\x1b]7;{path}\x1b\\");
        let _ = self.pane.write_all(mark.as_bytes()).await;
    }

    fn send(&mut self, message: &ToTerminal) {
        if let Some(terminal) = &self.terminal
            && terminal.outgoing.try_send(message.encode()).is_err()
        {
            self.drop_terminal();
        }
    }

    /// With the terminal goes the only shell that could say `fg`.
    fn drop_terminal(&mut self) {
        if let Some(terminal) = self.terminal.take() {
            terminal.writer.abort();
        }
        self.resize();
        if self.is_suspended {
            self.job.leader.signal(Signal::CONT);
        }
    }

    fn resize(&self) {
        let size = match &self.terminal {
            Some(terminal) => terminal.size.within(tty::size()),
            None => tty::size(),
        };
        let _ = tcsetwinsize(self.job.pty.fd(), size.into());
    }
}

fn join_except(pieces: Vec<Piece>, is_dropped: fn(&Piece) -> bool) -> Vec<u8> {
    let kept = pieces.into_iter().filter(|piece| !is_dropped(piece));
    kept.flat_map(|piece| piece.0).collect()
}

async fn read_if_open(stream: Option<&TtyStream>) -> Option<Vec<u8>> {
    stream?.read().await
}

/// `None` when the terminal leaves. With no terminal, it never returns.
async fn receive(terminal: &mut Option<Terminal>) -> Option<ToRelay> {
    match terminal {
        Some(terminal) => frames::decode(&terminal.incoming.next().await?.ok()?),
        None => std::future::pending().await,
    }
}
