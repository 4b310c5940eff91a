//! Pieces of a screen reader that fit every agent.

pub use beckon_common::squeeze;

/// The marks that agents put before the highlighted row of a list.
const CURSORS: [char; 4] = ['❯', '›', '●', '>'];

/// One row of a numbered list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Choice {
    pub number: u32,
    /// The list's cursor is on it.
    pub selected: bool,
    /// The text beside the number, then the lines indented under it: the rest of the label, or a description.
    pub lines: Vec<String>,
    /// The index of its first line.
    pub row: usize,
}

impl Choice {
    /// All its lines as one.
    pub fn label(&self) -> String {
        self.lines.join(" ")
    }

    /// The key that picks it, if one key does.
    pub fn digit(&self) -> Option<char> {
        char::from_digit(self.number, 10)
    }

    /// The index of the line below it.
    pub fn end(&self) -> usize {
        self.row + self.lines.len()
    }
}

/// The last numbered list in these lines, boxed or not. A list that has scrolled may start above 1.
///
/// Assistant text has lists too: the caller decides from the structure around it whether this is a dialog.
pub fn choices<S: AsRef<str>>(lines: impl IntoIterator<Item = S>) -> Vec<Choice> {
    let mut list: Vec<Choice> = Vec::new();
    let mut list_column = 0;
    for (row, line) in lines.into_iter().enumerate() {
        let line = unbox(line.as_ref());
        let indent = line.chars().take_while(|c| c.is_whitespace()).count();
        // Numbers of two digits may start one column off.
        if let Some(last) = list
            .last_mut()
            .filter(|last| last.end() == row && indent > list_column + 1)
        {
            last.lines.push(line.trim().to_owned());
        } else if let Some((column, choice)) = numbered(line, row) {
            let follows = list
                .last()
                .is_some_and(|last| last.number.checked_add(1) == Some(choice.number));
            if !follows || column.abs_diff(list_column) > 1 {
                list.clear();
            }
            list_column = column;
            list.push(choice);
        }
    }
    list
}

/// The choice that starts on a line, and the column of its number.
fn numbered(line: &str, row: usize) -> Option<(usize, Choice)> {
    let marked = line.trim_start().strip_prefix(CURSORS);
    let rest = marked.unwrap_or(line).trim_start();
    let (digits, label) = rest.split_once('.')?;
    if !digits.bytes().all(|byte| byte.is_ascii_digit())
        || label.starts_with(|c: char| !c.is_whitespace())
    {
        return None;
    }
    let lines = vec![label.trim().to_owned()];
    let choice = Choice {
        number: digits.parse().ok()?,
        selected: marked.is_some(),
        lines,
        row,
    };
    Some((line[..line.len() - rest.len()].chars().count(), choice))
}

/// The lines of a screen, without the empty ones at its end.
pub fn lines(screen: &str) -> Vec<&str> {
    screen.trim_end().lines().map(str::trim_end).collect()
}

/// Whether a line is drawn with this character alone, from the left edge. Quoted ones are indented.
pub fn is_rule(line: &str, stroke: char) -> bool {
    line.chars().count() >= 20 && line.chars().all(|c| c == stroke)
}

/// A capture with colours as plain text, less whatever is dim or under the cursor, such as a placeholder.
pub fn undimmed(styled: &str) -> String {
    let mut runs = styled.split("\x1b[");
    let mut plain = runs.next().unwrap_or_default().to_owned();
    let mut dim = false;
    let mut inverse = false;
    for (codes, text) in runs.filter_map(|run| run.split_once('m')) {
        for code in codes
            .split(';')
            .take_while(|code| !matches!(*code, "38" | "48"))
        {
            match code {
                "0" | "" => (dim, inverse) = (false, false),
                "2" | "22" => dim = code == "2",
                "7" | "27" => inverse = code == "7",
                _ => {}
            }
        }
        // Rules are kept, since the structure of a screen hangs on them.
        plain.extend(
            text.chars()
                .filter(|c| !(dim || inverse) || matches!(c, '\n' | '─' | '❯' | '›')),
        );
    }
    plain
}

/// Wrapped lines as one.
pub fn unwrap<S: AsRef<str>>(lines: &[S]) -> String {
    lines
        .iter()
        .flat_map(|line| line.as_ref().split_whitespace())
        .collect::<Vec<_>>()
        .join(" ")
}

/// What is between a box's sides, with its indent. A line with no side on its left only loses trailing space.
pub fn unbox(line: &str) -> &str {
    let line = line.trim_end();
    match line.trim_start().strip_prefix('│') {
        Some(inner) => inner.strip_suffix('│').unwrap_or(inner).trim_end(),
        None => line,
    }
}

/// Whether `text` holds `phrase`, however either was wrapped.
pub fn contains(text: &str, phrase: &str) -> bool {
    squeeze(text).contains(&squeeze(phrase))
}

/// Whether `shown` is `whole` as a screen may show it: wrapped, and with any text missing wherever it has a `…`.
///
/// Where a dialog marks a cut in its own way, put a `…` there first. Nothing but `…` shows nothing.
pub fn shows(shown: &str, whole: &str) -> bool {
    let shown = squeeze(shown);
    let whole = squeeze(whole);
    let Some((first, rest)) = shown.split_once('…') else {
        return shown == whole;
    };
    let (middle, last) = rest.rsplit_once('…').unwrap_or(("", rest));
    let between = whole
        .strip_prefix(first)
        .and_then(|whole| whole.strip_suffix(last));
    shown.chars().any(|c| c != '…')
        && between
            .and_then(|between| {
                middle
                    .split('…')
                    .try_fold(between, |left, piece| Some(left.split_once(piece)?.1))
            })
            .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(screen: &str) -> Vec<(u32, bool, String)> {
        choices(screen.lines())
            .iter()
            .map(|choice| (choice.number, choice.selected, choice.label()))
            .collect()
    }

    #[test]
    fn the_last_list_is_read_with_its_wrapped_labels() {
        let screen = "1. a list\n2. in a reply\n\n ❯ 1. Yes\n   2. Yes, for\n      3. looks numbered\n   3. No\n esc to cancel";
        assert_eq!(
            read(screen),
            [
                (1, true, "Yes".into()),
                (2, false, "Yes, for 3. looks numbered".into()),
                (3, false, "No".into())
            ]
        );
    }

    #[test]
    fn a_boxed_list_may_have_scrolled() {
        let screen = "│ ▲            │\n│    9.  Nine  │\n│        more  │\n│ ● 10.  Ten   │\n│ 1.5 is none  │";
        assert_eq!(
            read(screen),
            [(9, false, "Nine more".into()), (10, true, "Ten".into())]
        );
    }

    #[test]
    fn clipped_text_matches_only_what_it_could_be() {
        let whole = "cargo test --workspace && rm out";
        for shown in [
            "cargo te\n  st --workspace && rm out",
            "cargo…",
            "…rm out",
            "cargo…work…out",
            "…test…",
        ] {
            assert!(shows(shown, whole), "{shown}");
        }
        for shown in ["cargo test", "test…", "…cargo", "…rm…test…", "…", ""] {
            assert!(!shows(shown, whole), "{shown}");
        }
    }
}
