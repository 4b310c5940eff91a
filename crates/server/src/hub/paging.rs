//! Transcripts page by page: what a subscriber has missed, and older rows from the store or the agent's own files.

use anyhow::{Context, Result};
use beckon_agents::{ConversationRef, Entry, HistoryPage};
use beckon_web::ws_types::{ServerMessage, SessionId, TranscriptUpdate};

use super::{
    ClientId, Hub, State, log,
    rows::{placed, rendered},
};

const PAGE_ROWS: usize = 50;
/// A client that has missed more rows than this gets the newest page instead.
const MAX_MISSED: usize = 200;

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
        let newest = ServerMessage::Transcript(TranscriptUpdate {
            reset: true,
            ..self.page(id, i64::MAX)?
        });
        self.clients.publish(id, || newest);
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

    fn page(&mut self, id: &SessionId, before: i64) -> Result<TranscriptUpdate> {
        let mut items = self.db.items(id).before(before, PAGE_ROWS + 1)?;
        let live = self.live(id)?;
        let has_older = Some(items.len() > PAGE_ROWS || live.record.older.is_some());
        items.truncate(PAGE_ROWS);
        let items = items.into_iter().rev().map(rendered).collect();
        Ok(TranscriptUpdate {
            session_id: id.clone(),
            revision: live.transcript.revision,
            items,
            has_older,
            ..Default::default()
        })
    }
}

impl Hub {
    /// Sends what has changed since `revision`, or the newest page, and from then on every change.
    pub fn subscribe(&self, client: ClientId, id: &SessionId, revision: Option<u64>) -> Result<()> {
        let mut state = self.0.lock();
        let streamed = state.streamed(id)?;
        if !streamed.is_empty() {
            log(state.commit(id, streamed, Vec::new()));
        }
        let live = state.live(id)?;
        let (current, pruned_at) = (live.transcript.revision, live.record.pruned_at);
        let missed = revision.filter(|seen| (pruned_at..=current).contains(seen));
        let missed = missed
            .map(|seen| state.db.items(id).changed_since(seen, MAX_MISSED))
            .transpose()?;
        let update = match missed.filter(|items| items.len() < MAX_MISSED && revision != Some(0)) {
            Some(items) => {
                let items = items.into_iter().map(rendered).collect();
                TranscriptUpdate {
                    session_id: id.clone(),
                    revision: current,
                    items,
                    ..Default::default()
                }
            }
            None => TranscriptUpdate {
                reset: true,
                ..state.page(id, i64::MAX)?
            },
        };
        state.clients.subscribe(client, id);
        state
            .clients
            .send(client, &ServerMessage::Transcript(update));
        Ok(())
    }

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
        let page = state.page(id, before)?;
        state.clients.send(client, &ServerMessage::Transcript(page));
        Ok(())
    }
}
