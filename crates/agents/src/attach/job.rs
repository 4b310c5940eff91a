//! The agent as a job on a terminal of its own.
//!
//! The kernel ignores Ctrl+Z in a process whose parent is not in its session, and the relay belongs to tmux's pane.
//! So a second process leads the agent's session. It writes a line for each [`JobChange`], and exits as the agent did.

use std::{
    ffi::OsStr,
    io::{self, Write},
    os::{
        fd::{AsFd, OwnedFd},
        unix::{ffi::OsStrExt, net::UnixStream, process::CommandExt},
    },
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use rustix::{
    fs::{Mode, OFlags},
    io::{FdFlags, fcntl_setfd},
    process::{self, Pid, Signal, WaitOptions, kill_process_group},
    pty::{self, OpenptFlags},
    termios::{OptionalActions, tcgetattr, tcsetattr, tcsetpgrp, tcsetwinsize},
};
use serde::{Deserialize, Serialize};
use signal_hook::{
    consts::{SIGCHLD, SIGHUP, SIGTERM, SIGTTIN, SIGTTOU},
    iterator::Signals,
};
use tokio::{
    io::{AsyncBufReadExt, BufReader, Lines},
    process::{Child, ChildStdout},
};

use super::{ExitStatus, frames::Start, tty::TtyStream};

/// What has happened to the agent.
#[derive(Debug, Serialize, Deserialize)]
pub enum JobChange {
    Started { group: i32 },
    Stopped,
    Continued,
    Exited(ExitStatus),
}

/// The relay's end of a job.
pub struct RelayJob {
    /// The far end of the agent's terminal.
    pub pty: TtyStream,
    pub tty_path: PathBuf,
    /// The agent's stderr, if that is not its terminal.
    pub errors: Option<TtyStream>,
    pub leader: Leader,
    /// Keeps the terminal open until the last output has been read.
    _tty: OwnedFd,
}

/// The process that leads the agent's session.
pub struct Leader {
    process: Child,
    changes: Lines<BufReader<ChildStdout>>,
    group: Option<Pid>,
}

impl RelayJob {
    /// Runs the program that `file` describes, on a new terminal with the settings of this process's.
    pub fn start(file: &Path, start: &Start) -> Result<Self> {
        let (pty, tty, tty_path) = open_pty().context("cannot open a terminal for the agent")?;
        tcsetattr(&tty, OptionalActions::Now, &tcgetattr(io::stdin())?)?;
        tcsetwinsize(&tty, start.size.into())?;
        let (errors, stderr) = if start.stderr_is_redirected {
            let (ours, theirs) = UnixStream::pair()?;
            (Some(TtyStream::new(ours)?), theirs.into())
        } else {
            (None, tty.try_clone()?)
        };
        process::umask(Mode::from_raw_mode(start.umask.into()));
        let mut process = tokio::process::Command::new(std::env::current_exe()?)
            .args(["exec", "--lead"])
            .arg(file)
            .env_clear()
            .envs(start.raw_env.iter().cloned())
            .stdin(tty.try_clone()?)
            .stdout(Stdio::piped())
            .stderr(stderr)
            .spawn()?;
        let changes = BufReader::new(process.stdout.take().expect("stdout is piped")).lines();
        Ok(Self {
            pty: TtyStream::new(pty)?,
            tty_path,
            errors,
            leader: Leader {
                process,
                changes,
                group: None,
            },
            _tty: tty,
        })
    }
}

impl Leader {
    /// The next change. Cancelling it loses nothing.
    pub async fn next(&mut self) -> Result<JobChange> {
        let Some(line) = self.changes.next_line().await? else {
            return Ok(JobChange::Exited(self.process.wait().await?.into()));
        };
        let change = serde_json::from_str(&line)?;
        if let JobChange::Started { group } = change {
            self.group = Pid::from_raw(group);
        }
        Ok(change)
    }

    /// Signals the agent's process group, as a shell signals a job.
    pub fn signal(&self, signal: Signal) {
        if let Some(group) = self.group {
            let _ = kill_process_group(group, signal);
        }
    }
}

fn open_pty() -> Result<(OwnedFd, OwnedFd, PathBuf)> {
    let pty = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&pty, FdFlags::CLOEXEC)?;
    pty::grantpt(&pty)?;
    pty::unlockpt(&pty)?;
    let name = pty::ptsname(&pty, Vec::new())?;
    let path = PathBuf::from(OsStr::from_bytes(name.as_bytes()));
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let tty = rustix::fs::open(&path, flags, Mode::empty())?;
    Ok((pty, tty, path))
}

/// Runs the agent in the foreground of the terminal on stdin, and reports on stdout until it ends.
pub fn lead(mut agent: Command) -> Result<ExitStatus> {
    let tty = io::stdin();
    process::setsid()?;
    process::ioctl_tiocsctty(&tty)?;
    // Ending a session signals all of its processes, and this one has to outlast the agent.
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGTERM])?;
    let child = agent
        .stdout(tty.as_fd().try_clone_to_owned()?)
        .process_group(0)
        .spawn()
        .with_context(|| format!("cannot run {}", agent.get_program().display()))?;
    let group = Pid::from_child(&child);
    // It fails only if the agent has already exited.
    let _ = tcsetpgrp(&tty, group);
    report(&JobChange::Started {
        group: group.as_raw_pid(),
    });
    let options = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
    loop {
        while let Some((_, status)) = process::waitpid(Some(group), options)? {
            let code = status.exit_status().map(ExitStatus::Code);
            if let Some(end) = code.or(status.terminating_signal().map(ExitStatus::Signal)) {
                return Ok(end);
            }
            match status.stopping_signal() {
                // It used the terminal in the moment before that was given to it.
                Some(SIGTTIN | SIGTTOU) => {
                    let _ = kill_process_group(group, Signal::CONT);
                }
                Some(_) => report(&JobChange::Stopped),
                None => report(&JobChange::Continued),
            }
        }
        if signals.wait().any(|signal| signal == SIGHUP) {
            let _ = kill_process_group(group, Signal::HUP);
            let _ = kill_process_group(group, Signal::CONT);
        }
    }
}

fn report(change: &JobChange) {
    let line = serde_json::to_string(change).expect("a change is plain data");
    // If the relay has gone, its terminal has hung up too.
    let _ = writeln!(io::stdout(), "{line}");
}
