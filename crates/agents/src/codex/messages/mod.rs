//! What the app-server sends, as types. `codex app-server generate-ts --experimental` prints its whole protocol.
//!
//! Only the fields that Beckon uses are named. A message that lacks one is [`Incoming::Unreadable`].

mod item;
mod request;
mod usage;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{item::*, request::*, usage::*};
use crate::support::json_rpc::RpcFrame;

/// One frame in either direction.
pub type Frame = RpcFrame<Failure>;

/// Why a call or a turn failed.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub message: String,
    pub additional_details: Option<String>,
}

/// Something that the server said unasked.
#[derive(Clone, Debug)]
pub enum Incoming {
    Notification(Box<Notification>),
    Request(Box<Request>),
    /// Beckon needs it, and cannot make sense of it.
    Unreadable {
        method: String,
        is_request: bool,
    },
}

/// Requests that the terminal UI answers by itself, with no person involved.
const UNATTENDED_REQUESTS: [&str; 3] = [
    "item/tool/call",
    "account/chatgptAuthTokens/refresh",
    "attestation/generate",
];

impl Frame {
    /// `None` for a reply, and for what Beckon has no use for.
    pub fn into_incoming(self) -> Option<Incoming> {
        let method = self.method?;
        if UNATTENDED_REQUESTS.contains(&method.as_str()) {
            return None;
        }
        let is_request = self.id.is_some();
        let read = match self.id {
            Some(id) => Request::read(id, &method, self.params)
                .map(|request| Incoming::Request(Box::new(request))),
            None => Notification::read(&method, self.params)
                .transpose()?
                .map(|notification| Incoming::Notification(Box::new(notification))),
        };
        Some(read.unwrap_or_else(|error| {
            tracing::warn!("cannot read Codex's {method}: {}", fault(&error));
            Incoming::Unreadable { method, is_request }
        }))
    }
}

/// What was wrong with a message, without the values that serde would quote from it.
pub fn fault(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let (kind, _) = text.split_once('"').unwrap_or((&text, ""));
    kind.trim_end().to_owned()
}

/// News of one thread.
#[derive(Clone, Debug)]
pub struct Notification {
    pub thread_id: String,
    pub change: ThreadChange,
}

/// What a notification says.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "method", rename_all_fields = "camelCase")]
pub enum ThreadChange {
    #[serde(rename = "thread/started")]
    ThreadStarted { thread: Thread },
    #[serde(rename = "thread/status/changed")]
    Status { status: Status },
    #[serde(rename = "thread/settings/updated")]
    Settings { thread_settings: Settings },
    #[serde(rename = "thread/tokenUsage/updated")]
    Tokens { token_usage: TokenUsage },
    /// It is the account's, and names no thread.
    #[serde(rename = "account/rateLimits/updated")]
    Limits { rate_limits: RateLimits },
    #[serde(rename = "thread/reverted")]
    Reverted,
    /// A thread's goal is sent to all its clients whenever one of them opens it.
    #[serde(rename = "thread/goal/cleared", alias = "thread/goal/updated")]
    Goal { turn_id: Option<String> },
    #[serde(rename = "turn/started")]
    TurnStarted { turn: Turn },
    #[serde(rename = "turn/completed")]
    TurnCompleted { turn: Turn },
    #[serde(rename = "turn/plan/updated")]
    Tasks { turn_id: String, plan: Vec<Step> },
    #[serde(rename = "item/started")]
    ItemStarted { item: Item },
    #[serde(rename = "item/completed")]
    ItemCompleted { item: Item },
    #[serde(rename = "item/agentMessage/delta", alias = "item/plan/delta")]
    Text { item_id: String, delta: String },
    /// It says neither who answered nor how.
    #[serde(rename = "serverRequest/resolved")]
    Resolved { request_id: Value },
    #[serde(rename = "hook/completed")]
    Hook {
        turn_id: Option<String>,
        run: HookRun,
    },
    #[serde(rename = "error")]
    Error {
        turn_id: String,
        error: Failure,
        will_retry: bool,
    },
    #[serde(other)]
    Other,
}

impl Notification {
    fn read(method: &str, params: Value) -> serde_json::Result<Option<Self>> {
        let Value::Object(mut fields) = params else {
            return Ok(None);
        };
        let named = fields.remove("threadId").unwrap_or_default();
        fields.insert("method".into(), method.into());
        let change = serde_json::from_value(Value::Object(fields))?;
        let thread_id = match &change {
            ThreadChange::Other => return Ok(None),
            ThreadChange::Limits { .. } => String::new(),
            ThreadChange::ThreadStarted { thread } => thread.id.clone(),
            _ => serde_json::from_value(named)?,
        };
        Ok(Some(Self { thread_id, change }))
    }
}

/// A conversation, or a sub-agent's part of one.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub id: String,
    pub parent_thread_id: Option<String>,
    /// Its first message.
    pub preview: String,
    /// Never stored, as are the threads that make up a title.
    pub ephemeral: bool,
    pub status: Status,
    pub path: Option<PathBuf>,
    pub cwd: PathBuf,
    pub model: Option<String>,
    pub reasoning_effort: Option<String>,
}

/// What a thread is doing.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "camelCase",
    rename_all_fields = "camelCase"
)]
pub enum Status {
    NotLoaded,
    Idle,
    /// Its last turn failed. It takes another.
    SystemError,
    /// Each flag is a kind of request that it waits on.
    Active {
        active_flags: Vec<String>,
    },
}

impl Status {
    pub fn is_active(&self) -> bool {
        matches!(self, Self::Active { .. })
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self, Self::Active { active_flags } if !active_flags.is_empty())
    }
}

/// One message of the user's, and all that the agent does about it.
#[derive(Clone, Debug, Deserialize)]
pub struct Turn {
    pub id: String,
    pub status: TurnStatus,
    pub error: Option<Failure>,
    #[serde(default)]
    pub items: Vec<Item>,
}

/// Whether a turn is running, or how it ended.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum TurnStatus {
    InProgress,
    Interrupted,
    Failed,
    #[serde(other)]
    Completed,
}

/// One entry of the agent's list of tasks.
#[derive(Clone, Debug, Deserialize)]
pub struct Step {
    pub step: String,
    pub status: String,
}

/// A hook that has finished.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HookRun {
    pub id: String,
    pub event_name: String,
    pub status: HookStatus,
    pub entries: Vec<Part>,
}

/// How a hook's run ended.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum HookStatus {
    Blocked,
    Stopped,
    Failed,
    #[serde(other)]
    Completed,
}

/// What is in force in a thread. A reply and a notification name two of the fields differently.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    pub cwd: PathBuf,
    pub model: String,
    #[serde(alias = "reasoningEffort")]
    pub effort: Option<String>,
    pub approval_policy: Value,
    #[serde(alias = "sandbox")]
    pub sandbox_policy: Value,
    pub active_permission_profile: Option<Named>,
    pub collaboration_mode: Option<CollaborationMode>,
}

/// Anything of which only the id matters.
#[derive(Clone, Debug, Deserialize)]
pub struct Named {
    pub id: String,
}

/// Says whether a thread is planning.
#[derive(Clone, Debug, Deserialize)]
pub struct CollaborationMode {
    /// `default` or `plan`.
    pub mode: String,
}

/// What a thread may do unasked, as `thread/settings/update` takes it. It is stored in memos.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permissions {
    pub approval_policy: Value,
    /// A profile's id, which takes the place of a sandbox policy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub permissions: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_policy: Option<Value>,
}

impl Settings {
    /// Whether it asks before every command that could change something.
    pub fn asks_always(&self) -> bool {
        self.approval_policy == "untrusted"
    }

    pub fn permissions(&self) -> Permissions {
        let profile = self.active_permission_profile.as_ref();
        Permissions {
            approval_policy: self.approval_policy.clone(),
            permissions: profile.map(|profile| profile.id.clone()),
            sandbox_policy: profile.is_none().then(|| self.sandbox_policy.clone()),
        }
    }

    pub fn is_planning(&self) -> bool {
        let mode = self.collaboration_mode.as_ref();
        mode.is_some_and(|it| it.mode == "plan")
    }
}

/// The reply to any call that lists.
#[derive(Debug, Deserialize)]
pub struct Page<T> {
    pub data: Vec<T>,
}

/// The reply to `thread/read`.
#[derive(Debug, Deserialize)]
pub struct ThreadReply {
    pub thread: Thread,
}

/// The reply to `thread/start` and `thread/resume`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Joined {
    pub thread: Thread,
    /// The only place where a client that comes late finds the items that have not finished.
    pub initial_turns_page: Option<Page<Turn>>,
    #[serde(flatten)]
    pub settings: Settings,
}

/// The reply to `turn/start`.
#[derive(Debug, Deserialize)]
pub struct TurnReply {
    pub turn: Named,
}

/// An entry of `thread/items/list`.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedItem {
    pub turn_id: String,
    pub item: Item,
}

/// An entry of `hooks/list`: one folder's hooks.
#[derive(Debug, Deserialize)]
pub struct Hooks {
    pub hooks: Vec<Hook>,
}

/// A configured hook, and whether Codex trusts it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    pub key: String,
    pub command: Option<String>,
    pub current_hash: String,
    pub trust_status: String,
    pub enabled: bool,
}
