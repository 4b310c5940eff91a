//! The checks that stand before the routes, and the headers on every response.

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, StatusCode, Uri, header},
    middleware::Next,
    response::{IntoResponse, Redirect, Response},
};
use beckon_web::ws_types::TOKEN_SUBPROTOCOL_PREFIX;

use super::{listen::Peer, origin::Site};
use crate::{app::App, caller::Caller, config::Config, failure::Failure};

/// Nothing may run or load, should a browser ever show the response as a page. The app's own page has a wider policy.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; frame-ancestors 'none'";

/// Set on each response that has not chosen its own.
const RESPONSE_HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::CACHE_CONTROL, "no-store"),
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        "same-origin",
    ),
];

/// Stands before every route.
pub async fn admit(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
    request: Request,
    next: Next,
) -> Response {
    let mut response = match check_peer(&app, &peer, request.headers()) {
        Ok(()) => route_below(app.address.configured().path(), request, next).await,
        Err(failure) => failure.into_response(),
    };
    for (name, value) in RESPONSE_HEADERS {
        response
            .headers_mut()
            .entry(name)
            .or_insert(HeaderValue::from_static(value));
    }
    response
}

fn check_peer(app: &App, peer: &Peer, headers: &HeaderMap) -> Result<(), Failure> {
    match peer {
        Peer::Local => Ok(()),
        Peer::Network { reached_at, .. } => Site {
            public_url: &app.address.url(),
            allowed_hosts: &app.config.allowed_hosts,
            reached_at: *reached_at,
        }
        .check(headers)
        .map_err(|reason| Failure::new(StatusCode::FORBIDDEN, reason)),
    }
}

/// The refusal of a connection for which there is no place.
pub fn too_many(config: &Config) -> Failure {
    let limit = config.max_connections;
    let message = format!("too many connections: the limit is {limit} (max_connections)");
    Failure::new(StatusCode::SERVICE_UNAVAILABLE, message)
}

/// Takes the public path off a request, unless the proxy in front already has.
async fn route_below(public_path: &str, mut request: Request, next: Next) -> Response {
    let prefix = public_path.trim_end_matches('/');
    let target = request
        .uri()
        .path_and_query()
        .map_or("/", |target| target.as_str());
    match target.strip_prefix(prefix) {
        Some("") => return Redirect::temporary(public_path).into_response(),
        Some(rest) if rest.starts_with('/') => {
            if let Ok(uri) = rest.parse::<Uri>() {
                *request.uri_mut() = uri;
            }
        }
        _ => {}
    }
    next.run(request).await
}

/// Stands before every route that needs a login, and tells it who is calling.
pub async fn require_login(
    State(app): State<App>,
    Extension(peer): Extension<Peer>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let refuse = |reason| {
        Failure::new(
            StatusCode::UNAUTHORIZED,
            format!("{reason}: run `beckon pair` for a login"),
        )
    };
    let caller = match peer {
        Peer::Local => Caller::local(),
        Peer::Network { ticket, .. } => {
            let token = token_in(request.headers()).ok_or_else(|| refuse("this needs a login"))?;
            let caller = app.logins.identify(token)?;
            let caller = caller.ok_or_else(|| refuse("this login is unknown or was revoked"))?;
            if !ticket.log_in() {
                return Err(too_many(&app.config));
            }
            caller
        }
    };
    request.extensions_mut().insert(caller);
    Ok(next.run(request).await)
}

fn token_in(headers: &HeaderMap) -> Option<&str> {
    let values = |name| {
        headers
            .get_all(name)
            .into_iter()
            .filter_map(|value| value.to_str().ok())
    };
    let bearer = values(header::AUTHORIZATION)
        .filter_map(|value| value.split_once(' '))
        .find_map(|(scheme, token)| scheme.eq_ignore_ascii_case("bearer").then(|| token.trim()));
    bearer.or_else(|| {
        values(header::SEC_WEBSOCKET_PROTOCOL)
            .flat_map(|offers| offers.split(','))
            .find_map(|offer| offer.trim().strip_prefix(TOKEN_SUBPROTOCOL_PREFIX))
    })
}
