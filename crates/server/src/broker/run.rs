//! One run's socket, and the session that shows it.

use std::sync::Arc;

use anyhow::{Result, bail};
use axum::extract::ws::{Message, WebSocket};
use beckon_agents::{Activity, Entry, Event};
use beckon_web::ws_types::{Actor, Exit, ItemBody, Session, SessionId};
use tokio::sync::mpsc;

use super::{Broker, FromRunner, Grant, Start, ToRunner};
use crate::{
    hub::{Adopted, new_session_id},
    system::resolve_folder,
};

impl Broker {
    /// Serves one runner's socket, for as long as its run lasts.
    pub(crate) async fn serve(&self, mut socket: WebSocket) {
        if let Some(FromRunner::Start(start)) = receive(&mut socket).await
            && let Err(error) = run(self, start, &mut socket).await
        {
            send(&mut socket, &ToRunner::Refused(format!("{error:#}"))).await;
        }
    }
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

async fn run(broker: &Broker, mut start: Start, socket: &mut WebSocket) -> Result<()> {
    start.cwd = resolve_folder(&start.cwd)?.display().to_string();
    let (id, agent_label) = (new_session_id(), "Claude Code (headless)".into());
    let session = Session {
        session_id: id.clone(),
        agent: "claude".into(),
        agent_label,
        cwd: start.cwd.clone(),
        ..Session::default()
    };
    let mut adopted = broker.hub.adopt(session)?;
    adopted.events.send(Event::Item(Entry::new(
        "task",
        ItemBody::User {
            text: start.task.clone(),
            images: 0,
        },
    )));
    adopted.events.send(Event::Activity(Activity::Working));
    let exit = follow(broker, &id, start, &mut adopted, socket).await;
    broker.revoke(&id);
    broker.proxy.set_timeout(&id, None);
    let _ = std::fs::remove_dir_all(broker.hub.runtime().session_dir(&id));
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
    broker: &Broker,
    id: &SessionId,
    start: Start,
    adopted: &mut Adopted,
    socket: &mut WebSocket,
) -> Result<Exit> {
    let proxy = if start.hold_network {
        broker.proxy.set_timeout(id, start.timeout);
        Some(broker.proxy.url_for(id).await?)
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
    let url = broker.grant(grant).await?;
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
                    broker.hub.answer(response, Actor::device("the delegating session")).await?;
                }
                Some(_) => {}
                None => bail!("The run was cut short."),
            },
        }
    }
}
