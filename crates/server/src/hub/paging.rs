//! Transcripts page by page: what a subscriber has missed, and older rows from the store or the agent's own files.

use anyhow::{Context, Result};
use beckon_agents::{ConversationRef, Entry, HistoryPage};
use beckon_web::ws_types::{Item, ItemId, ServerMessage, SessionId, TranscriptUpdate};

use super::{ClientId, Hub, State, log, rows::placed};
use crate::slim::{Frames, json_size};

const PAGE_ROWS: usize = 50;
/// A client that has missed more rows than this gets the newest page instead.
const MAX_MISSED: usize = 200;
/// A slim page ends with the row that takes it past this.
const SLIM_PAGE_BYTES: usize = 64 << 10;

impl State {
    /// A session that starts by resuming gets its history page by page. One that moves there gets the last page.
    pub(super) fn set_history(
        &mut self,
        id: &SessionId,
        conversation: ConversationRef,
        page: HistoryPage,
    ) -> Result<()> {
        let transcript = &self.live(id)?.transcript;
        if transcript.last >= transcript.first {
            return self.catch_up(id, page.entries);
        }
        self.prepend(id, conversation, page)?;
        let slim = self.newest_page(id, Frames::Slim)?;
        let whole = self.newest_page(id, Frames::Whole)?;
        self.clients.publish(id, |frames| {
            ServerMessage::Transcript(match frames {
                Frames::Slim => slim.clone(),
                Frames::Whole => whole.clone(),
            })
        });
        Ok(())
    }

    /// Adds the rows of a page that come after the last one that the chat has. They began no turn here.
    fn catch_up(&mut self, id: &SessionId, entries: Vec<Entry>) -> Result<()> {
        let is_known = |entry: &Entry| matches!(self.db.items(id).get(&entry.id), Ok(Some(_)));
        let known = entries.iter().rposition(is_known).map_or(0, |it| it + 1);
        let transcript = &mut self.live(id)?.transcript;
        let mut items = Vec::new();
        for entry in entries.into_iter().skip(known) {
            transcript.last += 1;
            items.push(placed(entry, transcript.last));
        }
        if items.is_empty() {
            return Ok(());
        }
        self.commit(id, items, Vec::new())
    }

    fn prepend(
        &mut self,
        id: &SessionId,
        conversation: ConversationRef,
        page: HistoryPage,
    ) -> Result<()> {
        let mut entries = page.entries;
        entries.retain(|entry| matches!(self.db.items(id).get(&entry.id), Ok(None)));
        let live = self.live(id)?;
        live.record.older = page.older.map(|cursor| (conversation, cursor));
        live.transcript.first -= entries.len() as i64;
        let items: Vec<_> = entries
            .into_iter()
            .zip(live.transcript.first..)
            .map(|(entry, seq)| placed(entry, seq))
            .collect();
        self.db.items(id).put(&items, 0)
    }

    /// Stored rows as a client gets them. With slim frames, only as many as fill a page.
    fn for_client(
        &mut self,
        id: &SessionId,
        stored: Vec<Item>,
        frames: Frames,
    ) -> Result<Vec<Item>> {
        self.flush(id);
        let transcript = &self.live(id)?.transcript;
        let mut items = Vec::new();
        let mut bytes = 0;
        for item in stored {
            if bytes > SLIM_PAGE_BYTES {
                break;
            }
            let item = transcript.for_client(item, frames);
            if frames == Frames::Slim {
                bytes += json_size(&item);
            }
            items.push(item);
        }
        Ok(items)
    }

    fn page(&mut self, id: &SessionId, before: i64, frames: Frames) -> Result<TranscriptUpdate> {
        let mut stored = self.db.items(id).before(before, PAGE_ROWS + 1)?;
        let found = stored.len();
        stored.truncate(PAGE_ROWS);
        let mut items = self.for_client(id, stored, frames)?;
        items.reverse();
        let live = self.live(id)?;
        Ok(TranscriptUpdate {
            session_id: id.clone(),
            revision: live.transcript.revision,
            has_older: Some(found > items.len() || live.record.older.is_some()),
            items,
            ..Default::default()
        })
    }

    fn newest_page(&mut self, id: &SessionId, frames: Frames) -> Result<TranscriptUpdate> {
        Ok(TranscriptUpdate {
            reset: true,
            ..self.page(id, i64::MAX, frames)?
        })
    }

    /// What has changed since a revision, unless that is unknown or too much.
    fn missed(
        &mut self,
        id: &SessionId,
        seen: u64,
        frames: Frames,
    ) -> Result<Option<TranscriptUpdate>> {
        let live = self.live(id)?;
        let revision = live.transcript.revision;
        if seen == 0 || !(live.record.pruned_at..=revision).contains(&seen) {
            return Ok(None);
        }
        let stored = self.db.items(id).changed_since(seen, MAX_MISSED)?;
        let found = stored.len();
        if found == MAX_MISSED {
            return Ok(None);
        }
        let items = self.for_client(id, stored, frames)?;
        Ok((items.len() == found).then(|| TranscriptUpdate {
            session_id: id.clone(),
            revision,
            items,
            ..Default::default()
        }))
    }
}

impl Hub {
    /// Sends what has changed since `revision`, or the newest page, and from then on every change.
    pub fn subscribe(&self, client: ClientId, id: &SessionId, revision: Option<u64>) -> Result<()> {
        let mut state = self.0.lock();
        state.live(id)?;
        let frames = state.clients.frames_of(client);
        let is_stored = log(state.store_streams(id)).is_some();
        let missed = match revision {
            Some(seen) if is_stored => state.missed(id, seen, frames)?,
            _ => None,
        };
        let update = match missed {
            Some(update) => update,
            None => state.newest_page(id, frames)?,
        };
        state.clients.subscribe(client, id);
        state
            .clients
            .send(client, &ServerMessage::Transcript(update));
        Ok(())
    }

    /// One row as it now is, not rendered.
    pub fn row(&self, id: &SessionId, row: &ItemId) -> Result<Option<Item>> {
        let mut state = self.0.lock();
        let stored = state.db.items(id).get(row)?;
        let transcript = &state.live(id)?.transcript;
        Ok(stored.map(|stored| transcript.current(stored)))
    }

    /// Sends the page above `before`, reading the agent's own files when the store runs out.
    pub async fn load_older(&self, client: ClientId, id: &SessionId, before: i64) -> Result<()> {
        let (older, agent) = {
            let mut state = self.0.lock();
            let live = state.live(id)?;
            let runs_out = before.saturating_sub(live.transcript.first) < PAGE_ROWS as i64;
            (
                live.record.older.clone().filter(|_| runs_out),
                live.record.session.agent.clone(),
            )
        };
        if let Some((conversation, cursor)) = older.clone() {
            let read = move || {
                Ok((
                    beckon_agents::find(&agent)?.history(&conversation, &cursor)?,
                    conversation,
                ))
            };
            let read: Result<_> = tokio::task::spawn_blocking(read).await?;
            let mut state = self.0.lock();
            // Another tab may have read the same page meanwhile.
            if state.live(id)?.record.older == older {
                match log(read.context("cannot read the agent's history")) {
                    Some((page, conversation)) => state.prepend(id, conversation, page)?,
                    None => state.live(id)?.record.older = None,
                }
                log(state.db.clone().save_session(&state.live(id)?.record));
            }
        }
        let mut state = self.0.lock();
        let frames = state.clients.frames_of(client);
        let page = state.page(id, before, frames)?;
        state.clients.send(client, &ServerMessage::Transcript(page));
        Ok(())
    }
}
