//! Makes what a machine says safe for the home's clients.
//!
//! Its ids get the machine's own ending, so they can be no other's. Its markup is dropped, and made again from the
//! text. A name that it gives for who decided is marked as its own word, unless the home passed that answer on.

use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use beckon_web::{
    state::text::excerpt,
    ws_types::{
        Actor, ActorKind, InteractivePrompt, Item, ItemBody, Millis, Outcome, PromptDismissed,
        RequestId, Session, SessionId,
    },
};
use serde_json::Value;

use super::Member;
use crate::{
    addressing::qualify,
    markdown::{render_plan, rendered},
    prompts::{Phase, PromptRecord},
    slim,
};

/// Ends the name under which a machine knows one of the home's devices.
pub const VIA_HOME: &str = " via home";
const MAX_NAME_CHARS: usize = 200;
/// Every tab is sent a session, so it must stay small once its long texts are cut.
const MAX_SLIM_SESSION_BYTES: usize = 128 << 10;

impl Member {
    /// A session's id at the home.
    pub fn session_id(&self, mut id: SessionId) -> Result<SessionId> {
        qualify(&mut id.0, &self.id)?;
        Ok(id)
    }

    /// A prompt's id at the home.
    pub fn request_id(&self, mut id: RequestId) -> Result<RequestId> {
        qualify(&mut id.0, &self.id)?;
        Ok(id)
    }

    /// A time of the machine's, on the home's clock.
    fn time(&self, at: Millis) -> Millis {
        at.saturating_add_signed(self.skew.load(Ordering::Relaxed))
    }

    /// A session as the home lists it.
    pub fn adopt_session(&self, mut session: Session) -> Result<Session> {
        session.session_id = self.session_id(session.session_id)?;
        session.parent = session.parent.map(|it| self.session_id(it)).transpose()?;
        session.machine = self.name.clone();
        session.away_since = None;
        let mut slim = session.clone();
        slim::cut_session(&mut slim);
        ensure!(
            slim::json_size(&slim) <= MAX_SLIM_SESSION_BYTES,
            "the session {} is too large to list",
            session.session_id
        );
        Ok(session)
    }

    /// A prompt as the home shows it.
    pub fn adopt_prompt(&self, mut prompt: InteractivePrompt) -> Result<InteractivePrompt> {
        self.mark_prompt(&mut prompt)?;
        prompt.blocks = render_plan(&prompt.content);
        if let Some(unconfirmed) = &mut prompt.unconfirmed {
            self.attribute(&mut unconfirmed.by, &prompt.request_id, unconfirmed.outcome);
        }
        Ok(prompt)
    }

    fn mark_prompt(&self, prompt: &mut InteractivePrompt) -> Result<()> {
        qualify(&mut prompt.request_id.0, &self.id)?;
        qualify(&mut prompt.session_id.0, &self.id)?;
        prompt.machine = self.name.clone();
        prompt.out_of_reach = false;
        prompt.asked_at = self.time(prompt.asked_at);
        prompt.deadline = prompt.deadline.map(|at| self.time(at));
        prompt.blocks.clear();
        Ok(())
    }

    /// How a prompt ended, as the home tells it.
    pub fn adopt_dismissal(&self, mut dismissed: PromptDismissed) -> Result<PromptDismissed> {
        dismissed.request_id = self.request_id(dismissed.request_id)?;
        dismissed.session_id = self.session_id(dismissed.session_id)?;
        self.attribute(&mut dismissed.by, &dismissed.request_id, dismissed.outcome);
        Ok(dismissed)
    }

    /// A chat's row, with no blocks.
    pub fn adopt_row(&self, mut row: Item) -> Result<Item> {
        row.blocks.clear();
        match &mut row.body {
            ItemBody::Review { session_id } => qualify(&mut session_id.0, &self.id)?,
            ItemBody::Decision(decision) => {
                self.mark_prompt(&mut decision.prompt)?;
                let request = &decision.prompt.request_id;
                decision.signed &= self.attribute(&mut decision.by, request, decision.outcome);
            }
            _ => {}
        }
        Ok(row)
    }

    /// A closed prompt for the home's ledger. Only the signature of one of the home's own devices is kept.
    pub fn adopt_record(&self, mut record: PromptRecord) -> Result<PromptRecord> {
        self.mark_prompt(&mut record.prompt)?;
        let request = &record.prompt.request_id;
        let Phase::Closed {
            outcome,
            by,
            at,
            attempt,
        } = &mut record.phase
        else {
            anyhow::bail!("the prompt {request} is not closed");
        };
        *at = self.time(*at);
        let is_taken = attempt.as_ref().is_some_and(|it| it.by == *by);
        let is_vouched_for = self.attribute(by, request, *outcome);
        attempt.take_if(|_| !is_taken);
        if let Some(attempt) = attempt {
            attempt.by = by.clone();
            attempt.proof.take_if(|_| !is_vouched_for);
        }
        Ok(record)
    }

    /// Names who decided. Returns whether it was one of the home's own devices.
    fn attribute(&self, by: &mut Actor, request: &RequestId, outcome: Outcome) -> bool {
        // They are the ids of the machine's own rules.
        by.rules.clear();
        let Some(name) = by.name.take() else {
            return false;
        };
        let is_vouched_for = |name: &&str| {
            by.kind == ActorKind::Device
                && self.db.vouches_for(request, name, outcome).unwrap_or(false)
        };
        let own = name.strip_suffix(VIA_HOME).filter(is_vouched_for);
        by.name = Some(match own {
            Some(own) => own.to_owned(),
            None => format!("{} on {}", excerpt(&name, MAX_NAME_CHARS), self.name),
        });
        own.is_some()
    }

    /// The reply to a call, which has been read as its type.
    pub fn adopt_reply(&self, call: &str, mut reply: Value) -> Result<String> {
        let json = match call {
            "sessions/start" | "sessions/resume" | "prompts/second-opinion" => {
                serde_json::to_string(&self.adopt_session(serde_json::from_value(reply)?)?)
            }
            "prompts/get" => {
                serde_json::to_string(&self.adopt_prompt(serde_json::from_value(reply)?)?)
            }
            "items/get" => {
                serde_json::to_string(&rendered(self.adopt_row(serde_json::from_value(reply)?)?))
            }
            _ => {
                self.mark_ids(&mut reply)?;
                serde_json::to_string(&reply)
            }
        };
        json.context("cannot encode the reply")
    }

    /// Qualifies every id in a reply that holds no agent's own JSON.
    pub fn mark_ids(&self, value: &mut Value) -> Result<()> {
        match value {
            Value::Array(all) => all.iter_mut().try_for_each(|it| self.mark_ids(it)),
            Value::Object(fields) => {
                fields.remove("blocks");
                fields
                    .iter_mut()
                    .try_for_each(|(name, value)| match (name.as_str(), value) {
                        ("sessionId" | "requestId", Value::String(id)) => qualify(id, &self.id),
                        (_, value) => self.mark_ids(value),
                    })
            }
            _ => Ok(()),
        }
    }
}
