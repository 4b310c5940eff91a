//! An answer on its way to a machine.
//!
//! The machine alone decides who was first. The home only says what it knows: that nothing was sent, or that it
//! cannot tell. It notes each answer before sending it, so that it knows which even after a restart.

use std::{sync::Arc, time::Duration};

use beckon_link::frames::Ask;
use beckon_web::ws_types::{AnswerResult, Outcome, PromptResponse, PromptResult, describe_ending};
use tokio::time::Instant;

use super::{Member, NoReply, adopt::VIA_HOME};
use crate::{failure::Failure, prompts::check};

/// How long an answer whose link was cut waits for the next link, to learn what became of it.
const RETURN_TIMEOUT: Duration = Duration::from_secs(10);

impl Member {
    /// Sends an answer at once. The future gives its result.
    pub fn answer(
        self: &Arc<Self>,
        response: PromptResponse,
        ask: Ask,
    ) -> impl Future<Output = Result<PromptResult, Failure>> + use<> {
        let mut may_have_gone = self.db.has_passed_answer(&response).unwrap_or(true);
        let first = self.note_and_send(&response, &ask);
        let member = self.clone();
        async move {
            let mut reply = first?.await;
            let mut deadline = None;
            // With its id, a repeat only gets the first result again.
            let can_repeat = !response.response_id.as_str().is_empty();
            let (result, message) = loop {
                match reply {
                    Ok(json) => break read_result(&json),
                    Err(NoReply::Refused(failure)) => return Err(failure),
                    Err(NoReply::Away) if !may_have_gone => break member.not_sent(&response),
                    Err(NoReply::Away | NoReply::Cut) => may_have_gone = true,
                }
                let deadline = *deadline.get_or_insert(Instant::now() + RETURN_TIMEOUT);
                let left = deadline.saturating_duration_since(Instant::now());
                if !can_repeat || left.is_zero() || !member.is_online_within(left).await {
                    let why = format!(
                        "The link to {} was cut, and it has not said whether it took the answer.",
                        member.name
                    );
                    break (AnswerResult::Unsure, why);
                }
                reply = member.ask(ask.clone()).await;
            };
            Ok(PromptResult {
                request_id: response.request_id,
                response_id: response.response_id,
                result,
                message,
            })
        }
    }

    fn note_and_send(
        &self,
        response: &PromptResponse,
        ask: &Ask,
    ) -> Result<impl Future<Output = Result<String, NoReply>> + use<>, Failure> {
        let mut sent = None;
        if self.is_online() {
            let name = ask.asker.name.strip_suffix(VIA_HOME).unwrap_or_default();
            self.db
                .note_passed_answer(response, name, self.outcome_of(response))?;
            sent = Some(self.ask(ask.clone()));
        }
        Ok(async move { sent.ok_or(NoReply::Away)?.await })
    }

    /// How the prompt would end if it took this answer.
    fn outcome_of(&self, response: &PromptResponse) -> Outcome {
        let prompt = self
            .hub
            .read_mirror(&self.id, |it| it.prompt(&response.request_id));
        let outcome = prompt.flatten().and_then(|prompt| {
            let answer = check(&prompt.content, response.answer.clone()).ok()?;
            Some(prompt.content.outcome_of(&answer))
        });
        outcome.unwrap_or(Outcome::Unknown)
    }

    fn not_sent(&self, response: &PromptResponse) -> (AnswerResult, String) {
        match self.db.decision(&response.request_id) {
            Ok(Some(decision)) => {
                let ending = describe_ending(decision.outcome, &decision.by);
                (AnswerResult::TooLate, format!("{ending}."))
            }
            _ => (
                AnswerResult::Failed,
                format!("{} is away, so nothing was sent to it.", self.name),
            ),
        }
    }
}

fn read_result(json: &str) -> (AnswerResult, String) {
    match serde_json::from_str::<PromptResult>(json) {
        Ok(result) => (result.result, result.message),
        Err(_) => (
            AnswerResult::Unsure,
            "The machine's reply cannot be read.".into(),
        ),
    }
}
