//! An answer to a prompt, and what became of it.

use super::{RequestId, ResponseId, is_default};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What the user chose. Text alone is Deny with a reason on a permission, and feedback on a plan.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Answer {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selected_option: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text_value: Option<String>,
    /// By question id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub answers: BTreeMap<String, QuestionAnswer>,
}

impl Answer {
    pub fn option(value: impl Into<String>) -> Self {
        Self {
            selected_option: Some(value.into()),
            ..Self::default()
        }
    }

    pub fn text(text: impl Into<String>) -> Self {
        Self::default().with_text(text)
    }

    pub fn with_text(self, text: impl Into<String>) -> Self {
        Self {
            text_value: Some(text.into()),
            ..self
        }
    }
}

/// The answer to one question of a form.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QuestionAnswer {
    /// Option values.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub selected: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

/// An answer to one prompt. Sending it again with the same `response_id` gives the first result.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptResponse {
    pub request_id: RequestId,
    /// Without one, a retry cannot be told from a second answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub response_id: ResponseId,
    /// The `contentHash` of the prompt that was shown. A signed answer must have it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub content_hash: String,
    #[serde(flatten)]
    pub answer: Answer,
}

/// What became of one answer, sent to the client that gave it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PromptResult {
    pub request_id: RequestId,
    pub response_id: ResponseId,
    pub result: AnswerResult,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// What became of an answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum AnswerResult {
    /// The agent took this answer.
    Delivered,
    /// The prompt was closed some other way, or another answer was sent first. The message says which.
    TooLate,
    Invalid,
    /// The agent did not take it, and the prompt is still open.
    Failed,
    /// It was sent, and the agent has not confirmed it or did not say whose answer it took.
    #[default]
    #[serde(other)]
    Unsure,
}
