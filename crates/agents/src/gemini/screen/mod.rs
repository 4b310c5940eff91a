//! Reads Gemini CLI's terminal.
//!
//! The title says whether a turn is running, and the terminal's cursor sits in the composer whenever that takes keys.
//! The user can turn the title off, and the cursor leaves while the window is not focused, so the text is read too.
//!
//! A dialog is a box at the left edge that ends the screen, in place of the composer. A quoted one is indented, and
//! has the composer below it. In screen-reader mode there are no boxes, and a dialog is a list that ends the screen.

mod call;
mod composer;
mod dialogs;
mod history;
mod spoken;

pub use self::{
    call::{CallDialog, Counter, Kind, calls_after},
    composer::Composer,
    history::{Exchange, last_echo},
};
use crate::{
    support::{
        Dialog,
        screen::{lines, unbox},
    },
    tmux::{Screen, ScreenCursor},
};

/// Stays below a dialog that has been answered, until the new process draws.
const RESTARTING: &str = "Gemini CLI is restarting";

/// What the terminal shows.
#[derive(Clone, Debug, PartialEq)]
pub enum ScreenView {
    Composer(Composer),
    /// A dialog about a tool call.
    Call(CallDialog),
    /// Any other dialog that Beckon knows.
    Dialog(Box<Dialog>),
    /// Gemini CLI has yet to draw anything.
    Blank,
    Unknown,
}

/// What the title says of the turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Title {
    Ready,
    Working,
    ActionRequired,
}

impl Title {
    /// `None` where the user has made the title static or hidden it.
    pub fn read(title: &str) -> Option<Self> {
        let words = title.trim_start_matches(|c: char| !c.is_alphanumeric());
        // With `showStatusInTitle`, the model's thoughts stand in for "Working".
        if title.starts_with('✦') || words.starts_with("Working") {
            Some(Self::Working)
        } else if words.starts_with("Action Required") {
            Some(Self::ActionRequired)
        } else if words.starts_with("Ready") {
            Some(Self::Ready)
        } else {
            None
        }
    }
}

impl ScreenView {
    pub fn of(screen: &Screen) -> Self {
        let title = Title::read(&screen.title);
        read(&screen.text, title, Some(screen.cursor))
    }

    /// As much as a plain capture tells.
    pub fn of_text(text: &str) -> Self {
        read(text, None, None)
    }

    /// Whether it may be a frame that is half drawn, and so proves nothing.
    pub fn is_unclear(&self) -> bool {
        matches!(self, Self::Blank | Self::Unknown)
    }

    pub fn composer(self) -> Option<Composer> {
        match self {
            Self::Composer(composer) => Some(composer),
            _ => None,
        }
    }

    pub fn call(self) -> Option<CallDialog> {
        match self {
            Self::Call(dialog) => Some(dialog),
            _ => None,
        }
    }
}

fn read(text: &str, title: Option<Title>, cursor: Option<ScreenCursor>) -> ScreenView {
    let mut lines: Vec<_> = lines(text).into_iter().map(without_scrollbar).collect();
    while lines.pop_if(|line| line.is_empty()).is_some() {}
    if lines
        .last()
        .is_none_or(|last| last.trim_start().starts_with(RESTARTING))
    {
        return ScreenView::Blank;
    }
    if let Some(body) = last_box(&lines) {
        return read_box(body);
    }
    if let Some(view) = spoken::list_dialog(&lines) {
        return view;
    }
    let Some(composer) = Composer::read(&lines, title, cursor) else {
        return spoken::question(&lines).map_or(ScreenView::Unknown, ScreenView::Call);
    };
    match dialog_above(&composer) {
        Some(dialog) => ScreenView::Call(dialog),
        None => ScreenView::Composer(composer),
    }
}

/// With `collapseDrawerDuringApproval` off, the composer stays below a tool's dialog but takes no keys.
fn dialog_above(composer: &Composer) -> Option<CallDialog> {
    if !composer.may_be_under_dialog() {
        return None;
    }
    let above: Vec<_> = composer.above.iter().map(String::as_str).collect();
    // A finished command's box can hold any text, but never has a dialog's heading.
    read_box(last_box(&above)?)
        .call()
        .filter(CallDialog::has_heading)
}

fn read_box(body: Vec<String>) -> ScreenView {
    if let Some(dialog) = CallDialog::read(&body) {
        ScreenView::Call(dialog)
    } else if let Some(dialog) = dialogs::read(&body) {
        ScreenView::Dialog(Box::new(dialog))
    } else {
        ScreenView::Unknown
    }
}

/// What is inside the box that ends these lines. Its top may have scrolled away.
fn last_box(lines: &[&str]) -> Option<Vec<String>> {
    let (bottom, above) = lines.split_last()?;
    if !is_edge(bottom, '╰') {
        return None;
    }
    let top = above.iter().rposition(|line| is_edge(line, '╭'));
    let inside = &above[top.map_or(0, |top| top + 1)..];
    Some(inside.iter().map(|line| unbox(line).to_owned()).collect())
}

fn is_edge(line: &str, corner: char) -> bool {
    indent(line) <= 1 && line.trim_start().starts_with(corner)
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The alternate buffer has a scrollbar in its last column.
fn without_scrollbar(line: &str) -> &str {
    const BLOCKS: [char; 3] = ['█', '▄', '▀'];
    match line.strip_suffix(BLOCKS) {
        Some(rest) if rest.chars().count() >= 20 && !rest.ends_with(BLOCKS) => rest.trim_end(),
        _ => line,
    }
}

/// Whether a line is blank, or only a rule or a band of colour.
fn is_decoration(line: &str) -> bool {
    line.chars().all(|c| " ─▄▀█".contains(c))
}

/// Letters and digits alone, which survive wrapping and the rendering of markdown.
pub fn plain(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}
