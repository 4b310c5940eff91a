//! The rows of the sessions that a client is looking at.

use std::{collections::BTreeMap, sync::Arc};

use super::{Change, Link, Update, View};
use crate::ws_types::{
    ClientMessage, Item, ItemBody, ItemDelta, ItemId, SessionId, TranscriptUpdate, slim::ItemGrowth,
};

/// The newest rows of one session, and as many older pages as were asked for.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transcript {
    session_id: SessionId,
    watchers: u32,
    rows: Vec<Arc<Item>>,
    /// Each row's `seq`, so that finding one far up a long chat needs no search through it.
    seqs: BTreeMap<ItemId, i64>,
    revision: Option<u64>,
    has_older: bool,
    loading_older: bool,
}

impl Transcript {
    /// In order of `seq`.
    pub fn rows(&self) -> &[Arc<Item>] {
        &self.rows
    }

    pub fn row(&self, id: &ItemId) -> Option<&Arc<Item>> {
        self.position(id).map(|place| &self.rows[place])
    }

    /// Whether the first page has arrived.
    pub fn is_loaded(&self) -> bool {
        self.revision.is_some()
    }

    pub fn has_older(&self) -> bool {
        self.has_older
    }

    fn position(&self, id: &ItemId) -> Option<usize> {
        let seq = *self.seqs.get(id)?;
        let end = self.rows.partition_point(|row| row.seq <= seq);
        self.rows[..end].iter().rposition(|row| row.id == *id)
    }

    pub(super) fn subscription(&self) -> ClientMessage {
        ClientMessage::Subscribe {
            session_id: self.session_id.clone(),
            revision: self.revision,
        }
    }

    pub(super) fn abandon_paging(&mut self) {
        self.loading_older = false;
    }

    /// The row's id and `seq` must stay as they are.
    pub(super) fn row_mut(&mut self, id: &ItemId) -> Option<&mut Arc<Item>> {
        self.position(id).map(|place| &mut self.rows[place])
    }

    pub(super) fn apply(&mut self, mut page: TranscriptUpdate) -> Update {
        // Left over from an earlier subscription: taking its revision would skip the first page on
        // resuming.
        if !self.is_loaded() && !page.reset {
            return Update::default();
        }
        for item in &mut page.items {
            self.keep_followed_text(item);
        }
        let is_page = page.reset || page.has_older.is_some();
        // Without this floor, a change to a row far above would leave a hole that paging never fills.
        let floor = match self.rows.first() {
            Some(row) if self.has_older && !is_page => row.seq,
            _ => i64::MIN,
        };
        if page.reset {
            self.rows.clear();
            self.seqs.clear();
        }
        if !page.removed.is_empty() {
            for id in &page.removed {
                self.seqs.remove(id);
            }
            self.rows.retain(|row| self.seqs.contains_key(&row.id));
        }
        let mut update = Update::default();
        let mut reshaped = is_page || !page.removed.is_empty();
        for item in page.items {
            let old = self.take(&item.id);
            if old.is_none() && item.seq < floor {
                continue;
            }
            reshaped |= old.is_none_or(|old| old.seq != item.seq || old.parent != item.parent);
            let change = Change::Row(self.session_id.clone(), item.id.clone());
            update.changes.push(change);
            let place = self.rows.partition_point(|row| row.seq <= item.seq);
            self.seqs.insert(item.id.clone(), item.seq);
            self.rows.insert(place, Arc::new(item));
        }
        self.revision = if page.reset {
            Some(page.revision)
        } else {
            self.revision.max(Some(page.revision))
        };
        if let Some(has_older) = page.has_older {
            self.has_older = has_older;
            self.loading_older = false;
        }
        if reshaped {
            update.changes.push(Change::Rows(self.session_id.clone()));
        }
        update
    }

    fn take(&mut self, id: &ItemId) -> Option<Arc<Item>> {
        let place = self.position(id)?;
        self.seqs.remove(id);
        Some(self.rows.remove(place))
    }

    /// A long reply comes cut when it finishes. What was read of it stays until it is fetched.
    fn keep_followed_text(&self, item: &mut Item) {
        if item.omitted.is_some()
            && let ItemBody::Assistant {
                text,
                streaming: false,
            } = &mut item.body
            && let Ok(place) = self.rows.binary_search_by_key(&item.seq, |row| row.seq)
            && let ItemBody::Assistant { text: held, .. } = &self.rows[place].body
            && held.len() > text.len()
        {
            text.clone_from(held);
            item.blocks.clone_from(&self.rows[place].blocks);
        }
    }

    pub(super) fn grow(&mut self, growth: ItemGrowth) -> Update {
        let id = growth.item_id.clone();
        let Some(row) = self.row_mut(&id).filter(|row| row.is_streaming()) else {
            return Update::default();
        };
        let row = Arc::make_mut(row);
        if let ItemBody::Assistant { text, .. } = &mut row.body {
            text.push_str(&growth.text);
        }
        let count_before = row.blocks.len();
        let first = growth.apply(&mut row.blocks);
        let changed = first..count_before.max(row.blocks.len());
        Update::of(Change::Blocks(self.session_id.clone(), id, changed))
    }

    pub(super) fn extend(&mut self, delta: ItemDelta) -> Update {
        let Some(place) = self.position(&delta.item_id) else {
            return Update::default();
        };
        let row = Arc::make_mut(&mut self.rows[place]);
        if let ItemBody::Assistant { text, .. } | ItemBody::Thinking { text } = &mut row.body {
            text.push_str(&delta.text);
        }
        row.blocks.truncate(delta.keep_blocks);
        row.blocks.extend(delta.blocks);
        Update::of(Change::Row(delta.session_id, delta.item_id))
    }
}

impl View {
    pub fn transcript(&self, id: &SessionId) -> Option<&Transcript> {
        self.transcripts
            .iter()
            .find(|transcript| transcript.session_id == *id)
    }

    pub(super) fn transcript_mut(&mut self, id: &SessionId) -> Option<&mut Transcript> {
        self.transcripts
            .iter_mut()
            .find(|transcript| transcript.session_id == *id)
    }

    /// Follows a session's transcript, across reconnections, until each call has had its [`View::unsubscribe`].
    pub fn subscribe(&mut self, id: &SessionId) -> Update {
        if let Some(transcript) = self.transcript_mut(id) {
            transcript.watchers += 1;
            return Update::default();
        }
        let transcript = Transcript {
            session_id: id.clone(),
            watchers: 1,
            ..Transcript::default()
        };
        let update = self.send_now(transcript.subscription());
        self.transcripts.push(transcript);
        update
    }

    pub fn unsubscribe(&mut self, id: &SessionId) -> Update {
        let Some(transcript) = self.transcript_mut(id) else {
            return Update::default();
        };
        transcript.watchers -= 1;
        if transcript.watchers > 0 {
            return Update::default();
        }
        self.transcripts
            .retain(|transcript| transcript.watchers > 0);
        self.send_now(ClientMessage::Unsubscribe {
            session_id: id.clone(),
        })
        .and(Update::of(Change::Rows(id.clone())))
    }

    /// Asks for the page above, unless there is none or it is on its way.
    pub fn load_older(&mut self, id: &SessionId) -> Update {
        let online = self.link == Link::Online;
        let Some(transcript) = self
            .transcript_mut(id)
            .filter(|it| online && it.has_older && !it.loading_older)
        else {
            return Update::default();
        };
        transcript.loading_older = true;
        let before = transcript.rows.first().map_or(i64::MAX, |row| row.seq);
        self.send_now(ClientMessage::LoadOlder {
            session_id: id.clone(),
            before,
        })
    }
}
