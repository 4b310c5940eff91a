//! Reads Claude Code's pane.
//!
//! The screen never says alone that the agent is idle or that it waits: the status file and the hooks do. It adds the
//! mode, the draft, and which dialog has the keyboard. Colours and themes play no part.
//!
//! There are two layouts. In the usual one the composer is a `❯` line between two rules, and a dialog hangs from a
//! rule at the left edge and ends the screen. Assistant text is always indented, so a quoted dialog has no such rule.
//! The screen reader's layout is in [`flat`].

mod dialog;
mod flat;
mod prompt;
mod trust;

pub use self::dialog::{ChoiceInput, Dialog, Kind};
use crate::{
    support::{
        self, DialogOnScreen,
        screen::{contains, is_rule, lines, undimmed},
    },
    tmux::Screen,
};

/// The footer's words for each mode, and the id that `--permission-mode` takes.
const FOOTER_MODES: [(&str, &str); 6] = [
    ("manual mode on", "manual"),
    ("accept edits on", "acceptEdits"),
    ("plan mode on", "plan"),
    ("auto mode on", "auto"),
    ("bypass permissions on", "bypassPermissions"),
    ("don't ask on", "dontAsk"),
];

const NEW_SESSION_PLACEHOLDER: &str = "describe a task for a new session";

/// The spinner is among this many lines of text above the composer.
const SPINNER_WITHIN: usize = 12;

/// What the pane shows.
#[derive(Clone, Debug, PartialEq)]
pub enum ScreenView {
    Composer(Composer),
    /// The dialog of a call or a form.
    Dialog(Dialog),
    /// A dialog that nothing but the screen tells of.
    Startup(Box<support::Dialog>),
    Blank,
    Unknown,
}

/// The box that messages are typed into.
#[derive(Clone, Debug, PartialEq)]
pub struct Composer {
    /// The draft, or a placeholder.
    pub text: String,
    /// The row and column at which its text starts.
    pub origin: (usize, usize),
    pub mode: Option<&'static str>,
    /// The footer offers to interrupt. A status line can hide that.
    pub working: bool,
    /// `!` was typed, so Enter would run a command.
    pub shell: bool,
    /// It is in vim's INSERT mode, which takes the first Esc for itself.
    pub inserting: bool,
}

/// Reads a plain capture.
pub fn read(screen: &str) -> ScreenView {
    let lines = lines(screen);
    if lines.is_empty() || flat::is_greeting(&lines) {
        return ScreenView::Blank;
    }
    let Some(composer) = framed_composer(&lines) else {
        let view = dialog::read(&lines, false).or_else(|| flat::read(&lines));
        return view.unwrap_or(ScreenView::Unknown);
    };
    let rule = composer.origin.0 - 1;
    let hint = lines[rule.saturating_sub(4)..rule].concat();
    if contains(&hint, "clear your message to answer")
        && let Some(view) = dialog::read(&lines[..rule], true)
    {
        return view;
    }
    ScreenView::Composer(composer)
}

/// The composer, if the capture shows it.
pub fn composer(screen: &str) -> Option<Composer> {
    match read(screen) {
        ScreenView::Composer(composer) => Some(composer),
        _ => None,
    }
}

/// The dialog of a call or a form, if the capture shows one.
pub fn dialog(screen: &str) -> Option<Dialog> {
    match read(screen) {
        ScreenView::Dialog(dialog) => Some(dialog),
        _ => None,
    }
}

/// The capture, as far as start-up dialogs go.
pub fn dialog_on_screen(screen: &str) -> DialogOnScreen {
    match read(screen) {
        ScreenView::Startup(dialog) => DialogOnScreen::Shown(dialog),
        ScreenView::Composer(_) | ScreenView::Dialog(_) => DialogOnScreen::Absent,
        ScreenView::Blank | ScreenView::Unknown => DialogOnScreen::Unclear,
    }
}

/// What the composer holds. A tall draft can push all else off a flat screen, and then the cursor marks its end.
pub fn typed_text(screen: &Screen) -> Option<String> {
    match read(&screen.text) {
        ScreenView::Composer(composer) if !composer.shell => Some(composer.text),
        ScreenView::Unknown if screen.cursor.visible && !flat::asks(&lines(&screen.text)) => {
            let rows = usize::from(screen.cursor.row) + 1;
            Some(screen.text.lines().take(rows).collect())
        }
        _ => None,
    }
}

/// Whether a capture with colours has text in the composer that is not dim, as a placeholder is.
pub fn has_bright_text(styled: &str) -> bool {
    composer(&undimmed(styled)).is_none_or(|composer| !composer.text.is_empty())
}

/// What the spinner says of a failed request that will be tried again: `500 Boom · retrying in 3s · attempt 4/10`.
pub fn retry_notice(screen: &str, composer: &Composer) -> Option<String> {
    let above: Vec<_> = screen.lines().take(composer.origin.0).collect();
    let near = above.iter().rev().filter(|line| !line.trim().is_empty());
    let line = near.take(SPINNER_WITHIN).find(|line| {
        let is_speech = line.starts_with([' ', '●', '⏺', '❯']) || flat::is_speech(line);
        !is_speech && line.to_lowercase().contains("· retrying")
    })?;
    let words = line.trim_start_matches(|c: char| !c.is_alphanumeric());
    // The countdown changes every second, and tells nothing new.
    let parts = words.split('·').map(str::trim);
    let lasting: Vec<_> = parts
        .filter(|part| !part.to_lowercase().starts_with("retrying"))
        .collect();
    Some(lasting.join(", "))
}

/// The text of a menu or a panel, without the chat above it.
pub fn panel_text(screen: &str) -> String {
    let lines = lines(screen);
    let top = lines.iter().rposition(|line| is_top_edge(line));
    lines[top.map_or(0, |top| top + 1)..].join("\n")
}

fn is_top_edge(line: &str) -> bool {
    is_rule(line, '─') || line.starts_with("▔▔▔")
}

/// A rule may hold the session's name, or say how much of a long draft is hidden.
fn framed_composer(lines: &[&str]) -> Option<Composer> {
    let is_edge = |line: &&str| line.starts_with("───");
    let bottom = lines.iter().rposition(is_edge)?;
    let top = lines[..bottom].iter().rposition(is_edge)?;
    let (first, rest) = lines[top + 1..bottom].split_first()?;
    let scrolled = lines[top].contains('↑').then_some(*first);
    let start = first.strip_prefix(['❯', '!']).or(scrolled)?;
    if !rest.iter().all(|it| it.is_empty() || it.starts_with(' ')) {
        return None;
    }
    let below = &lines[bottom + 1..];
    // The user's status line comes above the footer, and can say anything.
    let own_start = below.iter().rposition(|line| mode_in(line).is_some());
    let footer = below[own_start.unwrap_or(0)..].concat();
    // A menu can have a box too, and what is typed into the one in the list of agents starts a new session.
    let has_menu_keys = contains(&footer, "esc to cancel") || footer.contains("enter to ");
    if (own_start.is_none() && has_menu_keys) || first.ends_with(NEW_SESSION_PLACEHOLDER) {
        return None;
    }
    let text = [&[start], rest].concat().join("\n");
    Some(Composer {
        shell: first.starts_with('!'),
        ..Composer::new(&text, (top + 1, 2), &footer)
    })
}

fn mode_in(footer: &str) -> Option<&'static str> {
    let mut modes = FOOTER_MODES.iter();
    let (_, id) = modes.find(|(words, _)| contains(footer, words))?;
    Some(id)
}

impl Composer {
    fn new(text: &str, origin: (usize, usize), footer: &str) -> Self {
        Self {
            text: text.trim().to_owned(),
            origin,
            mode: mode_in(footer),
            working: contains(footer, "to interrupt"),
            shell: false,
            inserting: footer.contains("-- INSERT --"),
        }
    }

    /// Whether the terminal's cursor is somewhere past the start of the text, where it never is in a placeholder.
    pub fn has_caret_inside(&self, screen: &Screen) -> bool {
        let (row, column) = self.origin;
        let last_row = row + self.text.lines().count().saturating_sub(1);
        let caret = (screen.cursor.row.into(), screen.cursor.column.into());
        caret > (row, column) && caret.0 <= last_row
    }

    /// Whether it holds this text, or as much of its end as fits.
    pub fn holds(&self, text: &str) -> bool {
        let shown = support::screen::squeeze(&self.text);
        !shown.is_empty() && support::screen::squeeze(text).ends_with(&shown)
    }
}
