//! The items of a conversation. The aliases are how a rollout file spells the same things.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

/// One message, thought or tool call.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub id: String,
    pub started_at_ms: Option<u64>,
    #[serde(flatten)]
    pub kind: ItemKind,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
/// What an item is, with the fields of that kind.
pub enum ItemKind {
    #[serde(alias = "UserMessage")]
    UserMessage { content: Vec<Part> },
    #[serde(alias = "AgentMessage")]
    AgentMessage {
        #[serde(alias = "content")]
        text: Text,
        /// Questions that do not block the turn.
        questions: Option<Vec<AsyncQuestion>>,
    },
    #[serde(alias = "Plan")]
    Plan { text: String },
    #[serde(alias = "Reasoning")]
    Reasoning {
        #[serde(default, alias = "summary_text")]
        summary: Vec<String>,
        #[serde(default, alias = "raw_content")]
        content: Vec<String>,
    },
    #[serde(alias = "CommandExecution")]
    CommandExecution {
        command: CommandLine,
        status: CallStatus,
        #[serde(alias = "aggregated_output")]
        aggregated_output: Option<String>,
    },
    #[serde(alias = "FileChange")]
    FileChange {
        changes: Changes,
        status: Option<CallStatus>,
    },
    #[serde(
        alias = "McpToolCall",
        alias = "dynamicToolCall",
        alias = "DynamicToolCall"
    )]
    McpToolCall {
        server: Option<String>,
        tool: String,
        arguments: Option<Value>,
        status: CallStatus,
        result: Option<ToolResult>,
        error: Option<ToolError>,
    },
    #[serde(alias = "CollabAgentToolCall")]
    CollabAgentToolCall {
        tool: String,
        prompt: Option<String>,
        status: CallStatus,
        #[serde(default, alias = "receiver_thread_ids")]
        receiver_thread_ids: Vec<String>,
    },
    #[serde(alias = "SubAgentActivity")]
    SubAgentActivity {
        #[serde(alias = "agent_path")]
        agent_path: String,
        #[serde(alias = "agent_thread_id")]
        agent_thread_id: String,
    },
    #[serde(alias = "WebSearch")]
    WebSearch { query: String },
    #[serde(alias = "ImageView")]
    ImageView { path: String },
    #[serde(alias = "ContextCompaction")]
    ContextCompaction,
    #[serde(alias = "EnteredReviewMode")]
    EnteredReviewMode {
        #[serde(alias = "user_facing_hint")]
        review: Option<String>,
    },
    /// What the model is told and the terminal does not show. A review's findings follow as a message.
    #[serde(
        rename = "hookPrompt",
        alias = "HookPrompt",
        alias = "functionCallOutput",
        alias = "FunctionCallOutput",
        alias = "sleep",
        alias = "Sleep",
        alias = "exitedReviewMode",
        alias = "ExitedReviewMode"
    )]
    Hidden,
    /// Of a new kind, or not in the shape of its kind.
    #[serde(untagged)]
    Unreadable {
        #[serde(rename = "type")]
        name: String,
    },
}

/// A piece of a message or of a tool's result.
#[derive(Clone, Debug, Deserialize)]
pub struct Part {
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub text: Option<String>,
}

impl Part {
    pub fn is_image(&self) -> bool {
        let kind = self.kind.as_deref();
        matches!(kind, Some("image" | "localImage" | "local_image"))
    }

    /// The text of all that have some, a line each.
    pub fn join(parts: &[Self]) -> String {
        let texts: Vec<_> = parts.iter().filter_map(|it| it.text.as_deref()).collect();
        texts.join("\n")
    }
}

/// Text that comes whole or in parts.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Text {
    Whole(String),
    Parts(Vec<Part>),
}

impl Text {
    pub fn joined(&self) -> String {
        match self {
            Self::Whole(text) => text.clone(),
            Self::Parts(parts) => Part::join(parts),
        }
    }
}

/// A question in a reply, which the agent does not wait on.
#[derive(Clone, Debug, Deserialize)]
pub struct AsyncQuestion {
    pub title: String,
    pub options: Option<Vec<String>>,
}

/// How far a tool call has got.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum CallStatus {
    #[serde(alias = "in_progress")]
    InProgress,
    Completed,
    Failed,
    Declined,
    #[serde(other)]
    Unknown,
}

/// A command, as a shell would read it or as its words.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum CommandLine {
    Quoted(String),
    Words(Vec<String>),
}

/// What an MCP tool gave back.
#[derive(Clone, Debug, Deserialize)]
pub struct ToolResult {
    #[serde(default)]
    pub content: Vec<Part>,
}

/// Why a tool failed, in either of the forms that Codex writes.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum ToolError {
    Plain(String),
    Described { message: String },
}

/// The files of one edit.
#[derive(Clone, Debug, Deserialize)]
#[serde(from = "SpeltChanges")]
pub struct Changes(pub Vec<FileChange>);

/// What one edit does to one file.
#[derive(Clone, Debug, Deserialize)]
pub struct FileChange {
    pub path: String,
    pub kind: ChangeKind,
    /// The whole text of a file that is added or deleted, else the hunks.
    pub diff: String,
}

/// Whether an edit adds, deletes or updates a file, and where it moves it.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
pub enum ChangeKind {
    Add,
    Delete,
    Update { move_path: Option<String> },
}

#[derive(Deserialize)]
#[serde(untagged)]
enum SpeltChanges {
    Listed(Vec<FileChange>),
    ByPath(BTreeMap<String, StoredChange>),
}

#[derive(Deserialize)]
struct StoredChange {
    #[serde(alias = "unified_diff")]
    content: String,
    #[serde(flatten)]
    kind: ChangeKind,
}

impl From<SpeltChanges> for Changes {
    fn from(spelt: SpeltChanges) -> Self {
        let listed = |(path, change): (String, StoredChange)| FileChange {
            path,
            kind: change.kind,
            diff: change.content,
        };
        match spelt {
            SpeltChanges::Listed(changes) => Self(changes),
            SpeltChanges::ByPath(changes) => Self(changes.into_iter().map(listed).collect()),
        }
    }
}

impl Item {
    /// How far it has got, if it is a call that says so.
    pub fn status(&self) -> Option<CallStatus> {
        match self.kind {
            ItemKind::CommandExecution { status, .. }
            | ItemKind::McpToolCall { status, .. }
            | ItemKind::CollabAgentToolCall { status, .. } => Some(status),
            ItemKind::FileChange { status, .. } => status,
            _ => None,
        }
    }

    pub fn is_plan(&self) -> bool {
        matches!(self.kind, ItemKind::Plan { .. })
    }

    pub fn is_user_message(&self) -> bool {
        matches!(self.kind, ItemKind::UserMessage { .. })
    }
}
