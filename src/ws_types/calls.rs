//! One-off requests about sessions and the ledger.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::{
    AgentInfo, Conversation, Decision, InteractivePrompt, ItemId, MessageId, PromptResponse,
    PromptResult, RequestId, SendMessage, Session, SessionId, SlashCommand, is_default,
};

/// A request sent as JSON to `POST api/NAME`. A failure has a 4xx or 5xx status and an [`ApiError`].
pub trait Call: Serialize + DeserializeOwned {
    const NAME: &'static str;
    const IMPACT: Impact = Impact::Changes;
    type Reply: Serialize + DeserializeOwned;
}

/// What a request does to the server. A device that has a key signs all but those that only read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Impact {
    Reads,
    /// It changes something, and by its nature a repeat changes nothing more.
    Repeatable,
    Changes,
}

/// Gives each request type its name, its reply, and its impact if that is less than `Changes`.
macro_rules! calls {
    ($($name:literal: $request:ty => $reply:ty $(as $impact:ident)?,)*) => {$(
        impl $crate::ws_types::Call for $request {
            const NAME: &'static str = $name;
            $(const IMPACT: $crate::ws_types::Impact = $crate::ws_types::Impact::$impact;)?
            type Reply = $reply;
        }
    )*};
}
pub(super) use calls;

calls! {
    "agents/list": ListAgents => Vec<AgentInfo> as Reads,
    "conversations/list": ListConversations => Vec<Conversation> as Reads,
    "sessions/list": ListSessions => Vec<Session> as Reads,
    "sessions/start": StartSession => Session,
    "sessions/resume": ResumeSession => Session,
    "sessions/end": EndSession => (),
    "sessions/rename": RenameSession => (),
    "sessions/pin": PinSession => (),
    "sessions/archive": ArchiveSession => (),
    "sessions/delete": DeleteSession => (),
    "sessions/interrupt": Interrupt => (),
    "sessions/mode": SetMode => (),
    "sessions/cancel-mode": CancelMode => (),
    "sessions/commands": ListSlashCommands => Vec<SlashCommand> as Reads,
    "messages/send": SendMessage => () as Repeatable,
    "messages/edit": EditMessage => (),
    "messages/send-now": SendNow => (),
    "messages/withdraw": WithdrawMessage => (),
    "messages/hold": HoldMessage => (),
    "messages/release": ReleaseMessage => (),
    "messages/send-back": SendBack => SentBack,
    "prompts/list": ListPrompts => Vec<InteractivePrompt> as Reads,
    "prompts/answer": PromptResponse => PromptResult as Repeatable,
    "prompts/second-opinion": AskSecondOpinion => Session,
    "ledger/list": ListDecisions => Vec<Decision> as Reads,
}

/// The body of a reply to a call that was refused.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ApiError {
    pub message: String,
}

/// The agents that sessions can be started with.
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

/// Starts an agent in a folder.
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
    /// In place of the profile's, or the agent's usual one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Start in a new git worktree, on a new branch of this name. With an empty name, Beckon picks one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub worktree: Option<String>,
    /// A conversation to resume. If a session has run it, that session goes on and is the reply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resume: Option<String>,
    /// Resume even if the conversation is open outside Beckon, which is otherwise a 409.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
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

/// Continues an ended session under the same id, as it was started and in the mode that was in
/// force. One that is running is left as it is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResumeSession {
    pub session_id: SessionId,
    /// Resume even if the conversation is open outside Beckon, which is otherwise a 409.
    #[serde(default, skip_serializing_if = "is_default")]
    pub force: bool,
    /// Columns and rows of the terminal that is about to attach.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub size: Option<(u16, u16)>,
}

/// Ends a session's agent. Its chat stays.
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

/// Keeps a session at the top of the list, or no longer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PinSession {
    pub session_id: SessionId,
    pub pinned: bool,
}

/// Ends a session and puts it away, or brings it back to the list. A resume brings it back too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ArchiveSession {
    pub session_id: SessionId,
    pub archived: bool,
}

/// Removes Beckon's copy of an ended session. The agent's own files and the ledger stay.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeleteSession {
    pub session_id: SessionId,
}

/// Stops the running turn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Interrupt {
    pub session_id: SessionId,
}

/// Changes the mode at the first safe moment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SetMode {
    pub session_id: SessionId,
    pub mode: String,
}

/// Drops the pending mode, unless the agent is already changing to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CancelMode {
    pub session_id: SessionId,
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

/// Treats a queued message as if it had been sent with `now`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SendNow {
    pub session_id: SessionId,
    pub message_id: MessageId,
}

/// Keeps a queued message from being sent while it is edited. The hold ends when the message is
/// edited, withdrawn or released, or [`EDIT_LEASE_MS`](super::EDIT_LEASE_MS) after the last call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HoldMessage {
    pub session_id: SessionId,
    pub message_id: MessageId,
    /// Made by the client, so that closing one editor does not release another's hold.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub editor: String,
}

/// Ends one editor's hold, and leaves the message as it was.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseMessage {
    pub session_id: SessionId,
    pub message_id: MessageId,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub editor: String,
}

/// Queues a review's reply for the session that it reviews, once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SendBack {
    /// The review.
    pub session_id: SessionId,
    /// Its reply.
    pub item_id: ItemId,
}

/// The reply to [`SendBack`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SentBack {
    /// It had been sent back before, so nothing was queued now.
    #[serde(default, skip_serializing_if = "is_default")]
    pub already: bool,
}

/// Takes a message out of the queue before the agent gets it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WithdrawMessage {
    pub session_id: SessionId,
    pub message_id: MessageId,
}

/// The prompts that are open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListPrompts {}

/// Has another agent assess an open prompt, read-only. The reply is its session, which reviews the
/// prompt's. Asking again gives the same one while it runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AskSecondOpinion {
    pub request_id: RequestId,
}

/// The newest decisions, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListDecisions {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<SessionId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}
