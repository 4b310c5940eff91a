//! One encrypted push to one device (RFC 8030 and RFC 8291).

use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use beckon_web::state::text::excerpt;
use reqwest::{StatusCode, header};
use sha2::{Digest, Sha256};
use url::Url;
use web_push_native::p256::PublicKey;

use super::{
    Notification, Notifier, retry,
    subscriptions::{self, Subscription},
    vapid,
};

const TIME_TO_LIVE: Duration = Duration::from_secs(12 * 3600);

/// A mail address that is well formed, and is nobody's.
const NO_CONTACT: &str = "mailto:beckon@example.com";
/// How long a push service's topic may be.
const TOPIC_CHARS: usize = 32;

/// Sends, and keeps the cause of a failure for the device to see.
pub async fn send(
    notifier: &Notifier,
    subscription: &Subscription,
    notification: &Notification,
) -> Result<()> {
    let sent = try_to_send(notifier, subscription, notification).await;
    let problem = sent.as_ref().err().map(|error| format!("{error:#}"));
    subscriptions::set_problem(&notifier.db, &subscription.endpoint, problem)?;
    sent
}

/// Apple's service refuses a contact that is not a mail address, or an HTTPS address with a public name.
fn contact(configured: Option<&str>, public_url: &Url) -> String {
    let is_public = |name: &str| {
        name.contains('.') && !name.ends_with(".local") && !name.ends_with(".localhost")
    };
    match (configured, public_url.domain()) {
        (Some(mail), _) if mail.contains('@') && !mail.contains(':') => format!("mailto:{mail}"),
        (Some(contact), _) => contact.into(),
        (None, Some(name)) if public_url.scheme() == "https" && is_public(name) => {
            format!("https://{name}")
        }
        (None, _) => NO_CONTACT.into(),
    }
}

async fn try_to_send(
    notifier: &Notifier,
    subscription: &Subscription,
    notification: &Notification,
) -> Result<()> {
    let endpoint = Url::parse(&subscription.endpoint)?;
    let device_key = PublicKey::from_sec1_bytes(&subscription.p256dh)?;
    let body = web_push_native::encrypt(
        serde_json::to_vec(notification)?,
        &device_key,
        &subscription.auth.into(),
    );
    let body = body.map_err(|error| anyhow!("cannot encrypt the push: {error}"))?;
    let configured = notifier.config.notifications.contact.as_deref();
    let contact = contact(configured, &notifier.address.url());
    // A reminder replaces its prompt while the device is away.
    let mut topic = hex::encode(Sha256::digest(&notification.tag));
    topic.truncate(TOPIC_CHARS);
    let is_test = notification.receipt.is_some();
    let urgency = match notification.request_id.is_some() || is_test {
        true => "high",
        false => "normal",
    };
    let request = || {
        let authorisation = vapid::VapidKey::load(&notifier.db)?.authorise(&endpoint, &contact)?;
        Ok(super::client(&endpoint)?
            .post(endpoint.clone())
            .header(header::AUTHORIZATION, authorisation)
            .header(header::CONTENT_ENCODING, "aes128gcm")
            .header(header::CONTENT_TYPE, "application/octet-stream")
            .header("TTL", TIME_TO_LIVE.as_secs())
            .header("Urgency", urgency)
            .header("Topic", &topic)
            .body(body.clone()))
    };
    let is_wanted = || {
        let all = subscriptions::all(&notifier.db).unwrap_or_default();
        notification.is_current(notifier)
            && all.iter().any(|it| it.endpoint == subscription.endpoint)
    };
    let response = match is_test {
        true => Some(retry::send_once(request()?).await?),
        false => retry::send(request, is_wanted).await?,
    };
    let Some(response) = response else {
        return Ok(());
    };
    match response.status() {
        status if status.is_success() => Ok(()),
        StatusCode::NOT_FOUND | StatusCode::GONE => {
            subscriptions::remove_endpoint(&notifier.db, &subscription.endpoint)?;
            bail!("the push service has ended this subscription: turn notifications on again")
        }
        status => {
            let reason = response.text().await.unwrap_or_default();
            bail!(
                "the push service answered {status} {}",
                excerpt(&reason, 200)
            )
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_contact_is_one_that_apple_takes() {
        for (configured, url, expected) in [
            (
                None,
                "https://desk.example.com:8443/beckon/",
                "https://desk.example.com",
            ),
            (None, "http://127.0.0.1:7373/", NO_CONTACT),
            (None, "https://localhost/", NO_CONTACT),
            (None, "https://desk.local/", NO_CONTACT),
            (None, "https://192.0.2.7/", NO_CONTACT),
            (
                Some("me@example.org"),
                "https://localhost/",
                "mailto:me@example.org",
            ),
        ] {
            assert_eq!(contact(configured, &url.parse().unwrap()), expected);
        }
    }
}
