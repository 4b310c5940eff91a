//! The only way to type into a pane.
//!
//! A late key approves the next dialog, so a key is sent only with the terminal's own input locked, after keys in
//! flight have settled and the screen has been checked.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::Key;
use tokio::time::{Instant, sleep};

use super::{Input, Pane, Screen};

/// The terminal lifts a lock by itself some seconds later than this, in case Beckon has died.
const RENEW_AFTER: Duration = Duration::from_secs(2);

/// After a person's key, the screen must stand still this long. A spinner never does, hence the limit.
const STILL_FOR: Duration = Duration::from_millis(400);
const STILLNESS_TIMEOUT: Duration = Duration::from_millis(1500);

/// How long an agent may take to read what was typed. Nothing announces that it has, so it is polled.
const READ_TIMEOUT: Duration = Duration::from_secs(4);
const READ_POLL: Duration = Duration::from_millis(5);

/// How long an agent may take to show the effect of a key, on a busy machine.
const EFFECT_TIMEOUT: Duration = Duration::from_secs(8);

/// Holds the lock until dropped. What a person types meanwhile is discarded, so be brief.
pub struct Guard {
    pane: Pane,
    renewed: Instant,
}

impl Pane {
    /// Locks the terminal's input, lets keys in flight take effect, and captures. Only if `check`
    /// finds what it expects are keys possible.
    pub async fn guard<T>(
        &self,
        check: impl FnOnce(&Screen) -> Option<T> + Send,
    ) -> Result<Option<(Guard, T)>> {
        let mut guard = Guard {
            pane: self.clone(),
            renewed: Instant::now(),
        };
        self.terminal.lock().await?;
        let had_unread_input = self.has_unread_input();
        guard.wait_until_read().await?;
        let mut screen = self.capture().await?;
        if screen.recent_key || had_unread_input {
            screen = self.once_still(screen).await?;
        }
        Ok(check(&screen).map(|found| (guard, found)))
    }

    /// The screen when it has stopped changing, or has been given long enough to.
    async fn once_still(&self, mut screen: Screen) -> Result<Screen> {
        let started = Instant::now();
        while started.elapsed() < STILLNESS_TIMEOUT {
            let differs = |now: &Screen| (now.text != screen.text).then(|| now.clone());
            match self.wait_for(STILL_FOR, differs).await? {
                Some(changed) => screen = changed,
                None => break,
            }
        }
        Ok(screen)
    }

    /// Presses Esc, but only if `check` finds something that it would stop.
    pub async fn escape_if<T>(
        &self,
        check: impl FnOnce(&Screen) -> Option<T> + Send,
    ) -> Result<()> {
        match self.guard(check).await? {
            Some((mut guard, _)) => guard.press(Key::Escape).await,
            None => Ok(()),
        }
    }

    /// Keeps anyone who is attached from answering, so that an answer given by another channel cannot race theirs.
    pub async fn exclude_person(&self) -> Result<Option<Guard>> {
        if !self.capture().await?.attached {
            return Ok(None);
        }
        let locked = self.guard(|_| Some(())).await?;
        Ok(locked.map(|(guard, ())| guard))
    }
}

impl Guard {
    async fn renew(&mut self) -> Result<()> {
        if self.renewed.elapsed() > RENEW_AFTER {
            self.renewed = Instant::now();
            self.pane.terminal.lock().await?;
        }
        Ok(())
    }

    /// Waits until the agent has read all that was typed. It would act on that first, on a screen that nobody checked.
    pub async fn wait_until_read(&mut self) -> Result<()> {
        let started = Instant::now();
        while self.has_unread_input() {
            ensure!(
                started.elapsed() < READ_TIMEOUT,
                "the agent has not read the last keys that were typed into its terminal"
            );
            sleep(READ_POLL).await;
            self.renew().await?;
        }
        Ok(())
    }

    async fn input(&mut self, input: Input) -> Result<()> {
        self.wait_until_read().await?;
        self.renew().await?;
        self.pane.terminal.input(input).await
    }

    /// Whether the agent has yet to read a key that was sent.
    pub fn has_unread_input(&self) -> bool {
        self.pane.has_unread_input()
    }

    /// Presses a key.
    pub async fn press(&mut self, key: Key) -> Result<()> {
        let name = match key {
            Key::Up => "Up",
            Key::Down => "Down",
            Key::Left => "Left",
            Key::Right => "Right",
            Key::Enter => "Enter",
            Key::Escape => "Escape",
            Key::Tab => "Tab",
            Key::BackTab => "BTab",
            Key::Backspace => "BSpace",
            Key::Char(c) => {
                ensure!(!c.is_control(), "{c:?} is not a key that can be typed");
                return self.input(Input::Char(c)).await;
            }
        };
        self.press_named(name).await
    }

    /// Presses a key by tmux's name for it, such as `M-Enter`. tmux types a name that it does not know as text.
    pub async fn press_named(&mut self, name: &str) -> Result<()> {
        self.input(Input::Named(name.to_owned())).await
    }

    /// Presses a key by the bytes that a terminal sends for it.
    pub async fn press_sequence(&mut self, bytes: &str) -> Result<()> {
        self.input(Input::Sequence(bytes.to_owned())).await
    }

    /// Control and a letter.
    pub async fn control(&mut self, letter: char) -> Result<()> {
        self.press_named(&format!("C-{letter}")).await
    }

    /// A bracketed paste.
    pub async fn paste(&mut self, text: &str) -> Result<()> {
        self.input(Input::Paste(pasteable(text))).await
    }

    /// [`Pane::wait_for`], keeping the lock.
    pub async fn wait_for<T>(
        &mut self,
        limit: Duration,
        mut read: impl FnMut(&Screen) -> Option<T> + Send,
    ) -> Result<Option<T>> {
        let deadline = Instant::now() + limit;
        loop {
            self.renew().await?;
            let left = deadline.saturating_duration_since(Instant::now());
            let found = self.pane.wait_for(left.min(RENEW_AFTER), &mut read).await?;
            if found.is_some() || left <= RENEW_AFTER {
                return Ok(found);
            }
        }
    }

    /// Waits for the effect of a key, and fails by naming it.
    pub async fn expect<T>(
        &mut self,
        what: &str,
        mut read: impl FnMut(&str) -> Option<T> + Send,
    ) -> Result<T> {
        self.wait_for(EFFECT_TIMEOUT, |screen| read(&screen.text))
            .await?
            .with_context(|| format!("the terminal did not show {what}"))
    }

    /// Moves a list's cursor to a row, one checked step at a time. `cursor` reads its row from a screen.
    pub async fn move_to(
        &mut self,
        row: usize,
        cursor: impl Fn(&str) -> Option<usize> + Send + Sync,
    ) -> Result<()> {
        let mut at = self.expect("the list", &cursor).await?;
        while at != row {
            let step = if at < row { Key::Down } else { Key::Up };
            self.press(step).await?;
            let nearer = |now: &usize| now.abs_diff(row) < at.abs_diff(row);
            at = self
                .expect("the cursor moving", |screen| cursor(screen).filter(nearer))
                .await?;
        }
        Ok(())
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.pane.terminal.unlock();
    }
}

/// The text with one kind of line end, and no control character that could end a paste early.
pub fn pasteable(text: &str) -> String {
    let lines = text.replace("\r\n", "\n").replace('\r', "\n");
    lines
        .chars()
        .filter(|c| !c.is_control() || matches!(c, '\n' | '\t'))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::Replay;

    #[tokio::test(start_paused = true)]
    async fn no_key_follows_one_that_the_agent_has_not_read() {
        let replay = Replay::new("gemini");
        let pane = replay.pane();
        let (mut guard, ()) = pane.guard(|_| Some(())).await.unwrap().unwrap();
        replay.terminal.stall();
        guard.press(Key::Char('1')).await.unwrap();
        assert!(guard.press(Key::Enter).await.is_err());
        drop(guard);
        assert!(pane.guard(|_| Some(())).await.is_err());
        assert_eq!(replay.terminal.typed(), ["1"]);
        assert!(!replay.terminal.is_locked());
    }

    #[test]
    fn a_paste_cannot_end_itself() {
        assert_eq!(
            pasteable("a\x1b[201~\u{9b}201~\r\n\tb\x03\rc"),
            "a[201~201~\n\tb\nc"
        );
    }
}
