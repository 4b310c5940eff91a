//! The rows that no notification brings: those from before a thread was joined, and those that a rewind took away.

use anyhow::Result;
use beckon_web::ws_types::ItemBody;
use serde_json::json;

use super::{AppServerAdapter, rpc::unless_refused, threads::conversation};
use crate::{
    Cursor, Event,
    codex::{
        messages::{CallStatus, ListedItem, Page, Thread, Turn},
        rollout,
    },
};

/// How many items are fetched to fill a gap.
const BACKFILL: usize = 100;

impl AppServerAdapter {
    pub(super) fn report_rows(&mut self, events: Vec<Event>) {
        let messages = &mut self.memo.messages;
        for event in events {
            if let Event::Item(row) = &event
                && matches!(row.body, ItemBody::User { .. })
                && !messages.contains(&row.id)
            {
                messages.drain(..messages.len().saturating_sub(BACKFILL));
                messages.push(row.id.clone());
            }
            self.report.send(event);
        }
    }

    /// Oldest first. Codex lists none for a conversation in its older format.
    async fn newest_items(&mut self) -> Result<Vec<ListedItem>> {
        let params =
            json!({"threadId": self.chat.thread_id, "limit": BACKFILL, "sortDirection": "desc"});
        let page: Option<Page<ListedItem>> =
            unless_refused(self.rpc.call("thread/items/list", params).await)?;
        let mut items = page.map(|page| page.data).unwrap_or_default();
        items.reverse();
        Ok(items)
    }

    /// Reports the items that came while this client was not listening. What a conversation held before the terminal
    /// UI opened it is read from its file when someone scrolls up.
    pub(super) async fn read_history(&mut self, thread: &Thread, has_moved: bool) -> Result<()> {
        let mut items = self.newest_items().await?;
        let running = self.chat.turn_id.clone();
        if has_moved && !thread.preview.is_empty() {
            let earlier = items.extract_if(.., |it| Some(&it.turn_id) != running.as_ref());
            self.memo.messages = earlier
                .filter(|it| it.item.is_user_message())
                .map(|it| it.item.id.into())
                .collect();
            let has_earlier = running.is_none() || !self.memo.messages.is_empty();
            if has_earlier && let Some(file) = &thread.path {
                let end = rollout::start_of_turn(file, running.as_deref());
                self.report.send(Event::Older {
                    conversation: conversation(thread),
                    cursor: Cursor(end.into()),
                });
            }
        }
        let last_known = items.iter().rposition(|it| self.place_of(it).is_some());
        for listed in &items[last_known.unwrap_or(0)..] {
            let finished = listed.item.status() != Some(CallStatus::InProgress);
            let events = self.chat.item(&thread.id, &listed.item, finished);
            self.report_rows(events);
        }
        if self.chat.is_active && self.chat.turn_id.is_none() {
            self.chat.turn_id = items.pop().map(|listed| listed.turn_id);
        }
        Ok(())
    }

    /// Takes in the calls of a turn, among them the edit that a repeated request is about.
    pub(super) fn read_running_turn(&mut self, thread_id: &str, turn: &Turn) {
        for item in &turn.items {
            if let Some(status) = item.status() {
                let finished = status != CallStatus::InProgress;
                let events = self.chat.item(thread_id, item, finished);
                self.report_rows(events);
            }
        }
    }

    fn place_of(&self, listed: &ListedItem) -> Option<usize> {
        let mut messages = self.memo.messages.iter();
        messages.position(|message| message.0 == listed.item.id)
    }

    pub(super) async fn drop_reverted(&mut self) -> Result<()> {
        let items = self.newest_items().await?;
        let last_kept = items.iter().rev().find_map(|it| self.place_of(it));
        let kept = last_kept.map_or(0, |place| place + 1);
        if let Some(from) = self.memo.messages.drain(kept..).next() {
            self.report.send(Event::Truncate { from });
        }
        Ok(())
    }
}
