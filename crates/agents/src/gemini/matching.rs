//! Decides which call in the chat file a dialog is for, and so which request a key would answer.
//!
//! A dialog has no id, and may show only part of its command, path or diff. The file does not say which calls need
//! approval, and lacks those of sub-agents. So a call is taken only if all that the dialog shows agrees with it.

use std::path::{Component, Path, PathBuf};

use super::{
    screen::{CallDialog, Kind, calls_after, plain},
    tool::{Edit, Question, Tool, ToolCall},
};
use crate::support::screen::shows;

/// The one tool that a dialog's counter leaves out.
const UNCOUNTED_TOOL: &str = "update_topic";

/// How many calls agree with a dialog.
#[derive(Debug)]
pub enum Match<'a> {
    One(&'a ToolCall),
    /// The file does not have it, as with a sub-agent's call, or one that a hook has rewritten.
    None,
    /// Different calls fit, so no key may be pressed for either.
    Several,
}

/// `batch` is in the order that Gemini CLI asks in. `may_ask` rules out calls whose dialog has been and gone.
pub fn find<'a>(
    dialog: &CallDialog,
    batch: &'a [ToolCall],
    cwd: &Path,
    may_ask: impl Fn(&ToolCall) -> bool,
) -> Match<'a> {
    let counted: Vec<_> = batch
        .iter()
        .filter(|it| it.name != UNCOUNTED_TOOL)
        .collect();
    let has_sub_agent = batch.iter().any(|it| matches!(it.tool(), Tool::SubAgent));
    let is_candidate = |call: &&ToolCall| {
        let may_be_sub_agents = has_sub_agent && is_known_by_name_only(call);
        !call.has_ended() && may_ask(call) && fits(dialog, call, cwd) && !may_be_sub_agents
    };
    let total = dialog.counter().map_or(1, |(_, total)| total);
    let from_last = calls_after(dialog.counter());
    let at_place = counted.iter().rev().nth(from_last).copied();
    if total == counted.len() {
        return at_place
            .filter(is_candidate)
            .map_or(Match::None, Match::One);
    }
    let candidates: Vec<_> = batch.iter().filter(is_candidate).collect();
    let Some(&first) = candidates.first() else {
        return Match::None;
    };
    let at_place = at_place.filter(is_candidate);
    let is_same = |call: &&ToolCall| call.name == first.name && call.args == first.args;
    if candidates.iter().all(is_same) {
        Match::One(at_place.unwrap_or(first))
    } else if at_place.is_some_and(|call| call.id == first.id) {
        Match::One(first)
    } else {
        Match::Several
    }
}

/// Whether the call's dialog shows too little of its arguments to compare.
fn is_known_by_name_only(call: &ToolCall) -> bool {
    matches!(
        call.tool(),
        Tool::Mcp { .. } | Tool::Fetch(_) | Tool::Read(_) | Tool::Other
    )
}

/// Whether a dialog could be this call's.
pub fn fits(dialog: &CallDialog, call: &ToolCall, cwd: &Path) -> bool {
    match (call.tool(), dialog.kind) {
        (Tool::Ask(questions), Kind::Question) => {
            dialog.is_review() || questions.iter().any(|it| overlap(dialog, it) > 0)
        }
        (Tool::ExitPlan(_), Kind::Plan) => true,
        (Tool::Ask(_) | Tool::ExitPlan(_) | Tool::Malformed, _) => false,
        (_, Kind::Question | Kind::Plan) => false,
        (Tool::Shell(shell), _) => {
            // A heading has the model's description in place of a long command.
            let shown = dialog.command();
            let description = call
                .subject()
                .description
                .filter(|_| !dialog.shows_subject());
            let is_described = description.is_some_and(|it| shows(&shown, &it));
            dialog.is_shell() && (shows(&shown, &shell.command) || is_described)
        }
        (Tool::Write(write), _) => {
            let content = plain(&write.content);
            let is_written = |(_, line): &(bool, String)| content.contains(&plain(line));
            edits(dialog, call, &write.file_path, cwd) && dialog.new_lines().iter().all(is_written)
        }
        (Tool::Edit(edit), _) => {
            edits(dialog, call, &edit.file_path, cwd) && shows_replacement(dialog, &edit)
        }
        (Tool::Mcp { server, tool }, _) => {
            dialog.says(&format!(r#"MCP tool "{tool}" from server "{server}"?"#))
        }
        _ => dialog
            .heading()
            .is_some_and(|heading| heading.starts_with(call.label())),
    }
}

/// Whether the dialog is for a change to this file by this tool.
fn edits(dialog: &CallDialog, call: &ToolCall, file: &str, cwd: &Path) -> bool {
    if !dialog.says("Apply this change?") {
        return false;
    }
    // A build file's diff is never cut, and can push the heading off the screen.
    let Some(heading) = dialog.heading() else {
        let name = file.rsplit('/').next().unwrap_or(file);
        return dialog.says(&format!("Target: {name}"));
    };
    let Some(about) = heading.strip_prefix(call.label()).map(str::trim_start) else {
        return false;
    };
    let path = about
        .strip_prefix("Writing to ")
        .or_else(|| about.strip_prefix("Create "))
        .unwrap_or_else(|| about.split_once(": ").map_or(about, |(path, _)| path));
    shows_path(&path.replace("...", "…"), &normalise(&cwd.join(file)), cwd)
}

/// A path is shown from the workspace folder that holds it, which is `cwd` or one that was added.
fn shows_path(shown: &str, path: &Path, cwd: &Path) -> bool {
    if let Ok(relative) = path.strip_prefix(cwd) {
        return shows(shown, &relative.to_string_lossy());
    }
    let shown = shown.trim_start_matches("../");
    path.ancestors()
        .filter_map(|folder| path.strip_prefix(folder).ok())
        .chain([path])
        .any(|ending| shows(shown, &ending.to_string_lossy()))
}

fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(component);
        }
    }
    normal
}

/// Whether each added line comes from the new text. Its first and last lines may be parts of longer ones.
fn shows_replacement(dialog: &CallDialog, edit: &Edit) -> bool {
    let whole = plain(&edit.new_string);
    let first = plain(edit.new_string.lines().next().unwrap_or_default());
    let last = plain(edit.new_string.rsplit('\n').next().unwrap_or_default());
    let is_new = |line: &str| whole.contains(line) || line.contains(&first) || line.contains(&last);
    let lines = dialog.new_lines();
    let mut added = lines.iter().filter(|(is_added, _)| *is_added);
    added.all(|(_, line)| is_new(&plain(line)))
}

/// Whether the dialog is on this one of a call's questions. Questions that look alike cannot be told apart.
pub fn is_on_question(dialog: &CallDialog, questions: &[Question], index: usize) -> bool {
    let best = questions.iter().map(|it| overlap(dialog, it)).max();
    let own = overlap(dialog, &questions[index]);
    dialog.kind == Kind::Question && !dialog.is_review() && own > 0 && Some(own) == best
}

/// How much of the dialog is this question's text. A long one is cut at either end, so any line will do.
fn overlap(dialog: &CallDialog, question: &Question) -> usize {
    let mut whole = plain(&question.question);
    for option in question.options() {
        whole.extend([plain(&option.label), plain(&option.description)]);
    }
    let labels = dialog.choices.iter().map(|choice| &choice.lines[0]);
    let labels = labels.map(|label| plain(label.trim_start_matches("[x]")));
    let lines = dialog.body.iter().map(|line| plain(line));
    let shown = lines.chain(labels).filter(|text| whole.contains(text));
    shown.map(|text| text.len()).sum()
}
