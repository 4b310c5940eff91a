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
use beckon_server::{config::Config, system::own_env};
use beckon_web::ws_types::{calls::StartSession, machines::On};

use crate::{args::New, attach, machines, output, server};

/// Unless it is detached, this returns or exits when the terminal stops showing the session.
pub async fn new(home: &Path, args: New) -> Result<ExitCode> {
    // Another machine has its own agents.
    let interface = match args.machine {
        Some(_) => None,
        None => Some(Config::agent_in(home, &args.agent)?.about().interface),
    };
    ensure!(
        args.detach || io::stdin().is_terminal(),
        "there is no terminal to attach to: use `beckon new {} --detach`",
        args.agent
    );
    let client = server::started(home).await?;
    let machine = machines::named(&client, args.machine).await?;
    let mut request = StartSession {
        agent: args.agent,
        trust: args.trust,
        mode: args.mode,
        model: args.model,
        worktree: args.worktree,
        args: args.args,
        profile: args.profile,
        resume: args.resume,
        force: args.force,
        hold_network: args.hold_network,
        ..StartSession::default()
    };
    let mut socket = None;
    if machine.is_empty() {
        let mut env = own_env();
        if !args.detach && interface == Some(Interface::Terminal) && io::stdout().is_terminal() {
            let path = socket.insert(TerminalSocket::open(home)?).path();
            env.insert(TERMINAL_VARIABLE.into(), path.display().to_string());
        }
        let size = rustix::termios::tcgetwinsize(io::stdin()).ok();
        let size = size.filter(|size| !args.detach && size.ws_col > 0);
        let cwd = std::path::absolute(args.cwd.unwrap_or(".".into()))?;
        request.cwd = cwd.display().to_string();
        request.env = Some(env);
        request.size = size.map(|size| (size.ws_col, size.ws_row));
    } else {
        request.cwd = args.cwd.unwrap_or("~".into()).display().to_string();
    }
    let id = client.call(&On::new(machine, request)).await?.session_id;
    if args.detach {
        output::line(id)?;
        return Ok(ExitCode::SUCCESS);
    }
    attach::show(home, &id, socket).await
}
