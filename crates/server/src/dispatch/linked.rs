//! Requests that this machine's home passes on.
//!
//! The home has checked that a signature is fresh and unused. This machine checks the right and the signature again,
//! and that the request names it, so one that was signed for another machine does nothing here.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use axum::http::StatusCode;
use beckon_link::frames::{Ask, Welcome};
use beckon_web::ws_types::{
    Call, ClientMessage, Impact, PromptResponse, SendMessage, signature::FRAME,
};
use serde_json::Value;

use super::{Dispatcher, admit::Admission, frames::carry_out};
use crate::{
    addressing,
    caller::{Caller, Right},
    failure::Failure,
    hub::ClientId,
    uplink::LinkHandler,
};

/// No client has this id, so what is said to it goes nowhere.
const NOBODY: ClientId = ClientId(0);

impl Dispatcher {
    /// What carries out the requests of a link.
    pub fn link_handler(&self) -> LinkHandler {
        let dispatcher = self.clone();
        Arc::new(move |welcome, ask, client| {
            let dispatcher = dispatcher.clone();
            let received = receive(welcome, &ask);
            Box::pin(async move {
                dispatcher
                    .linked(&ask, received?, client.unwrap_or(NOBODY))
                    .await
            })
        })
    }

    async fn linked(
        &self,
        ask: &Ask,
        received: Received,
        client: ClientId,
    ) -> Result<String, Failure> {
        let frame = match ask.name.as_str() {
            FRAME => {
                Some(serde_json::from_value(received.request.clone()).context("malformed frame")?)
            }
            _ => None,
        };
        // These two frames have calls of the same shape, whose replies are their results.
        let name = match frame {
            None => &ask.name,
            Some(ClientMessage::PromptResponse(_)) => PromptResponse::NAME,
            Some(ClientMessage::SendMessage(_)) => SendMessage::NAME,
            Some(frame) => {
                let caller =
                    self.admit_linked(ask, &received, frame.rights().into(), frame.impact())?;
                carry_out(&self.app.hub, caller, client, frame).await?;
                return Ok(Value::Null.to_string());
            }
        };
        let Some(route) = self.api.find(name).filter(|_| addressing::is_linked(name)) else {
            let message = format!(
                "this machine takes no call {name:.100} from its home: upgrade Beckon on it"
            );
            return Err(Failure::new(StatusCode::NOT_FOUND, message));
        };
        let caller = self.admit_linked(ask, &received, route.right, route.impact)?;
        let body = received.request.to_string();
        Ok((route.handler)(&self.app, caller, body.as_bytes())?.await?)
    }

    fn admit_linked(
        &self,
        ask: &Ask,
        received: &Received,
        right: Right,
        impact: Impact,
    ) -> Result<Caller, Failure> {
        if impact != Impact::Reads && !received.names_this_machine {
            return Err(Failure::forbidden(
                "this request does not say which machine it is for",
            ));
        }
        let asker = ask.asker.clone();
        let caller = Caller {
            name: asker.name,
            device: asker.device,
            right: asker.rights.into(),
            token_hash: None,
            public_key: asker.public_key,
            proof: None,
        };
        let claim = Admission {
            name: &ask.name,
            right,
            impact,
            signature: ask.signature.as_deref(),
        };
        let admitted = self.admit_at_any_time(&caller, &claim)?;
        let caller = admitted.with_body(ask.body.as_bytes())?.caller;
        if let (Some(proof), Some(key)) = (&caller.proof, &caller.public_key)
            && right == Right::Answer
        {
            self.app.db.keep_device_key(&proof.device, key)?;
        }
        Ok(caller)
    }
}

/// A request with this machine's own ids.
struct Received {
    request: Value,
    names_this_machine: bool,
}

fn receive(welcome: &Welcome, ask: &Ask) -> Result<Received, Failure> {
    let mut request =
        serde_json::from_str(&ask.body).map_err(|error| anyhow!("malformed request: {error}"))?;
    let named = addressing::receive(&mut request, &welcome.id, &welcome.name);
    Ok(Received {
        names_this_machine: named.map_err(Failure::forbidden)?,
        request,
    })
}
