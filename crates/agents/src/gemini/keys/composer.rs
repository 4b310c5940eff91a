//! Typing a message, changing the mode and stopping a turn.

use std::time::Duration;

use anyhow::{Result, bail};
use tokio::time::sleep;

use super::{AFTER_FRAME, AFTER_TEXT, BoundKeys, EFFECT_TIMEOUT};
use crate::{
    gemini::{
        MODES,
        bindings::BoundAction,
        screen::{Composer, ScreenView},
    },
    support::may_be_command,
};

/// How often a key is pressed that had no effect, or not the one wanted.
const TRIES: usize = 3;

/// Longer than the gap within which a second Esc would clear the draft or open the rewind list.
const ESCAPE_TIMEOUT: Duration = Duration::from_millis(1500);

/// A draft that can be read back from the screen exactly, and so can be taken out and put back.
pub fn movable_draft(composer: &Composer, columns: u16) -> Option<&str> {
    match &composer.draft[..] {
        [] => Some(""),
        [line] => {
            let has_stand_in = line.contains("[Pasted") || line.contains("[Image");
            let may_wrap = line.len() + 8 >= columns.into();
            (!has_stand_in && !may_wrap && !composer.is_shell).then_some(line)
        }
        _ => None,
    }
}

/// What the key that submits did.
enum Submitted {
    Left,
    /// On a busy machine, Enter can still come too soon after the text.
    AddedLine(Composer),
}

impl BoundKeys {
    /// Puts a message in the composer in place of its draft. Its echo is the proof that no dialog has the keys.
    pub async fn type_message(&mut self, composer: &Composer, text: &str) -> Result<Composer> {
        self.bindings.key(BoundAction::Submit)?;
        if composer.is_shell {
            self.leave_shell_mode().await?;
        }
        if !composer.draft.is_empty() {
            self.clear_draft().await?;
        }
        // Pasted, a leading `!` is text. The space closes completions, and keeps a last `\` from escaping Enter.
        self.guard.paste(&format!("{text} ")).await?;
        let has_text = |it: &Composer| !it.draft.is_empty() && !it.is_shell;
        self.expect_composer("the message", has_text).await
    }

    /// Submits what [`BoundKeys::type_message`] put in. Returns whether it was seen to leave the composer.
    pub async fn submit(&mut self, mut typed: Composer, text: &str) -> Result<bool> {
        let mut was_ignored = false;
        for _ in 0..TRIES {
            sleep(AFTER_TEXT).await;
            // A dialog that opened meanwhile would take the key as its answer.
            let first_line = typed.draft.first().cloned();
            let still_there = |it: &Composer| it.draft.first() == first_line.as_ref();
            let ready = |view: ScreenView| view.composer().filter(still_there);
            let Some(before) = self.wait_for(EFFECT_TIMEOUT, ready).await? else {
                return Ok(false);
            };
            self.press(BoundAction::Submit).await?;
            let effect = |view| match view {
                ScreenView::Composer(now) if !still_there(&now) => Some(Submitted::Left),
                ScreenView::Composer(now) => {
                    let has_grown = now.draft.len() > before.draft.len()
                        && now.cursor_line > before.cursor_line;
                    has_grown.then_some(Submitted::AddedLine(now))
                }
                // A command may hide the composer, or open a dialog that Beckon does not know.
                ScreenView::Blank | ScreenView::Unknown => {
                    may_be_command(text).then_some(Submitted::Left)
                }
                ScreenView::Call(_) | ScreenView::Dialog(_) => Some(Submitted::Left),
            };
            match self.wait_for(EFFECT_TIMEOUT, effect).await? {
                Some(Submitted::Left) => return Ok(true),
                Some(Submitted::AddedLine(now)) => typed = now,
                None if was_ignored || self.guard.has_unread_input() => return Ok(false),
                None => was_ignored = true,
            }
        }
        Ok(false)
    }

    /// Puts back a draft that a message displaced.
    pub async fn restore_draft(&mut self, draft: &str) -> Result<()> {
        self.expect_composer("the composer", |it| it.draft.is_empty())
            .await?;
        self.guard.paste(draft).await
    }

    pub(super) async fn clear_draft(&mut self) -> Result<()> {
        self.press(BoundAction::ClearDraft).await?;
        self.expect_composer("an empty composer", |it| it.draft.is_empty())
            .await?;
        Ok(())
    }

    /// Shell mode stays on after a `!` command, and would run the message.
    pub(super) async fn leave_shell_mode(&mut self) -> Result<()> {
        let is_shell = |view: &ScreenView| matches!(view, ScreenView::Composer(it) if it.is_shell);
        if !self.cancel_while(is_shell).await? {
            bail!("Gemini CLI is in shell mode: press Esc in its terminal");
        }
        Ok(())
    }

    /// Stops the turn, if the terminal shows one.
    pub async fn interrupt(&mut self) -> Result<()> {
        let is_running = |view: &ScreenView| match view {
            ScreenView::Composer(composer) => composer.is_in_turn(),
            ScreenView::Call(_) => true,
            _ => false,
        };
        if !self.cancel_while(is_running).await? {
            bail!("Gemini CLI did not stop");
        }
        Ok(())
    }

    /// Presses Esc until a state ends, and returns whether it did. In vim mode the first only leaves INSERT.
    async fn cancel_while(
        &mut self,
        holds: impl Fn(&ScreenView) -> bool + Send + Sync,
    ) -> Result<bool> {
        let clear = |view: ScreenView| (!view.is_unclear()).then(|| holds(&view));
        let has_ended = |view: ScreenView| (!view.is_unclear() && !holds(&view)).then_some(());
        for _ in 0..TRIES {
            self.guard.wait_until_read().await?;
            if self.wait_for(AFTER_FRAME, clear).await? != Some(true) {
                return Ok(true);
            }
            self.press(BoundAction::Cancel).await?;
            if self.wait_for(ESCAPE_TIMEOUT, has_ended).await?.is_some() {
                return Ok(true);
            }
        }
        Ok(self.wait_for(EFFECT_TIMEOUT, has_ended).await?.is_some())
    }

    /// Cycles the mode until the terminal shows this one.
    pub async fn set_mode(&mut self, composer: &Composer, mode: &str) -> Result<()> {
        if composer.is_shell {
            self.leave_shell_mode().await?;
        }
        let shows_mode = |it: &Composer| it.mode.is_some();
        let mut current = self.expect_composer("its mode", shows_mode).await?.mode;
        for _ in 0..=MODES.len() {
            if current == Some(mode) {
                return Ok(());
            }
            sleep(AFTER_FRAME).await;
            self.press(BoundAction::NextMode).await?;
            let has_changed = |it: &Composer| shows_mode(it) && it.mode != current;
            current = self
                .expect_composer("the next mode", has_changed)
                .await?
                .mode;
        }
        bail!("this session does not offer that mode")
    }
}
