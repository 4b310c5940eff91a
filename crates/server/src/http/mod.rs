//! The HTTP edge: listeners, checks and routes.
//!
//! Every request from the network passes the `Host` and `Origin` check. All but the app's files,
//! `health`, `pair` and `link` then pass the login check, and are handed to the dispatcher.

mod assets;
mod body;
mod guard;
mod link;
mod listen;
mod origin;
mod places;
mod socket;
#[cfg(test)]
mod tests;

use std::time::Duration;

use axum::{
    Extension, Json, Router,
    body::Body,
    extract::{Query, RawQuery, State, WebSocketUpgrade},
    http::{HeaderMap, StatusCode, header},
    middleware,
    response::{IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use beckon_web::ws_types::{
    Call, MAX_ATTACHMENT_BYTES, SUBPROTOCOL,
    access::{Login, Pair},
    content::UPLOAD_PATH,
    phone::INSTANCE_HEADER,
    signature,
};
use tokio::time::timeout;

use self::listen::Peer;
use crate::{
    api::MAX_MESSAGE_BYTES,
    app::App,
    broker,
    caller::{Caller, Right},
    dispatch::{self, ClientRequest, Dispatcher},
    failure::Failure,
    slim::Frames,
};

pub use self::listen::Listeners;

/// Anyone can call `pair`, so it is given little room and little time.
const MAX_PAIR_BYTES: usize = 4 << 10;
const PAIR_TIMEOUT: Duration = Duration::from_secs(10);

/// Every route that needs a login, by its path.
fn guarded_routes() -> Vec<(String, MethodRouter<App>)> {
    let mut routes = vec![
        ("/ws".to_owned(), get(open_socket)),
        (format!("/{}", broker::PATH), get(open_run)),
        (format!("/{UPLOAD_PATH}"), post(upload)),
    ];
    for name in dispatch::call_names() {
        let serve =
            move |dispatcher, caller, headers, body| call(name, dispatcher, caller, headers, body);
        routes.push((format!("/api/{name}"), post(serve)));
    }
    routes
}

/// The path of every route that needs a login, for the test that walks them all.
pub fn guarded_paths() -> Vec<String> {
    guarded_routes().into_iter().map(|(path, _)| path).collect()
}

fn router(app: App) -> Router {
    let mut routes = Router::new();
    for (path, handler) in guarded_routes() {
        routes = routes.route(&path, handler);
    }
    let login_check = middleware::from_fn_with_state(app.clone(), guard::require_login);
    let routes = routes
        .route_layer(Extension(Dispatcher::new(app.clone())))
        .route_layer(login_check)
        .route(&format!("/api/{}", Pair::NAME), post(pair))
        .route("/health", get(health))
        .route(
            &format!("/{}", beckon_link::websocket::PATH),
            get(link::open),
        )
        .fallback(assets::serve)
        .with_state(app.clone());
    // An outer router, because the public path has to come off before a route is chosen.
    Router::new()
        .fallback_service(routes)
        .layer(middleware::from_fn_with_state(app, guard::admit))
}

fn json(reply: String) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], reply).into_response()
}

fn signature_in(headers: &HeaderMap) -> Option<&str> {
    headers
        .get(signature::HEADER)?
        .to_str()
        .ok()
        .filter(|it| !it.is_empty())
}

async fn call(
    name: &'static str,
    Extension(dispatcher): Extension<Dispatcher>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let body = &body::read(body, MAX_MESSAGE_BYTES).await?;
    let request = ClientRequest::Call {
        name,
        body,
        signature: signature_in(&headers),
    };
    dispatcher.dispatch(&caller, request).await.map(json)
}

async fn upload(
    Extension(dispatcher): Extension<Dispatcher>,
    Extension(caller): Extension<Caller>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<Response, Failure> {
    let query = query.unwrap_or_default();
    let name = url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == "name");
    let request = ClientRequest::Upload {
        name: name.map(|(_, name)| name.into_owned()),
        chunks: body::chunks(body, MAX_ATTACHMENT_BYTES)?,
        signature: signature_in(&headers),
    };
    dispatcher.dispatch(&caller, request).await.map(json)
}

async fn pair(State(app): State<App>, body: Body) -> Result<Json<Login>, Failure> {
    let body = timeout(PAIR_TIMEOUT, body::read(body, MAX_PAIR_BYTES)).await;
    let body = body.map_err(|_| body::too_slow())??;
    let request: Pair = serde_json::from_slice(&body).map_err(|error| {
        let message = format!("malformed pair request: {error}");
        Failure::new(StatusCode::BAD_REQUEST, message)
    })?;
    Ok(Json(app.logins.pair(&request)?))
}

/// Fails at the connection limit, so that a monitor sees it.
async fn health(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
) -> Result<Response, Failure> {
    match peer {
        Peer::Network { ticket, .. } if ticket.is_surplus() => Err(guard::too_many(&app.config)),
        _ => Ok(([(INSTANCE_HEADER, &*app.way_in.instance)], "ok\n").into_response()),
    }
}

#[derive(serde::Deserialize)]
struct SocketOptions {
    #[serde(default)]
    frames: Frames,
}

async fn open_socket(
    State(app): State<App>,
    Extension(dispatcher): Extension<Dispatcher>,
    Extension(caller): Extension<Caller>,
    Extension(peer): Extension<Peer>,
    Query(options): Query<SocketOptions>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Failure> {
    caller.require(Right::View)?;
    let upgrade = upgrade
        .protocols([SUBPROTOCOL])
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES)
        // Most frames are small, and the default buffer would be most of an idle tab's cost.
        .read_buffer_size(8 << 10);
    Ok(upgrade.on_upgrade(async move |socket| {
        tokio::select! {
            biased;
            () = app.logins.revoked(&caller) => {}
            () = socket::serve(&app.hub, &dispatcher, &caller, options.frames, socket) => {}
        }
        // The socket counts against the connection limit until here.
        drop(peer);
    }))
}

/// A worker runs on this machine, so only the local socket can start one.
async fn open_run(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    upgrade: WebSocketUpgrade,
) -> Result<Response, Failure> {
    caller.require(Right::Local)?;
    let upgrade = upgrade.protocols([SUBPROTOCOL]);
    Ok(upgrade.on_upgrade(async move |socket| app.broker.serve(socket).await))
}
