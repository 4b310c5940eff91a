//! The chat that the terminal draws above the composer.

use super::{indent, is_decoration, without_scrollbar};
use crate::support::screen::unbox;

/// What the echo of an input begins with. The word is for screen readers.
const ECHO_MARKS: [&str; 3] = ["> ", "$ ", "User: "];

/// The marks of the notices that the chat file also has.
const NOTICE_MARKS: [char; 3] = ['ℹ', '⚠', '✕'];

/// The last input, and what was printed after it.
#[derive(Debug, PartialEq, Eq)]
pub struct Exchange {
    /// The input's first line, unless it has scrolled away.
    pub echo: Option<String>,
    /// Without boxes, and without notices.
    pub output: String,
}

impl Exchange {
    pub fn read(chat: &[String]) -> Self {
        let row = chat.iter().rposition(|line| echo(line).is_some());
        let mut output = Vec::new();
        let mut in_notice = false;
        for line in &chat[row.map_or(0, |row| row + 1)..] {
            in_notice = line.starts_with(NOTICE_MARKS) || (in_notice && indent(line) >= 2);
            let is_toast = line.starts_with(" Press ");
            if in_notice || is_toast || line.starts_with(['╭', '╰']) {
                continue;
            }
            let text = unbox(line);
            if !is_decoration(text) {
                output.push(text);
            } else if output.last().is_some_and(|last| !last.is_empty()) {
                output.push("");
            }
        }
        Self {
            echo: row.and_then(|row| echo(&chat[row])).map(str::to_owned),
            output: output.join("\n").trim_end().to_owned(),
        }
    }
}

/// The first line of the last input that these lines echo.
pub fn last_echo<'a>(lines: impl DoubleEndedIterator<Item = &'a str>) -> Option<&'a str> {
    lines.rev().map(without_scrollbar).find_map(echo)
}

fn echo(line: &str) -> Option<&str> {
    if indent(line) > 1 {
        return None;
    }
    let line = line.trim_start();
    let text = ECHO_MARKS.iter().find_map(|mark| line.strip_prefix(mark))?;
    Some(text.trim())
}
