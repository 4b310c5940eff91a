//! Joins the text that the MessageDisplay hook streams with the record that later stores it.
//!
//! The two share no id, and either may come first. Hooks also outrun the record of the user's message, so streamed
//! text waits for that.

use std::{collections::VecDeque, time::Duration};

use beckon_web::ws_types::{ItemBody, ItemId, ToolState};
use tokio::time::Instant;

use crate::{Entry, Event, claude::hook::event::Displayed};

const REMEMBERED: usize = 8;
/// How long a message's record is waited for.
const RECORD_DELAY: Duration = Duration::from_secs(5);

/// The replies that are on their way from the hook to the transcript.
#[derive(Default)]
pub struct StreamingReplies {
    live: VecDeque<LiveRow>,
    /// Replies that were stored before any of them had streamed.
    unstreamed: VecDeque<String>,
    /// The id of the newest message that has a record.
    recorded: String,
    /// A message that has none yet, and when to give up on it.
    awaited: Option<(String, Instant)>,
    held: Vec<Displayed>,
}

/// A row that has streamed and is not stored yet.
struct LiveRow {
    id: ItemId,
    text: String,
    /// Something that came before it was stored below it, so it has to move.
    overtaken: bool,
}

impl StreamingReplies {
    /// The hook says that a message was taken.
    pub fn submitted(&mut self, prompt_id: &str, now: Instant) {
        self.awaited =
            (prompt_id != self.recorded).then(|| (prompt_id.to_owned(), now + RECORD_DELAY));
    }

    /// The transcript has a record of this message's turn.
    pub fn recorded(&mut self, prompt_id: &str) {
        prompt_id.clone_into(&mut self.recorded);
        self.awaited.take_if(|(id, _)| id == prompt_id);
    }

    /// The message that was taken will get no record.
    pub fn blocked(&mut self) {
        self.awaited = None;
    }

    /// Until when the transcript counts as being behind the hooks.
    pub fn behind_until(&self) -> Option<Instant> {
        self.awaited.as_ref().map(|(_, until)| *until)
    }

    /// More text has streamed.
    pub fn displayed(&mut self, piece: Displayed) {
        self.held.push(piece);
    }

    /// The streamed text that can be shown by now.
    pub fn release(&mut self, now: Instant) -> Vec<Event> {
        self.awaited.take_if(|(_, until)| *until <= now);
        if self.awaited.is_some() {
            return Vec::new();
        }
        let due = std::mem::take(&mut self.held);
        due.into_iter().filter_map(|it| self.append(it)).collect()
    }

    fn append(&mut self, piece: Displayed) -> Option<Event> {
        let id = ItemId(format!("live:{}", piece.message_id));
        if piece.index == 0 {
            let mut stored = self.unstreamed.iter();
            if let Some(index) = stored.position(|whole| begins(whole, &piece.delta)) {
                self.unstreamed.remove(index);
                return None;
            }
            self.live.push_back(LiveRow {
                id: id.clone(),
                text: String::new(),
                overtaken: false,
            });
        }
        let row = self.live.iter_mut().find(|row| row.id == id)?;
        row.text.push_str(&piece.delta);
        Some(Event::Append {
            id,
            text: piece.delta,
        })
    }

    /// What must be sent before this row.
    pub fn stored(&mut self, row: &Entry) -> Option<Event> {
        match &row.body {
            ItemBody::Assistant { text, .. } => return self.replace_live_row(&row.id, text),
            // A call's result changes a row that has its place already.
            ItemBody::Tool(call) if call.state != ToolState::Running => return None,
            ItemBody::User { .. } => {
                let stale = self.live.len().saturating_sub(REMEMBERED);
                self.live.drain(..stale);
            }
            _ => {}
        }
        self.overtake();
        None
    }

    fn overtake(&mut self) {
        for row in &mut self.live {
            row.overtaken = true;
        }
    }

    fn replace_live_row(&mut self, id: &ItemId, text: &str) -> Option<Event> {
        let Some(index) = self.live.iter().position(|row| begins(text, &row.text)) else {
            self.unstreamed.truncate(REMEMBERED);
            self.unstreamed.push_front(text.to_owned());
            self.overtake();
            return None;
        };
        let live = self.live.remove(index)?;
        if live.overtaken {
            self.overtake();
            return Some(Event::Remove(vec![live.id]));
        }
        Some(Event::Rename {
            from: live.id,
            to: id.clone(),
        })
    }
}

fn begins(whole: &str, start: &str) -> bool {
    whole.trim_start().starts_with(start.trim())
}

#[cfg(test)]
mod tests {
    use beckon_web::ws_types::ToolCall;

    use super::*;

    fn streaming(now: Instant) -> StreamingReplies {
        let mut stream = StreamingReplies::default();
        stream.submitted("p", now);
        stream.displayed(Displayed {
            message_id: "m".into(),
            index: 0,
            delta: "Hi".into(),
        });
        stream
    }

    fn reply() -> Entry {
        let body = ItemBody::Assistant {
            text: "Hi".into(),
            streaming: false,
        };
        Entry::new("r", body)
    }

    #[test]
    fn a_reply_waits_for_the_record_of_its_message_but_not_for_ever() {
        let now = Instant::now();
        let shown = [Event::Append {
            id: "live:m".into(),
            text: "Hi".into(),
        }];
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
        stream.stored(&reply());
        assert_eq!(stream.release(now), []);
        assert_eq!(stream.behind_until(), None);
    }

    #[test]
    fn a_reply_that_outran_the_call_before_it_moves_below_that() {
        let now = Instant::now();
        let mut stream = streaming(now);
        stream.recorded("p");
        stream.release(now);
        let call = ToolCall {
            state: ToolState::Running,
            ..ToolCall::default()
        };
        stream.stored(&Entry::new("call", ItemBody::Tool(call)));
        let moved = Event::Remove(vec!["live:m".into()]);
        assert_eq!(stream.stored(&reply()), Some(moved));
    }
}
