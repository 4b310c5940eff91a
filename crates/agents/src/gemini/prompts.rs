//! Makes a prompt of a tool's dialog: from its call in the chat file, or failing that from the screen alone.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use beckon_web::ws_types::{self as wire, Action, Effect, Key, PromptContent, PromptOption};
use serde_json::json;
use url::Url;

use super::{
    screen::{CallDialog, Kind},
    tool::{Question, Subject, Tool, ToolCall},
};
use crate::support::{
    Dialog, Handling, Stroke, edit_diff, prompts,
    screen::{contains, unwrap},
    write_diff,
};

/// Short of room, a dialog is first drawn without its command, and within this again with it.
const LAYOUT_TIME: Duration = Duration::from_secs(1);

/// For a screen reader, it leaves out the part of a question or a plan that would take the keys.
pub const TAKES_NO_ANSWER: &str = "In screen-reader mode, Gemini CLI can only cancel this, here and in its terminal. \
    Press Stop, and say your answer in a message.";

/// The prompt for a call, with its whole arguments. A plan is looked for in `plan_folders`.
pub fn for_call(
    dialog: &CallDialog,
    call: &ToolCall,
    cwd: &Path,
    plan_folders: &[PathBuf],
) -> PromptContent {
    let mut content = from_call(dialog, call, cwd, plan_folders);
    if dialog.is_spoken && dialog.kind != Kind::Confirmation {
        content.warnings.push(TAKES_NO_ANSWER.into());
    }
    content
}

fn from_call(
    dialog: &CallDialog,
    call: &ToolCall,
    cwd: &Path,
    plan_folders: &[PathBuf],
) -> PromptContent {
    let tool = call.tool();
    let absolute = |path: &str| cwd.join(path).display().to_string();
    let mut diff = None;
    let mut lasting = allow_always(&format!("Every {} call", call.name));
    let (title, action) = match &tool {
        Tool::Ask(questions) => {
            return prompts::questions(questions.iter().enumerate().map(question).collect());
        }
        Tool::ExitPlan(name) => {
            let read = |folder: &PathBuf| std::fs::read_to_string(folder.join(name)).ok();
            return match plan_folders.iter().find_map(read) {
                Some(plan) => prompts::plan(plan, plan_approvals()),
                None => from_screen(dialog),
            };
        }
        Tool::Shell(shell) => {
            lasting = allow_command_always(&shell.command);
            let action = Action::Shell {
                command: shell.command.clone(),
                cwd: shell.dir_path.as_deref().map(absolute),
                permissions: dialog.permissions(),
            };
            ("Run a command", action)
        }
        Tool::Write(write) => {
            lasting = accept_edits();
            diff = Some(write_diff(&cwd.join(&write.file_path), &write.content));
            let paths = vec![absolute(&write.file_path)];
            ("Write a file", Action::Edit { paths })
        }
        Tool::Edit(edit) => {
            lasting = accept_edits();
            diff = Some(edit_diff(
                &cwd.join(&edit.file_path),
                &edit.old_string,
                &edit.new_string,
                edit.allow_multiple,
            ));
            let paths = vec![absolute(&edit.file_path)];
            ("Edit a file", Action::Edit { paths })
        }
        Tool::Read(read) => {
            let paths = read.file_path.iter().chain(&read.dir_path);
            let paths = paths.map(|path| absolute(path)).collect();
            ("Read a file", Action::Read { paths })
        }
        Tool::Fetch(fetch) => ("Fetch a web page", fetch_action(fetch)),
        Tool::Mcp { server, tool } => {
            let action = Action::Mcp {
                server: server.clone(),
                tool: tool.clone(),
            };
            ("Use a tool", action)
        }
        Tool::EnterPlan => ("Enter plan mode", Action::Other),
        _ => ("Use a tool", Action::Other),
    };
    let subject = call.subject();
    let description = subject
        .description
        .or(subject.file_path)
        .or(subject.prompt)
        .or(subject.reason);
    let mut content = prompts::permission(title, call.label(), call.args.clone(), None);
    offer_lasting(&mut content, dialog, lasting);
    PromptContent {
        description: description.unwrap_or_default(),
        action: Some(action),
        diff,
        warnings: dialog.warnings(),
        ..content
    }
}

/// A fetch names its pages inside a prompt. Only one page fits an action; more are shown as the whole arguments.
fn fetch_action(fetch: &Subject) -> Action {
    let texts = fetch.url.iter().chain(&fetch.prompt);
    let words = texts.flat_map(|text| text.split_whitespace());
    let addresses: Vec<_> = words.filter(|word| word.contains("://")).collect();
    let [address] = addresses[..] else {
        return Action::Other;
    };
    match Url::parse(address).ok().as_ref().and_then(Url::host_str) {
        Some(host) => Action::Network {
            host: host.to_owned(),
            url: Some(address.to_owned()),
        },
        None => Action::Other,
    }
}

fn question((index, asked): (usize, &Question)) -> wire::Question {
    let options = asked.options();
    let options = options
        .iter()
        .map(|option| prompts::choice(&option.label, &option.description));
    let mut question = bare_question(asked.question.clone(), options.collect());
    question.id = index.to_string();
    question.multi_select = asked.is_multi_select();
    if let Some(placeholder) = &asked.placeholder {
        question.text_input = Some(wire::TextInput::new(placeholder));
    }
    question
}

fn bare_question(title: String, options: Vec<PromptOption>) -> wire::Question {
    let hint = if options.is_empty() {
        "Your answer"
    } else {
        "Or type your own answer"
    };
    wire::Question {
        id: "0".into(),
        title,
        options,
        multi_select: false,
        text_input: Some(wire::TextInput::new(hint)),
        optional: false,
    }
}

fn plan_approvals() -> Vec<PromptOption> {
    vec![
        PromptOption::new("default", "Approve, and ask before edits", Effect::Allow),
        PromptOption::new("auto_edit", "Approve, and accept edits", Effect::Mode),
    ]
}

/// Adds what "Allow for this session" really does, if the dialog offers it. A change of mode goes after Deny.
fn offer_lasting(content: &mut PromptContent, dialog: &CallDialog, option: PromptOption) {
    if dialog.session_digit().is_some() {
        let place = if option.effect == Effect::Mode { 2 } else { 1 };
        content.options.insert(place, option);
    }
}

fn allow_always(scope: &str) -> PromptOption {
    PromptOption::allow_always(format!("{scope} for this session"))
}

fn allow_command_always(command: &str) -> PromptOption {
    let is_simple = !command.trim().contains(|c| ";&|\n$`(=…".contains(c));
    match command.split_whitespace().next() {
        Some(program) if is_simple => allow_always(&format!("Every {program} command")),
        _ => allow_always("Every program in this command, with any arguments,"),
    }
}

fn accept_edits() -> PromptOption {
    PromptOption::new("auto_edit", "Allow, and accept edits", Effect::Mode)
        .with_detail("Changes the mode: file edits no longer ask")
}

/// As much of a prompt as the screen alone shows.
pub fn from_screen(dialog: &CallDialog) -> PromptContent {
    let end = dialog
        .choices
        .first()
        .map_or(dialog.body.len(), |it| it.row);
    let text = dialog.body.get(1..end).unwrap_or_default();
    match dialog.kind {
        Kind::Confirmation => confirmation_from_screen(dialog),
        Kind::Question => question_from_screen(dialog, text),
        Kind::Plan => {
            let lines: Vec<_> = text.iter().map(|line| line.trim()).collect();
            let plan = lines.join("\n").trim().to_owned();
            PromptContent {
                clipped: dialog.is_cut(),
                ..prompts::plan(plan, plan_approvals())
            }
        }
    }
}

fn question_from_screen(dialog: &CallDialog, text: &[String]) -> PromptContent {
    let mut paragraphs = text.split(|line| line.trim().is_empty()).map(unwrap);
    let title = paragraphs.find(|text| !text.is_empty() && !text.starts_with(['←', '▲']));
    let options = dialog.choices.iter().map(|choice| {
        let label = choice.lines[0].trim_start_matches("[ ] ");
        let label = label.trim_start_matches("[x] ");
        prompts::choice(label, &choice.lines[1..].join(" "))
    });
    let mut question = bare_question(title.unwrap_or_default(), options.collect());
    question.multi_select = contains(&dialog.text(), "Select all that apply");
    prompts::questions(vec![question])
}

fn confirmation_from_screen(dialog: &CallDialog) -> PromptContent {
    let mut content;
    if dialog.is_shell() {
        let command = dialog.command();
        let input = json!({"command": command});
        content = prompts::permission("Run a command", "Shell", input, None);
        offer_lasting(&mut content, dialog, allow_command_always(&command));
        // A line break cannot be told from a wrap.
        content.clipped = dialog.is_cut() || dialog.is_spoken || command.contains(['\n', '…']);
        content.action = Some(Action::Shell {
            command,
            cwd: None,
            permissions: dialog.permissions(),
        });
    } else {
        let heading = dialog.heading().unwrap_or("Tool");
        let (tool, about) = heading.split_once(' ').unwrap_or((heading, ""));
        let input = json!({"description": about.trim(), "shown": dialog.subject()});
        content = prompts::permission("Use a tool", tool, input, None);
        let lasting = if dialog.says("Apply this change?") {
            accept_edits()
        } else {
            allow_always(&format!("Every {tool} call"))
        };
        offer_lasting(&mut content, dialog, lasting);
        content.description = about.trim().to_owned();
        // The heading shortens paths and arguments.
        content.clipped = true;
        content.action = Some(Action::Other);
    }
    content.from_screen = true;
    content.warnings = dialog.warnings();
    content
}

/// The key for an answer with this effect, in a confirmation.
pub fn confirmation_digit(dialog: &CallDialog, effect: Option<Effect>) -> Option<char> {
    match effect {
        Some(Effect::Allow) => dialog.digit("Allow once"),
        Some(Effect::AllowAlways | Effect::Mode) => dialog.session_digit(),
        _ => dialog.digit("No"),
    }
}

/// A confirmation whose call is not in the chat file, as a dialog that exists only on the screen.
pub fn screen_only(dialog: &CallDialog) -> Option<Dialog> {
    if dialog.kind != Kind::Confirmation {
        return None;
    }
    let content = confirmation_from_screen(dialog);
    let stroke = |option: &PromptOption| {
        let digit = confirmation_digit(dialog, Some(option.effect))?;
        Some(Stroke::Key(Key::Char(digit)))
    };
    let strokes: Vec<_> = content.options.iter().map(stroke).collect::<Option<_>>()?;
    let mut screen_only = Dialog::new(content, strokes, Handling::Ask);
    screen_only.occasion = format!("{:?}{}", dialog.counter(), dialog.subject());
    if dialog.is_shell() && !dialog.shows_subject() {
        screen_only.must_stay = Some(LAYOUT_TIME);
    }
    Some(screen_only)
}
