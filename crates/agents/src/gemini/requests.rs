//! What has become of each call that had a dialog. It is pure: it is told what was seen, and gives events.
//!
//! A call is *open* while its dialog shows. When that closes it is *decided*, though the chat file says how only once
//! its whole batch has ended. From Beckon's key until either of those, the answer is *unconfirmed*.

use std::collections::BTreeMap;

use beckon_web::ws_types::{Answer, Outcome, PromptOption};
use serde::{Deserialize, Serialize};

use super::{
    screen::{Counter, calls_after},
    tool::ToolCall,
};
use crate::{Decider, Event, RequestKey, Resolution};

/// The request that is open, and those whose outcome the chat file has yet to show.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Requests {
    open: Option<Open>,
    decided: BTreeMap<String, Decider>,
    #[serde(default)]
    unconfirmed: BTreeMap<String, Sent>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Open {
    call: String,
    counter: Counter,
    /// Whether the server has been asked since this adapter was made.
    #[serde(skip)]
    is_reported: bool,
}

/// An answer whose key may have been written.
#[derive(Clone, Serialize, Deserialize)]
pub struct Sent {
    pub answer: Answer,
    /// The message that carries a denial's reason, once the denial is known to have been taken.
    pub follow_up: Option<String>,
}

impl Sent {
    /// Whether the call ended as this answer would have made it.
    fn explains(&self, call: &ToolCall) -> bool {
        let option = self.answer.selected_option.as_deref();
        let denies = option.is_none_or(|option| option == PromptOption::DENY);
        match call.outcome() {
            Outcome::Answered => {
                let heard = call.answers().unwrap_or_default().concat();
                self.words().all(|word| heard.contains(word.trim()))
            }
            Outcome::Allowed => !denies,
            Outcome::Denied => denies && call.name != "ask_user",
            _ => false,
        }
    }

    fn words(&self) -> impl Iterator<Item = &String> {
        let answer = &self.answer;
        let single = answer.selected_option.iter().chain(&answer.text_value);
        let several = answer.answers.values();
        single
            .take(1)
            .chain(several.flat_map(|it| it.selected.iter().chain(&it.text)))
    }
}

fn resolved(call: &str, resolution: Resolution) -> Event {
    Event::Resolved {
        key: RequestKey(call.to_owned()),
        resolution,
    }
}

impl Requests {
    /// Takes the server's word for which open request has an answer in doubt.
    pub fn recover(&mut self, in_doubt: impl IntoIterator<Item = (String, Sent)>) {
        let decided = &self.decided;
        self.unconfirmed.retain(|id, _| decided.contains_key(id));
        self.unconfirmed.extend(in_doubt);
    }

    /// The call whose dialog was last seen.
    pub fn open_call(&self) -> Option<&str> {
        self.open.as_ref().map(|open| open.call.as_str())
    }

    /// The open call, if it has an answer that it has not been seen to take.
    pub fn open_in_doubt(&self) -> Option<&str> {
        self.open_call()
            .filter(|id| self.unconfirmed.contains_key(*id))
    }

    /// Whether a dialog with this counter could still be the call's.
    pub fn may_ask(&self, call: &ToolCall, counter: Counter) -> bool {
        let open = self.open.as_ref().filter(|open| open.call == call.id);
        let is_in_place = |open: &Open| calls_after(open.counter) == calls_after(counter);
        !self.decided.contains_key(&call.id) && open.is_none_or(is_in_place)
    }

    /// Notes a call's dialog, once [`Requests::close_other_than`] has dealt with the one before. Returns whether the
    /// server has yet to be asked.
    pub fn open(&mut self, call: &str, counter: Counter) -> bool {
        let was_reported = self.open.as_ref().is_some_and(|open| open.is_reported);
        self.open = Some(Open {
            call: call.to_owned(),
            counter,
            is_reported: true,
        });
        !was_reported
    }

    /// Notes that the screen shows this call's dialog, or none.
    pub fn close_other_than(&mut self, shown: Option<&str>) -> Option<Event> {
        let gone = self.open.take_if(|it| Some(it.call.as_str()) != shown)?;
        let resolution = if self.unconfirmed.contains_key(&gone.call) {
            Resolution::UNCONFIRMED
        } else {
            Resolution::in_terminal(Outcome::Unknown)
        };
        let event = resolved(&gone.call, resolution);
        self.decided.insert(gone.call, resolution.by);
        Some(event)
    }

    /// Notes that an answer's key is about to be written.
    pub fn send(&mut self, call: &str, sent: Sent) {
        self.unconfirmed.insert(call.to_owned(), sent);
    }

    /// Notes that the dialog closed after Beckon's key, while nobody else could type.
    pub fn confirm(&mut self, call: &str) -> Option<Event> {
        self.open.take_if(|open| open.call == call);
        self.decided.insert(call.to_owned(), Decider::Beckon);
        let sent = self.unconfirmed.remove(call)?;
        sent.follow_up.map(Event::FollowUp)
    }

    /// Notes that the answer has been proved lost, so that the call is open to another.
    pub fn retract(&mut self, call: &str) {
        self.unconfirmed.remove(call);
    }

    /// Notes that the chat file has a call's end. Gives what was decided, if the call had a dialog, and the events.
    pub fn end(&mut self, call: &ToolCall) -> Option<(Resolution, Vec<Event>)> {
        let was_open = self.open.take_if(|open| open.call == call.id).is_some();
        let decided_by = self.decided.remove(&call.id);
        let outcome = call.outcome();
        let mut follow_up = None;
        let by = match self.unconfirmed.remove(&call.id) {
            Some(sent) if sent.explains(call) => {
                follow_up = sent.follow_up;
                Decider::Beckon
            }
            Some(_) if outcome == Outcome::Unknown => Decider::Unknown,
            Some(_) => Decider::Terminal,
            None if was_open => Decider::Terminal,
            None => decided_by?,
        };
        let resolution = Resolution { outcome, by };
        let mut events = vec![resolved(&call.id, resolution)];
        events.extend(follow_up.map(Event::FollowUp));
        Some((resolution, events))
    }
}
