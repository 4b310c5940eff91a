//! `new`: has the server start a session, and shows it here.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
};

use anyhow::{Result, ensure};
use beckon_agents::{
    Interface,
    attach::{TERMINAL_VARIABLE, TerminalSocket},
};
use beckon_server::config::Config;
use beckon_web::ws_types::calls::StartSession;

use crate::{args::New, attach, output, server};

/// Unless it is detached, this returns or exits when the terminal stops showing the session.
pub async fn new(home: &Path, args: New) -> Result<ExitCode> {
    let interface = Config::agent_in(home, &args.agent)?.about().interface;
    ensure!(
        args.detach || io::stdin().is_terminal(),
        "there is no terminal to attach to: use `beckon new {} --detach`",
        args.agent
    );
    let client = server::started(home).await?;
    let mut env = beckon_server::system::own_env();
    let mut socket = None;
    if !args.detach && interface == Interface::Terminal && io::stdout().is_terminal() {
        let path = socket.insert(TerminalSocket::open(home)?).path();
        env.insert(TERMINAL_VARIABLE.into(), path.display().to_string());
    }
    let size = rustix::termios::tcgetwinsize(io::stdin())
        .ok()
        .filter(|size| !args.detach && size.ws_col > 0);
    let cwd = std::path::absolute(args.cwd.unwrap_or(".".into()))?;
    let request = StartSession {
        agent: args.agent,
        cwd: cwd.display().to_string(),
        trust: args.trust,
        mode: args.mode,
        model: args.model,
        worktree: args.worktree,
        args: args.args,
        env: Some(env),
        profile: args.profile,
        resume: args.resume,
        force: args.force,
        hold_network: args.hold_network,
        size: size.map(|size| (size.ws_col, size.ws_row)),
        ..StartSession::default()
    };
    let id = client.call(&request).await?.session_id;
    if args.detach {
        output::line(id)?;
        return Ok(ExitCode::SUCCESS);
    }
    attach::show(home, &id, socket).await
}
