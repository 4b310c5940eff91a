//! One client's WebSocket.

use axum::extract::ws::WebSocket;

use crate::{app::Caller, hub::Hub};

/// Serves a logged-in socket until it closes. Dropping the future closes it.
pub async fn serve(_hub: Hub, _caller: Caller, _socket: WebSocket) {
    todo!()
}
