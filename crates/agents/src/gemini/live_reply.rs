//! The reply that the pane is drawing, as a streaming row that the stored one replaces.

use beckon_web::ws_types::{ItemBody, ItemId};

use crate::{Entry, Event};

/// This many letters tell one reply from the next.
const OPENING_LETTERS: usize = 24;

/// Lasts for one turn.
#[derive(Default)]
pub struct LiveReply {
    /// The streaming row, and its text so far.
    row: Option<(ItemId, String)>,
    /// How the last stored reply opens. The pane still shows that one.
    stored: String,
}

fn opening(text: &str) -> String {
    let letters = text.chars().filter(|c| c.is_alphabetic());
    letters.take(OPENING_LETTERS).collect()
}

impl LiveReply {
    /// The event that brings the row up to what is drawn.
    pub fn update(&mut self, drawn: String) -> Option<Event> {
        if self.stored.starts_with(&opening(&drawn)) {
            return None;
        }
        let (id, text) = self.row.get_or_insert_with(|| {
            let id = ItemId(format!("live:{:x}", rand::random::<u64>()));
            (id, String::new())
        });
        let event = match drawn.strip_prefix(text.as_str()) {
            Some("") => return None,
            Some(more) => Event::Append {
                id: id.clone(),
                text: more.to_owned(),
            },
            None => {
                let body = ItemBody::Assistant {
                    text: drawn.clone(),
                    streaming: true,
                };
                Event::Item(Entry::new(id.clone(), body))
            }
        };
        *text = drawn;
        Some(event)
    }

    /// The event that removes the streaming row, now that the file has the reply.
    pub fn replace_with_stored(&mut self, text: &str) -> Option<Event> {
        self.stored = opening(text);
        let (id, _) = self.row.take()?;
        Some(Event::Remove(vec![id]))
    }
}
