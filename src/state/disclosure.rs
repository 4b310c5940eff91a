//! What must be seen before Allow.
//!
//! [`disclose`] decides it from a prompt's typed action, and every client shows what it gives. An
//! argument is left out only when the action is known and something shown already says the same.
//! The text is as the agent sent it, so whoever draws it spells out hidden characters.

use std::borrow::Cow;

use serde_json::Value;

use super::{held::HeldRequests, hidden::is_hidden};
use crate::ws_types::{Action, PromptContent, PromptType};

const CLIPPED: &str = "This was read from the agent's screen, which may not have shown all of it.";

/// Everything that allowing a prompt would agree to.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Disclosure<'a> {
    pub warnings: Vec<&'a str>,
    /// Shown before the rest, so that a long command or diff cannot push them out of sight.
    pub facts: Vec<Fact<'a>>,
    /// The tool's name, unless the action says what it does.
    pub tool: Option<Cow<'a, str>>,
    pub command: Option<&'a str>,
    pub diff: Option<&'a str>,
    /// A tool's whole arguments.
    pub arguments: Option<&'a Value>,
}

/// One named thing: the folder, a path, a further permission, an argument.
#[derive(Clone, Debug, PartialEq)]
pub struct Fact<'a> {
    pub label: &'a str,
    pub value: Cow<'a, str>,
}

/// What must be seen of a prompt. `folder` is its session's, or empty if the client does not know.
pub fn disclose<'a>(content: &'a PromptContent, folder: &str) -> Disclosure<'a> {
    let mut shown = Disclosure {
        warnings: content
            .risks
            .iter()
            .chain(&content.warnings)
            .map(String::as_str)
            .collect(),
        diff: content.diff.as_deref(),
        ..Disclosure::default()
    };
    if content.clipped {
        shown.warnings.push(CLIPPED);
    }
    if let Some(access) = &content.folder {
        shown.add("Requested", &access.requested);
        if !access.root.is_empty() {
            shown.add("Allowed root", &access.root);
        }
    }
    if let Some(held) = HeldRequests::of(content) {
        shown.add_held(held);
        return shown;
    }
    match &content.action {
        Some(Action::Shell {
            command,
            cwd,
            permissions,
        }) => {
            shown.command = Some(command);
            if let Some(cwd) = cwd.as_ref().filter(|cwd| *cwd != folder) {
                shown.add("Runs in", cwd);
            }
            for permission in permissions {
                shown.add("Also asks", permission);
            }
            let said = [command, cwd.as_deref().unwrap_or(command)];
            shown.add_other_arguments(content, &said);
        }
        Some(Action::Edit { paths }) if content.diff.is_some() => shown.add_paths(paths),
        Some(Action::Edit { paths } | Action::Read { paths }) => {
            shown.add_paths(paths);
            let said: Vec<_> = paths.iter().map(String::as_str).collect();
            shown.add_other_arguments(content, &said);
        }
        Some(Action::Network { host, url }) => {
            shown.add("Host", host);
            if let Some(url) = url {
                shown.add("Address", url);
            }
            shown.add_other_arguments(content, &[host, url.as_deref().unwrap_or(host)]);
        }
        Some(Action::Mcp { server, tool }) => {
            shown.tool = Some(format!("{server}.{tool}").into());
            shown.arguments = content.tool_input.as_ref();
        }
        Some(Action::Other) => {
            shown.tool = tool_name(content);
            shown.arguments = content.tool_input.as_ref();
        }
        None => shown.add_untyped(content),
    }
    shown
}

fn tool_name(content: &PromptContent) -> Option<Cow<'_, str>> {
    let name = content.tool_name.as_deref()?;
    (!name.is_empty()).then_some(name.into())
}

impl<'a> Disclosure<'a> {
    fn add(&mut self, label: &'a str, value: &'a str) {
        let value = value.into();
        self.facts.push(Fact { label, value });
    }

    /// Several requests are the prompt's questions, and are shown as such.
    fn add_held(&mut self, held: HeldRequests<'a>) {
        self.facts.push(Fact {
            label: "Host",
            value: held.address.into(),
        });
        if let [only] = held.lines[..] {
            self.add("Request", only);
        }
    }

    fn add_paths(&mut self, paths: &'a [String]) {
        for path in paths {
            let is_fact = self.facts.iter().any(|fact| fact.value == *path);
            let heads_diff = self.diff.is_some_and(|diff| {
                let new_file = diff.lines().nth(1).unwrap_or_default();
                paths.len() == 1 && new_file.strip_prefix("+++ ") == Some(path)
            });
            if !is_fact && !heads_diff {
                self.add("Path", path);
            }
        }
    }

    /// Adds the arguments that `said` does not hold, other than the agent's own description.
    fn add_other_arguments(&mut self, content: &'a PromptContent, said: &[&str]) {
        let Some(input) = &content.tool_input else {
            return;
        };
        let Some(fields) = input.as_object() else {
            self.arguments = Some(input);
            return;
        };
        for (label, value) in fields {
            let value = match value {
                Value::Null => continue,
                Value::String(text) if said.contains(&text.as_str()) => continue,
                Value::String(text)
                    if label == "description" && content.description.contains(text.trim()) =>
                {
                    continue;
                }
                Value::String(text) => text.into(),
                other => other.to_string().into(),
            };
            self.facts.push(Fact { label, value });
        }
    }

    /// With no action, nothing says that a `command` is a shell's. So the tool is named, and every
    /// other argument is shown beside it.
    fn add_untyped(&mut self, content: &'a PromptContent) {
        let Some(input) = &content.tool_input else {
            return;
        };
        if let Some(command) = input["command"].as_str() {
            self.tool = tool_name(content);
            self.command = Some(command);
            let others = input.as_object().into_iter().flatten();
            for (label, value) in others.filter(|(label, _)| *label != "command") {
                let value = value.as_str().map_or(value.to_string().into(), Cow::from);
                self.facts.push(Fact { label, value });
            }
        } else if content.diff.is_none() {
            self.tool = tool_name(content);
            self.arguments = Some(input);
        }
    }

    /// All of it as plain text.
    pub fn to_text(&self) -> String {
        let warnings = self.warnings.iter().map(|text| format!("Warning: {text}"));
        let mut lines: Vec<_> = warnings.collect();
        lines.extend(self.tool.iter().map(|tool| format!("Tool: {tool}")));
        lines.extend(self.facts.iter().map(Fact::to_text));
        lines.extend(self.command.map(str::to_owned));
        lines.extend(self.diff.map(str::to_owned));
        lines.extend(self.arguments.map(|input| format!("{input:#}")));
        lines.join("\n")
    }

    /// All of it but the warnings and the diff, run together.
    pub fn summary(&self) -> String {
        let mut call = Vec::from_iter(self.command.map(str::to_owned));
        call.extend(self.arguments.map(Value::to_string));
        call.extend(self.facts.iter().map(Fact::to_text));
        let call = call.join(" · ");
        match &self.tool {
            Some(tool) if call.is_empty() => tool.to_string(),
            Some(tool) => format!("{tool}: {call}"),
            None => call,
        }
    }
}

impl Fact<'_> {
    fn to_text(&self) -> String {
        format!("{}: {}", self.label, self.value)
    }
}

/// Whether a prompt is told from others by its call, and not by a path, a host or a question.
pub fn is_named_by_call(content: &PromptContent) -> bool {
    match &content.action {
        Some(Action::Shell { .. } | Action::Mcp { .. }) => true,
        // What was read from a screen has no real arguments, only the words that were there.
        Some(Action::Other) => content.tool_input.is_some() && !content.clipped,
        Some(Action::Edit { .. } | Action::Read { .. } | Action::Network { .. }) => false,
        None => disclose(content, "").command.is_some(),
    }
}

/// One line of at most `limit` characters that says all that must be seen, if there is one.
/// Without it, a place that has only a line must not offer Allow.
pub fn whole_line(content: &PromptContent, folder: &str, limit: usize) -> Option<String> {
    let shown = disclose(content, folder);
    let held = HeldRequests::of(content);
    let line = held.as_ref().map_or(shown.summary(), HeldRequests::summary);
    let is_all = content.prompt_type == PromptType::Permission
        && (held.is_some() || is_named_by_call(content))
        && content.questions.is_empty()
        && shown.warnings.is_empty()
        && shown.diff.is_none();
    let fits = (1..=limit).contains(&line.chars().count())
        && !line.contains(|c| c == '\n' || is_hidden(c));
    (is_all && fits).then_some(line)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::state::text::subject;

    fn prompt(tool: &str, action: Value, input: Value) -> PromptContent {
        let prompt = json!({
            "promptType": "permission", "title": "A title",
            "toolName": tool, "action": action, "toolInput": input,
        });
        serde_json::from_value(prompt).unwrap()
    }

    fn line(content: &PromptContent) -> Option<String> {
        whole_line(content, "/work", 40)
    }

    #[test]
    fn a_plain_command_is_just_that() {
        let action = json!({"kind": "shell", "command": "ls", "cwd": "/work"});
        let input = json!({"command": "ls", "cwd": "/work", "description": "List", "env": null});
        let mut content = prompt("Bash", action, input);
        content.description = "List".into();
        assert_eq!(line(&content).unwrap(), "ls");
        assert_eq!(subject(&content), "ls");
        assert_eq!(disclose(&content, "").to_text(), "Runs in: /work\nls");
    }

    #[test]
    fn a_commands_folder_permissions_and_other_arguments_are_shown() {
        let action =
            json!({"kind": "shell", "command": "ls", "cwd": "/etc", "permissions": ["Write to /"]});
        let content = prompt("Shell", action, json!({"command": "ls", "sandbox": false}));
        assert_eq!(
            disclose(&content, "/work").to_text(),
            "Runs in: /etc\nAlso asks: Write to /\nsandbox: false\nls"
        );
        assert_eq!(line(&content), None);
    }

    #[test]
    fn an_mcp_call_never_passes_for_a_command() {
        let action = json!({"kind": "mcp", "server": "ops", "tool": "run"});
        let content = prompt("x", action, json!({"command": "ls", "host": "prod"}));
        let whole = r#"ops.run: {"command":"ls","host":"prod"}"#;
        assert_eq!(disclose(&content, "").command, None);
        assert_eq!(line(&content).unwrap(), whole);
        assert_eq!(subject(&content), whole);
        assert_eq!(whole_line(&content, "", 38), None);
    }

    #[test]
    fn without_an_action_the_tool_and_every_argument_are_shown() {
        let input = json!({"command": "ls", "description": "prod", "host": "ls"});
        let mut content = prompt("mcp__ops__run", Value::Null, input);
        content.description = "prod".into();
        assert_eq!(
            subject(&content),
            "mcp__ops__run: ls · description: prod · host: ls"
        );
        assert_eq!(line(&content), None);
    }

    #[test]
    fn an_action_from_a_later_release_shows_its_whole_arguments() {
        let input = json!({"command": "ls", "host": "prod"});
        let content = prompt("Teleport", json!({"kind": "teleport"}), input.clone());
        assert_eq!(disclose(&content, "").arguments, Some(&input));
    }

    #[test]
    fn what_was_read_from_a_clipped_screen_says_so() {
        let mut content = prompt("Bash", json!({"kind": "shell", "command": "ls"}), json!({}));
        content.clipped = true;
        assert_eq!(disclose(&content, "").warnings, [CLIPPED]);
        assert_eq!(line(&content), None);
    }

    #[test]
    fn an_edit_shows_its_diff_and_any_path_that_the_diff_does_not_name() {
        let edit = |paths: &[&str]| {
            let action = json!({"kind": "edit", "paths": paths});
            let mut content = prompt("Write", action, json!({"content": "new"}));
            content.diff = Some("--- a\n+++ a\n".into());
            assert_eq!(line(&content), None);
            disclose(&content, "").to_text()
        };
        assert_eq!(edit(&["a"]), "--- a\n+++ a\n");
        assert_eq!(edit(&["a", "b"]), "Path: a\nPath: b\n--- a\n+++ a\n");
    }
}
