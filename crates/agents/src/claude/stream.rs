//! Joins the text that the MessageDisplay hook streams with the record that later stores it.
//!
//! The two share no id, and either may come first.

use std::collections::VecDeque;

use beckon_web::ws_types::{ItemBody, ItemId};
use serde_json::Value;

use crate::{Entry, Event, support::Json};

const REMEMBERED: usize = 8;

#[derive(Default)]
pub struct Stream {
    /// Rows that have streamed and are not stored yet, with their text so far.
    live: VecDeque<(ItemId, String)>,
    /// Replies that were stored before any of them had streamed.
    unstreamed: VecDeque<String>,
    /// The thinking that led to the live row was stored below it, so the row has to move.
    overtaken: bool,
}

impl Stream {
    pub fn displayed(&mut self, event: &Value) -> Option<Event> {
        let (id, delta) = (ItemId(format!("live:{}", event["message_id"].text())), event["delta"].text());
        if event["index"] == 0 && !event["agent_id"].is_string() {
            match self.unstreamed.iter().position(|stored| stored.trim_start().starts_with(delta.trim())) {
                Some(index) => drop(self.unstreamed.remove(index)),
                None => self.live.push_back((id.clone(), String::new())),
            }
        }
        self.live.iter_mut().find(|(live, _)| *live == id)?.1.push_str(delta);
        Some(Event::Append { id, text: delta.to_owned() })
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
                self.live.drain(..self.live.len().saturating_sub(REMEMBERED));
                return None;
            }
            _ => return None,
        };
        let Some(index) = self.live.iter().position(|(_, so_far)| text.trim_start().starts_with(so_far.trim())) else {
            self.unstreamed.truncate(REMEMBERED);
            self.unstreamed.push_front(text.clone());
            return None;
        };
        let from = self.live.remove(index)?.0;
        Some(if std::mem::take(&mut self.overtaken) {
            Event::Remove(vec![from])
        } else {
            Event::Rename { from, to: row.id.clone() }
        })
    }
}
