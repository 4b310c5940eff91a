//! The calls that fetch what slim frames leave out.

use anyhow::Result;
use axum::http::StatusCode;
use beckon_web::ws_types::{
    InteractivePrompt, Item, QueuedMessage,
    slim::{GetItem, GetMessage, GetPrompt},
};
use tokio::task::spawn_blocking;

use crate::{caller::Caller, failure::Failure, hub::Hub, markdown::rendered};

/// An open prompt, whole.
pub async fn prompt(hub: Hub, _: Caller, request: GetPrompt) -> Result<InteractivePrompt> {
    let mut open = hub.prompts().into_iter();
    let prompt = open.find(|prompt| prompt.request_id == request.request_id);
    found(prompt, "that prompt is not open")
}

/// A row, whole.
pub async fn item(hub: Hub, _: Caller, request: GetItem) -> Result<Item> {
    let row = hub.row(&request.session_id, &request.item_id)?;
    let row = found(row, "the chat has no such row")?;
    Ok(spawn_blocking(move || rendered(row)).await?)
}

/// A queued message, whole.
pub async fn message(hub: Hub, _: Caller, request: GetMessage) -> Result<QueuedMessage> {
    let mut queue = hub.session(&request.session_id)?.queue.into_iter();
    let message = queue.find(|message| message.message_id == request.message_id);
    found(message, "that message is not in the queue")
}

fn found<T>(value: Option<T>, otherwise: &str) -> Result<T> {
    Ok(value.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, otherwise))?)
}
