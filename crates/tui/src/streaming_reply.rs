//! The end of a long reply that is still being written.

use beckon_web::{
    state::segments::Segments,
    ws_types::{Item, ItemId},
};

/// How many segments are drawn of a streaming reply whose end is in view. They fill any screen.
const SEGMENTS_DRAWN: usize = 8;

/// Where the segments of the reply that is streaming begin, so that a draw reads only its end.
#[derive(Default)]
pub struct StreamingReply {
    /// The row, and its `omitted`, which changes when the server replaces its text.
    row: Option<(ItemId, Option<usize>)>,
    starts: Vec<Segments>,
}

impl StreamingReply {
    /// The markdown at the end of a streaming row, if the row is long.
    pub fn end_of(&mut self, row: &Item) -> Option<String> {
        let text = row.streaming_text()?;
        let key = Some((row.id.clone(), row.omitted));
        let fits = |place: &Segments| text.is_char_boundary(place.start());
        if self.row != key || !self.starts.iter().rev().take(SEGMENTS_DRAWN).all(fits) {
            self.row = key;
            self.starts.clear();
        }
        let mut segments = self.starts.last().cloned().unwrap_or_default();
        while segments.close(text).is_some() {
            self.starts.push(segments.clone());
        }
        let first = self.starts.len().checked_sub(SEGMENTS_DRAWN)?;
        Some(self.starts[first].open(text))
    }
}
