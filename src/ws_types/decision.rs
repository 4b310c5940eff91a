//! How a prompt ended, and who ended it.

use serde::{Deserialize, Serialize};

use super::{Answer, InteractivePrompt, ItemId, Millis, RequestId, SessionId, is_default};

/// Tells every client that a prompt has closed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptDismissed {
    pub request_id: RequestId,
    pub session_id: SessionId,
    #[serde(default)]
    pub outcome: Outcome,
    #[serde(default)]
    pub by: Actor,
}

/// How a prompt ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Allowed,
    Denied,
    Answered,
    Withdrawn,
    Expired,
    #[default]
    #[serde(other)]
    Unknown,
}

/// Who closed a prompt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Actor {
    pub kind: ActorKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The ids of the rules, if it was a rule. Several may allow one command line between them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rules: Vec<i64>,
}

impl Actor {
    pub fn device(name: impl Into<String>) -> Self {
        Self {
            kind: ActorKind::Device,
            name: Some(name.into()),
            rules: Vec::new(),
        }
    }
}

impl From<ActorKind> for Actor {
    fn from(kind: ActorKind) -> Self {
        Self {
            kind,
            ..Self::default()
        }
    }
}

/// What kind of thing ended a prompt.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActorKind {
    Device,
    Terminal,
    Timer,
    Agent,
    /// A rule that the user made earlier.
    Rule,
    #[default]
    #[serde(other)]
    Unknown,
}

/// One row of the ledger.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    /// What was shown.
    pub prompt: InteractivePrompt,
    pub outcome: Outcome,
    pub by: Actor,
    pub decided_at: Millis,
    /// The answer, where it was given through Beckon.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<Answer>,
    /// The id that the chat's row for its tool call has, if there is such a row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_row: Option<ItemId>,
    /// The device signed its answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub signed: bool,
}

/// How a prompt ended, in words: "Allowed by Kitchen tablet".
pub fn describe_ending(outcome: Outcome, by: &Actor) -> String {
    let what = match outcome {
        Outcome::Allowed => "Allowed",
        Outcome::Denied => "Denied",
        Outcome::Answered => "Answered",
        Outcome::Withdrawn => "Withdrawn",
        Outcome::Expired => "Denied",
        Outcome::Unknown => "Closed",
    };
    match (by.kind, &by.name) {
        (ActorKind::Terminal, _) => format!("{what} in the terminal"),
        (ActorKind::Timer, _) => format!("{what} when time ran out"),
        (ActorKind::Agent, _) => format!("{what} by the agent"),
        (_, Some(name)) => format!("{what} by {name}"),
        (_, None) => what.to_owned(),
    }
}
