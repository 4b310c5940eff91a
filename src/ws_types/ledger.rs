//! Calls for the history of decisions.

use serde::{Deserialize, Serialize};

use super::{Decision, Outcome, PromptType, RequestId, SessionId, calls::calls};

calls! {
    "ledger/search": SearchLedger => LedgerPage as Reads,
    "ledger/get": GetDecision => LedgerEntry as Reads,
}

/// The decisions that pass every filter, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SearchLedger {
    /// Words that must all be in what was asked, what was answered, or who asked or answered.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub query: String,
    /// `denied` includes `expired`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prompt_type: Option<PromptType>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub session_id: Option<SessionId>,
    /// The `older` of the page before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<LedgerPlace>,
}

/// A place in the ledger. A client only passes it back.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct LedgerPlace(pub i64, pub i64);

/// One page of decisions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LedgerPage {
    /// A large decision is cut as in slim frames.
    pub entries: Vec<LedgerEntry>,
    /// Where the search goes on, unless it has reached the first decision.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub older: Option<LedgerPlace>,
}

/// A decision, with who asked for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LedgerEntry {
    pub decision: Decision,
    /// The title, agent and folder of its session, which may no longer be listed.
    pub asker: String,
}

/// One decision, whole.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GetDecision {
    pub request_id: RequestId,
}
