//! One row that is still growing.
//!
//! Its text is gathered, and then sent as one step: as `ITEM_DELTA` to clients of whole frames, and
//! as `ITEM_GROWTH` to those of slim ones.

use beckon_web::{
    state::segments::Segments,
    ws_types::{
        Block, Item, ItemBody, ItemDelta, ItemId, ServerMessage, SessionId, TranscriptUpdate,
        slim::ItemGrowth,
    },
};

use super::clients::Clients;
use crate::{
    markdown::render_markdown,
    slim::{self, Frames, growth::growth},
};

/// A larger step would hold up a slim socket, so the row's end is sent in its place.
const MAX_STEP_BYTES: usize = 64 << 10;

/// A streaming assistant row.
pub struct StreamingRow {
    /// As it began.
    row: Item,
    text: String,
    /// How much of the text subscribers have.
    sent: usize,
    /// The blocks that subscribers of whole frames have, or none if the last step had no such one.
    blocks: Vec<Block>,
    segments: Segments,
}

impl StreamingRow {
    /// The stream that a row begins, if it is streaming.
    pub fn begin(row: &Item) -> Option<Self> {
        let text = row.streaming_text()?;
        Some(Self {
            row: row.clone(),
            text: text.to_owned(),
            sent: text.len(),
            blocks: Vec::new(),
            segments: Segments::default(),
        })
    }

    /// Its row's id.
    pub fn id(&self) -> &ItemId {
        &self.row.id
    }

    /// Whether it has text that subscribers do not.
    pub fn has_unsent(&self) -> bool {
        self.sent < self.text.len()
    }

    /// Adds text, for the next step.
    pub fn push(&mut self, text: &str) {
        self.text.push_str(text);
    }

    /// The row with all its text.
    pub fn row(&self, streaming: bool) -> Item {
        let text = self.text.clone();
        Item {
            body: ItemBody::Assistant { text, streaming },
            ..self.row.clone()
        }
    }

    /// Sends what has been gathered. `revision` is the transcript's.
    pub fn flush(&mut self, session: &SessionId, revision: u64, clients: &mut Clients) {
        if !self.has_unsent() {
            return;
        }
        let before = std::mem::take(&mut self.blocks);
        clients.publish(session, |frames| match frames {
            Frames::Whole => self.whole_step(session, &before),
            Frames::Slim => self.slim_step(session, revision),
        });
        self.sent = self.text.len();
    }

    /// Adds text, and gives the step for a stream that has only one subscriber.
    pub fn grow(
        &mut self,
        text: &str,
        session: &SessionId,
        revision: u64,
        frames: Frames,
    ) -> ServerMessage {
        self.push(text);
        let before = std::mem::take(&mut self.blocks);
        let step = match frames {
            Frames::Whole => self.whole_step(session, &before),
            Frames::Slim => self.slim_step(session, revision),
        };
        self.sent = self.text.len();
        step
    }

    /// How long its text is, in bytes.
    pub fn bytes(&self) -> usize {
        self.text.len()
    }

    fn whole_step(&mut self, session: &SessionId, before: &[Block]) -> ServerMessage {
        self.blocks = render_markdown(&self.text);
        let pairs = before.iter().zip(&self.blocks);
        let keep_blocks = pairs.take_while(|(old, new)| old == new).count();
        ServerMessage::ItemDelta(ItemDelta {
            session_id: session.clone(),
            item_id: self.id().clone(),
            text: self.text[self.sent..].to_owned(),
            keep_blocks,
            blocks: self.blocks[keep_blocks..].to_vec(),
        })
    }

    fn slim_step(&mut self, session: &SessionId, revision: u64) -> ServerMessage {
        if self.text.len() - self.sent > MAX_STEP_BYTES {
            return ServerMessage::Transcript(TranscriptUpdate {
                session_id: session.clone(),
                revision,
                items: vec![slim::row(self.row(true), true)],
                ..TranscriptUpdate::default()
            });
        }
        ServerMessage::ItemGrowth(ItemGrowth {
            session_id: session.clone(),
            item_id: self.id().clone(),
            ..growth(&mut self.segments, &self.text, self.sent)
        })
    }
}
