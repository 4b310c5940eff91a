//! The records of a transcript, and of `claude -p`'s output, which has the same messages.

use std::path::PathBuf;

use beckon_web::ws_types::Millis;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

use crate::support::Line;

/// How the types of the CLI's own bookkeeping start.
const BOOKKEEPING: [&str; 21] = [
    "agent-",
    "ai-title",
    "api-request",
    "atis-",
    "bridge-",
    "content-replacement",
    "continued-in",
    "cost-",
    "custom-title",
    "declined-call",
    "file-history",
    "last-prompt",
    "mode",
    "permission-mode",
    "progress",
    "relocated",
    "summary",
    "tag",
    "tools-used",
    "worktree-",
    "attribution-",
];

/// One line of a transcript.
#[derive(Debug)]
pub struct Record {
    pub header: Header,
    pub body: Body,
}

/// What records of every type may have.
#[derive(Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    #[serde(rename = "type")]
    pub kind: String,
    pub uuid: Option<String>,
    pub parent_uuid: Option<String>,
    #[serde(default, rename = "timestamp", deserialize_with = "time")]
    pub at: Option<Millis>,
    pub cwd: Option<PathBuf>,
    /// It is a sub-agent's. Early versions kept those in the main file.
    #[serde(default)]
    pub is_sidechain: bool,
    pub prompt_id: Option<String>,
}

/// What a record holds.
#[derive(Debug)]
pub enum Body {
    User(Box<User>),
    Assistant(Assistant),
    System(System),
    Attachment(Attachment),
    /// A call was allowed, and has begun.
    CallStarted(CallStarted),
    PullRequest(PullRequest),
    /// A message has entered or left Claude Code's own queue.
    Queue(QueueOperation),
    Bookkeeping,
    /// A type that Beckon has not met.
    Unfamiliar,
    /// It does not have the shape of its type, for this reason.
    Unreadable(String),
}

/// A message to the model: a person's, a tool's result, or one of Claude Code's own.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct User {
    pub message: Message,
    #[serde(default)]
    pub is_meta: bool,
    #[serde(default)]
    pub is_compact_summary: bool,
    pub origin: Option<Origin>,
    /// Each tool has a shape of its own for this.
    #[serde(default, deserialize_with = "if_it_fits")]
    pub tool_use_result: Option<ToolDetails>,
    pub tool_denial_kind: Option<String>,
    pub permission_decision: Option<PermissionDecision>,
    #[serde(default, rename = "tool_result_meta")]
    pub tool_result_meta: Vec<ResultMeta>,
}

/// A change to the messages that wait for the running turn to take them.
#[derive(Debug, Deserialize)]
pub struct QueueOperation {
    pub operation: Option<String>,
}

/// One block of the model's reply.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Assistant {
    pub message: Message,
    #[serde(default)]
    pub is_api_error_message: bool,
}

/// Something that Claude Code itself said.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct System {
    pub subtype: Option<String>,
    #[serde(default, deserialize_with = "if_it_fits")]
    pub content: Option<String>,
    pub level: Option<String>,
    /// A hook has blocked the user's message.
    #[serde(default)]
    pub prevent_continuation: bool,
}

/// Context for the model. A message that was sent into a running turn is one.
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Attachment {
    QueuedCommand {
        prompt: Content,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct AttachmentRecord {
    attachment: Attachment,
}

/// Names the call that has begun to run.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallStarted {
    pub tool_use_id: String,
}

/// A pull request that the conversation is linked to.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    pub pr_url: Option<String>,
}

/// What the user or the model said in one record.
#[derive(Debug, Deserialize)]
pub struct Message {
    pub content: Content,
    pub stop_reason: Option<String>,
}

/// Plain text, or blocks.
#[derive(Debug, Deserialize)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    Blocks(Vec<Block>),
}

/// One piece of a message.
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Block {
    Text {
        text: String,
    },
    Thinking {
        thinking: String,
    },
    Image {},
    ToolUse {
        id: String,
        name: String,
        input: Value,
    },
    ToolResult(ToolResult),
    #[serde(other)]
    Other,
}

/// What a tool gave back to the model.
#[derive(Debug, Deserialize)]
pub struct ToolResult {
    pub tool_use_id: String,
    pub content: Option<Content>,
    pub is_error: Option<bool>,
}

/// Who or what a message in the user's role came from.
#[derive(Debug, Deserialize)]
pub struct Origin {
    pub kind: String,
}

/// The parts of a tool's own result that bear on its row.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ToolDetails {
    /// The sub-agent that it started.
    pub agent_id: Option<String>,
    pub is_async: bool,
    pub answers: Option<Value>,
    pub file_path: Option<String>,
    pub structured_patch: Vec<Hunk>,
}

/// A run of changed lines, each with its `+`, `-` or space.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hunk {
    pub old_start: u64,
    pub old_lines: u64,
    pub new_start: u64,
    pub new_lines: u64,
    pub lines: Vec<String>,
}

/// How a call came to be allowed or denied.
#[derive(Debug, Deserialize)]
pub struct PermissionDecision {
    pub decision: String,
    /// `hook`, `config`, or one of several that start with `user`.
    pub source: Option<String>,
}

/// Says why a call did not run, if it did not.
#[derive(Debug, Deserialize)]
pub struct ResultMeta {
    pub non_execution_kind: Option<String>,
}

fn if_it_fits<'de, D: Deserializer<'de>, T: DeserializeOwned>(
    input: D,
) -> Result<Option<T>, D::Error> {
    Ok(T::deserialize(Value::deserialize(input)?).ok())
}

fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Millis>, D::Error> {
    let text: Option<String> = if_it_fits(input)?;
    let time = text.and_then(|text| text.parse::<jiff::Timestamp>().ok());
    Ok(time.and_then(|time| time.as_millisecond().try_into().ok()))
}

impl Record {
    /// `None` if the line is not JSON, as when its writer was killed.
    pub fn from_line(line: &Line) -> Option<Self> {
        line.json().map(|value| Self::from_value(&value))
    }

    /// Reads any JSON. What does not fit is [`Body::Unreadable`].
    pub fn from_value(value: &Value) -> Self {
        let unreadable = |error: serde_json::Error| Body::Unreadable(error.to_string());
        match Header::deserialize(value) {
            Ok(header) => Self {
                body: read_body(&header.kind, value).unwrap_or_else(unreadable),
                header,
            },
            Err(error) => Self {
                header: Header::default(),
                body: unreadable(error),
            },
        }
    }

    /// The blocks of its message, if it has any.
    pub fn blocks(&self) -> &[Block] {
        match &self.body {
            Body::User(user) => user.message.content.blocks(),
            Body::Assistant(assistant) => assistant.message.content.blocks(),
            _ => &[],
        }
    }

    /// The sub-agent that a call started, and that call's id, if this is its result.
    pub fn started_agent(&self) -> Option<(&str, &str)> {
        let Body::User(user) = &self.body else {
            return None;
        };
        let agent = user.tool_use_result.as_ref()?.agent_id.as_deref()?;
        Some((agent, &user.results().next()?.tool_use_id))
    }
}

fn read_body(kind: &str, value: &Value) -> serde_json::Result<Body> {
    Ok(match kind {
        "user" => Body::User(Deserialize::deserialize(value)?),
        "assistant" => Body::Assistant(Deserialize::deserialize(value)?),
        "system" => Body::System(Deserialize::deserialize(value)?),
        "attachment" => Body::Attachment(AttachmentRecord::deserialize(value)?.attachment),
        "call-started" => Body::CallStarted(Deserialize::deserialize(value)?),
        "queue-operation" => Body::Queue(Deserialize::deserialize(value)?),
        "pr-link" => Body::PullRequest(Deserialize::deserialize(value)?),
        _ if BOOKKEEPING.iter().any(|start| kind.starts_with(start)) => Body::Bookkeeping,
        _ => Body::Unfamiliar,
    })
}

impl User {
    /// The results of calls that it carries.
    pub fn results(&self) -> impl Iterator<Item = &ToolResult> {
        let blocks = self.message.content.blocks().iter();
        blocks.filter_map(|block| match block {
            Block::ToolResult(result) => Some(result),
            _ => None,
        })
    }
}

impl Content {
    /// None for plain text.
    pub fn blocks(&self) -> &[Block] {
        match self {
            Self::Text(_) => &[],
            Self::Blocks(blocks) => blocks,
        }
    }

    /// Each piece of its text.
    pub fn texts(&self) -> Vec<&str> {
        match self {
            Self::Text(text) => vec![text],
            Self::Blocks(blocks) => blocks.iter().filter_map(Block::text).collect(),
        }
    }

    /// All its text.
    pub fn text(&self) -> String {
        self.texts().join("\n")
    }
}

impl Block {
    fn text(&self) -> Option<&str> {
        match self {
            Self::Text { text } => Some(text),
            _ => None,
        }
    }
}
