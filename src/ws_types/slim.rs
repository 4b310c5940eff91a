//! Slim frames, which leave large bodies out, and the calls that fetch those.
//!
//! A client opts in by connecting to [`SLIM_SOCKET_PATH`]. A prompt, row or queued message that was
//! cut has `omitted` set to the size of the whole, in bytes.

use serde::{Deserialize, Serialize};

use super::{
    Block, InteractivePrompt, Item, ItemId, MessageId, QueuedMessage, RequestId, SessionId,
    calls::calls, is_default,
};

calls! {
    "prompts/get": GetPrompt => InteractivePrompt as Reads,
    "items/get": GetItem => Item as Reads,
    "messages/get": GetMessage => QueuedMessage as Reads,
}

/// The socket with slim frames, below the app's root.
pub const SLIM_SOCKET_PATH: &str = "ws?frames=slim";

/// How much of a long message is in its cut row.
pub const PREVIEW_BYTES: usize = 4 << 10;

/// An open prompt, whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetPrompt {
    pub request_id: RequestId,
}

/// A row of a chat, whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetItem {
    pub session_id: SessionId,
    pub item_id: ItemId,
}

/// A queued message, whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetMessage {
    pub session_id: SessionId,
    pub message_id: MessageId,
}

/// More of a streaming row, in place of `ITEM_DELTA`. It counts from the row's end, so it also
/// fits a row whose start was left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ItemGrowth {
    pub session_id: SessionId,
    pub item_id: ItemId,
    /// Goes on the end of its text.
    pub text: String,
    /// How many of its last blocks `blocks` replaces.
    #[serde(default, skip_serializing_if = "is_default")]
    pub drop_blocks: usize,
    /// How many UTF-8 bytes of the first replaced block go before the first of `blocks`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_bytes: usize,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Block>,
}

impl ItemGrowth {
    /// Changes a row's blocks, and gives the index of the first that changed.
    pub fn apply(mut self, blocks: &mut Vec<Block>) -> usize {
        let first = blocks.len().saturating_sub(self.drop_blocks);
        if let Some(old) = blocks.get(first)
            && let Some(kept) = old.content().get(..self.keep_bytes)
            && let Some(new) = self.blocks.first_mut().and_then(Block::content_mut)
        {
            new.insert_str(0, kept);
        }
        blocks.truncate(first);
        blocks.extend(self.blocks);
        first
    }
}
