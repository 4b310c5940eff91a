//! Lets the user's rules answer prompts.

use anyhow::Result;
use beckon_web::ws_types::{
    Millis, PromptContent, SessionId,
    rules::{Rule, Terms},
};

use super::{Hub, State};
use crate::{
    actions::{ParsedRequest, Surroundings},
    now,
    prompts::Attempt,
    rules::{Rulebook, complete},
};

impl Hub {
    /// The saved rules.
    pub fn rulebook(&self) -> Rulebook {
        self.0.lock().rulebook.clone()
    }

    /// Checks a rule as it was typed, and makes it ready to be saved. It reads the disk.
    pub fn complete_rule(&self, terms: Terms) -> Result<Terms> {
        complete(terms, |id| self.session(id))
    }

    /// Saves a rule, and has it answer the open prompts that it covers. It reads the disk.
    pub fn add_rule(&self, terms: Terms, expires_at: Option<Millis>) -> Result<Rule> {
        let rule = self.rulebook().add(terms, expires_at)?;
        for prompt in self.prompts() {
            let request = self.read_request(&prompt.session_id, &prompt.content);
            let mut state = self.0.lock();
            if let Some(ruling) =
                state.ruling(&prompt.session_id, &prompt.content, request.as_ref())
            {
                state
                    .open_prompts
                    .rule_on(&prompt.request_id, ruling, now());
                state.dispatch();
            }
        }
        Ok(rule)
    }

    /// What a session's prompt would really do. It reads the disk, with the lock released.
    pub(super) fn read_request(
        &self,
        session: &SessionId,
        content: &PromptContent,
    ) -> Option<ParsedRequest> {
        content.action.as_ref()?;
        let folder = self
            .0
            .lock()
            .sessions
            .get(session)?
            .record
            .session
            .cwd
            .clone();
        ParsedRequest::read(content, Surroundings::of(folder.as_ref()))
    }
}

impl State {
    /// The answer that the rules give to a request, if they give one.
    pub(super) fn ruling(
        &self,
        session: &SessionId,
        content: &PromptContent,
        request: Option<&ParsedRequest>,
    ) -> Option<Attempt> {
        let session = &self.sessions.get(session)?.record.session;
        let (answer, by) = self.rulebook.decide(request?, session).answer(content)?;
        Some(Attempt {
            response_id: uuid::Uuid::new_v4().to_string().into(),
            by,
            answer,
            proof: None,
        })
    }
}
