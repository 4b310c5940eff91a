//! Searching the text of all chats.

use serde::{Deserialize, Serialize};

use super::{ItemId, Millis, SessionId, calls::calls};

calls! {
    "chats/search": SearchChats => Vec<Hit> as Reads,
}

/// The rows that have all of these words, or words that start with them, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchChats {
    pub query: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

/// One row that was found.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hit {
    pub session_id: SessionId,
    pub item_id: ItemId,
    pub at: Millis,
    /// The session's.
    pub title: String,
    pub agent_label: String,
    /// The text around the match, on one line.
    pub excerpt: String,
}
