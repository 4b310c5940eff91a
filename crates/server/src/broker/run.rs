//! One run's socket, and the session that shows it.

use std::sync::Arc;

use anyhow::{Result, bail};
use axum::{
    extract::{
        State, WebSocketUpgrade,
        ws::{Message, WebSocket},
    },
    response::Response,
};
use beckon_agents::{Activity, Entry, Event};
use beckon_web::ws_types::{Actor, Exit, ItemBody, SUBPROTOCOL, Session, SessionId};
use tokio::sync::mpsc;

use super::{FromRunner, Grant, Start, ToRunner};
use crate::{
    app::App,
    failure::Failure,
    hub::{Adopted, new_session_id},
    logins::Caller,
    system::resolve_folder,
};

/// A worker runs on this machine, so only the local socket can start one.
pub async fn open(
    State(app): State<App>,
    caller: axum::Extension<Caller>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Failure> {
    if caller.device.is_some() {
        return Err(Failure::new(
            axum::http::StatusCode::FORBIDDEN,
            "a run starts on the server's own machine",
        ));
    }
    Ok(upgrade
        .protocols([SUBPROTOCOL])
        .on_upgrade(async move |mut socket| {
            if let Some(FromRunner::Start(start)) = receive(&mut socket).await
                && let Err(error) = serve(&app, start, &mut socket).await
            {
                send(&mut socket, &ToRunner::Refused(format!("{error:#}"))).await;
            }
        }))
}

async fn receive(socket: &mut WebSocket) -> Option<FromRunner> {
    serde_json::from_slice(&socket.recv().await?.ok()?.into_data()).ok()
}

async fn send(socket: &mut WebSocket, message: &ToRunner) {
    let _ = socket
        .send(Message::text(
            serde_json::to_string(message).expect("wire types serialise"),
        ))
        .await;
}

async fn serve(app: &App, mut start: Start, socket: &mut WebSocket) -> Result<()> {
    start.cwd = resolve_folder(&start.cwd)?.display().to_string();
    let (id, agent_label) = (new_session_id(), "Claude Code (headless)".into());
    let session = Session {
        session_id: id.clone(),
        agent: "claude".into(),
        agent_label,
        cwd: start.cwd.clone(),
        ..Session::default()
    };
    let mut adopted = app.hub.adopt(session)?;
    adopted.events.send(Event::Item(Entry::new(
        "task",
        ItemBody::User {
            text: start.task.clone(),
            images: 0,
        },
    )));
    adopted.events.send(Event::Activity(Activity::Working));
    let exit = follow(app, &id, start, &mut adopted, socket).await;
    app.broker.revoke(&id);
    let _ = std::fs::remove_dir_all(app.hub.runtime().session_dir(&id));
    let failed = |error: &anyhow::Error| Exit {
        code: None,
        output: format!("{error:#}"),
        ..Exit::default()
    };
    adopted.events.send(Event::Exited(
        exit.as_ref().map_or_else(failed, Clone::clone),
    ));
    exit.map(drop)
}

async fn follow(
    app: &App,
    id: &SessionId,
    start: Start,
    adopted: &mut Adopted,
    socket: &mut WebSocket,
) -> Result<Exit> {
    let proxy = if start.hold_network {
        Some(app.proxy.url_for(app, id).await?)
    } else {
        None
    };
    let (runner, mut outgoing) = mpsc::unbounded_channel();
    let grant = Grant {
        session: id.clone(),
        start: Arc::new(start),
        runner,
        revoked: Default::default(),
    };
    let url = app.broker.grant(app, grant).await?;
    send(
        socket,
        &ToRunner::Granted {
            session: id.clone(),
            url,
            proxy,
        },
    )
    .await;
    let mut asked = Vec::new();
    loop {
        tokio::select! {
            Some(message) = outgoing.recv() => {
                if let ToRunner::Asked(prompt) = &message {
                    asked.push(prompt.request_id.clone());
                }
                send(socket, &message).await;
            }
            // The only command that such a session takes is to end.
            _ = adopted.commands.recv() => {
                send(socket, &ToRunner::End).await;
                return Ok(Exit::default());
            }
            message = receive(socket) => match message {
                Some(FromRunner::Event(event)) => match *event {
                    Event::Exited(exit) => return Ok(exit),
                    row @ (Event::Item(_) | Event::Append { .. } | Event::Rename { .. } | Event::Activity(_)) => adopted.events.send(row),
                    _ => {}
                },
                Some(FromRunner::Answer(response)) if asked.contains(&response.request_id) => {
                    app.hub.answer(response, Actor::device("the delegating session")).await?;
                }
                Some(_) => {}
                None => bail!("The run was cut short."),
            },
        }
    }
}
