//! The table of routes that need a login, and how calls and their failures travel.

use anyhow::Result;
use axum::{
    Extension, Json, Router,
    body::{Body, Bytes, HttpBody},
    extract::State,
    http::StatusCode,
    response::IntoResponse,
    routing::{MethodRouter, post},
};
use beckon_web::ws_types::Call;

use crate::{app::App, failure::Failure, logins::Caller};

/// The largest WebSocket message, and the largest body of a call, in bytes.
pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

/// The routes that need a login. Each module adds its own in a `routes` function.
#[derive(Default)]
pub struct Api {
    pub(crate) routes: Vec<(String, MethodRouter<App>)>,
}

impl Api {
    /// Serves `POST api/NAME`. An error becomes an `ApiError` with its chain of causes.
    pub fn call<C, F>(
        mut self,
        handler: impl Fn(App, Caller, C) -> F + Copy + Send + Sync + 'static,
    ) -> Self
    where
        C: Call + Send + 'static,
        F: Future<Output = Result<C::Reply>> + Send + 'static,
    {
        let serve = move |State(app): State<App>,
                          Extension(caller): Extension<Caller>,
                          body: Body| async move {
            let work = handler(app, caller, read_call(body, MAX_MESSAGE_BYTES).await?);
            // Its own task, so that a client that hangs up cannot stop the work halfway.
            let reply =
                tokio::spawn(async move { work.await.map(|reply| Json(reply).into_response()) })
                    .await;
            reply
                .map_err(|panic| Failure::new(StatusCode::INTERNAL_SERVER_ERROR, panic))?
                .map_err(Failure::from)
        };
        self.routes.push((path_of(C::NAME), post(serve)));
        self
    }

    /// Serves anything else. The handler finds its [`Caller`] as an `Extension`.
    pub fn route(mut self, path: &'static str, handler: MethodRouter<App>) -> Self {
        self.routes
            .push((format!("/{}", path.trim_start_matches('/')), handler));
        self
    }

    pub(crate) fn into_router(self) -> Router<App> {
        self.routes
            .into_iter()
            .fold(Router::new(), |router, (path, handler)| {
                router.route(&path, handler)
            })
    }
}

pub(crate) fn path_of(call: &str) -> String {
    format!("/api/{call}")
}

pub(crate) async fn read_call<C: Call>(body: Body, limit: usize) -> Result<C, Failure> {
    serde_json::from_slice(&read_body(body, limit).await?).map_err(|error| {
        Failure::new(
            StatusCode::BAD_REQUEST,
            format!("malformed {} request: {error}", C::NAME),
        )
    })
}

pub async fn read_body(body: Body, limit: usize) -> Result<Bytes, Failure> {
    let too_large = || {
        Failure::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the request is over the limit of {limit} bytes"),
        )
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    axum::body::to_bytes(body, limit).await.map_err(|error| {
        let error = error.into_inner();
        if error.is::<http_body_util::LengthLimitError>() {
            too_large()
        } else {
            Failure::new(
                StatusCode::BAD_REQUEST,
                format!("the request was cut short: {error}"),
            )
        }
    })
}
