//! Reads Codex's pane.
//!
//! The composer is where the terminal's cursor is, whatever is drawn around it: two rules, a tinted band or nothing.
//! A dialog takes its place, and ends the screen with a line of hints.

mod dialogs;
#[cfg(test)]
mod tests;

use beckon_web::ws_types::{PromptType, Trouble};

use crate::{
    support::{
        Dialog, DialogOnScreen, may_be_command,
        screen::{choices, contains, is_rule, unwrap},
    },
    tmux::{Screen, ScreenCursor},
};

/// The column where the composer's text starts.
const TEXT_COLUMN: u16 = 2;

/// Hints that no composer has below it.
const MENU_HINTS: [&str; 10] = [
    "esc back",
    "esc close",
    "esc cancel",
    "to cancel",
    "to go back",
    "to confirm",
    "enter to submit",
    "enter submit",
    "enter select",
    "Browsing transcript",
];

/// What a screen shows.
#[derive(Clone, Debug, PartialEq)]
pub enum ScreenView {
    Composer(Composer),
    /// A dialog that the app-server announces too, if there is one.
    Request(Box<Dialog>),
    /// The same, where the screen does not show enough to answer it.
    Form,
    /// A dialog that only the terminal UI has.
    Dialog(Box<Dialog>),
    /// Any other list or panel that waits for keys.
    Menu,
    Blank,
    /// A half-drawn frame, or a composer of a kind that was never seen.
    Unrecognised,
}

/// The field where messages are typed, and what is around it.
#[derive(Clone, Debug, PartialEq)]
pub struct Composer {
    /// The draft, or a dimmed suggestion.
    pub text: String,
    /// The row of its first line.
    pub row: usize,
    /// The cursor has left the place where a suggestion would keep it.
    pub is_typed_in: bool,
    /// The key that stops the turn, as the screen names it. Only a running turn has one.
    pub interrupt_key: Option<String>,
    pub is_planning: bool,
    /// The lines below it, as one.
    pub footer: String,
}

impl Composer {
    pub fn is_working(&self) -> bool {
        self.interrupt_key.is_some()
    }

    /// Whether it holds a slash command, or the start of one.
    pub fn has_command(&self) -> bool {
        self.text.starts_with('/') && may_be_command(&self.text)
    }

    /// Whether it holds something for the model or the shell.
    pub fn has_message(&self) -> bool {
        self.is_typed_in && !self.has_command()
    }
}

/// The rows of a screen down to the last with any text, less the dots that drift across an empty composer.
pub fn rows(screen: &str) -> Vec<String> {
    let is_dot = |c: char| matches!(c, '⠁' | '⠂' | '⠄' | '⠈' | '⠐' | '⠠' | '⡀' | '⢀');
    let clean = |line: &str| line.replace(is_dot, " ").trim_end().to_owned();
    let mut rows: Vec<String> = screen.lines().map(clean).collect();
    while rows.pop_if(|row| row.is_empty()).is_some() {}
    rows
}

/// Reads a screen with its cursor.
pub fn read_pane(screen: &Screen) -> ScreenView {
    read_with(&screen.text, screen.cursor)
}

/// Reads text alone, in which only a composer between rules can be told from a message.
pub fn read(text: &str) -> ScreenView {
    read_with(text, ScreenCursor::default())
}

fn read_with(text: &str, cursor: ScreenCursor) -> ScreenView {
    let rows = rows(text);
    let lines: Vec<&str> = rows.iter().map(String::as_str).collect();
    if lines.is_empty() {
        return ScreenView::Blank;
    }
    let place = composer_at(&lines, cursor).or_else(|| composer_between_rules(&lines));
    if let Some(composer) = place.and_then(|(first, end)| composer(&lines, first, end, cursor)) {
        return ScreenView::Composer(composer);
    }
    dialogs::read(&lines).unwrap_or_else(|| match is_menu(&lines, cursor) {
        true => ScreenView::Menu,
        false => ScreenView::Unrecognised,
    })
}

/// The last two lines, where every dialog names its keys.
fn hints(lines: &[&str]) -> String {
    unwrap(&lines[lines.len().saturating_sub(2)..])
}

fn has_menu_hint(text: &str) -> bool {
    MENU_HINTS.iter().any(|hint| text.contains(hint))
}

fn is_menu(lines: &[&str], cursor: ScreenCursor) -> bool {
    let hints = hints(lines);
    let names_key = hints.split(' ').any(|it| matches!(it, "esc" | "enter"));
    let has_list = choices(lines).iter().any(|choice| choice.selected);
    let takes_keys = has_list || (names_key && !hints.contains("to interrupt"));
    has_menu_hint(&hints) || (takes_keys && !cursor.visible)
}

/// The first row of the text that the cursor is in, and the row after its last. It hangs from a mark at the left edge.
fn composer_at(lines: &[&str], cursor: ScreenCursor) -> Option<(usize, usize)> {
    let row = usize::from(cursor.row);
    if !cursor.visible || cursor.column < TEXT_COLUMN {
        return None;
    }
    let is_continued = |line: &&str| line.is_empty() || line.starts_with("  ");
    let first = lines
        .get(..=row)?
        .iter()
        .rposition(|it| !is_continued(it))?;
    let below = lines[row + 1..].iter();
    let end = row + 1 + below.take_while(|line| line.starts_with("  ")).count();
    Some((first, end))
}

fn composer_between_rules(lines: &[&str]) -> Option<(usize, usize)> {
    let bottom = lines.iter().rposition(|line| is_rule(line, '─'))?;
    let top = lines[..bottom].iter().rposition(|it| is_rule(it, '─'))?;
    (top + 1 < bottom).then_some((top + 1, bottom))
}

fn composer(lines: &[&str], first: usize, end: usize, cursor: ScreenCursor) -> Option<Composer> {
    let mut characters = lines[first].chars();
    let mark = characters.next()?;
    let rest = characters.as_str();
    let is_chat_or_box = mark.is_alphanumeric() || "•◦■▸─│▌ ".contains(mark);
    if is_chat_or_box || !(rest.is_empty() || rest.starts_with(' ')) {
        return None;
    }
    let below = &lines[end..];
    if has_menu_hint(&hints(lines)) {
        return None;
    }
    let text = [&[rest], &lines[first + 1..end]].concat().join("\n");
    let footer = unwrap(below);
    let status = lines[first.saturating_sub(8)..first]
        .iter()
        .filter(|line| !line.starts_with([' ', '›']) && line.contains(" to interrupt)"));
    let interrupt_key = status
        .copied()
        .chain([footer.as_str()])
        .find_map(interrupt_key);
    let is_at_start = (usize::from(cursor.row), cursor.column) == (first, TEXT_COLUMN);
    Some(Composer {
        text: text.trim().to_owned(),
        row: first,
        is_typed_in: cursor.visible && !is_at_start,
        interrupt_key,
        is_planning: contains(&footer, "Plan mode"),
        footer,
    })
}

/// The key in `(4s • esc to interrupt)` or `· esc twice to interrupt`.
fn interrupt_key(line: &str) -> Option<String> {
    let (before, _) = line.rsplit_once(" to interrupt")?;
    let key = before.rsplit(['•', '·', '(', '─']).next()?;
    Some(key.trim().trim_end_matches(" twice").to_owned())
}

impl ScreenView {
    pub fn composer(&self) -> Option<&Composer> {
        match self {
            Self::Composer(composer) => Some(composer),
            _ => None,
        }
    }

    pub fn dialog(self) -> Option<Dialog> {
        match self {
            Self::Request(dialog) | Self::Dialog(dialog) => Some(*dialog),
            _ => None,
        }
    }

    /// Only the dialogs that no app-server announces. A plan's text comes from the chat, since the dialog has none.
    pub fn own_dialog(self, plan: &str) -> DialogOnScreen {
        match self {
            Self::Dialog(mut dialog) => {
                if dialog.content.prompt_type == PromptType::Plan {
                    plan.clone_into(&mut dialog.content.description);
                }
                DialogOnScreen::Shown(dialog)
            }
            Self::Blank | Self::Menu | Self::Unrecognised => DialogOnScreen::Unclear,
            Self::Composer(_) | Self::Request(_) | Self::Form => DialogOnScreen::Absent,
        }
    }
}

/// Why Codex will not start a conversation, if a screen of its own says.
pub fn start_trouble(text: &str, view: &ScreenView) -> Option<Trouble> {
    if !matches!(view, ScreenView::Menu | ScreenView::Unrecognised) {
        return None;
    }
    if contains(text, "🔒 This conversation is open in another app") {
        return Some(Trouble::new(
            "This conversation is open in another Codex.",
            "Close it there and press R in the terminal, or press F to go on in a copy.",
        ));
    }
    contains(text, "1. Sign in with ChatGPT").then(|| {
        Trouble::new(
            "Codex is not signed in.",
            "Run `codex login`, or sign in from this session's terminal.",
        )
    })
}

/// Why the model is being tried again, from the status line above the composer and the line under that.
pub fn retry(text: &str, composer: &Composer) -> Option<(String, String)> {
    let rows = rows(text);
    let above = &rows[composer.row.saturating_sub(8)..composer.row];
    let place = above.iter().rposition(|it| it.contains(" to interrupt)"))?;
    let (status, _) = above[place].rsplit_once(" (")?;
    let status = &status[status.find("Reconnecting")?..];
    let detail = above[place + 1..].iter().take_while(|it| !it.is_empty());
    let detail = unwrap(&detail.collect::<Vec<_>>());
    let detail = detail.trim_start_matches("└ ");
    Some((status.to_owned(), detail.to_owned()))
}
