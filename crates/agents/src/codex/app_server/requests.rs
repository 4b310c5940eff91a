//! Which requests are open, and who closed each. It does no I/O.
//!
//! The server says that a request is resolved, but not by whom or how. So an answer counts as taken only if nobody
//! else could have answered meanwhile. Otherwise the request closes as unknown, and its item's end corrects that.

use std::collections::HashMap;

use beckon_web::ws_types::{Answer, Outcome, PromptContent};
use serde_json::Value;

use crate::{
    Decider, Event, Recovery, RequestKey, Resolution,
    codex::messages::{CallStatus, Request},
    support::Dialogs,
};

/// The requests of all of a session's threads.
#[derive(Default)]
pub struct OpenRequests {
    /// What the server has asked on this connection.
    open: Vec<Request>,
    /// Open before a gap in the link, and not asked again yet.
    from_before: Vec<RequestKey>,
    in_doubt: HashMap<RequestKey, Written>,
    /// Closed with an unknown outcome, each with that of the answer that Beckon wrote, if it wrote one.
    unexplained: Vec<(RequestKey, Option<Outcome>)>,
    /// The last that Beckon answered. Joining a thread can repeat it just before it is resolved.
    last_taken: Option<RequestKey>,
}

/// An answer that was written, and has shown no effect yet.
#[derive(Clone)]
pub struct Written {
    pub content: PromptContent,
    pub answer: Answer,
    /// It went on a connection that was lost, perhaps unread.
    needs_repeating: bool,
    /// Someone at the terminal may have answered too.
    is_contested: bool,
}

impl Written {
    pub fn new(content: &PromptContent, answer: &Answer) -> Self {
        Self {
            content: content.clone(),
            answer: answer.clone(),
            needs_repeating: false,
            is_contested: false,
        }
    }

    fn outcome(&self) -> Outcome {
        self.content.outcome_of(&self.answer)
    }
}

impl OpenRequests {
    pub fn recover(recovery: &Recovery) -> Self {
        let mut requests = Self::default();
        for (key, content) in &recovery.open {
            if Dialogs::owns(key) || Request::item_in(key).is_none() {
                continue;
            }
            requests.from_before.push(key.clone());
            if let Some((_, answer)) = recovery.in_doubt.iter().find(|(it, _)| it == key) {
                requests.doubt(key, Written::new(content, answer));
            }
        }
        requests.lose_link();
        requests
    }

    pub fn get(&self, key: &RequestKey) -> Option<&Request> {
        self.open.iter().find(|request| request.key() == *key)
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Whether the server has yet to say if this request outlived a gap.
    pub fn is_from_before(&self, key: &RequestKey) -> bool {
        self.from_before.contains(key)
    }

    pub fn has_any_from_before(&self) -> bool {
        !self.from_before.is_empty()
    }

    pub fn ask(&mut self, request: Request, content: PromptContent) -> Option<Event> {
        let key = request.key();
        if self.last_taken.as_ref() == Some(&key) {
            return None;
        }
        self.from_before.retain(|it| *it != key);
        self.open.retain(|open| open.id != request.id);
        self.open.push(request);
        let content = Box::new(content);
        Some(Event::Asked { key, content })
    }

    /// The reply to [`crate::Command::Answer`] tells how this request closed, so no event does.
    pub fn close_quietly(&mut self, key: &RequestKey) {
        self.open.retain(|request| request.key() != *key);
        self.last_taken = Some(key.clone());
    }

    pub fn doubt(&mut self, key: &RequestKey, written: Written) {
        self.in_doubt.insert(key.clone(), written);
    }

    /// A person has pressed a key in the terminal.
    pub fn contest(&mut self) {
        for written in self.in_doubt.values_mut() {
            written.is_contested = true;
        }
    }

    pub fn lose_link(&mut self) {
        self.from_before
            .extend(self.open.drain(..).map(|it| it.key()));
        for written in self.in_doubt.values_mut() {
            written.needs_repeating = true;
        }
    }

    /// An answer from a lost connection whose request still waits. The same answer again can do nothing that the
    /// first could not, and makes sure that one of them arrives.
    pub fn take_repeat(&mut self) -> Option<(Request, Written)> {
        self.open.iter().find_map(|request| {
            let written = self.in_doubt.get_mut(&request.key())?;
            std::mem::take(&mut written.needs_repeating).then(|| (request.clone(), written.clone()))
        })
    }

    /// The server says that a request has its answer.
    pub fn resolved(&mut self, request_id: &Value) -> Option<Event> {
        let place = self.open.iter().position(|it| it.id == *request_id)?;
        let key = self.open.remove(place).key();
        let resolution = match self.in_doubt.remove(&key) {
            Some(written) if !written.is_contested && !written.needs_repeating => Resolution {
                outcome: written.outcome(),
                by: Decider::Beckon,
            },
            Some(written) => {
                self.unexplained
                    .push((key.clone(), Some(written.outcome())));
                Resolution::UNCONFIRMED
            }
            None => {
                self.unexplained.push((key.clone(), None));
                Resolution::in_terminal(Outcome::Unknown)
            }
        };
        Some(Event::Resolved { key, resolution })
    }

    /// The server has repeated all that still waits, so the rest closed during the gap.
    pub fn close_those_from_before(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        for key in std::mem::take(&mut self.from_before) {
            let mut resolution = Resolution::UNKNOWN;
            if let Some(written) = self.in_doubt.remove(&key) {
                self.unexplained
                    .push((key.clone(), Some(written.outcome())));
                resolution = Resolution::UNCONFIRMED;
            }
            events.push(Event::Resolved { key, resolution });
        }
        events
    }

    /// A turn has ended with these requests unanswered.
    pub fn withdraw_turn(&mut self, turn_id: &str) -> Vec<Event> {
        let in_turn = |request: &mut Request| request.about.turn_id.as_deref() == Some(turn_id);
        let withdraw = |request: Request| {
            let key = request.key();
            self.in_doubt.remove(&key);
            let resolution = Resolution::WITHDRAWN;
            Event::Resolved { key, resolution }
        };
        self.open.extract_if(.., in_turn).map(withdraw).collect()
    }

    /// An item has finished, which shows how the request about it was answered.
    pub fn item_finished(&mut self, item_id: &str, status: CallStatus) -> Option<Event> {
        let outcome = match status {
            CallStatus::Declined => Outcome::Denied,
            CallStatus::Completed | CallStatus::Failed => Outcome::Allowed,
            CallStatus::InProgress | CallStatus::Unknown => return None,
        };
        let (key, written) = self.take_unexplained(item_id)?;
        let by = if written == Some(outcome) {
            Decider::Beckon
        } else {
            Decider::Terminal
        };
        let resolution = Resolution { outcome, by };
        Some(Event::Resolved { key, resolution })
    }

    fn take_unexplained(&mut self, item_id: &str) -> Option<(RequestKey, Option<Outcome>)> {
        let is_about = |key: &RequestKey| Request::item_in(key) == Some(item_id);
        if let Some(place) = self.unexplained.iter().rposition(|(key, _)| is_about(key)) {
            return Some(self.unexplained.remove(place));
        }
        let key = self.from_before.iter().find(|key| is_about(key))?.clone();
        let written = self.in_doubt.remove(&key)?;
        self.from_before.retain(|it| *it != key);
        Some((key, Some(written.outcome())))
    }
}
