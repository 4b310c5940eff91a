//! The one door to the services.
//!
//! An edge (HTTP, a socket, a test) finds out who is calling, and hands over a [`ClientRequest`]. The
//! dispatcher checks the right that the request needs and its signature, and only then passes it to
//! its service.

mod admit;
mod frames;
mod linked;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use axum::http::StatusCode;
use beckon_web::ws_types::{Impact, signature::UPLOAD};

use self::admit::Admission;
use crate::{
    api::Api,
    app::App,
    archive,
    caller::{Caller, Right},
    calls, changes,
    content::{self, Chunks},
    failure::Failure,
    git,
    hub::ClientId,
    ledger, logins,
    machines::{self, Forwarded},
    opinions, push, rollback, signing, terminals, uplink, way_in,
};

/// Anything that a client with a login can ask.
pub enum ClientRequest<'a> {
    /// A call, with its body as JSON.
    Call {
        name: &'a str,
        body: &'a [u8],
        signature: Option<&'a str>,
    },
    /// An attachment, as it arrives.
    Upload {
        name: Option<String>,
        chunks: Chunks,
        signature: Option<&'a str>,
    },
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
        .merge(changes::routes(), |app| &app.changes)
        .merge(git::routes(), |app| &app.git)
        .merge(archive::routes(), |app| &app.archive)
        .merge(machines::routes(), |app| &app.machines)
        .merge(uplink::routes(), |app| &app.uplink)
        .merge(way_in::routes(), |app| &app.way_in)
        .merge(ledger::routes(), |app| &app.db)
        .merge(terminals::routes(), |app| &app.terminals)
        .merge(push::routes(), |app| &app.notifier)
        .merge(rollback::routes(), |app| &app.rollback)
        .merge(calls::rules::routes(), |app| &app.rules)
        .merge(opinions::routes(), |app| &app.opinions)
        .merge(signing::routes(), |app| &app.db)
}

/// The name of every call that needs a login.
pub fn call_names() -> Vec<&'static str> {
    api().names().collect()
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
    pub async fn dispatch(
        &self,
        caller: &Caller,
        request: ClientRequest<'_>,
    ) -> Result<String, Failure> {
        match request {
            ClientRequest::Call {
                name,
                body,
                signature,
            } => self.call(caller, name, body, signature).await,
            ClientRequest::Upload {
                name,
                chunks,
                signature,
            } => self.upload(caller, name, chunks, signature).await,
            ClientRequest::Frame { client, text } => {
                self.frame(caller, client, text).await?;
                Ok(serde_json::Value::Null.to_string())
            }
        }
    }

    async fn call(
        &self,
        caller: &Caller,
        name: &str,
        body: &[u8],
        signature: Option<&str>,
    ) -> Result<String, Failure> {
        let Some(route) = self.api.find(name) else {
            let message = format!("there is no call {name:.100}");
            return Err(Failure::new(StatusCode::NOT_FOUND, message));
        };
        let claim = Admission {
            name,
            right: route.right,
            impact: route.impact,
            signature,
        };
        let admitted = self.admit(caller, &claim)?.with_body(body)?;
        let caller = &admitted.caller;
        let call = Forwarded { caller, name, body };
        let work = match self.app.machines.forward_call(&call, route.read_reply)? {
            Some(forwarded) => forwarded,
            None => (route.handler)(&self.app, caller.clone(), body)?,
        };
        // Its own task, so that a client that hangs up cannot stop the work halfway.
        let reply = async move {
            match tokio::spawn(work).await {
                Ok(reply) => Ok(reply?),
                Err(panic) => Err(Failure::new(StatusCode::INTERNAL_SERVER_ERROR, panic)),
            }
        };
        self.once(&admitted, Box::pin(reply)).await
    }

    async fn upload(
        &self,
        caller: &Caller,
        name: Option<String>,
        mut chunks: Chunks,
        signature: Option<&str>,
    ) -> Result<String, Failure> {
        let claim = Admission {
            name: UPLOAD,
            right: Right::Full,
            impact: Impact::Changes,
            signature,
        };
        let admitted = self.admit(caller, &claim)?;
        if let Some(signature) = &admitted.signature {
            chunks = signing::check_chunks(signature, chunks);
        }
        let home = self.app.home.clone();
        let reply = async move {
            let id = content::upload(&home, name, chunks).await?;
            Ok(serde_json::Value::String(id).to_string())
        };
        self.once(&admitted, Box::pin(reply)).await
    }
}
