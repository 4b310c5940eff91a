//! Dialogs in screen-reader mode, which are put into the shape of the boxed ones.

use super::{
    CallDialog, Kind, ScreenView,
    call::{CONFIRMATION_HEADING, PLAN_HEADING, QUESTION_HEADING},
    dialogs,
};
use crate::support::screen::choices;

const SELECTED: &str = "(checked) ";

/// A dialog that is not a tool's has its heading within this many lines of the end.
const DIALOG_LINES: usize = 20;

/// What follows the command or the diff in a confirmation.
const QUESTIONS: [&str; 4] = [
    "Allow execution of ",
    "Apply this change?",
    "Do you want to proceed?",
    "To run [",
];

/// The dialog whose list of options ends the screen.
pub fn list_dialog(lines: &[&str]) -> Option<ScreenView> {
    let selected = lines.iter().rposition(|line| line.starts_with(SELECTED))?;
    let body: Vec<_> = lines.iter().map(|line| as_drawn(line)).collect();
    let list = choices(&body);
    if list.first()?.row > selected || list.last()?.end() != body.len() {
        return None;
    }
    if let Some(dialog) = confirmation(&body) {
        return Some(ScreenView::Call(dialog));
    }
    let mut tops = (body.len().saturating_sub(DIALOG_LINES)..body.len()).rev();
    let dialog = tops.find_map(|top| dialogs::read(&body[top..]))?;
    Some(ScreenView::Dialog(Box::new(dialog)))
}

fn as_drawn(line: &str) -> String {
    if let Some(option) = line.strip_prefix(SELECTED) {
        format!("● {option}")
    } else if let Some(heading) = line.strip_prefix("Confirming:") {
        format!("? {heading}")
    } else {
        format!("  {line}")
    }
}

fn confirmation(lines: &[String]) -> Option<CallDialog> {
    let begins = |line: &str, words: &str| line.trim_start().starts_with(words);
    let is_question = |line: &String| QUESTIONS.iter().any(|words| begins(line, words));
    let question = lines.iter().rposition(is_question)?;
    let heading = lines[..question].iter().rposition(|it| begins(it, "? "));
    let subject = heading.map_or(0, |heading| heading + 1);
    let top = match heading {
        Some(row) if row > 0 && begins(&lines[row - 1], CONFIRMATION_HEADING) => row - 1,
        Some(row) => row,
        None => 0,
    };
    let mut body = lines[top..subject].to_vec();
    body.extend(lines[subject..question].iter().map(|it| format!("│{it} │")));
    body.extend_from_slice(&lines[question..]);
    let dialog = CallDialog::read(&body).filter(|it| it.kind == Kind::Confirmation)?;
    Some(CallDialog {
        is_spoken: true,
        ..dialog
    })
}

/// Questions or a plan, of which a screen reader is given only the text.
pub fn question(lines: &[&str]) -> Option<CallDialog> {
    (1..lines.len()).rev().find_map(|row| {
        let heading = lines[row - 1];
        let kind = if heading.starts_with(QUESTION_HEADING) {
            Kind::Question
        } else if heading.starts_with(PLAN_HEADING) {
            Kind::Plan
        } else {
            return None;
        };
        let first = match lines[row].strip_prefix("Question ") {
            Some(numbered) => numbered.split_once(": ")?.1,
            None => Some(lines[row]).filter(|line| line.starts_with("Review your answers"))?,
        };
        let body = [heading, first]
            .into_iter()
            .chain(lines[row + 1..].to_vec());
        Some(CallDialog {
            kind,
            body: body.map(str::to_owned).collect(),
            choices: Vec::new(),
            is_spoken: true,
        })
    })
}
