//! A person's keys and window size, for a terminal that tmux does not draw on.
//!
//! To tmux and so to the guard, this is an attached client like any other: the input lock discards its keys.

use std::time::UNIX_EPOCH;

use anyhow::Result;

use super::{Tmux, control::ControlClient};

/// tmux's parser fails on a command with thousands of arguments.
const BYTES_PER_COMMAND: usize = 256;

/// A control client that stands for a person.
pub struct Keyboard {
    control: ControlClient,
    /// When tmux was last told of a key, in seconds since the Unix epoch.
    last_key: u64,
}

impl Keyboard {
    /// Joins a session with a terminal of so many columns and rows.
    pub async fn attach(tmux: &Tmux, session: &str, size: (u16, u16)) -> Result<Self> {
        let _alone = tmux.alone().await;
        let control = ControlClient::attach_for_person(tmux, session)?;
        control.run(&[&resize_command(size)]).await?;
        Ok(Self {
            control,
            last_key: 0,
        })
    }

    /// Types these bytes as they are. All of them meet the lock in the same state.
    pub fn type_bytes(&mut self, bytes: &[u8]) {
        if bytes.is_empty() {
            return;
        }
        let mut commands = vec!["copy-mode -q".to_owned()];
        // tmux counts only a real terminal's keys as activity.
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        if now != self.last_key {
            self.last_key = now;
            commands.push(format!("set-option -p @last-key {now}"));
        }
        for chunk in bytes.chunks(BYTES_PER_COMMAND) {
            let hex: Vec<_> = chunk.iter().map(|byte| format!("{byte:02x}")).collect();
            commands.push(format!("send-keys -H {}", hex.join(" ")));
        }
        let commands: Vec<&str> = commands.iter().map(String::as_str).collect();
        drop(self.control.run(&commands));
    }

    /// Tells tmux the terminal's new columns and rows.
    pub fn resize(&self, size: (u16, u16)) {
        drop(self.control.run(&[&resize_command(size)]));
    }

    /// Returns when tmux has detached this client, as it does when the agent exits.
    pub async fn detached(&self) {
        let mut changes = self.control.changes.clone();
        while changes.changed().await.is_ok() {}
    }

    /// Leaves, after the keys that are on their way.
    pub async fn detach(self) {
        self.control.close().await;
    }
}

fn resize_command((columns, rows): (u16, u16)) -> String {
    format!("refresh-client -C {columns}x{rows}")
}
