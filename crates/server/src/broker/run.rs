//! One run's socket, and the session that shows it.
//!
//! The runner sends its task and is sent a grant. Rows then come in and prompts go out, until the
//! worker exits, someone ends the session, or the runner goes.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, bail};
use axum::extract::ws::{Message, WebSocket};
use beckon_agents::{Activity, Entry, Event, RequestKey, headless::DEFAULT_AGENT};
use beckon_web::ws_types::{Actor, Exit, ItemBody, PromptContent, Session, SessionId};
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use super::{Broker, FromRunner, Grant, Start, ToRunner};
use crate::{
    hub::{Adopted, Hub, new_session_id},
    proxy::RunSettings,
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
    let text = serde_json::to_string(message).expect("wire types serialise");
    // A runner that has gone is noticed by `receive`.
    let _ = socket.send(Message::text(text)).await;
}

async fn run(broker: &Broker, mut start: Start, socket: &mut WebSocket) -> Result<()> {
    start.cwd = resolve_folder(&start.cwd)?.display().to_string();
    let name = start.agent.as_deref().unwrap_or(DEFAULT_AGENT);
    let about = broker.config.agent(name)?.about();
    let id = new_session_id();
    let mut adopted = broker.hub.adopt(Session {
        session_id: id.clone(),
        agent: about.name,
        agent_label: format!("{} (headless)", about.label),
        cwd: start.cwd.clone(),
        holds_network: start.hold_network,
        ..Session::default()
    })?;
    let task = ItemBody::User {
        text: start.task.clone(),
        images: 0,
    };
    adopted.events.send(Event::Item(Entry::new("task", task)));
    adopted.events.send(Event::Activity(Activity::Working));

    // Dropping one withdraws its prompt.
    let mut requests = HashMap::new();
    let outcome = follow(broker, &id, start, &mut adopted, &mut requests, socket).await;
    let _ = std::fs::remove_dir_all(broker.hub.runtime().session_dir(&id));
    let exit = match &outcome {
        Ok(exit) => exit.clone(),
        Err(error) => Exit {
            output: format!("{error:#}"),
            ..Exit::default()
        },
    };
    // Before the grant goes, or its open prompts would seem to be withdrawn by the agent.
    adopted.events.send(Event::Exited(exit));
    broker.revoke(&id);
    drop(requests);
    let denied_requests = broker.proxy.remove_run(&id);
    outcome?;
    send(socket, &ToRunner::Over { denied_requests }).await;
    Ok(())
}

async fn follow(
    broker: &Broker,
    id: &SessionId,
    start: Start,
    adopted: &mut Adopted,
    requests: &mut HashMap<RequestKey, AbortOnDropHandle<()>>,
    socket: &mut WebSocket,
) -> Result<Exit> {
    let mut proxy = None;
    if start.hold_network {
        let settings = RunSettings {
            timeout: start.timeout,
            env: start.proxy_env.clone(),
        };
        broker.proxy.add_run(id, settings);
        proxy = Some(broker.proxy.url_for(id).await?);
    }
    let (runner, mut outgoing) = mpsc::unbounded_channel();
    let grant = Grant {
        session: id.clone(),
        start: Arc::new(start),
        runner,
        revoked: Default::default(),
    };
    let granted = ToRunner::Granted {
        session: id.clone(),
        url: broker.grant(grant.clone()).await?,
        proxy,
    };
    send(socket, &granted).await;
    let mut asked = Vec::new();
    loop {
        let message = tokio::select! {
            Some(message) = outgoing.recv() => {
                if let ToRunner::Asked(prompt) = &message {
                    asked.push(prompt.request_id.clone());
                }
                send(socket, &message).await;
                continue;
            }
            // The only command that such a session takes is to end.
            _ = adopted.commands.recv() => {
                send(socket, &ToRunner::End).await;
                return Ok(Exit::default());
            }
            message = receive(socket) => message,
        };
        match message {
            Some(FromRunner::Event(event)) => match *event {
                Event::Exited(exit) => return Ok(exit),
                row @ (Event::Item(_)
                | Event::Append { .. }
                | Event::Rename { .. }
                | Event::Modes { .. }
                | Event::Usage(_)
                | Event::Activity(_)) => adopted.events.send(row),
                _ => {}
            },
            Some(FromRunner::Answer(response)) if asked.contains(&response.request_id) => {
                let by = Actor::device("the delegating session");
                broker.hub.answer(response, by, None).await?;
            }
            Some(FromRunner::Ask { key, content }) => {
                requests.retain(|_, request| !request.is_finished());
                let request = decide(broker.hub.clone(), grant.clone(), key.clone(), *content);
                requests.insert(key, AbortOnDropHandle::new(tokio::spawn(request)));
            }
            Some(FromRunner::Withdraw(key)) => drop(requests.remove(&key)),
            Some(_) => {}
            None => bail!("The run was cut short when the command that started it stopped."),
        }
    }
}

async fn decide(hub: Hub, grant: Grant, key: RequestKey, content: PromptContent) {
    let answer = grant.ask(&hub, content).await;
    // A runner that has gone is noticed by `receive`.
    let _ = grant.runner.send(ToRunner::Decided { key, answer });
}
