//! Calls for a session's folder, uploads and highlighting.

use serde::{Deserialize, Serialize};

use super::{SessionId, calls::calls, is_default};

calls! {
    "folders/list": ListFolders => Folders as Reads,
    "files/complete": CompleteFile => Vec<String> as Reads,
    "files/list": ListFiles => Vec<FolderEntry> as Reads,
    "files/view": ViewFile => FileView as Reads,
    "files/read": ReadFile => FileText as Reads,
    "files/diff": WorkingDiff => FileText as Reads,
    "code/highlight": Highlight => String as Reads,
}

/// Where an image is posted, as it is, or with `?name=NAME` any file. The reply is its id, as a JSON string.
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

/// A folder, with its parent and the names of the folders in it.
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

/// Reads a file in a session's folder.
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

/// The reply to [`ReadFile`].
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

/// What a folder below the session's holds: folders first, and each kind by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListFiles {
    pub session_id: SessionId,
    /// Empty for the session's folder itself.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub path: String,
}

/// A file or a folder.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FolderEntry {
    pub name: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_folder: bool,
}

/// One page of a file, highlighted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ViewFile {
    pub session_id: SessionId,
    /// From the session's folder, or a full path within it.
    pub path: String,
    /// How many lines to pass over.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip: usize,
}

/// The reply to [`ViewFile`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct FileView {
    /// From the session's folder.
    pub path: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Line>,
    /// How many lines come after these.
    #[serde(default, skip_serializing_if = "is_default")]
    pub more: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binary: Option<Binary>,
}

/// A line of a file or of a diff. An added line has no `old` number, and a removed one no `new`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub new: Option<usize>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pieces: Vec<Piece>,
    /// How many unchanged lines are left out above it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub gap: usize,
}

impl Line {
    /// Its text, with no line end.
    pub fn text(&self) -> String {
        self.pieces.iter().map(|it| it.text.as_str()).collect()
    }
}

/// A run of text that is drawn alike.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Piece {
    pub text: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub token: Token,
    /// These are the words that differ from the line on the other side.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changed: bool,
}

/// What a piece is in its language.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Token {
    Comment,
    String,
    Constant,
    Keyword,
    Entity,
    #[default]
    #[serde(other)]
    Plain,
}

/// A file that is not text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Binary {
    pub bytes: u64,
    /// A `data:` URL, if it is an image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image: Option<String>,
}
