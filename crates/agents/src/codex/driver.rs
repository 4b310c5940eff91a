//! One Codex session, as the app-server's second client.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, ItemId, NoticeKind, Outcome, PromptContent};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    COMMANDS, MODES, keys, requests,
    rpc::Rpc,
    screen::{self, Pane as Seen},
    thread::Thread,
};
use crate::{
    Activity, ConversationRef, Cursor, Delivery, Event, Message, RequestKey, Resolution, RewindPoint, SendResult,
    runtime::{Driver, Link, Reading},
    support::{Dialogs, Json, Reporter, files, mode, modes, notice, prompts::follow_up, read_only, until},
    tmux::{Pane, Screen},
};

const PATIENCE: Duration = Duration::from_secs(10);
/// A new thread cannot be joined until its first message is on disk, and nothing announces that.
const REJOIN: Duration = Duration::from_millis(50);
/// The plan dialog is drawn just after its turn ends.
const LULL: Duration = Duration::from_millis(250);
/// The terminal UI takes keys before it has its thread, and then forgets what they did.
const START_LULL: Duration = Duration::from_secs(1);
/// How many items are fetched to fill a gap.
const BACKFILL: usize = 100;

#[derive(Default, Serialize, Deserialize)]
struct Memo {
    thread: String,
    /// The user's newest messages, oldest first, to tell what a rewind dropped.
    messages: Vec<ItemId>,
    /// The permissions to go back to when Ask mode ends.
    before_ask: Option<Value>,
}

pub struct CodexDriver {
    dir: PathBuf,
    pane: Pane,
    report: Reporter,
    dialogs: Dialogs,
    rpc: Rpc,
    thread: Thread,
    memo: Memo,
    joined: HashSet<String>,
    /// Threads to join, or to look at again.
    wanted: Vec<String>,
    /// The reply to `thread/resume`, kept up to date.
    settings: Value,
    alarm: Option<Instant>,
    idle_at: Option<Instant>,
    listed: bool,
}

impl CodexDriver {
    pub fn new(link: Link, rpc: Rpc) -> Self {
        let memo: Memo = link.recovery.memo.clone().and_then(|it| serde_json::from_value(it).ok()).unwrap_or_default();
        let mut thread = Thread::default();
        thread.id.clone_from(&memo.thread);
        Self {
            dialogs: Dialogs::new(&link),
            report: Reporter::new(link.events),
            dir: link.launch.dir,
            pane: link.pane,
            rpc,
            thread,
            memo,
            joined: HashSet::new(),
            wanted: Vec::new(),
            settings: Value::Null,
            alarm: None,
            idle_at: None,
            listed: false,
        }
    }

    async fn catch_up(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.listed, true) {
            let loaded = self.rpc.call("thread/loaded/list", json!({})).await?;
            self.wanted = loaded["data"].list().iter().map(|id| id.text().to_owned()).collect();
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
            self.report.send_all(self.thread.settle(|_| true, Resolution::WITHDRAWN));
        }
        self.report.memo(&self.memo);
        Ok(())
    }

    async fn read_messages(&mut self) -> Result<()> {
        while let Some(message) = self.rpc.next() {
            let params = &message["params"];
            let id = params["threadId"].as_str().unwrap_or(params["thread"]["id"].text());
            match message["method"].text() {
                "thread/started" => self.want(id),
                "thread/status/changed" if params["status"]["type"] == "notLoaded" => {}
                "thread/status/changed" if !self.joined.contains(id) => self.want(id),
                // Someone has gone back to an earlier conversation with `/resume`.
                "turn/started" if id != self.thread.id => self.want(id),
                "thread/settings/updated" if id == self.thread.id => self.settings = params["threadSettings"].clone(),
                "thread/reverted" if id == self.thread.id => self.backfill(true).await?,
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
                self.memo.messages.drain(..self.memo.messages.len().saturating_sub(BACKFILL));
                self.memo.messages.push(row.id.clone());
            }
            self.report.send(event);
        }
    }

    async fn join(&mut self, id: String) -> Result<()> {
        // A thread that only names the conversation is gone again at once.
        let Ok(mut about) = self.rpc.call("thread/read", json!({"threadId": id})).await else { return Ok(()) };
        let about = about["thread"].take();
        if about["ephemeral"] == true {
            return Ok(());
        }
        let (is_main, active) = (about["parentThreadId"].is_null(), about["status"]["type"] == "active");
        let moved = is_main && id != self.thread.id;
        let resumed = moved && !about["preview"].text().is_empty() && !active;
        if moved {
            self.switch(&about, resumed);
        }
        if is_main {
            self.thread.active = active;
        }
        match self.rpc.call("thread/resume", json!({"threadId": id, "excludeTurns": true})).await {
            Ok(settings) => {
                self.joined.insert(id);
                if is_main {
                    self.thread.active = settings["thread"]["status"]["type"] == "active";
                    self.settings = settings;
                    self.backfill(false).await?;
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
            self.report.send(Event::Item(notice(format!("moved:{id}"), NoticeKind::Cleared, "")));
        }
        (self.thread.id, self.thread.turn) = (id.into(), None);
        self.memo = Memo { thread: id.into(), ..Memo::default() };
        let file = Path::new(about["path"].text());
        let conversation = ConversationRef { id: id.into(), file: Some(file.into()) };
        self.report.send(Event::Conversation(conversation.clone()));
        self.report.send_all(resumed.then(|| Event::Older { conversation, cursor: Cursor(files::size(file).into()) }));
    }

    /// Reports the newest items, which came while this client was not listening. After a rewind, drops what is missing.
    async fn backfill(&mut self, reverted: bool) -> Result<()> {
        let id = self.thread.id.clone();
        let page = self
            .rpc
            .call("thread/items/list", json!({"threadId": id, "limit": BACKFILL, "sortDirection": "desc"}))
            .await?;
        let entries = page["data"].list();
        let known = |entry: &Value| self.memo.messages.iter().position(|message| entry["item"]["id"] == *message.0);
        if reverted {
            let kept = entries.iter().find_map(known).map_or(0, |place| place + 1);
            self.report.send_all(self.memo.messages.drain(kept..).next().map(|from| Event::Truncate { from }));
            return Ok(());
        }
        let newer = entries.iter().position(|entry| known(entry).is_some()).map_or(entries.len(), |place| place + 1);
        for entry in entries[..newer].iter().rev() {
            let events = self.thread.item(&id, &entry["item"], entry["item"]["status"] != "inProgress");
            self.tell(events);
        }
        if self.thread.active {
            self.thread.turn = entries.first().map(|entry| entry["turnId"].text().to_owned());
        }
        Ok(())
    }

    async fn answer_request(&mut self, request: Value, content: &PromptContent, answer: &Answer) -> Result<Delivery> {
        self.rpc.send(requests::reply(&request, content, answer)?).await?;
        // The notice that it is resolved does not say by whom, so it is kept from the server.
        let resolved = |message: &Value| {
            message["method"] == "serverRequest/resolved" && message["params"]["requestId"] == request["id"]
        };
        self.rpc.take(PATIENCE, resolved).await.context("Codex did not take the answer")?;
        self.thread.requests.retain(|open| open["id"] != request["id"]);
        Ok(Delivery::Taken)
    }

    /// Starts a turn, or adds to the one that is running.
    async fn say(&mut self, input: Vec<Value>) -> Result<()> {
        let started = self.rpc.call("turn/start", json!({"threadId": self.thread.id, "input": input})).await?;
        (self.thread.turn, self.thread.active) = (started["turn"]["id"].as_str().map(Into::into), true);
        self.idle_at = None;
        self.report.activity(Activity::Working);
        Ok(())
    }

    fn report_mode(&mut self, planning: bool) {
        let current = match () {
            () if read_only::is_on(&self.dir) => "ask",
            () if planning => "plan",
            () => "default",
        };
        self.report.modes(current, modes(MODES.map(|(id, label)| mode(id, label)), "default"));
    }

    /// Ask mode is the read-only sandbox, with no way to ask for more, and a hook for what the sandbox does not cover.
    async fn set_read_only(&mut self, on: bool) -> Result<()> {
        let id = self.thread.id.clone();
        let hooks = self.rpc.call("hooks/list", json!({})).await.unwrap_or_default();
        let guards = |hook: &Value| {
            hook["command"].text().contains("read-only-hook")
                && hook["trustStatus"] == "trusted"
                && hook["enabled"] == true
        };
        anyhow::ensure!(
            !on || hooks["data"][0]["hooks"].list().iter().any(guards),
            "Ask mode needs Beckon's hook, which this Codex does not run"
        );
        if on && !self.joined.contains(&id) {
            // Naming a thread puts it on disk, so that it can be joined before its first message.
            self.rpc.call("thread/name/set", json!({"threadId": id, "name": "Questions"})).await?;
            self.join(id.clone()).await?;
        }
        let mut change = match (on, self.memo.before_ask.clone()) {
            (true, _) => json!({"approvalPolicy": "never", "permissions": ":read-only"}),
            (false, Some(before)) => before,
            (false, None) => return Ok(()),
        };
        let mut before = json!({"approvalPolicy": self.settings["approvalPolicy"]});
        match self.settings["activePermissionProfile"]["id"].as_str() {
            Some(profile) => before["permissions"] = profile.into(),
            None => {
                before["sandboxPolicy"] =
                    self.settings.get("sandbox").unwrap_or(&self.settings["sandboxPolicy"]).clone()
            }
        }
        change["threadId"] = id.into();
        self.rpc.call("thread/settings/update", change.clone()).await?;
        read_only::set(&self.dir, on)?;
        self.memo.before_ask = on.then(|| self.memo.before_ask.take().unwrap_or(before));
        self.report.memo(&self.memo);
        Ok(())
    }
}

#[async_trait]
impl Driver for CodexDriver {
    fn is_synced(&self) -> bool {
        // Requests are replayed just after the reply to joining.
        let expects_requests = !self.settings["thread"]["status"]["activeFlags"].list().is_empty();
        self.wanted.is_empty() && (!expects_requests || !self.thread.requests.is_empty())
    }

    async fn wait(&mut self) {
        tokio::select! {
            () = self.rpc.wait() => {}
            () = until(self.alarm) => {}
            () = until(self.idle_at) => {}
        }
    }

    async fn observe(&mut self, screen: &Screen) -> Result<Reading> {
        self.catch_up().await?;
        let seen = screen::read(&screen.text);
        let plan = self.thread.plan.clone();
        self.dialogs.observe(seen.clone().sight(&plan), &self.report, |it| screen::read(it).sight(&plan)).await?;
        let due = self.idle_at.take_if(|at| *at <= Instant::now()).is_some();
        match &seen {
            _ if self.thread.id.is_empty() => self.report.activity(Activity::Starting),
            Seen::Composer(composer) if !self.thread.active => {
                self.report_mode(composer.planning);
                let lull = match composer.planning {
                    _ if self.report.is(Activity::Starting) => START_LULL,
                    true => LULL,
                    false => Duration::ZERO,
                };
                if due {
                    self.report.activity(Activity::Idle);
                } else if !self.report.is(Activity::Idle) {
                    self.idle_at.get_or_insert_with(|| Instant::now() + lull);
                }
            }
            Seen::Unknown | Seen::Blank if !self.thread.active => {}
            _ => {
                self.idle_at = None;
                self.report.activity(Activity::Working);
            }
        }
        let announced = !self.thread.requests.is_empty() || !self.thread.questions.is_empty();
        Ok(match seen {
            _ if self.rpc.is_lost() => Reading::Unknown,
            Seen::Request(_) | Seen::Form | Seen::Unknown if !announced => Reading::Unknown,
            _ => Reading::Known,
        })
    }

    async fn answer(&mut self, key: &RequestKey, content: &PromptContent, answer: &Answer) -> Result<Delivery> {
        // The app-server never says whose answer it took, so there must be no race. After a round trip, it has
        // announced any answer that the terminal gave before the lock.
        let lock = if Dialogs::owns(key) { None } else { self.pane.exclude_person().await? };
        if lock.is_some() {
            self.rpc.call("thread/loaded/list", json!({})).await?;
        }
        self.catch_up().await?;
        let plan = self.thread.plan.clone();
        let delivery = if Dialogs::owns(key) {
            self.dialogs.answer(key, answer, |it| screen::read(it).sight(&plan)).await?
        } else if let Some(request) = self.thread.requests.iter().find(|request| requests::key(request) == *key) {
            self.answer_request(request.clone(), content, answer).await?
        } else if let Some(place) = self.thread.questions.iter().position(|question| question["id"] == *key.0) {
            let text = requests::async_reply(&self.thread.questions[place], content, answer);
            self.say(vec![json!({"type": "text", "text": text})]).await?;
            self.thread.questions.remove(place);
            Delivery::Taken
        } else {
            Delivery::Gone(Resolution::in_terminal(Outcome::Unknown))
        };
        self.report.send_all(follow_up(content, answer).filter(|_| delivery == Delivery::Taken));
        Ok(delivery)
    }

    async fn send(&mut self, message: &Message) -> Result<SendResult> {
        self.catch_up().await?;
        if self.thread.active || screen::read(&self.pane.capture().await?.text).composer().is_none() {
            return Ok(SendResult::NotNow);
        }
        // Slash commands belong to the terminal UI.
        let command = message.text.strip_prefix('/').and_then(|rest| rest.split_whitespace().next());
        if command.is_some_and(|name| COMMANDS.iter().any(|(known, _)| *known == name)) {
            return keys::submit(&self.pane, message).await;
        }
        let images = message.images.iter().map(|path| json!({"type": "localImage", "path": path}));
        self.say(images.chain([json!({"type": "text", "text": message.text})]).collect()).await?;
        Ok(SendResult::Delivered)
    }

    async fn interrupt(&mut self) -> Result<()> {
        self.catch_up().await?;
        let Some(turn) = self.thread.turn.clone() else { return Ok(()) };
        self.rpc.call("turn/interrupt", json!({"threadId": self.thread.id, "turnId": turn})).await.map(drop)
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        keys::set_planning(&self.pane, mode == "plan").await?;
        self.set_read_only(mode == "ask").await?;
        self.report_mode(mode == "plan");
        Ok(())
    }

    async fn rewind(&mut self, to: &RewindPoint) -> Result<()> {
        let id = self.thread.id.clone();
        let turns = self.rpc.call("thread/turns/list", json!({"threadId": id, "limit": to.back + 20})).await?;
        let has_message = |turn: &&Value| turn["items"].list().iter().any(|item| item["id"] == *to.item.0);
        let turn = turns["data"]
            .list()
            .iter()
            .find(has_message)
            .context("that message does not begin a turn of this conversation")?;
        self.rpc.call("thread/revert", json!({"threadId": id, "beforeTurnId": turn["id"]})).await.map(drop)
    }
}
