//! What a chat needs beside its rows: highlighting, files, uploads and large bodies.

mod files;
mod git;
mod highlight;
mod omitted;
mod uploads;

use std::path::PathBuf;

use anyhow::Result;
use beckon_web::ws_types::{
    SessionId,
    content::{CompleteFile, FileText, Folders, Highlight, ListFolders, ReadFile, WorkingDiff},
};
use tokio::task::spawn_blocking;

pub use self::uploads::{Chunks, upload};
use crate::{
    api::Api,
    hub::Hub,
    logins::{Caller, Right},
};

/// The calls for files, highlighting and large bodies.
pub fn routes() -> Api<Hub> {
    Api::new()
        .call(Right::View, highlight)
        .call(Right::View, omitted::prompt)
        .call(Right::View, omitted::item)
        .call(Right::View, omitted::message)
        .call(Right::Full, list_folders)
        .call(Right::Full, complete_file)
        .call(Right::Full, read_file)
        .call(Right::Full, working_diff)
}

async fn highlight(_: Hub, _: Caller, request: Highlight) -> Result<String> {
    spawn_blocking(move || highlight::html(&request.language, &request.code)).await?
}

async fn list_folders(_: Hub, _: Caller, request: ListFolders) -> Result<Folders> {
    spawn_blocking(move || files::folders(&request.path)).await?
}

async fn complete_file(hub: Hub, _: Caller, request: CompleteFile) -> Result<Vec<String>> {
    let root = folder_of(&hub, &request.session_id)?;
    Ok(spawn_blocking(move || files::complete(&root, &request.query)).await?)
}

async fn read_file(hub: Hub, _: Caller, request: ReadFile) -> Result<FileText> {
    let root = folder_of(&hub, &request.session_id)?;
    spawn_blocking(move || files::read(&root, &request.path)).await?
}

async fn working_diff(hub: Hub, _: Caller, request: WorkingDiff) -> Result<FileText> {
    let root = folder_of(&hub, &request.session_id)?;
    spawn_blocking(move || git::working_diff(&root)).await?
}

fn folder_of(hub: &Hub, session: &SessionId) -> Result<PathBuf> {
    Ok(hub.session(session)?.cwd.into())
}
