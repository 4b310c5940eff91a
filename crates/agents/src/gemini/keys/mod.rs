//! The keys for Gemini CLI's composer and dialogs. Each is pressed only after the effect of the last has been seen.

mod composer;
mod dialog;
mod rewind;

use std::time::Duration;

use anyhow::{Context, Result};
use beckon_web::ws_types::Key;

pub use self::{composer::movable_draft, dialog::DecidingKey};
use super::{
    bindings::{Bindings, BoundAction},
    screen::{CallDialog, Composer, ScreenView},
};
use crate::tmux::{Guard, Pane, Screen};

/// How long Gemini CLI may take to show the effect of a key, on a busy machine.
const EFFECT_TIMEOUT: Duration = Duration::from_secs(8);
/// An Enter that follows text more closely is taken as a new line.
const AFTER_TEXT: Duration = Duration::from_millis(80);
/// Gemini CLI draws a frame before it is ready for the next key, and can drop one that comes at once.
const AFTER_FRAME: Duration = Duration::from_millis(150);

/// The locked terminal, with the user's key bindings.
pub struct BoundKeys {
    guard: Guard,
    bindings: Bindings,
}

impl BoundKeys {
    /// Locks the terminal, and gives what it then shows.
    pub async fn lock(pane: &Pane, bindings: &Bindings) -> Result<(Self, ScreenView)> {
        let locked = pane.guard(|screen| Some(ScreenView::of(screen))).await?;
        let (guard, view) = locked.context("the terminal cannot be locked")?;
        let bindings = bindings.clone();
        let mut keyboard = Self { guard, bindings };
        if !view.is_unclear() {
            return Ok((keyboard, view));
        }
        // The frame may have been half drawn.
        let clear = |screen: &Screen| Some(ScreenView::of(screen)).filter(|it| !it.is_unclear());
        let clear = keyboard.guard.wait_for(2 * AFTER_FRAME, clear).await?;
        Ok((keyboard, clear.unwrap_or(view)))
    }

    /// Renews the lock, which lifts by itself after a few seconds.
    pub async fn keep_locked(&mut self) -> Result<()> {
        self.guard.wait_for(Duration::ZERO, |_| Some(())).await?;
        Ok(())
    }

    /// Waits for a change on the screen, keeping the lock.
    async fn wait_for<T>(
        &mut self,
        limit: Duration,
        read: impl Fn(ScreenView) -> Option<T> + Send + Sync,
    ) -> Result<Option<T>> {
        let read = |screen: &Screen| read(ScreenView::of(screen));
        self.guard.wait_for(limit, read).await
    }

    async fn press(&mut self, control: BoundAction) -> Result<()> {
        let key = self.bindings.key(control)?;
        self.guard.press_named(&key).await
    }

    async fn press_digit(&mut self, digit: char) -> Result<()> {
        self.guard.press(Key::Char(digit)).await
    }

    /// Waits for the effect of a key, and fails by naming it.
    async fn expect<T>(
        &mut self,
        what: &str,
        read: impl Fn(ScreenView) -> Option<T> + Send + Sync,
    ) -> Result<T> {
        let found = self.wait_for(EFFECT_TIMEOUT, read).await?;
        found.with_context(|| format!("the terminal did not show {what}"))
    }

    async fn expect_composer(
        &mut self,
        what: &str,
        fits: impl Fn(&Composer) -> bool + Send + Sync,
    ) -> Result<Composer> {
        self.expect(what, |view| view.composer().filter(&fits))
            .await
    }

    async fn expect_dialog(
        &mut self,
        what: &str,
        fits: impl Fn(&CallDialog) -> bool + Send + Sync,
    ) -> Result<CallDialog> {
        self.expect(what, |view| view.call().filter(&fits)).await
    }
}
