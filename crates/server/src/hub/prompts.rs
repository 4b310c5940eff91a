//! Connects the open prompts to clients, agents and the clock.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use beckon_agents::{Command, Entry, RequestKey};
use beckon_web::{
    state::text::relative,
    ws_types::{
        Actor, Block, Decision, Effect, InteractivePrompt, ItemBody, Millis, Outcome,
        PromptContent, PromptDismissed, PromptResponse, PromptResult, RequestId, ServerMessage,
        SessionId,
    },
};
use tokio::sync::oneshot;

use super::{Announcement, ClientId, Hub, State, held::is_held, log};
use crate::{
    actions::{ParsedRequest, Risk},
    now,
    prompts::{Output, PromptRecord, Submission},
    proof::Proof,
    store::content_hash,
};

/// Where an answer's result goes.
pub enum ReplyTo {
    Client(ClientId),
    Call(oneshot::Sender<PromptResult>),
}

impl Hub {
    /// Oldest first.
    pub fn prompts(&self) -> Vec<InteractivePrompt> {
        self.0.lock().prompts()
    }

    /// One open prompt.
    pub fn prompt(&self, id: &RequestId) -> Option<InteractivePrompt> {
        let state = self.0.lock();
        let mut all = state.open_prompts.all().iter();
        all.find(|it| it.prompt.request_id == *id)
            .map(PromptRecord::shown)
    }

    /// Answers a prompt. The result goes to the client as `PROMPT_RESULT`.
    pub fn respond(
        &self,
        client: ClientId,
        response: PromptResponse,
        by: Actor,
        proof: Option<Box<Proof>>,
    ) {
        self.0.lock().submit(Submission {
            response,
            by,
            proof,
            reply_to: ReplyTo::Client(client),
        });
    }

    /// Answers a prompt, and waits for the result.
    pub async fn answer(
        &self,
        response: PromptResponse,
        by: Actor,
        proof: Option<Box<Proof>>,
    ) -> Result<PromptResult> {
        let (reply, result) = oneshot::channel();
        self.0.lock().submit(Submission {
            response,
            by,
            proof,
            reply_to: ReplyTo::Call(reply),
        });
        result.await.context("the server is stopping")
    }
}

impl State {
    pub(super) fn prompts(&self) -> Vec<InteractivePrompt> {
        let asked = self.open_prompts.all().iter().filter(|it| !it.is_quiet);
        let asked = asked.map(PromptRecord::shown);
        let mirrors = self.sessions.values().filter_map(|it| it.mirror.clone());
        let mut all: Vec<_> = asked.chain(mirrors).collect();
        all.sort_by_key(|prompt| prompt.asked_at);
        all
    }

    pub(super) fn new_prompt(
        &self,
        session: &SessionId,
        mut content: PromptContent,
        request: Option<&ParsedRequest>,
        limit: Option<Duration>,
        denies: bool,
    ) -> InteractivePrompt {
        let risks = request.iter().flat_map(|request| &request.risks);
        content.risks = risks.map(Risk::describe).collect();
        let countdown = limit.unwrap_or(self.settings.countdown).as_millis() as Millis;
        let asked_at = now();
        InteractivePrompt {
            request_id: uuid::Uuid::new_v4().to_string().into(),
            session_id: session.clone(),
            content_hash: content_hash(&content),
            asked_at,
            deadline: Some(asked_at.saturating_add(countdown)),
            denies_at_deadline: denies && content.option_with(Effect::Deny).is_some(),
            content,
            ..InteractivePrompt::default()
        }
    }

    /// An agent waits on a request. `blocks` is what [`render_plan`](crate::markdown::render_plan) made of it.
    pub(super) fn ask(
        &mut self,
        session: &SessionId,
        key: RequestKey,
        mut content: PromptContent,
        blocks: Vec<Block>,
        request: Option<&ParsedRequest>,
    ) {
        // An edit's description is its file, and a notification has room only for the end of that.
        if content.diff.is_some()
            && content.folder.is_none()
            && let Some(live) = self.sessions.get(session)
        {
            let cwd = &live.record.session.cwd;
            content.description = relative(&content.description, cwd).to_owned();
        }
        if let Some(live) = self.sessions.get_mut(session)
            && let Some(sentence) = live.transcript.sentence_so_far()
        {
            live.record.session.last_sentence = sentence;
        }
        let ruling = self.ruling(session, &content, request);
        let denies = self.settings.deny_at_deadline;
        let mut prompt = self.new_prompt(session, content, request, None, denies);
        prompt.blocks = blocks;
        self.open_prompts.ask(key, prompt, ruling, now());
    }

    fn submit(&mut self, mut submission: Submission<ReplyTo>) {
        let id = &mut submission.response.response_id;
        if id.as_str().is_empty() {
            *id = uuid::Uuid::new_v4().to_string().into();
        }
        self.open_prompts.submit(submission, now());
        self.dispatch();
    }

    /// Carries out what the open prompts ask for.
    pub(super) fn dispatch(&mut self) {
        while let Some(output) = self.open_prompts.next_output() {
            self.carry_out(output);
        }
        self.set_alarm();
        if self.open_prompts.has_unsaved() {
            self.retry_saves_later();
        }
    }

    fn carry_out(&mut self, output: Output<ReplyTo>) {
        match output {
            Output::Opened(prompt) => {
                self.show(prompt.clone());
                self.publish(&prompt.session_id);
                self.announce(Announcement::Opened(Arc::new(prompt)));
            }
            Output::Changed(prompt) => self.show(prompt),
            Output::Overdue(prompt) => {
                self.clients.broadcast(&ServerMessage::PromptReminder {
                    request_id: prompt.request_id.clone(),
                });
                self.announce(Announcement::Overdue(Arc::new(prompt)));
            }
            Output::Closed(decision) => self.close(decision),
            Output::Deliver {
                prompt,
                key,
                attempt,
            } => {
                if is_held(&key) {
                    self.deliver_held(&prompt.session_id, &prompt.request_id, attempt);
                } else if let Some(live) = self.sessions.get(&prompt.session_id) {
                    // If the agent has gone, the end of its session closes the prompt.
                    live.command(Command::Answer {
                        key,
                        // As the adapter made it.
                        content: Box::new(PromptContent {
                            risks: Vec::new(),
                            ..prompt.content
                        }),
                        answer: attempt.answer,
                    });
                }
            }
            Output::Result(ReplyTo::Client(client), result) => {
                self.clients
                    .send(client, &ServerMessage::PromptResult(result));
            }
            Output::Result(ReplyTo::Call(caller), result) => {
                // The caller may have hung up.
                let _ = caller.send(result);
            }
        }
    }

    pub(super) fn show(&mut self, prompt: InteractivePrompt) {
        self.clients
            .broadcast(&ServerMessage::InteractivePrompt(Box::new(prompt)));
    }

    pub(super) fn close(&mut self, mut decision: Decision) {
        decision.prompt.blocks.clear();
        let request = decision.prompt.request_id.clone();
        let session = decision.prompt.session_id.clone();
        self.dismiss(&decision.prompt, decision.outcome, decision.by.clone());
        self.held.remove(&request);
        if decision.outcome != Outcome::Unknown {
            log(self.rulebook.count_use(&decision.by.rules));
        }
        let body = ItemBody::Decision(Box::new(decision));
        log(self.put_row(&session, Entry::new(format!("decision:{request}"), body)));
        self.publish(&session);
    }

    pub(super) fn dismiss(&mut self, prompt: &InteractivePrompt, outcome: Outcome, by: Actor) {
        self.announce(Announcement::Closed(prompt.request_id.clone()));
        self.clients
            .broadcast(&ServerMessage::PromptDismissed(PromptDismissed {
                request_id: prompt.request_id.clone(),
                session_id: prompt.session_id.clone(),
                outcome,
                by,
            }));
    }

    fn set_alarm(&mut self) {
        let is_sooner = |next: &Millis| self.alarm.is_none_or(|set| *next < set);
        let Some(deadline) = self.open_prompts.next_deadline().filter(is_sooner) else {
            return;
        };
        self.alarm = Some(deadline);
        let delay = Duration::from_millis(deadline.saturating_sub(now()));
        self.later(delay, move |state| {
            state.alarm.take_if(|set| *set == deadline);
            state.open_prompts.tick(now());
            state.dispatch();
        });
    }
}
