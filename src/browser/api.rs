//! This device's login, and HTTP requests made with it. Every error is a sentence for the user.

use std::cell::Cell;

use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue, prelude::wasm_bindgen};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Headers, RequestInit, Response};

use super::storage;
use crate::state::json::decode;
use crate::ws_types::{
    ApiError, Call, Impact,
    access::{LogOut, Pair},
    content::UPLOAD_PATH,
    signature,
};

const TOKEN_KEY: &str = "token";
const REVOKED_KEY: &str = "revoked";
const UNREACHABLE: &str = "Beckon's server cannot be reached.";

thread_local! {
    static TOKEN: ArcRwSignal<Option<String>> = ArcRwSignal::new(storage::get(TOKEN_KEY));
    static IS_LOGGING_OUT: Cell<bool> = const { Cell::new(false) };
}

/// The device's token. Tracked.
pub fn token() -> Option<String> {
    TOKEN.with(ArcRwSignal::get)
}

pub fn set_token(token: Option<String>) {
    match &token {
        Some(token) => {
            storage::set(TOKEN_KEY, token);
            storage::remove(REVOKED_KEY);
        }
        None => storage::remove(TOKEN_KEY),
    }
    TOKEN.with(|signal| signal.set(token));
}

/// Whether this device's last login was ended by the server, and not by its user.
pub fn was_revoked() -> bool {
    storage::get(REVOKED_KEY).is_some()
}

/// Ends this device's own login.
pub async fn log_out() -> Result<(), String> {
    IS_LOGGING_OUT.set(true);
    let ended = call(&LogOut {}).await;
    if ended.is_ok() {
        set_token(None);
    }
    IS_LOGGING_OUT.set(false);
    ended
}

/// Logs in and out along with this browser's other tabs.
pub fn follow_other_tabs() {
    super::listen(&window(), "storage", |event| {
        if storage::changed_key(&event).as_deref() == Some(TOKEN_KEY) {
            TOKEN.with(|signal| signal.set(storage::get(TOKEN_KEY)));
        }
    });
}

/// Why a request failed.
pub struct Refusal {
    pub message: String,
    /// The server would do it if it were forced to.
    pub is_conflict: bool,
}

impl Refusal {
    /// Whether the request may not have got to the server at all.
    pub fn is_unreachable(&self) -> bool {
        self.message.starts_with(UNREACHABLE)
    }
}

impl From<&str> for Refusal {
    fn from(message: &str) -> Self {
        Self {
            message: message.to_owned(),
            is_conflict: false,
        }
    }
}

impl From<Refusal> for String {
    fn from(refusal: Refusal) -> Self {
        refusal.message
    }
}

/// Makes a call.
pub async fn call<C: Call>(request: &C) -> Result<C::Reply, String> {
    Ok(try_call(request).await?)
}

/// Makes a call whose caller tells a conflict from other failures.
pub async fn try_call<C: Call>(request: &C) -> Result<C::Reply, Refusal> {
    let reply = call_by_name(
        C::NAME,
        C::IMPACT,
        serde_json::to_string(request).unwrap_or_default(),
    )
    .await?;
    decode(&reply).ok_or_else(|| "The server's reply could not be read. Reload the page.".into())
}

/// Makes a call whose request is already JSON, and returns the reply's JSON.
pub async fn call_by_name(name: &str, impact: Impact, json: String) -> Result<String, Refusal> {
    let mut headers = vec![("Content-Type", "application/json".to_owned())];
    let body = json.into();
    if impact != Impact::Reads && name != Pair::NAME {
        headers.push((signature::HEADER, sign(name, &body).await?));
    }
    post(&format!("api/{name}"), headers, &body).await
}

/// Uploads an image, and gives the reply's JSON.
pub async fn upload(file: &web_sys::File) -> Result<String, String> {
    let signed = sign(signature::UPLOAD, file).await?;
    let name = js_sys::encode_uri_component(&file.name());
    let path = format!("{UPLOAD_PATH}?name={name}");
    Ok(post(&path, vec![(signature::HEADER, signed)], file).await?)
}

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(catch, js_namespace = window, js_name = signRequest)]
    fn sign_request(
        root: &str,
        token: &str,
        name: &str,
        body: &JsValue,
    ) -> Result<js_sys::Promise, JsValue>;
}

/// A request's signature, which is empty where this device cannot sign. The first gives the server the key.
pub async fn sign(name: &str, body: &JsValue) -> Result<String, Refusal> {
    let token = untrack(token).unwrap_or_default();
    // Under Trunk the script is not there.
    let Ok(signing) = sign_request(&super::url(""), &token, name, body) else {
        return Ok(String::new());
    };
    let signed = JsFuture::from(signing).await.map_err(|_| UNREACHABLE)?;
    Ok(signed.as_string().unwrap_or_default())
}

/// A reply, whatever its status.
struct Reply {
    status: u16,
    text: String,
}

async fn fetch(path: &str, headers: &[(&str, String)], body: &JsValue) -> Result<Reply, JsValue> {
    let header_list = Headers::new()?;
    for (name, value) in headers {
        header_list.set(name, value)?;
    }
    let request = RequestInit::new();
    request.set_method("POST");
    request.set_headers(&header_list);
    request.set_body(body);
    let fetching = window().fetch_with_str_and_init(&super::url(path), &request);
    let response: Response = JsFuture::from(fetching).await?.unchecked_into();
    let text = JsFuture::from(response.text()?).await?;
    Ok(Reply {
        status: response.status(),
        text: text.as_string().unwrap_or_default(),
    })
}

/// Posts with this device's login, and gives the text of a successful reply.
async fn post(
    path: &str,
    mut headers: Vec<(&str, String)>,
    body: &JsValue,
) -> Result<String, Refusal> {
    let sent_token = untrack(token);
    if let Some(token) = &sent_token {
        headers.push(("Authorization", format!("Bearer {token}")));
    }
    let Reply { status, text } = fetch(path, &headers, body).await.map_err(|_| UNREACHABLE)?;
    if (200..300).contains(&status) {
        return Ok(text);
    }
    let refuses_login = status == 401 && !path.ends_with(Pair::NAME);
    let Some(ApiError { message }) = decode(&text) else {
        let message = format!("{UNREACHABLE} Something in between answered with status {status}.");
        return Err(message.as_str().into());
    };
    // Only Beckon's own refusal ends the login: not a proxy's, and not a mistyped pairing code.
    if refuses_login && sent_token == untrack(token) {
        if !IS_LOGGING_OUT.get() {
            storage::set(REVOKED_KEY, "");
        }
        set_token(None);
    }
    Err(Refusal {
        message,
        is_conflict: status == 409,
    })
}
