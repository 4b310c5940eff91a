//! tmux runs `beckon exec FILE`, so that no argument or variable passes through a tmux command.

use std::{
    convert::Infallible,
    fs,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::{Env, Launch, Process, SESSION_VARIABLE};

#[derive(Serialize, Deserialize)]
struct Program {
    argv: Vec<String>,
    env: Env,
    cwd: PathBuf,
}

pub fn describe(file: &Path, launch: &Launch, process: &Process) -> Result<()> {
    let mut env = launch.env.clone();
    env.retain(|name, _| {
        !matches!(
            name.as_str(),
            "TMUX" | "TMUX_PANE" | "TERM" | "COLUMNS" | "LINES"
        )
    });
    env.extend(process.env.clone());
    env.insert(SESSION_VARIABLE.into(), launch.session_id.to_string());
    env.insert("PWD".into(), launch.cwd.display().to_string());
    Ok(crate::support::files::write_private(
        file,
        &serde_json::to_vec(&Program {
            argv: process.argv.clone(),
            env,
            cwd: launch.cwd.clone(),
        })?,
    )?)
}

/// Becomes the process that `file` describes. Only the terminal's type is kept from tmux's environment.
pub fn exec(file: &Path) -> Result<Infallible> {
    let Program { argv, env, cwd } = serde_json::from_slice(&fs::read(file)?)?;
    let (program, args) = argv.split_first().context("there is no program to run")?;
    let terminal = std::env::var_os("TERM").map(|name| ("TERM", name));
    let error = Command::new(program)
        .args(args)
        .current_dir(cwd)
        .env_clear()
        .envs(env)
        .envs(terminal)
        .exec();
    Err(error).with_context(|| format!("cannot run {program}"))
}
