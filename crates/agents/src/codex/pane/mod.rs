//! Codex with no app-server: prompts from the pane by the keys that it shows, and the rest from the rollout.
//!
//! Codex draws its composer before it asks about trust, so the session has started only once Codex holds a
//! conversation. A turn runs from its `task_started` record to its last, and that first record is the proof that a
//! message was taken.

mod follower;
mod open_files;
#[cfg(test)]
mod tests;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use beckon_web::ws_types::{
    Answer, Capability, Key, NoticeKind, PromptContent, PromptType, Trouble,
};
use tokio::time::{Instant, timeout};

use self::follower::{Follower, Memo};
use super::{
    MODES,
    commands::{SlashCommands, chat_lines},
    keymap,
    keys::{self, EFFECT_TIMEOUT, Typed},
    screen::{self, Composer, ScreenView},
};
use crate::{
    Activity, Adapter, Committed, Event, Launch, Link, Message, Prepared, Reading, RequestKey,
    RewindPoint, SendResult,
    support::{
        DialogOnScreen, Dialogs, Reporter, mask_secrets, may_be_command, modes, notice,
        prompts::follow_up, read_only, until,
    },
    tmux::{Pane, Screen},
};

/// How long messages wait for the dialog that follows a plan, or the turn that follows its approval.
const PLAN_STEP_TIMEOUT: Duration = Duration::from_secs(3);

/// The hint that shows while a note is typed under a question.
const NOTES_HINT: &str = "clear notes";

/// The adapter for a session with no app-server.
pub struct PaneAdapter {
    launch: Launch,
    pane: Pane,
    report: Reporter,
    dialogs: Dialogs,
    commands: SlashCommands,
    follower: Follower,
    /// The last screen, to tell a change from an animation.
    rows: Vec<String>,
    has_started: bool,
    /// Until when a plan's next step is expected.
    expecting: Option<Instant>,
    trouble: Option<Trouble>,
}

impl PaneAdapter {
    pub fn new(link: Link) -> Self {
        // All but going back.
        link.events.send(Event::Capabilities(vec![
            Capability::Chat,
            Capability::Terminal,
            Capability::Images,
            Capability::Interrupt,
        ]));
        Self {
            dialogs: Dialogs::new(&link),
            commands: SlashCommands::new(&link),
            follower: Follower::new(&link),
            report: Reporter::new(link.events),
            launch: link.launch,
            pane: link.pane,
            rows: Vec::new(),
            has_started: false,
            expecting: None,
            trouble: None,
        }
    }

    /// `None` if the screen and the rollout leave it open.
    fn activity(&self, view: &ScreenView) -> Option<Activity> {
        if !self.has_started {
            return Some(Activity::Starting);
        }
        let is_busy =
            self.follower.memo.is_in_turn || self.expecting.is_some() || self.commands.is_running();
        match view {
            _ if is_busy => Some(Activity::Working),
            ScreenView::Composer(composer) if composer.is_working() => Some(Activity::Working),
            ScreenView::Request(_) | ScreenView::Form | ScreenView::Dialog(_) => {
                Some(Activity::Working)
            }
            ScreenView::Composer(_) | ScreenView::Menu => Some(Activity::Idle),
            // A message that cannot be typed then says why.
            ScreenView::Unrecognised if self.follower.has_thread => Some(Activity::Idle),
            ScreenView::Unrecognised | ScreenView::Blank => None,
        }
    }

    fn report_mode(&mut self, is_planning: bool) {
        let offered = MODES.iter().filter(|(id, _)| *id != "ask");
        let offered = modes(
            offered.map(|(id, label)| super::mode_with_policy(id, label, false)),
            "default",
        );
        let current = if is_planning { "plan" } else { "default" };
        self.report.modes(current, offered);
    }

    /// A turn that recorded nothing has left its message, and the reason, only on the screen.
    fn report_empty_turn(&mut self, screen: &Screen, composer: &Composer) {
        let mut lines = chat_lines(&screen.text, composer.row);
        let message = lines.iter().rposition(|line| line.starts_with('›'));
        lines.drain(..message.unwrap_or(0));
        lines.retain(|line| !line.contains("Worked for "));
        let has_reason = lines.iter().any(|line| line.starts_with(['•', '■']));
        if let Some(id) = self.follower.empty_turn.take_if(|_| has_reason) {
            let text = mask_secrets(&lines.join("\n"), &self.launch.env);
            self.report
                .send(Event::Item(notice(id, NoticeKind::Error, text)));
        }
    }

    /// Types a note under "None of the above". Text with no such row chosen would submit the first option.
    async fn prepare_note<'a>(
        &'a mut self,
        question: &PromptContent,
        note: &str,
    ) -> Result<Prepared<'a>> {
        let same = |text: &str| {
            let dialog = screen::read(text).dialog();
            dialog.filter(|it| it.content.description == question.description)
        };
        let locked = self.pane.guard(|screen| same(&screen.text)).await?;
        let (mut guard, _) = locked.context("the terminal shows something else")?;
        let cursor = |text: &str| Some(same(text)?.cursor);
        guard.move_to(question.options.len(), cursor).await?;
        guard.press(Key::Tab).await?;
        let with_field = |text: &str| text.contains(NOTES_HINT).then(|| screen::rows(text));
        let before = guard.expect("the field for notes", with_field).await?;
        guard.paste(note).await?;
        let echoed = |text: &str| with_field(text).filter(|now| *now != before);
        guard.expect("the text", echoed).await?;
        Ok(Prepared::new(async move {
            let closed = async {
                guard.press(Key::Enter).await?;
                let has_closed = |text: &str| (!text.contains(NOTES_HINT)).then_some(());
                guard.expect("the question closing", has_closed).await
            };
            match closed.await {
                Ok(()) => Committed::Taken,
                Err(error) => Committed::InDoubt(format!("{error:#}")),
            }
        }))
    }

    /// Returns once a turn has begun after this many.
    async fn turn_begins(&mut self, turns_before: u64, shown: &str) -> Result<()> {
        let mut pane = self.pane.clone();
        loop {
            self.follower.search_soon();
            self.follower.catch_up(&mut self.report);
            if self.follower.turns > turns_before {
                return Ok(());
            }
            // With no rollout to read, the composer taking the text is all there is to see.
            let composer = keys::composer(&pane.capture().await?);
            if !self.follower.is_local() && composer.is_some_and(|it| it.text != shown) {
                return Ok(());
            }
            tokio::select! {
                () = self.follower.wait() => {}
                () = pane.changed() => {}
            }
        }
    }
}

/// Every dialog is read from the screen here, and the last call tells one from the next that looks the same.
fn dialog_in(view: ScreenView, memo: &Memo) -> DialogOnScreen {
    match view {
        ScreenView::Request(mut dialog) => {
            dialog.occasion += &memo.call;
            DialogOnScreen::Shown(dialog)
        }
        view => view.own_dialog(&memo.plan),
    }
}

/// Whether a composer is that of a conversation. The one that Codex draws before it has any says neither.
fn shows_conversation(composer: &Composer) -> bool {
    composer.footer.contains("for agents") || composer.footer.contains("context left")
}

#[async_trait]
impl Adapter for PaneAdapter {
    fn is_synced(&self) -> bool {
        true
    }

    fn trouble(&self) -> Option<Trouble> {
        self.trouble.clone()
    }

    async fn wait(&mut self) {
        tokio::select! {
            () = self.follower.wait() => {}
            () = until(self.commands.deadline()) => {}
            () = until(self.expecting) => {}
        }
    }

    async fn observe(&mut self, screen: &Screen) -> Result<Reading> {
        let view = screen::read_pane(screen);
        let rows = screen::rows(&screen.text);
        if rows != self.rows && !self.follower.memo.is_in_turn {
            self.follower.search_soon();
        }
        self.rows = rows;
        let threads_before = self.follower.threads;
        self.follower.catch_up(&mut self.report);
        if self.follower.threads > threads_before {
            self.commands.forget();
        }

        let memo = &self.follower.memo;
        let read = |text: &str| dialog_in(screen::read(text), memo);
        let shown = dialog_in(view.clone(), memo);
        self.dialogs.observe(shown, &self.report, read).await?;

        let composer = view.composer();
        let is_in_turn = memo.is_in_turn;
        self.has_started |= self.follower.has_thread || composer.is_some_and(shows_conversation);
        if is_in_turn || composer.is_some_and(Composer::is_working) {
            self.commands.forget();
        } else {
            self.commands.observe(screen, &view, &self.report).await?;
        }
        if !is_in_turn && std::mem::take(&mut self.follower.has_new_plan) {
            self.expecting = Some(Instant::now() + PLAN_STEP_TIMEOUT);
        }
        let has_come = is_in_turn || matches!(view, ScreenView::Dialog(_));
        self.expecting
            .take_if(|by| has_come || *by <= Instant::now());

        self.trouble = screen::start_trouble(&screen.text, &view);
        if let Some(composer) = composer.filter(|_| self.has_started) {
            self.report_mode(composer.is_planning);
            self.report_empty_turn(screen, composer);
            if let Some((status, detail)) = screen::retry(&screen.text, composer) {
                self.trouble = Some(super::retry_trouble(super::retry_cause(&status, &detail)));
            }
        }
        if let Some(activity) = self.activity(&view) {
            self.report.activity(activity);
        }
        Ok(match view {
            ScreenView::Menu if self.commands.is_running() => Reading::Known,
            ScreenView::Form | ScreenView::Menu | ScreenView::Unrecognised => Reading::Unknown,
            _ => Reading::Known,
        })
    }

    async fn prepare<'a>(
        &'a mut self,
        key: &'a RequestKey,
        content: &'a PromptContent,
        answer: &'a Answer,
    ) -> Result<Prepared<'a>> {
        if content.prompt_type == PromptType::Question
            && answer.selected_option.is_none()
            && let Some(note) = &answer.text_value
        {
            return self.prepare_note(content, note).await;
        }
        self.follower.catch_up(&mut self.report);
        let memo = &self.follower.memo;
        let read = |text: &str| dialog_in(screen::read(text), memo);
        let prepared = self.dialogs.prepare(key, answer, read).await?;
        let report = &self.report;
        let expecting = &mut self.expecting;
        Ok(prepared.inspect(move |committed| {
            if *committed != Committed::Taken {
                return;
            }
            report.send_all(follow_up(content, answer));
            if super::approves_plan(content, answer) {
                *expecting = Some(Instant::now() + PLAN_STEP_TIMEOUT);
            }
        }))
    }

    async fn send(&mut self, message: &Message) -> Result<SendResult> {
        let message = &message.with_files_named();
        ensure!(
            !read_only::is_on(&self.launch.dir),
            "this session was to be in Ask mode, which needs Codex's app-server"
        );
        if may_be_command(&message.text) && message.images.is_empty() {
            return self.commands.run(message, &mut self.report).await;
        }
        let Typed { mut guard, shown } = match keys::type_message(&self.pane, message).await? {
            Ok(typed) => typed,
            Err(trouble) => return Ok(SendResult::NotNow(trouble)),
        };
        self.commands.forget();
        let turns_before = self.follower.turns;
        let taken = async {
            guard.press_named(&keymap::submit_key(&self.launch)).await?;
            guard.wait_until_read().await?;
            drop(guard);
            let begun = timeout(EFFECT_TIMEOUT, self.turn_begins(turns_before, &shown));
            begun.await.context("Codex has not begun a turn for it")?
        };
        if let Err(error) = taken.await {
            return Ok(SendResult::Unsure(format!("{error:#}")));
        }
        self.report.activity(Activity::Working);
        Ok(SendResult::Delivered)
    }

    async fn interrupt(&mut self) -> Result<()> {
        keys::interrupt(&self.pane).await
    }

    async fn set_mode(&mut self, mode: &str) -> Result<()> {
        ensure!(
            matches!(mode, "default" | "plan"),
            "that mode needs Codex's app-server"
        );
        read_only::set(&self.launch.dir, false)?;
        let is_planning = mode == "plan";
        keys::set_planning(&self.pane, is_planning).await?;
        self.report_mode(is_planning);
        Ok(())
    }

    async fn rewind(&mut self, _: &RewindPoint) -> Result<()> {
        bail!("going back needs Codex's app-server")
    }

    async fn finish(&mut self) {
        self.follower.catch_up(&mut self.report);
    }
}
