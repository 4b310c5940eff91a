//! The requests that OpenCode waits on, and what is known of who closed each. It does no I/O.
//!
//! The events do not say who answered. Only the status of Beckon's own reply does, so while one is on its way, the
//! event that closes its request is kept until that status comes.

use beckon_web::ws_types::{Outcome, PromptContent};

use super::messages::Form;
use crate::{Committed, Decider, Delivery, Event, RequestKey, Resolution};

/// What the server made of a reply.
#[derive(Clone, Debug)]
pub enum Verdict {
    Accepted,
    /// The request had closed.
    TooLate,
    /// The reply changed nothing.
    Refused(String),
    /// The connection broke, and the reply may have arrived.
    Lost,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum State {
    Waiting,
    /// Beckon's reply is on its way. The request may have closed meanwhile, with this outcome.
    Replying(Option<Outcome>),
    /// An answer of Beckon's may close it, so its closing is not known to be the terminal's.
    Contested,
    /// Beckon is rejecting it only to stop the turn.
    Stopping,
}

/// A permission or a form that OpenCode waits on.
pub struct Request {
    pub id: String,
    pub key: RequestKey,
    pub session: String,
    /// `None` for a permission.
    pub form: Option<Form>,
    state: State,
}

impl Request {
    pub fn new(id: String, key: RequestKey, session: String, form: Option<Form>) -> Self {
        Self {
            id,
            key,
            session,
            form,
            state: State::Waiting,
        }
    }

    /// The path that it has on the server.
    pub fn path(&self) -> String {
        let kind = if self.form.is_some() {
            "form"
        } else {
            "permission"
        };
        format!("session/{}/{kind}/{}", self.session, self.id)
    }
}

/// A session's open requests, oldest first.
#[derive(Default)]
pub struct Requests(Vec<Request>);

impl Requests {
    pub fn all(&self) -> &[Request] {
        &self.0
    }

    pub fn get(&self, key: &RequestKey) -> Option<&Request> {
        self.0.iter().find(|it| it.key == *key)
    }

    pub fn has(&self, id: &str) -> bool {
        self.0.iter().any(|it| it.id == id)
    }

    pub fn ask(&mut self, request: Request, content: PromptContent) -> Event {
        let key = request.key.clone();
        self.0.push(request);
        let content = Box::new(content);
        Event::Asked { key, content }
    }

    pub fn begin_reply(&mut self, key: &RequestKey) {
        for request in self.0.iter_mut().filter(|it| it.key == *key) {
            request.state = State::Replying(None);
        }
    }

    pub fn begin_stop(&mut self) {
        for request in self.0.iter_mut().filter(|it| it.state == State::Waiting) {
            request.state = State::Stopping;
        }
    }

    /// A denial, or an allowance for good, also settles others of the same conversation. OpenCode decides those.
    pub fn expect_others_to_follow(&mut self, session: &str) {
        let is_affected = |it: &&mut Request| it.session == session && it.state == State::Waiting;
        for request in self.0.iter_mut().filter(is_affected) {
            request.state = State::Contested;
        }
    }

    /// What the status of Beckon's reply means.
    pub fn judge(&mut self, key: &RequestKey, verdict: Verdict) -> Delivery {
        let Some(place) = self.0.iter().position(|it| it.key == *key) else {
            return Delivery::Gone(Resolution::UNKNOWN);
        };
        let closed = match self.0[place].state {
            State::Replying(outcome) => outcome,
            _ => None,
        };
        let (delivery, state) = match (verdict, closed) {
            (Verdict::Accepted, _) => (Delivery::Taken, None),
            (Verdict::Lost, Some(outcome)) => {
                let by = Decider::Unknown;
                (Delivery::Gone(Resolution { outcome, by }), None)
            }
            (Verdict::Lost, None) => {
                let why = "The connection to OpenCode broke before it had replied.".into();
                (Delivery::InDoubt(why), Some(State::Contested))
            }
            (_, Some(outcome)) => (Delivery::Gone(Resolution::in_terminal(outcome)), None),
            // The event that is still to come corrects the ledger.
            (Verdict::TooLate, None) => (Delivery::Gone(Resolution::UNKNOWN), Some(State::Waiting)),
            (Verdict::Refused(why), None) => (Delivery::Failed(why), Some(State::Waiting)),
        };
        match state {
            Some(state) => self.0[place].state = state,
            None => drop(self.0.remove(place)),
        }
        delivery
    }

    /// An event says that a request has closed.
    pub fn closed(&mut self, id: &str, outcome: Outcome) -> Option<Event> {
        let request = self.0.iter_mut().find(|it| it.id == id)?;
        let resolution = match &mut request.state {
            State::Replying(seen) => {
                *seen = Some(outcome);
                return None;
            }
            State::Stopping if outcome == Outcome::Denied => Resolution::WITHDRAWN,
            State::Waiting | State::Stopping => Resolution::in_terminal(outcome),
            State::Contested => Resolution {
                outcome,
                by: Decider::Unknown,
            },
        };
        self.close(id, resolution)
    }

    /// The ids of those that the server no longer lists.
    pub fn unlisted(&self, listed: &[&str]) -> Vec<String> {
        let is_gone = |it: &&Request| {
            !listed.contains(&it.id.as_str()) && !matches!(it.state, State::Replying(_))
        };
        self.0
            .iter()
            .filter(is_gone)
            .map(|it| it.id.clone())
            .collect()
    }

    /// Forgets a request, and says how it ended.
    pub fn close(&mut self, id: &str, resolution: Resolution) -> Option<Event> {
        let place = self.0.iter().position(|it| it.id == id)?;
        let key = self.0.remove(place).key;
        Some(Event::Resolved { key, resolution })
    }
}

/// A commit cannot fail, so a reply that changed nothing is in doubt until the failure has been reported.
pub fn committed(delivery: Delivery) -> (Committed, Option<Delivery>) {
    match delivery {
        Delivery::Taken => (Committed::Taken, None),
        Delivery::Gone(resolution) => (Committed::Gone(resolution), None),
        Delivery::InDoubt(why) => (Committed::InDoubt(why), None),
        Delivery::Failed(why) => (Committed::InDoubt(why.clone()), Some(Delivery::Failed(why))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn replying() -> (Requests, RequestKey) {
        let key = RequestKey("row#per_1".into());
        let mut requests = Requests::default();
        let request = Request::new("per_1".into(), key.clone(), "ses".into(), None);
        requests.ask(request, PromptContent::default());
        requests.begin_reply(&key);
        (requests, key)
    }

    #[test]
    fn the_event_for_beckons_own_answer_is_not_the_terminals() {
        let (mut requests, key) = replying();
        assert_eq!(requests.closed("per_1", Outcome::Allowed), None);
        assert_eq!(requests.judge(&key, Verdict::Accepted), Delivery::Taken);
        assert!(requests.all().is_empty());
    }

    #[test]
    fn a_lost_race_is_the_terminals_in_either_order() {
        let resolution = Resolution::in_terminal(Outcome::Denied);
        let (mut requests, key) = replying();
        requests.closed("per_1", Outcome::Denied);
        let delivery = requests.judge(&key, Verdict::TooLate);
        assert_eq!(delivery, Delivery::Gone(resolution));

        let (mut requests, key) = replying();
        let delivery = requests.judge(&key, Verdict::TooLate);
        assert_eq!(delivery, Delivery::Gone(Resolution::UNKNOWN));
        let closed = requests.closed("per_1", Outcome::Denied);
        assert_eq!(closed, Some(Event::Resolved { key, resolution }));
    }

    #[test]
    fn after_a_broken_connection_nobody_is_named() {
        let (mut requests, key) = replying();
        let delivery = requests.judge(&key, Verdict::Lost);
        assert!(matches!(delivery, Delivery::InDoubt(_)));
        let resolution = Resolution {
            outcome: Outcome::Allowed,
            by: Decider::Unknown,
        };
        let closed = requests.closed("per_1", Outcome::Allowed);
        assert_eq!(closed, Some(Event::Resolved { key, resolution }));
    }
}
