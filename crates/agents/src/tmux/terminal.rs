//! What Beckon needs of an agent's terminal. tmux provides it, and so does a replay in tests.

use anyhow::Result;
use async_trait::async_trait;
use tokio::sync::watch;

/// What a pane shows.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Screen {
    /// Plain `capture-pane -p` text.
    pub text: String,
    pub title: String,
    /// Columns and rows.
    pub size: (u16, u16),
    pub cursor: ScreenCursor,
    /// Whether the agent draws on the alternate screen, which has no scrollback.
    pub alternate: bool,
    /// Whether a person's terminal is attached.
    pub attached: bool,
    /// Whether a key may have come a moment ago, perhaps from a terminal that has since detached.
    pub recent_key: bool,
    /// Whether the agent is stopped, as by Ctrl+Z.
    pub suspended: bool,
}

/// The terminal's own cursor, counted from zero at the top left.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ScreenCursor {
    pub column: u16,
    pub row: u16,
    pub visible: bool,
}

impl Screen {
    /// Whether someone at the terminal pressed a key a moment ago, and so may be answering too.
    pub fn typing(&self) -> bool {
        self.attached && self.recent_key
    }
}

/// Something typed into a terminal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Input {
    /// A key by tmux's name for it: `Enter`, `C-s`, `M-Enter`.
    Named(String),
    Char(char),
    /// The bytes of one key, for a key that tmux would not send by name.
    Sequence(String),
    /// A bracketed paste.
    Paste(String),
}

/// A terminal that an agent runs in. Adapters use it through [`super::Pane`], which guards the keys.
#[async_trait]
pub trait Terminal: Send + Sync {
    /// Fails once the agent has exited, or the link to its terminal is lost.
    async fn capture(&self) -> Result<Screen>;

    /// The visible text with its colour escapes.
    async fn capture_styled(&self) -> Result<String>;

    /// The visible text, below up to this many lines that have scrolled away.
    async fn capture_with_history(&self, _lines: u16) -> Result<String> {
        Ok(self.capture().await?.text)
    }

    /// Changes whenever the screen may have, and closes with the link.
    fn changes(&self) -> watch::Receiver<()>;

    /// Whether the agent is known to have exited. It can tell after the link is lost.
    async fn has_exited(&self) -> bool;

    /// Discards what people type, until [`Terminal::unlock`] or for a few seconds after the last call.
    async fn lock(&self) -> Result<()>;

    /// Lets people type again.
    fn unlock(&self);

    /// Types into the locked terminal.
    async fn input(&self, input: Input) -> Result<()>;

    /// Whether the agent has yet to read something that was typed.
    fn has_unread_input(&self) -> bool;

    /// Continues an agent that is suspended.
    async fn wake(&self) -> Result<()> {
        Ok(())
    }

    /// Undoes a size left by a small terminal. The next terminal to attach sets its own again.
    async fn restore_size(&self) -> Result<()>;
}
