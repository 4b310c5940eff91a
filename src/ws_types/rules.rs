//! Calls for the rules that answer requests in the user's place.

use serde::{Deserialize, Serialize};

use super::{Millis, Outcome, RequestId, SessionId, calls::calls};

calls! {
    "rules/list-all": ListAllRules => Vec<Rule> as Reads,
    "rules/preview": PreviewRule => RulePreview as Reads,
    "rules/suggest": SuggestRule => Option<Suggestion> as Reads,
    "rules/add": AddRule => Rule,
}

/// What a rule does, to which requests, and where.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Terms {
    pub effect: RuleEffect,
    pub kind: RuleKind,
    pub pattern: String,
    pub scope: Scope,
    /// What the agent is told of a denial.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

/// What a rule answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleEffect {
    Allow,
    Deny,
}

/// What a rule's pattern is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RuleKind {
    /// Words, and a last `*` for any further arguments.
    Command,
    /// A file, or a folder with all below it. A relative path starts at the top of the project.
    Edit,
    /// The same.
    Read,
    /// `example.com` or `*.example.com`, with `:PORT` or for any port.
    Host,
    /// `SERVER.TOOL` or `SERVER.*`.
    Mcp,
}

/// Where a rule holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(
    tag = "kind",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum Scope {
    Session {
        session_id: SessionId,
    },
    /// A repository with its worktrees, or outside git one folder. In a request, any folder of it will do.
    Project {
        folder: String,
    },
    /// Every project of this server.
    Everywhere,
    /// Every project of a home and of all its machines.
    AllMachines,
}

/// A saved rule.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    pub id: i64,
    #[serde(flatten)]
    pub terms: Terms,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires_at: Option<Millis>,
    /// How many decisions it has made.
    #[serde(default)]
    pub uses: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_used_at: Option<Millis>,
}

/// Every rule that has not expired, oldest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ListAllRules {}

/// Saves a rule, which at once answers the open prompts that it covers. If the same rule exists, it
/// takes the new time and reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AddRule {
    #[serde(flatten)]
    pub terms: Terms,
    /// How long it holds. Without it, until it is removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
}

/// Checks a rule, and tries it on past decisions. It saves nothing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PreviewRule(pub Terms);

/// What a rule would have done.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RulePreview {
    /// The rule as it would be saved.
    pub terms: Terms,
    /// How many of the past requests that it covers were allowed.
    pub allowed: u64,
    /// How many were denied.
    pub denied: u64,
    /// Some of them, newest first, after those that the rule would have decided the other way.
    pub examples: Vec<PastRequest>,
    /// That it would have decided some the other way, in words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
    /// What else to know before it is saved.
    pub notes: Vec<String>,
}

/// A past request that a rule covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PastRequest {
    pub subject: String,
    pub outcome: Outcome,
    pub decided_at: Millis,
}

/// A narrow rule for an open prompt, if its like has been allowed a few times.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SuggestRule {
    pub request_id: RequestId,
}

/// A rule that is offered. Nothing has been saved.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Suggestion {
    pub terms: Terms,
    /// How often a person has allowed what it covers.
    pub times: u64,
}
