//! Prompts that the server itself waits on: a headless worker's requests, and the proxy's.
//!
//! They live like any other prompt, but their answers go to a [`Held`] and not to an adapter.

use std::time::Duration;

use anyhow::Result;
use beckon_agents::{Delivery, RequestKey, Resolution};
use beckon_web::ws_types::{Actor, Answer, PromptContent, RequestId, SessionId};
use tokio::sync::oneshot;

use super::{Hub, State};
use crate::{
    now,
    prompts::{Attempt, Input},
};

const KEY_PREFIX: &str = "held:";

/// A prompt that the server itself waits on. Dropping it withdraws the prompt.
pub struct Held {
    pub request_id: RequestId,
    pub content: PromptContent,
    hub: Hub,
    session: SessionId,
    answer: oneshot::Receiver<(Answer, Actor)>,
}

impl Held {
    /// The answer and who gave it, which may be the timer. `None` if the session ended first.
    pub async fn answer(&mut self) -> Option<(Answer, Actor)> {
        (&mut self.answer).await.ok()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        let mut state = self.hub.0.lock();
        if state.held.remove(&self.request_id).is_none() {
            return;
        }
        let is_ending = state
            .sessions
            .get(&self.session)
            .is_some_and(|it| it.ending);
        let input = if is_ending {
            Input::SessionEnded
        } else {
            Input::Resolved(Resolution::WITHDRAWN)
        };
        let key = key_of(&self.request_id);
        state.open_prompts.tell(&self.session, &key, input, now());
        state.dispatch();
    }
}

impl Hub {
    /// Asks on the server's own behalf. With no answer in time, or by the usual countdown, it is denied.
    pub fn hold(
        &self,
        session: &SessionId,
        content: PromptContent,
        timeout: Option<Duration>,
    ) -> Result<Held> {
        let request = self.read_request(session, &content);
        let mut state = self.0.lock();
        state.running(session)?;
        let ruling = state.ruling(session, &content, request.as_ref());
        let prompt = state.new_prompt(session, content, request.as_ref(), timeout, true);
        let content = prompt.content.clone();
        let request_id = prompt.request_id.clone();
        let (sender, answer) = oneshot::channel();
        state.held.insert(request_id.clone(), sender);
        state
            .open_prompts
            .ask(key_of(&request_id), prompt, ruling, now());
        state.dispatch();
        Ok(Held {
            request_id,
            content,
            hub: self.clone(),
            session: session.clone(),
            answer,
        })
    }
}

impl State {
    /// Gives an answer to whoever holds its prompt.
    pub(super) fn deliver_held(&mut self, session: &SessionId, id: &RequestId, attempt: Attempt) {
        let waiter = self.held.remove(id);
        let is_taken = waiter.is_some_and(|it| it.send((attempt.answer, attempt.by)).is_ok());
        let delivery = if is_taken {
            Delivery::Taken
        } else {
            Delivery::Gone(Resolution::WITHDRAWN)
        };
        self.open_prompts
            .tell(session, &key_of(id), Input::Delivery(delivery), now());
    }
}

/// Whether the server itself, and no adapter, asked under this key.
pub(super) fn is_held(key: &RequestKey) -> bool {
    key.0.starts_with(KEY_PREFIX)
}

fn key_of(id: &RequestId) -> RequestKey {
    RequestKey(format!("{KEY_PREFIX}{id}"))
}
