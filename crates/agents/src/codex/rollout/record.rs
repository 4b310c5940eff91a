//! The lines of a rollout file, as types.

use serde::Deserialize;

use crate::codex::messages::{CommandLine, Failure, Item, Text};

/// One line.
#[derive(Debug, Deserialize)]
pub struct Record {
    pub timestamp: Option<String>,
    #[serde(rename = "type")]
    pub section: Section,
    pub payload: Payload,
}

/// Which record of the conversation a line belongs to.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    /// What the terminal UI was told.
    EventMsg,
    /// What the model said or was told.
    ResponseItem,
    #[serde(other)]
    Other,
}

/// What a line says.
#[derive(Debug, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Payload {
    ItemCompleted {
        item: Box<Item>,
        started_at_ms: Option<u64>,
    },
    TaskStarted {
        turn_id: Option<String>,
    },
    TaskComplete {
        error: Option<Failure>,
    },
    TurnAborted,
    #[serde(alias = "custom_tool_call")]
    FunctionCall {
        call_id: String,
        name: String,
        #[serde(alias = "input")]
        arguments: String,
    },
    /// From here on, what a file of the older format has in place of items.
    #[serde(alias = "custom_tool_call_output")]
    FunctionCallOutput {
        call_id: String,
        output: Text,
    },
    UserMessage {
        message: String,
        /// Anything but `plain` is Codex's own.
        kind: Option<String>,
        images: Option<Vec<serde::de::IgnoredAny>>,
        local_images: Option<Vec<serde::de::IgnoredAny>>,
    },
    AgentMessage {
        message: String,
    },
    AgentReasoning {
        text: String,
    },
    ThreadRolledBack {
        num_turns: usize,
    },
    #[serde(other)]
    Other,
}

/// The arguments of each of the shell tools that Codex has had.
#[derive(Deserialize)]
pub struct ShellArguments {
    #[serde(alias = "cmd")]
    pub command: CommandLine,
}

/// The first line.
#[derive(Deserialize)]
pub struct Header {
    pub payload: Meta,
}

/// Which conversation a file holds, and where it ran.
#[derive(Deserialize)]
pub struct Meta {
    pub id: String,
    pub cwd: String,
    pub source: Option<Source>,
    /// A rewind or a fork starts a file that holds only what comes after it. This is where the rest ends.
    pub history_base: Option<HistoryBase>,
}

/// What started a conversation.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Source {
    Client(#[expect(dead_code, reason = "only its being a string matters")] String),
    SubAgent(serde::de::IgnoredAny),
}

/// The place in another thread's file where this one's past ends.
#[derive(Deserialize)]
pub struct HistoryBase {
    pub thread_id: String,
    pub end_byte_offset: u64,
}

/// Just enough of a line to tell that Beckon should have understood it.
#[derive(Deserialize)]
pub struct Outline {
    pub payload: OutlinePayload,
}

#[derive(Deserialize)]
pub struct OutlinePayload {
    #[serde(rename = "type")]
    pub kind: String,
}

impl Record {
    /// When it was written, in milliseconds.
    pub fn time(&self) -> Option<u64> {
        let time: jiff::Timestamp = self.timestamp.as_ref()?.parse().ok()?;
        time.as_millisecond().try_into().ok()
    }
}
