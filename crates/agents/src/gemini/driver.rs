//! One Gemini CLI session: matches its pane with its chat file.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use beckon_web::ws_types::{Answer, Outcome, PromptContent, ToolState};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::{
    MODES,
    follower::{Follower, Place},
    keys, prompts,
    screen::{self, Kind, Pane as Seen, Shown},
};
use crate::{
    Activity, Adapter, Committed, Decider, Launch, Link, Message, Prepared, Reading, RequestKey,
    Resolution, RewindPoint, SendResult,
    support::{Dialogs, Json, Reporter, may_be_command, mode, modes, prompts::follow_up, until},
    tmux::{Pane, Screen},
};

const PATIENCE: Duration = Duration::from_secs(10);
/// The composer looks idle for a moment between two steps of a turn, and before a start-up dialog.
const LULL: Duration = Duration::from_millis(300);
const START_LULL: Duration = Duration::from_millis(1000);
/// On a busy machine the spinner comes well after the record of a message. A turn can also end with no record.
const MID_TURN_LULL: Duration = Duration::from_secs(5);
/// A command can begin a turn, and one that Gemini CLI does not know goes to the model.
const COMMAND_LULL: Duration = Duration::from_secs(2);
const RESUME_PATIENCE: Duration = Duration::from_secs(20);

/// A session's file is known by its messages, so two sessions must not type the same one at the same moment.
static TYPING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[derive(Clone, Default, Serialize, Deserialize)]
struct Memo {
    place: Place,
    open: Option<Open>,
    /// Calls of the current batch whose dialog has closed. The file says nothing of them until all have.
    decided: BTreeMap<String, Decider>,
    started_in: Option<String>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Open {
    call: String,
    counter: Option<(usize, usize)>,
}

pub struct GeminiDriver {
    launch: Launch,
    pane: Pane,
    report: Reporter,
    dialogs: Dialogs,
    chat: Follower,
    memo: Memo,
    /// The call that the server has been asked about since this driver began.
    reported: Option<String>,
    idle_at: Option<Instant>,
    synced: bool,
    /// The composer comes before a resumed history, and a message sent between them reaches the model without it.
    resuming: bool,
}

impl GeminiDriver {
    pub fn new(link: Link) -> Self {
        let memo: Memo = link
            .recovery
            .memo
            .clone()
            .and_then(|it| serde_json::from_value(it).ok())
            .unwrap_or_default();
        Self {
            chat: Follower::new(&link.launch, memo.place.clone()),
            dialogs: Dialogs::new(&link),
            report: Reporter::new(link.events),
            resuming: link.launch.resume.is_some() && memo.started_in.is_none(),
            launch: link.launch,
            pane: link.pane,
            memo,
            reported: None,
            idle_at: None,
            synced: false,
        }
    }

    /// Reads the chat file, and reports how decided calls ended.
    fn catch_up(&mut self) {
        let was_due = self.chat.is_reply_due();
        let ended = self.chat.read(&self.report);
        if self.chat.is_reply_due() != was_due {
            self.idle_at = None;
        }
        for call in ended {
            let id = call["id"].text();
            let was_open = self
                .memo
                .open
                .take_if(|open| open.call == id)
                .map(|_| Decider::Terminal);
            let Some(by) = self.memo.decided.remove(id).or(was_open) else {
                continue;
            };
            let rejected = call["result"].to_string().contains("Plan rejected");
            let outcome = match super::chat::state(&call) {
                state if state == ToolState::Denied || rejected => Outcome::Denied,
                _ if call["name"] == "ask_user" => Outcome::Answered,
                _ => Outcome::Allowed,
            };
            self.report
                .resolve(&RequestKey(id.into()), Resolution { outcome, by });
        }
    }

    fn call_of(&self, shown: &Shown) -> Option<&Value> {
        let moved_on = |id: &str| {
            self.memo
                .open
                .as_ref()
                .is_some_and(|it| it.call == id && it.counter != shown.counter())
        };
        prompts::call_of(shown, self.chat.batch(), |call| {
            let id = call["id"].text();
            super::chat::state(call) == ToolState::Running
                && !self.memo.decided.contains_key(id)
                && !moved_on(id)
        })
    }

    /// Makes the open prompt that of this dialog, or none. Returns whether the dialog is understood.
    fn show(&mut self, shown: Option<&Shown>) -> bool {
        let call = shown.and_then(|shown| self.call_of(shown)).cloned();
        if shown.is_some() && call.is_none() {
            return false;
        }
        let id = call.as_ref().map(|call| call["id"].text());
        if let Some(gone) = self
            .memo
            .open
            .take_if(|open| Some(open.call.as_str()) != id)
        {
            self.report.resolve(
                &RequestKey(gone.call.clone()),
                Resolution::in_terminal(Outcome::Unknown),
            );
            self.memo.decided.insert(gone.call, Decider::Terminal);
        }
        if let (Some(shown), Some(call), Some(id)) = (shown, &call, id)
            && self.reported.replace(id.into()).as_deref() != Some(id)
        {
            self.memo.open = Some(Open {
                call: id.into(),
                counter: shown.counter(),
            });
            self.remember();
            self.report.ask(
                &RequestKey(id.into()),
                prompts::content(shown, call, &self.launch.cwd, &self.chat.plans()),
            );
        }
        true
    }

    fn remember(&mut self) {
        self.memo.place = self.chat.place();
        self.report.memo(&self.memo);
    }

    fn report_mode(&mut self, current: &str) {
        if self.launch.mode.as_deref() == Some("ask") {
            return self.report.modes("ask", vec![mode("ask", "Ask")]);
        }
        let started_in = self
            .memo
            .started_in
            .get_or_insert_with(|| current.to_owned());
        let all = MODES
            .into_iter()
            .chain((current == "yolo").then_some(("yolo", "YOLO")));
        self.report.modes(
            current,
            modes(all.map(|(id, label)| mode(id, label)), started_in),
        );
    }

    fn report_activity(&mut self, busy: bool) {
        let starting = self.report.is(Activity::Starting) && self.memo.started_in.is_none();
        if busy {
            self.idle_at = None;
            self.report.activity(if starting {
                Activity::Starting
            } else {
                Activity::Working
            });
        } else if !self.report.is(Activity::Idle) {
            let lull = match () {
                () if self.resuming => RESUME_PATIENCE,
                () if starting => START_LULL,
                () if self.chat.is_reply_due() => MID_TURN_LULL,
                () => LULL,
            };
            self.idle_at.get_or_insert_with(|| Instant::now() + lull);
            if self.idle_at.take_if(|at| *at <= Instant::now()).is_some() {
                self.resuming = false;
                self.report.activity(Activity::Idle);
            }
        }
    }

    /// Follows the agent until `done`, or for as long as is reasonable.
    async fn follow(&mut self, done: impl Fn(&Self, &Screen) -> bool + Send) -> Result<bool> {
        let (deadline, mut pane) = (Instant::now() + PATIENCE, self.pane.clone());
        loop {
            let screen = pane.capture().await?;
            self.chat.locate(&screen, &self.report);
            self.catch_up();
            if done(self, &screen) {
                return Ok(true);
            }
            let news = async {
                tokio::select! {
                    () = self.chat.changed() => {}
                    () = pane.changed() => {}
                }
            };
            if timeout_at(deadline, news).await.is_err() {
                return Ok(false);
            }
        }
    }

    /// Gemini CLI attaches no image by itself, but its file tool can read one in the project's temporary folder.
    fn with_images(&self, message: &Message) -> Result<String> {
        let mut text = message.text.clone();
        for image in &message.images {
            let folder: PathBuf = self
                .chat
                .project()
                .context("Gemini CLI has no folder for this project yet")?
                .join("images");
            std::fs::create_dir_all(&folder)?;
            let copy = folder.join(image.file_name().unwrap_or_default());
            std::fs::copy(image, &copy)?;
            text = format!(
                "Attached image (read it with read_file): {}\n{text}",
                copy.display()
            );
        }
        Ok(text)
    }

    async fn answer(
        &mut self,
        key: &RequestKey,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<Committed> {
        if Dialogs::owns(key) {
            return Ok(self
                .dialogs
                .prepare(key, answer, screen::sight)
                .await?
                .commit()
                .await);
        }
        let clear = |screen: &Screen| {
            Some(screen::read(&screen.text)).filter(|it| !matches!(it, Seen::Unknown | Seen::Blank))
        };
        self.pane.wait_for(Duration::from_secs(1), clear).await?;
        let (mut guard, seen) = self
            .pane
            .guard(clear)
            .await?
            .context("the terminal shows something else")?;
        self.catch_up();
        let shown = seen.call();
        let call = shown
            .as_ref()
            .and_then(|shown| self.call_of(shown))
            .filter(|call| call["id"] == *key.0)
            .cloned();
        let (Some(shown), Some(call)) = (shown.clone(), call) else {
            if !self.show(shown.as_ref())
                && self
                    .memo
                    .open
                    .as_ref()
                    .is_some_and(|open| open.call == key.0)
            {
                bail!("the terminal shows another dialog");
            }
            return Ok(Committed::Gone(Resolution::in_terminal(Outcome::Unknown)));
        };
        keys::answer(&mut guard, &shown, &call, content, answer).await?;
        let open = self.memo.open.take();
        self.memo.decided.insert(key.0.clone(), Decider::Beckon);
        let closed = |this: &Self, screen: &Screen| {
            let replaced = |now: Shown| {
                now.kind != shown.kind || (now.kind == Kind::Confirmation && now.body != shown.body)
            };
            !this.memo.decided.contains_key(&key.0)
                || clear(screen).is_some_and(|seen| seen.call().is_none_or(replaced))
        };
        if !self.follow(closed).await? {
            self.memo.decided.remove(&key.0);
            self.memo.open = open;
            bail!("Gemini CLI still shows the dialog");
        }
        if shown.kind == Kind::Confirmation {
            self.report.send_all(follow_up(content, answer));
        }
        Ok(Committed::Taken)
    }
}

#[async_trait]
impl Adapter for GeminiDriver {
    fn is_synced(&self) -> bool {
        self.synced
    }

    fn is_only_streaming(&self) -> bool {
        self.report.is(Activity::Working) && self.idle_at.is_none() && !self.chat.has_running_call()
    }

    async fn wait(&mut self) {
        tokio::select! {
            () = self.chat.changed() => {}
            () = until(self.idle_at) => {}
        }
    }

    async fn observe(&mut self, screen: &Screen) -> Result<Reading> {
        let seen = screen::read(&screen.text);
        self.chat.locate(screen, &self.report);
        self.catch_up();
        self.dialogs
            .observe(screen::sight(&screen.text), &self.report, screen::sight)
            .await?;
        let (known, busy) = match &seen {
            Seen::Composer(composer) => {
                let working = composer.working || screen.title.contains("Working");
                // The title changes before the dialog is drawn, and after it has gone.
                let dialog_near = screen.title.contains("Action Required");
                if !dialog_near {
                    self.show(None);
                }
                if working {
                    self.chat.stream(composer.last_reply(), &self.report);
                }
                (true, working || dialog_near)
            }
            Seen::Call(shown) => (self.show(Some(shown)), true),
            Seen::Dialog(_) | Seen::Blank => (true, true),
            Seen::Unknown => (false, !self.report.is(Activity::Idle)),
        };
        if self.resuming && screen::shows_history(&screen.text) {
            (self.resuming, self.idle_at) = (false, None);
        }
        self.report_activity(busy);
        if let (Seen::Composer(composer), false) = (&seen, self.report.is(Activity::Starting)) {
            self.report_mode(composer.mode);
        }
        self.synced |= known;
        self.remember();
        Ok(if known {
            Reading::Known
        } else {
            Reading::Unknown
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
        let (text, columns) = (
            self.with_images(message)?,
            self.pane.capture().await?.size.0,
        );
        let _one_at_a_time = TYPING.lock().await;
        let Some((mut guard, idle)) = keys::lock_idle(&self.pane).await? else {
            return Ok(SendResult::composer_busy());
        };
        let Some(draft) = keys::movable_draft(&idle, columns) else {
            return Ok(SendResult::composer_busy());
        };
        self.catch_up();
        let before = self.chat.expect_message(&text);
        let left = keys::submit(&mut guard, draft, &text).await?;
        if left && !draft.is_empty() {
            guard
                .expect("the composer", |it| {
                    keys::composer(it).filter(|now| now.draft.is_empty())
                })
                .await?;
            guard.paste(draft).await?;
        }
        drop(guard);
        // A slash command is not recorded, and a dialog about an `@` file comes before the record.
        let shown = |this: &Self, screen: &Screen| {
            this.chat.messages() > before
                || (left && may_be_command(&text))
                || matches!(screen::read(&screen.text), Seen::Dialog(_))
        };
        if !self.follow(shown).await? {
            return Ok(SendResult::Unsure(
                "Gemini CLI has not shown the message.".into(),
            ));
        }
        self.report_activity(true);
        if self.chat.messages() == before {
            self.idle_at = Some(Instant::now() + COMMAND_LULL);
        }
        Ok(SendResult::Delivered)
    }

    async fn interrupt(&mut self) -> Result<()> {
        let running = |screen: &Screen| match screen::read(&screen.text) {
            Seen::Composer(composer) => {
                (composer.working || screen.title.contains("Working")).then_some(())
            }
            seen => seen.call().map(drop),
        };
        self.pane.escape_if(running).await
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        if mode != "ask" {
            keys::set_mode(&self.pane, mode).await?;
        }
        self.report_mode(mode);
        Ok(())
    }

    async fn rewind(&mut self, to: &RewindPoint) -> Result<()> {
        keys::rewind(&self.pane, to).await
    }

    async fn finish(&mut self) {
        self.catch_up();
    }
}
