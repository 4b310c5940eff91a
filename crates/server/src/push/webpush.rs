//! One encrypted push to one device (RFC 8030 and RFC 8291).

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use reqwest::{StatusCode, header};
use url::Url;
use web_push_native::p256::PublicKey;

use super::{
    Notification, Notifier, retry,
    subscriptions::{self, Subscription},
    vapid,
};

const TIME_TO_LIVE: Duration = Duration::from_secs(12 * 3600);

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
    let urgency = match notification.request_id {
        Some(_) => "high",
        None => "normal",
    };
    let request = || {
        let authorisation = vapid::Key::load(&notifier.db)?.authorise(&endpoint, &contact)?;
        Ok(super::client(&endpoint)?
            .post(endpoint.clone())
            .header(header::AUTHORIZATION, authorisation)
            .header(header::CONTENT_ENCODING, "aes128gcm")
            .header(header::CONTENT_TYPE, "application/octet-stream")
            .header("TTL", TIME_TO_LIVE.as_secs())
            .header("Urgency", urgency)
            // At most 32 characters. A reminder replaces its prompt while the device is away.
            .header("Topic", notification.tag.replace('-', ""))
            .body(body.clone()))
    };
    let is_wanted = || {
        let all = subscriptions::all(&notifier.db).unwrap_or_default();
        notification.is_current(notifier)
            && all.iter().any(|it| it.endpoint == subscription.endpoint)
    };
    let Some(response) = retry::send(request, is_wanted).await? else {
        return Ok(());
    };
    match response.status() {
        status if status.is_success() => Ok(()),
        StatusCode::NOT_FOUND | StatusCode::GONE => {
            subscriptions::remove_endpoint(&notifier.db, &subscription.endpoint)
        }
        status => bail!("the push service answered {status}"),
    }
}
