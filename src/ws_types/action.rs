//! What a permission request would let the agent do.

use serde::{Deserialize, Serialize};

/// Built by the adapter that knows the vendor's tools, so that no client guesses it from `toolInput`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Action {
    /// Runs a command line.
    Shell {
        command: String,
        /// Where it runs, if the agent says so.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        cwd: Option<String>,
        /// What it asks for beyond its sandbox, each in words: "Write to /etc".
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        permissions: Vec<String>,
    },
    /// Creates, changes or deletes files. The change itself is the prompt's `diff`.
    Edit { paths: Vec<String> },
    /// Reads files or folders.
    Read { paths: Vec<String> },
    /// Reaches a host.
    Network {
        host: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        url: Option<String>,
    },
    /// Calls an MCP server's tool, with the prompt's `toolInput` as its arguments.
    Mcp { server: String, tool: String },
    /// Anything else. The prompt's `toolName` and whole `toolInput` say what.
    #[default]
    #[serde(other)]
    Other,
}

impl Action {
    /// A command that runs in the session's folder and asks for nothing more.
    pub fn shell(command: impl Into<String>) -> Self {
        Self::Shell {
            command: command.into(),
            cwd: None,
            permissions: Vec::new(),
        }
    }
}
