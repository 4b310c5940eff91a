//! Trying a notification again when its service is away or busy.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use reqwest::{RequestBuilder, Response, StatusCode, header};

/// The waits between attempts, unless the service names its own.
const WAITS: [Duration; 4] = [
    Duration::from_secs(1),
    Duration::from_secs(5),
    Duration::from_secs(20),
    Duration::from_secs(60),
];
const LONGEST_WAIT: Duration = Duration::from_secs(12 * 3600);

/// Sends until the service gives an answer that would not change. `None` if the notification stopped being wanted.
pub async fn send(
    request: impl Fn() -> Result<RequestBuilder>,
    is_wanted: impl Fn() -> bool,
) -> Result<Option<Response>> {
    let mut waits = WAITS.into_iter();
    loop {
        let (failure, asked) = match request()?.send().await {
            Ok(response) if !is_passing(response.status()) => return Ok(Some(response)),
            Ok(response) => (response.status().to_string(), retry_after(&response)),
            // The address may be a secret, so it is kept out of errors.
            Err(error) => (error.without_url().to_string(), None),
        };
        let Some(wait) = waits.next() else {
            bail!(
                "{} attempts failed, the last with: {failure}",
                WAITS.len() + 1
            );
        };
        tokio::time::sleep(asked.unwrap_or(wait).min(LONGEST_WAIT)).await;
        if !is_wanted() {
            return Ok(None);
        }
    }
}

/// Sends once, for someone who is waiting to hear.
pub async fn send_once(request: RequestBuilder) -> Result<Response> {
    let sent = request.send().await.map_err(reqwest::Error::without_url);
    sent.context("cannot reach the push service")
}

fn is_passing(status: StatusCode) -> bool {
    status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error()
}

/// The header has seconds, or a date.
fn retry_after(response: &Response) -> Option<Duration> {
    let value = response.headers().get(header::RETRY_AFTER)?.to_str().ok()?;
    if let Ok(seconds) = value.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let date = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
    let left = date.duration_since(jiff::Timestamp::now());
    Some(left.try_into().unwrap_or_default())
}
