//! How one prompt moves between its phases.
//!
//! ```text
//! Open -> Preparing -> Committing -> Closed
//!  ^         |            |   `-> InDoubt -> Closed
//!  `---------+------------+----------'   only on proof that the agent never got the answer
//! ```
//!
//! A restart reopens a prompt that was `Preparing`, and puts one that was `Committing` in doubt.
//! Doubt ends on what the agent says of this very request, or with the session. It outlasts a
//! restart, a deadline and the request being asked again.

use beckon_agents::{Decider, Delivery, Resolution};
use beckon_web::ws_types::{Actor, ActorKind, Answer, Effect, Millis, Outcome};

use super::{Attempt, Phase, PromptRecord};

const LOST_IN_RESTART: &str = "Beckon restarted before the agent took the answer.";
const RESTARTED_WHILE_WRITING: &str = "Beckon restarted while it was sending it.";

/// A request that went with its session. Nothing says that the agent itself took it back.
const SESSION_ENDED: Resolution = Resolution {
    outcome: Outcome::Withdrawn,
    by: Decider::Unknown,
};

/// What can happen to a prompt.
#[derive(Clone, Debug, PartialEq)]
pub enum Input {
    Answer(Attempt),
    /// The adapter is about to write the answer.
    Committing,
    Delivery(Delivery),
    Resolved(Resolution),
    AskedAgain,
    Restarted,
    /// The agent has asked again everything that it still waits on.
    Synced,
    SessionEnded,
    Deadline,
}

impl PromptRecord {
    /// The next state, or `None` if the input changes nothing. Only entering `Preparing` hands an
    /// answer to the adapter.
    pub fn step(&self, input: Input, now: Millis) -> Option<Self> {
        use Phase::{Closed, Committing, InDoubt, Open, Preparing, Recovering};

        let close = |resolution, attempt| Some(self.closed(resolution, attempt, now));
        match (&self.phase, input) {
            (Open, Input::Answer(attempt)) => Some(self.with(Preparing(attempt))),
            (Open, Input::Deadline) if !self.overdue => Some(self.past_deadline()),
            (Open, Input::Restarted) => Some(self.with(Recovering(None))),
            (Open | Recovering(None), Input::Resolved(resolution)) => close(resolution, None),
            (Open | Recovering(None), Input::SessionEnded) => close(SESSION_ENDED, None),

            (Preparing(attempt), Input::Committing) => Some(self.with(Committing(attempt.clone()))),
            (Preparing(attempt), Input::Restarted) => {
                Some(self.with(Recovering(Some(attempt.clone()))))
            }
            (Committing(attempt), Input::Restarted) => {
                Some(self.doubted(attempt, RESTARTED_WHILE_WRITING.into()))
            }
            (
                Preparing(attempt) | Committing(attempt) | InDoubt { attempt, .. },
                Input::Delivery(delivery),
            ) => match delivery {
                Delivery::Taken => close(self.taken(attempt), Some(attempt)),
                Delivery::Gone(resolution) => close(resolution, Some(attempt)),
                Delivery::Failed(why) => Some(self.reopened(attempt, &why)),
                Delivery::InDoubt(why) => Some(self.doubted(attempt, why)).filter(|it| it != self),
            },
            (Preparing(attempt) | Committing(attempt), Input::Resolved(resolution)) => {
                close(resolution, Some(attempt))
            }
            (InDoubt { attempt, .. } | Recovering(Some(attempt)), Input::Resolved(resolution)) => {
                close(self.cautiously(resolution, attempt), Some(attempt))
            }
            (
                Preparing(attempt)
                | Committing(attempt)
                | InDoubt { attempt, .. }
                | Recovering(Some(attempt)),
                Input::SessionEnded,
            ) => close(Resolution::UNKNOWN, Some(attempt)),

            (Recovering(None), Input::AskedAgain) => Some(self.with(Open)),
            (Recovering(Some(attempt)), Input::AskedAgain) => {
                Some(self.reopened(attempt, LOST_IN_RESTART))
            }
            (Recovering(attempt), Input::Synced) => close(Resolution::UNKNOWN, attempt.as_ref()),

            (Closed { .. }, Input::Resolved(later) | Input::Delivery(Delivery::Gone(later))) => {
                self.corrected(later)
            }
            (Closed { attempt, .. }, Input::Delivery(Delivery::Taken)) => {
                self.corrected(self.taken(attempt.as_ref()?))
            }
            _ => None,
        }
    }

    fn with(&self, phase: Phase) -> Self {
        let is_under_way = matches!(phase, Phase::Preparing(_) | Phase::Committing(_));
        Self {
            phase,
            is_quiet: self.is_quiet && is_under_way,
            ..self.clone()
        }
    }

    /// A timer can only ever deny.
    fn past_deadline(&self) -> Self {
        let mut next = self.clone();
        next.overdue = true;
        if self.prompt.denies_at_deadline
            && let Some(deny) = self.prompt.content.option_with(Effect::Deny)
        {
            next.phase = Phase::Preparing(Attempt {
                response_id: "deadline".into(),
                by: ActorKind::Timer.into(),
                answer: Answer::option(&deny.value),
                proof: None,
            });
        }
        next
    }

    fn doubted(&self, attempt: &Attempt, why: String) -> Self {
        let attempt = attempt.clone();
        self.with(Phase::InDoubt { attempt, why })
    }

    fn reopened(&self, attempt: &Attempt, why: &str) -> Self {
        let mut next = self.with(Phase::Open);
        next.prompt.note = Some(why.to_owned());
        next.failed
            .push((attempt.response_id.clone(), why.to_owned()));
        next
    }

    /// How the prompt ends if the agent takes this answer.
    fn taken(&self, attempt: &Attempt) -> Resolution {
        Resolution {
            outcome: self.prompt.content.outcome_of(&attempt.answer),
            by: Decider::Beckon,
        }
    }

    /// Beckon's keys look like the terminal's, so only another outcome shows that they lost.
    fn cautiously(&self, mut resolution: Resolution, attempt: &Attempt) -> Resolution {
        let could_be_ours = [Outcome::Unknown, self.taken(attempt).outcome];
        if resolution.by == Decider::Terminal && could_be_ours.contains(&resolution.outcome) {
            resolution.by = Decider::Unknown;
        }
        resolution
    }

    fn closed(&self, resolution: Resolution, attempt: Option<&Attempt>, at: Millis) -> Self {
        let (outcome, by) = ending(resolution, attempt);
        self.with(Phase::Closed {
            outcome,
            by,
            at,
            attempt: attempt.cloned(),
        })
    }

    /// Fills in what was unknown when the prompt closed. What was known stands.
    fn corrected(&self, mut later: Resolution) -> Option<Self> {
        let mut next = self.clone();
        let Phase::Closed {
            outcome,
            by,
            attempt,
            ..
        } = &mut next.phase
        else {
            return None;
        };
        if let Some(attempt) = attempt {
            later = self.cautiously(later, attempt);
        }
        let (later_outcome, later_by) = ending(later, attempt.as_ref());
        if *outcome == Outcome::Unknown {
            *outcome = later_outcome;
        }
        if by.kind == ActorKind::Unknown && [*outcome, Outcome::Unknown].contains(&later_outcome) {
            *by = later_by;
        }
        Some(next).filter(|next| next != self)
    }
}

/// A resolution in the ledger's terms.
fn ending(resolution: Resolution, attempt: Option<&Attempt>) -> (Outcome, Actor) {
    let by: Actor = match (resolution.by, attempt) {
        (Decider::Beckon, Some(attempt)) => attempt.by.clone(),
        (Decider::Terminal, _) => ActorKind::Terminal.into(),
        (Decider::Agent, _) => ActorKind::Agent.into(),
        (Decider::Beckon | Decider::Unknown, _) => ActorKind::Unknown.into(),
    };
    if by.kind == ActorKind::Timer && resolution.outcome == Outcome::Denied {
        return (Outcome::Expired, by);
    }
    (resolution.outcome, by)
}
