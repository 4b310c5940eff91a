//! All the open prompts, and the answers that wait for a verdict.
//!
//! What Beckon itself is about to do (take an answer, let it be written) happens only once it is
//! stored. What the agent has done is so whether or not it can be stored, and is stored later.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use beckon_agents::RequestKey;
use beckon_web::ws_types::{
    Actor, AnswerResult, Decision, InteractivePrompt, Millis, PromptResponse, PromptResult,
    RequestId, SessionId,
};

use super::{Attempt, Input, Phase, PromptRecord, check::check};
use crate::{proof::Proof, session_span};

/// How many answers may wait on one prompt, and how many refusals it remembers.
const MAX_WAITING: usize = 64;

/// Where records outlive the server.
pub trait PromptRecords {
    /// A record that is `Preparing` or `Committing` is on the disk when this returns.
    fn save(&mut self, record: &PromptRecord) -> Result<()>;
    fn by_id(&self, id: &RequestId) -> Option<PromptRecord>;
    /// The newest with this key.
    fn by_key(&self, session: &SessionId, key: &RequestKey) -> Option<PromptRecord>;
    /// Oldest first.
    fn unclosed(&self) -> Result<Vec<PromptRecord>>;
}

/// An answer, and where its result goes.
pub struct Submission<To> {
    pub response: PromptResponse,
    pub by: Actor,
    pub proof: Option<Box<Proof>>,
    pub reply_to: To,
}

/// What must happen, in order.
pub enum Output<To> {
    Opened(InteractivePrompt),
    /// An answer failed or is in doubt, and the prompt now says so.
    Changed(InteractivePrompt),
    Overdue(InteractivePrompt),
    /// It closed, or more is now known of how.
    Closed(Decision),
    /// The agent is to get this answer.
    Deliver {
        prompt: InteractivePrompt,
        key: RequestKey,
        attempt: Attempt,
    },
    Result(To, PromptResult),
}

/// The prompts that have not closed. `To` says where an answer's result goes.
pub struct OpenPrompts<R, To> {
    records: R,
    /// Oldest first.
    open: Vec<PromptRecord>,
    /// Those whose newest state could not be stored, closed ones too.
    unsaved: Vec<PromptRecord>,
    waiting: Vec<Submission<To>>,
    outputs: VecDeque<Output<To>>,
}

impl<R: PromptRecords, To> OpenPrompts<R, To> {
    /// Takes up the prompts that were open when the server stopped.
    pub fn new(records: R, now: Millis) -> Result<Self> {
        let restarted = |record: PromptRecord| record.step(Input::Restarted, now).unwrap_or(record);
        let open = records.unclosed()?.into_iter().map(restarted).collect();
        Ok(Self {
            records,
            open,
            unsaved: Vec::new(),
            waiting: Vec::new(),
            outputs: VecDeque::new(),
        })
    }

    /// Has `complete` give each prompt the parts that are not stored.
    pub fn complete(&mut self, complete: impl Fn(&mut InteractivePrompt)) {
        self.open.iter_mut().for_each(|it| complete(&mut it.prompt));
    }

    /// Oldest first.
    pub fn all(&self) -> &[PromptRecord] {
        &self.open
    }

    /// One session's, oldest first.
    pub fn of<'a>(&'a self, session: &'a SessionId) -> impl Iterator<Item = &'a PromptRecord> {
        self.open
            .iter()
            .filter(move |record| record.prompt.session_id == *session)
    }

    /// The next thing that the caller must carry out.
    pub fn next_output(&mut self) -> Option<Output<To>> {
        self.outputs.pop_front()
    }

    /// The agent waits on `key`. If a prompt is open for it, that one stands. `ruling` is the rules'
    /// answer, with which a new prompt is never shown.
    pub fn ask(
        &mut self,
        key: RequestKey,
        prompt: InteractivePrompt,
        ruling: Option<Attempt>,
        now: Millis,
    ) {
        if self.of(&prompt.session_id).any(|record| record.key == key) {
            return self.tell(&prompt.session_id, &key, Input::AskedAgain, now);
        }
        let record = PromptRecord::new(prompt, key);
        self.open.push(record.clone());
        let quiet = PromptRecord {
            is_quiet: true,
            ..record.clone()
        };
        if ruling.is_some_and(|ruling| self.take_ruling(&quiet, ruling, now)) {
            return;
        }
        // With a full disk the user must still see the question, if only to answer it in the terminal.
        self.save_or_keep(&record);
        log_phase(&record);
        self.outputs.push_back(Output::Opened(record.shown()));
    }

    /// Gives an open prompt the rules' answer, unless it has another.
    pub fn rule_on(&mut self, id: &RequestId, ruling: Attempt, now: Millis) {
        if let Some(record) = self.open_mut(id).cloned() {
            self.take_ruling(&record, ruling, now);
        }
    }

    /// Returns whether it was stored, and so is on its way.
    fn take_ruling(&mut self, record: &PromptRecord, ruling: Attempt, now: Millis) -> bool {
        let next = record.step(Input::Answer(ruling), now);
        let Some(next) = next.filter(|next| self.save(next).is_ok()) else {
            return false;
        };
        self.enter(record, next);
        true
    }

    /// Lets the adapter write the answer to `key`. After an error it must not.
    pub fn commit(&mut self, session: &SessionId, key: &RequestKey, now: Millis) -> Result<()> {
        let open = self.of(session).find(|record| record.key == *key);
        let record = open.context("The prompt has closed.")?.clone();
        let next = record
            .step(Input::Committing, now)
            .context("No answer waits to be sent.")?;
        self.save(&next)
            .context("Beckon cannot record the answer, so it was not sent")?;
        self.enter(&record, next);
        Ok(())
    }

    /// What the agent says about one request.
    pub fn tell(&mut self, session: &SessionId, key: &RequestKey, input: Input, now: Millis) {
        let found = self
            .in_memory(|it| it.prompt.session_id == *session && it.key == *key)
            .or_else(|| {
                self.records
                    .by_key(session, key)
                    .filter(PromptRecord::is_closed)
            });
        if let Some(record) = found {
            self.advance(&record, input, now);
        }
    }

    /// What the agent says about every open request of its session.
    pub fn tell_all(&mut self, session: &SessionId, input: &Input, now: Millis) {
        let keys: Vec<_> = self.of(session).map(|it| it.key.clone()).collect();
        for key in keys {
            self.tell(session, &key, input.clone(), now);
        }
    }

    /// When [`OpenPrompts::tick`] next has something to do.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.open
            .iter()
            .filter(|it| it.phase == Phase::Open && !it.overdue)
            .filter_map(|it| it.prompt.deadline)
            .min()
    }

    /// Acts on the deadlines that have passed.
    pub fn tick(&mut self, now: Millis) {
        let is_due =
            |it: &&PromptRecord| it.prompt.deadline.is_some_and(|deadline| deadline <= now);
        let due: Vec<_> = self.open.iter().filter(is_due).cloned().collect();
        for record in due {
            self.advance(&record, Input::Deadline, now);
        }
    }

    /// Whether [`OpenPrompts::retry_saves`] has something to do.
    pub fn has_unsaved(&self) -> bool {
        !self.unsaved.is_empty()
    }

    /// Stores what could not be stored before.
    pub fn retry_saves(&mut self) {
        self.unsaved
            .retain(|record| self.records.save(record).is_err());
    }

    /// The first valid answer wins. The others learn the outcome, or get their turn if it fails.
    pub fn submit(&mut self, submission: Submission<To>, now: Millis) {
        let id = &submission.response.request_id;
        let found = self
            .in_memory(|it| it.prompt.request_id == *id)
            .or_else(|| self.records.by_id(id).filter(PromptRecord::is_closed));
        match found {
            Some(record) => self.consider(&record, submission, now),
            None => {
                let message = format!("There is no prompt {:?}.", id.as_str());
                self.reply(submission, AnswerResult::Invalid, message);
            }
        }
    }

    fn in_memory(&self, fits: impl Fn(&&PromptRecord) -> bool) -> Option<PromptRecord> {
        let newest_first = self.unsaved.iter().rev();
        self.open.iter().chain(newest_first).find(fits).cloned()
    }

    fn open_mut(&mut self, id: &RequestId) -> Option<&mut PromptRecord> {
        self.open.iter_mut().find(|it| it.prompt.request_id == *id)
    }

    fn consider(&mut self, record: &PromptRecord, submission: Submission<To>, now: Millis) {
        let _span = session_span(&record.prompt.session_id);
        let response = &submission.response;
        if let Some((result, message)) = record.verdict(&response.response_id) {
            if result == AnswerResult::TooLate {
                self.remember_refusal(response);
            }
            return self.reply(submission, result, message);
        }
        let names_content = submission.proof.is_some() || !response.content_hash.is_empty();
        if names_content && response.content_hash != record.prompt.content_hash {
            let why = "The answer is for other content than this prompt's.";
            return self.reply(submission, AnswerResult::Invalid, why.into());
        }
        let answer = match check(&record.prompt.content, response.answer.clone()) {
            Ok(answer) => answer,
            Err(why) => return self.reply(submission, AnswerResult::Invalid, why),
        };
        let attempt = Attempt {
            response_id: response.response_id.clone(),
            by: submission.by.clone(),
            answer,
            proof: submission.proof.clone(),
        };
        let Some(next) = record.step(Input::Answer(attempt), now) else {
            return self.wait(submission);
        };
        if let Err(error) = self.save(&next) {
            let why = format!("Beckon cannot record the answer, so it was not sent: {error:#}");
            // A repeat of this frame must fail too, even if there is room by then.
            if let Some(open) = self.open_mut(&response.request_id) {
                open.failed
                    .push((response.response_id.clone(), why.clone()));
            }
            return self.reply(submission, AnswerResult::Failed, why);
        }
        self.enter(record, next);
        self.waiting.push(submission);
    }

    fn remember_refusal(&mut self, response: &PromptResponse) {
        if let Some(open) = self.open_mut(&response.request_id)
            && !open.refused.contains(&response.response_id)
        {
            open.refused.insert(0, response.response_id.clone());
            open.refused.truncate(MAX_WAITING);
        }
    }

    fn wait(&mut self, submission: Submission<To>) {
        let id = &submission.response.request_id;
        let ahead = self
            .waiting
            .iter()
            .filter(|it| it.response.request_id == *id);
        if ahead.count() >= MAX_WAITING {
            let why = "Too many answers are waiting on this prompt.";
            return self.reply(submission, AnswerResult::Unsure, why.into());
        }
        self.waiting.push(submission);
    }

    fn advance(&mut self, record: &PromptRecord, input: Input, now: Millis) {
        let Some(next) = record.step(input, now) else {
            return;
        };
        self.save_or_keep(&next);
        self.enter(record, next.clone());
        let id = &next.prompt.request_id;
        let waiting: Vec<_> = self
            .waiting
            .extract_if(.., |it| it.response.request_id == *id)
            .collect();
        for submission in waiting {
            let current = self.open_mut(id).map_or(&next, |open| open).clone();
            self.consider(&current, submission, now);
        }
    }

    fn enter(&mut self, before: &PromptRecord, next: PromptRecord) {
        log_phase(&next);
        self.outputs.extend(output_of(before, &next));
        if next.is_closed() {
            let id = &next.prompt.request_id;
            self.open.retain(|it| it.prompt.request_id != *id);
        } else if let Some(open) = self.open_mut(&next.prompt.request_id) {
            *open = next;
        }
    }

    fn save(&mut self, record: &PromptRecord) -> Result<()> {
        self.records
            .save(record)
            .inspect_err(|error| tracing::error!("cannot store a prompt: {error:#}"))?;
        self.forget_unsaved(&record.prompt.request_id);
        Ok(())
    }

    fn save_or_keep(&mut self, record: &PromptRecord) {
        if self.save(record).is_err() {
            self.forget_unsaved(&record.prompt.request_id);
            self.unsaved.push(record.clone());
        }
    }

    fn forget_unsaved(&mut self, id: &RequestId) {
        self.unsaved.retain(|it| it.prompt.request_id != *id);
    }

    fn reply(&mut self, submission: Submission<To>, result: AnswerResult, message: String) {
        let Submission {
            response, reply_to, ..
        } = submission;
        tracing::info!(?result, "an answer has its result");
        let result = PromptResult {
            request_id: response.request_id,
            response_id: response.response_id,
            result,
            message,
        };
        self.outputs.push_back(Output::Result(reply_to, result));
    }
}

/// What a step asks of the hub.
fn output_of<To>(before: &PromptRecord, next: &PromptRecord) -> Option<Output<To>> {
    match &next.phase {
        Phase::Closed { .. } => next.decision().map(Output::Closed),
        Phase::Preparing(attempt) => Some(Output::Deliver {
            prompt: next.prompt.clone(),
            key: next.key.clone(),
            attempt: attempt.clone(),
        }),
        _ if before.is_quiet && !next.is_quiet => Some(Output::Opened(next.shown())),
        Phase::InDoubt { .. } => Some(Output::Changed(next.shown())),
        _ if next.failed != before.failed => Some(Output::Changed(next.shown())),
        _ if next.overdue != before.overdue => Some(Output::Overdue(next.shown())),
        _ => None,
    }
}

fn log_phase(record: &PromptRecord) {
    let _span = session_span(&record.prompt.session_id);
    let prompt = &record.prompt.request_id;
    if let Phase::Closed { outcome, by, .. } = &record.phase {
        tracing::info!(%prompt, ?outcome, by = ?by.kind, "a prompt is closed");
        return;
    }
    let kind = record.prompt.content.prompt_type;
    tracing::info!(
        %prompt,
        ?kind,
        failed_answers = record.failed.len(),
        overdue = record.overdue,
        "a prompt is {}",
        record.phase.name()
    );
}
