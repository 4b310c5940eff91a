//! A plain POST for each notification.

use anyhow::{Result, ensure};
use base64::{Engine, engine::general_purpose::STANDARD};

use super::{Notification, Notifier, retry};
use crate::config::WebhookFormat;

pub async fn send(notifier: &Notifier, notification: &Notification) -> Result<()> {
    let settings = &notifier.config.notifications;
    let Some(url) = &settings.webhook else {
        return Ok(());
    };
    let request = || {
        let mut request = super::client(&url.0)?.post(url.0.clone());
        if let Some(token) = &settings.webhook_token {
            request = request.bearer_auth(token);
        }
        Ok(match settings.webhook_format {
            WebhookFormat::Json => request.json(notification),
            // ntfy reads RFC 2047, in which any title is safe as a header.
            WebhookFormat::Text => {
                let title = format!("=?UTF-8?B?{}?=", STANDARD.encode(&notification.title));
                request
                    .header("Title", title)
                    .header("Click", &notification.url)
                    .body(notification.body.clone())
            }
        })
    };
    if let Some(response) = retry::send(request, || notification.is_current(notifier)).await? {
        let status = response.status();
        ensure!(status.is_success(), "the webhook answered {status}");
    }
    Ok(())
}
