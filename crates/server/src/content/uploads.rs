//! Images on their way to an agent.

use std::fs;

use anyhow::{Context, Result};
use axum::{Json, body::Body, extract::State};
use beckon_agents::support::files::{entries, modified};
use beckon_web::ws_types::{MAX_ATTACHMENT_BYTES, Millis};

use crate::{api::read_body, app::App, failure::Failure, home::UPLOADS, now};

const KEPT_FOR: Millis = 30 * 24 * 3_600_000;

/// Each upload is held in memory, so only this many are read at once.
static READING: tokio::sync::Semaphore = tokio::sync::Semaphore::const_new(2);

/// The kinds that all three vendors take, by the bytes that they have at an offset.
const KINDS: [(&str, usize, &[u8]); 4] = [
    ("png", 0, b"\x89PNG"),
    ("jpg", 0, b"\xff\xd8\xff"),
    ("gif", 0, b"GIF8"),
    ("webp", 8, b"WEBP"),
];

pub async fn upload(State(app): State<App>, body: Body) -> Result<Json<String>, Failure> {
    let _turn = READING.acquire().await;
    let read = tokio::time::timeout(
        std::time::Duration::from_secs(300),
        read_body(body, MAX_ATTACHMENT_BYTES),
    );
    let bytes = read.await.context("the upload took too long")??;
    let kind = KINDS
        .iter()
        .find(|(_, at, mark)| bytes.get(*at..).is_some_and(|rest| rest.starts_with(mark)));
    let id = format!(
        "{}.{}",
        uuid::Uuid::new_v4(),
        kind.context("it is not a PNG, JPEG, GIF or WebP image")?.0
    );
    let folder = app.home.join(UPLOADS);
    entries(&folder)
        .filter(|file| modified(file) + KEPT_FOR < now())
        .for_each(|file| _ = fs::remove_file(file));
    fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join(&id), bytes))
        .context("cannot store the image")?;
    Ok(Json(id))
}
