//! The events in a session's hook log: Claude Code's own payloads, with a few fields added by the hook.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// One line of the log.
#[derive(Clone, Debug, Deserialize)]
pub struct HookEvent {
    /// Names the run of the hook. A hook that waits for an answer connects under it.
    pub hook_id: String,
    /// The conversation.
    pub session_id: String,
    /// Where the agent's commands now run.
    pub cwd: Option<PathBuf>,
    /// The sub-agent, if it is one's.
    pub agent_id: Option<String>,
    pub agent_type: Option<String>,
    /// The hook waits until the server lets it go.
    #[serde(default)]
    pub is_held: bool,
    #[serde(flatten)]
    pub kind: HookKind,
}

/// What happened.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "hook_event_name")]
pub enum HookKind {
    SessionStart(SessionStart),
    UserPromptSubmit {
        prompt_id: Option<String>,
    },
    /// Comes just before a `PermissionRequest`, which lacks the call's id.
    PreToolUse {
        tool_name: String,
        tool_input: Value,
        tool_use_id: String,
    },
    PermissionRequest {
        tool_name: String,
        tool_input: Value,
        permission_suggestions: Option<Vec<Suggestion>>,
    },
    PostToolBatch,
    Elicitation(Form),
    ElicitationResult {
        mcp_server_name: String,
        action: String,
    },
    MessageDisplay(Displayed),
    #[serde(other)]
    Other,
}

/// The agent has entered a conversation.
#[derive(Clone, Debug, Deserialize)]
pub struct SessionStart {
    pub source: StartSource,
    pub transcript_path: PathBuf,
    /// How much the file held at that moment.
    #[serde(default)]
    pub transcript_size: u64,
}

/// How the agent came to a conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StartSource {
    Startup,
    Resume,
    Fork,
    #[serde(other)]
    Other,
}

/// An MCP server's form.
#[derive(Clone, Debug, Deserialize)]
pub struct Form {
    pub mcp_server_name: String,
    pub message: String,
    /// A request to visit a page has none.
    #[serde(default)]
    pub requested_schema: Value,
    pub url: Option<String>,
}

/// A piece of a reply, as the terminal draws it.
#[derive(Clone, Debug, Deserialize)]
pub struct Displayed {
    pub message_id: String,
    pub index: u64,
    pub delta: String,
}

/// A change to the permissions that Claude Code proposes with a request. It is sent back as it came.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Suggestion {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<Rule>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub behavior: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<String>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

/// A permission rule: `Bash(git *)`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub tool_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rule_content: Option<String>,
}
