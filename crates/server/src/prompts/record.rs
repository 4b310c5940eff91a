//! The states of one prompt, and what each means to clients and to the ledger.

use beckon_agents::RequestKey;
use beckon_web::ws_types::{
    Actor, ActorKind, Answer, AnswerResult, Decision, InteractivePrompt, Millis, Outcome,
    ResponseId, Unconfirmed, describe_ending,
};

use crate::proof::Proof;

/// One prompt, from its asking to its row in the ledger.
#[derive(Clone, Debug, PartialEq)]
pub struct PromptRecord {
    pub prompt: InteractivePrompt,
    pub key: RequestKey,
    pub phase: Phase,
    /// Answers that the agent did not take, and why. A retry gets the same result.
    pub failed: Vec<(ResponseId, String)>,
    /// Answers that came while another was in doubt. A repeat is refused too, even if the prompt
    /// has reopened.
    pub refused: Vec<ResponseId>,
    /// The countdown has run out.
    pub overdue: bool,
    /// A rule answered it as it was asked, so nobody is shown it unless that answer goes wrong.
    pub is_quiet: bool,
}

/// How far a prompt has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Phase {
    /// The only phase that takes an answer.
    Open,
    /// The adapter has the answer, and has written nothing.
    Preparing(Attempt),
    /// The adapter is writing the answer.
    Committing(Attempt),
    /// The answer may have been written, and the agent has not shown what it did.
    InDoubt { attempt: Attempt, why: String },
    /// The server has restarted, and the agent has not yet said whether it still waits. An answer
    /// here was never written.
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
    /// The request that gave it, if that was signed.
    pub proof: Option<Box<Proof>>,
}

impl Phase {
    /// Its name in the log.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Preparing(_) => "preparing",
            Self::Committing(_) => "committing",
            Self::InDoubt { .. } => "in doubt",
            Self::Recovering(_) => "recovering",
            Self::Closed { .. } => "closed",
        }
    }
}

impl PromptRecord {
    /// A prompt that has just been asked.
    pub fn new(prompt: InteractivePrompt, key: RequestKey) -> Self {
        Self {
            prompt,
            key,
            phase: Phase::Open,
            failed: Vec::new(),
            refused: Vec::new(),
            overdue: false,
            is_quiet: false,
        }
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.phase, Phase::Closed { .. })
    }

    /// The answer that is in doubt, if one is.
    pub fn in_doubt(&self) -> Option<&Attempt> {
        match &self.phase {
            Phase::InDoubt { attempt, .. } => Some(attempt),
            _ => None,
        }
    }

    /// The prompt as clients see it now.
    pub fn shown(&self) -> InteractivePrompt {
        let mut prompt = self.prompt.clone();
        if let Phase::InDoubt { attempt, why } = &self.phase {
            prompt.unconfirmed = Some(Unconfirmed {
                by: attempt.by.clone(),
                outcome: prompt.content.outcome_of(&attempt.answer),
            });
            prompt.note = Some(describe_doubt(attempt, why));
            prompt.deadline = None;
            prompt.denies_at_deadline = false;
        }
        prompt
    }

    /// What to tell whoever sent this response, once there is something to tell.
    pub fn verdict(&self, id: &ResponseId) -> Option<(AnswerResult, String)> {
        if let Some((_, why)) = self.failed.iter().find(|(failed, _)| failed == id) {
            return Some((AnswerResult::Failed, why.clone()));
        }
        match &self.phase {
            Phase::InDoubt { attempt, why } if attempt.response_id == *id => {
                Some((AnswerResult::Unsure, describe_doubt(attempt, why)))
            }
            Phase::InDoubt { attempt, why } => {
                Some((AnswerResult::TooLate, describe_doubt(attempt, why)))
            }
            Phase::Closed {
                outcome,
                by,
                attempt,
                ..
            } => {
                let own = attempt.as_ref().filter(|it| it.response_id == *id);
                Some(final_verdict(*outcome, by, own))
            }
            _ if self.refused.contains(id) => {
                let why = "Another answer had been sent first.";
                Some((AnswerResult::TooLate, why.into()))
            }
            _ => None,
        }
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
        let taken = attempt.as_ref().filter(|attempt| attempt.by == *by);
        Some(Decision {
            prompt: self.prompt.clone(),
            outcome: *outcome,
            by: by.clone(),
            decided_at: *at,
            answer: taken.map(|attempt| attempt.answer.clone()),
            tool_row: self.key.tool_row(),
            signed: taken.is_some_and(|attempt| attempt.proof.is_some()),
        })
    }
}

fn describe_doubt(attempt: &Attempt, why: &str) -> String {
    let what = match (attempt.by.kind, &attempt.by.name) {
        (ActorKind::Timer, _) => "A denial was sent when time ran out".into(),
        (_, Some(name)) => format!("An answer from {name} was sent"),
        (_, None) => "An answer was sent".into(),
    };
    format!("{what}, and the agent has not confirmed it. {why}")
}

/// The result of a response to a closed prompt. `own` is that response, if it is the one that was
/// handed to the agent.
fn final_verdict(outcome: Outcome, by: &Actor, own: Option<&Attempt>) -> (AnswerResult, String) {
    let ending = format!("{}.", describe_ending(outcome, by));
    match own {
        Some(own) if own.by == *by && outcome != Outcome::Unknown => {
            (AnswerResult::Delivered, String::new())
        }
        Some(own) if own.by == *by || by.kind == ActorKind::Unknown => (
            AnswerResult::Unsure,
            format!("{ending} The agent did not say whose answer it took."),
        ),
        _ => (AnswerResult::TooLate, ending),
    }
}
