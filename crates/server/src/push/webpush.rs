//! One encrypted push to one device (RFC 8030 and RFC 8291).

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use reqwest::{StatusCode, header};
use url::Url;
use web_push_native::p256::PublicKey;

use super::{
    Notification, Notifier,
    subscriptions::{self, Subscription},
    vapid,
};

const ATTEMPTS: u32 = 4;
const TIME_TO_LIVE: Duration = Duration::from_secs(12 * 3600);
const DEFAULT_WAIT: Duration = Duration::from_secs(10);

pub async fn send(
    notifier: &Notifier,
    subscription: &Subscription,
    notification: &Notification,
) -> Result<()> {
    let (endpoint, device_key) = (
        Url::parse(&subscription.endpoint)?,
        PublicKey::from_sec1_bytes(&subscription.p256dh)?,
    );
    let body = web_push_native::encrypt(
        serde_json::to_vec(notification)?,
        &device_key,
        &subscription.auth.into(),
    );
    let body = body.map_err(|error| anyhow!("cannot encrypt the push: {error}"))?;
    let contact = notifier
        .config
        .notifications
        .contact
        .clone()
        .unwrap_or_else(|| notifier.public_url.origin().ascii_serialization());
    for _ in 0..ATTEMPTS {
        let request = super::client(&endpoint)?
            .post(endpoint.clone())
            .header(
                header::AUTHORIZATION,
                vapid::Key::load(&notifier.db)?.authorise(&endpoint, &contact)?,
            )
            .header(header::CONTENT_ENCODING, "aes128gcm")
            .header(header::CONTENT_TYPE, "application/octet-stream")
            .header("TTL", TIME_TO_LIVE.as_secs())
            .header(
                "Urgency",
                if notification.request_id.is_some() {
                    "high"
                } else {
                    "normal"
                },
            )
            // At most 32 characters. A reminder replaces its prompt while the device is away.
            .header("Topic", notification.tag.replace('-', ""));
        // The endpoint is a secret, so it is kept out of errors.
        let response = request
            .body(body.clone())
            .send()
            .await
            .map_err(reqwest::Error::without_url)?;
        match response.status() {
            status if status.is_success() => return Ok(()),
            StatusCode::NOT_FOUND | StatusCode::GONE => {
                return subscriptions::remove_endpoint(&notifier.db, &subscription.endpoint);
            }
            status if status == StatusCode::TOO_MANY_REQUESTS || status.is_server_error() => {}
            status => bail!("the push service answered {status}"),
        }
        let asked = response
            .headers()
            .get(header::RETRY_AFTER)
            .and_then(|value| retry_after(value.to_str().ok()?));
        tokio::time::sleep(asked.unwrap_or(DEFAULT_WAIT).min(TIME_TO_LIVE)).await;
        let is_open = |id: &beckon_web::ws_types::RequestId| {
            notifier
                .hub
                .prompts()
                .iter()
                .any(|prompt| prompt.request_id == *id)
        };
        let subscribed = subscriptions::all(&notifier.db)?
            .iter()
            .any(|it| it.endpoint == subscription.endpoint);
        if !subscribed || !notification.request_id.as_ref().is_none_or(is_open) {
            return Ok(());
        }
    }
    bail!("the push service refused {ATTEMPTS} times")
}

/// Seconds, or a date.
fn retry_after(value: &str) -> Option<Duration> {
    value.parse().ok().map(Duration::from_secs).or_else(|| {
        let date = jiff::fmt::rfc2822::parse(value).ok()?.timestamp();
        Some(
            date.duration_since(jiff::Timestamp::now())
                .try_into()
                .unwrap_or_default(),
        )
    })
}
