//! Transcripts: each row is stored with a place and a revision, and sent to whoever is subscribed.

use std::time::Duration;

use anyhow::Result;
use beckon_agents::{Entry, support::notice};
use beckon_web::{
    state::text::excerpt,
    ws_types::{
        Item, ItemBody, ItemDelta, ItemId, NoticeKind, ServerMessage, SessionId, TranscriptUpdate,
    },
};

use super::State;
use crate::{
    markdown::render_markdown,
    now,
    store::{Db, SessionRecord},
};

/// A tool's output, diff or input is cut to this in the chat. A prompt is never cut.
const MAX_TOOL_BYTES: usize = 32 << 10;
/// Streamed text is gathered for this long before it is sent.
const GATHER: Duration = Duration::from_millis(40);

pub struct Transcript {
    pub(super) first: i64,
    pub(super) last: i64,
    pub(super) revision: u64,
    /// Rows that are still growing. The store has them only as they began.
    streams: Vec<Stream>,
}

struct Stream {
    /// As subscribers have it.
    item: Item,
    unsent: String,
}

impl Transcript {
    pub fn load(db: &Db, record: &SessionRecord) -> Result<Self> {
        let (first, last, revision) = db.items(&record.session.session_id).bounds()?;
        Ok(Self {
            first,
            last,
            revision: revision.max(record.pruned_at),
            streams: Vec::new(),
        })
    }
}

pub(super) fn rendered(mut item: Item) -> Item {
    if let ItemBody::Assistant { text, .. } = &item.body {
        item.blocks = render_markdown(text);
    }
    item
}

pub(super) fn placed(
    Entry {
        id,
        at,
        parent,
        mut body,
    }: Entry,
    seq: i64,
) -> Item {
    if let ItemBody::Tool(call) = &mut body {
        for text in [&mut call.output, &mut call.summary]
            .into_iter()
            .chain(&mut call.diff)
            .filter(|it| it.len() > MAX_TOOL_BYTES)
        {
            let cut = text.len() - text.floor_char_boundary(MAX_TOOL_BYTES);
            text.truncate(text.len() - cut);
            *text += &format!("\n… {cut} more bytes");
        }
        call.input
            .take_if(|input| input.to_string().len() > MAX_TOOL_BYTES);
    }
    Item {
        id,
        seq,
        at: at.unwrap_or_else(now),
        parent,
        body,
        blocks: Vec::new(),
    }
}

impl State {
    pub(super) fn put_row(&mut self, id: &SessionId, entry: Entry) -> Result<()> {
        let known = self.db.items(id).get(&entry.id)?;
        if known.is_none() {
            self.on_new_row(id, &entry)?;
        }
        let live = self.live(id)?;
        if let (
            ItemBody::Assistant {
                text,
                streaming: false,
            },
            None,
        ) = (&entry.body, &entry.parent)
        {
            live.record.session.last_message = excerpt(
                text.trim_start_matches(['#', '*', '`', '-', ' ', '\n']),
                120,
            );
        }
        let transcript = &mut live.transcript;
        transcript.last += i64::from(known.is_none());
        let seq = known.as_ref().map_or(transcript.last, |known| known.seq);
        let item = placed(
            Entry {
                at: known.as_ref().map(|known| known.at).or(entry.at),
                ..entry
            },
            seq,
        );
        transcript
            .streams
            .retain(|stream| stream.item.id != item.id);
        if matches!(
            item.body,
            ItemBody::Assistant {
                streaming: true,
                ..
            }
        ) {
            transcript.streams.push(Stream {
                item: rendered(item.clone()),
                unsent: String::new(),
            });
        }
        if known.as_ref() == Some(&item) {
            Ok(())
        } else {
            self.commit(id, vec![item], Vec::new())
        }
    }

    pub(super) fn commit(
        &mut self,
        id: &SessionId,
        items: Vec<Item>,
        removed: Vec<ItemId>,
    ) -> Result<()> {
        let live = self.live(id)?;
        live.transcript.revision += 1;
        let revision = live.transcript.revision;
        if !removed.is_empty() {
            live.record.pruned_at = revision;
            live.transcript
                .streams
                .retain(|stream| !removed.contains(&stream.item.id));
            self.db.items(id).remove(&removed)?;
        }
        let stored = self.db.items(id).put(&items, revision);
        self.clients.publish(id, || {
            let items = items.into_iter().map(rendered).collect();
            ServerMessage::Transcript(TranscriptUpdate {
                session_id: id.clone(),
                revision,
                items,
                removed,
                ..Default::default()
            })
        });
        stored
    }

    pub(super) fn append(&mut self, id: &SessionId, row: ItemId, text: &str) -> Result<()> {
        let Some(stream) = self
            .live(id)?
            .transcript
            .streams
            .iter_mut()
            .find(|stream| stream.item.id == row)
        else {
            // Text for a row that has been finished comes too late.
            if self.db.items(id).get(&row)?.is_some() {
                return Ok(());
            }
            return self.put_row(
                id,
                Entry::new(
                    row,
                    ItemBody::Assistant {
                        text: text.into(),
                        streaming: true,
                    },
                ),
            );
        };
        let was_due = !stream.unsent.is_empty();
        stream.unsent.push_str(text);
        if !was_due {
            let id = id.clone();
            self.later(GATHER, move |state| state.flush(&id));
        }
        Ok(())
    }

    fn flush(&mut self, id: &SessionId) {
        let streams = self
            .sessions
            .get_mut(id)
            .into_iter()
            .flat_map(|live| &mut live.transcript.streams);
        for Stream { item, unsent } in streams.filter(|stream| !stream.unsent.is_empty()) {
            let (ItemBody::Assistant { text: whole, .. }, text) =
                (&mut item.body, std::mem::take(unsent))
            else {
                continue;
            };
            whole.push_str(&text);
            let before = std::mem::take(&mut item.blocks);
            self.clients.publish(id, || {
                item.blocks = render_markdown(whole);
                let keep_blocks = before
                    .iter()
                    .zip(&item.blocks)
                    .take_while(|(old, new)| old == new)
                    .count();
                let (session_id, item_id, blocks) = (
                    id.clone(),
                    item.id.clone(),
                    item.blocks[keep_blocks..].to_vec(),
                );
                ServerMessage::ItemDelta(ItemDelta {
                    session_id,
                    item_id,
                    text,
                    keep_blocks,
                    blocks,
                })
            });
        }
    }

    /// The growing rows as they now are.
    pub(super) fn streamed(&mut self, id: &SessionId) -> Result<Vec<Item>> {
        self.flush(id);
        Ok(self
            .live(id)?
            .transcript
            .streams
            .iter()
            .map(|stream| Item {
                blocks: Vec::new(),
                ..stream.item.clone()
            })
            .collect())
    }

    pub(super) fn finish_streams(&mut self, id: &SessionId) -> Result<()> {
        for Item { id: row, body, .. } in self.streamed(id)? {
            if let ItemBody::Assistant { text, .. } = body {
                self.put_row(
                    id,
                    Entry::new(
                        row,
                        ItemBody::Assistant {
                            text,
                            streaming: false,
                        },
                    ),
                )?;
            }
        }
        Ok(())
    }

    pub(super) fn rename_row(&mut self, id: &SessionId, from: &ItemId, to: ItemId) -> Result<()> {
        let streamed = self.streamed(id)?.into_iter().find(|item| item.id == *from);
        let Some(item) = streamed.or(self.db.items(id).get(from)?) else {
            return Ok(());
        };
        self.commit(id, vec![Item { id: to, ..item }], vec![from.clone()])
    }

    pub(super) fn remove_rows(&mut self, id: &SessionId, rows: Vec<ItemId>) -> Result<()> {
        self.commit(id, Vec::new(), rows)
    }

    pub(super) fn truncate(&mut self, id: &SessionId, from: &ItemId) -> Result<()> {
        let Some(first) = self.db.items(id).get(from)? else {
            return Ok(());
        };
        self.remove_rows(id, self.db.items(id).spoken_from(first.seq)?)?;
        match first.body {
            ItemBody::User { .. } => self.put_row(
                id,
                notice(format!("rewound:{from}"), NoticeKind::Rewound, ""),
            ),
            _ => Ok(()),
        }
    }
}
