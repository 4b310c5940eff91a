//! Runs git as the user would, but where nobody could answer a question.

use std::{
    fs::File,
    io::{Read, Seek, Write},
    path::PathBuf,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use beckon_common::{Env, mask_secrets};
use process_wrap::tokio::{CommandWrap, ProcessSession};
use tokio::{process::Command, time::timeout};

/// Hooks may run a test suite.
const TIME_LIMIT: Duration = Duration::from_secs(300);
/// Of a longer output, only the end is shown.
const MAX_SHOWN_BYTES: usize = 20_000;

/// With these, and no terminal, whatever would ask for a password fails.
const NO_QUESTIONS: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("SSH_ASKPASS_REQUIRE", "never"),
    ("GCM_INTERACTIVE", "never"),
    ("GIT_EDITOR", "true"),
];

/// The user's git, in one folder.
#[derive(Clone)]
pub struct UsersGit {
    pub folder: PathBuf,
    pub env: Env,
}

/// What one run of git printed.
pub struct Printed {
    pub stdout: String,
    /// Both outputs, as a user is shown them.
    pub shown: String,
}

impl UsersGit {
    /// The same git, in another folder.
    pub fn at(&self, folder: PathBuf) -> Self {
        Self {
            folder,
            env: self.env.clone(),
        }
    }

    /// Runs a command. Its error is in git's own words.
    pub async fn run(&self, args: &[&str]) -> Result<Printed> {
        self.run_with_input(args, &[]).await
    }

    /// The lines that a command prints.
    pub async fn lines(&self, args: &[&str]) -> Result<Vec<String>> {
        let printed = self.run(args).await?;
        Ok(printed.stdout.lines().map(str::to_owned).collect())
    }

    /// As [`UsersGit::run`]. Files take the place of pipes, which a hook's daemon could keep open.
    pub async fn run_with_input(&self, args: &[&str], input: &[u8]) -> Result<Printed> {
        let mut stdin = tempfile::tempfile()?;
        stdin.write_all(input)?;
        stdin.rewind()?;
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        let mut command = Command::new("git");
        command
            .args(args)
            .current_dir(&self.folder)
            .env_clear()
            .envs(&self.env)
            .envs(NO_QUESTIONS)
            .stdin(stdin)
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let spawned = CommandWrap::from(command).wrap(ProcessSession).spawn();
        let mut child =
            spawned.with_context(|| format!("cannot run git in {}", self.folder.display()))?;
        let status = timeout(TIME_LIMIT, child.wait()).await;
        let stdout = read_back(stdout)?;
        let both = read_back(stderr)? + &stdout;
        let start = both.ceil_char_boundary(both.len().saturating_sub(MAX_SHOWN_BYTES));
        let shown = mask_secrets(both[start..].trim(), &self.env);
        let name = args[0];
        let Ok(status) = status else {
            // Unlike SIGKILL, this lets git remove its lock files.
            let _ = child.signal(rustix::process::Signal::TERM.as_raw());
            let seconds = TIME_LIMIT.as_secs();
            bail!("git {name} did not finish in {seconds} s, and was stopped:\n{shown}");
        };
        ensure!(status?.success(), "git {name} failed:\n{shown}");
        Ok(Printed { stdout, shown })
    }
}

fn read_back(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
