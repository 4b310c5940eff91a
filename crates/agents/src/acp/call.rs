//! One tool call, merged from all that the agent has said of it.

use beckon_web::ws_types::{ItemBody, ItemId, ToolCall, ToolState};
use serde_json::Value;

use super::messages::{CallContent, CallFields, CallKind, CallStatus};
use crate::{Entry, support::unified_diff};

/// What is known of a call so far. An update may carry only the fields that changed.
#[derive(Debug)]
pub struct Call {
    pub row: ItemId,
    pub fields: CallFields,
    /// Beckon's answer refused it, whatever the agent goes on to call that.
    pub is_denied: bool,
}

impl Call {
    pub fn new(row: ItemId) -> Self {
        Self {
            row,
            fields: CallFields::default(),
            is_denied: false,
        }
    }

    pub fn merge(&mut self, new: CallFields) {
        let old = std::mem::take(&mut self.fields);
        self.fields = CallFields {
            tool_call_id: new.tool_call_id,
            title: new.title.or(old.title),
            kind: new.kind.or(old.kind),
            status: new.status.or(old.status),
            content: new.content.or(old.content),
            locations: new.locations.or(old.locations),
            raw_input: new.raw_input.or(old.raw_input),
            raw_output: new.raw_output.or(old.raw_output),
            meta: if new.meta.is_null() {
                old.meta
            } else {
                new.meta
            },
        };
    }

    pub fn kind(&self) -> CallKind {
        self.fields.kind.unwrap_or_default()
    }

    pub fn title(&self) -> &str {
        self.fields.title.as_deref().unwrap_or_default()
    }

    pub fn is_running(&self) -> bool {
        matches!(self.fields.status, None | Some(CallStatus::Running))
    }

    /// A text among its arguments.
    pub fn argument(&self, name: &str) -> Option<&str> {
        self.fields.raw_input.as_ref()?[name].as_str()
    }

    pub fn name(&self) -> &str {
        match self.kind() {
            CallKind::Read => "Read",
            CallKind::Edit => "Edit",
            CallKind::Delete => "Delete",
            CallKind::Move => "Move",
            CallKind::Search => "Search",
            CallKind::Execute => "Shell",
            CallKind::Fetch => "Fetch",
            CallKind::SwitchMode => "Plan",
            CallKind::Other => self.fields.meta["toolName"].as_str().unwrap_or("Tool"),
        }
    }

    fn content(&self) -> impl Iterator<Item = &CallContent> {
        self.fields.content.iter().flatten()
    }

    /// What it says in words: before it runs a description, and afterwards its output.
    pub fn text(&self) -> String {
        let texts = self.content().filter_map(|it| match it {
            CallContent::Content { content } => Some(content.text.as_str()),
            _ => None,
        });
        texts.collect::<Vec<_>>().join("\n")
    }

    /// Each file that it names, once.
    pub fn paths(&self) -> Vec<String> {
        let changed = self.content().filter_map(|it| match it {
            CallContent::Diff { path, .. } => Some(path),
            _ => None,
        });
        let located = self.fields.locations.iter().flatten().map(|it| &it.path);
        let mut paths: Vec<_> = changed.chain(located).cloned().collect();
        paths.sort();
        paths.dedup();
        paths
    }

    /// Copilot CLI puts the whole change among the arguments, and only the changed words in the content.
    pub fn diff(&self) -> Option<String> {
        if let Some(diff) = self
            .argument("diff")
            .filter(|_| self.kind() == CallKind::Edit)
        {
            return Some(diff.trim_start().to_owned());
        }
        let diffs = self.content().filter_map(|it| match it {
            CallContent::Diff {
                path,
                old_text,
                new_text,
            } => Some(unified_diff(path, old_text.as_deref(), new_text)),
            _ => None,
        });
        Some(diffs.collect::<String>()).filter(|diff| !diff.is_empty())
    }

    fn output(&self) -> String {
        let text = self.text();
        match &self.fields.raw_output {
            Some(Value::String(raw)) if text.is_empty() => raw.clone(),
            Some(raw) if text.is_empty() => {
                let words = ["content", "message", "output"].map(|name| raw[name].as_str());
                let words = words.into_iter().flatten().next();
                words.map_or_else(|| raw.to_string(), str::to_owned)
            }
            _ => text,
        }
    }

    fn summary(&self) -> String {
        let paths = self.paths();
        match (self.kind(), self.argument("command")) {
            (CallKind::Execute, Some(command)) => command.into(),
            (CallKind::Read | CallKind::Edit, _) if !paths.is_empty() => paths.join(", "),
            _ => self.title().into(),
        }
    }

    pub fn entry(&self) -> Entry {
        let state = match self.fields.status {
            _ if self.is_denied => ToolState::Denied,
            Some(CallStatus::Completed) => ToolState::Done,
            Some(CallStatus::Failed) => ToolState::Failed,
            Some(CallStatus::Running) | None => ToolState::Running,
        };
        let call = ToolCall {
            name: self.name().into(),
            summary: self.summary(),
            input: self.fields.raw_input.clone(),
            state,
            output: self.output(),
            diff: self.diff(),
        };
        Entry::new(self.row.clone(), ItemBody::Tool(call))
    }
}
