//! A session as the store has it.

use beckon_agents::{ConversationRef, Cursor};
use beckon_web::ws_types::Session;
use serde_json::Value;

/// All that is kept of a session, apart from its chat and its prompts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SessionRecord {
    pub session: Session,
    /// The adapter's notes.
    pub memo: Option<Value>,
    /// Where the rows above the stored ones are.
    pub older: Option<(ConversationRef, Cursor)>,
    /// The revision at which rows were last removed. A client from before it starts afresh.
    pub pruned_at: u64,
    /// It has been idle at least once.
    pub started: bool,
    /// It stands in for a row that cannot be read, and never overwrites that row.
    pub unreadable: bool,
}
