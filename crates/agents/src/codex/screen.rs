//! Reads Codex's pane.
//!
//! The composer is a `›` line between two rules at the left edge. A dialog takes its place, and ends the screen with
//! a line of hints.

use beckon_web::ws_types::{Effect, Key, PromptContent, PromptOption, PromptType};
use serde_json::json;

use crate::support::{
    Dialog, Handling, Sight, Stroke, prompts,
    screen::{Choice, choices, contains, is_rule, lines, unwrap},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Pane {
    Composer(Composer),
    /// A dialog that the app-server announces too, if there is one.
    Request(Box<Dialog>),
    /// The same, where the screen does not show enough to answer it.
    Form,
    Dialog(Box<Dialog>),
    Blank,
    Unknown,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Composer {
    /// The draft, or a dimmed suggestion.
    pub text: String,
    pub working: bool,
    pub planning: bool,
}

pub fn read(screen: &str) -> Pane {
    let lines = lines(screen);
    if lines.is_empty() {
        return Pane::Blank;
    }
    composer(&lines)
        .map(Pane::Composer)
        .or_else(|| dialog(&lines))
        .unwrap_or(Pane::Unknown)
}

fn composer(lines: &[&str]) -> Option<Composer> {
    let bottom = lines.iter().rposition(|line| is_rule(line, '─'))?;
    let top = lines[..bottom]
        .iter()
        .rposition(|line| is_rule(line, '─'))?;
    let (input, footer) = (&lines[top + 1..bottom], lines[bottom + 1..].concat());
    let first = input.first()?.strip_prefix(['›', '!'])?;
    let status = lines[top.saturating_sub(6)..top]
        .iter()
        .any(|line| line.starts_with(['•', '◦']) && line.contains("esc to interrupt)"));
    (!contains(&footer, "Browsing transcript")).then(|| Composer {
        text: [&[first], &input[1..]]
            .concat()
            .join("\n")
            .trim()
            .to_owned(),
        working: status || contains(&footer, "esc to interrupt"),
        planning: contains(&footer, "Plan mode"),
    })
}

fn dialog(lines: &[&str]) -> Option<Pane> {
    let hints = unwrap(&lines[lines.len().saturating_sub(2)..]);
    let list = choices(lines);
    let above = &lines[..list.first().map_or(lines.len(), |first| first.row)];
    // A dialog's heading follows an empty line, and no chat line comes after it.
    let from = |heading: &str| {
        let start = above.iter().rposition(|line| {
            line.strip_prefix("  ")
                .is_some_and(|it| it.starts_with(heading))
        })?;
        above[start..]
            .iter()
            .all(|line| line.is_empty() || line.starts_with(' '))
            .then(|| &above[start..])
    };
    let row = |words: &str| {
        list.iter()
            .position(|choice| choice.label().starts_with(words))
    };
    let done = |dialog: Dialog| {
        Some(Box::new(Dialog {
            cursor: list.iter().position(|it| it.selected)?,
            ..dialog
        }))
    };

    if contains(&hints, "enter to submit") || contains(&hints, "enter submit") {
        let asked =
            from("Question ").filter(|_| list.len() > 1 && !contains(&hints, "clear notes"));
        return Some(
            asked
                .and_then(|body| done(question(body, &list)))
                .map_or(Pane::Form, Pane::Request),
        );
    }
    if list.len() < 2 || lines.len() - list.last()?.end() > 3 {
        return None;
    }
    // A quoted list is indented, cursor and all.
    list.iter()
        .find(|choice| choice.selected && lines[choice.row].starts_with('›'))?;
    if hints.ends_with("Press enter to confirm or esc to cancel") {
        let body = from("Would you like to ").or_else(|| from("Do you want to approve"));
        return Some(
            body.and_then(|body| done(approval(body, &list)?))
                .map_or(Pane::Form, Pane::Request),
        );
    }
    let dialog =
        if from("Implement this plan?").is_some() && hints.ends_with("enter select · esc back") {
            let options = vec![
                PromptOption::new("implement", "Approve, and implement it", Effect::Allow),
                PromptOption::new(
                    "fresh",
                    "Approve, and implement it in a new conversation",
                    Effect::Allow,
                ),
            ];
            let rows = [row("Yes, implement")?, row("Yes, clear")?, row("No")?];
            Dialog::new(
                prompts::plan(String::new(), options),
                rows.map(Stroke::Row),
                Handling::Ask,
            )
        } else if from("Trust this folder?").is_some() && hints.contains("enter continue") {
            let content = prompts::folder(
                "Trust this folder",
                "Codex can read, edit and run files here.",
                String::new(),
            );
            Dialog::new(
                content,
                [Stroke::Row(row("Trust")?), Stroke::Row(list.len() - 1)],
                Handling::Trust,
            )
        } else if let (Some(new), Some(keep), true) = (
            row("Try new model"),
            row("Use existing model"),
            hints.contains("confirm"),
        ) {
            let options = vec![
                PromptOption::new("allow", "Try it", Effect::Answer),
                PromptOption::new("deny", "Keep this model", Effect::Answer),
            ];
            let content = PromptContent {
                prompt_type: PromptType::Question,
                title: "Try a new model".into(),
                options,
                ..Default::default()
            };
            Dialog::new(
                content,
                [Stroke::Row(new), Stroke::Row(keep)],
                Handling::Decline,
            )
        } else {
            return None;
        };
    done(dialog).map(Pane::Dialog)
}

/// The key in brackets at the end of a label.
fn hotkey(choice: &Choice) -> Option<Stroke> {
    let label = choice.label();
    match label.strip_suffix(')')?.rsplit_once('(')?.1 {
        "esc" => Some(Stroke::Key(Key::Escape)),
        letter => Some(Stroke::Key(Key::Char(letter.parse().ok()?))),
    }
}

fn approval(body: &[&str], list: &[Choice]) -> Option<Dialog> {
    let paragraphs: Vec<_> = body
        .split(|line| line.is_empty())
        .filter(|it| !it.is_empty())
        .collect();
    let (heading, reason) = (
        unwrap(paragraphs.first()?),
        paragraphs
            .iter()
            .map(|it| unwrap(it))
            .find(|it| it.starts_with("Reason: ")),
    );
    let command = body
        .iter()
        .position(|line| line.starts_with("  $ "))
        .map(|start| {
            let lines: Vec<_> = body[start..].iter().map(|line| line.trim()).collect();
            lines.join("\n")[2..].trim().to_owned()
        });
    let details = || json!({"shown": unwrap(&body[paragraphs[0].len()..])});
    let (title, tool, input) = match command {
        Some(command) if heading.contains("run the following") => {
            ("Run a command", "Shell", json!({"command": command}))
        }
        _ if heading.contains("following edits") => ("Edit files", "Edit", details()),
        _ if heading.contains("network access") => (
            "Reach the network",
            "Network",
            json!({"host": heading.split('"').nth(1)?}),
        ),
        _ if heading.contains("permissions") => ("Grant permissions", "Permissions", details()),
        _ => return None,
    };
    let lasts = |it: &&Choice| {
        ["don't ask again", "this conversation", "this session"]
            .iter()
            .any(|words| contains(&it.label(), words))
    };
    let lasting = list.iter().find(lasts).filter(|it| hotkey(it).is_some());
    // A long command can push "No" off the screen, but the hints still offer Esc.
    let deny = list
        .iter()
        .find(|it| it.label().starts_with("No"))
        .and_then(hotkey)
        .unwrap_or(Stroke::Key(Key::Escape));
    let allow = hotkey(
        list.first()
            .filter(|it| it.number == 1 && it.label().starts_with("Yes"))?,
    )?;
    let mut content = prompts::permission(title, tool, input, lasting.map(Choice::label));
    content.description = reason
        .unwrap_or_default()
        .trim_start_matches("Reason: ")
        .into();
    if body.iter().any(|line| line.contains("^a view all")) {
        content
            .warnings
            .push("The terminal shows only the start of this command.".into());
    }
    let occasion = details()
        .to_string()
        .chars()
        .take(if tool == "Shell" { 0 } else { 400 })
        .collect();
    Some(Dialog {
        occasion,
        ..Dialog::new(
            content,
            [Some(allow), lasting.and_then(hotkey), Some(deny)]
                .into_iter()
                .flatten(),
            Handling::Ask,
        )
    })
}

fn question(body: &[&str], list: &[Choice]) -> Dialog {
    let offered = list
        .iter()
        .filter(|it| !it.label().starts_with("None of the above"));
    let option = |it: &Choice| {
        let label = it.label();
        let (label, detail) = label.split_once("  ").unwrap_or((&label, ""));
        json!({"label": label, "description": detail.trim()})
    };
    let asked =
        json!({"question": unwrap(&body[1..]), "options": offered.map(option).collect::<Vec<_>>()});
    let content = prompts::questions(vec![prompts::question("0".into(), &asked)]);
    let occasion = body[0].split('(').next().unwrap_or_default().to_owned();
    Dialog {
        occasion,
        ..Dialog::new(content, (0..).map(Stroke::Row), Handling::Ask)
    }
}

impl Pane {
    pub fn composer(self) -> Option<Composer> {
        if let Self::Composer(composer) = self {
            Some(composer)
        } else {
            None
        }
    }

    pub fn dialog(self) -> Option<Dialog> {
        if let Self::Request(dialog) | Self::Dialog(dialog) = self {
            Some(*dialog)
        } else {
            None
        }
    }

    /// Only the dialogs that no app-server announces. A plan's text comes from the chat, since the dialog has none.
    pub fn sight(self, plan: &str) -> Sight {
        match self {
            Self::Dialog(mut dialog) => {
                if dialog.content.prompt_type == PromptType::Plan {
                    plan.clone_into(&mut dialog.content.description);
                }
                Sight::Dialog(dialog)
            }
            Self::Blank | Self::Unknown => Sight::Unclear,
            _ => Sight::Other,
        }
    }
}
