//! `beckon claude ARGS` and its like, which must be safe as `alias claude='beckon claude'`.
//!
//! Only an interactive session in a terminal goes through Beckon. For anything else this process
//! becomes the real CLI, before it has read a setting or looked for a server.

use std::{
    convert::Infallible,
    env,
    ffi::OsString,
    io::{self, IsTerminal},
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process,
};

use anyhow::{Context, Result};
use beckon_agents::{About, Invocation, SESSION_VARIABLE, program};

use crate::args::{Command, New};

/// The scripts that Beckon has run in an agent's name on the way to this process, like a `PATH`.
/// It stops a loop through a wrapper whose text does not show that it calls Beckon.
const WRAPPERS_VARIABLE: &str = "BECKON_WRAPPERS";

/// A version manager's shim is rightly entered again when one agent runs another, but not this often.
const MAX_REENTRIES: usize = 4;

/// The command that starts the session. If the arguments open none, this returns only on failure.
pub fn session_or_exec(name: &str, args: Vec<OsString>) -> Result<Command> {
    let agent = beckon_agents::find(name)?;
    let words: Vec<String> = args
        .iter()
        .map(|arg| arg.to_string_lossy().into_owned())
        .collect();
    let in_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    // An agent that runs another gets what it would get without the alias, and no session.
    let in_session = env::var_os(SESSION_VARIABLE).is_some();
    if in_terminal && !in_session && agent.invocation(&words) == Invocation::Interactive {
        let folder = env::current_dir().unwrap_or_default();
        if folder.to_str().is_some() && args.iter().all(|arg| arg.to_str().is_some()) {
            return Ok(Command::New(New {
                agent: name.to_owned(),
                args: words,
                ..New::default()
            }));
        }
        eprintln!("beckon: an argument or the folder is not UTF-8, so {name} runs without Beckon");
    }
    match exec(&agent.about(), &args)? {}
}

fn exec(about: &About, args: &[OsString]) -> Result<Infallible> {
    let mut entered: Vec<PathBuf> = env::var_os(WRAPPERS_VARIABLE)
        .map(|list| env::split_paths(&list).collect())
        .unwrap_or_default();
    let path = env::var_os("PATH");
    let program = program::find(about, path.as_deref(), Path::new("."), &looping(&entered))?;
    let mut command = process::Command::new(&program);
    command.arg0(&about.program).args(args);
    if program::may_be_wrapper(&program) {
        entered.push(program.clone());
        command.env(WRAPPERS_VARIABLE, env::join_paths(entered)?);
    }
    Err(command.exec()).with_context(|| format!("cannot run {}", program.display()))
}

fn looping(entered: &[PathBuf]) -> Vec<PathBuf> {
    let times = |script: &PathBuf| entered.iter().filter(|it| *it == script).count();
    entered
        .iter()
        .filter(|script| times(script) >= MAX_REENTRIES)
        .cloned()
        .collect()
}
