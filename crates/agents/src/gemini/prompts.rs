//! Pairs a dialog with its call in the chat file, and makes a prompt of the two.

use std::path::Path;

use beckon_web::ws_types::{Effect, PromptContent, PromptOption};
use serde_json::{Value, json};

use super::screen::{Kind, Shown};
use crate::support::{
    Json, edit_diff, prompts,
    screen::{contains, shows, unwrap},
    write_diff,
};

/// Whether a dialog could be this call's.
fn fits(shown: &Shown, call: &Value) -> bool {
    let (args, heading) = (&call["args"], shown.heading());
    match (call["name"].text(), shown.kind) {
        ("ask_user", Kind::Question) => {
            let asks = |it: &Value| {
                contains(
                    &plain(&shown.text()),
                    &plain(it["question"].text())
                        .chars()
                        .take(60)
                        .collect::<String>(),
                )
            };
            contains(&shown.text(), "Review your answers")
                || args["questions"].list().iter().any(asks)
        }
        ("exit_plan_mode", Kind::Plan) => true,
        ("ask_user" | "exit_plan_mode", _) | (_, Kind::Question | Kind::Plan) => false,
        ("run_shell_command", _) => shows(&shown.subject(), args["command"].text()),
        ("write_file" | "replace", _) => {
            let name = args["file_path"]
                .text()
                .rsplit('/')
                .next()
                .unwrap_or_default();
            let is_cut = heading.contains('…') || heading.contains("...");
            heading.starts_with(call["displayName"].text()) && (contains(heading, name) || is_cut)
        }
        (name, _) => {
            let label = call["displayName"].as_str().unwrap_or(name);
            heading.starts_with(label.split(" (").next().unwrap_or(label))
        }
    }
}

/// Letters and digits alone, which survive the rendering of markdown.
pub fn plain(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).collect()
}

/// The call that a dialog is for. `calls` is the whole batch, in the order that it asks; `waits` says which still may.
pub fn call_of<'a>(
    shown: &Shown,
    calls: &'a [Value],
    waits: impl Fn(&Value) -> bool,
) -> Option<&'a Value> {
    let possible = |call: &&Value| waits(call) && fits(shown, call);
    match shown.counter() {
        Some((place, total)) if total == calls.len() => {
            calls.get(place.checked_sub(1)?).filter(possible)
        }
        _ => calls.iter().find(possible),
    }
}

pub fn content(shown: &Shown, call: &Value, cwd: &Path, plans: &Path) -> PromptContent {
    let (name, args) = (call["name"].text(), &call["args"]);
    let file = cwd.join(args["file_path"].text());
    let (title, diff) = match name {
        "ask_user" => {
            let asked = args["questions"].list().iter().enumerate();
            return prompts::questions(
                asked
                    .map(|(index, it)| prompts::question(index.to_string(), &spelt_out(it)))
                    .collect(),
            );
        }
        "exit_plan_mode" => {
            let plan = std::fs::read_to_string(plans.join(args["plan_filename"].text()));
            return plan.map_or_else(
                |_| from_screen(shown),
                |plan| prompts::plan(plan, approvals()),
            );
        }
        "run_shell_command" => ("Run a command", None),
        "write_file" => (
            "Write a file",
            Some(write_diff(&file, args["content"].text())),
        ),
        "replace" => {
            let (old, new) = (args["old_string"].text(), args["new_string"].text());
            (
                "Edit a file",
                Some(edit_diff(&file, old, new, args["allow_multiple"] == true)),
            )
        }
        "web_fetch" => ("Fetch a web page", None),
        "enter_plan_mode" => ("Enter plan mode", None),
        _ => ("Use a tool", None),
    };
    let about = ["description", "file_path", "prompt", "reason"]
        .iter()
        .find_map(|field| args[field].as_str());
    let tool = call["displayName"].as_str().unwrap_or(name);
    let mut content = prompts::permission(title, tool, args.clone(), None);
    if let Some(lasting) = lasting_option(shown, name, args) {
        content
            .options
            .insert(if lasting.effect == Effect::Mode { 2 } else { 1 }, lasting);
    }
    PromptContent {
        description: about.unwrap_or_default().into(),
        diff,
        warnings: shown.warnings(),
        ..content
    }
}

/// What "Allow for this session" really does, which depends on the tool.
fn lasting_option(shown: &Shown, name: &str, args: &Value) -> Option<PromptOption> {
    session_key(shown)?;
    let scope = match name {
        "write_file" | "replace" => {
            let option = PromptOption::new("auto_edit", "Allow, and accept edits", Effect::Mode);
            return Some(option.with_detail("Changes the mode: file edits no longer ask"));
        }
        "run_shell_command" => {
            let command = args["command"].text().trim();
            match command
                .split_whitespace()
                .next()
                .filter(|_| !command.contains(|c| ";&|\n$`(=".contains(c)))
            {
                Some(program) => format!("Every {program} command"),
                None => "Every program in this command, with any arguments,".to_owned(),
            }
        }
        name => format!("Every {name} call"),
    };
    Some(PromptOption::allow_always(format!(
        "{scope} for this session"
    )))
}

pub fn session_key(shown: &Shown) -> Option<beckon_web::ws_types::Key> {
    shown
        .digit("Allow for this session")
        .or_else(|| shown.digit("Allow tool for this session"))
}

/// A yes-or-no question with its options written in.
pub fn spelt_out(question: &Value) -> Value {
    let mut question = question.clone();
    if question["type"] == "yesno" {
        question["options"] = json!([{"label": "Yes"}, {"label": "No"}]);
    }
    question
}

fn approvals() -> Vec<PromptOption> {
    vec![
        PromptOption::new("default", "Approve, and ask before edits", Effect::Allow),
        PromptOption::new("auto_edit", "Approve, and accept edits", Effect::Mode),
    ]
}

/// As much of a prompt as the screen alone shows.
pub fn from_screen(shown: &Shown) -> PromptContent {
    let above = shown
        .body
        .get(
            1..shown
                .choices
                .first()
                .map_or(shown.body.len(), |first| first.row),
        )
        .unwrap_or_default();
    match shown.kind {
        Kind::Plan => prompts::plan(
            above
                .iter()
                .map(|line| line.trim())
                .collect::<Vec<_>>()
                .join("\n")
                .trim()
                .into(),
            approvals(),
        ),
        Kind::Question => {
            let paragraphs = above.split(|line| line.trim().is_empty()).map(unwrap);
            let title = paragraphs
                .into_iter()
                .find(|text| !text.is_empty() && !text.starts_with(['←', '▲']));
            let label = |text: &str| {
                text.trim_start_matches("[ ] ")
                    .trim_start_matches("[x] ")
                    .to_owned()
            };
            let options = shown.choices.iter().map(
                |it| json!({"label": label(&it.lines[0]), "description": it.lines[1..].join(" ")}),
            );
            let many = contains(&shown.text(), "Select all that apply");
            let asked = json!({"question": title, "options": options.collect::<Vec<_>>(), "multiSelect": many});
            prompts::questions(vec![prompts::question("0".into(), &asked)])
        }
        Kind::Confirmation => {
            let (tool, about) = shown.heading().split_once(' ').unwrap_or_default();
            let tool = if shown.says("Allow execution of") && !shown.says("of MCP tool") {
                "Shell"
            } else {
                tool
            };
            let (name, args) = match tool {
                "Shell" => ("run_shell_command", json!({"command": shown.subject()})),
                _ => (
                    tool,
                    json!({"description": about.trim(), "shown": shown.subject()}),
                ),
            };
            let mut content = content(
                shown,
                &json!({"name": name, "displayName": tool, "args": args}),
                Path::new(""),
                Path::new(""),
            );
            if shown.says("Apply this change?") {
                content
                    .options
                    .retain(|option| option.effect != Effect::AllowAlways);
                content
                    .options
                    .extend(lasting_option(shown, "replace", &args));
            }
            content
        }
    }
}
