//! The HTTP edge: listeners, checks and the table of routes.
//!
//! Every request from the network passes the `Host` and `Origin` check. Modules can add routes
//! only through [`Api`], and everything in it is behind the login check.

mod access;
mod assets;
mod guard;
mod listen;
mod origin;

use axum::{
    Extension, Router,
    extract::{DefaultBodyLimit, State, WebSocketUpgrade},
    middleware,
    response::Response,
    routing::{get, post},
};
use beckon_web::ws_types::{Call, SUBPROTOCOL, access::Pair};

use self::listen::Peer;
use crate::{
    api::{self, Api, MAX_MESSAGE_BYTES},
    app::App,
    broker, calls, content,
    logins::Caller,
    proxy, push, rollback, socket,
};

pub use self::listen::Listeners;

/// Every route that needs a login.
fn api() -> Api {
    let modules = [
        access::routes,
        calls::routes,
        content::routes,
        push::routes,
        rollback::routes,
        broker::routes,
        proxy::routes,
    ];
    modules.into_iter().fold(
        Api::default().route("/ws", get(open_socket)),
        |api, routes| routes(api),
    )
}

/// The path of every route that needs a login, for the test that walks them all.
pub fn guarded_paths() -> Vec<String> {
    api().routes.into_iter().map(|(path, _)| path).collect()
}

fn router(app: App) -> Router {
    let routes = api()
        .into_router()
        .route_layer(middleware::from_fn_with_state(
            app.clone(),
            guard::require_login,
        ))
        .layer(DefaultBodyLimit::max(MAX_MESSAGE_BYTES))
        .route(&api::path_of(Pair::NAME), post(access::pair))
        .route("/health", get(async || "ok\n"))
        .fallback(assets::serve)
        .with_state(app.clone());
    // An outer router, because the public path has to come off before a route is chosen.
    Router::new()
        .fallback_service(routes)
        .layer(middleware::from_fn_with_state(app, guard::admit))
}

async fn open_socket(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Extension(peer): Extension<Peer>,
    upgrade: WebSocketUpgrade,
) -> Response {
    upgrade
        .protocols([SUBPROTOCOL])
        .max_message_size(MAX_MESSAGE_BYTES)
        .max_frame_size(MAX_MESSAGE_BYTES)
        // Most frames are small, and the default buffer would be most of an idle tab's cost.
        .read_buffer_size(8 << 10)
        .on_upgrade(async move |socket| {
            tokio::select! {
                biased;
                () = app.logins.revoked(caller.device.clone()) => {}
                () = socket::serve(app.hub.clone(), caller.clone(), socket) => {}
            }
            // The socket counts against the connection limit until here.
            drop(peer);
        })
}
