//! `resume`.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
};

use anyhow::{Result, ensure};
use beckon_client::Client;
use beckon_web::ws_types::{
    Session,
    calls::{ListSessions, ResumeSession},
};

use crate::{args::Resume, output, server, sessions};

/// Resumes one session and attaches to it, or resumes all that were interrupted.
pub async fn run(home: &Path, args: Resume) -> Result<ExitCode> {
    let client = server::started(home).await?;
    let Some(id) = &args.id else {
        resume_all(&client, args.force).await?;
        return Ok(ExitCode::SUCCESS);
    };
    let attaches = !args.detach && io::stdin().is_terminal() && io::stdout().is_terminal();
    let size = rustix::termios::tcgetwinsize(io::stdin())
        .ok()
        .filter(|size| attaches && size.ws_col > 0);
    let request = ResumeSession {
        session_id: sessions::find(&client, id).await?.session_id,
        force: args.force,
        size: size.map(|size| (size.ws_col, size.ws_row)),
    };
    let id = client.call(&request).await?.session_id;
    if attaches {
        return crate::attach::attach(home, Some(id.as_str())).await;
    }
    output::line(id)?;
    Ok(ExitCode::SUCCESS)
}

/// Prints the id of each session that it resumes. One that fails does not stop the others.
async fn resume_all(client: &Client, force: bool) -> Result<()> {
    let mut interrupted: Vec<Session> = client.call(&ListSessions {}).await?;
    interrupted.retain(|session| session.interrupted && session.away_since.is_none());
    if interrupted.is_empty() {
        eprintln!("No session was interrupted.");
    }
    let mut failures = Vec::new();
    for Session { session_id, .. } in interrupted {
        let request = ResumeSession {
            session_id,
            force,
            size: None,
        };
        match client.call(&request).await {
            Ok(session) => output::line(session.session_id)?,
            Err(error) => failures.push(format!("{}: {error}", request.session_id)),
        }
    }
    ensure!(
        failures.is_empty(),
        "not every session was resumed\n{}",
        failures.join("\n")
    );
    Ok(())
}
