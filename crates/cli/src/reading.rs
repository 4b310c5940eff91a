//! `changes` and `search`: reading what the agents did and said.

use std::path::Path;

use anyhow::Result;
use beckon_web::{
    state::{
        changes::file_facts,
        text::{excerpt, reveal},
    },
    ws_types::{
        changes::{ChangeScope, ChangedFile, ListChanges},
        search::{Hit, SearchChats},
    },
};

use crate::{
    args::{ChangesScope, Format},
    output, server, sessions,
};

/// Prints a session's changed files.
pub async fn changes(home: &Path, id: &str, scope: ChangesScope, format: Format) -> Result<()> {
    let client = server::running(home).await?;
    let request = ListChanges {
        session_id: sessions::find(&client, id).await?.session_id,
        scope: match scope {
            ChangesScope::Turn => ChangeScope::LastTurn,
            ChangesScope::Session => ChangeScope::Session,
            ChangesScope::Branch => ChangeScope::Branch,
            ChangesScope::Uncommitted => ChangeScope::Uncommitted,
        },
    };
    let changes = client.call(&request).await?;
    for note in &changes.notes {
        eprintln!("beckon: {}", reveal(note));
    }
    let row = |file: &ChangedFile| {
        [
            format!("+{}", file.added),
            format!("-{}", file.removed),
            file.path.clone(),
            file_facts(file).join(", "),
        ]
    };
    output::list(
        format,
        &changes.files,
        ["ADDED", "REMOVED", "PATH", "NOTE"],
        row,
    )
}

/// Prints the rows of all chats that have these words.
pub async fn search(home: &Path, query: String, limit: usize, format: Format) -> Result<()> {
    let request = SearchChats {
        query,
        limit: Some(limit),
    };
    let hits = server::running(home).await?.call(&request).await?;
    let row = |hit: &Hit| {
        [
            hit.session_id.to_string(),
            output::time(hit.at),
            excerpt(&hit.title, 30),
            hit.excerpt.clone(),
        ]
    };
    output::list(format, &hits, ["SESSION", "TIME", "TITLE", "TEXT"], row)
}
