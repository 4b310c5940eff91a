//! The only way to type into a pane.
//!
//! A late key approves the next dialog, so a key is sent only with the terminal's own input locked, after keys in
//! flight have settled and the screen has been checked.

use std::time::Duration;

use anyhow::{Context, Result};
use beckon_web::ws_types::Key;
use rustix::fs::{Mode, OFlags};
use tokio::time::Instant;

use super::{Pane, Screen};

/// tmux lifts a lock by itself this many seconds after it was last renewed, in case Beckon has died.
const LEASE_SECONDS: u64 = 5;
const RENEW_AFTER: Duration = Duration::from_secs(2);

/// After a person's key, the screen must stand still this long. A spinner never does, hence the limit.
const QUIET: Duration = Duration::from_millis(400);
const SETTLE_LIMIT: Duration = Duration::from_millis(1500);

/// How long an agent may take to show the effect of a key, on a busy machine.
const PATIENCE: Duration = Duration::from_secs(8);

/// Holds the lock until dropped. What a person types meanwhile is discarded, so be brief.
pub struct Guard {
    pane: Pane,
    renewed: Instant,
}

impl Pane {
    /// Locks the terminal's input, lets keys in flight settle, and captures. Only if `check`
    /// finds what it expects are keys possible.
    pub async fn guard<T>(
        &self,
        check: impl FnOnce(&Screen) -> Option<T> + Send,
    ) -> Result<Option<(Guard, T)>> {
        let mut guard = Guard {
            pane: self.clone(),
            renewed: Instant::now(),
        };
        guard.lock().await?;
        let mut screen = self.capture().await?;
        let started = Instant::now();
        let mut unsettled = screen.recent_key;
        while unsettled && started.elapsed() < SETTLE_LIMIT {
            let changed = self
                .wait_for(QUIET, |now| (now.text != screen.text).then(|| now.clone()))
                .await?;
            unsettled = changed.is_some() || self.has_unread_input();
            screen = changed.unwrap_or(screen);
        }
        // An agent that has not even read a person's key will act on it before Beckon's.
        anyhow::ensure!(
            !(screen.recent_key && self.has_unread_input()),
            "the agent is still taking keys from the terminal"
        );
        Ok(check(&screen).map(|found| (guard, found)))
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
        match self.capture().await?.attached {
            true => Ok(self.guard(|_| Some(())).await?.map(|(guard, ())| guard)),
            false => Ok(None),
        }
    }

    fn has_unread_input(&self) -> bool {
        rustix::fs::open(
            &self.tty,
            OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC,
            Mode::empty(),
        )
        .and_then(rustix::io::ioctl_fionread)
        .is_ok_and(|bytes| bytes > 0)
    }
}

impl Guard {
    async fn lock(&mut self) -> Result<()> {
        let (id, lease) = (&self.pane.id, rand::random::<u32>());
        let still_held = format!("##{{==:##{{@lease}},{lease}}}");
        let unlock = format!(
            r#"if -F -t {id} "{still_held}" "select-pane -e -t {id}" >/dev/null 2>&1; true"#
        );
        self.renewed = Instant::now();
        let commands = [
            &format!("set-option -p -t {id} @lease {lease}"),
            &format!(
                r#"run-shell -b -d {LEASE_SECONDS} '"$BECKON_TMUX" -S "$BECKON_TMUX_SOCKET" {unlock}'"#
            ),
            &format!("select-pane -d -t {id}"),
        ];
        self.pane
            .control
            .run(&commands.map(String::as_str))
            .await
            .map(drop)
    }

    async fn renew(&mut self) -> Result<()> {
        if self.renewed.elapsed() > RENEW_AFTER {
            self.lock().await
        } else {
            Ok(())
        }
    }

    /// Opens the lock for one command. Someone reading the scrollback would have the key go to tmux, so that ends.
    async fn input(&mut self, command: &str, arguments: &str) -> Result<()> {
        self.renew().await?;
        let to_pane = |command: &str| format!("{command} -t {}", self.pane.id);
        let send = format!("{} {arguments}", to_pane(command));
        let commands = [
            &to_pane("copy-mode -q"),
            &to_pane("select-pane -e"),
            &send,
            &to_pane("select-pane -d"),
        ];
        self.pane
            .control
            .run(&commands.map(String::as_str))
            .await
            .map(drop)
    }

    /// Whether the agent has yet to read a key that was sent.
    pub fn has_unread_input(&self) -> bool {
        self.pane.has_unread_input()
    }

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
                anyhow::ensure!(!c.is_control(), "{c:?} is not a key that can be typed");
                &c.to_string()
                    .bytes()
                    .fold("-H".to_owned(), |hex, byte| format!("{hex} {byte:02x}"))
            }
        };
        self.input("send-keys", name).await
    }

    /// Control and a letter.
    pub async fn control(&mut self, letter: char) -> Result<()> {
        self.input("send-keys", &format!("C-{letter}")).await
    }

    /// A bracketed paste.
    pub async fn paste(&mut self, text: &str) -> Result<()> {
        let buffer = format!("paste{}", self.pane.id);
        self.pane
            .tmux
            .run(["load-buffer", "-b", &buffer, "-"], &pasteable(text))
            .await?;
        self.input("paste-buffer", &format!("-p -r -d -b {buffer}"))
            .await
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
        let found = self.wait_for(PATIENCE, |screen| read(&screen.text)).await?;
        found.with_context(|| format!("the terminal did not show {what}"))
    }

    /// Moves a list's cursor to a row, one checked step at a time. `cursor` reads its row from a screen.
    pub async fn move_to(
        &mut self,
        row: usize,
        cursor: impl Fn(&str) -> Option<usize> + Send + Sync,
    ) -> Result<()> {
        let mut at = self.expect("the list", &cursor).await?;
        while at != row {
            self.press(if at < row { Key::Down } else { Key::Up })
                .await?;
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
        drop(
            self.pane
                .control
                .run(&[&format!("select-pane -e -t {}", self.pane.id)]),
        );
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

    #[test]
    fn a_paste_cannot_end_itself() {
        assert_eq!(
            pasteable("a\x1b[201~\u{9b}201~\r\n\tb\x03\rc"),
            "a[201~201~\n\tb\nc"
        );
    }
}
