//! The web app's files, which need no login.

use axum::{
    extract::State,
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri, header},
    response::{IntoResponse, Response},
};

use crate::{app::App, failure::Failure, web_app::Asset};

const PAGE: &str = "index.html";
const WORKER: &str = "sw.js";

const APP_POLICY: &str = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; \
    img-src 'self' blob: data:; connect-src 'self'; manifest-src 'self'; worker-src 'self'; base-uri 'self'; \
    form-action 'none'; frame-ancestors 'none'";

/// For the page and the service worker, which are all that runs the app's code.
const APP_HEADERS: [(HeaderName, &str); 3] = [
    (header::CONTENT_SECURITY_POLICY, APP_POLICY),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "same-origin"),
];

pub async fn serve(
    State(app): State<App>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Failure> {
    let path = uri.path().trim_start_matches('/');
    let name = if is_page(path) { PAGE } else { path };
    let asset = (app.web.get)(name).filter(|_| matches!(method, Method::GET | Method::HEAD));
    let asset = asset.ok_or_else(|| {
        Failure::new(
            StatusCode::NOT_FOUND,
            format!("there is no {method} {}", uri.path()),
        )
    })?;
    Ok(match name {
        PAGE => (APP_HEADERS, page(asset, app.address.configured().path())).into_response(),
        WORKER => (APP_HEADERS, file(asset, &headers)).into_response(),
        _ => file(asset, &headers),
    })
}

/// The app's root, or a session's address.
fn is_page(path: &str) -> bool {
    path.is_empty()
        || path
            .strip_prefix("s/")
            .is_some_and(|id| !id.trim_end_matches('/').contains('/'))
}

/// Every address in the page is relative to its base, so only that depends on the public path.
fn page(asset: Asset, public_path: &str) -> Response {
    // A URL's path has its quotes and angle brackets percent-encoded already.
    let base = format!("<base href=\"{}\"", public_path.replace('&', "&amp;"));
    let html = String::from_utf8_lossy(&asset.identity).replacen("<base href=\"./\"", &base, 1);
    (
        [
            (header::CONTENT_TYPE, asset.mime.as_str()),
            (header::CACHE_CONTROL, "no-cache"),
        ],
        html,
    )
        .into_response()
}

fn file(asset: Asset, request: &HeaderMap) -> Response {
    let text = |name| {
        request
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    let tag = format!("\"{}\"", asset.hash);
    let caching = [
        // Weak, because it is the same for every encoding.
        (header::ETAG, format!("W/{tag}")),
        (
            header::CACHE_CONTROL,
            if asset.immutable {
                "max-age=31536000, immutable"
            } else {
                "no-cache"
            }
            .to_owned(),
        ),
        (header::VARY, "Accept-Encoding".to_owned()),
    ];
    if text(header::IF_NONE_MATCH).contains(&tag) {
        return (StatusCode::NOT_MODIFIED, caching).into_response();
    }
    let compressed = [("br", asset.brotli), ("gzip", asset.gzip)]
        .into_iter()
        .find_map(|(coding, bytes)| {
            Some((
                coding,
                bytes.filter(|_| accepts(text(header::ACCEPT_ENCODING), coding))?,
            ))
        });
    let (coding, bytes) = compressed.map_or((None, asset.identity), |(coding, bytes)| {
        (Some(coding), bytes)
    });
    let mut response = (caching, [(header::CONTENT_TYPE, asset.mime)], bytes).into_response();
    if let Some(coding) = coding {
        response
            .headers_mut()
            .insert(header::CONTENT_ENCODING, HeaderValue::from_static(coding));
    }
    response
}

fn accepts(accept_encoding: &str, coding: &str) -> bool {
    accept_encoding.split(',').any(|offer| {
        let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
        name.trim().eq_ignore_ascii_case(coding)
            && weight.trim().trim_start_matches("q=").parse() != Ok(0.0)
    })
}
