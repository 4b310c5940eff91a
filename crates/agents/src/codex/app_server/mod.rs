//! One Codex session, as the app-server's second client.
//!
//! The server says what the session is doing, and takes its messages, answers and modes. The screen adds only what
//! belongs to the terminal UI: the dialogs for trust and plans, its menus, and slash commands. A screen that is not
//! recognised holds nothing up.

mod answers;
mod chat;
mod history;
mod model;
mod modes;
mod prompts;
mod requests;
mod rpc;
#[cfg(test)]
mod tests;
mod threads;
pub mod worker;

use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, ItemId, PromptContent, Trouble};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};

use self::{
    chat::Chat,
    requests::OpenRequests,
    rpc::{CallError, Rpc},
    threads::Threads,
};
use super::{
    SOCKET,
    commands::SlashCommands,
    messages::{Page, Permissions, Settings, Turn, TurnReply},
    screen::{self, ScreenView},
};
use crate::{
    Activity, Adapter, Delivery, Event, Launch, Link, Message, Prepared, Reading, RequestKey,
    RewindPoint, SendResult, Steering,
    support::{Dialogs, Reporter, may_be_command, until},
    tmux::{Pane, Screen},
};

/// A link that has been down for this long is reported.
const OUTAGE_REPORTED_AFTER: Duration = Duration::from_secs(3);

/// How long messages wait for something that the terminal UI is about to do, in case it never does.
const TERMINAL_STEP_TIMEOUT: Duration = Duration::from_secs(3);

/// What comes back after a restart.
#[derive(Default, Serialize, Deserialize)]
pub struct Memo {
    thread: String,
    /// The user's newest messages, oldest first, to tell what a rewind dropped.
    messages: Vec<ItemId>,
    /// The permissions to go back to when Ask mode ends.
    before_ask: Option<Permissions>,
    /// The threads that the terminal UI has moved on from.
    #[serde(default)]
    left: Vec<String>,
    /// The mode whose permissions Beckon put in place of the user's own.
    #[serde(default)]
    preset: Option<String>,
}

impl Memo {
    /// `None` unless this adapter wrote it.
    pub fn of(link: &Link) -> Option<Self> {
        Self::deserialize(link.recovery.memo.as_ref()?).ok()
    }
}

/// The adapter for a session with an app-server.
pub struct AppServerAdapter {
    launch: Launch,
    pane: Pane,
    report: Reporter,
    dialogs: Dialogs,
    commands: SlashCommands,
    rpc: Rpc,
    chat: Chat,
    threads: Threads,
    memo: Memo,
    /// `None` until the thread is joined.
    settings: Option<Settings>,
    /// Plan mode has a reasoning effort of its own. This is the one to go back to.
    effort_outside_plan: Option<String>,
    /// Whether the launch's mode and permissions have yet to be put in force.
    is_launching: bool,
    /// Since when the server has not answered.
    outage: Option<Instant>,
    /// Until when a dialog, a turn or a thread is expected of the terminal UI.
    expecting: Option<Instant>,
    /// Whether the last screen had a dialog of the terminal UI's own.
    has_dialog: bool,
    /// Why the terminal UI has no thread, if its screen says.
    start_trouble: Option<Trouble>,
    /// An answer that the server refused outright, which a commit has no way to say.
    refused: Option<(RequestKey, String)>,
    has_listed_models: bool,
    /// The last turn that refused a message.
    unsteerable: Option<String>,
}

impl AppServerAdapter {
    pub async fn attach(link: Link) -> Self {
        let memo = Memo::of(&link).unwrap_or_default();
        let mut chat = Chat::default();
        chat.thread_id.clone_from(&memo.thread);
        chat.requests = OpenRequests::recover(&link.recovery);
        let in_doubt = link.recovery.in_doubt.iter();
        chat.replies_in_doubt = in_doubt.map(|(key, _)| key.0.clone()).collect();
        let mut rpc = Rpc::new(link.launch.dir.join(SOCKET));
        let outage = Some(Instant::now());
        if timeout(OUTAGE_REPORTED_AFTER, rpc.wait()).await.is_err() {
            tracing::info!("Codex's app-server does not answer yet");
        }
        Self {
            dialogs: Dialogs::new(&link),
            commands: SlashCommands::new(&link),
            report: Reporter::new(link.events),
            launch: link.launch,
            pane: link.pane,
            rpc,
            chat,
            threads: Threads::default(),
            is_launching: memo.thread.is_empty(),
            memo,
            settings: None,
            effort_outside_plan: None,
            outage,
            expecting: None,
            has_dialog: false,
            start_trouble: None,
            refused: None,
            has_listed_models: false,
            unsteerable: None,
        }
    }

    /// Starts a turn, or adds to the one that is running.
    async fn start_turn(&mut self, input: Vec<Value>) -> Result<(), CallError> {
        let params = json!({"threadId": self.chat.thread_id, "input": input});
        let reply: TurnReply = self.rpc.call("turn/start", params).await?;
        self.chat.begin_turn(reply.turn.id);
        self.report.activity(Activity::Working);
        Ok(())
    }

    /// The running turn, unless it waits on a request: a denial could then end it before it read a message.
    fn steerable_turn(&self) -> Option<&String> {
        let turn = self.chat.turn_id.as_ref();
        turn.filter(|turn| self.chat.requests.is_empty() && self.unsteerable.as_ref() != Some(turn))
    }

    async fn steer(&mut self, turn: String, input: Vec<Value>) -> SendResult {
        let params =
            json!({"threadId": self.chat.thread_id, "expectedTurnId": turn, "input": input});
        match self.rpc.request("turn/steer", params).await {
            Ok(()) => SendResult::Delivered,
            Err(CallError::NotConnected) => SendResult::NotNow(self.link_trouble()),
            Err(CallError::Unconfirmed(why)) => SendResult::Unsure(why),
            // It has just ended, or is a review or a compaction.
            Err(CallError::Refused(why)) => {
                self.unsteerable = Some(turn);
                SendResult::NotNow(Trouble::new(why, "The message goes when the turn is over."))
            }
        }
    }

    fn expect_terminal_step(&mut self) {
        self.expecting = Some(Instant::now() + TERMINAL_STEP_TIMEOUT);
    }

    /// `None` while the server cannot say.
    fn activity(&self) -> Option<Activity> {
        let is_busy = self.has_dialog || self.expecting.is_some() || self.commands.is_running();
        if self.chat.thread_id.is_empty() {
            Some(Activity::Starting)
        } else if !self.threads.is_listed {
            None
        } else if self.chat.is_active {
            Some(Activity::Working)
        } else if self.has_dialog && self.report.is(Activity::Starting) {
            Some(Activity::Starting)
        } else if is_busy {
            Some(Activity::Working)
        } else {
            Some(Activity::Idle)
        }
    }

    fn reading(&self, view: &ScreenView) -> Reading {
        let is_announced = !self.chat.requests.is_empty()
            || self.chat.requests.has_any_from_before()
            || !self.chat.questions.is_empty();
        let needs_mirror = match view {
            ScreenView::Composer(_) | ScreenView::Dialog(_) | ScreenView::Blank => false,
            ScreenView::Request(_) | ScreenView::Form => !is_announced,
            ScreenView::Menu => !is_announced && !self.commands.is_running(),
            ScreenView::Unrecognised if self.chat.thread_id.is_empty() => true,
            ScreenView::Unrecognised => self.threads.is_waiting && !is_announced,
        };
        if needs_mirror {
            Reading::Unknown
        } else {
            Reading::Known
        }
    }

    fn link_trouble(&self) -> Trouble {
        if self.threads.is_server_gone {
            return Trouble::new(
                "Codex's app-server has stopped.",
                "End this session and resume it.",
            );
        }
        Trouble::new(
            "Codex's app-server does not answer.",
            "Beckon keeps trying. If its process is stopped, continue it, or end this session and resume it.",
        )
    }
}

#[async_trait]
impl Adapter for AppServerAdapter {
    fn is_synced(&self) -> bool {
        self.threads.is_synced
    }

    fn is_only_streaming(&self) -> bool {
        self.chat.is_active && self.chat.requests.is_empty()
    }

    fn trouble(&self) -> Option<Trouble> {
        let is_long = |since: Instant| since.elapsed() >= OUTAGE_REPORTED_AFTER;
        if self.threads.is_server_gone || self.outage.is_some_and(is_long) {
            return Some(self.link_trouble());
        }
        let retrying = self.chat.retrying.clone().map(super::retry_trouble);
        retrying.or_else(|| self.start_trouble.clone())
    }

    async fn wait(&mut self) {
        let outage_report = self.outage.map(|since| since + OUTAGE_REPORTED_AFTER);
        let deadlines = [
            outage_report.filter(|at| *at > Instant::now()),
            self.threads.next_try(self.rpc.is_responsive()),
            self.expecting,
            self.commands.deadline(),
        ];
        tokio::select! {
            () = self.rpc.wait() => {}
            () = until(deadlines.into_iter().flatten().min()) => {}
        }
    }

    async fn observe(&mut self, screen: &Screen) -> Result<Reading> {
        if let Some((key, why)) = self.refused.take() {
            let delivery = Delivery::Failed(why);
            self.report.send(Event::Delivery { key, delivery });
        }
        let view = screen::read_pane(screen);
        if screen.typing() {
            self.chat.requests.contest();
        }
        if view.composer().is_some_and(|it| it.has_message()) {
            self.threads.need_joining(&self.chat.thread_id);
        }
        if let Err(error) = self.catch_up().await {
            tracing::warn!("cannot keep up with Codex: {error:#}");
        }
        self.outage = match self.rpc.is_responsive() {
            true => None,
            false => self.outage.or(Some(Instant::now())),
        };

        let plan = &self.chat.plan;
        let read = |text: &str| screen::read(text).own_dialog(plan);
        let mut shown = view.clone().own_dialog(plan);
        // Text alone does not show that an unfamiliar composer has replaced a dialog, but a running turn does.
        if view == ScreenView::Unrecognised && self.chat.is_active {
            shown = ScreenView::Form.own_dialog(plan);
        }
        self.dialogs.observe(shown, &self.report, read).await?;
        self.has_dialog = matches!(view, ScreenView::Dialog(_));

        if self.chat.is_active {
            self.commands.forget();
        } else {
            self.commands.observe(screen, &view, &self.report).await?;
            if std::mem::take(&mut self.chat.has_new_plan) && self.is_planning() {
                self.expect_terminal_step();
            }
        }
        let has_come = self.has_dialog || self.chat.is_active;
        self.expecting
            .take_if(|by| has_come || *by <= Instant::now());
        self.start_trouble = screen::start_trouble(&screen.text, &view);

        self.report_mode(view.composer());
        if let Some(activity) = self.activity() {
            self.report.activity(activity);
        }
        self.report.can_steer(true);
        self.report.opening(Steering {
            mode: false,
            message: self.steerable_turn().is_some(),
        });
        Ok(self.reading(&view))
    }

    async fn prepare<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        if Dialogs::owns(key) {
            self.prepare_keys(key, content, answer).await
        } else {
            self.prepare_reply(key, content, answer).await
        }
    }

    async fn send(&mut self, message: &Message) -> Result<SendResult> {
        if self.join_own_thread().await.is_err() || !self.rpc.is_responsive() {
            return Ok(SendResult::NotNow(self.link_trouble()));
        }
        let message = &message.with_files_named();
        if let Some(turn) = self.steerable_turn().filter(|_| message.steers) {
            return Ok(self.steer(turn.clone(), input_of(message)).await);
        }
        if self.activity() != Some(Activity::Idle) {
            return Ok(SendResult::NotNow(Trouble::new(
                "Codex is busy with something that began in its terminal.",
                "The message goes when that is over.",
            )));
        }
        if may_be_command(&message.text) && message.images.is_empty() {
            return self.commands.run(message, &mut self.report).await;
        }
        self.chat.sent = Some(message.text.clone());
        match self.start_turn(input_of(message)).await {
            Ok(()) => Ok(SendResult::Delivered),
            Err(CallError::NotConnected) => Ok(SendResult::NotNow(self.link_trouble())),
            Err(CallError::Refused(why)) => Ok(SendResult::Failed(why)),
            Err(CallError::Unconfirmed(why)) => Ok(SendResult::Unsure(why)),
        }
    }

    async fn interrupt(&mut self) -> Result<()> {
        self.catch_up().await?;
        if !self.chat.is_active {
            return Ok(());
        }
        let turn_id = self.chat.turn_id.as_ref();
        let turn_id = turn_id.context("Codex has not named its turn yet")?;
        let params = json!({"threadId": self.chat.thread_id, "turnId": turn_id});
        Ok(self.rpc.request("turn/interrupt", params).await?)
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        self.join_own_thread().await?;
        let switched = self.switch_mode(mode).await;
        self.report.memo(&self.memo);
        self.report_mode(None);
        switched
    }

    async fn set_model(&mut self, model: Option<&str>, effort: Option<&str>) -> Result<()> {
        self.switch_model(model, effort).await
    }

    async fn rewind(&mut self, to: &RewindPoint) -> Result<()> {
        let thread_id = &self.chat.thread_id;
        let params = json!({"threadId": thread_id, "limit": to.back + 20});
        let turns: Page<Turn> = self.rpc.call("thread/turns/list", params).await?;
        let begins_with_it = |turn: &&Turn| {
            let first = turn.items.iter().find(|item| item.is_user_message());
            first.is_some_and(|item| item.id == to.item.0)
        };
        let turn = turns.data.iter().find(begins_with_it);
        let turn = turn.context("that message does not begin a turn of this conversation")?;
        let params = json!({"threadId": thread_id, "beforeTurnId": turn.id});
        Ok(self.rpc.request("thread/revert", params).await?)
    }
}

fn input_of(message: &Message) -> Vec<Value> {
    let image = |path| json!({"type": "localImage", "path": path});
    let images = message.images.iter().map(image);
    images.chain([text_input(&message.text)]).collect()
}

fn text_input(text: &str) -> Value {
    json!({"type": "text", "text": text})
}
