//! tmux runs `beckon exec FILE`, so that no argument or variable passes through a tmux command.
//!
//! Usually that process becomes the program. If a terminal is waiting for the session, it stays as a relay instead:
//! see [`crate::attach`].

use std::{
    convert::Infallible,
    fs,
    os::unix::{fs::MetadataExt, net::UnixStream, process::CommandExt},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{
    Env, Launch, ProcessSpec, SESSION_VARIABLE,
    attach::{TERMINAL_VARIABLE, job, relay},
};

/// What describes the caller's terminal, and is untrue of a pane.
const TERMINAL_VARIABLES: [&str; 5] = ["TMUX", "TMUX_PANE", "TERM", "COLUMNS", "LINES"];

/// Where systems keep terminfo entries.
const TERMINFO_FOLDERS: [&str; 4] = [
    "/etc/terminfo",
    "/lib/terminfo",
    "/usr/lib/terminfo",
    "/usr/share/terminfo",
];

/// The contents of the file.
#[derive(Serialize, Deserialize)]
struct Program {
    argv: Vec<String>,
    env: Env,
    cwd: PathBuf,
    #[serde(default)]
    terminal: Terminal,
}

/// Which terminal the program's environment describes.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
enum Terminal {
    /// None, and so it is told of the pane's.
    #[default]
    Pane,
    /// The caller's, which waits on this socket.
    Caller(PathBuf),
    /// The caller's, though it is a sidecar and draws on none.
    Unused,
}

/// Writes the file. Only a session's main process is given the caller's terminal.
pub fn describe(file: &Path, launch: &Launch, process: &ProcessSpec, is_main: bool) -> Result<()> {
    let mut env = launch.env.clone();
    // A resume has the variable too, but nobody waits on that socket any more.
    let socket = env.remove(TERMINAL_VARIABLE).map(PathBuf::from);
    let terminal = match socket.filter(|socket| socket.exists()) {
        Some(socket) if is_main => Terminal::Caller(socket),
        Some(_) => Terminal::Unused,
        None => {
            forget_terminal(&mut env);
            Terminal::Pane
        }
    };
    env.extend(process.env.clone());
    env.insert(SESSION_VARIABLE.into(), launch.session_id.to_string());
    // A shell's own name for the folder may go through a link.
    let pwd = env.get("PWD").map(Path::new);
    if !pwd.is_some_and(|pwd| pwd.is_absolute() && is_same_folder(pwd, &launch.cwd)) {
        env.insert("PWD".into(), launch.cwd.display().to_string());
    }
    let program = Program {
        argv: process.argv.clone(),
        env,
        cwd: launch.cwd.clone(),
        terminal,
    };
    program.write(file)
}

/// Writes the file for the user's own shell. It is no part of the agent's session, and so lacks that mark.
pub fn describe_shell(file: &Path, mut env: Env, folder: &Path) -> Result<()> {
    env.remove(TERMINAL_VARIABLE);
    forget_terminal(&mut env);
    env.insert("PWD".into(), folder.display().to_string());
    let shell = env.get("SHELL").map_or("/bin/sh", String::as_str);
    let program = Program {
        argv: vec![shell.to_owned()],
        env,
        cwd: folder.to_owned(),
        terminal: Terminal::Pane,
    };
    program.write(file)
}

/// Whether the program in `file` will connect to this socket.
pub fn connects_to(file: &Path, socket: &Path) -> bool {
    Program::read(file).is_ok_and(|program| program.terminal == Terminal::Caller(socket.into()))
}

/// Runs the program that `file` describes, and ends as it does.
pub fn exec(file: &Path) -> Result<Infallible> {
    let mut program = Program::read(file)?;
    if let Terminal::Caller(socket) = &program.terminal {
        if let Ok(terminal) = UnixStream::connect(socket)
            && let Some(status) = relay::run(file, terminal)?
        {
            status.exit();
        }
        forget_terminal(&mut program.env);
        program.terminal = Terminal::Pane;
    }
    if program.terminal == Terminal::Pane {
        let name = pane_type(&terminfo_folders(&program.env));
        program.env.insert("TERM".into(), name.into());
    }
    let error = program.command()?.env_clear().envs(&program.env).exec();
    Err(error).with_context(|| format!("cannot run {}", program.argv[0]))
}

/// What a relay starts: runs the program as a job on the terminal on stdin, and ends as it does.
pub fn lead(file: &Path) -> Result<Infallible> {
    let program = Program::read(file)?;
    let mut command = program.command()?;
    command.envs(&program.env);
    job::lead(command)?.exit()
}

impl Program {
    fn write(&self, file: &Path) -> Result<()> {
        let json = serde_json::to_vec(self)?;
        Ok(crate::support::files::write_private(file, &json)?)
    }

    fn read(file: &Path) -> Result<Self> {
        let json = fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
        Ok(serde_json::from_slice(&json)?)
    }

    fn command(&self) -> Result<Command> {
        let (program, args) = self
            .argv
            .split_first()
            .context("there is no program to run")?;
        let mut command = Command::new(program);
        command.args(args).current_dir(&self.cwd);
        Ok(command)
    }
}

fn forget_terminal(env: &mut Env) {
    env.retain(|name, _| !TERMINAL_VARIABLES.contains(&name.as_str()));
}

fn is_same_folder(one: &Path, other: &Path) -> bool {
    let identity = |path: &Path| fs::metadata(path).map(|it| (it.dev(), it.ino())).ok();
    identity(one).is_some_and(|one| Some(one) == identity(other))
}

fn terminfo_folders(env: &Env) -> Vec<PathBuf> {
    let named = ["TERMINFO", "TERMINFO_DIRS"].into_iter();
    let named = named.filter_map(|name| env.get(name));
    let own = env
        .get("HOME")
        .map(|home| Path::new(home).join(".terminfo"));
    let system = TERMINFO_FOLDERS.map(PathBuf::from);
    let named = named.flat_map(std::env::split_paths);
    named.chain(own).chain(system).collect()
}

/// A pane's `TERM`. Older systems do not know tmux's own, and an editor that the agent opens would refuse to run.
fn pane_type(terminfo: &[PathBuf]) -> &'static str {
    // macOS files an entry under its first letter's code.
    let entries = ["t/tmux-256color", "74/tmux-256color"];
    let has_entry = |folder: &PathBuf| entries.iter().any(|entry| folder.join(entry).exists());
    if terminfo.iter().any(has_entry) {
        "tmux-256color"
    } else {
        "screen-256color"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_file_runs_in_the_pane() {
        let file = r#"{"argv":["/bin/agent"],"env":{"PWD":"/work"},"cwd":"/work"}"#;
        let program: Program = serde_json::from_str(file).unwrap();
        assert_eq!(program.terminal, Terminal::Pane);
    }

    #[test]
    fn a_pane_has_a_type_that_the_system_knows() {
        let folder = tempfile::tempdir().unwrap();
        let folders = [folder.path().to_owned()];
        assert_eq!(pane_type(&folders), "screen-256color");
        fs::create_dir(folder.path().join("74")).unwrap();
        fs::write(folder.path().join("74/tmux-256color"), "").unwrap();
        assert_eq!(pane_type(&folders), "tmux-256color");
    }
}
