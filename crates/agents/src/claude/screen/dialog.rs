//! Dialogs, as the usual layout draws them.

use super::{ScreenView, is_top_edge, trust};
use crate::support::screen::{Choice, choices, contains, is_rule, unwrap};

const DASHES: &str = "╌╌╌";

/// The dialog of a call or a form.
#[derive(Clone, Debug, PartialEq)]
pub struct Dialog {
    pub kind: Kind,
    /// The lines above the choices, from the heading on.
    pub body: Vec<String>,
    pub choices: Vec<Choice>,
    pub entry: ChoiceInput,
    /// Its top, heading included, is off the screen.
    pub clipped: bool,
    /// A denial can be given a reason in it.
    pub takes_reason: bool,
    /// Keys go to a draft below it.
    pub behind_draft: bool,
}

/// What a dialog asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Permission,
    Question,
    Plan,
    Form,
}

/// How a dialog takes a choice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ChoiceInput {
    /// A digit acts at once.
    Digit,
    /// The rows have no numbers: the cursor is moved, and Enter pressed.
    Cursor,
    /// A number is typed, and Enter pressed. This is what has been typed.
    Number(String),
    /// A choice has opened a field. This is what it holds.
    Text(String),
}

pub(super) fn read(lines: &[&str], behind_draft: bool) -> Option<ScreenView> {
    let top = lines.iter().rposition(|line| is_top_edge(line));
    let lines = &lines[top.map_or(0, |top| top + 1)..];
    let ending = lines[lines.len().saturating_sub(3)..].concat();
    let has_lost_top =
        contains(&ending, "more lines") || lines.iter().any(|line| is_rule(line, '╌'));
    // The key before these words can be bound anew.
    let takes_keys = behind_draft || contains(&ending, "to cancel");
    if !takes_keys || (top.is_none() && !has_lost_top) {
        return None;
    }
    let heading = first_text(lines);
    if heading == "Trust this folder?" {
        return trust::read(lines).map(|dialog| ScreenView::Startup(Box::new(dialog)));
    }
    let (entry, list) = match unnumbered_choices(lines) {
        Some(list) => (ChoiceInput::Cursor, list),
        None => (ChoiceInput::Digit, choices(lines)),
    };
    let body = &lines[..list.first().map_or(lines.len(), |first| first.row)];
    let mut paragraphs = body.rsplit(|line| line.is_empty() || line.contains(DASHES));
    let question = unwrap(paragraphs.find(|it| !it.is_empty())?);
    let is_form = heading.starts_with("MCP server") && contains(&body.concat(), "requests your");
    let kind = match list.first() {
        _ if is_form => Kind::Form,
        _ if list.len() < 2 => return None,
        _ if heading.starts_with("Ask ") => Kind::Question,
        Some(first) if first.number == 1 => Kind::asking(&question)?,
        _ => return None,
    };
    Some(ScreenView::Dialog(Dialog {
        kind,
        body: body.iter().map(|&line| line.to_owned()).collect(),
        choices: list,
        entry,
        clipped: top.is_none(),
        takes_reason: kind == Kind::Plan || contains(&ending, "to amend"),
        behind_draft,
    }))
}

/// The rows under "Do you want to proceed?" where auto mode hands a call to the user: `No`, then `Yes`.
fn unnumbered_choices(lines: &[&str]) -> Option<Vec<Choice>> {
    let question = lines
        .iter()
        .rposition(|line| line.trim() == "Do you want to proceed?")?;
    let rows = lines[question + 1..].iter().take_while(|it| !it.is_empty());
    let mut list: Vec<Choice> = Vec::new();
    for (row, line) in (question + 1..).zip(rows) {
        let marked = line.trim().strip_prefix('❯');
        let label = marked.unwrap_or(line).trim();
        if label.starts_with("Yes") || label.starts_with("No") {
            list.push(Choice {
                number: list.len() as u32 + 1,
                selected: marked.is_some(),
                lines: vec![label.to_owned()],
                row,
            });
        } else {
            list.last_mut()?.lines.push(label.to_owned());
        }
    }
    (!list.is_empty()).then_some(list)
}

fn first_text<S: AsRef<str>>(lines: &[S]) -> &str {
    let mut texts = lines.iter().map(|line| line.as_ref().trim());
    texts.find(|text| !text.is_empty()).unwrap_or_default()
}

/// A line less its indent, and the bar that marks a wrapped or quoted one.
fn unquoted(line: &str) -> &str {
    line.trim().trim_start_matches('│').trim()
}

impl Kind {
    /// The kind of dialog that ends in this question.
    pub(super) fn asking(question: &str) -> Option<Self> {
        if question.ends_with("Would you like to proceed?") {
            Some(Self::Plan)
        } else {
            question
                .contains("Do you want to")
                .then_some(Self::Permission)
        }
    }
}

impl Dialog {
    /// The highlighted choice.
    pub fn cursor(&self) -> Option<usize> {
        self.choices.iter().position(|choice| choice.selected)
    }

    /// Its first line, such as `Bash command`. Empty if that is off the screen.
    pub fn heading(&self) -> &str {
        if self.clipped {
            return "";
        }
        first_text(&self.body)
    }

    /// Whether it is in the screen reader's layout.
    pub fn is_flat(&self) -> bool {
        matches!(self.entry, ChoiceInput::Number(_) | ChoiceInput::Text(_))
    }

    /// All that is above the choices, as one text.
    pub fn text(&self) -> String {
        self.body.concat().replace('│', "")
    }

    /// The lines between the heading and the subject. In an edit's dialog, they start with the file's path.
    pub fn subtitle(&self) -> Vec<&str> {
        let texts = self.body.iter().map(|line| unquoted(line));
        let below_heading = texts.skip_while(|it| it.is_empty()).skip(1);
        below_heading
            .take_while(|it| !it.is_empty() && !it.contains(DASHES))
            .collect()
    }

    /// The lines of the command, change or plan.
    pub fn subject_lines(&self) -> Vec<&str> {
        if self.is_flat() {
            let question = self
                .body
                .iter()
                .rposition(|it| it.starts_with("Do you want"));
            let above = &self.body[..question.unwrap_or(self.body.len())];
            let below_heading = above.iter().skip(usize::from(!self.clipped));
            return below_heading.map(String::as_str).collect();
        }
        let mut parts = self.body.rsplit(|line| line.contains(DASHES));
        let between_rules = parts.nth(1).unwrap_or_default();
        between_rules.iter().map(|line| unquoted(line)).collect()
    }

    /// The subject as one text, with `…` where its top has scrolled away.
    pub fn subject(&self) -> String {
        let rules = self.body.iter().filter(|line| line.contains(DASHES));
        let is_cut = self.clipped && rules.count() < 2;
        let mut texts = self.subject_lines();
        if self.is_flat() {
            for text in &mut texts {
                *text = text.strip_prefix("> ").unwrap_or(text);
            }
        }
        format!("{}{}", if is_cut { "…" } else { "" }, texts.join("\n"))
    }

    /// The label of the choice that grants more than this call, but leaves the mode alone.
    pub fn grant(&self) -> Option<String> {
        let mut labels = self.choices.iter().map(Choice::label);
        labels.find(|label| label.starts_with("Yes, ") && !label.contains("switch to"))
    }

    /// The place of the first choice whose label passes the test.
    pub fn choice(&self, test: impl Fn(&str) -> bool) -> Option<usize> {
        self.choices.iter().position(|choice| test(&choice.label()))
    }
}
