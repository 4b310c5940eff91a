//! `sessions`, `end` and `send`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use beckon_client::{Client, new_id};
use beckon_web::{
    state::{
        text::{excerpt, on_machine, session_status},
        usage::why_not_now,
    },
    ws_types::{
        SendMessage, Session, Status,
        calls::{EndSession, ListSessions},
    },
};

use crate::{args::Format, output, server};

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

/// Ends a session, and names any of its processes that still run.
pub async fn end(home: &Path, id: &str) -> Result<()> {
    let client = server::started(home).await?;
    let session_id = find(&client, id).await?.session_id;
    let request = EndSession { session_id };
    client.call(&request).await?;
    let ended = find(&client, request.session_id.as_str()).await.ok();
    let exit = ended.and_then(|session| session.exit).unwrap_or_default();
    if !exit.survivors.is_empty() {
        output::line(format!("Still running: {}", exit.survivors.join(", ")))?;
    }
    Ok(())
}

/// Prints the sessions, and below them why any cannot go on.
pub async fn list(home: &Path, format: Format) -> Result<()> {
    let sessions = server::running(home).await?.call(&ListSessions {}).await?;
    let head = [
        "ID", "AGENT", "STATUS", "FOLDER", "MODE", "NETWORK", "TITLE",
    ];
    output::list(format, &sessions, head, row)?;
    if format.json {
        return Ok(());
    }
    for session in &sessions {
        if let Some(trouble) = &session.trouble {
            output::line(format!("\n{}: {}", session.session_id, trouble.cause))?;
            output::line(format!("  {}", trouble.fix))?;
        }
    }
    Ok(())
}

fn row(session: &Session) -> [String; 7] {
    let exit = session.exit.as_ref();
    let failure = exit.and_then(|exit| exit.output.lines().last());
    let network = if session.holds_network { "held" } else { "-" };
    [
        session.session_id.to_string(),
        session.agent.clone(),
        session_status(session).to_lowercase(),
        on_machine(&session.machine, &session.cwd),
        session.mode.clone().unwrap_or("-".into()),
        network.into(),
        excerpt(failure.unwrap_or(&session.title), 60),
    ]
}

/// Queues a message.
pub async fn send(home: &Path, id: &str, text: String, now: bool) -> Result<()> {
    let text = output::text_or_stdin(text)?;
    let client = server::running(home).await?;
    let session = find(&client, id).await?;
    let is_in_turn = matches!(session.status, Status::Working | Status::Waiting);
    let why_not = why_not_now(&session).filter(|_| now && is_in_turn);
    let message = SendMessage {
        session_id: session.session_id,
        message_id: new_id(),
        text,
        attachments: Vec::new(),
        now,
    };
    client.call(&message).await?;
    if session.away_since.is_some() {
        eprintln!(
            "beckon: {} is away. The message waits here until it is back.",
            session.machine
        );
    } else if let Some(why) = why_not {
        eprintln!("beckon: {why} It is queued, and goes first.");
    }
    Ok(())
}
