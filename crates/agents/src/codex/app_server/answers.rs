//! Writing an answer, and finding out what came of it.

use std::time::Duration;

use anyhow::{Result, ensure};
use beckon_web::ws_types::{Answer, Outcome, PromptContent};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    AppServerAdapter, TERMINAL_STEP_TIMEOUT, prompts,
    requests::Written,
    rpc::{CallError, LinkEvent},
    text_input,
};
use crate::{
    Committed, Event, Prepared, RequestKey, Resolution,
    codex::{
        approves_plan,
        messages::{Incoming, Request, ThreadChange},
        screen,
    },
    support::prompts::follow_up,
    tmux::Guard,
};

/// A server that has not resolved a request this long after its answer leaves that answer in doubt.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);

/// A denial waits this long for its reason to be taken, and then follows it anyway.
const REASON_TIMEOUT: Duration = Duration::from_secs(3);

impl AppServerAdapter {
    /// For a dialog that only the terminal UI has.
    pub(super) async fn prepare_keys<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        let plan = &self.chat.plan;
        let read = |text: &str| screen::read(text).own_dialog(plan);
        let prepared = self.dialogs.prepare(key, answer, read).await?;
        let report = &self.report;
        let expecting = &mut self.expecting;
        Ok(prepared.inspect(move |committed| {
            if *committed != Committed::Taken {
                return;
            }
            report.send_all(follow_up(content, answer));
            if approves_plan(content, answer) {
                *expecting = Some(Instant::now() + TERMINAL_STEP_TIMEOUT);
            }
        }))
    }

    /// For a request of the server's, or a question that does not block.
    pub(super) async fn prepare_reply<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        // The server never says whose answer it took, so there must be no race. After a round trip, it has announced
        // any answer that the terminal gave before the lock.
        let lock = self.pane.exclude_person().await?;
        if lock.is_some() {
            self.rpc.round_trip().await?;
        }
        self.catch_up().await?;
        ensure!(
            self.threads.is_listed && !self.chat.requests.is_from_before(key),
            "Codex's app-server cannot be reached, so the answer was not sent"
        );
        if let Some(request) = self.chat.requests.get(key).cloned() {
            let reply = prompts::reply(&request, content, answer)?;
            let written = Written::new(content, answer);
            let commit = async move { self.commit_reply(&request, &reply, written).await };
            return Ok(Prepared::new(holding(lock, commit)));
        }
        let asked = self.chat.questions.iter().find(|(id, _)| *id == key.0);
        let Some((item_id, questions)) = asked else {
            return Ok(Prepared::gone(Resolution::in_terminal(Outcome::Unknown)));
        };
        let message = prompts::async_reply(item_id, questions, content, answer);
        let commit = self.commit_message(key, message);
        Ok(Prepared::new(holding(lock, commit)))
    }

    async fn commit_reply(
        &mut self,
        request: &Request,
        reply: &Value,
        written: Written,
    ) -> Committed {
        self.give_reason(request, &written).await;
        let verdict = match self.rpc.write(reply).await {
            Ok(()) => {
                let find = |event: &LinkEvent| verdict_on(request, event);
                self.rpc.peek(ANSWER_TIMEOUT, find).await
            }
            Err(error) => Some(Committed::InDoubt(error.to_string())),
        };
        let verdict = verdict
            .unwrap_or_else(|| Committed::InDoubt("Codex has not confirmed the answer.".into()));
        match verdict {
            Committed::InDoubt(_) => self.chat.requests.doubt(&request.key(), written),
            Committed::Taken | Committed::Gone(_) => {
                self.chat.requests.close_quietly(&request.key());
            }
        }
        verdict
    }

    /// Adds a denial's reason to the turn while the request still holds it up, so that the model reads the two
    /// together. A sub-agent that takes no input leaves it for the next message.
    async fn give_reason(&mut self, request: &Request, written: &Written) {
        let Some(Event::FollowUp(reason)) = follow_up(&written.content, &written.answer) else {
            return;
        };
        let params = json!({
            "threadId": request.about.thread_id,
            "expectedTurnId": request.about.turn_id,
            "input": [text_input(&reason)],
        });
        let steered = self
            .rpc
            .call_within::<Value>(REASON_TIMEOUT, "turn/steer", params);
        if let Err(CallError::Refused(_)) = steered.await {
            self.report.send(Event::FollowUp(reason));
        }
    }

    /// Writes again the answers that a lost connection may have swallowed.
    pub(super) async fn repeat_answers(&mut self) -> Result<()> {
        while let Some((request, written)) = self.chat.requests.take_repeat() {
            let reply = prompts::reply(&request, &written.content, &written.answer)?;
            self.give_reason(&request, &written).await;
            self.rpc.write(&reply).await?;
        }
        Ok(())
    }

    /// Answers a question that does not block. In doubt, the message's own item closes the question.
    async fn commit_message(&mut self, key: &RequestKey, message: String) -> Committed {
        match self.start_turn(vec![text_input(&message)]).await {
            Ok(()) => {
                self.chat.questions.retain(|(id, _)| *id != key.0);
                Committed::Taken
            }
            Err(CallError::Unconfirmed(why)) => {
                self.chat.replies_in_doubt.push(key.0.clone());
                Committed::InDoubt(why)
            }
            Err(refusal) => {
                let why = refusal.to_string();
                self.refused = Some((key.clone(), why.clone()));
                Committed::InDoubt(why)
            }
        }
    }
}

/// Runs a commit, and keeps the terminal locked for as long as it takes.
async fn holding(lock: Option<Guard>, commit: impl Future<Output = Committed>) -> Committed {
    let renew = async {
        if let Some(mut guard) = lock {
            // Waiting renews the lock, and fails only when the terminal has gone.
            while guard.wait_for(ANSWER_TIMEOUT, |_| None::<()>).await.is_ok() {}
        }
        std::future::pending().await
    };
    tokio::select! {
        committed = commit => committed,
        never = renew => never,
    }
}

/// What an event shows about an answer that was just written.
fn verdict_on(request: &Request, event: &LinkEvent) -> Option<Committed> {
    let notification = match event {
        LinkEvent::Message(Incoming::Notification(notification)) => notification,
        LinkEvent::Lost => {
            let why = "The link to Codex was lost as the answer was sent.";
            return Some(Committed::InDoubt(why.into()));
        }
        _ => return None,
    };
    match &notification.change {
        ThreadChange::Resolved { request_id } if *request_id == request.id => {
            Some(Committed::Taken)
        }
        // An interrupted turn ends first, and resolves its requests afterwards.
        ThreadChange::TurnCompleted { turn }
            if request.about.turn_id.as_ref() == Some(&turn.id) =>
        {
            Some(Committed::Gone(Resolution::WITHDRAWN))
        }
        _ => None,
    }
}
