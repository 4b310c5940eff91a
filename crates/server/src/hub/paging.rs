//! Transcripts page by page: what a subscriber has missed, and older rows from the store or the agent's own files.

use anyhow::{Context, Result};
use beckon_agents::{ConversationRef, Cursor, Entry, HistoryPage, notice};
use beckon_web::{
    state::text::excerpt,
    ws_types::{Item, ItemBody, ItemId, NoticeKind, ServerMessage, SessionId, TranscriptUpdate},
};

use super::{
    ClientId, Hub, State, log,
    rows::{gone_back_row, placed},
};
use crate::{
    slim::{Frames, json_size},
    store::Db,
};

const PAGE_ROWS: usize = 50;
/// A client that has missed more rows than this gets the newest page instead.
const MAX_MISSED: usize = 200;
/// A slim page ends with the row that takes it past this.
const SLIM_PAGE_BYTES: usize = 64 << 10;
/// How many rows of an agent's history are read in search of one that the chat has.
const MAX_CAUGHT_UP: usize = 2_000;

const GAP: &str = "The agent knows earlier messages that are not shown here.";
const BROUGHT_BACK: &str =
    "On resuming, the agent brought back what was dropped, from this message on:";

/// Reads the newest page of an agent's history. For a chat that has rows, it reads on until it
/// meets one of them, so that what was said outside Beckon leaves no hole. It needs no lock.
pub(super) fn read_history(
    db: &Db,
    id: &SessionId,
    mut read: impl FnMut(&Cursor) -> Result<HistoryPage>,
    cursor: &Cursor,
) -> Result<HistoryPage> {
    let newest = read(cursor)?;
    let (first, last, _) = db.items(id).bounds()?;
    if last < first {
        return Ok(newest);
    }
    let mut all = newest.clone();
    let mut unchecked = all.entries.len();
    while !all.entries[..unchecked]
        .iter()
        .any(|it| is_known(db, id, &it.id))
    {
        let older = all.older.as_ref();
        let Some(cursor) = older.filter(|_| all.entries.len() < MAX_CAUGHT_UP) else {
            return Ok(newest);
        };
        let mut page = read(cursor)?;
        unchecked = page.entries.len();
        page.entries.append(&mut all.entries);
        all = page;
    }
    Ok(all)
}

fn is_known(db: &Db, id: &SessionId, row: &ItemId) -> bool {
    matches!(db.items(id).get(row), Ok(Some(_)))
}

impl State {
    /// An empty chat gets its history page by page. Any other gets what it lacks at its end.
    pub(super) fn set_history(
        &mut self,
        id: &SessionId,
        conversation: ConversationRef,
        page: HistoryPage,
    ) -> Result<()> {
        let transcript = &self.live(id)?.transcript;
        if transcript.last >= transcript.first {
            return self.catch_up(id, page);
        }
        self.prepend(id, conversation, page)?;
        self.publish_newest_page(id)
    }

    /// Adds the rows that come after the last one that the chat has. They began no turn here.
    fn catch_up(&mut self, id: &SessionId, page: HistoryPage) -> Result<()> {
        let mut entries = page.entries;
        let brought_back = self.brought_back(id, &entries);
        match entries
            .iter()
            .rposition(|it| is_known(&self.db, id, &it.id))
        {
            Some(known) => drop(entries.drain(..=known)),
            None if page.older.is_some() => {
                let row = format!("gap:{}", uuid::Uuid::new_v4());
                entries.insert(0, notice(row, NoticeKind::Info, GAP));
            }
            None => {}
        }
        entries.extend(brought_back);
        if entries.is_empty() {
            return Ok(());
        }
        let transcript = &mut self.live(id)?.transcript;
        let mut items = Vec::new();
        for entry in entries {
            transcript.last += 1;
            items.push(placed(entry, transcript.last));
        }
        transcript.revision += 1;
        let revision = transcript.revision;
        self.db.items(id).put(&items, revision)?;
        self.publish_newest_page(id)
    }

    /// A notice for each message that was gone back over, and that the agent has in its history all the same.
    fn brought_back(&self, id: &SessionId, history: &[Entry]) -> Vec<Entry> {
        let has_row = |row: &ItemId| is_known(&self.db, id, row);
        let notice_of = |entry: &Entry| {
            let ItemBody::User { text, .. } = &entry.body else {
                return None;
            };
            let row = ItemId(format!("brought-back:{}", entry.id));
            let is_news = has_row(&gone_back_row(&entry.id)) && !has_row(&row);
            let words = format!("{BROUGHT_BACK} “{}”", excerpt(text, 80));
            is_news.then(|| notice(row, NoticeKind::Info, words))
        };
        history.iter().filter_map(notice_of).collect()
    }

    fn publish_newest_page(&mut self, id: &SessionId) -> Result<()> {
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
        let was_listed = state.sessions.contains_key(id);
        let session = state.live(id)?.record.session.clone();
        if !was_listed {
            let frame = ServerMessage::Session(Box::new(session));
            state.clients.broadcast(&frame);
        }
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

#[cfg(test)]
mod tests {
    use super::*;

    /// The ids that are read of a history of 5,000 rows, for a chat that has one row.
    fn read_for(held: &str) -> Vec<ItemId> {
        let server = crate::test_server::TestServer::new();
        let db = &server.app.db;
        let session = beckon_web::ws_types::Session {
            session_id: "s".into(),
            ..Default::default()
        };
        let id = session.session_id.clone();
        let row = |name: &str| notice(name, NoticeKind::Info, "");
        let adopted = server.app.hub.adopt(session).unwrap();
        adopted.events.send(beckon_agents::Event::Item(row(held)));
        let cursor = |end: u64| Cursor(end.into());
        let read = |end: &Cursor| {
            let end = end.0.as_u64().unwrap();
            let start = end - 50;
            Ok(HistoryPage {
                entries: (start..end).map(|it| row(&it.to_string())).collect(),
                older: (start > 0).then(|| cursor(start)),
            })
        };
        let page = read_history(db, &id, read, &cursor(5_000)).unwrap();
        page.entries.into_iter().map(|entry| entry.id).collect()
    }

    #[tokio::test]
    async fn history_is_read_back_to_the_chats_last_row_unless_that_is_too_far() {
        let ids = |start| Vec::from_iter((start..5_000).map(|it: u32| ItemId(it.to_string())));
        assert_eq!(read_for("4990"), ids(4_950));
        assert_eq!(read_for("4710"), ids(4_700));
        assert_eq!(read_for("10"), ids(4_950));
    }
}
