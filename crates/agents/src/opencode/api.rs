//! Calls to one OpenCode server.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::{Stream, StreamExt};
use reqwest::{Method, RequestBuilder, Response};
use serde::de::DeserializeOwned;
use serde_json::Value;
use sse_stream::SseStream;

use super::messages::{Data, Notice, Page, Stored};
use crate::support::http;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
/// How many messages are read at a time.
const PAGE_SIZE: usize = 100;

/// An HTTP client with the server's address and password.
#[derive(Clone)]
pub struct Api {
    http: reqwest::Client,
    url: String,
    password: String,
}

impl Api {
    pub fn new(url: &str, password: &str) -> Result<Self> {
        Ok(Self {
            http: http::direct_client()?,
            url: url.into(),
            password: password.into(),
        })
    }

    /// A request with no time limit. `path` follows `/api/`.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self
            .http
            .request(method, format!("{}/api/{path}", self.url));
        request.basic_auth("opencode", Some(&self.password))
    }

    /// Makes a call, and fails with the server's reason if it is refused.
    pub async fn call(&self, method: Method, path: &str, body: Option<Value>) -> Result<Response> {
        let mut request = self.request(method, path).timeout(CALL_TIMEOUT);
        if let Some(body) = &body {
            request = request.json(body);
        }
        let response = request.send().await.map_err(reqwest::Error::without_url)?;
        if !response.status().is_success() {
            bail!(refusal(response).await);
        }
        Ok(response)
    }

    pub async fn post(&self, path: &str, body: Value) -> Result<Response> {
        self.call(Method::POST, path, Some(body)).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        data(self.call(Method::GET, path, None).await?).await
    }

    /// The same, for a list that is kept for each folder.
    pub async fn get_in<T: DeserializeOwned>(&self, folder: &str, path: &str) -> Result<T> {
        self.get(&with_query(path, &[("location[directory]", folder)]))
            .await
    }

    /// A conversation's newest messages, oldest first, back to and including `since` or up to about `most`.
    pub async fn messages(&self, session: &str, since: &str, most: usize) -> Result<Vec<Stored>> {
        let path = format!("session/{session}/message");
        let limit = PAGE_SIZE.min(most).to_string();
        let mut cursor: Option<String> = None;
        let mut all: Vec<Stored> = Vec::new();
        loop {
            let mut query = vec![("limit", limit.as_str())];
            query.extend(cursor.as_deref().map(|it| ("cursor", it)));
            let page = with_query(&path, &query);
            let page = self.call(Method::GET, &page, None).await?;
            let page: Page<Stored> = page.json().await?;
            let is_last = page.data.is_empty() || page.cursor.next.is_none();
            all.extend(page.data);
            let reached = all.iter().position(|it| it.id == since);
            if is_last || reached.is_some() || all.len() >= most {
                all.truncate(reached.map_or(all.len(), |place| place + 1));
                all.reverse();
                return Ok(all);
            }
            cursor = page.cursor.next;
        }
    }

    /// The server's events from now on. Those that Beckon cannot read are of kinds that it has no use for.
    pub async fn events(&self) -> Result<impl Stream<Item = Notice> + use<>> {
        let request = self.request(Method::GET, "event").send();
        let response = tokio::time::timeout(CALL_TIMEOUT, request).await;
        let response = response.context("it does not answer")?;
        let response = response.map_err(reqwest::Error::without_url)?;
        let events = SseStream::from_bytes_stream(response.error_for_status()?.bytes_stream());
        let events = events.take_while(|event| std::future::ready(event.is_ok()));
        Ok(events.filter_map(async |event| serde_json::from_str(&event.ok()?.data?).ok()))
    }
}

pub fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    let mut query = url::form_urlencoded::Serializer::new(String::new());
    format!("{path}?{}", query.extend_pairs(pairs).finish())
}

/// What a reply wraps.
pub async fn data<T: DeserializeOwned>(response: Response) -> Result<T> {
    Ok(response.json::<Data<T>>().await?.data)
}

/// Why the server refused a call.
pub async fn refusal(response: Response) -> String {
    let status = response.status();
    let body: Value = response.json().await.unwrap_or_default();
    match body["message"].as_str() {
        Some(message) => format!("OpenCode refused it: {message}"),
        None => format!("OpenCode refused it ({status})"),
    }
}
