//! What the app-server says of models, and of how much has been used.

use serde::Deserialize;

/// An entry of `model/list`.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Model {
    pub model: String,
    pub display_name: String,
    #[serde(default)]
    pub supported_reasoning_efforts: Vec<Effort>,
    pub default_reasoning_effort: Option<String>,
}

/// One effort that a model has.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Effort {
    pub reasoning_effort: String,
}

/// A thread's tokens.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TokenUsage {
    /// Those of the last request.
    pub last: Tokens,
    pub model_context_window: Option<u64>,
}

/// A count of tokens.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tokens {
    pub total_tokens: u64,
}

/// The limits of the account's plan. An API key has none.
#[derive(Clone, Debug, Deserialize)]
pub struct RateLimits {
    pub primary: Option<RateLimit>,
    pub secondary: Option<RateLimit>,
}

/// One limit of a plan.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RateLimit {
    pub used_percent: f64,
    pub window_duration_mins: Option<u64>,
    /// In seconds.
    pub resets_at: Option<u64>,
}
