//! Joins the text that the MessageDisplay hook streams with the record that later stores it.
//!
//! The two share no id, and either may come first. Hooks also outrun the record of the user's message, so streamed
//! text waits for that.

use std::{collections::VecDeque, time::Duration};

use beckon_web::ws_types::{ItemBody, ItemId};
use serde_json::Value;
use tokio::time::Instant;

use crate::{Entry, Event, support::Json};

const REMEMBERED: usize = 8;
/// How long a message's record is waited for. One that a user's hook has blocked gets none.
const RECORD_DELAY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Stream {
    /// Rows that have streamed and are not stored yet, with their text so far.
    live: VecDeque<(ItemId, String)>,
    /// Replies that were stored before any of them had streamed.
    unstreamed: VecDeque<String>,
    /// The thinking that led to the live row was stored below it, so the row has to move.
    overtaken: bool,
    /// The id of the newest message that has a record.
    recorded: String,
    /// A message that has none yet, and when to give up on it.
    awaited: Option<(String, Instant)>,
    held: Vec<Value>,
}

impl Stream {
    pub fn submitted(&mut self, prompt_id: &str, now: Instant) {
        self.awaited =
            (prompt_id != self.recorded).then(|| (prompt_id.to_owned(), now + RECORD_DELAY));
    }

    pub fn recorded(&mut self, prompt_id: &str) {
        prompt_id.clone_into(&mut self.recorded);
        self.awaited.take_if(|(id, _)| id == prompt_id);
    }

    /// Until when the transcript counts as being behind the hooks.
    pub fn behind_until(&self) -> Option<Instant> {
        self.awaited.as_ref().map(|(_, until)| *until)
    }

    pub fn displayed(&mut self, event: Value) {
        self.held.push(event);
    }

    /// The streamed text that can be shown by now.
    pub fn release(&mut self, now: Instant) -> Vec<Event> {
        self.awaited.take_if(|(_, until)| *until <= now);
        let due = if self.awaited.is_some() {
            Vec::new()
        } else {
            std::mem::take(&mut self.held)
        };
        due.iter().filter_map(|event| self.append(event)).collect()
    }

    fn append(&mut self, event: &Value) -> Option<Event> {
        let (id, delta) = (
            ItemId(format!("live:{}", event["message_id"].text())),
            event["delta"].text(),
        );
        if event["index"] == 0 && !event["agent_id"].is_string() {
            match self
                .unstreamed
                .iter()
                .position(|stored| stored.trim_start().starts_with(delta.trim()))
            {
                Some(index) => drop(self.unstreamed.remove(index)),
                None => self.live.push_back((id.clone(), String::new())),
            }
        }
        self.live
            .iter_mut()
            .find(|(live, _)| *live == id)?
            .1
            .push_str(delta);
        Some(Event::Append {
            id,
            text: delta.to_owned(),
        })
    }

    /// What must be sent before this row.
    pub fn stored(&mut self, row: &Entry) -> Option<Event> {
        let text = match &row.body {
            ItemBody::Assistant { text, .. } => text,
            ItemBody::Thinking { .. } => {
                self.overtaken = !self.live.is_empty();
                return None;
            }
            ItemBody::User { .. } => {
                self.live
                    .drain(..self.live.len().saturating_sub(REMEMBERED));
                return None;
            }
            _ => return None,
        };
        let Some(index) = self
            .live
            .iter()
            .position(|(_, so_far)| text.trim_start().starts_with(so_far.trim()))
        else {
            self.unstreamed.truncate(REMEMBERED);
            self.unstreamed.push_front(text.clone());
            return None;
        };
        let from = self.live.remove(index)?.0;
        Some(if std::mem::take(&mut self.overtaken) {
            Event::Remove(vec![from])
        } else {
            Event::Rename {
                from,
                to: row.id.clone(),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn streaming(now: Instant) -> Stream {
        let mut stream = Stream::default();
        stream.submitted("p", now);
        stream.displayed(json!({"message_id": "m", "index": 0, "delta": "Hi"}));
        stream
    }

    #[test]
    fn a_reply_waits_for_the_record_of_its_message_but_not_for_ever() {
        let (now, shown) = (
            Instant::now(),
            [Event::Append {
                id: "live:m".into(),
                text: "Hi".into(),
            }],
        );
        let mut stream = streaming(now);
        stream.recorded("an earlier one");
        assert_eq!(stream.release(now), []);
        stream.recorded("p");
        assert_eq!(stream.release(now), shown);
        assert_eq!(streaming(now).release(now + RECORD_DELAY), shown);
    }

    #[test]
    fn a_reply_that_was_stored_while_it_waited_shows_once() {
        let now = Instant::now();
        let mut stream = streaming(now);
        stream.recorded("p");
        stream.stored(&Entry::new(
            "r",
            ItemBody::Assistant {
                text: "Hi".into(),
                streaming: false,
            },
        ));
        assert_eq!(
            (stream.release(now), stream.behind_until()),
            (Vec::new(), None)
        );
    }
}
