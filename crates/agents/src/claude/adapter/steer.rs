//! Messages, Stop, modes and going back.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use beckon_web::ws_types::{Key, Trouble};

use super::{ClaudeAdapter, Hooks};
use crate::{
    Activity, Message, RewindPoint, SendResult, Steering,
    claude::{
        ASK,
        chat::{
            Written, markup,
            record::{Attachment, Body},
        },
        hook::event::{HookEvent, HookKind},
        keys::{
            bindings::{Bindings, ChatAction},
            composer::{LockedComposer, has_left},
            rewind::rewind,
        },
        launch::{ask_refusal, hooks_blocker},
        screen::{self, ScreenView},
        status::State,
    },
    support::{may_be_command, read_only},
    tmux::Screen,
};

/// How long the agent may take to show that it has a message, or that it has stopped.
const EFFECT_TIMEOUT: Duration = Duration::from_secs(10);
/// After this, Esc is taken to have gone to something else, such as a list of completions.
const ESCAPE_TIMEOUT: Duration = Duration::from_secs(3);
/// How long a turn is held while a message makes its way into Claude Code's queue.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a message that did not go through may take to return to the composer.
const RETURN_TIMEOUT: Duration = Duration::from_secs(1);

/// What has come of messages since the last one was submitted.
#[derive(Default)]
pub(super) struct Receipts {
    /// Beckon's hook saw one. A hook of the user's may yet block it.
    offered: bool,
    /// One is in Claude Code's own queue, from which the running turn takes it.
    queued: bool,
    accepted: bool,
    /// A hook blocked one, in these words.
    blocked: Option<String>,
}

impl Receipts {
    pub(super) fn note_event(&mut self, event: &HookEvent) {
        match event.kind {
            HookKind::UserPromptSubmit { .. } => self.offered = true,
            HookKind::PreToolUse { .. } | HookKind::MessageDisplay(_) => {
                self.accepted |= self.offered && event.agent_id.is_none();
            }
            _ => {}
        }
    }

    pub(super) fn note_record(&mut self, written: &Written) {
        if written.agent.is_some() {
            return;
        }
        match &written.record.body {
            Body::System(system) if system.prevent_continuation => {
                self.blocked = Some(system.content.clone().unwrap_or_default());
            }
            Body::Attachment(Attachment::QueuedCommand { prompt }) => {
                self.accepted |= !markup::is_own_message(&prompt.text());
            }
            Body::Queue(change) => self.queued |= change.operation.as_deref() == Some("enqueue"),
            _ => self.accepted |= markup::typed_text(&written.record).is_some(),
        }
    }
}

impl ClaudeAdapter {
    /// Locks the composer if no turn is running.
    pub(super) async fn lock_idle(&mut self) -> Result<LockedComposer> {
        self.lock_safely(|_| false).await?.map_err(as_error)
    }

    /// Locks the composer if no turn is running, or the turn has an opening that `will_do`. Otherwise it says what
    /// is in the way.
    async fn lock_safely(
        &mut self,
        will_do: impl Fn(Steering) -> bool + Send,
    ) -> Result<Result<LockedComposer, Trouble>> {
        let locked = LockedComposer::lock(&self.pane, &self.launch).await?;
        self.catch_up();
        let Some(composer) = locked.filter(|_| !self.sources.status.is_out_of_view()) else {
            return Ok(Err(Trouble::new(
                "Claude Code's terminal shows a menu or another view, or is in shell mode.",
                "Open the terminal, and close that with Esc.",
            )));
        };
        let is_at_work = self.is_in_turn(Some(&composer.shown)) || !self.requests.open.is_empty();
        if is_at_work && !will_do(self.opening()) {
            let trouble = Trouble::new("Claude Code is still at work.", "Wait, or press Stop.");
            return Ok(Err(trouble));
        }
        Ok(Ok(composer))
    }

    pub(super) async fn send_message(&mut self, message: &Message) -> Result<SendResult> {
        // Settings take effect in a running session.
        self.hooks_blocker = hooks_blocker(&self.launch);
        if let Some(trouble) = self.obstacle() {
            return Ok(SendResult::NotNow(trouble));
        }
        let will_do = |opening: Steering| message.steers && opening.message;
        let mut composer = match self.lock_safely(will_do).await? {
            Ok(composer) => composer,
            Err(trouble) => return Ok(SendResult::NotNow(trouble)),
        };
        if let Err(error) = composer.bindings.keys(ChatAction::Submit) {
            let fix = "Bind it to a key such as meta+enter.";
            return Ok(SendResult::NotNow(Trouble::new(format!("{error}."), fix)));
        }
        let is_steering = self.opening().message;
        let typed = composer.fill(message).await?;
        self.catch_up();
        if is_steering && !self.opening().message {
            bail!("The turn went on while it was being typed. It is in the terminal's composer.");
        }
        self.receipts = Receipts::default();
        let submitted = self.submit(composer, &typed, &message.text).await;
        Ok(submitted.unwrap_or_else(|error| SendResult::Unsure(format!("{error:#}"))))
    }

    /// After an error here, the message may have gone.
    async fn submit(
        &mut self,
        mut composer: LockedComposer,
        typed: &str,
        text: &str,
    ) -> Result<SendResult> {
        composer.press(ChatAction::Submit).await?;
        let has_gone = |screen: &Screen| has_left(screen, typed).then_some(());
        let left = composer.guard.wait_for(RETURN_TIMEOUT, has_gone).await;
        drop(composer);
        if left.is_ok() && self.opening().message {
            // The composer empties before the message is queued, and a turn that went on now would miss it.
            let is_queued = |this: &Self, _: &Screen| {
                let receipts = &this.receipts;
                receipts.queued || receipts.accepted || receipts.blocked.is_some()
            };
            let _ = self.follow(QUEUE_TIMEOUT, is_queued).await;
        }
        self.close_opening();
        // A slash command fires no hook, and may leave no record. Some end the agent.
        let is_command = may_be_command(text);
        let has_result = |this: &Self, screen: &Screen| {
            let receipts = &this.receipts;
            receipts.accepted
                || receipts.blocked.is_some()
                || (is_command && has_left(screen, typed))
        };
        let followed = match left {
            Ok(_) => self.follow(EFFECT_TIMEOUT, has_result).await,
            Err(error) => Err(error),
        };
        if followed.is_err() && is_command && self.pane.has_exited().await {
            return Ok(SendResult::Delivered);
        }
        if !followed? {
            bail!("Claude Code has not shown the message.");
        }
        if let Some(words) = self.receipts.blocked.take() {
            self.clear_returned(text).await;
            let reason = words.split("\n\n").next().unwrap_or_default();
            return Ok(SendResult::Failed(markup::plain(reason).replace('\n', " ")));
        }
        self.report.activity(Activity::Working);
        Ok(SendResult::Delivered)
    }

    /// Clears the composer if Claude Code puts this message back into it, where it would pass for a draft.
    async fn clear_returned(&mut self, text: &str) {
        let cleared = async {
            let returned =
                |screen: &Screen| screen::composer(&screen.text).filter(|it| it.holds(text));
            if self
                .pane
                .wait_for(RETURN_TIMEOUT, returned)
                .await?
                .is_none()
            {
                return Ok(());
            }
            let locked = LockedComposer::lock(&self.pane, &self.launch).await?;
            let Some(mut composer) = locked.filter(|it| it.shown.holds(text)) else {
                return Ok(());
            };
            self.report_taken_back(&composer.shown);
            composer.clear().await
        };
        if let Err(error) = cleared.await {
            tracing::warn!("cannot clear the composer: {error:#}");
        }
    }

    fn has_something_to_stop(&self, screen: &Screen) -> bool {
        match screen::read(&screen.text) {
            ScreenView::Composer(composer) => self.is_in_turn(Some(&composer)),
            ScreenView::Dialog(_) => true,
            _ => matches!(self.sources.status.state(), State::Busy | State::Waiting),
        }
    }

    /// Presses Esc. Where something else takes that, it presses Ctrl+C, which stops a turn in every editor mode.
    pub(super) async fn stop_turn(&mut self) -> Result<()> {
        let locked = self.pane.guard(|screen| Some(screen.clone())).await?;
        let (mut guard, screen) = locked.context("the terminal cannot be locked")?;
        self.catch_up();
        if !self.has_something_to_stop(&screen) {
            return Ok(());
        }
        ensure!(
            !self.sources.status.is_out_of_view(),
            "Claude Code's terminal shows its list of agents: stop the session there"
        );
        let Some(before) = screen::composer(&screen.text) else {
            guard.press(Key::Escape).await?;
            let has_changed = |now: &Screen| (now.text != screen.text).then_some(());
            let changed = guard.wait_for(EFFECT_TIMEOUT, has_changed).await?;
            return changed.context("Claude Code has not stopped");
        };
        let has_stopped = |this: &Self, now: &Screen| !this.has_something_to_stop(now);
        let bindings = Bindings::load(&self.launch);
        let mut stopped = false;
        if !before.inserting && bindings.keys(ChatAction::Cancel).is_ok() {
            bindings.press(&mut guard, ChatAction::Cancel).await?;
            stopped = self.follow(ESCAPE_TIMEOUT, has_stopped).await?;
        }
        if !stopped {
            guard.control('c').await?;
            stopped = self.follow(EFFECT_TIMEOUT, has_stopped).await?;
        }
        ensure!(stopped, "Claude Code has not stopped");
        drop(guard);
        let chat = self.sources.chat.as_ref();
        if let Some(text) = chat.and_then(|it| it.unanswered()).map(str::to_owned) {
            self.clear_returned(&text).await;
        }
        Ok(())
    }

    pub(super) async fn switch_mode(&mut self, mode: &str) -> Result<()> {
        self.hooks_blocker = hooks_blocker(&self.launch);
        if mode != ASK {
            let locked = self.lock_safely(|opening| opening.mode).await?;
            let mut composer = locked.map_err(as_error)?;
            composer.set_mode(mode).await?;
            self.mode = composer.shown.mode;
        } else if let Hooks::Off(reason) = self.hooks() {
            bail!("{}", ask_refusal(&reason));
        }
        read_only::set(&self.launch.dir, mode == ASK)?;
        self.report_mode();
        Ok(())
    }

    pub(super) async fn go_back(&mut self, to: &RewindPoint) -> Result<()> {
        let composer = self.lock_idle().await?;
        rewind(composer, to).await
    }
}

fn as_error(trouble: Trouble) -> anyhow::Error {
    anyhow::anyhow!("{} {}", trouble.cause, trouble.fix)
}
