//! Passes a client's request to the machine that it is for.
//!
//! The request has been admitted here, and goes on unchanged with its signature, which the machine checks again.
//! Nothing waits for a machine on a client's socket, so a slow one holds up no other.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use axum::http::StatusCode;
use beckon_link::frames::{Ask, Asker};
use beckon_web::ws_types::{
    Call, ClientMessage, PromptResponse, SendMessage, ServerMessage,
    calls::{EditMessage, HoldMessage, SendNow, WithdrawMessage},
    search::{Hit, SearchChats},
};
use futures_util::{StreamExt, stream};
use serde_json::Value;
use tokio::time::sleep;

use super::{
    Machines,
    member::{Member, VIA_HOME},
};
use crate::{
    addressing::{Addressee, addressee, is_linked, machine_of},
    api::{ReplyReader, Work},
    caller::Caller,
    failure::Failure,
    hub::{Announcement, ClientId},
};

/// A search leaves out the machines that have not replied by then.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(3);
const SEARCHED_AT_ONCE: usize = 64;

/// A request as it was signed.
pub struct Forwarded<'a> {
    pub caller: &'a Caller,
    /// A call's name, or that it is a frame.
    pub name: &'a str,
    pub body: &'a [u8],
}

impl Forwarded<'_> {
    fn to_ask(&self) -> Ask {
        let caller = self.caller;
        Ask {
            asker: Asker {
                name: format!("{}{VIA_HOME}", caller.name),
                rights: caller.rights(),
                device: caller.device.clone(),
                public_key: caller.public_key.clone(),
            },
            name: self.name.into(),
            body: String::from_utf8_lossy(self.body).into_owned(),
            signature: caller.proof.as_ref().map(|it| it.signature.clone()),
            viewer: None,
        }
    }
}

impl Machines {
    /// The work of a call that is for a machine, or `None` if it is for this server.
    pub fn forward_call(&self, call: &Forwarded, read_reply: ReplyReader) -> Result<Option<Work>> {
        let request = is_linked(call.name).then(|| serde_json::from_slice::<Value>(call.body).ok());
        let Some(addressee) = request.flatten().as_ref().and_then(addressee) else {
            return Ok(None);
        };
        let member = self.find(&addressee)?;
        let ask = call.to_ask();
        Ok(Some(Box::pin(async move {
            match ask.name.as_str() {
                PromptResponse::NAME => {
                    let response = serde_json::from_str(&ask.body)?;
                    Ok(serde_json::to_string(&member.answer(response, ask).await?)?)
                }
                SendMessage::NAME => {
                    member
                        .send_message(&serde_json::from_str(&ask.body)?, &ask)
                        .await?;
                    Ok(Value::Null.to_string())
                }
                WithdrawMessage::NAME | EditMessage::NAME | HoldMessage::NAME | SendNow::NAME
                    if member.change_waiting_message(&ask)? =>
                {
                    Ok(Value::Null.to_string())
                }
                _ => member.call(ask, read_reply).await,
            }
        })))
    }

    /// Passes on a frame that is for a machine. Returns whether it was.
    pub fn forward_frame(
        &self,
        frame: &Forwarded,
        client: ClientId,
        message: &ClientMessage,
    ) -> Result<bool> {
        let Some(machine) = id_in(message).and_then(machine_of) else {
            return Ok(false);
        };
        let member = self.find(&Addressee::Id(machine))?;
        let ask = frame.to_ask();
        let hub = self.hub.clone();
        match message.clone() {
            ClientMessage::PromptResponse(response) => {
                let answering = member.answer(response.clone(), ask);
                tokio::spawn(async move {
                    let result = answering.await;
                    let result = result.unwrap_or_else(|failure| failure.as_result_of(&response));
                    hub.tell(client, &ServerMessage::PromptResult(result));
                });
            }
            ClientMessage::SendMessage(message) => {
                let sending = member.send_message(&message, &ask);
                let message_id = message.message_id;
                tokio::spawn(async move {
                    let error = sending.await.err().map(|error| format!("{error:#}"));
                    hub.tell(client, &ServerMessage::MessageResult { message_id, error });
                });
            }
            ClientMessage::Subscribe {
                session_id,
                revision,
            } => member.subscribe(client, ask.asker, session_id, revision),
            ClientMessage::Unsubscribe { session_id } => member.unsubscribe(client, &session_id),
            ClientMessage::LoadOlder { session_id, before } => {
                member.load_older(client, &session_id, before)
            }
            ClientMessage::PromptPresented { request_id } => {
                hub.announce(Announcement::Presented(request_id))
            }
            ClientMessage::TurnSeen { session_id } => {
                hub.announce(Announcement::TurnSeen(session_id));
                drop(member.ask(ask));
            }
            _ => member.ask_for(client, ask),
        }
        Ok(true)
    }

    /// What the machines that are online find in their chats.
    pub async fn search(&self, caller: &Caller, request: &SearchChats) -> Result<Vec<Hit>> {
        let body = serde_json::to_vec(request)?;
        let name = SearchChats::NAME;
        let ask = Forwarded {
            caller,
            name,
            body: &body,
        }
        .to_ask();
        let search = move |member: Arc<Member>| {
            let asking = member.ask(ask.clone());
            async move {
                let mut hits: Vec<Hit> = serde_json::from_str(&asking.await.ok()?).ok()?;
                for hit in &mut hits {
                    hit.session_id = member.session_id(hit.session_id.clone()).ok()?;
                    hit.agent_label = format!("{} · {}", hit.agent_label, member.name);
                }
                Some(hits)
            }
        };
        let replies = stream::iter(self.all())
            .map(search)
            .buffer_unordered(SEARCHED_AT_ONCE);
        let replies: Vec<_> = replies.take_until(sleep(SEARCH_TIMEOUT)).collect().await;
        Ok(replies.into_iter().flatten().flatten().collect())
    }
}

/// The session or the prompt that a frame is about.
fn id_in(message: &ClientMessage) -> Option<&str> {
    match message {
        ClientMessage::PromptResponse(PromptResponse { request_id, .. })
        | ClientMessage::PromptPresented { request_id }
        | ClientMessage::ScreenKey { request_id, .. } => Some(request_id.as_str()),
        ClientMessage::SendMessage(SendMessage { session_id, .. })
        | ClientMessage::TurnSeen { session_id }
        | ClientMessage::Subscribe { session_id, .. }
        | ClientMessage::Unsubscribe { session_id }
        | ClientMessage::LoadOlder { session_id, .. } => Some(session_id.as_str()),
        ClientMessage::Ping | ClientMessage::Unknown => None,
    }
}

impl Member {
    async fn call(&self, ask: Ask, read_reply: ReplyReader) -> Result<String> {
        let name = ask.name.clone();
        let reply = self.ask(ask).await.map_err(|it| self.explain(it))?;
        let reply = read_reply(&reply).map_err(|error| {
            let message = format!(
                "the reply of {} cannot be read ({error}): upgrade Beckon at both ends",
                self.name
            );
            Failure::new(StatusCode::BAD_GATEWAY, message)
        })?;
        self.adopt_reply(&name, reply)
    }

    /// Sends a frame that has no result of its own, and tells its client if it is refused.
    pub fn ask_for(self: &Arc<Self>, client: ClientId, ask: Ask) {
        let asking = self.ask(ask);
        let member = self.clone();
        tokio::spawn(async move {
            if let Err(no_reply) = asking.await {
                let message = member.explain(no_reply).to_string();
                member.hub.tell(client, &ServerMessage::Error { message });
            }
        });
    }
}
