//! The answers that race for one prompt.

use std::time::Duration;

use beckon_client::{Client, new_id};
use beckon_web::ws_types::{
    Answer, AnswerResult, ClientMessage, InteractivePrompt, PromptResponse, PromptType,
    ServerMessage, machines::MachineId,
};
use futures_util::future::join_all;
use tokio::time::sleep;

use super::{jitter, stall::Stall};

/// Longer than any adapter waits for an agent to confirm an answer.
const STALL: Duration = Duration::from_secs(14);

/// The two servers that take answers.
pub struct Clients {
    pub machine: Client,
    pub home: Client,
    pub machine_id: MachineId,
}

/// One answer, and what its client was told. Yes allows, approves a plan or picks a question's first option.
#[derive(Debug)]
pub struct Given {
    pub is_yes: bool,
    pub result: AnswerResult,
}

fn answer_to(prompt: &InteractivePrompt, is_yes: bool) -> Answer {
    let option = |index: usize| Answer::option(&prompt.content.options[index].value);
    match (prompt.content.prompt_type, is_yes) {
        (PromptType::Permission, true) => Answer::option("allow"),
        (PromptType::Permission, false) => Answer::option("deny"),
        (PromptType::Plan, false) => Answer::text("Not yet"),
        (_, true) => option(0),
        (_, false) => option(1),
    }
}

impl Clients {
    /// Answers as a tab does: again, under the same id, until there is a result.
    async fn answer(&self, prompt: &InteractivePrompt, is_yes: bool) -> Given {
        let (client, request_id) = match rand::random_bool(0.3) {
            true => (
                &self.home,
                format!("{}@{}", prompt.request_id, self.machine_id).into(),
            ),
            false => (&self.machine, prompt.request_id.clone()),
        };
        let response = ClientMessage::PromptResponse(PromptResponse {
            request_id,
            response_id: new_id(),
            answer: answer_to(prompt, is_yes),
            ..PromptResponse::default()
        });
        loop {
            jitter(20).await;
            let Ok(mut socket) = client.connect_slim().await else {
                continue;
            };
            if socket.send(&response).await.is_err() || rand::random_bool(0.25) {
                continue;
            }
            while let Ok(Some(frame)) = socket.recv().await {
                if let ServerMessage::PromptResult(told) = frame {
                    let result = told.result;
                    return Given { is_yes, result };
                }
            }
        }
    }

    /// Gives one to three answers at once.
    pub async fn race(&self, prompt: &InteractivePrompt) -> Vec<Given> {
        let one = |_| self.answer(prompt, rand::random_bool(0.8));
        join_all((0..rand::random_range(1..=3)).map(one)).await
    }

    /// Says yes while the agent is frozen, and no just before it wakes.
    pub async fn answer_stalled(&self, prompt: &InteractivePrompt) -> Vec<Given> {
        let stall = Stall::begin(&prompt.session_id);
        let second = async {
            sleep(STALL).await;
            self.answer(prompt, false).await
        };
        let wake = async {
            sleep(STALL + Duration::from_secs(1)).await;
            drop(stall);
        };
        let (first, second, ()) = tokio::join!(self.answer(prompt, true), second, wake);
        vec![first, second]
    }
}
