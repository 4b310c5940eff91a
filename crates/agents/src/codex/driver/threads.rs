//! Keeps up with the app-server: which thread is on the screen, and what it said while Beckon was away.

use std::{path::Path, time::Duration};

use anyhow::Result;
use beckon_web::ws_types::NoticeKind;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{CodexDriver, Memo};
use crate::{
    ConversationRef, Cursor, Event, Resolution,
    support::{Json, files, notice},
};

/// A new thread cannot be joined until its first message is on disk, and nothing announces that.
const REJOIN: Duration = Duration::from_millis(50);
/// How many items are fetched to fill a gap.
const BACKFILL: usize = 100;

impl CodexDriver {
    pub(super) async fn catch_up(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.listed, true) {
            let loaded = self.rpc.call("thread/loaded/list", json!({})).await?;
            self.wanted = loaded["data"]
                .list()
                .iter()
                .map(|id| id.text().to_owned())
                .collect();
            // Ids sort by age, and the newest is the one on the screen.
            self.wanted.sort();
            self.wanted.retain(|id| *id >= self.memo.thread);
        }
        self.alarm = None;
        self.read_messages().await?;
        for id in std::mem::take(&mut self.wanted) {
            self.join(id).await?;
        }
        self.read_messages().await?;
        if self.rpc.is_lost() {
            self.report
                .send_all(self.thread.settle(|_| true, Resolution::WITHDRAWN));
        }
        self.report.memo(&self.memo);
        Ok(())
    }

    async fn read_messages(&mut self) -> Result<()> {
        while let Some(message) = self.rpc.next() {
            let params = &message["params"];
            let id = params["threadId"]
                .as_str()
                .unwrap_or(params["thread"]["id"].text());
            match message["method"].text() {
                "thread/started" => self.want(id),
                "thread/status/changed" if params["status"]["type"] == "notLoaded" => {}
                "thread/status/changed" if !self.joined.contains(id) => self.want(id),
                // Someone has gone back to an earlier conversation with `/resume`.
                "turn/started" if id != self.thread.id => self.want(id),
                "thread/settings/updated" if id == self.thread.id => {
                    self.settings = params["threadSettings"].clone()
                }
                "thread/reverted" if id == self.thread.id => self.drop_reverted().await?,
                _ => {}
            }
            let events = self.thread.read(message);
            self.tell(events);
        }
        Ok(())
    }

    fn want(&mut self, id: &str) {
        self.wanted.retain(|wanted| wanted != id);
        self.wanted.push(id.to_owned());
        self.alarm = Some(Instant::now());
    }

    fn tell(&mut self, events: Vec<Event>) {
        for event in events {
            if let Event::Item(row) = &event
                && matches!(row.body, beckon_web::ws_types::ItemBody::User { .. })
                && !self.memo.messages.contains(&row.id)
            {
                self.memo
                    .messages
                    .drain(..self.memo.messages.len().saturating_sub(BACKFILL));
                self.memo.messages.push(row.id.clone());
            }
            self.report.send(event);
        }
    }

    pub(super) async fn join(&mut self, id: String) -> Result<()> {
        // A thread that only names the conversation is gone again at once.
        let Ok(mut about) = self.rpc.call("thread/read", json!({"threadId": id})).await else {
            return Ok(());
        };
        let about = about["thread"].take();
        if about["ephemeral"] == true {
            return Ok(());
        }
        let (is_main, active) = (
            about["parentThreadId"].is_null(),
            about["status"]["type"] == "active",
        );
        let moved = is_main && id != self.thread.id;
        let resumed = moved && !about["preview"].text().is_empty() && !active;
        if moved {
            self.switch(&about, resumed);
        }
        if is_main {
            self.thread.active = active;
        }
        match self
            .rpc
            .call(
                "thread/resume",
                json!({"threadId": id, "excludeTurns": true}),
            )
            .await
        {
            Ok(settings) => {
                self.joined.insert(id);
                if is_main {
                    self.thread.active = settings["thread"]["status"]["type"] == "active";
                    self.settings = settings;
                    if resumed {
                        self.note_history().await?
                    } else {
                        self.backfill().await?
                    }
                }
            }
            Err(_) if active => {
                self.wanted.push(id);
                self.alarm = Some(Instant::now() + REJOIN);
            }
            Err(_) => {}
        }
        Ok(())
    }

    fn switch(&mut self, about: &Value, resumed: bool) {
        let id = about["id"].text();
        if !self.thread.id.is_empty() {
            self.report.send(Event::Item(notice(
                format!("moved:{id}"),
                NoticeKind::Cleared,
                "",
            )));
        }
        (self.thread.id, self.thread.turn) = (id.into(), None);
        self.memo = Memo {
            thread: id.into(),
            ..Memo::default()
        };
        let file = Path::new(about["path"].text());
        let conversation = ConversationRef {
            id: id.into(),
            file: Some(file.into()),
        };
        self.report.send(Event::Conversation(conversation.clone()));
        self.report.send_all(resumed.then(|| Event::Older {
            conversation,
            cursor: Cursor(files::size(file).into()),
        }));
    }

    /// Newest first.
    async fn newest_items(&mut self) -> Result<Vec<Value>> {
        let query = json!({"threadId": self.thread.id, "limit": BACKFILL, "sortDirection": "desc"});
        Ok(self.rpc.call("thread/items/list", query).await?["data"]
            .list()
            .to_vec())
    }

    fn place_of(&self, entry: &Value) -> Option<usize> {
        self.memo
            .messages
            .iter()
            .position(|message| entry["item"]["id"] == *message.0)
    }

    /// A resumed conversation's rows come from its file. Reported again, the older ones would land below the rest.
    async fn note_history(&mut self) -> Result<()> {
        let entries = self.newest_items().await?;
        let messages = entries
            .iter()
            .rev()
            .filter(|entry| entry["item"]["type"] == "userMessage");
        self.memo.messages = messages
            .map(|entry| entry["item"]["id"].text().into())
            .collect();
        Ok(())
    }

    async fn drop_reverted(&mut self) -> Result<()> {
        let kept = self
            .newest_items()
            .await?
            .iter()
            .find_map(|entry| self.place_of(entry))
            .map_or(0, |place| place + 1);
        self.report.send_all(
            self.memo
                .messages
                .drain(kept..)
                .next()
                .map(|from| Event::Truncate { from }),
        );
        Ok(())
    }

    /// Reports the items that came while this client was not listening.
    async fn backfill(&mut self) -> Result<()> {
        let (id, entries) = (self.thread.id.clone(), self.newest_items().await?);
        let newer = entries
            .iter()
            .position(|entry| self.place_of(entry).is_some())
            .map_or(entries.len(), |place| place + 1);
        for entry in entries[..newer].iter().rev() {
            let events =
                self.thread
                    .item(&id, &entry["item"], entry["item"]["status"] != "inProgress");
            self.tell(events);
        }
        if self.thread.active {
            self.thread.turn = entries
                .first()
                .map(|entry| entry["turnId"].text().to_owned());
        }
        Ok(())
    }
}
