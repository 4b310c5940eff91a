//! A tmux pane as a [`Terminal`], through one control client.

use std::{path::PathBuf, time::UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use rustix::{
    fs::{Mode, OFlags},
    process::{Pid, Signal, kill_process},
};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::{
    Colours, DEFAULT_SIZE, Input, PaneState, Screen, ScreenCursor, Terminal, Tmux,
    colours::parse_version, control::ControlClient,
};

/// How long after a key, in tmux's whole seconds, the agent may still be acting on it.
const TYPING_SECONDS: u64 = 2;

/// tmux lifts a lock by itself this many seconds after it was last renewed, in case Beckon has died.
const LEASE_SECONDS: u64 = 5;

/// In a session's folder, a link to the agent's terminal if that is not the pane's but a relay's.
pub const AGENT_TTY: &str = "tty";

/// What a relay gives as its pane's path while the agent is stopped.
pub const SUSPENDED_PATH: &str = "suspended";

/// The line that precedes a capture. [`parse_capture`] reads its fields in this order.
pub(super) const FACTS: &str = "#{pane_dead} #{session_attached} #{session_activity} #{pane_width} #{pane_height} \
    #{cursor_x} #{cursor_y} #{cursor_flag} #{alternate_on} 0#{@last-key} #{==:#{pane_path},suspended} \
    #{pane_title}";

/// A connection to one session's pane.
pub struct TmuxLink {
    tmux: Tmux,
    control: ControlClient,
    session: String,
    /// `%N`.
    pane: String,
    /// The pane's terminal, and the one that a relay may have put behind it.
    ttys: [PathBuf; 2],
    /// Sees to it that the link closes when the program exits.
    _exit_watch: AbortOnDropHandle<()>,
}

impl TmuxLink {
    /// Joins a session, and clears away any lock or client that an earlier server left on it.
    pub async fn open(tmux: &Tmux, session: &str) -> Result<Self> {
        let _alone = tmux.alone().await;
        let control = ControlClient::attach(tmux, session)?;
        control.end_leftovers(session).await?;
        control.run(&["select-pane -e"]).await?;
        Self::describe(tmux, session, control).await
    }

    /// Joins a session beside the link that drives it.
    pub async fn join(tmux: &Tmux, session: &str) -> Result<Self> {
        let _alone = tmux.alone().await;
        let control = ControlClient::attach(tmux, session)?;
        Self::describe(tmux, session, control).await
    }

    async fn describe(tmux: &Tmux, session: &str, control: ControlClient) -> Result<Self> {
        let describe =
            "display-message -p '#{pane_id} #{pane_pid} #{pane_tty} #{version} #{@has-colours}'";
        let facts = control.run(&[describe]).await?;
        let facts: Vec<&str> = facts.split_whitespace().collect();
        let [pane, pid, tty, version, has_colours @ ..] = facts.as_slice() else {
            anyhow::bail!("tmux did not describe the pane");
        };
        let version = parse_version(version);
        if has_colours.is_empty()
            && let Some(colours) = Colours::unattended(version)
        {
            for words in colours.commands(version, pane) {
                control.run(&[&format!("'{}'", words.join("' '"))]).await?;
            }
            control.run(&["set-option -p @has-colours 1"]).await?;
        }
        Ok(Self {
            tmux: tmux.clone(),
            control,
            session: session.to_owned(),
            pane: (*pane).to_owned(),
            ttys: [tty.into(), tmux.session_folder(session).join(AGENT_TTY)],
            _exit_watch: tmux.watch_exit(pid.parse()?),
        })
    }

    /// tmux's id for the pane.
    pub(super) fn pane(&self) -> &str {
        &self.pane
    }

    /// Runs commands with nothing else in between, and gives their output.
    pub(super) async fn run(&self, commands: &[&str]) -> Result<String> {
        self.control.run(commands).await
    }

    /// Sets the window's size until the next terminal attaches.
    pub(super) async fn resize(&self, (columns, rows): (u16, u16)) -> Result<()> {
        let resize = format!("resize-window -t {} -x {columns} -y {rows}", self.pane);
        let follow_clients = format!("set-option -wu -t {} window-size", self.pane);
        self.control.run(&[&resize, &follow_clients]).await?;
        Ok(())
    }

    /// The tmux command that types `input`.
    pub(super) async fn typing_command(&self, input: Input) -> Result<String> {
        let pane = &self.pane;
        let as_bytes = |text: &str| {
            let bytes: Vec<_> = text.bytes().map(|b| format!("{b:02x}")).collect();
            format!("send-keys -t {pane} -H {}", bytes.join(" "))
        };
        match input {
            Input::Named(name) => {
                // The name is the last word of a command line, so it is quoted and may hold no quote.
                let is_safe = |c: char| c.is_ascii_graphic() && c != '\'';
                ensure!(name.chars().all(is_safe), "{name:?} is not a key's name");
                Ok(format!("send-keys -t {pane} -- '{name}'"))
            }
            Input::Char(c) => Ok(as_bytes(&c.to_string())),
            Input::Sequence(text) => Ok(as_bytes(&text)),
            Input::Paste(text) => {
                let buffer = format!("paste{:x}", rand::random::<u32>());
                let load = ["load-buffer", "-b", &buffer, "-"];
                self.tmux.run(load, &text).await?;
                Ok(format!("paste-buffer -t {pane} -p -r -d -b {buffer}"))
            }
        }
    }
}

#[async_trait]
impl Terminal for TmuxLink {
    async fn capture(&self) -> Result<Screen> {
        let describe = format!("display-message -p -t {} '{FACTS}'", self.pane);
        let capture = format!("capture-pane -p -t {}", self.pane);
        let output = self.control.run(&[&describe, &capture]).await?;
        let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        parse_capture(&output, now)
    }

    async fn capture_styled(&self) -> Result<String> {
        let capture = format!("capture-pane -p -e -t {}", self.pane);
        self.control.run(&[&capture]).await
    }

    async fn capture_with_history(&self, lines: u16) -> Result<String> {
        let capture = format!("capture-pane -p -S -{lines} -t {}", self.pane);
        self.control.run(&[&capture]).await
    }

    fn changes(&self) -> watch::Receiver<()> {
        self.control.changes.clone()
    }

    async fn has_exited(&self) -> bool {
        let state = self.tmux.pane_state(&self.session).await;
        matches!(state, Ok(PaneState::Dead | PaneState::Missing))
    }

    async fn lock(&self) -> Result<()> {
        let pane = &self.pane;
        let lease = rand::random::<u32>();
        let still_held = format!("##{{==:##{{@lease}},{lease}}}");
        let unlock = format!(
            r#"if -F -t {pane} "{still_held}" "select-pane -e -t {pane}" >/dev/null 2>&1; true"#
        );
        let take_lease = format!("set-option -p -t {pane} @lease {lease}");
        let arm_unlock = format!(
            r#"run-shell -b -d {LEASE_SECONDS} '"$BECKON_TMUX" -S "$BECKON_TMUX_SOCKET" {unlock}'"#
        );
        let lock = format!("select-pane -d -t {pane}");
        self.control.run(&[&take_lease, &arm_unlock, &lock]).await?;
        Ok(())
    }

    fn unlock(&self) {
        let unlock = format!("select-pane -e -t {}", self.pane);
        // A command runs even if its reply is dropped.
        drop(self.control.run(&[&unlock]));
    }

    /// Opens the lock for one command. Someone reading the scrollback would have the key go to tmux, so that ends.
    async fn input(&self, input: Input) -> Result<()> {
        let pane = &self.pane;
        let leave_scrollback = format!("copy-mode -q -t {pane}");
        let unlock = format!("select-pane -e -t {pane}");
        let send = self.typing_command(input).await?;
        let lock = format!("select-pane -d -t {pane}");
        self.control
            .run(&[&leave_scrollback, &unlock, &send, &lock])
            .await?;
        Ok(())
    }

    fn has_unread_input(&self) -> bool {
        let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        self.ttys.iter().any(|tty| {
            rustix::fs::open(tty, flags, Mode::empty())
                .and_then(rustix::io::ioctl_fionread)
                .is_ok_and(|bytes| bytes > 0)
        })
    }

    /// Only a relay's agent is ever suspended, and the relay takes this signal as the order.
    async fn wake(&self) -> Result<()> {
        let describe = format!("display-message -p -t {} '#{{pane_pid}}'", self.pane);
        let pid = self.control.run(&[&describe]).await?.trim().parse()?;
        let relay = Pid::from_raw(pid).context("the pane has no process")?;
        Ok(kill_process(relay, Signal::CONT)?)
    }

    async fn restore_size(&self) -> Result<()> {
        self.resize(DEFAULT_SIZE).await
    }
}

/// Reads the line of [`FACTS`] and the text below it. `now` is in seconds since the Unix epoch.
pub(super) fn parse_capture(output: &str, now: u64) -> Result<Screen> {
    let (facts, text) = output.split_once('\n').unwrap_or((output, ""));
    let mut fields = facts.splitn(12, ' ');
    let mut number = || {
        fields
            .next()
            .and_then(|field| field.parse::<u64>().ok())
            .with_context(|| format!("tmux described the pane as {facts:?}"))
    };
    let is_dead = number()? == 1;
    ensure!(!is_dead, "the agent has exited");
    let clients = number()?;
    let last_activity = number()?;
    let columns = number()?.try_into()?;
    let rows = number()?.try_into()?;
    let cursor = ScreenCursor {
        column: number()?.try_into()?,
        row: number()?.try_into()?,
        visible: number()? == 1,
    };
    let alternate = number()? == 1;
    let last_key = number()?.max(last_activity);
    let suspended = number()? == 1;
    Ok(Screen {
        text: text.to_owned(),
        title: fields.next().unwrap_or_default().trim().to_owned(),
        size: (columns, rows),
        cursor,
        alternate,
        // One of the clients is Beckon's.
        attached: clients > 1,
        recent_key: now <= last_key + TYPING_SECONDS,
        suspended,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capture_has_its_cursor_and_a_title_with_spaces() {
        let screen =
            parse_capture("0 2 100 80 24 4 7 1 0 0 0 Ready (my app) \n> hi\n", 101).unwrap();
        let expected = Screen {
            text: "> hi\n".into(),
            title: "Ready (my app)".into(),
            size: (80, 24),
            cursor: ScreenCursor {
                column: 4,
                row: 7,
                visible: true,
            },
            alternate: false,
            attached: true,
            recent_key: true,
            suspended: false,
        };
        assert_eq!(screen, expected);
    }

    #[test]
    fn a_relay_adds_its_last_key_and_a_suspension() {
        let screen = parse_capture("0 2 100 80 24 0 0 1 0 0500 1 x\n", 501).unwrap();
        assert!(screen.typing() && screen.suspended);
    }

    #[test]
    fn a_dead_pane_and_unreadable_facts_are_errors() {
        assert!(parse_capture("1 1 100 80 24 0 0 1 0 x\n", 200).is_err());
        assert!(parse_capture("0 1\n", 200).is_err());
    }
}
