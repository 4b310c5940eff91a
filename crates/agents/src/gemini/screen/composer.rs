//! The composer, and the lines around it that tell the mode and the state of the turn.
//!
//! Its frame depends on the theme, the colour depth and several settings, so nothing here needs one.

use super::{Title, indent, is_decoration};
use crate::tmux::ScreenCursor;

/// Shown in an empty composer. They are needed only while the cursor is elsewhere.
const PLACEHOLDERS: [&str; 4] = [
    "Type your message",
    "Type your shell command",
    "Press 'Esc' for NORMAL mode",
    "Press 'i' for INSERT mode",
];

/// What begins the composer's first line, and what that says. The words are for screen readers.
const MARKS: [(&str, Option<Indicator>); 7] = [
    (">", None),
    ("!", Some(Indicator::Shell)),
    ("*", Some(Indicator::Mode("yolo"))),
    ("Shell mode", Some(Indicator::Shell)),
    ("YOLO mode", Some(Indicator::Mode("yolo"))),
    ("Plan mode", Some(Indicator::Mode("plan"))),
    ("Accepting edits", Some(Indicator::Mode("auto_edit"))),
];

const HINTS: [&str; 2] = ["? for shortcuts", "press tab twice for more"];
const SPINNER: &str = "(esc to cancel, ";
const SHELL_WAITS: &str = "Shell awaiting input";

/// The mode's line is at most this far above the composer, with the debug console between them.
const INDICATOR_RANGE: usize = 16;

/// What the screen shows while no dialog is up.
#[derive(Clone, Debug, PartialEq)]
pub struct Composer {
    /// The lines of the draft, as they are wrapped.
    pub draft: Vec<String>,
    /// Which of them the cursor is on. `None` while the composer does not have the focus.
    pub cursor_line: Option<usize>,
    /// `None` while nothing shows it.
    pub mode: Option<&'static str>,
    /// `!` was typed, so Enter would run a command.
    pub is_shell: bool,
    pub title: Option<Title>,
    /// The line with the spinner, or with a hint while there is none.
    pub status: String,
    /// The chat above it.
    pub above: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Indicator {
    Mode(&'static str),
    Shell,
}

/// A line that begins as the composer's first does. So does each past message.
struct MarkedLine<'a> {
    indicator: Option<Indicator>,
    /// What follows the mark and its space.
    text: &'a str,
    /// Where that text begins.
    column: usize,
}

impl<'a> MarkedLine<'a> {
    fn read(line: &'a str) -> Option<Self> {
        if indent(line) > 1 {
            return None;
        }
        let marked = line.trim_start();
        let voice = marked.strip_prefix("🎤 ");
        let marked = voice.unwrap_or(marked);
        MARKS.iter().find_map(|&(mark, indicator)| {
            let text = match marked.strip_prefix(mark)? {
                "" => "",
                rest => rest.strip_prefix(' ')?,
            };
            let column = indent(line) + voice.map_or(0, |_| 3) + mark.len() + 1;
            Some(Self {
                indicator,
                text,
                column,
            })
        })
    }

    fn has_placeholder(&self) -> bool {
        let words = self.text.strip_prefix("  ").map(str::trim_start);
        words.is_some_and(|words| PLACEHOLDERS.iter().any(|it| words.starts_with(it)))
    }
}

impl Composer {
    pub(super) fn read(
        lines: &[&str],
        title: Option<Title>,
        cursor: Option<ScreenCursor>,
    ) -> Option<Self> {
        let (row, first) = (0..lines.len())
            .rev()
            .find_map(|row| Some((row, MarkedLine::read(lines[row])?)))?;
        let below = &lines[row + 1..];
        let cursor_line = cursor.and_then(|cursor| cursor_line(cursor, row, &first, below));
        let mode_line = (row.saturating_sub(INDICATOR_RANGE)..row)
            .rev()
            .find_map(|row| Some((row, indicator(lines[row])?)));
        // The mode's line is above the composer, and below every past message.
        let is_below_mode = mode_line.is_some() && !below.iter().any(|it| indicator(it).is_some());
        if cursor_line.is_none() && !first.has_placeholder() && !is_below_mode {
            return None;
        }
        // A placeholder is set in by two spaces, and the cursor stays before it.
        let is_at_start = cursor_line == Some(0)
            && cursor.is_some_and(|it| first.column == usize::from(it.column));
        let is_empty = first.has_placeholder() || (is_at_start && first.text.starts_with("  "));
        let draft = if is_empty {
            Vec::new()
        } else {
            draft(&first, below, cursor_line)
        };
        let (above, status) = split_status(&lines[..mode_line.map_or(row, |(row, _)| row)]);
        let shown = first.indicator.or(mode_line.map(|(_, shown)| shown));
        let mut composer = Self {
            draft,
            cursor_line,
            mode: None,
            is_shell: shown == Some(Indicator::Shell),
            title,
            status: status.trim().to_owned(),
            above: above.iter().map(|&line| line.to_owned()).collect(),
        };
        composer.mode = match shown {
            Some(Indicator::Mode(mode)) => Some(mode),
            // The minimal layout names every mode but the default, except during a turn or under suggestions.
            None if composer.is_idle() && composer.draft.is_empty() => Some("default"),
            Some(Indicator::Shell) | None => None,
        };
        Some(composer)
    }

    /// Whether no turn is running, and Gemini CLI holds no message back.
    pub fn is_idle(&self) -> bool {
        !self.is_in_turn() && !self.has_queue()
    }

    pub fn is_in_turn(&self) -> bool {
        match self.title {
            Some(title) => title != Title::Ready,
            None => self.has_spinner(),
        }
    }

    /// Whether a tool's dialog has surely closed. The title changes before one is drawn, and after it has gone.
    pub fn rules_out_dialog(&self) -> bool {
        match self.title {
            Some(title) => title != Title::ActionRequired || self.has_waiting_shell(),
            None => self.has_spinner() || self.has_hint() || self.cursor_line.is_some(),
        }
    }

    pub(super) fn may_be_under_dialog(&self) -> bool {
        self.cursor_line.is_none()
            && !self.has_spinner()
            && !self.has_hint()
            && self.title != Some(Title::Ready)
    }

    /// Whether Gemini CLI has queued a message itself, as it does until its MCP servers have started.
    pub fn has_queue(&self) -> bool {
        let mut last_lines = self.above.iter().rev().take(6);
        last_lines.any(|line| line.trim_start().starts_with("Queued (press ↑ to edit)"))
    }

    /// Whether a running command seems to wait for keys.
    pub fn has_waiting_shell(&self) -> bool {
        self.status.contains(SHELL_WAITS)
    }

    fn has_spinner(&self) -> bool {
        self.status.contains(SPINNER) || self.has_waiting_shell()
    }

    fn has_hint(&self) -> bool {
        HINTS.iter().any(|hint| self.status.contains(hint))
    }

    /// The reply that ends the chat, as it is drawn.
    pub fn last_reply(&self) -> Option<String> {
        let begins_item = |line: &String| line.trim_start().starts_with(['✦', '>', '$', '╰']);
        let start = self
            .above
            .iter()
            .rposition(|line| indent(line) <= 1 && begins_item(line))?;
        let mut reply = vec![self.above[start].strip_prefix("✦ ")?];
        for line in &self.above[start + 1..] {
            match line.strip_prefix("  ") {
                Some(text) if !text.starts_with("Queued (press") => reply.push(text),
                None if line.is_empty() => reply.push(""),
                _ => break,
            }
        }
        Some(reply.join("\n").trim_end().to_owned())
    }
}

/// Which line of the composer the cursor is on. Where nothing takes text, it rests at the left edge.
fn cursor_line(
    cursor: ScreenCursor,
    row: usize,
    first: &MarkedLine,
    below: &[&str],
) -> Option<usize> {
    let line = usize::from(cursor.row).checked_sub(row)?;
    let continues = |text: &&str| text.is_empty() || indent(text) >= first.column;
    let is_inside =
        usize::from(cursor.column) >= first.column && below.iter().take(line).all(continues);
    is_inside.then_some(line)
}

/// Errs towards too many lines, since a draft of one line may be cleared and put back.
fn draft(first: &MarkedLine, below: &[&str], cursor_line: Option<usize>) -> Vec<String> {
    /// After a blank line, text that is set in further than this is the footer.
    const FOOTER_INDENT: usize = 8;
    let mut draft = vec![first.text.to_owned()];
    for line in below {
        let after_blank = draft.last().is_some_and(String::is_empty);
        let is_footer = after_blank && indent(line) > FOOTER_INDENT;
        if !line.is_empty() && (indent(line) < first.column || is_footer) {
            break;
        }
        draft.push(line.get(first.column..).unwrap_or_default().to_owned());
    }
    let known_lines = cursor_line.filter(|line| *line > 0).map_or(0, |it| it + 1);
    while draft.len() > known_lines && draft.pop_if(|line| line.is_empty()).is_some() {}
    draft
}

/// What the line above the composer says of the mode. A reply's lines are set in further.
fn indicator(line: &str) -> Option<Indicator> {
    let text = line.trim_start();
    let begins = |words: &[&str]| words.iter().any(|it| text.starts_with(it));
    if indent(line) <= 2 && begins(&["shell mode enabled"]) {
        Some(Indicator::Shell)
    } else if indent(line) > 1 || text.starts_with(['✦', '>', '$', '│']) {
        None
    } else if begins(&["auto-accept edits", "● auto edit"]) {
        Some(Indicator::Mode("auto_edit"))
    } else if begins(&["● plan"]) || (begins(&["plan "]) && text.contains(" to manual")) {
        Some(Indicator::Mode("plan"))
    } else if begins(&["YOLO ", "● YOLO"]) {
        Some(Indicator::Mode("yolo"))
    } else if text.split_once(' ')?.1.starts_with("to accept edits") {
        Some(Indicator::Mode("default"))
    } else {
        None
    }
}

/// The chat, and the status line below it if there is one.
fn split_status<'a, 'b>(lines: &'a [&'b str]) -> (&'a [&'b str], &'b str) {
    let trimmed = |lines: &'a [&'b str]| {
        let last = lines.iter().rposition(|line| !is_decoration(line));
        &lines[..last.map_or(0, |last| last + 1)]
    };
    let is_status = |line: &str| {
        line.contains(SPINNER)
            || line.contains(SHELL_WAITS)
            || HINTS.iter().any(|hint| line.contains(hint))
    };
    match trimmed(lines).split_last() {
        Some((last, above)) if is_status(last) => (trimmed(above), last),
        _ => (trimmed(lines), ""),
    }
}
