//! One-off requests about sessions and the ledger.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    AgentInfo, Conversation, Decision, InteractivePrompt, MessageId, PromptResponse, PromptResult,
    SendMessage, Session, SessionId, SlashCommand, is_default,
};

/// A request sent as JSON to `POST api/NAME`. A failure has a 4xx or 5xx status and an [`ApiError`].
pub trait Call: Serialize + DeserializeOwned {
    const NAME: &'static str;
    type Reply: Serialize + DeserializeOwned;
}

/// Gives each request type its name and its reply.
macro_rules! calls {
    ($($name:literal: $request:ty => $reply:ty,)*) => {$(
        impl $crate::ws_types::Call for $request {
            const NAME: &'static str = $name;
            type Reply = $reply;
        }
    )*};
}
pub(super) use calls;

calls! {
    "agents/list": ListAgents => Vec<AgentInfo>,
    "conversations/list": ListConversations => Vec<Conversation>,
    "sessions/list": ListSessions => Vec<Session>,
    "sessions/start": StartSession => Session,
    "sessions/end": EndSession => (),
    "sessions/rename": RenameSession => (),
    "sessions/interrupt": Interrupt => (),
    "sessions/mode": SetMode => (),
    "sessions/commands": ListSlashCommands => Vec<SlashCommand>,
    "messages/send": SendMessage => (),
    "messages/edit": EditMessage => (),
    "messages/withdraw": WithdrawMessage => (),
    "prompts/list": ListPrompts => Vec<InteractivePrompt>,
    "prompts/answer": PromptResponse => PromptResult,
    "ledger/list": ListDecisions => Vec<Decision>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiError {
    pub message: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListAgents {}

/// Every agent's past conversations, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListConversations {
    /// Only those whose title or folder contains this.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub query: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListSessions {}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StartSession {
    pub agent: String,
    pub cwd: String,
    /// Accept the agent's folder-trust dialogs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub trust: bool,
    /// One of the agent's launch modes. Without it, the agent picks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// Passed to the agent as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// The agent's whole environment. Without it, the server's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env: Option<BTreeMap<String, String>>,
    /// A launch profile from `config.toml`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<String>,
    /// A conversation to resume. If a session is already running it, that session is the reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume: Option<String>,
    /// The session that this one reviews.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<SessionId>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// A first message, sent once the agent is ready.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Hold the network requests of the agent's commands for approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hold_network: bool,
    /// Columns and rows of the terminal that is about to attach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<(u16, u16)>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EndSession {
    pub session_id: SessionId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RenameSession {
    pub session_id: SessionId,
    pub title: String,
}

/// Stops the running turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Interrupt {
    pub session_id: SessionId,
}

/// Changes the mode as soon as the agent is idle.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetMode {
    pub session_id: SessionId,
    pub mode: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListSlashCommands {
    pub session_id: SessionId,
}

/// Replaces the text of a message that is not being sent, and queues it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EditMessage {
    pub session_id: SessionId,
    pub message_id: MessageId,
    pub text: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WithdrawMessage {
    pub session_id: SessionId,
    pub message_id: MessageId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListPrompts {}

/// The newest decisions, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListDecisions {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<SessionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}
