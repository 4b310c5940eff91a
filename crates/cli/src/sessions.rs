//! `new`, `attach`, `end`, `sessions` and `send`.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};
use beckon_agents::runtime::Runtime;
use beckon_client::{Client, new_id};
use beckon_web::{
    state::text::{excerpt, session_status},
    ws_types::{
        Capability, SendMessage, Session, SessionId, Status,
        calls::{EndSession, ListSessions, StartSession},
    },
};

use crate::{
    args::{Format, New},
    output, server,
};

/// The session whose id is, or starts with, this.
pub async fn find(client: &Client, id: &str) -> Result<Session> {
    let mut found = client.call(&ListSessions {}).await?;
    found.retain(|session| !id.is_empty() && session.session_id.as_str().starts_with(id));
    ensure!(
        found.len() <= 1,
        "{} sessions start with {id:?}",
        found.len()
    );
    found
        .pop()
        .with_context(|| format!("unknown session {id:?}: `beckon sessions` lists them"))
}

pub async fn new(home: &Path, args: New) -> Result<ExitCode> {
    beckon_agents::find(&args.agent)?;
    ensure!(
        args.detach || io::stdin().is_terminal(),
        "there is no terminal to attach to: use `beckon new {} --detach`",
        args.agent
    );
    let size = rustix::termios::tcgetwinsize(io::stdin())
        .ok()
        .filter(|size| !args.detach && size.ws_col > 0);
    let request = StartSession {
        agent: args.agent,
        cwd: std::path::absolute(args.cwd.unwrap_or(".".into()))?
            .display()
            .to_string(),
        trust: args.trust,
        mode: args.mode,
        args: args.args,
        env: Some(beckon_server::system::own_env()),
        profile: args.profile,
        resume: args.resume,
        force: args.force,
        hold_network: args.hold_network,
        size: size.map(|size| (size.ws_col, size.ws_row)),
        ..StartSession::default()
    };
    let id = server::started(home)
        .await?
        .call(&request)
        .await?
        .session_id;
    if args.detach {
        output::line(id).map(|()| ExitCode::SUCCESS)
    } else {
        show(home, &id).await
    }
}

pub async fn attach(home: &Path, id: &str) -> Result<ExitCode> {
    // The terminal needs no server.
    if Runtime::new(home).launch_of(&id.into()).is_ok() {
        return show(home, &id.into()).await;
    }
    let session = find(&server::started(home).await?, id).await?;
    ensure!(
        session.can(Capability::Terminal),
        "the session {id} has no terminal"
    );
    ensure!(
        session.status != Status::Ended,
        "the session {id} has ended\n{}",
        session.exit.unwrap_or_default().output
    );
    show(home, &session.session_id).await
}

async fn show(home: &Path, id: &SessionId) -> Result<ExitCode> {
    ensure!(
        io::stdin().is_terminal(),
        "there is no terminal to attach to"
    );
    let (runtime, client) = (Runtime::new(home), Client::local(home));
    let mut complaint = Vec::new();
    if runtime.is_alive(id).await {
        complaint = runtime
            .attach_command(id)?
            .stdin(std::process::Stdio::inherit())
            .output()?
            .stderr;
    }
    if runtime.is_alive(id).await {
        ensure!(
            complaint.is_empty(),
            "tmux: {}",
            String::from_utf8_lossy(&complaint).trim()
        );
        eprintln!("The agent is still running. Go back to it with `beckon attach {id}`.");
        return Ok(ExitCode::SUCCESS);
    }
    for _ in 0..100 {
        let Ok(session) = find(&client, id.as_str()).await else {
            break;
        };
        match session.exit {
            Some(exit) if !exit.output.is_empty() && exit.code != Some(0) => {
                bail!("{} exited:\n{}", session.agent_label, exit.output)
            }
            Some(exit) => {
                return output::line(exit.output)
                    .map(|()| ExitCode::from(exit.code.unwrap_or(0) as u8));
            }
            None => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub async fn end(home: &Path, id: &str) -> Result<()> {
    let client = server::started(home).await?;
    Ok(client
        .call(&EndSession {
            session_id: find(&client, id).await?.session_id,
        })
        .await?)
}

pub async fn list(home: &Path, format: Format) -> Result<()> {
    let sessions = server::running(home).await?.call(&ListSessions {}).await?;
    output::list(
        format,
        &sessions,
        [
            "ID", "AGENT", "STATUS", "MODE", "NETWORK", "FOLDER", "TITLE",
        ],
        |it| {
            let failure = it.exit.as_ref().and_then(|exit| exit.output.lines().last());
            let status = session_status(it).to_lowercase();
            let network = if it.holds_network { "held" } else { "-" };
            [
                it.session_id.to_string(),
                it.agent.clone(),
                status,
                it.mode.clone().unwrap_or("-".into()),
                network.into(),
                it.cwd.clone(),
                excerpt(failure.unwrap_or(&it.title), 60),
            ]
        },
    )
}

pub async fn send(home: &Path, id: &str, text: String) -> Result<()> {
    let (text, client) = (output::text_or_stdin(text)?, server::running(home).await?);
    let session_id = find(&client, id).await?.session_id;
    Ok(client
        .call(&SendMessage {
            session_id,
            message_id: new_id(),
            text,
            attachments: Vec::new(),
        })
        .await?)
}
