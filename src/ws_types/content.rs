//! Calls for a session's folder, uploads and highlighting.

use serde::{Deserialize, Serialize};

use super::{SessionId, calls::calls, is_default};

calls! {
    "folders/list": ListFolders => Folders as Reads,
    "files/complete": CompleteFile => Vec<String> as Reads,
    "files/read": ReadFile => FileText as Reads,
    "files/diff": WorkingDiff => FileText as Reads,
    "code/highlight": Highlight => String as Reads,
}

/// Where an image is posted, as it is. The reply is its id, as a JSON string.
pub const UPLOAD_PATH: &str = "api/uploads";

/// The reply is markup with the same text, in spans whose classes start with `h-`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Highlight {
    pub language: String,
    pub code: String,
}

/// The folders inside one, for picking where a session starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListFolders {
    /// Empty for the user's home.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Folders {
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
}

/// Paths in a session's folder that match, leaving out what git ignores.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CompleteFile {
    pub session_id: SessionId,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub query: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ReadFile {
    pub session_id: SessionId,
    pub path: String,
}

/// The uncommitted changes in a session's folder, as a unified diff.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkingDiff {
    pub session_id: SessionId,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileText {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub text: String,
    /// It was longer than the limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub binary: bool,
}
