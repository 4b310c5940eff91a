//! One of a data folder's tmux servers, and one-off commands to it.

use std::{
    ffi::OsStr,
    fs::File,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::SessionId;
use tokio::{
    io::AsyncWriteExt,
    process::Command,
    sync::{Mutex, MutexGuard},
    time::sleep,
};

use beckon_common::lock_within;

use super::sockets::{FIRST_SOCKET, sessions_folder, socket_of};
use crate::exit_status::ExitStatus;

/// Columns and rows of a window that nobody is looking at.
pub const DEFAULT_SIZE: (u16, u16) = (120, 40);

const CONFIG: &str = include_str!("tmux.conf");

/// Queues this process's tasks for [`Tmux::alone`].
static COMING_AND_GOING: Mutex<()> = Mutex::const_new(());
/// Another process holds that lock for milliseconds, unless it is stopped.
const LOCK_TIMEOUT: Duration = Duration::from_secs(2);
/// tmux closes a pane a moment before it collects the program's status.
const STATUS_TRIES: usize = 20;
const STATUS_POLL: Duration = Duration::from_millis(25);
/// A killed client, or those of a killed session, have left within this.
pub(super) const LEAVING: Duration = Duration::from_millis(50);

/// What tmux says of a session's program.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PaneState {
    Running {
        pid: u32,
    },
    /// It has exited, and its last screen is kept.
    Dead,
    Missing,
}

/// The tmux program, and a private socket in the data folder.
#[derive(Clone)]
pub struct Tmux {
    home: PathBuf,
    program: PathBuf,
    socket: PathBuf,
}

impl Tmux {
    /// The server that has a session and its sidecar.
    pub fn of_session(home: &Path, session: &SessionId) -> Result<Self> {
        let program = which::which("tmux")
            // The server links there to a tmux that only a session's `PATH` has.
            .or_else(|_| which::which(home.join("bin/tmux")))
            .ok()
            .context("tmux is not on PATH: install tmux 3.2 or newer")?;
        Ok(Self {
            home: home.to_owned(),
            program,
            socket: socket_of(home, session.as_str()),
        })
    }

    /// The same program, for the server of another folder.
    pub fn in_folder(&self, folder: &Path) -> Self {
        Self {
            home: folder.to_owned(),
            program: self.program.clone(),
            socket: folder.join(FIRST_SOCKET),
        }
    }

    /// A client in the caller's own environment.
    pub fn client(&self) -> std::process::Command {
        let mut command = std::process::Command::new(&self.program);
        command
            .arg("-u")
            .arg("-S")
            .arg(&self.socket)
            .env_remove("TMUX")
            .env_remove("TMUX_PANE");
        command
    }

    pub(super) fn session_folder(&self, session: &str) -> PathBuf {
        sessions_folder(&self.home).join(session)
    }

    /// tmux 3.3a crashes, taking every agent with it, if it announces that a session or a client has come or gone while
    /// a control client is still connecting. The server and each terminal hold this during any of those.
    pub(super) async fn alone(&self) -> (Option<File>, MutexGuard<'static, ()>) {
        let turn = COMING_AND_GOING.lock().await;
        let file = File::create(self.home.join("tmux.lock")).ok();
        if let Some(file) = &file {
            lock_within(file, LOCK_TIMEOUT).await;
        }
        (file, turn)
    }

    /// Loads the configuration into a server that is running, since an older Beckon may have started it.
    pub async fn configure(&self) {
        if let Err(error) = self.run(["source-file", "-"], CONFIG).await {
            tracing::debug!("tmux was not configured: {error:#}");
        }
    }

    /// The first client's environment becomes the server's, so it holds only what the armed unlock needs.
    pub(super) fn command(&self) -> Command {
        let mut command = Command::from(self.client());
        command
            .env_clear()
            .env("BECKON_TMUX", &self.program)
            .env("BECKON_TMUX_SOCKET", &self.socket);
        command
            .env("LANG", "C.UTF-8")
            .current_dir(&self.home)
            .arg("-f")
            .arg(self.home.join("tmux.conf"));
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .process_group(0);
        command
    }

    /// Runs one command line with `input` on its stdin, and gives its output.
    pub(super) async fn run(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
        input: &str,
    ) -> Result<String> {
        let mut child = self
            .command()
            .args(args)
            .spawn()
            .context("cannot run tmux")?;
        let written = child
            .stdin
            .take()
            .expect("stdin is piped")
            .write_all(input.as_bytes())
            .await;
        let output = child.wait_with_output().await?;
        ensure!(
            output.status.success(),
            "tmux: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        );
        written?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Starts a program in a new session. When it exits, its screen is kept and every client is detached.
    pub async fn spawn(
        &self,
        name: &str,
        (columns, rows): (u16, u16),
        argv: &[&OsStr],
    ) -> Result<()> {
        std::fs::write(self.home.join("tmux.conf"), CONFIG)?;
        self.configure().await;
        let columns = columns.to_string();
        let rows = rows.to_string();
        let on_death = format!("detach-client -s ={name}");
        let window = format!("={name}:");
        let start = [
            "new-session",
            "-d",
            "-s",
            name,
            "-x",
            &columns,
            "-y",
            &rows,
            "--",
        ]
        .map(OsStr::new);
        let hook = [";", "set-hook", "-w", "-t", &window, "pane-died", &on_death].map(OsStr::new);
        let args = [&start[..], argv, &hook].concat();
        let _alone = self.alone().await;
        // A server whose last session has just ended takes the connection and then exits.
        if self.run(&args, "").await.is_err() {
            self.run(&args, "").await?;
        }
        Ok(())
    }

    /// An error means that tmux could not be asked, which says nothing of the program.
    pub async fn pane_state(&self, name: &str) -> Result<PaneState> {
        let format = "#{session_name} #{pane_dead} #{pane_pid}";
        let panes = self.run(["list-panes", "-a", "-F", format], "").await?;
        let prefix = format!("{name} ");
        let Some(pane) = panes.lines().find_map(|line| line.strip_prefix(&prefix)) else {
            return Ok(PaneState::Missing);
        };
        match pane.strip_prefix("0 ") {
            Some(pid) => Ok(PaneState::Running { pid: pid.parse()? }),
            None => Ok(PaneState::Dead),
        }
    }

    /// Whether tmux says that the session's program still runs.
    pub async fn is_alive(&self, name: &str) -> bool {
        matches!(self.pane_state(name).await, Ok(PaneState::Running { .. }))
    }

    /// The exit code and the last output of a program that has ended.
    pub async fn remains(&self, name: &str) -> (Option<i32>, String) {
        let code = match self.exit_status(name).await {
            Some(ExitStatus::Code(code)) => Some(code),
            _ => None,
        };
        (code, self.last_screen(name).await)
    }

    /// How a session's program ended, if it has and its pane is still there.
    pub async fn exit_status(&self, name: &str) -> Option<ExitStatus> {
        let format = "#{pane_dead},#{pane_dead_status},#{pane_dead_signal}";
        for _ in 0..STATUS_TRIES {
            let facts = self.describe(name, format).await.ok()?;
            let (code, signal) = facts.strip_prefix("1,")?.split_once(',')?;
            if let Some(status) = ExitStatus::of_pane(code, signal) {
                return Some(status);
            }
            self.collect_exits().await;
            sleep(STATUS_POLL).await;
        }
        None
    }

    /// A pane's text, with a little of its scrollback.
    pub async fn last_screen(&self, name: &str) -> String {
        let window = format!("={name}:");
        let capture = ["capture-pane", "-p", "-J", "-S", "-40", "-t", &window];
        self.run(capture, "").await.unwrap_or_default()
    }

    /// Hangs up on the session's program, if there is one.
    pub async fn kill(&self, name: &str) {
        let _alone = self.alone().await;
        if self
            .run(["kill-session", "-t", &format!("={name}")], "")
            .await
            .is_ok()
        {
            sleep(LEAVING).await;
        }
    }

    pub(super) async fn describe(&self, name: &str, format: &str) -> Result<String> {
        Ok(self
            .run(["list-panes", "-t", &format!("={name}:"), "-F", format], "")
            .await?
            .trim()
            .to_owned())
    }
}
