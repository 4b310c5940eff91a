//! JSON-RPC, as Codex and the ACP agents speak it.

use serde::Deserialize;
use serde_json::Value;

/// One JSON-RPC frame. Each vendor has its own form of an error.
#[derive(Debug, Deserialize)]
pub struct RpcFrame<Failure> {
    pub id: Option<Value>,
    pub method: Option<String>,
    #[serde(default)]
    pub params: Value,
    #[serde(default)]
    pub result: Value,
    pub error: Option<Failure>,
}
