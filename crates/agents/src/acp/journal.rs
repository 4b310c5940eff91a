//! The record of all that has passed between an agent and its client, one JSON value to a line.

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The journal, in the session's folder.
pub const FILE: &str = "acp.jsonl";
/// Where the holder takes the client's frames, in the session's folder.
pub const SOCKET: &str = "acp.sock";

/// The longest frame in either direction. Escaped in a record, it still fits in a line that Beckon reads.
pub const MAX_FRAME_BYTES: usize = 30 << 20;

/// The holder's word that it has taken a frame.
pub const TAKEN: &str = "taken";
/// The holder's word that a frame replies to a request which has had its reply.
pub const CLOSED: &str = "closed";

/// How much of a line that is no frame is kept.
const EXCERPT_BYTES: usize = 200;

/// One line of the journal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum JournalLine {
    /// The first record. `run` differs between two processes of one session.
    Started {
        run: String,
    },
    /// A frame from the agent.
    Agent(String),
    /// A frame for the agent, recorded before it is written.
    Client(String),
    /// The agent has read the reply to its request with this id.
    Read(Value),
    Fault(Fault),
}

/// Something that an agent should not have done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fault {
    /// The start of a line that is no JSON-RPC frame.
    NotJson(String),
    TooLong,
    OutputClosed,
}

impl Fault {
    pub fn not_json(line: &[u8]) -> Self {
        let start = &line[..line.len().min(EXCERPT_BYTES)];
        Self::NotJson(String::from_utf8_lossy(start).trim().to_owned())
    }
}
