//! What a chat needs beside its rows: highlighting, files, uploads and large bodies.

mod files;
pub mod git;
pub mod highlight;
mod omitted;
mod uploads;
pub mod viewing;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use beckon_web::ws_types::{
    SessionId,
    content::{
        CompleteFile, FileText, FileView, FolderEntry, Folders, Highlight, ListFiles, ListFolders,
        ReadFile, ViewFile, WorkingDiff,
    },
};
use tokio::task::spawn_blocking;

pub use self::uploads::{Chunks, store_upload, upload};
use crate::{
    actions::Surroundings,
    api::Api,
    caller::{Caller, Right},
    hub::Hub,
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
        .call(Right::Full, list_files)
        .call(Right::Full, view_file)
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

async fn list_files(hub: Hub, _: Caller, request: ListFiles) -> Result<Vec<FolderEntry>> {
    let root = folder_of(&hub, &request.session_id)?;
    spawn_blocking(move || files::list(&root, &request.path)).await?
}

async fn view_file(hub: Hub, _: Caller, request: ViewFile) -> Result<FileView> {
    let root = folder_of(&hub, &request.session_id)?;
    spawn_blocking(move || viewing::view(&root, &request.path, request.skip)).await?
}

async fn read_file(hub: Hub, _: Caller, request: ReadFile) -> Result<FileText> {
    let root = folder_of(&hub, &request.session_id)?;
    spawn_blocking(move || files::read(&root, &request.path)).await?
}

async fn working_diff(hub: Hub, _: Caller, request: WorkingDiff) -> Result<FileText> {
    let root = folder_of(&hub, &request.session_id)?;
    spawn_blocking(move || git::working_diff(&root)).await?
}

/// Where a session works, unless its agent has moved to another project.
pub fn folder_of(hub: &Hub, id: &SessionId) -> Result<PathBuf> {
    let session = hub.session(id)?;
    let place = Surroundings::of(session.cwd.as_ref());
    let is_gone = !place.folder.exists();
    ensure!(
        is_gone || place.is_home_of(&session),
        "the agent has left {} for {}, which is no worktree of it",
        session.project,
        session.cwd
    );
    Ok(place.folder)
}
