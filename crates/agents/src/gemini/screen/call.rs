//! The dialog of a tool call: a confirmation, the model's questions, or a plan.

use super::dialogs::OUTSIDE_READ_OPENING;
use crate::support::screen::{Choice, choices, contains, unbox, unwrap};

pub(super) const QUESTION_HEADING: &str = "Answer Questions";
pub(super) const PLAN_HEADING: &str = "Ready to start implementation?";
pub(super) const CONFIRMATION_HEADING: &str = "Action Required";

/// A dialog as the screen shows it, before it is matched to a call.
#[derive(Clone, Debug, PartialEq)]
pub struct CallDialog {
    pub kind: Kind,
    /// The lines inside the box.
    pub body: Vec<String>,
    pub choices: Vec<Choice>,
    /// It is drawn for a screen reader, which is given none of a question's options, and takes no answer to it.
    pub is_spoken: bool,
}

/// What a call's dialog asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Confirmation,
    Question,
    Plan,
}

/// Which of how many parallel calls a dialog is for, from `2 of 3`.
pub type Counter = Option<(usize, usize)>;

/// How many calls come after a dialog's own. Unlike its counter, this stays the same when an earlier call ends.
pub fn calls_after(counter: Counter) -> usize {
    counter.map_or(0, |(place, total)| total.saturating_sub(place))
}

/// Whether a line is in the inner box, and so part of a command or a file.
fn is_inner(line: &str) -> bool {
    line.trim_start().starts_with('│')
}

fn is_cut_mark(line: &str) -> bool {
    line.starts_with("... ") && line.contains("hidden")
}

impl CallDialog {
    pub(super) fn read(body: &[String]) -> Option<Self> {
        let own_lines = body
            .iter()
            .map(|line| if is_inner(line) { "" } else { line });
        let choices = choices(own_lines);
        let first = body.iter().find(|line| !line.is_empty())?.trim();
        let footer = unwrap(body.rsplit(String::is_empty).next()?);
        let confirms = choices.first().is_some_and(|it| it.label() == "Allow once")
            && choices
                .last()
                .is_some_and(|it| it.label().starts_with("No") && it.end() == body.len());
        // A tall dialog loses its heading, so its footer is read too. One other dialog has that footer.
        let asks = footer.starts_with("Enter to s")
            && footer.ends_with("Esc to cancel")
            && !unwrap(body).starts_with(OUTSIDE_READ_OPENING);
        let kind = if confirms {
            Kind::Confirmation
        } else if first.starts_with(PLAN_HEADING) || (asks && footer.contains("to edit plan")) {
            // It has no options while the plan loads.
            choices.first().map(|_| Kind::Plan)?
        } else if first.starts_with(QUESTION_HEADING) || asks {
            Kind::Question
        } else {
            return None;
        };
        Some(Self {
            kind,
            body: body.to_vec(),
            choices,
            is_spoken: false,
        })
    }

    pub(super) fn has_heading(&self) -> bool {
        let headings = ["?", QUESTION_HEADING, PLAN_HEADING, CONFIRMATION_HEADING];
        let first = self.body.first().map_or("", |line| line.trim_start());
        headings.iter().any(|heading| first.starts_with(heading))
    }

    /// The number of the highlighted row, from zero. The list may have scrolled.
    pub fn cursor(&self) -> Option<usize> {
        let selected = self.choices.iter().find(|choice| choice.selected)?;
        (selected.number as usize).checked_sub(1)
    }

    /// Whether the cursor is on the unnumbered Done of a multi-select question.
    pub fn is_on_done(&self) -> bool {
        let is_done = |line: &String| line.split_whitespace().eq(["●", "Done"]);
        self.body.iter().any(is_done)
    }

    /// Whether the highlighted option is ticked.
    pub fn is_ticked(&self) -> bool {
        let is_ticked = |it: &Choice| it.selected && it.label().starts_with("[x]");
        self.choices.iter().any(is_ticked)
    }

    /// Whether it is the last step of several questions.
    pub fn is_review(&self) -> bool {
        let is_heading = |line: &String| line.trim().trim_end_matches(':') == "Review your answers";
        self.body.iter().any(is_heading)
    }

    pub fn text(&self) -> String {
        self.body.join("\n")
    }

    /// Whether the dialog itself says these words, and not the command or file that it shows.
    pub fn says(&self, words: &str) -> bool {
        contains(&self.own_lines().collect::<String>(), words)
    }

    fn own_lines(&self) -> impl Iterator<Item = &str> {
        let lines = self.body.iter().map(|line| line.trim());
        lines.filter(|line| !line.starts_with(['│', '?']))
    }

    /// The line that names the tool, without its mark or the counter. `None` if it has scrolled away.
    pub fn heading(&self) -> Option<&str> {
        let mut lines = self.body.iter().map(|line| line.trim());
        let heading = lines.find_map(|line| line.strip_prefix('?'))?;
        let counter = self
            .counter()
            .map(|(place, total)| format!("{place} of {total}"));
        let without_counter = counter.and_then(|counter| heading.strip_suffix(&counter));
        Some(without_counter.unwrap_or(heading).trim())
    }

    pub fn counter(&self) -> Counter {
        let (rest, total) = self.body.first()?.rsplit_once(" of ")?;
        let (_, place) = rest.rsplit_once([' ', '…'])?;
        Some((place.parse().ok()?, total.trim().parse().ok()?))
    }

    /// The command or diff in the inner box, with `…` where lines are hidden.
    pub fn subject(&self) -> String {
        let mut lines = Vec::new();
        if self.body.first().is_some_and(|line| is_inner(line)) {
            lines.push("…");
        }
        for line in self.body.iter().filter(|line| is_inner(line)) {
            let line = unbox(line).trim();
            lines.push(if is_cut_mark(line) { "…" } else { line });
        }
        lines.join("\n")
    }

    /// Whether the inner box has any of the command or diff.
    pub fn shows_subject(&self) -> bool {
        let is_text = |c: char| c != '…' && !c.is_whitespace();
        self.subject().chars().any(is_text)
    }

    /// Whether it asks to run a command.
    pub fn is_shell(&self) -> bool {
        self.says("Allow execution of [") || self.says("To run [")
    }

    /// The command, with `…` where some may be missing. Short of room, the inner box is empty and only the heading
    /// has it.
    pub fn command(&self) -> String {
        match self.heading().and_then(|it| it.split_once(' ')) {
            Some((_tool, about)) if !self.shows_subject() => {
                format!("{}…", about.trim().trim_end_matches('…'))
            }
            // A box that hides its first lines can lose its last too, and does not mark that.
            _ if self.hides_lines() => format!("{}\n…", self.subject().trim_end_matches("\n…")),
            _ => self.subject(),
        }
    }

    /// Whether some of what it is about is hidden.
    pub fn is_cut(&self) -> bool {
        !self.has_heading() || self.hides_lines()
    }

    fn hides_lines(&self) -> bool {
        let is_mark = |line: &String| is_cut_mark(unbox(line).trim());
        self.body.iter().any(is_mark)
    }

    /// The lines of a diff that would be in the file afterwards, each with whether it is marked as added.
    pub fn new_lines(&self) -> Vec<(bool, String)> {
        let mut lines: Vec<(char, String)> = Vec::new();
        for line in self.subject().lines() {
            let text = line.trim_start_matches(|c: char| c.is_ascii_digit());
            let is_numbered = text.len() < line.len() && (text.is_empty() || text.starts_with(' '));
            if is_numbered {
                let sign = text.chars().nth(1).unwrap_or(' ');
                lines.push((sign, text.to_owned()));
            } else if let Some((_, wrapped)) = lines.last_mut() {
                wrapped.push_str(line);
            }
        }
        lines
            .into_iter()
            .filter(|(sign, _)| *sign != '-')
            .map(|(sign, text)| (sign == '+', text))
            .collect()
    }

    pub fn warnings(&self) -> Vec<String> {
        let own_lines: Vec<_> = self.own_lines().collect();
        let warning = |paragraph: &[&str]| {
            let text = unwrap(paragraph);
            if let Some((_, words)) = text.split_once('⚠') {
                Some(words.trim_start_matches(['⚠', '\u{fe0f}', ' ']).to_owned())
            } else if text.contains("? Redirection detected.") {
                Some("The command redirects its output.".to_owned())
            } else {
                None
            }
        };
        let paragraphs = own_lines.split(|line| line.is_empty());
        paragraphs.filter_map(warning).collect()
    }

    /// What a command asks for beyond its sandbox, such as "Write: /etc".
    pub fn permissions(&self) -> Vec<String> {
        let own_lines: Vec<_> = self.own_lines().collect();
        let text = own_lines.join("\n");
        let Some((_, list)) = text.split_once("following?\n•") else {
            return Vec::new();
        };
        let list = list.split("\n\n").next().unwrap_or(list);
        let one_line = |item: &str| unwrap(&[item]);
        list.split("\n•").map(one_line).collect()
    }

    /// The key that picks the option whose label begins so.
    pub fn digit(&self, label: &str) -> Option<char> {
        let begins = |choice: &&Choice| choice.label().starts_with(label);
        self.choices.iter().find(begins)?.digit()
    }

    /// The key that allows this and, for the rest of the session, its like.
    pub fn session_digit(&self) -> Option<char> {
        self.digit("Allow for this session")
            .or_else(|| self.digit("Allow tool for this session"))
    }
}
