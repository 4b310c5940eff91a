//! Typing into Codex's composer. Text that appears there is the proof that the next key goes there too.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{Key, Trouble};

use super::{
    keymap,
    screen::{self, Composer},
};
use crate::{
    Message,
    support::screen::undimmed,
    tmux::{Guard, Pane, Screen},
};

/// How long Codex may take to show the effect of a key, on a busy machine.
pub const EFFECT_TIMEOUT: Duration = Duration::from_secs(8);

/// Codex runs a leading `!` as a command, even after a space. This draws nothing and prevents that.
const WORD_JOINER: char = '\u{2060}';

pub fn composer(screen: &Screen) -> Option<Composer> {
    screen::read_pane(screen).composer().cloned()
}

async fn lock_idle(pane: &Pane) -> Result<Option<(Guard, Composer)>> {
    pane.guard(|screen| composer(screen).filter(|it| !it.is_working()))
        .await
}

/// A message that is in the composer, with the terminal still locked.
pub struct Typed {
    pub guard: Guard,
    /// What the composer shows for it.
    pub shown: String,
}

/// Puts a message into an empty composer, or says why that has to wait.
pub async fn type_message(pane: &Pane, message: &Message) -> Result<Result<Typed, Trouble>> {
    let Some((mut guard, composer_before)) = lock_idle(pane).await? else {
        return Ok(Err(Trouble::new(
            "Codex's terminal does not show an idle composer.",
            "Open the terminal, and close whatever is in its place.",
        )));
    };
    if has_draft(&composer_before, &pane.capture_styled().await?) {
        return Ok(Err(Trouble::new(
            "Codex's terminal holds a draft.",
            "Send it or clear it there.",
        )));
    }
    let mut text = format!("{} ", message.text);
    if text.trim_start().starts_with('!') {
        text.insert(0, WORD_JOINER);
    }
    let images = message.images.iter();
    let mut shown = composer_before.text;
    for piece in images.map(|path| path.display().to_string()).chain([text]) {
        guard.paste(&piece).await?;
        let echo = |screen: &Screen| composer(screen).filter(|it| it.text != shown);
        let echoed = guard.wait_for(EFFECT_TIMEOUT, echo).await?;
        shown = echoed
            .context("the terminal did not show the message")?
            .text;
    }
    Ok(Ok(Typed { guard, shown }))
}

/// A suggestion is dim, and leaves the cursor at the start.
fn has_draft(composer: &Composer, styled: &str) -> bool {
    let bright = screen::rows(&undimmed(styled));
    let first = bright.get(composer.row).map_or("", String::as_str);
    composer.is_typed_in || !first.trim_start_matches(['›', '»']).trim().is_empty()
}

/// Shift+Tab toggles Plan mode.
pub async fn set_planning(pane: &Pane, planning: bool) -> Result<()> {
    let (mut guard, now) = lock_idle(pane).await?.context("the agent is not idle")?;
    if now.is_planning == planning {
        return Ok(());
    }
    guard.press(Key::BackTab).await?;
    let switched = |screen: &Screen| composer(screen).filter(|it| it.is_planning == planning);
    let seen = guard.wait_for(EFFECT_TIMEOUT, switched).await?;
    ensure!(seen.is_some(), "the terminal did not show the other mode");
    Ok(())
}

/// Stops the turn with the key that the screen names. With Vim keys, the first Esc only leaves Insert mode.
pub async fn interrupt(pane: &Pane) -> Result<()> {
    let working = |screen: &Screen| composer(screen).filter(Composer::is_working);
    let Some((mut guard, before)) = pane.guard(working).await? else {
        return Ok(());
    };
    let named = before.interrupt_key.as_deref().and_then(keymap::tmux_name);
    let key = named.context("Codex stops with a key that Beckon cannot press")?;
    guard.press_named(&key).await?;
    if key == "Escape" && is_inserting(&before) {
        let left_insert = |screen: &Screen| composer(screen).filter(|it| !is_inserting(it));
        let now = guard.wait_for(EFFECT_TIMEOUT, left_insert).await?;
        if now.is_some_and(|it| it.is_working()) {
            guard.press_named(&key).await?;
        }
    }
    let stopped = |screen: &Screen| composer(screen).filter(|it| !it.is_working());
    let seen = guard.wait_for(EFFECT_TIMEOUT, stopped).await?;
    ensure!(seen.is_some(), "the terminal still shows a running turn");
    Ok(())
}

fn is_inserting(composer: &Composer) -> bool {
    composer.footer.split(' ').any(|word| word == "INSERT")
}
