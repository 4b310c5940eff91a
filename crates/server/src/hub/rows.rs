//! Transcripts: each row is stored with a place and a revision, and sent to whoever is subscribed.
//!
//! A streaming row is stored as it begins, grows in memory as a [`StreamingRow`], and is stored again when
//! it has finished or when someone subscribes.

use std::time::Duration;

use anyhow::Result;
use beckon_agents::{Entry, notice};
use beckon_web::{
    state::text::excerpt,
    ws_types::{Item, ItemBody, ItemId, NoticeKind, ServerMessage, SessionId, TranscriptUpdate},
};

use super::{State, sentence::last_sentence, stream::StreamingRow};
use crate::{
    markdown::rendered,
    now,
    slim::{self, Frames},
    store::{Db, SessionRecord},
};

/// A tool's output, diff or input is cut to this in the chat. A prompt is never cut.
const MAX_TOOL_BYTES: usize = 32 << 10;
/// Streamed text is gathered for this long before it is sent.
const GATHER: Duration = Duration::from_millis(40);

/// Goes before a message's id, in the id of the notice that says that it was gone back over.
pub const GONE_BACK_ROW: &str = "rewound:";

/// What the hub knows of a session's rows without reading the store.
pub struct StoredChat {
    pub(super) first: i64,
    pub(super) last: i64,
    pub(super) revision: u64,
    streams: Vec<StreamingRow>,
}

impl StoredChat {
    /// Finds where a session's stored rows begin and end.
    pub fn load(db: &Db, record: &SessionRecord) -> Result<Self> {
        let (first, last, revision) = db.items(&record.session.session_id).bounds()?;
        Ok(Self {
            first,
            last,
            revision: revision.max(record.pruned_at),
            streams: Vec::new(),
        })
    }

    fn stream(&self, row: &ItemId) -> Option<&StreamingRow> {
        self.streams.iter().find(|stream| stream.id() == row)
    }

    /// The last sentence of the reply that is still growing, if one is.
    pub(super) fn sentence_so_far(&self) -> Option<String> {
        let row = self.streams.last()?.row(true);
        match &row.body {
            ItemBody::Assistant { text, .. } if row.parent.is_none() => Some(last_sentence(text)),
            _ => None,
        }
    }

    /// A stored row as it now is.
    pub(super) fn current(&self, stored: Item) -> Item {
        self.stream(&stored.id).map_or(stored, |it| it.row(true))
    }

    /// A stored row as a client gets it. The streams must have been flushed.
    pub(super) fn for_client(&self, stored: Item, frames: Frames) -> Item {
        let is_growing = self.stream(&stored.id).is_some();
        let item = self.current(stored);
        match frames {
            Frames::Whole => rendered(item),
            Frames::Slim => slim::row(item, is_growing),
        }
    }
}

/// An adapter's entry as the row that is stored at `seq`.
pub(super) fn placed(mut entry: Entry, seq: i64) -> Item {
    if let ItemBody::Tool(call) = &mut entry.body {
        cap(&mut call.output);
        cap(&mut call.summary);
        if let Some(diff) = &mut call.diff {
            cap(diff);
        }
        call.input
            .take_if(|input| slim::json_size(input) > MAX_TOOL_BYTES);
    }
    Item {
        id: entry.id,
        seq,
        at: entry.at.unwrap_or_else(now),
        parent: entry.parent,
        body: entry.body,
        blocks: Vec::new(),
        omitted: None,
    }
}

/// The id of the notice that stands where this message was, before it was gone back over.
pub fn gone_back_row(message: &ItemId) -> ItemId {
    ItemId(format!("{GONE_BACK_ROW}{message}"))
}

fn cap(text: &mut String) {
    let kept = text.floor_char_boundary(MAX_TOOL_BYTES);
    let left_out = text.len() - kept;
    if left_out > 0 {
        text.truncate(kept);
        *text += &format!("\n… {left_out} more bytes");
    }
}

/// The text of a reply of the session's own agent, once it is whole.
fn finished_reply(entry: &Entry) -> Option<&str> {
    match &entry.body {
        ItemBody::Assistant {
            text,
            streaming: false,
        } if entry.parent.is_none() => Some(text),
        _ => None,
    }
}

impl State {
    /// Adds a row, or replaces the one with its id.
    pub(super) fn put_row(&mut self, id: &SessionId, mut entry: Entry) -> Result<()> {
        let known = self.db.items(id).get(&entry.id)?;
        if known.is_none() {
            self.on_new_row(id, &entry)?;
        }
        let live = self.live(id)?;
        if let Some(reply) = finished_reply(&entry) {
            let words = reply.trim_start_matches(['#', '*', '`', '-', ' ', '\n']);
            live.record.session.last_message = excerpt(words, 120);
            live.record.session.last_sentence = last_sentence(reply);
        }
        let transcript = &mut live.transcript;
        let seq = match &known {
            Some(known) => {
                entry.at = Some(known.at);
                known.seq
            }
            None => {
                transcript.last += 1;
                transcript.last
            }
        };
        let item = placed(entry, seq);
        transcript.streams.retain(|stream| *stream.id() != item.id);
        transcript.streams.extend(StreamingRow::begin(&item));
        // Subscribers may have more of a streaming row than the store has.
        if known.as_ref() == Some(&item) && !item.is_streaming() {
            return Ok(());
        }
        self.commit(id, vec![item], Vec::new())
    }

    /// Stores changes under a new revision, and sends them.
    fn commit(&mut self, id: &SessionId, items: Vec<Item>, removed: Vec<ItemId>) -> Result<()> {
        let live = self.live(id)?;
        live.transcript.revision += 1;
        let revision = live.transcript.revision;
        if !removed.is_empty() {
            live.record.pruned_at = revision;
            let streams = &mut live.transcript.streams;
            streams.retain(|stream| !removed.contains(stream.id()));
            self.db.items(id).remove(&removed)?;
        }
        let stored = self.db.items(id).put(&items, revision);
        let transcript = &self.sessions[id].transcript;
        self.clients.publish(id, |frames| {
            let for_client = |item: &Item| transcript.for_client(item.clone(), frames);
            ServerMessage::Transcript(TranscriptUpdate {
                session_id: id.clone(),
                revision,
                items: items.iter().map(for_client).collect(),
                removed: removed.clone(),
                ..TranscriptUpdate::default()
            })
        });
        stored
    }

    /// Adds text to a streaming row, or begins one.
    pub(super) fn append(&mut self, id: &SessionId, row: ItemId, text: &str) -> Result<()> {
        let streams = &mut self.live(id)?.transcript.streams;
        let Some(stream) = streams.iter_mut().find(|stream| *stream.id() == row) else {
            // Text for a row that has been finished comes too late.
            if self.db.items(id).get(&row)?.is_some() {
                return Ok(());
            }
            let body = ItemBody::Assistant {
                text: text.into(),
                streaming: true,
            };
            return self.put_row(id, Entry::new(row, body));
        };
        let was_due = stream.has_unsent();
        stream.push(text);
        if !was_due {
            let id = id.clone();
            self.later(GATHER, move |state| state.flush(&id));
        }
        Ok(())
    }

    /// Sends the text that the streams have gathered.
    pub(super) fn flush(&mut self, id: &SessionId) {
        let Some(live) = self.sessions.get_mut(id) else {
            return;
        };
        for stream in &mut live.transcript.streams {
            stream.flush(id, live.transcript.revision, &mut self.clients);
        }
    }

    /// Stores the growing rows under a new revision, for a client that missed their growth.
    pub(super) fn store_streams(&mut self, id: &SessionId) -> Result<()> {
        let transcript = &mut self.live(id)?.transcript;
        let rows: Vec<_> = transcript.streams.iter().map(|it| it.row(true)).collect();
        if rows.is_empty() {
            return Ok(());
        }
        transcript.revision += 1;
        let revision = transcript.revision;
        self.db.items(id).put(&rows, revision)
    }

    /// Ends every streaming row with the text that it has.
    pub(super) fn finish_streams(&mut self, id: &SessionId) -> Result<()> {
        self.flush(id);
        let streams = &self.live(id)?.transcript.streams;
        let rows: Vec<_> = streams.iter().map(|stream| stream.row(false)).collect();
        for row in rows {
            self.put_row(id, Entry::new(row.id, row.body))?;
        }
        Ok(())
    }

    /// Gives a row another id, in the same place.
    pub(super) fn rename_row(&mut self, id: &SessionId, from: &ItemId, to: ItemId) -> Result<()> {
        self.flush(id);
        let Some(stored) = self.db.items(id).get(from)? else {
            return Ok(());
        };
        let item = self.live(id)?.transcript.current(stored);
        self.commit(id, vec![Item { id: to, ..item }], vec![from.clone()])
    }

    /// Removes rows by their ids.
    pub(super) fn remove_rows(&mut self, id: &SessionId, rows: Vec<ItemId>) -> Result<()> {
        self.commit(id, Vec::new(), rows)
    }

    /// Removes the conversation's rows from this one on.
    pub(super) fn truncate(&mut self, id: &SessionId, from: &ItemId) -> Result<()> {
        let Some(first) = self.db.items(id).get(from)? else {
            return Ok(());
        };
        self.remove_rows(id, self.db.items(id).spoken_from(first.seq)?)?;
        match first.body {
            ItemBody::User { .. } => {
                self.put_row(id, notice(gone_back_row(from), NoticeKind::Rewound, ""))
            }
            _ => Ok(()),
        }
    }
}
