//! The layout for screen readers: no frames, a `$` for the composer, and choices taken by a typed number.

use super::{
    Composer, FOOTER_MODES, ScreenView,
    dialog::{ChoiceInput, Dialog, Kind},
};
use crate::support::screen::{choices, contains, unwrap};

const PERMISSION: &str = "Permission Required: ";
const NUMBER_PROMPT: &str = "Select with numbers";
const TEXT_PROMPT: &str = "Enter text for option";

/// At most this many lines of hints come between the mode and the composer, or below a dialog's prompt.
const MAX_HINT_LINES: usize = 5;

pub(super) fn read(lines: &[&str]) -> Option<ScreenView> {
    let composer = composer(lines).map(ScreenView::Composer);
    composer.or_else(|| dialog(lines).map(ScreenView::Dialog))
}

/// Whether the screen ends in a list that waits for a number.
pub(super) fn asks(lines: &[&str]) -> bool {
    prompt_row(lines).is_some()
}

/// Whether the screen has only the line that is given time to be read out at the start.
pub(super) fn is_greeting(lines: &[&str]) -> bool {
    matches!(lines, [only] if only.starts_with("[Screen Reader Mode"))
}

/// Whether a line starts a message or a reply.
pub(super) fn is_speech(line: &str) -> bool {
    line.starts_with("you: ") || line.starts_with("claude: ")
}

fn composer(lines: &[&str]) -> Option<Composer> {
    let is_mode = |line: &&str| {
        let line = line.trim_start_matches("-- INSERT -- ");
        FOOTER_MODES
            .iter()
            .any(|(words, _)| line.starts_with(words))
    };
    let footer = lines.iter().rposition(is_mode)?;
    let mut near = lines[footer..].iter().take(MAX_HINT_LINES + 2);
    let row = footer + near.position(|line| line.starts_with(['$', '!']))?;
    let text = lines[row..].join("\n");
    Some(Composer {
        shell: text.starts_with('!'),
        ..Composer::new(&text[1..], (row, 2), &lines[footer..row].concat())
    })
}

fn prompt_row(lines: &[&str]) -> Option<usize> {
    let is_prompt = |line: &&str| line.starts_with(NUMBER_PROMPT) || line.starts_with(TEXT_PROMPT);
    let row = lines.iter().rposition(is_prompt)?;
    (lines.len() - row <= MAX_HINT_LINES + 1).then_some(row)
}

fn dialog(lines: &[&str]) -> Option<Dialog> {
    let prompt = prompt_row(lines)?;
    let is_heading = |line: &&str| {
        let starts = [PERMISSION, "Question: ", "Questions: "];
        starts.iter().any(|start| line.starts_with(start))
    };
    let top = lines[..prompt].iter().rposition(is_heading);
    let shown = &lines[top.unwrap_or(0)..prompt];
    let list = choices(shown);
    let body = &shown[..list.first()?.row];
    let kind = if top.is_some() && body.first()?.starts_with("Question") {
        Kind::Question
    } else {
        Kind::asking(&unwrap(&body[body.len().saturating_sub(2)..]))?
    };
    let ending = lines[prompt..].join("\n");
    let (_, after_colon) = ending.split_once(':')?;
    let typed = after_colon.lines().next().unwrap_or_default().trim();
    let entry = if ending.starts_with(TEXT_PROMPT) {
        ChoiceInput::Text(typed.into())
    } else {
        ChoiceInput::Number(typed.into())
    };
    let body = body.iter().map(|line| line.trim_start_matches(PERMISSION));
    Some(Dialog {
        kind,
        body: body.map(str::to_owned).collect(),
        choices: list,
        entry,
        clipped: top.is_none(),
        takes_reason: contains(&ending, "to amend"),
        behind_draft: false,
    })
}
