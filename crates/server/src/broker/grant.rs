//! One run's right to put prompts before the user.

use std::sync::Arc;

use beckon_web::ws_types::{
    ActorKind, Answer, InteractivePrompt, PromptContent, RequestId, SessionId,
};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::{Start, ToRunner};
use crate::hub::Hub;

pub const OVER: &str = "This run is over, or was never granted, so nothing can be allowed.";
/// How many of a run's requests may wait at once.
const MAX_WAITING: usize = 64;

/// It lasts until the run ends or is revoked.
#[derive(Clone)]
pub struct Grant {
    pub session: SessionId,
    pub start: Arc<Start>,
    pub runner: mpsc::UnboundedSender<ToRunner>,
    pub revoked: CancellationToken,
}

/// Tells the runner that a prompt has closed, when it is dropped.
struct Open<'a>(&'a Grant, RequestId);

impl Drop for Open<'_> {
    fn drop(&mut self) {
        // A runner that has gone needs no word.
        let _ = self.0.runner.send(ToRunner::Closed(self.1.clone()));
    }
}

impl Grant {
    /// The answer to a request, or the reason for denying it with none. Cancelling this withdraws the prompt.
    pub async fn ask(&self, hub: &Hub, content: PromptContent) -> Result<Answer, String> {
        self.start.refusal.clone().map_or(Ok(()), Err)?;
        let prompts = hub.prompts();
        let waiting = prompts.iter().filter(|it| it.session_id == self.session);
        if waiting.count() >= MAX_WAITING {
            return Err(format!("{MAX_WAITING} requests are already waiting."));
        }
        let held = hub.hold(&self.session, content, self.start.timeout);
        let mut held = held.map_err(|_| OVER)?;
        let prompt = InteractivePrompt {
            request_id: held.request_id.clone(),
            content: held.content.clone(),
            ..Default::default()
        };
        let _open = Open(self, held.request_id.clone());
        let _ = self.runner.send(ToRunner::Asked(Box::new(prompt)));
        match held.answer().await.ok_or(OVER)? {
            (_, by) if by.kind == ActorKind::Timer => {
                Err("Nobody answered in time, so this was denied.".into())
            }
            (answer, _) => Ok(answer),
        }
    }
}
