//! A terminal that joins a running session, as a tmux client.
//!
//! This process adds what tmux leaves out: the terminal's colours, notifications, Ctrl+Z, and the agent's exit.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Result, ensure};
use beckon_web::ws_types::SessionId;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{io::AsyncReadExt, net::unix::pipe, process::Command, time::timeout};

use crate::attach::{
    DetachReason, TerminalSocket, direct,
    sequences::SequenceSplitter,
    tty::{self, RawMode, SavedTitle, Signals, Stdin},
};
use crate::{
    runtime::Runtime,
    tmux::{Colours, PaneState, Tmux},
};

/// The exit code that `tmux.conf` gives a client on Ctrl+Z.
const SUSPEND_CODE: i32 = 75;
/// How long a terminal gets to say what its colours are.
const QUERY_TIMEOUT: Duration = Duration::from_millis(300);

/// Shows a session on this process's terminal. `socket` is the one that it was started with, if any.
pub async fn attach(
    home: &Path,
    id: &SessionId,
    socket: Option<TerminalSocket>,
) -> Result<DetachReason> {
    let tmux = Tmux::of_session(home, id)?;
    let runtime = Runtime::new(home);
    // An older server starts no relay, and nor does a resume of a conversation that is still running.
    let socket = socket.filter(|socket| runtime.is_started_for(id, socket.path()));
    if let Some(socket) = socket
        && let Some(outcome) = direct::show(&tmux, id.as_str(), socket).await?
    {
        return Ok(outcome);
    }
    show_through_tmux(&tmux, &runtime, id).await
}

/// Shows a session through a client of tmux.
async fn show_through_tmux(tmux: &Tmux, runtime: &Runtime, id: &SessionId) -> Result<DetachReason> {
    let session = id.as_str();
    let mut signals = Signals::catch()?;
    loop {
        let hold = runtime.hold_screen(id);
        if let Ok(PaneState::Running { pid }) = tmux.pane_state(session).await {
            if tty::is_in_background() {
                return Ok(DetachReason::Detached);
            }
            // A relay takes this to mean that its agent is wanted, if it is suspended.
            signal_process(Some(pid), Signal::CONT);
            let _exit_watch = tmux.watch_exit(pid);
            let client = run_client(tmux, &runtime.session_dir(id), session, &mut signals).await?;
            if client.status.code() == Some(SUSPEND_CODE) {
                drop(hold);
                tty::suspend();
                continue;
            }
            if tmux.is_alive(session).await {
                let complaint = String::from_utf8_lossy(&client.stderr);
                ensure!(complaint.is_empty(), "tmux: {}", complaint.trim());
                return Ok(DetachReason::Detached);
            }
        }
        let Some(status) = tmux.exit_status(session).await else {
            return Ok(DetachReason::Gone);
        };
        let unseen = tmux.last_screen(session).await;
        return Ok(DetachReason::Exited { status, unseen });
    }
}

async fn run_client(
    tmux: &Tmux,
    folder: &Path,
    session: &str,
    signals: &mut Signals,
) -> Result<std::process::Output> {
    tmux.configure().await;
    let colours = ask_colours().await?;
    let mut output = PaneOutput::open(tmux, folder, session).await.ok();
    let _title = SavedTitle::save();
    let client = Command::from(tmux.attach_client(session, colours.as_ref()).await)
        .stdin(Stdio::inherit())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let pid = client.id();
    let mut ended = Box::pin(client.wait_with_output());
    let ended = loop {
        tokio::select! {
            ended = &mut ended => break ended?,
            Some(()) = async { output.as_mut()?.print_notifications().await } => {}
            _ = signals.next() => signal_process(pid, Signal::TERM),
        }
    };
    tmux.unpaint(session).await;
    Ok(ended)
}

fn signal_process(pid: Option<u32>, signal: Signal) {
    if let Some(pid) = pid.and_then(|pid| Pid::from_raw(pid.cast_signed())) {
        let _ = kill_process(pid, signal);
    }
}

/// Every terminal answers the last of these queries, so that answer ends the wait.
async fn ask_colours() -> Result<Option<Colours>> {
    let _raw = RawMode::enter()?;
    let stdin = Stdin::open()?;
    tty::print(b"\x1b]10;?\x1b\\\x1b]11;?\x1b\\\x1b[c");
    let mut splitter = SequenceSplitter::default();
    let mut replies = Vec::new();
    while let Ok(Some(input)) = timeout(QUERY_TIMEOUT, stdin.read()).await {
        replies.extend(splitter.split(&input));
        if replies
            .iter()
            .any(|it| matches!(it.control(), Some((_, 'c'))))
        {
            break;
        }
    }
    Ok(Colours::from_replies(
        replies.iter().filter_map(|reply| reply.command()),
    ))
}

/// The agent's own bytes, which tmux copies into a named pipe.
struct PaneOutput {
    path: PathBuf,
    reader: pipe::Receiver,
    /// Keeps the pipe from ending before tmux has opened it.
    _writer: pipe::Sender,
    splitter: SequenceSplitter,
}

impl PaneOutput {
    async fn open(tmux: &Tmux, folder: &Path, session: &str) -> Result<Self> {
        let path = folder.join(format!("output-{:08x}", rand::random::<u32>()));
        // macOS has no `mkfifoat` before version 13, so rustix offers none.
        Command::new("mkfifo").arg(&path).output().await?;
        let output = Self {
            reader: pipe::OpenOptions::new().open_receiver(&path)?,
            _writer: pipe::OpenOptions::new().open_sender(&path)?,
            splitter: SequenceSplitter::default(),
            path,
        };
        tmux.copy_output(session, &output.path).await?;
        Ok(output)
    }

    /// Waits for some output, and prints the notifications in it. Cancelling it loses nothing.
    async fn print_notifications(&mut self) -> Option<()> {
        let mut bytes = Vec::with_capacity(16 * 1024);
        self.reader.read_buf(&mut bytes).await.ok()?;
        for piece in self.splitter.split(&bytes) {
            if piece.is_notification() {
                tty::print(&piece.0);
            }
        }
        Some(())
    }
}

impl Drop for PaneOutput {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
