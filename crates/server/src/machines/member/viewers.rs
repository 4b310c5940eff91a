//! The home's clients that read a machine's chats.
//!
//! Each has a connection of its own on the machine, so paging and resuming work as they do there. The home remembers
//! how far each has read, and subscribes again for it on every new link. It renders each row itself.

use std::{collections::HashMap, sync::Arc};

use anyhow::{Result, ensure};
use beckon_link::frames::{Ask, Asker, FromHome, Viewer};
use beckon_web::ws_types::{
    ClientMessage, Item, ItemId, ServerMessage, SessionId, TranscriptUpdate, signature::FRAME,
};

use super::{Member, NoReply};
use crate::{
    hub::{ClientId, StreamingRow},
    markdown::rendered,
    slim::{self, Frames},
};

/// The most that the streaming rows of one chat may hold.
const MAX_STREAMED_BYTES: usize = 32 << 20;

/// One machine's readers.
pub type Viewers = HashMap<ClientId, ChatReader>;

/// One client.
pub struct ChatReader {
    asker: Asker,
    frames: Frames,
    chats: HashMap<SessionId, ChatPosition>,
}

/// How far a client has read one chat.
#[derive(Default)]
struct ChatPosition {
    revision: Option<u64>,
    /// It waits for the page above this row.
    wants_before: Option<i64>,
    streams: HashMap<ItemId, StreamingRow>,
}

impl ChatPosition {
    /// Takes rows that have no blocks, and gives them rendered.
    fn render(&mut self, mut update: TranscriptUpdate, frames: Frames) -> TranscriptUpdate {
        if update.reset {
            self.streams.clear();
        }
        if update.has_older.is_some() {
            self.wants_before = None;
        }
        // An older page says nothing of the changes since the last revision.
        if update.reset || update.has_older.is_none() {
            self.revision = Some(update.revision);
        }
        for id in &update.removed {
            self.streams.remove(id);
        }
        update.items = update
            .items
            .into_iter()
            .map(|row| self.render_row(row, frames))
            .collect();
        update
    }

    fn render_row(&mut self, row: Item, frames: Frames) -> Item {
        match StreamingRow::begin(&row) {
            Some(stream) => self.streams.insert(row.id.clone(), stream),
            None => self.streams.remove(&row.id),
        };
        if frames == Frames::Slim && row.is_streaming() {
            let omitted = row.omitted;
            let mut row = slim::row(row, true);
            row.omitted = omitted.or(row.omitted);
            return row;
        }
        rendered(row)
    }
}

impl Member {
    /// Begins to send a client the rows of a session.
    pub fn subscribe(
        self: &Arc<Self>,
        client: ClientId,
        asker: Asker,
        session_id: SessionId,
        revision: Option<u64>,
    ) {
        let Some((frames, departure)) = self.hub.follow_mirrored(client, &session_id) else {
            return;
        };
        let mut viewers = self.viewers.lock();
        let reader = viewers.entry(client).or_insert_with(|| {
            let member = self.clone();
            tokio::spawn(async move {
                departure.cancelled().await;
                member.viewers.lock().remove(&client);
                member.tell(&FromHome::ViewerLeft { viewer: client.0 });
            });
            ChatReader {
                asker,
                frames,
                chats: HashMap::new(),
            }
        });
        reader.chats.entry(session_id.clone()).or_default().revision = revision;
        self.send_for(
            client,
            reader,
            &ClientMessage::Subscribe {
                session_id,
                revision,
            },
        );
    }

    /// Stops that.
    pub fn unsubscribe(self: &Arc<Self>, client: ClientId, session_id: &SessionId) {
        self.hub.unsubscribe(client, session_id);
        if let Some(reader) = self.viewers.lock().get_mut(&client) {
            reader.chats.remove(session_id);
            let session_id = session_id.clone();
            self.send_for(client, reader, &ClientMessage::Unsubscribe { session_id });
        }
    }

    /// Asks for the page above a row.
    pub fn load_older(self: &Arc<Self>, client: ClientId, session_id: &SessionId, before: i64) {
        if let Some(reader) = self.viewers.lock().get_mut(&client)
            && let Some(chat) = reader.chats.get_mut(session_id)
        {
            chat.wants_before = Some(before);
            let session_id = session_id.clone();
            self.send_for(
                client,
                reader,
                &ClientMessage::LoadOlder { session_id, before },
            );
        }
    }

    /// Asks a new link for all that its readers were waiting for.
    pub fn resume_viewers(self: &Arc<Self>) {
        for (client, reader) in self.viewers.lock().iter() {
            for (session_id, chat) in &reader.chats {
                let subscribe = ClientMessage::Subscribe {
                    session_id: session_id.clone(),
                    revision: chat.revision,
                };
                self.send_for(*client, reader, &subscribe);
                if let Some(before) = chat.wants_before {
                    let session_id = session_id.clone();
                    self.send_for(
                        *client,
                        reader,
                        &ClientMessage::LoadOlder { session_id, before },
                    );
                }
            }
        }
    }

    /// Only a refusal is news for the client: without a link, the frame goes on the next.
    fn send_for(self: &Arc<Self>, client: ClientId, reader: &ChatReader, frame: &ClientMessage) {
        let asking = self.ask(Ask {
            asker: reader.asker.clone(),
            name: FRAME.into(),
            body: serde_json::to_string(frame).expect("wire types serialise"),
            signature: None,
            viewer: Some(Viewer {
                number: client.0,
                is_slim: reader.frames == Frames::Slim,
            }),
        });
        let hub = self.hub.clone();
        tokio::spawn(async move {
            if let Err(NoReply::Refused(failure)) = asking.await {
                let message = failure.to_string();
                hub.tell(client, &ServerMessage::Error { message });
            }
        });
    }

    /// Passes rows to a client, if it has asked this machine for them.
    pub fn pass_rows(&self, viewer: u64, frame: ServerMessage) -> Result<()> {
        let client = ClientId(viewer);
        let frame = match frame {
            ServerMessage::Transcript(update) => self.adopt_page(client, update)?,
            ServerMessage::ItemDelta(it) => {
                self.grow(client, it.session_id, &it.item_id, &it.text)?
            }
            ServerMessage::ItemGrowth(it) => {
                self.grow(client, it.session_id, &it.item_id, &it.text)?
            }
            _ => None,
        };
        if let Some(frame) = frame {
            self.hub.tell(client, &frame);
        }
        Ok(())
    }

    fn with_chat<T>(
        &self,
        client: ClientId,
        id: &SessionId,
        change: impl FnOnce(&mut ChatPosition, Frames) -> T,
    ) -> Option<T> {
        let mut viewers = self.viewers.lock();
        let reader = viewers.get_mut(&client)?;
        Some(change(reader.chats.get_mut(id)?, reader.frames))
    }

    fn adopt_page(
        &self,
        client: ClientId,
        mut update: TranscriptUpdate,
    ) -> Result<Option<ServerMessage>> {
        let id = self.session_id(update.session_id)?;
        update.session_id = id.clone();
        update.items = update
            .items
            .into_iter()
            .map(|row| self.adopt_row(row))
            .collect::<Result<_>>()?;
        let render = |chat: &mut ChatPosition, frames| {
            ServerMessage::Transcript(chat.render(update, frames))
        };
        Ok(self.with_chat(client, &id, render))
    }

    fn grow(
        &self,
        client: ClientId,
        id: SessionId,
        row: &ItemId,
        text: &str,
    ) -> Result<Option<ServerMessage>> {
        let id = self.session_id(id)?;
        let grow = |chat: &mut ChatPosition, frames| {
            let held: usize = chat.streams.values().map(StreamingRow::bytes).sum();
            ensure!(
                held + text.len() <= MAX_STREAMED_BYTES,
                "a reply is too long to follow"
            );
            let revision = chat.revision.unwrap_or_default();
            Ok(chat
                .streams
                .get_mut(row)
                .map(|it| it.grow(text, &id, revision, frames)))
        };
        self.with_chat(client, &id, grow).unwrap_or(Ok(None))
    }
}
