//! Typing into the composer. The proof that it is safe to submit is that the text has appeared there.

use std::{sync::LazyLock, time::Duration};

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::Key;
use regex_lite::{Captures, Regex};

use super::bindings::{Bindings, ChatAction};
use crate::{
    Launch, Message,
    claude::screen::{self, Composer},
    support::screen::{contains, squeeze},
    tmux::{Guard, Pane, Screen, pasteable},
};

/// A paste of more lines or characters reaches the model wrapped in `<pasted_content>`.
const PASTE_LINES: usize = 3;
const PASTE_CHARS: usize = 700;
/// Typing more than this in pieces would hold the terminal too long, so it goes as one paste.
const MAX_PIECES: usize = 400;

/// White space, or a repeated line, can leave the screen as it was. The next piece then follows after this.
const PIECE_ECHO: Duration = Duration::from_millis(500);
const ECHO_TIMEOUT: Duration = Duration::from_secs(8);

/// A mention whose path has spaces, as Beckon's completion and a shell write it.
static ESCAPED_MENTION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(^|\s)@((?:[^\s"\\]+\\ )+[^\s"\\]+)"#).expect("the pattern is valid")
});

/// The composer, with the terminal locked.
pub struct LockedComposer {
    pane: Pane,
    pub guard: Guard,
    pub bindings: Bindings,
    /// As it was when it was locked.
    pub shown: Composer,
}

impl LockedComposer {
    /// Locks the terminal, if it shows the composer and that would take a message.
    pub async fn lock(pane: &Pane, launch: &Launch) -> Result<Option<Self>> {
        let for_messages = |screen: &Screen| screen::composer(&screen.text).filter(|it| !it.shell);
        let locked = pane.guard(for_messages).await?;
        Ok(locked.map(|(guard, shown)| Self {
            pane: pane.clone(),
            guard,
            bindings: Bindings::load(launch),
            shown,
        }))
    }

    /// Presses the keys of an action.
    pub async fn press(&mut self, action: ChatAction) -> Result<()> {
        self.bindings.press(&mut self.guard, action).await
    }

    /// Types a message, and leaves it unsent. Gives the composer's text.
    pub async fn fill(&mut self, message: &Message) -> Result<String> {
        self.bindings.keys(ChatAction::Submit)?;
        self.stash_draft().await?;
        for (count, image) in (1..).zip(&message.images) {
            self.guard.paste(&image.to_string_lossy()).await?;
            let has_image = |it: &Composer| it.text.matches("[Image").count() >= count;
            self.expect("the image", has_image).await?;
        }
        let text = as_typed(&message.text);
        for piece in pieces(&text) {
            self.paste(piece).await?;
        }
        let ending = last_word(&text);
        let echo = |screen: &Screen| {
            let typed = screen::typed_text(screen).filter(|it| !it.is_empty())?;
            (contains(&typed, ending) || typed.contains("[Pasted text")).then_some(typed)
        };
        let typed = self.guard.wait_for(ECHO_TIMEOUT, echo).await?;
        typed.context("the terminal did not show the message")
    }

    /// Empties the composer. Ctrl+C cannot be bound anew.
    pub async fn clear(&mut self) -> Result<()> {
        let before = self.expect("the composer", |_| true).await?;
        self.guard.control('c').await?;
        let has_changed = |it: &Composer| it.text != before.text;
        self.expect("an empty composer", has_changed).await?;
        Ok(())
    }

    /// Cycles through the modes until the footer names this one.
    pub async fn set_mode(&mut self, mode: &str) -> Result<()> {
        let mut seen = vec![self.shown.mode];
        while self.shown.mode != Some(mode) {
            let before = self.shown.mode;
            self.press(ChatAction::CycleMode).await?;
            let is_next = |it: &Composer| it.mode.is_some() && it.mode != before;
            self.shown = self.expect("the next mode", is_next).await?;
            let is_new = !seen.contains(&self.shown.mode);
            ensure!(is_new, "this session does not offer that mode");
            seen.push(self.shown.mode);
        }
        Ok(())
    }

    /// Waits for the composer to pass a test.
    pub async fn expect(
        &mut self,
        what: &str,
        test: impl Fn(&Composer) -> bool + Send + Sync,
    ) -> Result<Composer> {
        let passing = |screen: &str| screen::composer(screen).filter(&test);
        self.guard.expect(what, passing).await
    }

    /// Claude Code puts a stashed draft back after the next message.
    async fn stash_draft(&mut self) -> Result<()> {
        if self.has_draft().await? {
            let draft = self.shown.text.clone();
            self.press(ChatAction::Stash).await?;
            self.expect("the draft put aside", |it| it.text != draft)
                .await?;
        }
        Ok(())
    }

    /// Tells a draft from a placeholder: by the cursor, else by dimness, else by whether it survives a typed space.
    pub async fn has_draft(&mut self) -> Result<bool> {
        let before = self.pane.capture().await?;
        let Some(shown) = screen::composer(&before.text).filter(|it| !it.text.is_empty()) else {
            return Ok(false);
        };
        if shown.has_caret_inside(&before) {
            return Ok(true);
        }
        if !screen::has_bright_text(&self.pane.capture_styled().await?) {
            return Ok(false);
        }
        self.guard.paste(" ").await?;
        let with_space = |now: &Screen| {
            let composer = screen::composer(&now.text)?;
            (now.cursor != before.cursor || composer.text != shown.text).then_some(composer)
        };
        let after = self.guard.wait_for(ECHO_TIMEOUT, with_space).await?;
        let after = after.context("the composer does not take text")?;
        self.guard.press(Key::Backspace).await?;
        let is_back = |now: &Screen| (now.cursor == before.cursor).then_some(());
        self.guard.wait_for(PIECE_ECHO, is_back).await?;
        Ok(!after.text.is_empty())
    }

    async fn paste(&mut self, piece: &str) -> Result<()> {
        let before = screen::typed_text(&self.pane.capture().await?)
            .context("a dialog opened while the message was being typed")?;
        self.guard.paste(piece).await?;
        let echo = |screen: &Screen| screen::typed_text(screen).filter(|now| *now != before);
        self.guard.wait_for(PIECE_ECHO, echo).await?;
        Ok(())
    }
}

/// A leading `!` would run a command. The last space closes completions, and keeps `\` from escaping Enter.
fn as_typed(text: &str) -> String {
    let text = pasteable(text);
    let quoted = |found: &Captures| format!("{}@\"{}\"", &found[1], found[2].replace("\\ ", " "));
    let text = ESCAPED_MENTION.replace_all(&text, quoted);
    let lead = if text.starts_with('!') { " " } else { "" };
    format!("{lead}{text} ")
}

/// Up to eight plain characters that end the text. Others may be drawn in some other way.
fn last_word(text: &str) -> &str {
    let text = text.trim_end();
    let plain = text.bytes().rev().take_while(u8::is_ascii_alphanumeric);
    &text[text.len() - plain.take(8).count()..]
}

fn pieces(text: &str) -> Vec<&str> {
    let mut all = Vec::new();
    let mut start = 0;
    let mut lines = 1;
    let mut chars = 0;
    for (at, c) in text.char_indices() {
        if chars >= PASTE_CHARS || (c == '\n' && lines == PASTE_LINES) {
            all.push(&text[start..at]);
            start = at;
            lines = 1;
            chars = 0;
        }
        lines += usize::from(c == '\n');
        chars += c.len_utf16();
    }
    all.push(&text[start..]);
    if all.len() > MAX_PIECES {
        return vec![text];
    }
    all
}

/// Whether the composer no longer holds what was typed.
pub fn has_left(screen: &Screen, typed: &str) -> bool {
    screen::typed_text(screen).is_none_or(|now| squeeze(&now) != squeeze(typed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pieces_are_small_and_make_the_whole() {
        let text = format!("{}\n\n\n\n{}", "line\n".repeat(9), "😀".repeat(900));
        let pieces = pieces(&text);
        assert_eq!(pieces.concat(), text);
        for piece in pieces {
            assert!(piece.split('\n').count() <= PASTE_LINES);
            assert!(piece.encode_utf16().count() < 790);
        }
    }

    #[test]
    fn text_keeps_its_meaning() {
        assert_eq!(as_typed("\u{1}!ls"), " !ls ");
        assert_eq!(
            as_typed(r"see @docs/my\ old\ plan.md and a@b\ c"),
            r#"see @"docs/my old plan.md" and a@b\ c "#
        );
    }
}
