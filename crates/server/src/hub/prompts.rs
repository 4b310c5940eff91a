//! Connects the desk to clients, agents and the clock.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use beckon_agents::{Command, Delivery, RequestKey, Resolution};
use beckon_web::{
    state::text::relative,
    ws_types::{
        Actor, ActorKind, Answer, InteractivePrompt, ItemBody, Millis, Outcome, PromptContent,
        PromptDismissed, PromptResponse, PromptResult, PromptType, RequestId, ScreenMirror,
        ServerMessage, SessionId,
    },
};
use tokio::sync::oneshot;

use super::{ClientId, Hub, News, State, log};
use crate::{
    markdown::render_markdown,
    now,
    prompts::{Input, Output, Phase, Submission},
};

const HELD_PREFIX: &str = "held:";

pub enum ReplyTo {
    Client(ClientId),
    Call(oneshot::Sender<PromptResult>),
}

/// A prompt that the server itself waits on. Dropping it withdraws the prompt.
pub struct Held {
    pub request_id: RequestId,
    pub content: PromptContent,
    hub: Hub,
    session: SessionId,
    key: RequestKey,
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
        if state.held.remove(&self.key).is_some() {
            state.desk.tell(
                &self.session,
                &self.key,
                Input::Resolved(Resolution::WITHDRAWN),
                now(),
            );
            state.dispatch();
        }
    }
}

impl Hub {
    /// Oldest first.
    pub fn prompts(&self) -> Vec<InteractivePrompt> {
        self.0.lock().prompts()
    }

    /// The result goes to the client as `PROMPT_RESULT`.
    pub fn respond(&self, client: ClientId, response: PromptResponse, by: Actor) {
        self.0.lock().submit(response, by, ReplyTo::Client(client));
    }

    pub async fn answer(&self, response: PromptResponse, by: Actor) -> Result<PromptResult> {
        let (reply, result) = oneshot::channel();
        self.0.lock().submit(response, by, ReplyTo::Call(reply));
        result.await.context("the server is stopping")
    }

    /// Asks on the server's own behalf. With no answer in time, or by the usual countdown, it is denied.
    pub fn hold(
        &self,
        session: &SessionId,
        content: PromptContent,
        timeout: Option<Duration>,
    ) -> Result<Held> {
        let mut state = self.0.lock();
        state.running(session)?;
        let prompt = state.new_prompt(session, content.clone(), timeout, true);
        let (request_id, (sender, answer)) = (prompt.request_id.clone(), oneshot::channel());
        let key = RequestKey(format!("{HELD_PREFIX}{request_id}"));
        state.held.insert(key.clone(), sender);
        state.desk.ask(key.clone(), prompt, now());
        state.dispatch();
        Ok(Held {
            request_id,
            content,
            hub: self.clone(),
            session: session.clone(),
            key,
            answer,
        })
    }
}

impl State {
    pub(super) fn prompts(&self) -> Vec<InteractivePrompt> {
        let mirrors = self
            .sessions
            .values()
            .filter_map(|live| live.mirror.clone());
        let mut all: Vec<_> = self
            .desk
            .open()
            .iter()
            .map(|record| rendered(record.prompt.clone()))
            .chain(mirrors)
            .collect();
        all.sort_by_key(|prompt| prompt.asked_at);
        all
    }

    fn new_prompt(
        &self,
        session: &SessionId,
        content: PromptContent,
        limit: Option<Duration>,
        denies: bool,
    ) -> InteractivePrompt {
        InteractivePrompt {
            request_id: uuid::Uuid::new_v4().to_string().into(),
            session_id: session.clone(),
            asked_at: now(),
            deadline: Some(
                now()
                    .saturating_add(limit.unwrap_or(self.settings.countdown).as_millis() as Millis),
            ),
            denies_at_deadline: denies
                && content
                    .option_with(beckon_web::ws_types::Effect::Deny)
                    .is_some(),
            content,
            ..InteractivePrompt::default()
        }
    }

    pub(super) fn ask(&mut self, session: &SessionId, key: RequestKey, mut content: PromptContent) {
        // An edit's description is its file, and a notification has room only for the end of that.
        if let Some(live) = self
            .sessions
            .get(session)
            .filter(|_| content.diff.is_some() && content.folder.is_none())
        {
            content.description =
                relative(&content.description, &live.record.session.cwd).to_owned();
        }
        let prompt = self.new_prompt(session, content, None, self.settings.deny_at_deadline);
        self.desk.ask(key, prompt, now());
    }

    fn submit(&mut self, mut response: PromptResponse, by: Actor, reply_to: ReplyTo) {
        if response.response_id.as_str().is_empty() {
            response.response_id = uuid::Uuid::new_v4().to_string().into();
        }
        self.desk.submit(
            Submission {
                response,
                by,
                reply_to,
            },
            now(),
        );
        self.dispatch();
    }

    /// Carries out what the desk has decided.
    pub(super) fn dispatch(&mut self) {
        while let Some(output) = self.desk.next_output() {
            self.carry_out(output);
        }
        self.set_alarm();
    }

    fn carry_out(&mut self, output: Output<ReplyTo>) {
        match output {
            Output::Opened(prompt) => {
                self.clients
                    .broadcast(&ServerMessage::InteractivePrompt(Box::new(rendered(
                        prompt.clone(),
                    ))));
                self.settle(&prompt.session_id);
                self.announce(News::Opened(Arc::new(prompt)));
            }
            Output::Reopened(prompt) => {
                self.clients
                    .broadcast(&ServerMessage::InteractivePrompt(Box::new(rendered(
                        prompt,
                    ))))
            }
            Output::Overdue(prompt) => {
                self.clients.broadcast(&ServerMessage::PromptReminder {
                    request_id: prompt.request_id.clone(),
                });
                self.announce(News::Overdue(Arc::new(prompt)));
            }
            Output::Closed(decision) => {
                let (request, session) = (
                    decision.prompt.request_id.clone(),
                    decision.prompt.session_id.clone(),
                );
                self.dismiss(&decision.prompt, decision.outcome, decision.by.clone());
                self.held
                    .remove(&RequestKey(format!("{HELD_PREFIX}{request}")));
                let row = beckon_agents::Entry::new(
                    format!("decision:{request}"),
                    ItemBody::Decision(Box::new(decision)),
                );
                log(self.put_row(&session, row));
                self.settle(&session);
            }
            Output::Deliver(session, Command::Answer { key, answer, .. })
                if key.0.starts_with(HELD_PREFIX) =>
            {
                let by = self
                    .desk
                    .of(&session)
                    .find_map(|record| match &record.phase {
                        Phase::Delivering(attempt) if record.key == key => Some(attempt.by.clone()),
                        _ => None,
                    });
                let taken = self
                    .held
                    .remove(&key)
                    .is_some_and(|waiter| waiter.send((answer, by.unwrap_or_default())).is_ok());
                let delivery = if taken {
                    Delivery::Taken
                } else {
                    Delivery::Gone(Resolution::WITHDRAWN)
                };
                self.desk
                    .tell(&session, &key, Input::Delivery(delivery), now());
            }
            // If the agent has gone, the end of its session closes the prompt.
            Output::Deliver(session, command) => {
                _ = self
                    .sessions
                    .get(&session)
                    .map(|live| live.command(command))
            }
            Output::Result(ReplyTo::Client(client), result) => self
                .clients
                .send(client, &ServerMessage::PromptResult(result)),
            Output::Result(ReplyTo::Call(caller), result) => _ = caller.send(result),
        }
    }

    fn dismiss(&mut self, prompt: &InteractivePrompt, outcome: Outcome, by: Actor) {
        let (request_id, session_id) = (prompt.request_id.clone(), prompt.session_id.clone());
        self.announce(News::Closed(request_id.clone()));
        self.clients
            .broadcast(&ServerMessage::PromptDismissed(PromptDismissed {
                request_id,
                session_id,
                outcome,
                by,
            }));
    }

    fn set_alarm(&mut self) {
        let Some(deadline) = self
            .desk
            .next_deadline()
            .filter(|next| self.alarm.is_none_or(|set| *next < set))
        else {
            return;
        };
        self.alarm = Some(deadline);
        self.later(
            Duration::from_millis(deadline.saturating_sub(now())),
            move |state| {
                state.alarm.take_if(|set| *set == deadline);
                state.desk.tick(now());
                state.dispatch();
            },
        );
    }

    /// Shows, updates or closes the live copy of a dialog that no adapter knows. It is never stored.
    pub(super) fn mirror(&mut self, session: &SessionId, screen: Option<ScreenMirror>) {
        let Some(live) = self.sessions.get_mut(session) else {
            return;
        };
        let (before, Some(screen)) = (live.mirror.clone(), screen) else {
            if let Some(gone) = live.mirror.take() {
                self.dismiss(&gone, Outcome::Unknown, ActorKind::Unknown.into());
            }
            return;
        };
        let alerts = before.is_none() && !screen.quiet;
        let mut prompt = before.unwrap_or_else(|| InteractivePrompt {
            request_id: uuid::Uuid::new_v4().to_string().into(),
            session_id: session.clone(),
            asked_at: now(),
            ..InteractivePrompt::default()
        });
        let title = "The terminal shows a dialog".into();
        prompt.content = PromptContent {
            prompt_type: PromptType::Screen,
            title,
            screen: Some(screen),
            ..Default::default()
        };
        live.mirror = Some(prompt.clone());
        if alerts {
            self.announce(News::Opened(Arc::new(prompt.clone())));
        }
        self.clients
            .broadcast(&ServerMessage::InteractivePrompt(Box::new(prompt)));
    }
}

fn rendered(mut prompt: InteractivePrompt) -> InteractivePrompt {
    if prompt.content.prompt_type == PromptType::Plan {
        prompt.blocks = render_markdown(&prompt.content.description);
    }
    prompt
}
