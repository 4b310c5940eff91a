//! Claude Code's records as rows of a chat.

use std::collections::HashMap;

use beckon_web::ws_types::{ItemBody, Millis, NoticeKind, Task, TaskState, ToolCall, ToolState};

use super::{
    markup::{self, typed_text},
    record::{Attachment, Block, Body, Content, Record, System, ToolDetails, ToolResult, User},
};
use crate::{
    Entry,
    claude::tools::{Call, Tool},
    support::{notice, unified_diff},
};

/// Follows one file, in which a tool's result comes in a later record than its call.
#[derive(Default)]
pub struct Rows {
    running: HashMap<String, (Option<Millis>, ToolCall)>,
    /// Claude Code numbers them from 1.
    tasks: Vec<Task>,
}

impl Rows {
    /// Whether every call has its result.
    pub fn is_quiet(&self) -> bool {
        self.running.is_empty()
    }

    /// Whether this call has no result yet.
    pub fn is_running(&self, call_id: &str) -> bool {
        self.running.contains_key(call_id)
    }

    /// Whether the agent waits for a sub-agent.
    pub fn is_delegating(&self) -> bool {
        let mut calls = self.running.values();
        calls.any(|(_, call)| matches!(call.name.as_str(), "Agent" | "Task"))
    }

    /// The rows that a record adds or changes.
    pub fn read(&mut self, record: &Record) -> Vec<Entry> {
        let header = &record.header;
        let id = header.uuid.as_deref().unwrap_or(&header.kind);
        let mut rows = match &record.body {
            Body::Assistant(reply) if reply.is_api_error_message => {
                vec![notice(id, NoticeKind::Error, reply.message.content.text())]
            }
            Body::Assistant(reply) => self.reply_rows(id, header.at, &reply.message.content),
            Body::User(user) if user.results().next().is_some() => {
                let results = user.results();
                results.filter_map(|it| self.finish(user, it)).collect()
            }
            _ => Vec::from_iter(plain_row(id, record)),
        };
        for row in &mut rows {
            row.at = row.at.or(header.at);
        }
        rows
    }

    fn reply_rows(&mut self, record: &str, at: Option<Millis>, content: &Content) -> Vec<Entry> {
        let said = |id: &str, text: &str| {
            let body = ItemBody::Assistant {
                text: text.into(),
                streaming: false,
            };
            (!text.trim().is_empty()).then(|| Entry::new(id, body))
        };
        if let Content::Text(text) = content {
            return Vec::from_iter(said(record, text));
        }
        let mut rows = Vec::new();
        for (index, block) in content.blocks().iter().enumerate() {
            let row_id = match index {
                0 => record.to_owned(),
                _ => format!("{record}:{index}"),
            };
            match block {
                Block::Text { text } => rows.extend(said(&row_id, text)),
                Block::Thinking { thinking } if !thinking.trim().is_empty() => {
                    let text = thinking.clone();
                    rows.push(Entry::new(row_id, ItemBody::Thinking { text }));
                }
                Block::ToolUse { id, name, input } => {
                    rows.push(self.begin(id, at, Call::new(name, input.clone())));
                }
                _ => {}
            }
        }
        rows
    }

    fn begin(&mut self, id: &str, at: Option<Millis>, call: Call) -> Entry {
        if let Some(tasks) = self.tasks_after(&call.tool) {
            return Entry::new(id, ItemBody::Tasks { tasks });
        }
        let row = running_row(call);
        self.running.insert(id.to_owned(), (at, row.clone()));
        Entry::new(id, ItemBody::Tool(row))
    }

    fn tasks_after(&mut self, tool: &Tool) -> Option<Vec<Task>> {
        match tool {
            Tool::TodoWrite { todos } => {
                let tasks = todos.iter().map(|todo| Task {
                    text: todo.content.clone(),
                    state: TaskState::named(&todo.status),
                });
                return Some(tasks.collect());
            }
            Tool::TaskCreate { subject } => self.tasks.push(Task {
                text: subject.clone(),
                state: TaskState::Pending,
            }),
            Tool::TaskUpdate { task_id, status } => {
                let index = task_id.parse::<usize>().ok()?.checked_sub(1)?;
                self.tasks.get_mut(index)?.state = TaskState::named(status.as_ref()?);
            }
            _ => return None,
        }
        Some(self.tasks.clone())
    }

    fn finish(&mut self, user: &User, result: &ToolResult) -> Option<Entry> {
        let (at, mut call) = self.running.remove(&result.tool_use_id)?;
        let mut metas = user.tool_result_meta.iter();
        let never_ran = metas.any(|meta| meta.non_execution_kind.is_some());
        call.state = if user.tool_denial_kind.is_some() || never_ran {
            ToolState::Denied
        } else if result.is_error == Some(true) {
            ToolState::Failed
        } else {
            ToolState::Done
        };
        let details = user.tool_use_result.as_ref();
        // What a background agent's launch returns is meant for the model alone.
        if let Some(content) = &result.content
            && !details.is_some_and(|it| it.is_async)
        {
            call.output = content.text();
        }
        call.diff = details.and_then(patch).or(call.diff);
        Some(Entry {
            at,
            ..Entry::new(result.tool_use_id.as_str(), ItemBody::Tool(call))
        })
    }
}

/// The row of a record that is no part of a reply or a call.
fn plain_row(id: &str, record: &Record) -> Option<Entry> {
    let kind = &record.header.kind;
    match &record.body {
        Body::User(user) => match typed_text(record) {
            Some(text) => Some(message_row(id, text, &user.message.content)),
            None => markup::own_row(id, &user.message.content.text()),
        },
        Body::Attachment(Attachment::QueuedCommand { prompt }) => {
            let text = prompt.text();
            if markup::is_own_message(&text) {
                return markup::own_row(id, &text);
            }
            Some(message_row(id, text, prompt))
        }
        Body::System(system) => system_row(id, system),
        Body::PullRequest(link) => {
            let url = link.pr_url.as_ref()?;
            let text = format!("Pull request: {url}");
            Some(notice(format!("pull:{url}"), NoticeKind::Info, text))
        }
        // One notice for each kind, however often it comes.
        Body::Unfamiliar => {
            let text = format!("Claude Code recorded “{kind}”.");
            Some(notice(format!("unknown:{kind}"), NoticeKind::Info, text))
        }
        Body::Unreadable(reason) => Some(unreadable(id, "a record", reason)),
        _ => None,
    }
}

/// Logs that something of Claude Code's could not be read, and gives the row that says so.
pub fn unreadable(id: &str, what: &str, reason: &str) -> Entry {
    tracing::warn!("cannot read {what} of Claude Code's ({id})");
    let text = format!("Beckon cannot read {what} of Claude Code's: {reason:.200}");
    notice(format!("unreadable:{id}"), NoticeKind::Error, text)
}

fn message_row(id: &str, text: String, content: &Content) -> Entry {
    let blocks = content.blocks().iter();
    let images = blocks.filter(|it| matches!(it, Block::Image {})).count() as u32;
    Entry::new(id, ItemBody::User { text, images })
}

fn system_row(id: &str, system: &System) -> Option<Entry> {
    if system.subtype.as_deref() == Some("compact_boundary") {
        return Some(notice(id, NoticeKind::Compacted, ""));
    }
    let content = system.content.as_deref().filter(|it| !it.is_empty())?;
    if markup::is_own_message(content) {
        return markup::own_row(id, content);
    }
    let kind = match system.level.as_deref() {
        Some("warning" | "error") => NoticeKind::Error,
        // Early versions recorded each run of a hook.
        _ if system.subtype.is_none() => return None,
        _ => NoticeKind::Info,
    };
    Some(notice(id, kind, markup::plain(content)))
}

fn running_row(call: Call) -> ToolCall {
    let diff = match &call.tool {
        Tool::Write { file_path, content } => Some(unified_diff(file_path, None, content)),
        Tool::Edit {
            file_path,
            old_string,
            new_string,
            ..
        } => Some(unified_diff(file_path, Some(old_string), new_string)),
        _ => None,
    };
    ToolCall {
        summary: call.summary(),
        name: call.name,
        input: diff.is_none().then_some(call.input),
        state: ToolState::Running,
        output: String::new(),
        diff,
    }
}

/// The edit as it was applied, with the file's own line numbers.
fn patch(details: &ToolDetails) -> Option<String> {
    if details.structured_patch.is_empty() {
        return None;
    }
    let path = details.file_path.as_ref()?;
    let mut diff = format!("--- {path}\n+++ {path}\n");
    for hunk in &details.structured_patch {
        diff += &format!(
            "@@ -{},{} +{},{} @@\n",
            hunk.old_start, hunk.old_lines, hunk.new_start, hunk.new_lines
        );
        for line in &hunk.lines {
            diff += line;
            diff.push('\n');
        }
    }
    Some(diff)
}
