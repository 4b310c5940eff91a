//! What a chat needs beside its rows: highlighting, files and uploads.

mod files;
mod highlight;
mod uploads;

use std::path::PathBuf;

use anyhow::Result;
use axum::routing::post;
use beckon_web::ws_types::{
    SessionId,
    content::{CompleteFile, Highlight, ListFolders, ReadFile, UPLOAD_PATH, WorkingDiff},
};
use tokio::task::spawn_blocking;

use crate::{api::Api, app::App};

pub fn routes(api: Api) -> Api {
    api.route(UPLOAD_PATH, post(uploads::upload))
        .call(|_, _, it: Highlight| async move {
            spawn_blocking(move || highlight::html(&it.language, &it.code)).await?
        })
        .call(|_, _, it: ListFolders| async move {
            spawn_blocking(move || files::folders(&it.path)).await?
        })
        .call(|app, _, it: CompleteFile| {
            in_folder(app, it.session_id, move |root| {
                Ok(files::complete(&root, &it.query))
            })
        })
        .call(|app, _, it: ReadFile| {
            in_folder(app, it.session_id, move |root| files::read(&root, &it.path))
        })
        .call(|app, _, it: WorkingDiff| {
            in_folder(app, it.session_id, |root| files::working_diff(&root))
        })
}

async fn in_folder<T: Send + 'static>(
    app: App,
    session: SessionId,
    work: impl FnOnce(PathBuf) -> Result<T> + Send + 'static,
) -> Result<T> {
    let root = app.hub.session(&session)?.cwd.into();
    spawn_blocking(move || work(root)).await?
}
