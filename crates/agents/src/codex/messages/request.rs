//! What the app-server asks its clients. It takes the first reply from any of them, and ignores the rest.

use serde::{Deserialize, de::Error};
use serde_json::Value;

use crate::RequestKey;

/// A request that waits for a person.
#[derive(Clone, Debug)]
pub struct Request {
    /// Counts from zero in each server process.
    pub id: Value,
    pub about: SharedFields,
    pub kind: RequestKind,
}

/// The fields that requests of all kinds share.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SharedFields {
    pub thread_id: String,
    pub turn_id: Option<String>,
    pub item_id: Option<String>,
    pub reason: Option<String>,
}

/// What a request asks for.
#[derive(Clone, Debug)]
pub enum RequestKind {
    Command(CommandRequest),
    /// The diff is not here, but in the item.
    Edit(EditRequest),
    Permissions(PermissionsRequest),
    Questions(QuestionsRequest),
    Elicitation(Elicitation),
}

impl Request {
    pub(super) fn read(id: Value, method: &str, params: Value) -> serde_json::Result<Self> {
        use serde_json::from_value;
        let about = SharedFields::deserialize(&params)?;
        let kind = match method {
            "item/commandExecution/requestApproval" => RequestKind::Command(from_value(params)?),
            "item/fileChange/requestApproval" => RequestKind::Edit(from_value(params)?),
            "item/permissions/requestApproval" => RequestKind::Permissions(from_value(params)?),
            "item/tool/requestUserInput" => RequestKind::Questions(from_value(params)?),
            "mcpServer/elicitation/request" => RequestKind::Elicitation(from_value(params)?),
            _ => return Err(Error::custom("it is a request of an unknown kind")),
        };
        Ok(Self { id, about, kind })
    }

    /// The server repeats a request, id and all, to a client that joins again.
    pub fn key(&self) -> RequestKey {
        let subject = self.about.item_id.as_ref().or(self.about.turn_id.as_ref());
        let subject = subject.map_or("", String::as_str);
        RequestKey(format!("{subject}#{}", self.id))
    }

    /// The id of the item that the request with this key is about.
    pub fn item_in(key: &RequestKey) -> Option<&str> {
        key.0.rsplit_once('#').map(|(item, _)| item)
    }
}

/// To run a command, to type into one that runs, or to let one reach a host.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandRequest {
    pub kind: Option<String>,
    pub command: Option<String>,
    pub cwd: Option<String>,
    pub network_approval_context: Option<NetworkTarget>,
    /// Kept whole, so that nothing in it goes unshown.
    pub additional_permissions: Option<Value>,
    pub available_decisions: Option<Vec<Decision>>,
}

/// The host that a command tried to reach from the sandbox.
#[derive(Clone, Debug, Deserialize)]
pub struct NetworkTarget {
    pub host: String,
    pub protocol: Option<String>,
}

/// A reply that the server offers.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Decision {
    /// Saves a rule that allows commands which start with these words.
    AcceptWithExecpolicyAmendment { execpolicy_amendment: Vec<String> },
    #[serde(untagged)]
    Other(serde::de::IgnoredAny),
}

/// Asks to apply an edit. Its files are in the item that it names.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EditRequest {
    /// A folder that it asks to write in for the rest of the session.
    pub grant_root: Option<String>,
}

/// Asks for access beyond the sandbox.
#[derive(Clone, Debug, Deserialize)]
pub struct PermissionsRequest {
    /// Kept whole, since the reply repeats what it grants.
    pub permissions: Value,
}

/// Access beyond the sandbox. With any other field it is unreadable, and is shown as it came.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Access {
    pub network: Option<NetworkAccess>,
    pub file_system: Option<FileAccess>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NetworkAccess {
    pub enabled: Option<bool>,
}

/// The files that may be read or written, as plain lists or as entries.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FileAccess {
    pub read: Option<Vec<String>>,
    pub write: Option<Vec<String>>,
    #[serde(default)]
    pub entries: Vec<AccessEntry>,
}

#[derive(Debug, Deserialize)]
pub struct AccessEntry {
    pub path: AccessPath,
    pub access: AccessMode,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum AccessPath {
    Path { path: String },
    GlobPattern { pattern: String },
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessMode {
    Read,
    Write,
}

/// Asks one or more questions at once.
#[derive(Clone, Debug, Deserialize)]
pub struct QuestionsRequest {
    pub questions: Vec<Question>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Question {
    pub id: String,
    pub question: String,
    pub options: Option<Vec<QuestionOption>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct QuestionOption {
    pub label: String,
    #[serde(default)]
    pub description: String,
}

/// An MCP server's form, or Codex's own request to call one of the server's tools.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Elicitation {
    pub server_name: String,
    pub mode: String,
    pub message: Option<String>,
    pub requested_schema: Option<Value>,
    #[serde(rename = "_meta")]
    pub meta: Option<ElicitationMeta>,
}

/// Tells an MCP tool's approval from an MCP server's own form.
#[derive(Clone, Debug, Deserialize)]
pub struct ElicitationMeta {
    pub codex_approval_kind: Option<String>,
    pub tool_name: Option<String>,
    pub tool_params: Option<Value>,
    pub persist: Option<Scopes>,
}

/// For how long an approval may be kept.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Scopes {
    One(String),
    Several(Vec<String>),
}

impl Scopes {
    pub fn has(&self, scope: &str) -> bool {
        match self {
            Self::One(only) => only == scope,
            Self::Several(all) => all.iter().any(|it| it == scope),
        }
    }
}

impl Elicitation {
    /// What it says of the tool, if it asks to call one.
    pub fn tool_call(&self) -> Option<&ElicitationMeta> {
        let meta = self.meta.as_ref()?;
        (meta.codex_approval_kind.as_deref() == Some("mcp_tool_call")).then_some(meta)
    }
}
