//! All the open prompts, and the answers that wait for a verdict.

use std::collections::VecDeque;

use anyhow::Result;
use beckon_agents::{Command, RequestKey};
use beckon_web::ws_types::{
    Actor, AnswerResult, Decision, InteractivePrompt, Millis, PromptResponse, PromptResult,
    RequestId, SessionId,
};

use super::{Attempt, Input, Phase, Record, check::check};

/// How many answers may wait on one prompt.
const MAX_WAITING: usize = 64;

/// Where records outlive the server.
pub trait Records {
    /// A record that is `Delivering` is on the disk when this returns.
    fn save(&mut self, record: &Record) -> Result<()>;
    fn by_id(&self, id: &RequestId) -> Option<Record>;
    /// The newest with this key.
    fn by_key(&self, session: &SessionId, key: &RequestKey) -> Option<Record>;
    /// Oldest first.
    fn unclosed(&self) -> Result<Vec<Record>>;
}

/// An answer, and where its result goes.
pub struct Submission<To> {
    pub response: PromptResponse,
    pub by: Actor,
    pub reply_to: To,
}

/// What must happen, in order.
pub enum Output<To> {
    Opened(InteractivePrompt),
    /// An answer failed, and the prompt now says why.
    Reopened(InteractivePrompt),
    Overdue(InteractivePrompt),
    /// It closed, or more is now known of how.
    Closed(Decision),
    Deliver(SessionId, Command),
    Result(To, PromptResult),
}

pub struct Desk<R, To> {
    records: R,
    /// Oldest first.
    open: Vec<Record>,
    /// Closed ones that could not be stored.
    unsaved: Vec<Record>,
    waiting: Vec<Submission<To>>,
    outputs: VecDeque<Output<To>>,
}

impl<R: Records, To> Desk<R, To> {
    pub fn new(records: R, now: Millis) -> Result<Self> {
        let recovering = |record: Record| record.step(Input::Restarted, now).unwrap_or(record);
        let open = records.unclosed()?.into_iter().map(recovering).collect();
        Ok(Self {
            records,
            open,
            unsaved: Vec::new(),
            waiting: Vec::new(),
            outputs: VecDeque::new(),
        })
    }

    pub fn open(&self) -> &[Record] {
        &self.open
    }

    pub fn of<'a>(&'a self, session: &'a SessionId) -> impl Iterator<Item = &'a Record> {
        self.open
            .iter()
            .filter(move |record| record.prompt.session_id == *session)
    }

    pub fn next_output(&mut self) -> Option<Output<To>> {
        self.outputs.pop_front()
    }

    /// The agent waits on `key`. If a prompt is open for it, that one stands.
    pub fn ask(&mut self, key: RequestKey, prompt: InteractivePrompt, now: Millis) {
        if self.of(&prompt.session_id).any(|record| record.key == key) {
            return self.tell(&prompt.session_id, &key, Input::AskedAgain, now);
        }
        let record = Record::new(prompt, key);
        // With a full disk the user must still see the question, if only to answer it in the terminal.
        let _ = self.save(&record);
        self.outputs
            .push_back(Output::Opened(record.prompt.clone()));
        self.open.push(record);
    }

    /// News from the agent about one request.
    pub fn tell(&mut self, session: &SessionId, key: &RequestKey, input: Input, now: Millis) {
        let open = self.of(session).find(|record| record.key == *key).cloned();
        if let Some(record) = open.or_else(|| {
            self.records
                .by_key(session, key)
                .filter(|it| it.decision().is_some())
        }) {
            self.advance(&record, input, now);
        }
    }

    /// News about every open request of a session.
    pub fn tell_all(&mut self, session: &SessionId, input: &Input, now: Millis) {
        for key in self
            .of(session)
            .map(|record| record.key.clone())
            .collect::<Vec<_>>()
        {
            self.tell(session, &key, input.clone(), now);
        }
    }

    /// When [`Desk::tick`] next has something to do.
    pub fn next_deadline(&self) -> Option<Millis> {
        self.open
            .iter()
            .filter(|it| it.phase == Phase::Open && !it.overdue)
            .filter_map(|it| it.prompt.deadline)
            .min()
    }

    pub fn tick(&mut self, now: Millis) {
        let due = self.open.iter().filter(|record| {
            record
                .prompt
                .deadline
                .is_some_and(|deadline| deadline <= now)
        });
        for record in due.cloned().collect::<Vec<_>>() {
            self.advance(&record, Input::Deadline, now);
        }
    }

    /// The first valid answer wins. The others learn the outcome, or get their turn if it fails.
    pub fn submit(&mut self, submission: Submission<To>, now: Millis) {
        let id = &submission.response.request_id;
        let open = self
            .open
            .iter()
            .chain(&self.unsaved)
            .find(|record| record.prompt.request_id == *id)
            .cloned();
        match open.or_else(|| {
            self.records
                .by_id(id)
                .filter(|record| record.decision().is_some())
        }) {
            Some(record) => self.consider(&record, submission, now),
            None => {
                let message = format!("There is no prompt {:?}.", id.as_str());
                self.reply(submission, (AnswerResult::Invalid, message));
            }
        }
    }

    fn consider(&mut self, record: &Record, submission: Submission<To>, now: Millis) {
        let response = &submission.response;
        if let Some(verdict) = record.verdict(&response.response_id) {
            return self.reply(submission, verdict);
        }
        let answer = match check(&record.prompt.content, response.answer.clone()) {
            Ok(answer) => answer,
            Err(why) => return self.reply(submission, (AnswerResult::Invalid, why)),
        };
        let attempt = Attempt {
            response_id: response.response_id.clone(),
            by: submission.by.clone(),
            answer,
        };
        if let Some(next) = record.step(Input::Answer(attempt), now) {
            if let Err(error) = self.save(&next) {
                let message =
                    format!("Beckon cannot record the answer, so it was not sent: {error:#}");
                // A repeat of this frame must fail too, even if there is room by then.
                if let Some(open) = self
                    .open
                    .iter_mut()
                    .find(|it| it.prompt.request_id == response.request_id)
                {
                    open.failed
                        .push((response.response_id.clone(), message.clone()));
                }
                return self.reply(submission, (AnswerResult::Failed, message));
            }
            self.enter(record, next);
        } else if self
            .waiting
            .iter()
            .filter(|it| it.response.request_id == response.request_id)
            .count()
            >= MAX_WAITING
        {
            return self.reply(
                submission,
                (
                    AnswerResult::Unsure,
                    "Too many answers are waiting on this prompt.".into(),
                ),
            );
        }
        self.waiting.push(submission);
    }

    fn advance(&mut self, record: &Record, input: Input, now: Millis) {
        let Some(next) = record.step(input, now) else {
            return;
        };
        // What the agent has done is so whether or not it can be stored, and a timer's answer is a denial.
        if self.save(&next).is_err() && next.decision().is_some() {
            self.unsaved.insert(0, next.clone());
        }
        let id = next.prompt.request_id.clone();
        self.enter(record, next.clone());
        for submission in self
            .waiting
            .extract_if(.., |it| it.response.request_id == id)
            .collect::<Vec<_>>()
        {
            let current = self
                .open
                .iter()
                .find(|record| record.prompt.request_id == id)
                .unwrap_or(&next)
                .clone();
            self.consider(&current, submission, now);
        }
    }

    fn enter(&mut self, before: &Record, next: Record) {
        let prompt = next.prompt.clone();
        self.outputs.extend(match &next.phase {
            Phase::Closed { .. } => next.decision().map(Output::Closed),
            Phase::Delivering(attempt) => {
                let (key, content, answer) = (
                    next.key.clone(),
                    Box::new(prompt.content),
                    attempt.answer.clone(),
                );
                Some(Output::Deliver(
                    prompt.session_id,
                    Command::Answer {
                        key,
                        content,
                        answer,
                    },
                ))
            }
            _ if next.failed != before.failed => Some(Output::Reopened(prompt)),
            _ => (next.overdue != before.overdue).then_some(Output::Overdue(prompt)),
        });
        if let Some(place) = self
            .open
            .iter()
            .position(|record| record.prompt.request_id == next.prompt.request_id)
        {
            match next.phase {
                Phase::Closed { .. } => drop(self.open.remove(place)),
                _ => self.open[place] = next,
            }
        }
    }

    fn save(&mut self, record: &Record) -> Result<()> {
        self.records
            .save(record)
            .inspect_err(|error| tracing::error!("cannot store a prompt: {error:#}"))
    }

    fn reply(
        &mut self,
        Submission {
            response, reply_to, ..
        }: Submission<To>,
        (result, message): (AnswerResult, String),
    ) {
        let PromptResponse {
            request_id,
            response_id,
            ..
        } = response;
        self.outputs.push_back(Output::Result(
            reply_to,
            PromptResult {
                request_id,
                response_id,
                result,
                message,
            },
        ));
    }
}
