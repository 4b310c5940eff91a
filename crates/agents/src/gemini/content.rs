//! What the Gemini API takes as content.

use serde::Deserialize;
use serde_json::Value;

/// What the Gemini API takes as content: text, a part, or a list of either.
#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Content {
    Text(String),
    List(Vec<Content>),
    Part(Box<Part>),
}

/// Text, a thought or a tool's result.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Part {
    text: Option<String>,
    #[serde(default)]
    thought: bool,
    function_response: Option<FunctionResponse>,
}

#[derive(Clone, Debug, Deserialize)]
struct FunctionResponse {
    #[serde(default)]
    response: Response,
}

/// What a tool gave the model.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Response {
    pub output: Option<Value>,
    pub error: Option<Value>,
}

impl Content {
    /// Its text, without the thoughts.
    pub fn texts(&self) -> Vec<&str> {
        match self {
            Self::Text(text) => vec![text],
            Self::List(list) => list.iter().flat_map(Self::texts).collect(),
            Self::Part(part) if part.thought => Vec::new(),
            Self::Part(part) => part.text.as_deref().into_iter().collect(),
        }
    }

    /// The first tool result in it.
    pub fn response(&self) -> Option<&Response> {
        match self {
            Self::Text(_) => None,
            Self::List(list) => list.iter().find_map(Self::response),
            Self::Part(part) => Some(&part.function_response.as_ref()?.response),
        }
    }
}
