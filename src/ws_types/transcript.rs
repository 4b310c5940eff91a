//! The rows of a chat.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Decision, ItemId, Millis, SessionId, changes::Totals, is_default};

/// One row of a chat.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Item {
    pub id: ItemId,
    /// Its place in the transcript. Older history has lower, even negative, numbers.
    pub seq: i64,
    pub at: Millis,
    /// The tool call that started the sub-agent this row belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<ItemId>,
    pub body: ItemBody,
    /// An assistant's text, rendered from markdown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Block>,
    /// In a slim frame, the size of a row that was cut. A streaming row keeps its end, and any
    /// other its start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted: Option<usize>,
}

impl Item {
    /// Whether it is a reply that is still being written.
    pub fn is_streaming(&self) -> bool {
        self.streaming_text().is_some()
    }

    /// The text so far of a reply that is still being written.
    pub fn streaming_text(&self) -> Option<&str> {
        match &self.body {
            ItemBody::Assistant { text, streaming } if *streaming => Some(text),
            _ => None,
        }
    }
}

/// What a row says.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum ItemBody {
    User {
        text: String,
        /// How many images came with it.
        #[serde(default, skip_serializing_if = "is_default")]
        images: u32,
    },
    Assistant {
        /// Markdown.
        text: String,
        #[serde(default, skip_serializing_if = "is_default")]
        streaming: bool,
    },
    Thinking {
        text: String,
    },
    Tool(ToolCall),
    Tasks {
        tasks: Vec<Task>,
    },
    Notice {
        notice: NoticeKind,
        #[serde(default, skip_serializing_if = "String::is_empty")]
        text: String,
    },
    /// A closed prompt, at the place where it was asked.
    Decision(Box<Decision>),
    /// A review by another agent began here.
    Review {
        session_id: SessionId,
    },
    /// The turn that ended here changed files.
    Changes {
        /// The message that began it.
        turn: ItemId,
        totals: Totals,
    },
    #[serde(other)]
    Unknown,
}

/// A tool that the agent used, with its input and its result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ToolCall {
    pub name: String,
    /// One line that says what it works on: the command, the path, the query.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub summary: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<Value>,
    pub state: ToolState,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// An edit, as a unified diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
}

/// Whether a tool call is running, or how it ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ToolState {
    Running,
    Done,
    Failed,
    Denied,
    #[default]
    #[serde(other)]
    Unknown,
}

/// An entry of the agent's task list.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub text: String,
    pub state: TaskState,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskState {
    Active,
    Done,
    #[default]
    #[serde(other)]
    Pending,
}

impl TaskState {
    /// The state behind the words that agents use for it.
    pub fn named(status: &str) -> Self {
        match status {
            "in_progress" | "inProgress" => Self::Active,
            "completed" => Self::Done,
            _ => Self::Pending,
        }
    }
}

/// What a notice in a chat is about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoticeKind {
    Error,
    Interrupted,
    /// The agent began a new conversation here and no longer knows what is above.
    Cleared,
    Compacted,
    Rewound,
    /// The turn ended with nothing to show.
    NoReply,
    #[default]
    #[serde(other)]
    Info,
}

/// One top-level piece of rendered markdown.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Block {
    /// Markup made by the server, in which the source's own HTML is text. It loads nothing.
    Html { html: String },
    Code {
        #[serde(default, skip_serializing_if = "String::is_empty")]
        language: String,
        code: String,
    },
    #[serde(other)]
    Unknown,
}

impl Block {
    /// Its markup or its code.
    pub fn content(&self) -> &str {
        match self {
            Self::Html { html: content } | Self::Code { code: content, .. } => content,
            Self::Unknown => "",
        }
    }

    /// Its markup or its code, to change.
    pub fn content_mut(&mut self) -> Option<&mut String> {
        match self {
            Self::Html { html: content } | Self::Code { code: content, .. } => Some(content),
            Self::Unknown => None,
        }
    }
}
