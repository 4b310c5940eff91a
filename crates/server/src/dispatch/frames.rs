//! What each frame from a client does.

use std::borrow::Cow;

use anyhow::{Result, anyhow, bail};
use beckon_web::ws_types::{
    ClientMessage, ServerMessage,
    signature::{FRAME, split_frame},
};

use super::{
    Dispatcher,
    admit::{Admission, Admitted},
};
use crate::{
    caller::Caller,
    calls::require_right_to_answer,
    failure::Failure,
    hub::{Announcement, ClientId, Hub},
    machines::Forwarded,
    now,
};

impl Dispatcher {
    pub(super) async fn frame(&self, caller: &Caller, client: ClientId, text: &str) -> Result<()> {
        let (signature, body) = match split_frame(text) {
            Some((signature, body)) => (Some(signature), Cow::from(body)),
            None => (None, Cow::from(text)),
        };
        let message: ClientMessage =
            serde_json::from_str(&body).map_err(|error| anyhow!("malformed frame: {error}"))?;
        if message == ClientMessage::Unknown {
            let frame: serde_json::Value = serde_json::from_str(text)?;
            bail!("unknown message type {:.100}", frame["type"].to_string());
        }
        let claim = Admission {
            name: FRAME,
            right: message.rights().into(),
            impact: message.impact(),
            signature,
        };
        let hub = self.app.hub.clone();
        let admitted = match self.admit_frame(caller, &claim, &body, &message) {
            Ok(admitted) => admitted,
            Err(failure) => {
                hub.tell(client, &refusal(message, &failure).ok_or(failure)?);
                return Ok(());
            }
        };
        let caller = admitted.caller.clone();
        let machines = self.app.machines.clone();
        let body = body.into_owned();
        let work = async move {
            let frame = Forwarded {
                caller: &caller,
                name: FRAME,
                body: body.as_bytes(),
            };
            match machines.forward_frame(&frame, client, &message) {
                Ok(true) => {}
                Ok(false) => carry_out(&hub, caller, client, message).await?,
                Err(error) => {
                    let failure = error.into();
                    hub.tell(client, &refusal(message, &failure).ok_or(failure)?);
                }
            }
            Ok(String::new())
        };
        self.once(&admitted, Box::pin(work)).await?;
        Ok(())
    }

    fn admit_frame<'a>(
        &self,
        caller: &Caller,
        claim: &'a Admission,
        body: &str,
        message: &ClientMessage,
    ) -> Result<Admitted<'a>, Failure> {
        let admitted = self.admit(caller, claim)?.with_body(body.as_bytes())?;
        if let ClientMessage::PromptResponse(response) = message {
            require_right_to_answer(&self.app.hub, &admitted.caller, response)?;
        }
        Ok(admitted)
    }
}

/// A client keeps an answer or a message in its outbox until it has a result, so a refusal is one.
fn refusal(message: ClientMessage, failure: &Failure) -> Option<ServerMessage> {
    match message {
        ClientMessage::PromptResponse(response) => {
            Some(ServerMessage::PromptResult(failure.as_result_of(&response)))
        }
        ClientMessage::SendMessage(message) => Some(ServerMessage::MessageResult {
            message_id: message.message_id,
            error: Some(failure.to_string()),
        }),
        _ => None,
    }
}

pub(super) async fn carry_out(
    hub: &Hub,
    caller: Caller,
    client: ClientId,
    message: ClientMessage,
) -> Result<()> {
    match message {
        ClientMessage::PromptResponse(response) => {
            hub.respond(client, response, caller.actor(), caller.proof);
        }
        ClientMessage::PromptPresented { request_id } => {
            hub.announce(Announcement::Presented(request_id));
        }
        ClientMessage::TurnSeen { session_id } => hub.mark_seen(session_id),
        ClientMessage::ScreenKey {
            request_id,
            revision,
            key,
        } => {
            hub.press(&request_id, revision, key, caller.actor())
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
        ClientMessage::Unknown => {}
    }
    Ok(())
}
