//! What a chat needs beside its rows: markdown, highlighting, files and uploads.

use crate::http::Api;

pub fn routes(api: Api) -> Api {
    api
}

/// Markdown as blocks that are safe to put in a page.
pub fn render_markdown(_text: &str) -> Vec<beckon_web::ws_types::Block> {
    Vec::new()
}

/// The file behind an upload's id.
pub fn attachment_path(_home: &std::path::Path, id: &str) -> anyhow::Result<std::path::PathBuf> {
    anyhow::bail!("unknown attachment {id:?}")
}
