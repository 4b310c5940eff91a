//! Codex's items as rows of a chat.

use beckon_web::ws_types::{ItemBody, NoticeKind, ToolCall, ToolState};
use serde_json::json;

use super::messages::{
    CallStatus, ChangeKind, Changes, CommandLine, FileChange, Item, ItemKind, Part, ToolError,
};
use crate::{
    Entry,
    support::{notice, unified_diff},
};

/// Wraps the message that answers a question which did not block.
pub const REPLY_TAG: &str = "send_user_message_question_reply";

const SHELL_FOLDERS: [&str; 4] = [
    "/bin/",
    "/usr/bin/",
    "/usr/local/bin/",
    "/opt/homebrew/bin/",
];

/// The script in `bash -lc SCRIPT`, which is what the model wrote.
pub fn script(command: &str) -> String {
    match shlex::split(command).as_deref() {
        Some([shell, flag, script])
            if is_system_shell(shell) && matches!(flag.as_str(), "-c" | "-lc") =>
        {
            script.clone()
        }
        _ => command.to_owned(),
    }
}

/// Any other program that is named like a shell stays visible.
fn is_system_shell(path: &str) -> bool {
    let name = SHELL_FOLDERS.iter().find_map(|dir| path.strip_prefix(dir));
    matches!(name, Some("sh" | "bash" | "zsh"))
}

impl CommandLine {
    pub fn script(&self) -> String {
        match self {
            Self::Quoted(line) => script(line),
            Self::Words(words) => match shlex::try_join(words.iter().map(String::as_str)) {
                Ok(line) => script(&line),
                Err(_) => words.join(" "),
            },
        }
    }
}

impl Changes {
    /// One unified diff of all the files.
    pub fn diff(&self) -> String {
        self.0.iter().map(file_diff).collect()
    }

    /// Every path that is touched, with both ends of a move.
    pub fn paths(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for change in &self.0 {
            paths.push(change.path.clone());
            if let ChangeKind::Update { move_path } = &change.kind {
                paths.extend(move_path.clone());
            }
        }
        paths
    }
}

fn file_diff(FileChange { path, kind, diff }: &FileChange) -> String {
    match kind {
        ChangeKind::Add => unified_diff(path, None, diff),
        ChangeKind::Delete => {
            unified_diff(path, Some(diff), "").replacen(&format!("+++ {path}"), "+++ /dev/null", 1)
        }
        ChangeKind::Update { move_path } => {
            let new_path = move_path.as_ref().unwrap_or(path);
            format!("--- {path}\n+++ {new_path}\n{diff}")
        }
    }
}

/// The row for an item, if it has one yet.
pub fn row(item: &Item, finished: bool) -> Option<Entry> {
    let id = item.id.as_str();
    let entry = match &item.kind {
        ItemKind::UserMessage { content } => Entry::new(id, user_message(content)?),
        ItemKind::AgentMessage { .. } | ItemKind::Plan { .. } if !finished => return None,
        ItemKind::AgentMessage { text, .. } => Entry::new(id, reply(text.joined())?),
        ItemKind::Plan { text } => Entry::new(id, reply(text.clone())?),
        ItemKind::Reasoning { summary, content } => {
            let text = [summary.as_slice(), content].concat().join("\n\n");
            if text.is_empty() {
                return None;
            }
            Entry::new(id, ItemBody::Thinking { text })
        }
        ItemKind::ContextCompaction => notice(id, NoticeKind::Compacted, ""),
        ItemKind::EnteredReviewMode { review } => {
            let subject = review.as_deref().unwrap_or("changes");
            notice(id, NoticeKind::Info, format!("Reviewing: {subject}"))
        }
        ItemKind::Unreadable { name } => {
            tracing::warn!("cannot read Codex's item of the kind {name}");
            let text = format!("Codex recorded “{name}”, which Beckon cannot show.");
            notice(id, NoticeKind::Info, text)
        }
        kind => {
            let call = ToolCall {
                state: tool_state(item.status(), finished),
                ..tool_call(kind)?
            };
            Entry::new(id, ItemBody::Tool(call))
        }
    };
    Some(Entry {
        at: item.started_at_ms,
        ..entry
    })
}

fn user_message(content: &[Part]) -> Option<ItemBody> {
    let text = Part::join(content);
    let images = content.iter().filter(|part| part.is_image()).count();
    (!text.contains(REPLY_TAG)).then(|| ItemBody::User {
        text: text.trim().into(),
        images: images as u32,
    })
}

/// A finished reply, unless it is blank.
pub fn reply(text: String) -> Option<ItemBody> {
    (!text.trim().is_empty()).then_some(ItemBody::Assistant {
        text,
        streaming: false,
    })
}

fn tool_state(status: Option<CallStatus>, finished: bool) -> ToolState {
    match status {
        Some(CallStatus::Declined) => ToolState::Denied,
        Some(CallStatus::Failed) => ToolState::Failed,
        Some(CallStatus::InProgress) => ToolState::Running,
        Some(CallStatus::Unknown) => ToolState::Unknown,
        _ if finished => ToolState::Done,
        _ => ToolState::Running,
    }
}

/// A command and what it printed.
pub fn shell_call(command: &CommandLine, output: String) -> ToolCall {
    let script = command.script();
    ToolCall {
        input: Some(json!({"command": script})),
        output,
        ..named_call("Shell", &script)
    }
}

/// A call of which only the name and one line are known.
pub fn named_call(name: &str, summary: &str) -> ToolCall {
    ToolCall {
        name: name.into(),
        summary: summary.into(),
        ..ToolCall::default()
    }
}

fn tool_call(kind: &ItemKind) -> Option<ToolCall> {
    Some(match kind {
        ItemKind::CommandExecution {
            command,
            aggregated_output,
            ..
        } => shell_call(command, aggregated_output.clone().unwrap_or_default()),
        ItemKind::FileChange { changes, .. } => ToolCall {
            diff: Some(changes.diff()),
            ..named_call("Edit", &changes.paths().join(", "))
        },
        ItemKind::McpToolCall {
            server,
            tool,
            arguments,
            result,
            error,
            ..
        } => {
            let output = match (error, result) {
                (Some(ToolError::Plain(message) | ToolError::Described { message }), _) => {
                    message.clone()
                }
                (None, Some(result)) => Part::join(&result.content),
                (None, None) => String::new(),
            };
            ToolCall {
                input: arguments.clone(),
                output,
                ..named_call(tool, server.as_deref().unwrap_or_default())
            }
        }
        ItemKind::CollabAgentToolCall { tool, prompt, .. } => {
            named_call("Agent", prompt.as_ref().unwrap_or(tool))
        }
        ItemKind::SubAgentActivity { agent_path, .. } => named_call("Agent", agent_path),
        ItemKind::WebSearch { query } => named_call("Search", query),
        ItemKind::ImageView { path } => named_call("Image", path),
        _ => return None,
    })
}
