//! The dialogs that Codex draws, and the keys that answer them.

use beckon_web::ws_types::{Action, Effect, Key, PromptContent, PromptOption, PromptType};
use serde_json::json;

use super::{ScreenView, hints};
use crate::support::{
    Dialog, Handling, Stroke, prompts,
    screen::{Choice, choices, contains, unwrap},
};

/// How much of a dialog's text tells it from the one before.
const OCCASION_LENGTH: usize = 400;

/// The last list on a screen, and what is above and below it.
struct Layout<'a> {
    above: &'a [&'a str],
    list: Vec<Choice>,
    hints: String,
}

impl<'a> Layout<'a> {
    /// The lines from a heading down to the list. A dialog's lines are indented, so no chat line is among them.
    fn under(&self, heading: &str) -> Option<&'a [&'a str]> {
        let is_heading = |line: &&str| {
            let text = line.strip_prefix("  ");
            text.is_some_and(|text| text.starts_with(heading))
        };
        let body = &self.above[self.above.iter().rposition(is_heading)?..];
        let is_indented = |line: &&str| line.is_empty() || line.starts_with(' ');
        body.iter().all(is_indented).then_some(body)
    }

    fn row(&self, start: &str) -> Option<Stroke> {
        let mut list = self.list.iter();
        list.position(|choice| choice.label().starts_with(start))
            .map(Stroke::Row)
    }

    fn with_cursor(&self, dialog: Dialog) -> Option<Box<Dialog>> {
        let cursor = self.list.iter().position(|choice| choice.selected)?;
        Some(Box::new(Dialog { cursor, ..dialog }))
    }

    fn request(&self, dialog: Option<Dialog>) -> ScreenView {
        let dialog = dialog.and_then(|dialog| self.with_cursor(dialog));
        dialog.map_or(ScreenView::Form, ScreenView::Request)
    }
}

/// The dialog at the end of these lines.
pub fn read(lines: &[&str]) -> Option<ScreenView> {
    let list = choices(lines);
    let layout = Layout {
        above: &lines[..list.first().map_or(lines.len(), |first| first.row)],
        hints: hints(lines),
        list,
    };
    let Layout { list, hints, .. } = &layout;
    if contains(hints, "enter to submit") || contains(hints, "enter submit") {
        let shows_choices = list.len() > 1 && !contains(hints, "clear notes");
        let body = layout.under("Question ").filter(|_| shows_choices);
        return Some(layout.request(body.map(|body| question(body, list))));
    }
    if list.len() < 2 || lines.len() - list.last()?.end() > 3 {
        return None;
    }
    // A quoted list is indented, cursor and all.
    list.iter()
        .find(|choice| choice.selected && lines[choice.row].starts_with('›'))?;
    if hints.contains(" to confirm or ") && hints.ends_with(" to cancel") {
        let body = layout.under("Would you like to ");
        let body = body.or_else(|| layout.under("Do you want to approve"));
        return Some(layout.request(body.and_then(|body| approval(body, list))));
    }
    let dialog = plan(&layout)
        .or_else(|| trust(&layout))
        .or_else(|| place_for_conversation(&layout))
        .or_else(|| new_model(&layout))?;
    layout.with_cursor(dialog).map(ScreenView::Dialog)
}

fn plan(layout: &Layout) -> Option<Dialog> {
    layout.under("Implement this plan?")?;
    if !layout.hints.ends_with("enter select · esc back") {
        return None;
    }
    let fresh = "Approve, and implement it in a new conversation";
    let options = vec![
        PromptOption::new("implement", "Approve, and implement it", Effect::Allow),
        PromptOption::new("fresh", fresh, Effect::Allow),
    ];
    let strokes = [
        layout.row("Yes, implement")?,
        layout.row("Yes, clear")?,
        layout.row("No")?,
    ];
    let content = prompts::plan(String::new(), options);
    Some(Dialog::new(content, strokes, Handling::Ask))
}

fn trust(layout: &Layout) -> Option<Dialog> {
    layout.under("Trust this folder?")?;
    if !layout.hints.contains("enter continue") {
        return None;
    }
    let description = "Codex can read, edit and run files here.";
    let mut content = prompts::folder("Trust this folder", description, String::new());
    content.action = Some(Action::Other);
    let strokes = [layout.row("Trust")?, Stroke::Row(layout.list.len() - 1)];
    Some(Dialog::new(content, strokes, Handling::Trust))
}

/// What `/new` asks in a repository.
fn place_for_conversation(layout: &Layout) -> Option<Dialog> {
    let asked = "Where should the new conversation run?";
    layout.under(asked)?;
    if !layout.hints.ends_with("enter select · esc back") {
        return None;
    }
    let content = PromptContent {
        prompt_type: PromptType::Question,
        title: asked.into(),
        options: vec![
            PromptOption::new("here", "In this folder", Effect::Answer),
            PromptOption::new("worktree", "In a new Git worktree", Effect::Answer),
            PromptOption::new(PromptOption::DENY, "Stay in this one", Effect::Deny),
        ],
        ..Default::default()
    };
    let strokes = [
        layout.row("Use current")?,
        layout.row("Create new")?,
        Stroke::Key(Key::Escape),
    ];
    Some(Dialog::new(content, strokes, Handling::Ask))
}

fn new_model(layout: &Layout) -> Option<Dialog> {
    let strokes = [
        layout.row("Try new model")?,
        layout.row("Use existing model")?,
    ];
    let content = PromptContent {
        prompt_type: PromptType::Question,
        title: "Try a new model".into(),
        options: vec![
            PromptOption::new(PromptOption::ALLOW, "Try it", Effect::Answer),
            PromptOption::new(PromptOption::DENY, "Keep this model", Effect::Answer),
        ],
        ..Default::default()
    };
    let is_whole = layout.hints.contains("confirm");
    is_whole.then(|| Dialog::new(content, strokes, Handling::Decline))
}

/// The key in brackets at the end of a label, or the row's number if the user has bound some other kind of key.
fn hotkey(choice: &Choice) -> Option<Stroke> {
    let label = choice.label();
    let (_, name) = label.strip_suffix(')')?.rsplit_once('(')?;
    let key = match name.parse() {
        Ok(letter) => Key::Char(letter),
        Err(_) if name == "esc" => Key::Escape,
        Err(_) => Key::Char(choice.digit()?),
    };
    Some(Stroke::Key(key))
}

fn approval(body: &[&str], list: &[Choice]) -> Option<Dialog> {
    let first = list.first()?;
    if first.number != 1 || !first.label().starts_with("Yes") {
        return None;
    }
    let lasts = |choice: &&Choice| {
        let phrases = ["don't ask again", "this conversation", "this session"];
        phrases.iter().any(|words| contains(&choice.label(), words))
    };
    let lasting = list.iter().find(lasts).filter(|it| hotkey(it).is_some());
    let refusal = list.iter().find(|it| it.label().starts_with("No"));
    let strokes = [
        Some(hotkey(first)?),
        lasting.and_then(hotkey),
        // A long command can push "No" off the screen, but the hints still offer Esc.
        refusal.and_then(hotkey).or(Some(Stroke::Key(Key::Escape))),
    ];

    let heading_end = body.iter().position(|line| line.is_empty())?;
    let (heading, details) = body.split_at(heading_end);
    let content = permission(&unwrap(heading), details, lasting.map(Choice::label))?;
    let mut occasion = String::new();
    if !matches!(content.action, Some(Action::Shell { .. })) {
        let shown = json!({"shown": unwrap(details)}).to_string();
        occasion.extend(shown.chars().take(OCCASION_LENGTH));
    }
    let dialog = Dialog::new(content, strokes.into_iter().flatten(), Handling::Ask);
    Some(Dialog { occasion, ..dialog })
}

/// What an approval asks for, as far as its text shows.
fn permission(heading: &str, details: &[&str], grant: Option<String>) -> Option<PromptContent> {
    let command_start = details.iter().position(|line| line.starts_with("  $ "));
    let (above, command) = details.split_at(command_start.unwrap_or(details.len()));
    let paragraphs: Vec<_> = above.split(|line| line.is_empty()).map(unwrap).collect();
    let field = |name: &str| paragraphs.iter().find_map(|it| it.strip_prefix(name));
    let shown = json!({"shown": unwrap(details)});

    let mut content;
    if heading.contains("run the following") {
        let lines: Vec<_> = command.iter().map(|line| line.trim()).collect();
        let command = lines.join("\n").strip_prefix("$ ")?.trim().to_owned();
        content = prompts::permission("Run a command", "Shell", json!({"command": command}), grant);
        content.action = Some(Action::Shell {
            command,
            cwd: None,
            permissions: Vec::from_iter(field("Permission rule: ").map(Into::into)),
        });
    } else if heading.contains("following edits") {
        content = prompts::permission("Edit files", "Edit", shown, grant);
        let destinations = paragraphs
            .iter()
            .flat_map(|it| it.split("Destination: ").skip(1));
        let paths: Vec<_> = destinations.map(|it| it.trim().to_owned()).collect();
        content.action = Some(match paths.is_empty() {
            true => Action::Other,
            false => Action::Edit { paths },
        });
        // The dialog names the files, but not the change.
        content.clipped = true;
    } else if heading.contains("network access") {
        let host = heading.split('"').nth(1)?.to_owned();
        content = prompts::permission("Reach the network", "Network", json!({"host": host}), grant);
        content.action = Some(Action::Network { host, url: None });
    } else if heading.contains("permissions") {
        content = prompts::permission("Grant permissions", "Permissions", shown, grant);
        content.action = Some(Action::Other);
    } else {
        return None;
    }
    content.from_screen = true;
    content.description = field("Reason: ").unwrap_or_default().into();
    if details.iter().any(|line| line.contains(" view all")) {
        content.clipped = true;
        let warning = "The terminal shows only the start of this command.";
        content.warnings.push(warning.into());
    }
    Some(content)
}

fn question(body: &[&str], list: &[Choice]) -> Dialog {
    let labels: Vec<_> = list.iter().map(Choice::label).collect();
    let options = labels
        .iter()
        .filter(|label| !label.starts_with("None of the above"))
        .map(|label| label.split_once("  ").unwrap_or((label, "")))
        .map(|(label, detail)| (label, detail.trim()));
    let asked = crate::support::prompts::question("0", &unwrap(&body[1..]), options);
    let content = prompts::questions(vec![asked]);
    let (counter, _) = body[0].split_once('(').unwrap_or((body[0], ""));
    Dialog {
        occasion: counter.to_owned(),
        ..Dialog::new(content, (0..).map(Stroke::Row), Handling::Ask)
    }
}
