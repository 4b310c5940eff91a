//! What OpenCode's server sends, as types. It describes all of it at `/openapi.json`.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The wrapper of every reply.
#[derive(Deserialize)]
pub struct Data<T> {
    pub data: T,
}

/// One page of a list.
#[derive(Deserialize)]
pub struct Page<T> {
    pub data: Vec<T>,
    pub cursor: PageCursor,
}

#[derive(Deserialize)]
pub struct PageCursor {
    pub next: Option<String>,
}

/// One event of the stream.
#[derive(Debug, Deserialize)]
pub struct Notice {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub data: Details,
}

/// The fields of the events that Beckon reads. Each kind has a few of them.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Details {
    pub id: String,
    #[serde(rename = "sessionID")]
    pub session: String,
    #[serde(rename = "assistantMessageID", alias = "inboxID")]
    pub message: String,
    #[serde(rename = "requestID")]
    pub request: String,
    pub ordinal: usize,
    #[serde(alias = "delta")]
    pub text: String,
    pub reply: String,
    pub to: String,
    pub metadata: Option<Metadata>,
    pub error: Option<Failure>,
}

/// Why a turn or a tool failed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Failure {
    #[serde(rename = "type")]
    pub kind: String,
    pub message: String,
}

/// A conversation, which OpenCode calls a session. A sub-agent's has a parent.
#[derive(Debug, Deserialize)]
pub struct SessionInfo {
    pub id: String,
    #[serde(rename = "parentID")]
    pub parent: Option<String>,
    pub agent: Option<String>,
    pub model: Option<ModelRef>,
    pub cost: f64,
    pub location: Location,
}

#[derive(Debug, Deserialize)]
pub struct Location {
    pub directory: String,
}

/// Names a model of a provider, and perhaps one of its variants.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ModelRef {
    pub id: String,
    #[serde(rename = "providerID")]
    pub provider: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant: Option<String>,
}

impl ModelRef {
    /// From `provider/model`.
    pub fn parse(name: &str) -> anyhow::Result<Self> {
        let Some((provider, id)) = name.split_once('/') else {
            anyhow::bail!("OpenCode names a model as provider/model, and {name:?} is not so");
        };
        Ok(Self {
            id: id.into(),
            provider: provider.into(),
            variant: None,
        })
    }

    pub fn name(&self) -> String {
        format!("{}/{}", self.provider, self.id)
    }
}

/// An entry of the list of models.
#[derive(Debug, Deserialize)]
pub struct ModelInfo {
    #[serde(flatten)]
    pub reference: ModelRef,
    pub name: String,
    pub variants: Vec<Variant>,
    pub limit: ModelLimit,
}

/// A preset of a model, which Beckon shows as an effort.
#[derive(Debug, Deserialize)]
pub struct Variant {
    pub id: String,
}

#[derive(Debug, Deserialize)]
pub struct ModelLimit {
    pub context: u64,
}

/// One of OpenCode's agents. Those that a user can talk to are Beckon's modes.
#[derive(Debug, Default, Deserialize)]
pub struct AgentInfo {
    pub id: String,
    pub name: String,
    pub mode: String,
    pub hidden: bool,
    pub permissions: Vec<Rule>,
}

/// A permission rule.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub action: String,
    pub resource: String,
    pub effect: Effect,
}

/// What a permission rule does with a request that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Allow,
    Ask,
    Deny,
}

/// An entry of the list of slash commands.
#[derive(Debug, Deserialize)]
pub struct CommandInfo {
    pub name: String,
    pub description: Option<String>,
}

/// One message of a conversation.
#[derive(Debug, Deserialize)]
pub struct Stored {
    pub id: String,
    pub time: Times,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Debug, Deserialize)]
pub struct Times {
    pub created: u64,
    pub completed: Option<u64>,
}

/// What a message holds.
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Body {
    User {
        text: String,
        #[serde(default)]
        files: Vec<Attached>,
    },
    Assistant {
        content: Vec<Part>,
        tokens: Option<Tokens>,
    },
    Compaction {
        status: String,
    },
    /// The end of a turn.
    Idle {
        outcome: String,
        error: Option<Failure>,
    },
    #[serde(other)]
    Other,
}

/// A file that came with a message.
#[derive(Debug, Deserialize)]
pub struct Attached {
    pub mime: String,
}

/// The tokens that one reply used.
#[derive(Debug, Deserialize)]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
    pub cache: CachedTokens,
}

#[derive(Debug, Deserialize)]
pub struct CachedTokens {
    pub read: u64,
    pub write: u64,
}

/// One piece of a reply.
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Part {
    Text {
        text: String,
    },
    Reasoning {
        text: String,
    },
    Tool(Box<Tool>),
    #[serde(other)]
    Other,
}

/// A tool call in a reply.
#[derive(Debug, Deserialize)]
pub struct Tool {
    pub id: String,
    pub name: String,
    pub state: ToolProgress,
}

/// A call's input, and what has come of it so far.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ToolProgress {
    pub status: String,
    /// Text while the model is still writing it.
    pub input: Value,
    pub content: Vec<Output>,
    pub metadata: Metadata,
    pub error: Option<Failure>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Output {
    pub text: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    /// A sub-agent's session.
    #[serde(rename = "sessionID")]
    pub session: Option<String>,
    /// An edit's files, each with its `patch`. Other tools have other things by this name.
    pub files: Value,
}

impl Metadata {
    /// An edit, as one unified diff.
    pub fn diff(&self) -> Option<String> {
        let patches = self.files.as_array()?.iter();
        let patches = patches.filter_map(|file| file["patch"].as_str());
        // Two lines of heading come before the diff itself.
        let diffs = patches.map(|patch| &patch[patch.find("\n--- ").map_or(0, |at| at + 1)..]);
        Some(diffs.collect::<String>()).filter(|diff| !diff.is_empty())
    }
}

/// A request for permission that OpenCode waits on.
#[derive(Debug, Deserialize)]
pub struct Permission {
    pub id: String,
    #[serde(rename = "sessionID")]
    pub session: String,
    pub action: String,
    /// For a command these are its parts, with no operators.
    pub resources: Vec<String>,
    /// The patterns that "always" would save.
    #[serde(default)]
    pub save: Vec<String>,
    #[serde(default)]
    pub metadata: Metadata,
    pub source: Option<Source>,
    pub message: Option<String>,
}

/// The call that asks.
#[derive(Debug, Deserialize)]
pub struct Source {
    #[serde(rename = "messageID")]
    pub message: String,
    pub id: String,
}

/// Questions that OpenCode waits on.
#[derive(Clone, Debug, Deserialize)]
pub struct Form {
    pub id: String,
    #[serde(rename = "sessionID")]
    pub session: String,
    pub title: String,
    #[serde(default)]
    pub metadata: Value,
    pub fields: Vec<Field>,
}

/// One question of a form.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Field {
    pub key: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub title: Option<String>,
    pub description: Option<String>,
    pub required: bool,
    pub hidden: bool,
    pub options: Vec<FieldOption>,
    /// It takes text besides its options.
    pub custom: bool,
    /// The page to visit, for a field that is no question.
    pub url: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct FieldOption {
    pub value: String,
    pub label: String,
    pub description: Option<String>,
}
