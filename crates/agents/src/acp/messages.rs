//! What an ACP agent sends, as types, from version 1 of the protocol. Only the fields that Beckon uses are named.

use crate::support::json_rpc::RpcFrame;
use serde::Deserialize;
use serde_json::Value;

/// One frame in either direction.
pub type Frame = RpcFrame<Failure>;

/// The error with which an agent says that its user must sign in.
pub const SIGN_IN_NEEDED: i64 = -32000;

/// A JSON-RPC error.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Failure {
    pub code: i64,
    pub message: String,
    pub data: Value,
}

impl Failure {
    pub fn describe(&self) -> String {
        match self.data["details"].as_str().or(self.data.as_str()) {
            Some(details) => format!("{}: {details}", self.message),
            None => self.message.clone(),
        }
    }
}

/// The reply to `initialize`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Greeting {
    pub protocol_version: u64,
    agent_capabilities: Value,
    pub auth_methods: Vec<SignIn>,
}

impl Greeting {
    pub fn takes_images(&self) -> bool {
        self.agent_capabilities["promptCapabilities"]["image"] == true
    }

    pub fn can_load(&self) -> bool {
        self.agent_capabilities["loadSession"] == true
    }

    pub fn can_resume(&self) -> bool {
        self.agent_capabilities["sessionCapabilities"]["resume"].is_object()
    }

    pub fn can_list(&self) -> bool {
        self.agent_capabilities["sessionCapabilities"]["list"].is_object()
    }
}

/// A way to sign in that the agent offers.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct SignIn {
    pub name: String,
    pub description: Option<String>,
}

/// One entry of the reply to `session/list`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Listed {
    pub session_id: String,
    pub cwd: String,
    pub title: Option<String>,
    pub updated_at: Option<String>,
}

/// What `session/update` says.
#[derive(Debug, Deserialize)]
#[serde(
    tag = "sessionUpdate",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
pub enum Update {
    UserMessageChunk(Chunk),
    AgentMessageChunk(Chunk),
    AgentThoughtChunk(Chunk),
    ToolCall(CallFields),
    #[serde(rename = "tool_call_update")]
    ToolCallChanged(CallFields),
    Plan {
        entries: Vec<PlanEntry>,
    },
    #[serde(rename = "available_commands_update")]
    Commands {
        available_commands: Vec<AvailableCommand>,
    },
    #[serde(rename = "current_mode_update")]
    Mode {
        current_mode_id: String,
    },
    #[serde(rename = "config_option_update")]
    Options {
        config_options: Vec<ConfigOption>,
    },
    #[serde(rename = "usage_update")]
    Usage {
        used: u64,
        size: Option<u64>,
        cost: Option<Cost>,
    },
    #[serde(other)]
    Other,
}

/// More of a message or of a thought.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Chunk {
    pub content: Block,
    pub message_id: Option<String>,
}

/// A piece of content. Only text has `text`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Block {
    pub text: String,
}

/// A tool call, or those of its fields that have changed.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CallFields {
    pub tool_call_id: String,
    pub title: Option<String>,
    pub kind: Option<CallKind>,
    pub status: Option<CallStatus>,
    pub content: Option<Vec<CallContent>>,
    pub locations: Option<Vec<Location>>,
    pub raw_input: Option<Value>,
    pub raw_output: Option<Value>,
    #[serde(default, rename = "_meta")]
    pub meta: Value,
}

/// What sort of thing a tool call does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    Read,
    Edit,
    Delete,
    Move,
    Search,
    Execute,
    Fetch,
    SwitchMode,
    #[default]
    #[serde(other)]
    Other,
}

/// How far a tool call has got.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CallStatus {
    Completed,
    Failed,
    #[serde(other)]
    Running,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "snake_case",
    rename_all_fields = "camelCase"
)]
/// What a tool call shows: its output, or an edit.
pub enum CallContent {
    Content {
        content: Block,
    },
    Diff {
        path: String,
        old_text: Option<String>,
        new_text: String,
    },
    #[serde(other)]
    Other,
}

/// A file that a tool call works on.
#[derive(Clone, Debug, Deserialize)]
pub struct Location {
    pub path: String,
}

/// One line of the agent's list of tasks.
#[derive(Debug, Deserialize)]
pub struct PlanEntry {
    pub content: String,
    pub status: String,
}

/// A slash command that the agent offers.
#[derive(Debug, Deserialize)]
pub struct AvailableCommand {
    pub name: String,
    pub description: Option<String>,
}

/// What the conversation has cost so far.
#[derive(Debug, Deserialize)]
pub struct Cost {
    pub amount: f64,
    pub currency: String,
}

/// A setting, such as the mode or the model, with its choices.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConfigOption {
    pub id: String,
    pub category: Option<String>,
    pub current_value: Value,
    #[serde(default)]
    pub options: Vec<Choice>,
}

/// A value to choose, or with `options` a group of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Choice {
    #[serde(alias = "id", alias = "modelId")]
    pub value: String,
    pub name: String,
    pub options: Vec<Choice>,
}

/// The older way to list modes or models.
#[derive(Debug, Deserialize)]
pub struct Choices {
    #[serde(alias = "currentModeId", alias = "currentModelId")]
    pub current: String,
    #[serde(alias = "availableModes", alias = "availableModels")]
    pub available: Vec<Choice>,
}

/// The reply to a call that opens a session or changes its settings.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SessionState {
    pub session_id: Option<String>,
    pub modes: Option<Choices>,
    pub models: Option<Choices>,
    pub config_options: Option<Vec<ConfigOption>>,
}

/// `session/request_permission`
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionRequest {
    pub tool_call: CallFields,
    pub options: Vec<PermissionOption>,
}

/// An answer that the agent offers, under its own name for it.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PermissionOption {
    pub option_id: String,
    pub name: String,
    pub kind: OptionKind,
}

/// In the order in which they are offered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OptionKind {
    AllowOnce,
    AllowAlways,
    RejectOnce,
    RejectAlways,
    #[serde(other)]
    Unknown,
}

/// `elicitation/create`, as a form.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FormRequest {
    pub message: String,
    pub requested_schema: Value,
}
