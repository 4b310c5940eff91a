//! A plain POST for each notification.

use anyhow::Result;
use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Notification, Notifier};
use crate::config::WebhookFormat;

pub async fn send(notifier: &Notifier, notification: &Notification) -> Result<()> {
    let settings = &notifier.config.notifications;
    let Some(url) = &settings.webhook else {
        return Ok(());
    };
    let mut request = super::client(&url.0)?.post(url.0.clone());
    if let Some(token) = &settings.webhook_token {
        request = request.bearer_auth(token);
    }
    let request = match settings.webhook_format {
        WebhookFormat::Json => request.json(notification),
        // ntfy reads RFC 2047, in which any title is safe as a header.
        WebhookFormat::Text => request
            .header(
                "Title",
                format!("=?UTF-8?B?{}?=", STANDARD.encode(&notification.title)),
            )
            .header("Click", &notification.url)
            .body(notification.body.clone()),
    };
    Ok(request
        .send()
        .await
        .and_then(|it| it.error_for_status())
        .map(drop)
        .map_err(reqwest::Error::without_url)?)
}
