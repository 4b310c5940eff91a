//! Answering a tool's dialog.
//!
//! An answer may take many keys, but only the last decides anything. [`BoundKeys::stage`] presses all the others and
//! hands that one back, so that a failure on the way leaves the request as open as it was.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{Answer, Effect, PromptContent, QuestionAnswer};
use tokio::time::sleep;

use super::{AFTER_FRAME, AFTER_TEXT, BoundKeys};
use crate::{
    gemini::{
        bindings::BoundAction,
        matching::is_on_question,
        prompts::{TAKES_NO_ANSWER, confirmation_digit},
        screen::{CallDialog, Kind, ScreenView, calls_after, plain},
        tool::{Question, Tool, ToolCall},
    },
    support::prompts,
};

/// How long the cursor is given to move, when that is only to prove that the dialog still takes keys.
const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// A plan's options, from zero.
const PLAN_AUTO_EDIT_ROW: usize = 0;
const PLAN_MANUAL_ROW: usize = 1;
const PLAN_FEEDBACK_ROW: usize = 2;

/// The key that ends a dialog, or one question of it.
#[derive(Debug)]
pub enum DecidingKey {
    Digit(char),
    /// By tmux's name for it.
    Named(String),
}

impl DecidingKey {
    /// Picks the highlighted row of a list, whatever the user's bindings.
    fn select() -> Self {
        Self::Named("Enter".into())
    }
}

impl BoundKeys {
    /// Brings the dialog to where one key gives this answer.
    pub async fn stage(
        &mut self,
        dialog: &CallDialog,
        call: &ToolCall,
        content: &PromptContent,
        answer: &Answer,
    ) -> Result<DecidingKey> {
        let effect = content.effect_of(answer);
        let key = match call.tool() {
            Tool::Ask(questions) => {
                ensure!(!dialog.is_spoken, TAKES_NO_ANSWER);
                let given = prompts::answers(content, answer);
                self.stage_questions(&questions, &given).await?
            }
            Tool::ExitPlan(_) => {
                let feedback = answer.text_value.as_deref();
                self.stage_plan(dialog, effect, feedback).await?
            }
            _ => confirmation_digit(dialog, effect)
                .map(DecidingKey::Digit)
                .context("the terminal's dialog does not offer that")?,
        };
        self.guard.wait_until_read().await?;
        Ok(key)
    }

    pub async fn decide(&mut self, key: &DecidingKey) -> Result<()> {
        match key {
            DecidingKey::Digit(digit) => self.press_digit(*digit).await,
            DecidingKey::Named(name) => self.guard.press_named(name).await,
        }
    }

    /// Whether a confirmation still takes keys, shown by moving its cursor down and back.
    ///
    /// Keys are handled in order. So any earlier one has been dealt with, and did not answer it.
    pub async fn still_takes_keys(&mut self, dialog: &CallDialog) -> Result<bool> {
        let Some(start) = dialog.cursor() else {
            return Ok(false);
        };
        let next = (start + 1) % dialog.choices.len();
        for (control, row) in [(BoundAction::Down, next), (BoundAction::Up, start)] {
            self.press(control).await?;
            let has_moved = |view: ScreenView| {
                let now = view.call()?;
                let is_same = calls_after(now.counter()) == calls_after(dialog.counter())
                    && now.heading() == dialog.heading()
                    && now.subject() == dialog.subject();
                (is_same && now.cursor() == Some(row)).then_some(())
            };
            if self.wait_for(PROBE_TIMEOUT, has_moved).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn named(&self, control: BoundAction) -> Result<DecidingKey> {
        self.bindings.key(control).map(DecidingKey::Named)
    }

    async fn stage_plan(
        &mut self,
        dialog: &CallDialog,
        effect: Option<Effect>,
        feedback: Option<&str>,
    ) -> Result<DecidingKey> {
        let row = match (effect, feedback) {
            (Some(Effect::Allow), _) => PLAN_MANUAL_ROW,
            (Some(Effect::Mode), _) => PLAN_AUTO_EDIT_ROW,
            (_, Some(feedback)) if !dialog.is_spoken => {
                self.move_to(PLAN_FEEDBACK_ROW).await?;
                return self.fill_in(feedback).await;
            }
            _ => return self.named(BoundAction::Cancel),
        };
        ensure!(!dialog.is_spoken, TAKES_NO_ANSWER);
        let label = match row {
            PLAN_MANUAL_ROW => "Yes, manually",
            _ => "Yes, automatically",
        };
        let digit = self.move_to(row).await?.digit(label);
        let digit = digit.context("the terminal's dialog does not offer that")?;
        Ok(DecidingKey::Digit(digit))
    }

    async fn stage_questions(
        &mut self,
        questions: &[Question],
        answers: &[QuestionAnswer],
    ) -> Result<DecidingKey> {
        ensure!(
            !questions.is_empty() && questions.len() == answers.len(),
            "the answer does not fit the questions"
        );
        self.go_to_first_question(questions).await?;
        if let ([question], [answer]) = (questions, answers) {
            return self.stage_question(question, answer).await;
        }
        // Each answer only moves on to the next question, and the last to a review.
        for (index, (question, answer)) in questions.iter().zip(answers).enumerate() {
            let key = self.stage_question(question, answer).await?;
            let before = self.expect_dialog("the question", |_| true).await?;
            self.decide(&key).await?;
            let is_next = |now: &CallDialog| match index + 1 {
                next if next == questions.len() => now.is_review(),
                next => now.body != before.body && is_on_question(now, questions, next),
            };
            self.expect_dialog("the next question", is_next).await?;
        }
        sleep(AFTER_FRAME).await;
        self.named(BoundAction::Confirm)
    }

    /// Someone at the terminal may have moved on to a later one.
    async fn go_to_first_question(&mut self, questions: &[Question]) -> Result<()> {
        let is_question = |it: &CallDialog| it.kind == Kind::Question;
        let mut dialog = self.expect_dialog("the question", is_question).await?;
        for _ in 0..questions.len() {
            if is_on_question(&dialog, questions, 0) {
                break;
            }
            self.press(BoundAction::PreviousQuestion).await?;
            let has_changed = |now: &CallDialog| now.body != dialog.body;
            dialog = self
                .expect_dialog("the question before", has_changed)
                .await?;
        }
        let is_first = is_on_question(&dialog, questions, 0);
        ensure!(is_first, "the terminal shows another question");
        Ok(())
    }

    /// Goes by the cursor, which is read back at each step, since the list scrolls and hides its numbers.
    async fn stage_question(
        &mut self,
        question: &Question,
        answer: &QuestionAnswer,
    ) -> Result<DecidingKey> {
        let options = question.options();
        let chosen: Vec<_> = options
            .iter()
            .map(|option| answer.selected.contains(&option.label))
            .collect();
        let text = answer.text.as_deref();
        if question.is_multi_select() {
            return self.stage_ticks(&chosen, text).await;
        }
        if let Some(row) = chosen.iter().position(|is_chosen| *is_chosen) {
            self.move_to(row).await?;
            return Ok(DecidingKey::select());
        }
        if !options.is_empty() {
            self.move_to(options.len()).await?;
        }
        self.fill_in(text.unwrap_or_default()).await
    }

    async fn stage_ticks(&mut self, chosen: &[bool], text: Option<&str>) -> Result<DecidingKey> {
        for (row, &is_chosen) in chosen.iter().enumerate() {
            if self.move_to(row).await?.is_ticked() != is_chosen {
                self.decide(&DecidingKey::select()).await?;
                let is_set = |it: &CallDialog| it.is_ticked() == is_chosen;
                self.expect_dialog("the tick", is_set).await?;
            }
        }
        // Below the options come "All of the above", the text field, and an unnumbered Done, to which Up wraps.
        if let Some(text) = text {
            let all_of_the_above = usize::from(chosen.len() > 1);
            self.move_to(chosen.len() + all_of_the_above).await?;
            return self.fill_in(text).await;
        }
        self.move_to(0).await?;
        self.press(BoundAction::Up).await?;
        self.expect_dialog("Done", CallDialog::is_on_done).await?;
        Ok(DecidingKey::select())
    }

    /// Moves the list's cursor to a row, one checked step at a time.
    async fn move_to(&mut self, row: usize) -> Result<CallDialog> {
        let has_cursor = |it: &CallDialog| {
            it.kind != Kind::Confirmation && (it.cursor().is_some() || it.is_on_done())
        };
        // Done comes after every numbered row.
        let place = |it: &CallDialog| it.cursor().unwrap_or(usize::MAX);
        let mut dialog = self.expect_dialog("the list", has_cursor).await?;
        while place(&dialog) != row {
            let at = place(&dialog);
            let step = if at < row {
                BoundAction::Down
            } else {
                BoundAction::Up
            };
            self.press(step).await?;
            let is_nearer =
                |it: &CallDialog| has_cursor(it) && place(it).abs_diff(row) < at.abs_diff(row);
            dialog = self.expect_dialog("the cursor moving", is_nearer).await?;
        }
        Ok(dialog)
    }

    /// Replaces what the focused field holds. The echo is the proof that the key given back submits this text.
    async fn fill_in(&mut self, text: &str) -> Result<DecidingKey> {
        const ECHO_LETTERS: usize = 6;
        let submit = self.named(BoundAction::Submit)?;
        self.press(BoundAction::ClearLine).await?;
        self.guard.wait_until_read().await?;
        sleep(AFTER_TEXT).await;
        let before = self.expect_dialog("the text field", |_| true).await?;
        // Without the space, which Gemini CLI trims, a lone digit would pick an option.
        self.guard.paste(&format!("{text} ")).await?;
        let letters: Vec<_> = plain(text).chars().collect();
        let ending = String::from_iter(&letters[letters.len().saturating_sub(ECHO_LETTERS)..]);
        let has_echo = |now: &CallDialog| {
            let shown = now.text();
            let is_shown = plain(&shown).contains(&ending) || shown.contains("[Pasted Text");
            now.kind == before.kind && now.body != before.body && is_shown
        };
        self.expect_dialog("the text", has_echo).await?;
        sleep(AFTER_TEXT).await;
        Ok(submit)
    }
}
