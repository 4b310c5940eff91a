//! Reads Claude Code's pane.
//!
//! The composer is a `❯` line between two rules. A dialog hangs from a rule at the left edge and ends the screen.
//! Assistant text is always indented, so a quoted dialog has no such rule.

use beckon_web::ws_types::{Effect, PromptContent, PromptOption};
use serde_json::json;

use crate::support::{
    Dialog, Handling, Sight, Stroke, prompts,
    screen::{Choice, choices, contains, is_rule, lines, unwrap},
};

const FOOTER_MODES: [(&str, &str); 6] = [
    ("manual mode on", "manual"),
    ("accept edits on", "acceptEdits"),
    ("plan mode on", "plan"),
    ("auto mode on", "auto"),
    ("bypass permissions on", "bypassPermissions"),
    ("don't ask on", "dontAsk"),
];

#[derive(Clone, Debug, PartialEq)]
pub enum Pane {
    Composer(Composer),
    /// A dialog that a hook announces too.
    Request(Request),
    Startup(Box<Dialog>),
    Blank,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Composer {
    /// The draft, or a dimmed suggestion.
    pub text: String,
    pub mode: Option<&'static str>,
    pub working: bool,
    /// `!` was typed, so Enter would run a command.
    pub shell: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    pub kind: Kind,
    /// The lines above the choices.
    pub body: Vec<String>,
    pub choices: Vec<Choice>,
    /// Keys go to a draft below it.
    pub behind_draft: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Permission,
    Question,
    Plan,
    Form,
}

pub fn read(screen: &str) -> Pane {
    let lines = lines(screen);
    if lines.is_empty() {
        return Pane::Blank;
    }
    let Some((top, composer)) = composer(&lines) else {
        return dialog(&lines, false).unwrap_or(Pane::Unknown);
    };
    let blocked = contains(
        &lines[top.saturating_sub(4)..top].concat(),
        "to answer · ctrl+s to stash",
    );
    blocked
        .then(|| dialog(&lines[..top], true))
        .flatten()
        .unwrap_or(Pane::Composer(composer))
}

pub fn sight(screen: &str) -> Sight {
    match read(screen) {
        Pane::Startup(dialog) => Sight::Dialog(dialog),
        Pane::Composer(_) | Pane::Request(_) => Sight::Other,
        Pane::Blank | Pane::Unknown => Sight::Unclear,
    }
}

/// The composer, and the row of the rule above it. A rule may say how much of a long draft is hidden.
fn composer(lines: &[&str]) -> Option<(usize, Composer)> {
    let bottom = lines.iter().rposition(|line| line.starts_with("───"))?;
    let top = lines[..bottom]
        .iter()
        .rposition(|line| line.starts_with("───"))?;
    let (input, footer) = (&lines[top + 1..bottom], lines[bottom + 1..].concat());
    let scrolled = input.first().copied().filter(|_| lines[top].contains('↑'));
    let first = input.first()?.strip_prefix(['❯', '!']).or(scrolled)?;
    let composer = Composer {
        text: [&[first], &input[1..]]
            .concat()
            .join("\n")
            .trim()
            .to_owned(),
        mode: FOOTER_MODES
            .iter()
            .find(|(words, _)| contains(&footer, words))
            .map(|(_, id)| *id),
        working: contains(&footer, "esc to interrupt"),
        shell: input[0].starts_with('!'),
    };
    (input[1..]
        .iter()
        .all(|line| line.is_empty() || line.starts_with(' '))
        && !contains(&footer, "esc to cancel"))
    .then_some((top, composer))
}

fn dialog(lines: &[&str], behind_draft: bool) -> Option<Pane> {
    let top = lines
        .iter()
        .rposition(|line| is_rule(line, '─') || line.starts_with("▔▔▔"));
    let lines = &lines[top.map_or(0, |top| top + 1)..];
    let ending = lines[lines.len().saturating_sub(3)..].concat();
    let scrolled = top.is_none() && contains(&ending, "more lines");
    if !(top.is_some() || scrolled) || !(behind_draft || contains(&ending, "esc to cancel")) {
        return None;
    }
    let (list, heading) = (
        choices(lines),
        lines
            .iter()
            .map(|line| line.trim())
            .find(|line| !line.is_empty())?,
    );
    let body = &lines[..list.first().map_or(lines.len(), |first| first.row)];
    let question = unwrap(
        body.rsplit(|line| line.is_empty() || line.contains("╌╌╌"))
            .find(|it| !it.is_empty())?,
    );
    let kind = match heading {
        "Trust this folder?" => return trust(lines),
        "Detected a custom API key in your environment" => return None,
        _ if heading.starts_with("MCP server")
            && contains(&body.concat(), "requests your input") =>
        {
            Kind::Form
        }
        _ if list.len() < 2 => return None,
        _ if heading.starts_with("Ask ") => Kind::Question,
        _ if question.ends_with("Would you like to proceed?") => Kind::Plan,
        _ if question.contains("Do you want to") && list[0].number == 1 => Kind::Permission,
        _ => return None,
    };
    let body = body.iter().map(|&line| line.to_owned()).collect();
    Some(Pane::Request(Request {
        kind,
        body,
        choices: list,
        behind_draft,
    }))
}

fn trust(lines: &[&str]) -> Option<Pane> {
    let paragraphs: Vec<_> = lines
        .split(|line| line.is_empty())
        .filter(|it| !it.is_empty())
        .collect();
    let rows = paragraphs
        .iter()
        .find(|rows| rows.iter().any(|row| row.contains("Yes, I trust")))?;
    let row = |words: &str| rows.iter().position(|row| row.contains(words));
    let folder = paragraphs.get(1)?.iter().map(|line| line.trim()).collect();
    let content = prompts::folder(
        "Trust this folder",
        "Files here can run code without asking.",
        folder,
    );
    let strokes = [Stroke::Row(row("Yes, I trust")?), Stroke::Row(row("No, ")?)];
    Some(Pane::Startup(Box::new(Dialog {
        cursor: row("❯")?,
        ..Dialog::new(content, strokes, Handling::Trust)
    })))
}

impl Request {
    pub fn cursor(&self) -> Option<usize> {
        self.choices.iter().position(|choice| choice.selected)
    }

    /// The command, path or plan between the dashed rules, with `…` where the top has scrolled away.
    pub fn subject(&self) -> String {
        let mut parts: Vec<_> = self.body.split(|line| line.contains("╌╌╌")).collect();
        parts.pop();
        let Some(inside) = parts.pop() else {
            return String::new();
        };
        let inside: Vec<_> = inside
            .iter()
            .map(|line| line.trim().trim_start_matches('│').trim())
            .collect();
        format!(
            "{}{}",
            if parts.is_empty() { "…" } else { "" },
            inside.join("\n")
        )
    }

    fn prompt(&self) -> PromptContent {
        let heading = self
            .body
            .iter()
            .map(|line| line.trim())
            .find(|line| !line.is_empty())
            .unwrap_or_default();
        let text = unwrap(self.body.get(1..).unwrap_or_default());
        match self.kind {
            Kind::Permission if heading.starts_with("Bash") || self.subject().starts_with('…') => {
                prompts::permission(
                    "Run a command",
                    "Bash",
                    json!({"command": self.subject()}),
                    self.grant(),
                )
            }
            Kind::Permission => {
                let tool = heading.split("  ").next().unwrap_or_default();
                prompts::permission(tool, tool, json!({"shown": self.subject()}), self.grant())
            }
            Kind::Plan => {
                let approvals = self
                    .choices
                    .iter()
                    .map(Choice::label)
                    .filter(|label| label.starts_with("Yes"));
                prompts::plan(
                    self.subject(),
                    approvals
                        .map(|it| PromptOption::new(&it, &it, Effect::Mode))
                        .collect(),
                )
            }
            Kind::Question | Kind::Form => {
                let option = |it: &Choice| json!({"label": it.lines[0], "description": it.lines[1..].join(" ")});
                let options: Vec<_> = self.choices.iter().map(option).collect();
                prompts::questions(vec![prompts::question(
                    "0".into(),
                    &json!({"question": text, "options": options}),
                )])
            }
        }
    }

    fn grant(&self) -> Option<String> {
        self.choices
            .iter()
            .map(Choice::label)
            .find(|label| label.starts_with("Yes, ") && !label.contains("switch to"))
    }
}

impl Pane {
    pub fn prompt(self) -> Option<PromptContent> {
        match self {
            Self::Request(request) => Some(request.prompt()),
            Self::Startup(dialog) => Some(dialog.content),
            _ => None,
        }
    }

    pub fn composer(self) -> Option<Composer> {
        if let Self::Composer(composer) = self {
            Some(composer)
        } else {
            None
        }
    }

    pub fn request(self) -> Option<Request> {
        if let Self::Request(request) = self {
            Some(request)
        } else {
            None
        }
    }
}

/// Whether the composer holds text of the user's. In a capture with colours, a suggestion is dim.
pub fn has_draft(styled: &str) -> bool {
    read(&crate::support::screen::undimmed(styled))
        .composer()
        .is_some_and(|composer| !composer.text.is_empty())
}
