//! One Codex session, as the app-server's second client.

mod modes;
mod threads;

use std::{collections::HashSet, path::PathBuf, time::Duration};

use anyhow::{Context, Result};
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, ItemId, Outcome, PromptContent};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    COMMANDS, keys, requests,
    rpc::Rpc,
    screen::{self, Pane as Seen},
    thread::Thread,
};
use crate::{
    Activity, Adapter, Committed, Link, Message, Prepared, Reading, RequestKey, Resolution,
    RewindPoint, SendResult,
    support::{Dialogs, Json, Reporter, prompts::follow_up, until},
    tmux::{Pane, Screen},
};

const PATIENCE: Duration = Duration::from_secs(10);
/// The plan dialog is drawn just after its turn ends.
const LULL: Duration = Duration::from_millis(250);
/// The terminal UI takes keys before it has its thread, and then forgets what they did.
const START_LULL: Duration = Duration::from_secs(1);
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
        let memo: Memo = link
            .recovery
            .memo
            .clone()
            .and_then(|it| serde_json::from_value(it).ok())
            .unwrap_or_default();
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

    async fn answer_request(
        &mut self,
        request: Value,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Committed> {
        self.rpc
            .send(requests::reply(&request, content, answer)?)
            .await?;
        // The notice that it is resolved does not say by whom, so it is kept from the server.
        let resolved = |message: &Value| {
            message["method"] == "serverRequest/resolved"
                && message["params"]["requestId"] == request["id"]
        };
        self.rpc
            .take(PATIENCE, resolved)
            .await
            .context("Codex did not take the answer")?;
        self.thread
            .requests
            .retain(|open| open["id"] != request["id"]);
        Ok(Committed::Taken)
    }

    /// Starts a turn, or adds to the one that is running.
    async fn say(&mut self, input: Vec<Value>) -> Result<()> {
        let started = self
            .rpc
            .call(
                "turn/start",
                json!({"threadId": self.thread.id, "input": input}),
            )
            .await?;
        (self.thread.turn, self.thread.active) =
            (started["turn"]["id"].as_str().map(Into::into), true);
        self.idle_at = None;
        self.report.activity(Activity::Working);
        Ok(())
    }

    async fn answer(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Committed> {
        // The app-server never says whose answer it took, so there must be no race. After a round trip, it has
        // announced any answer that the terminal gave before the lock.
        let lock = if Dialogs::owns(key) {
            None
        } else {
            self.pane.exclude_person().await?
        };
        if lock.is_some() {
            self.rpc.call("thread/loaded/list", json!({})).await?;
        }
        self.catch_up().await?;
        let plan = self.thread.plan.clone();
        let delivery = if Dialogs::owns(key) {
            self.dialogs
                .prepare(key, answer, |it| screen::read(it).sight(&plan))
                .await?
                .commit()
                .await
        } else if let Some(request) = self
            .thread
            .requests
            .iter()
            .find(|request| requests::key(request) == *key)
        {
            self.answer_request(request.clone(), content, answer)
                .await?
        } else if let Some(place) = self
            .thread
            .questions
            .iter()
            .position(|question| question["id"] == *key.0)
        {
            let text = requests::async_reply(&self.thread.questions[place], content, answer);
            self.say(vec![json!({"type": "text", "text": text})])
                .await?;
            self.thread.questions.remove(place);
            Committed::Taken
        } else {
            Committed::Gone(Resolution::in_terminal(Outcome::Unknown))
        };
        self.report
            .send_all(follow_up(content, answer).filter(|_| delivery == Committed::Taken));
        Ok(delivery)
    }
}

#[async_trait]
impl Adapter for CodexDriver {
    fn is_synced(&self) -> bool {
        // Requests are replayed just after the reply to joining.
        let expects_requests = !self.settings["thread"]["status"]["activeFlags"]
            .list()
            .is_empty();
        self.wanted.is_empty() && (!expects_requests || !self.thread.requests.is_empty())
    }

    fn is_only_streaming(&self) -> bool {
        self.thread.active && self.thread.requests.is_empty()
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
        self.dialogs
            .observe(seen.clone().sight(&plan), &self.report, |it| {
                screen::read(it).sight(&plan)
            })
            .await?;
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

    async fn prepare<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        Ok(Prepared::new(async move {
            let committed = self.answer(key, content, answer).await;
            committed.unwrap_or_else(|error| Committed::InDoubt(format!("{error:#}")))
        }))
    }

    async fn send(&mut self, message: &Message) -> Result<SendResult> {
        self.catch_up().await?;
        if self.thread.active
            || screen::read(&self.pane.capture().await?.text)
                .composer()
                .is_none()
        {
            return Ok(SendResult::composer_busy());
        }
        // Slash commands belong to the terminal UI.
        let command = message
            .text
            .strip_prefix('/')
            .and_then(|rest| rest.split_whitespace().next());
        if command.is_some_and(|name| COMMANDS.iter().any(|(known, _)| *known == name)) {
            return keys::submit(&self.pane, message).await;
        }
        let images = message
            .images
            .iter()
            .map(|path| json!({"type": "localImage", "path": path}));
        self.say(
            images
                .chain([json!({"type": "text", "text": message.text})])
                .collect(),
        )
        .await?;
        Ok(SendResult::Delivered)
    }

    async fn interrupt(&mut self) -> Result<()> {
        self.catch_up().await?;
        let Some(turn) = self.thread.turn.clone() else {
            return Ok(());
        };
        self.rpc
            .call(
                "turn/interrupt",
                json!({"threadId": self.thread.id, "turnId": turn}),
            )
            .await
            .map(drop)
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        keys::set_planning(&self.pane, mode == "plan").await?;
        self.set_read_only(mode == "ask").await?;
        self.report_mode(mode == "plan");
        Ok(())
    }

    async fn rewind(&mut self, to: &RewindPoint) -> Result<()> {
        let id = self.thread.id.clone();
        let turns = self
            .rpc
            .call(
                "thread/turns/list",
                json!({"threadId": id, "limit": to.back + 20}),
            )
            .await?;
        let has_message = |turn: &&Value| {
            turn["items"]
                .list()
                .iter()
                .any(|item| item["id"] == *to.item.0)
        };
        let turn = turns["data"]
            .list()
            .iter()
            .find(has_message)
            .context("that message does not begin a turn of this conversation")?;
        self.rpc
            .call(
                "thread/revert",
                json!({"threadId": id, "beforeTurnId": turn["id"]}),
            )
            .await
            .map(drop)
    }
}
