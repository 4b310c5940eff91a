//! The frames on `/ws`.

use serde::{Deserialize, Serialize};

use super::{
    Block, Impact, InteractivePrompt, Item, ItemId, MessageId, Millis, PromptDismissed,
    PromptResponse, PromptResult, RequestId, Rights, Session, SessionId, is_default,
    slim::ItemGrowth,
};

/// A connection opens with `HELLO`, `SESSIONS` and the open prompts, oldest first. Changes follow.
pub type ServerMessage = ServerFrame<TranscriptUpdate, ItemDelta, ItemGrowth>;

/// A [`ServerMessage`], with a choice of types for the frames about a chat's rows. The web app's first part
/// has no chat, and so leaves out the code that would decode them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "SCREAMING_SNAKE_CASE",
    rename_all_fields = "camelCase"
)]
pub enum ServerFrame<Rows, Delta, Growth> {
    Hello {
        protocol: u32,
        now: Millis,
        /// A client drops any prompt that is not listed.
        #[serde(default)]
        open_prompts: Vec<RequestId>,
        /// Changes when the server's copy of the web app does.
        #[serde(default, skip_serializing_if = "String::is_empty")]
        build: String,
        /// What this connection's login may do.
        #[serde(default, skip_serializing_if = "is_default")]
        rights: Rights,
    },
    /// A new prompt, or the new state of an open one.
    InteractivePrompt(Box<InteractivePrompt>),
    PromptResult(PromptResult),
    /// Sent again for the same prompt if an `unknown` outcome becomes known.
    PromptDismissed(PromptDismissed),
    /// The countdown reached zero and the agent is still waiting.
    PromptReminder {
        request_id: RequestId,
    },
    /// Replaces the client's list.
    Sessions {
        #[serde(default)]
        sessions: Vec<Session>,
    },
    Session(Box<Session>),
    /// The answer to `SEND_MESSAGE`. Without an error, the message is stored and will be delivered once.
    MessageResult {
        message_id: MessageId,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
    },
    Transcript(Rows),
    ItemDelta(Delta),
    /// Sent only with slim frames.
    ItemGrowth(Growth),
    Pong {
        now: Millis,
    },
    /// A frame was refused. The connection stays open.
    Error {
        message: String,
    },
    #[serde(other)]
    Unknown,
}

/// Rows of a subscribed transcript. Each replaces the row with its id, and sorts by `seq`.
/// A changed row that is older than everything a client holds, while more is above, can be ignored.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TranscriptUpdate {
    pub session_id: SessionId,
    /// The change number to resume from.
    pub revision: u64,
    /// Drop every row first: this is the newest page.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reset: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<Item>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<ItemId>,
    /// Set on a page, newest or older: whether there are rows above it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub has_older: Option<bool>,
}

/// More of a streaming assistant row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemDelta {
    pub session_id: SessionId,
    pub item_id: ItemId,
    /// Goes on the end of its text.
    pub text: String,
    /// How many of its blocks stay. `blocks` replaces the rest.
    pub keep_blocks: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Block>,
}

/// A frame from a client to the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    tag = "type",
    rename_all = "SCREAMING_SNAKE_CASE",
    rename_all_fields = "camelCase"
)]
pub enum ClientMessage {
    PromptResponse(PromptResponse),
    /// A visible tab has shown this prompt, so it needs no push.
    PromptPresented {
        request_id: RequestId,
    },
    /// A visible tab has seen this session's turn finish, so that needs no push and is not unread.
    TurnSeen {
        session_id: SessionId,
    },
    /// One key for a `screen` prompt.
    ScreenKey {
        request_id: RequestId,
        revision: u64,
        key: Key,
    },
    SendMessage(SendMessage),
    Subscribe {
        session_id: SessionId,
        /// The last revision seen. Without it, or if it is too old, the newest page comes.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        revision: Option<u64>,
    },
    Unsubscribe {
        session_id: SessionId,
    },
    LoadOlder {
        session_id: SessionId,
        /// The lowest `seq` that the client holds.
        before: i64,
    },
    Ping,
    #[serde(other)]
    Unknown,
}

impl ClientMessage {
    /// What it does to the server.
    pub fn impact(&self) -> Impact {
        match self {
            Self::Subscribe { .. }
            | Self::Unsubscribe { .. }
            | Self::LoadOlder { .. }
            | Self::Ping
            | Self::Unknown => Impact::Reads,
            Self::PromptResponse(_) | Self::SendMessage(_) => Impact::Repeatable,
            Self::PromptPresented { .. } | Self::TurnSeen { .. } | Self::ScreenKey { .. } => {
                Impact::Changes
            }
        }
    }

    /// The rights that it needs. Some answers need more: see [`crate::state::rights`].
    pub fn rights(&self) -> Rights {
        match self {
            Self::Subscribe { .. }
            | Self::Unsubscribe { .. }
            | Self::LoadOlder { .. }
            | Self::Ping
            | Self::Unknown => Rights::View,
            // Having seen something stops its push, so it counts only from those who can answer.
            Self::PromptResponse(_) | Self::PromptPresented { .. } | Self::TurnSeen { .. } => {
                Rights::Answer
            }
            Self::ScreenKey { .. } | Self::SendMessage(_) => Rights::Full,
        }
    }
}

/// A message for an agent. Sending it again with the same `message_id` queues nothing more.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SendMessage {
    pub session_id: SessionId,
    pub message_id: MessageId,
    pub text: String,
    /// Ids from uploads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
    /// Goes before those that wait, and into the running turn if the session can `steer`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub now: bool,
}

/// A key for a `screen` prompt: `"enter"`, `"up"`, or `{"char": "1"}`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Key {
    Up,
    Down,
    Left,
    Right,
    Enter,
    Escape,
    Tab,
    BackTab,
    Backspace,
    Char(char),
}
