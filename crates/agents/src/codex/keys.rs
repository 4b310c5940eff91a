//! The keys for Codex's composer.

use anyhow::{Context, Result};
use beckon_web::ws_types::Key;

use super::screen::{self, Composer};
use crate::{
    Message, SendResult,
    support::screen::undimmed,
    tmux::{Guard, Pane},
};

fn composer(screen: &str) -> Option<Composer> {
    screen::read(screen).composer()
}

async fn lock_idle(pane: &Pane) -> Result<Option<(Guard, Composer)>> {
    pane.guard(|screen| composer(&screen.text).filter(|it| !it.working))
        .await
}

/// Types a message and presses Enter, unless the terminal holds a draft.
pub async fn submit(pane: &Pane, message: &Message) -> Result<SendResult> {
    let Some((mut guard, mut before)) = lock_idle(pane).await? else {
        return Ok(SendResult::composer_busy());
    };
    if composer(&undimmed(&pane.capture_styled().await?)).is_none_or(|it| !it.text.is_empty()) {
        return Ok(SendResult::composer_busy());
    }
    // Codex runs a leading `!` as a command, even after a space. A word joiner draws nothing and prevents that.
    let shield = if message.text.trim_start().starts_with('!') {
        "\u{2060}"
    } else {
        ""
    };
    let images = message
        .images
        .iter()
        .map(|image| image.display().to_string());
    for piece in images.chain([format!("{shield}{} ", message.text)]) {
        guard.paste(&piece).await?;
        before = guard
            .expect("the message", |it| {
                composer(it).filter(|now| now.text != before.text)
            })
            .await?;
    }
    guard.press(Key::Enter).await?;
    let left = guard.expect("the message leaving the composer", |it| {
        composer(it)
            .is_none_or(|now| now.text != before.text)
            .then_some(())
    });
    Ok(left.await.map_or_else(
        |error| SendResult::Unsure(error.to_string()),
        |()| SendResult::Delivered,
    ))
}

pub async fn set_planning(pane: &Pane, planning: bool) -> Result<()> {
    let (mut guard, now) = lock_idle(pane).await?.context("the agent is not idle")?;
    if now.planning != planning {
        guard.press(Key::BackTab).await?;
        guard
            .expect("the other mode", |it| {
                composer(it).filter(|now| now.planning == planning)
            })
            .await?;
    }
    Ok(())
}
