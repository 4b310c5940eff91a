//! `attach`: shows a session's terminal here, and exits as its agent does.

use std::{
    io::{self, IsTerminal, Write},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Result, bail, ensure};
use beckon_agents::{
    attach::{self, ExitStatus, Outcome, TerminalSocket},
    runtime::Runtime,
};
use beckon_client::Client;
use beckon_web::ws_types::{Capability, Exit, SessionId, Status};
use tokio::time::{Instant, sleep};

use crate::{output, server, sessions};

/// How long the server gets to record the end of a session.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);

/// Attaches to the session whose id is, or starts with, this.
pub async fn attach(home: &Path, id: &str) -> Result<ExitCode> {
    // The terminal needs no server.
    if Runtime::new(home).launch_of(&id.into()).is_ok() {
        return show(home, &id.into(), None).await;
    }
    let session = sessions::find(&server::started(home).await?, id).await?;
    ensure!(
        session.can(Capability::Terminal),
        "the session {id} has no terminal"
    );
    ensure!(
        session.status != Status::Ended,
        "the session {id} has ended\n{}",
        session.exit.unwrap_or_default().output
    );
    show(home, &session.session_id, None).await
}

/// Returns on detaching. If the agent exits first, so does this process, with the same status.
pub async fn show(home: &Path, id: &SessionId, socket: Option<TerminalSocket>) -> Result<ExitCode> {
    ensure!(
        io::stdin().is_terminal(),
        "there is no terminal to attach to"
    );
    let (status, unseen) = match attach::show(home, id, socket).await? {
        Outcome::Detached => {
            // The terminal may have closed.
            let _ = writeln!(
                io::stderr(),
                "The agent is still running. Go back to it with `beckon attach {id}`."
            );
            return Ok(ExitCode::SUCCESS);
        }
        Outcome::Exited { status, unseen } => (status, unseen),
        Outcome::Gone => {
            let exit = recorded_exit(home, id).await.unwrap_or_default();
            let Some(code) = exit.code else {
                bail!("the session {id} has ended\n{}", exit.output);
            };
            (ExitStatus::Code(code), exit.output)
        }
    };
    if !unseen.trim().is_empty() {
        let _ = output::line(unseen.trim_start_matches('\n').trim_end());
    }
    status.exit()
}

async fn recorded_exit(home: &Path, id: &SessionId) -> Option<Exit> {
    let client = Client::local(home);
    let deadline = Instant::now() + EXIT_TIMEOUT;
    loop {
        let session = sessions::find(&client, id.as_str()).await.ok()?;
        if session.exit.is_some() || Instant::now() > deadline {
            return session.exit;
        }
        sleep(POLL).await;
    }
}
