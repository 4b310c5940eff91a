//! Decides whether a dialog could be a call's. A key goes to a dialog only if it fits exactly one request.

use std::path::Path;

use serde_json::Value;

use super::{
    screen::{Dialog, Kind},
    tools::{Call, Tool, resolve},
};
use crate::support::screen::{contains, shows, squeeze};

/// A longer argument of an MCP call may be cut in its dialog.
const MAX_WHOLE_ARGUMENT: usize = 40;

/// The folders that a dialog's paths can start from.
#[derive(Clone, Copy)]
pub struct Folders<'a> {
    /// Where the call runs.
    pub cwd: &'a Path,
    pub home: &'a Path,
}

/// The kind of dialog that a call gets.
pub fn kind_of(call: &Call) -> Kind {
    match call.tool {
        Tool::AskUserQuestion { .. } => Kind::Question,
        Tool::ExitPlanMode { .. } => Kind::Plan,
        _ => Kind::Permission,
    }
}

/// Whether the dialog shows this call. `by_subagent` says whose the call is.
pub fn fits(dialog: &Dialog, call: &Call, by_subagent: bool, folders: Folders) -> bool {
    let heading = dialog.heading();
    if dialog.kind != kind_of(call) || (contains(heading, "· from the") && !by_subagent) {
        return false;
    }
    let text = dialog.text();
    let is_command = heading.starts_with("Bash") || heading.starts_with("PowerShell");
    let is_edit = ["Edit ", "Create ", "Overwrite ", "Write "]
        .iter()
        .any(|start| heading.starts_with(start));
    match &call.tool {
        Tool::ExitPlanMode { .. } => true,
        Tool::AskUserQuestion { questions } => {
            let is_review = dialog.choice(|label| label == "Submit answers").is_some();
            is_review || questions.iter().any(|it| contains(&text, &it.question))
        }
        Tool::Shell {
            command,
            description,
            ..
        } => {
            let may_be_command = is_command || dialog.clipped;
            may_be_command && shows_command(dialog, command, description.as_deref())
        }
        _ if call.is_edit() && dialog.clipped => shows_change(dialog, call),
        _ if call.is_edit() => is_edit && names_file(&dialog.subtitle(), call, folders),
        _ if is_command || is_edit => false,
        Tool::Read { .. } => shows_read(dialog, call, folders),
        Tool::Search { pattern, .. } => contains(&text, &format!("pattern: \"{pattern}\"")),
        Tool::WebFetch { url } => shows_url(dialog, url),
        Tool::Mcp { server, tool } => shows_mcp_call(dialog, server, tool, &call.input),
        _ => contains(&text.to_lowercase(), &call.name.to_lowercase()),
    }
}

fn shows_command(dialog: &Dialog, command: &str, description: Option<&str>) -> bool {
    let command = command.replace('│', "");
    let subject = dialog.subject().replace('│', "");
    // The flat layout has nothing between the description and the command.
    let described = format!("{}{command}", description.unwrap_or("Run shell command"));
    shows(&subject, &command) || (dialog.is_flat() && shows(&subject, &described))
}

/// Whether the first of these lines, however many it takes, spell the whole path of the call's file.
fn names_file(lines: &[&str], call: &Call, folders: Folders) -> bool {
    (1..=lines.len()).any(|count| is_path_of(&lines[..count].concat(), call, folders))
}

fn is_path_of(shown: &str, call: &Call, folders: Folders) -> bool {
    let shown = match shown.strip_prefix("~/") {
        Some(inside) => resolve(folders.home, inside),
        None => resolve(folders.cwd, shown),
    };
    let real = call.path().map(|path| resolve(folders.cwd, path));
    // A space at which the path was wrapped is not on the screen.
    let spelling = |path: &Path| squeeze(&path.to_string_lossy());
    real.is_some_and(|real| spelling(&real) == spelling(&shown))
}

fn shows_read(dialog: &Dialog, call: &Call, folders: Folders) -> bool {
    let subject = dialog.subject().replace('\n', "");
    let inside = subject
        .strip_prefix("Read(")
        .and_then(|it| it.strip_suffix(')'));
    // A range of lines may follow the path.
    let path = inside.and_then(|inside| inside.split(" ·").next());
    path.is_some_and(|path| is_path_of(path, call, folders))
}

/// A tall dialog has lost the path, so the file is known by its name together with the lines that are written.
fn shows_change(dialog: &Dialog, call: &Call) -> bool {
    let name = call.path().and_then(|path| Path::new(path).file_name());
    let question_end = format!(" {}?", name.unwrap_or_default().to_string_lossy());
    let lines = dialog.subject_lines();
    let rows = lines.iter().map(|line| {
        let unnumbered = line.trim().trim_start_matches(|c: char| c.is_ascii_digit());
        unnumbered.trim()
    });
    let rows: Vec<_> = rows.filter(|row| !row.is_empty()).collect();
    let marked = |mark: char| rows.iter().filter_map(move |row| row.strip_prefix(mark));
    let is_in = |rows: Vec<&str>, text: &str| {
        !rows.is_empty() && rows.iter().all(|row| is_part_of(row, text))
    };
    let has_lines = match &call.tool {
        Tool::Write { content, .. } => {
            is_in(rows.clone(), content) || is_in(marked('+').collect(), content)
        }
        Tool::Edit {
            old_string,
            new_string,
            ..
        } => match marked('+').next() {
            Some(_) => is_in(marked('+').collect(), new_string),
            None => is_in(marked('-').collect(), old_string),
        },
        _ => false,
    };
    has_lines && squeeze(&dialog.text()).ends_with(&squeeze(&question_end))
}

/// An edit's first and last lines can be parts of the file's.
fn is_part_of(row: &str, text: &str) -> bool {
    let ends = [text.lines().next(), text.lines().next_back()];
    let mut ends = ends
        .into_iter()
        .flatten()
        .filter(|it| !it.trim().is_empty());
    contains(text, row) || ends.any(|end| contains(row, end))
}

fn shows_url(dialog: &Dialog, url: &str) -> bool {
    contains(&dialog.subject(), &format!("url: {url} prompt:"))
}

fn shows_mcp_call(dialog: &Dialog, server: &str, tool: &str, input: &Value) -> bool {
    let text = dialog.text().to_lowercase();
    let mut words = server.split('_').chain(tool.split('_'));
    let has_names = words.all(|word| contains(&text, &word.to_lowercase()));
    let subject = dialog.subject();
    let mut arguments = input.as_object().into_iter().flatten();
    let has_arguments = arguments.all(|(name, value)| {
        let spelt = value.to_string();
        let is_plain = !value.is_object() && !value.is_array() && !spelt.contains('\\');
        let is_shown_whole = is_plain && spelt.len() <= MAX_WHOLE_ARGUMENT;
        !is_shown_whole || contains(&subject, &format!("{name}: {spelt}"))
    });
    text.contains("(mcp)") && has_names && has_arguments
}
