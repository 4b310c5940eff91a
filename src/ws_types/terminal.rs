//! Calls for watching a session's terminal, and typing into it.

use serde::{Deserialize, Serialize};

use super::{SessionId, calls::calls, is_default};

calls! {
    "terminal/screen": GetScreen => TerminalScreen as Repeatable,
    "terminal/type": TypeKeys => Typed,
}

/// The most keystrokes that one call takes.
pub const MAX_KEYSTROKES: usize = 1_000;

/// The longest paste, in bytes.
pub const MAX_PASTE_BYTES: usize = 64 << 10;

/// One of a session's terminals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TerminalKind {
    #[default]
    Agent,
    /// The user's shell in the session's folder. It starts when it is first asked for.
    Shell,
}

/// What a terminal shows. With `after`, the reply waits a few seconds for something newer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetScreen {
    pub session_id: SessionId,
    #[serde(default)]
    pub terminal: TerminalKind,
    /// The `revision` that the client has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<u32>,
    /// The columns and rows that the client has room for. An attached terminal's size comes first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<(u16, u16)>,
}

/// What a terminal shows at one moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TerminalScreen {
    /// Differs whenever anything else here does.
    pub revision: u32,
    pub target: KeyTarget,
    pub columns: u16,
    /// Every row, with secrets masked.
    pub lines: Vec<Vec<Span>>,
}

/// What keys would go to. Each dialog is a new target, and animation or an echo is not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyTarget(pub u32);

impl KeyTarget {
    /// The agent's composer, or the shell.
    pub const INPUT: Self = Self(0);
}

/// Neighbouring cells of one style.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Span {
    pub text: String,
    pub columns: u16,
    #[serde(default, skip_serializing_if = "is_default")]
    pub style: Style,
}

/// Red, green and blue.
pub type Colour = (u8, u8, u8);

/// How a run of a terminal's text is drawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Style {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub foreground: Option<Colour>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub background: Option<Colour>,
    #[serde(skip_serializing_if = "is_default")]
    pub bold: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub dim: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub italic: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub underline: bool,
    /// The two colours change places. The cursor is drawn so.
    #[serde(skip_serializing_if = "is_default")]
    pub inverse: bool,
}

/// Types keys in order, each only while the terminal still has this target.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TypeKeys {
    pub session_id: SessionId,
    #[serde(default)]
    pub terminal: TerminalKind,
    /// From the screen that the user saw.
    pub target: KeyTarget,
    pub keys: Vec<Keystroke>,
}

/// How many of the keys went in, and why the rest did not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Typed {
    /// How many of the keys went in.
    pub count: usize,
    /// Why the rest did not.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refusal: Option<String>,
}

/// Something to type into a terminal.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Keystroke {
    Up,
    Down,
    Left,
    Right,
    Home,
    End,
    PageUp,
    PageDown,
    Tab,
    BackTab,
    Backspace,
    Delete,
    Enter,
    Escape,
    Char(char),
    /// Control and a letter.
    Control(char),
    Paste(String),
}

impl Keystroke {
    /// Its name for people.
    pub fn label(&self) -> String {
        let name = match self {
            Self::Up => "Up",
            Self::Down => "Down",
            Self::Left => "Left",
            Self::Right => "Right",
            Self::Home => "Home",
            Self::End => "End",
            Self::PageUp => "Page Up",
            Self::PageDown => "Page Down",
            Self::Tab => "Tab",
            Self::BackTab => "Shift+Tab",
            Self::Backspace => "Backspace",
            Self::Delete => "Delete",
            Self::Enter => "Enter",
            Self::Escape => "Esc",
            Self::Char(' ') => "Space",
            Self::Char(character) => return character.to_string(),
            Self::Control(letter) => return format!("Ctrl+{}", letter.to_ascii_uppercase()),
            Self::Paste(_) => "pasted text",
        };
        name.to_owned()
    }
}

impl From<super::Key> for Keystroke {
    fn from(key: super::Key) -> Self {
        use super::Key;
        match key {
            Key::Up => Self::Up,
            Key::Down => Self::Down,
            Key::Left => Self::Left,
            Key::Right => Self::Right,
            Key::Enter => Self::Enter,
            Key::Escape => Self::Escape,
            Key::Tab => Self::Tab,
            Key::BackTab => Self::BackTab,
            Key::Backspace => Self::Backspace,
            Key::Char(character) => Self::Char(character),
        }
    }
}
