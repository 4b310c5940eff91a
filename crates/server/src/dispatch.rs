//! The one door to the services.
//!
//! An edge (HTTP, a socket, a test) finds out who is calling, and hands over a [`Request`]. The
//! dispatcher checks the right that the request needs, and only then passes it to its service.

use std::sync::Arc;

use anyhow::{Result, anyhow, bail};
use axum::http::StatusCode;
use beckon_web::ws_types::{Actor, ClientMessage, ServerMessage};

use crate::{
    api::Api,
    app::App,
    calls,
    content::{self, Chunks},
    failure::Failure,
    hub::{Announcement, ClientId},
    ledger,
    logins::{self, Caller, Right},
    now, proxy, push, rollback, terminals,
};

/// Anything that a client with a login can ask.
pub enum Request<'a> {
    /// A call, with its body as JSON.
    Call { name: &'a str, body: &'a [u8] },
    /// An image, as it arrives.
    Upload(Chunks),
    /// A frame from a connected client. What it leads to comes on that client's connection.
    Frame { client: ClientId, text: &'a str },
}

/// Passes requests to the services of one server.
#[derive(Clone)]
pub struct Dispatcher {
    app: Arc<App>,
    api: Arc<Api<Arc<App>>>,
}

/// Every call that needs a login.
fn api() -> Api<Arc<App>> {
    Api::<Arc<App>>::new()
        .merge(logins::routes(), |app| &app.access)
        .merge(calls::routes(), |app| &app.sessions)
        .merge(content::routes(), |app| &app.hub)
        .merge(ledger::routes(), |app| &app.db)
        .merge(terminals::routes(), |app| &app.terminals)
        .merge(push::routes(), |app| &app.db)
        .merge(rollback::routes(), |app| &app.rollback)
        .merge(proxy::routes(), |app| &app.db)
}

/// The name of every call that needs a login.
pub fn call_names() -> Vec<&'static str> {
    api().names().collect()
}

/// The right that a frame needs.
fn right_for(message: &ClientMessage) -> Right {
    match message {
        ClientMessage::Subscribe { .. }
        | ClientMessage::Unsubscribe { .. }
        | ClientMessage::LoadOlder { .. }
        | ClientMessage::TurnSeen { .. }
        | ClientMessage::Ping
        | ClientMessage::Unknown => Right::View,
        // Having shown a prompt stops its push, so it counts only from those who can answer.
        ClientMessage::PromptResponse(_) | ClientMessage::PromptPresented { .. } => Right::Answer,
        ClientMessage::ScreenKey { .. } | ClientMessage::SendMessage(_) => Right::Full,
    }
}

impl Dispatcher {
    /// A dispatcher for this server's services.
    pub fn new(app: App) -> Self {
        Self {
            app: Arc::new(app),
            api: Arc::new(api()),
        }
    }

    /// Carries out a request, and gives its reply as JSON. A frame's is `null`.
    pub async fn dispatch(&self, caller: &Caller, request: Request<'_>) -> Result<String, Failure> {
        match request {
            Request::Call { name, body } => self.call(caller, name, body).await,
            Request::Upload(chunks) => {
                caller.require(Right::Full)?;
                let id = content::upload(&self.app.home, chunks).await?;
                Ok(serde_json::Value::String(id).to_string())
            }
            Request::Frame { client, text } => {
                self.frame(caller, client, text).await?;
                Ok(serde_json::Value::Null.to_string())
            }
        }
    }

    async fn call(&self, caller: &Caller, name: &str, body: &[u8]) -> Result<String, Failure> {
        let Some(route) = self.api.find(name) else {
            let message = format!("there is no call {name:.100}");
            return Err(Failure::new(StatusCode::NOT_FOUND, message));
        };
        caller.require(route.right)?;
        let work = (route.handler)(&self.app, caller.clone(), body)?;
        // Its own task, so that a client that hangs up cannot stop the work halfway.
        match tokio::spawn(work).await {
            Ok(reply) => Ok(reply?),
            Err(panic) => Err(Failure::new(StatusCode::INTERNAL_SERVER_ERROR, panic)),
        }
    }

    /// A device may have been renamed since its socket opened.
    fn actor(&self, caller: &Caller) -> Actor {
        let name = caller
            .device
            .as_ref()
            .and_then(|it| self.app.logins.name_of(it));
        Actor::device(name.unwrap_or_else(|| caller.name.clone()))
    }

    async fn frame(&self, caller: &Caller, client: ClientId, text: &str) -> Result<()> {
        let message =
            serde_json::from_str(text).map_err(|error| anyhow!("malformed frame: {error}"))?;
        caller.require(right_for(&message))?;
        let hub = &self.app.hub;
        match message {
            ClientMessage::PromptResponse(response) => {
                hub.respond(client, response, self.actor(caller));
            }
            ClientMessage::PromptPresented { request_id } => {
                hub.announce(Announcement::Presented(request_id));
            }
            ClientMessage::TurnSeen { session_id } => {
                hub.announce(Announcement::TurnSeen(session_id))
            }
            ClientMessage::ScreenKey {
                request_id,
                revision,
                key,
            } => {
                hub.press(&request_id, revision, key, self.actor(caller))
                    .await?
            }
            ClientMessage::SendMessage(message) => {
                let message_id = message.message_id.clone();
                let error = hub.send(message).err().map(|error| format!("{error:#}"));
                hub.tell(client, &ServerMessage::MessageResult { message_id, error });
            }
            ClientMessage::Subscribe {
                session_id,
                revision,
            } => hub.subscribe(client, &session_id, revision)?,
            ClientMessage::Unsubscribe { session_id } => hub.unsubscribe(client, &session_id),
            ClientMessage::LoadOlder { session_id, before } => {
                hub.load_older(client, &session_id, before).await?;
            }
            ClientMessage::Ping => hub.tell(client, &ServerMessage::Pong { now: now() }),
            ClientMessage::Unknown => {
                let frame: serde_json::Value = serde_json::from_str(text)?;
                bail!("unknown message type {:.100}", frame["type"].to_string());
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use beckon_agents::support::prompts::permission;
    use beckon_web::ws_types::{
        Answer, PromptResponse, SendMessage,
        calls::{ListPrompts, RenameSession},
    };
    use serde_json::json;

    use super::*;
    use crate::{slim::Frames, test_server::TestServer};

    fn caller(right: Right) -> Caller {
        Caller {
            right,
            ..Caller::local()
        }
    }

    #[tokio::test]
    async fn a_request_above_its_callers_right_does_nothing() {
        let server = TestServer::new();
        let mut agent = server.agent().await;
        agent.ask("key", permission("", "Bash", json!({}), None));
        let viewer = caller(Right::View);
        let open = server.call_as(&viewer, &ListPrompts {}).await.unwrap();
        let response = PromptResponse {
            request_id: open[0].request_id.clone(),
            answer: Answer::option("allow"),
            ..PromptResponse::default()
        };
        let message = SendMessage {
            session_id: agent.id.clone(),
            message_id: "m".into(),
            text: "Hello".into(),
            attachments: Vec::new(),
        };
        let rename = RenameSession {
            session_id: agent.id.clone(),
            title: "Mine".into(),
        };

        let answerer = caller(Right::Answer);
        assert!(server.call_as(&viewer, &response).await.is_err());
        assert!(server.call_as(&answerer, &rename).await.is_err());
        let tab = server.connect(Frames::Whole).await;
        let frames = [
            (&viewer, ClientMessage::PromptResponse(response)),
            (&answerer, ClientMessage::SendMessage(message)),
        ];
        for (caller, frame) in frames {
            let request = Request::Frame {
                client: tab.connection.id,
                text: &serde_json::to_string(&frame).unwrap(),
            };
            assert!(server.dispatcher.dispatch(caller, request).await.is_err());
        }

        let session = server.app.hub.session(&agent.id).unwrap();
        assert!(session.title.is_empty() && session.queue.is_empty());
        assert!(agent.commands.try_recv().is_err());
        let owner = caller(Right::Full);
        server.call_as(&owner, &rename).await.unwrap();
    }
}
