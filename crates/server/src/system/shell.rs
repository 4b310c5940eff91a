//! The environment that the user's login shell would give a program.
//!
//! A service is started with almost none: keys, proxies and most of `PATH` come from the shell's
//! start-up files. So each session started from the app runs `$SHELL -i -l` once, without a
//! terminal, and takes what it exports. If that fails, a shell that is not interactive is tried,
//! and then the server's own environment. Either way the caller is told what went wrong.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use beckon_agents::{Env, enclosing::without_enclosing_session};
use parking_lot::Mutex;
use process_wrap::tokio::{CommandWrap, ProcessSession};
use tokio::{
    process::Command,
    time::{Instant, timeout},
};

/// Set while the start-up files run, so that they can skip what needs a terminal.
const MARK: &str = "BECKON_LOGIN_SHELL";
const FILE_VARIABLE: &str = "BECKON_ENV_FILE";
/// Every common shell reads this line alike. A file keeps the result apart from any greeting.
const WRITE_ENV: &str = r#"exec /bin/sh -c 'exec /usr/bin/env -0 >"$BECKON_ENV_FILE"'"#;

/// After this, a list that used the last result has the shell run again for the next one.
const MAX_AGE: Duration = Duration::from_secs(30);

/// What describes the server's own process, or the shell's, and not the user.
const NOT_INHERITED: &[&str] = &[
    MARK,
    FILE_VARIABLE,
    "_",
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "MANAGERPID",
    "OLDPWD",
    "PWD",
    "SHLVL",
    "SYSTEMD_EXEC_PID",
    "XPC_SERVICE_NAME",
];

const SYSTEM_FOLDERS: &[&str] = &[
    "/usr/local/sbin",
    "/usr/local/bin",
    "/usr/sbin",
    "/usr/bin",
    "/sbin",
    "/bin",
];

/// The best environment that could be had.
#[derive(Clone, Debug)]
pub struct LoginEnv {
    pub env: Env,
    /// Why it is not all that the login shell would give, and what to do about that.
    pub problem: Option<String>,
}

impl LoginEnv {
    /// An error that the shell's problem may have caused, followed by that problem.
    pub fn explain(&self, error: anyhow::Error) -> anyhow::Error {
        match &self.problem {
            Some(problem) => anyhow::anyhow!("{error:#}. {problem}"),
            None => error,
        }
    }
}

/// Runs the user's shell, one at a time, and remembers the last result.
#[derive(Clone)]
pub struct LoginShell {
    base: Arc<Env>,
    limit: Duration,
    last: Arc<Mutex<Option<(Instant, LoginEnv)>>>,
    running: Arc<tokio::sync::Mutex<()>>,
}

impl LoginShell {
    /// The shell starts from `base`, and is given `limit` to finish. With zero, it is never run.
    pub fn new(base: Env, limit: Duration) -> Self {
        Self {
            base: Arc::new(without_enclosing_session(base)),
            limit,
            last: Arc::default(),
            running: Arc::default(),
        }
    }

    /// What the start-up files give now. Callers that overlap share one run.
    pub async fn current(&self) -> LoginEnv {
        let asked_at = Instant::now();
        let _alone = self.running.lock().await;
        if let Some((read_at, login)) = self.last.lock().clone()
            && read_at > asked_at
        {
            return login;
        }
        let login = self.read().await;
        if let Some(problem) = &login.problem {
            tracing::warn!("{problem}");
        }
        *self.last.lock() = Some((Instant::now(), login.clone()));
        login
    }

    /// The last result, for lists: only the first one waits for the shell.
    pub async fn recent(&self) -> Env {
        let last = self.last.lock().clone();
        let Some((read_at, login)) = last else {
            return self.current().await.env;
        };
        if read_at.elapsed() > MAX_AGE {
            let this = self.clone();
            tokio::spawn(async move { this.current().await });
        }
        login.env
    }

    async fn read(&self) -> LoginEnv {
        let finish = |exported, problem| LoginEnv {
            env: combine(&self.base, exported),
            problem,
        };
        if self.limit.is_zero() {
            return finish(Env::clone(&self.base), None);
        }
        let shell = shell_of(&self.base);
        let error = match run(&shell, true, &self.base, self.limit).await {
            Ok(exported) => return finish(exported, None),
            Err(error) => error,
        };
        let (exported, got) = match run(&shell, false, &self.base, self.limit / 8).await {
            Ok(exported) => (exported, "only what it sets when it is not interactive"),
            Err(_) => (Env::clone(&self.base), "only the server's own environment"),
        };
        let problem = format!(
            "The login shell {} {error:#}, so sessions started from the app get {got}. \
             Have its start-up files skip what is slow or needs a terminal when {MARK} is set, \
             or raise login_shell_seconds in config.toml.",
            shell.display()
        );
        finish(exported, Some(problem))
    }
}

/// `$SHELL`, or the account's shell.
fn shell_of(env: &Env) -> PathBuf {
    if let Some(shell) = env.get("SHELL").filter(|shell| !shell.is_empty()) {
        return shell.into();
    }
    let user = rustix::process::getuid().as_raw().to_string();
    let accounts = fs::read_to_string("/etc/passwd").unwrap_or_default();
    let listed = accounts
        .lines()
        .find(|line| line.split(':').nth(2) == Some(&user))
        .and_then(|line| line.split(':').nth(6));
    match listed {
        Some(shell) if !shell.is_empty() => shell.into(),
        _ if cfg!(target_os = "macos") => "/bin/zsh".into(),
        _ => "/bin/sh".into(),
    }
}

/// What one run of the shell exports. An error reads as the end of "The login shell …".
async fn run(shell: &Path, interactive: bool, base: &Env, limit: Duration) -> Result<Env> {
    let file = tempfile::NamedTempFile::new().context("has no temporary file to write to")?;
    let mut command = Command::new(shell);
    if interactive {
        command.arg("-i");
    }
    // The C shells take -l only as their sole argument.
    if !shell.to_string_lossy().ends_with("csh") {
        command.arg("-l");
    }
    let home = base.get("HOME").map(Path::new).filter(|it| it.is_dir());
    command
        .args(["-c", WRITE_ENV])
        .current_dir(home.unwrap_or(Path::new("/")))
        .env_clear()
        .envs(base)
        // Some start-up files return early on a dumb terminal.
        .env("TERM", "xterm-256color")
        .env(MARK, "1")
        .env(FILE_VARIABLE, file.path())
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    // In the server's own session, an interactive shell would take over the server's terminal.
    let spawned = CommandWrap::from(command).wrap(ProcessSession).spawn();
    let mut child = spawned.context("could not be run")?;
    let Ok(status) = timeout(limit, child.wait()).await else {
        let _ = Box::into_pin(child.kill()).await;
        bail!("did not finish within {} s", limit.as_secs_f32());
    };
    let status = status.context("could not be run")?;
    let exported = parse(&fs::read(file.path()).unwrap_or_default());
    ensure!(
        status.success() && !exported.is_empty(),
        "ended before it ran a command ({status})"
    );
    Ok(exported)
}

/// Reads the output of `env -0`. What is not Unicode cannot be passed on.
fn parse(output: &[u8]) -> Env {
    output
        .split(|byte| *byte == 0)
        .filter_map(|entry| str::from_utf8(entry).ok()?.split_once('='))
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect()
}

/// A session's environment, from the one that the shell was given and the one that it exported.
fn combine(base: &Env, mut exported: Env) -> Env {
    exported.retain(|name, _| name != "TERM" && !NOT_INHERITED.contains(&name.as_str()));
    if let Some(terminal) = base.get("TERM") {
        exported.insert("TERM".into(), terminal.clone());
    }
    if let Some(before) = base.get("PATH") {
        let after = exported.get("PATH").unwrap_or(before);
        exported.insert("PATH".into(), merge_paths(before, after));
    }
    exported
}

/// Debian's `/etc/profile` replaces `PATH`. The folders that this drops are put back, on the side
/// of the system's folders that they were on.
fn merge_paths(before: &str, after: &str) -> String {
    let is_system = |folder: &&str| SYSTEM_FOLDERS.contains(folder);
    let mut merged: Vec<&str> = after.split(':').collect();
    let mut place = merged.iter().position(is_system).unwrap_or(merged.len());
    for folder in before.split(':').filter(|folder| !folder.is_empty()) {
        if folder == "/usr/bin" {
            place = merged.len();
        }
        if !merged.contains(&folder) {
            merged.insert(place, folder);
            place += 1;
        }
    }
    merged.join(":")
}

#[cfg(test)]
mod tests;
