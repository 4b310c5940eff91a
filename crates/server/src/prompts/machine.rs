//! One prompt: `open -> delivering -> closed`.

use beckon_agents::{Decider, Delivery, RequestKey, Resolution};
use beckon_web::ws_types::{
    Actor, ActorKind, Answer, AnswerResult, Decision, Effect, InteractivePrompt, Millis, Outcome,
    ResponseId, describe_ending,
};

const LOST_IN_RESTART: &str = "Beckon restarted before the agent took the answer.";

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub prompt: InteractivePrompt,
    pub key: RequestKey,
    pub phase: Phase,
    /// Answers that the agent did not take, and why. A retry gets the same result.
    pub failed: Vec<(ResponseId, String)>,
    /// The countdown has run out.
    pub overdue: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    Open,
    Delivering(Attempt),
    /// The server has restarted, and the agent has not yet said whether it still waits.
    Recovering(Option<Attempt>),
    Closed {
        outcome: Outcome,
        by: Actor,
        at: Millis,
        attempt: Option<Attempt>,
    },
}

/// A valid answer.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub response_id: ResponseId,
    pub by: Actor,
    pub answer: Answer,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Answer(Attempt),
    Delivery(Delivery),
    Resolved(Resolution),
    AskedAgain,
    Restarted,
    /// The agent has asked again everything that it still waits on.
    Synced,
    SessionEnded,
    Deadline,
}

impl Record {
    pub fn new(prompt: InteractivePrompt, key: RequestKey) -> Self {
        Self {
            prompt,
            key,
            phase: Phase::Open,
            failed: Vec::new(),
            overdue: false,
        }
    }

    /// The next state, or `None` if the input changes nothing. Only entering `Delivering` sends an answer.
    pub fn step(&self, input: Input, now: Millis) -> Option<Self> {
        use {Input::*, Phase::*};
        let to = |phase| {
            Some(Self {
                phase,
                ..self.clone()
            })
        };
        let close = |resolution, attempt: Option<&Attempt>| {
            to(self.closed(resolution, attempt.cloned(), now))
        };
        match (&self.phase, input) {
            (Open, Answer(attempt)) => to(Delivering(attempt)),
            (Open, Deadline) if !self.overdue => {
                let denial = self.denial().filter(|_| self.prompt.denies_at_deadline);
                Some(Self {
                    phase: denial.map_or(Open, Delivering),
                    overdue: true,
                    ..self.clone()
                })
            }
            (Open, Restarted) => to(Recovering(None)),
            (Open | Recovering(None), Resolved(resolution)) => close(resolution, None),
            (Open | Recovering(None), SessionEnded) => close(Resolution::WITHDRAWN, None),

            (Delivering(attempt), Delivery(beckon_agents::Delivery::Taken)) => {
                let outcome = self.prompt.content.outcome_of(&attempt.answer);
                close(
                    Resolution {
                        outcome,
                        by: Decider::Beckon,
                    },
                    Some(attempt),
                )
            }
            (Delivering(attempt), Delivery(beckon_agents::Delivery::Failed(why))) => {
                Some(self.reopened(attempt, &why))
            }
            (
                Delivering(attempt),
                Delivery(beckon_agents::Delivery::Gone(resolution)) | Resolved(resolution),
            ) => close(resolution, Some(attempt)),
            (Delivering(attempt), Restarted) => to(Recovering(Some(attempt.clone()))),
            (Delivering(attempt) | Recovering(Some(attempt)), SessionEnded) => {
                close(Resolution::UNKNOWN, Some(attempt))
            }

            (Recovering(None), AskedAgain) => to(Open),
            (Recovering(Some(attempt)), AskedAgain) => {
                Some(self.reopened(attempt, LOST_IN_RESTART))
            }
            (Recovering(attempt), Synced) => close(Resolution::UNKNOWN, attempt.as_ref()),
            // The adapter has forgotten the answer, and may take Beckon's keys for the terminal's.
            (Recovering(Some(attempt)), Resolved(mut resolution)) => {
                let could_be_ours = [
                    Outcome::Unknown,
                    self.prompt.content.outcome_of(&attempt.answer),
                ];
                if resolution.by == Decider::Terminal && could_be_ours.contains(&resolution.outcome)
                {
                    resolution.by = Decider::Unknown;
                }
                close(resolution, Some(attempt))
            }

            (
                Closed {
                    outcome,
                    by,
                    at,
                    attempt,
                },
                Resolved(later),
            ) => {
                let Closed {
                    outcome: said,
                    by: decider,
                    ..
                } = self.closed(later, attempt.clone(), *at)
                else {
                    return None;
                };
                let learns_outcome = *outcome == Outcome::Unknown && said != Outcome::Unknown;
                // Beckon's keys look like the terminal's, so only a different outcome shows that they lost.
                let ours = attempt
                    .as_ref()
                    .map(|attempt| self.prompt.content.outcome_of(&attempt.answer));
                let ambiguous = later.by == Decider::Terminal
                    && ours.is_some_and(|ours| [ours, Outcome::Unknown].contains(&later.outcome));
                let learns_decider = by.kind == ActorKind::Unknown
                    && decider.kind != ActorKind::Unknown
                    && !ambiguous;
                let corrected = Closed {
                    outcome: if learns_outcome { said } else { *outcome },
                    by: if learns_decider { decider } else { by.clone() },
                    at: *at,
                    attempt: attempt.clone(),
                };
                to(corrected).filter(|_| learns_outcome || learns_decider)
            }
            _ => None,
        }
    }

    /// A timer can only ever deny.
    fn denial(&self) -> Option<Attempt> {
        let deny = self.prompt.content.option_with(Effect::Deny)?;
        Some(Attempt {
            response_id: "deadline".into(),
            by: ActorKind::Timer.into(),
            answer: Answer::option(&deny.value),
        })
    }

    fn closed(
        &self,
        Resolution { outcome, by }: Resolution,
        attempt: Option<Attempt>,
        at: Millis,
    ) -> Phase {
        let by = match (by, &attempt) {
            (Decider::Beckon, Some(attempt)) => attempt.by.clone(),
            (Decider::Terminal, _) => ActorKind::Terminal.into(),
            (Decider::Agent, _) => ActorKind::Agent.into(),
            (Decider::Beckon | Decider::Unknown, _) => ActorKind::Unknown.into(),
        };
        let outcome = if by.kind == ActorKind::Timer && outcome == Outcome::Denied {
            Outcome::Expired
        } else {
            outcome
        };
        Phase::Closed {
            outcome,
            by,
            at,
            attempt,
        }
    }

    fn reopened(&self, attempt: &Attempt, why: &str) -> Self {
        let mut next = Self {
            phase: Phase::Open,
            ..self.clone()
        };
        next.prompt.note = Some(why.to_owned());
        next.failed
            .push((attempt.response_id.clone(), why.to_owned()));
        next
    }

    /// What to tell whoever sent this response, once that is settled.
    pub fn verdict(&self, id: &ResponseId) -> Option<(AnswerResult, String)> {
        if let Some((_, why)) = self.failed.iter().find(|(failed, _)| failed == id) {
            return Some((AnswerResult::Failed, why.clone()));
        }
        let Phase::Closed {
            outcome,
            by,
            attempt,
            ..
        } = &self.phase
        else {
            return None;
        };
        let ending = format!("{}.", describe_ending(*outcome, by));
        Some(
            match attempt
                .as_ref()
                .filter(|attempt| attempt.response_id == *id)
            {
                Some(ours) if ours.by == *by && *outcome != Outcome::Unknown => {
                    (AnswerResult::Delivered, String::new())
                }
                Some(ours) if ours.by == *by || by.kind == ActorKind::Unknown => (
                    AnswerResult::Unsure,
                    format!("{ending} The agent did not say whose answer it took."),
                ),
                _ => (AnswerResult::TooLate, ending),
            },
        )
    }

    /// Its row of the ledger, once it is closed.
    pub fn decision(&self) -> Option<Decision> {
        let Phase::Closed {
            outcome,
            by,
            at,
            attempt,
        } = &self.phase
        else {
            return None;
        };
        let answer = attempt
            .as_ref()
            .filter(|attempt| attempt.by == *by)
            .map(|attempt| attempt.answer.clone());
        Some(Decision {
            prompt: self.prompt.clone(),
            outcome: *outcome,
            by: by.clone(),
            decided_at: *at,
            answer,
        })
    }
}
