//! Notifications: Web Push to each device, and an optional webhook.

mod notification;
mod subscriptions;
mod vapid;
mod webhook;
mod webpush;

use std::{collections::HashMap, time::Duration};

use anyhow::Context;
use beckon_web::ws_types::access::{GetPushKey, SubscribePush, UnsubscribePush};
use tokio::{sync::broadcast::error::RecvError, task::AbortHandle};

use self::notification::Notification;
use crate::{api::Api, app::App, hub::News, logins::Caller};

/// How long a visible tab has to say that it has shown something.
const GRACE: Duration = Duration::from_millis(1500);

const NO_DEVICE: &str = "only a paired device can subscribe";

pub fn routes(api: Api) -> Api {
    api.call(|app: App, _, _: GetPushKey| async move { Ok(vapid::Key::load(&app.db)?.public()) })
        .call(|app: App, caller: Caller, it: SubscribePush| async move {
            subscriptions::add(&app.db, &caller.device.context(NO_DEVICE)?, &it)
        })
        .call(|app: App, caller: Caller, _: UnsubscribePush| async move {
            subscriptions::remove_device(&app.db, &caller.device.context(NO_DEVICE)?)
        })
}

pub fn start(app: &App) {
    let (app, mut news) = (app.clone(), app.hub.news());
    tokio::spawn(async move {
        // By the id of a prompt, or of a session whose turn finished.
        let mut due: HashMap<String, AbortHandle> = HashMap::new();
        loop {
            let news = match news.recv().await {
                Ok(news) => news,
                Err(RecvError::Lagged(_)) => continue,
                Err(RecvError::Closed) => return,
            };
            due.retain(|_, task| !task.is_finished());
            let (id, delay) = match &news {
                News::Opened(prompt) if !prompt.denies_at_deadline => (&prompt.request_id.0, GRACE),
                News::Opened(prompt) | News::Overdue(prompt) => {
                    (&prompt.request_id.0, Duration::ZERO)
                }
                News::TurnFinished(session) if !app.config.notifications.only_prompts => {
                    (&session.0, GRACE)
                }
                News::Presented(id) | News::Closed(id) => {
                    due.remove(&id.0).inspect(AbortHandle::abort);
                    continue;
                }
                News::TurnSeen(session) | News::TurnBegan { session, .. } => {
                    due.remove(&session.0).inspect(AbortHandle::abort);
                    continue;
                }
                News::TurnFinished(_) => continue,
            };
            let (app, id) = (app.clone(), id.clone());
            if delay.is_zero() {
                notify(&app, &news);
            } else {
                let later = async move {
                    tokio::time::sleep(delay).await;
                    notify(&app, &news);
                };
                due.insert(id, tokio::spawn(later).abort_handle());
            }
        }
    });
}

fn notify(app: &App, news: &News) {
    let Some(notification) = Notification::of(app, news) else {
        return;
    };
    let report = |sent: anyhow::Result<()>| {
        sent.inspect_err(|error| tracing::warn!("cannot send a notification: {error:#}"))
    };
    for subscription in subscriptions::all(&app.db).unwrap_or_default() {
        let (app, notification) = (app.clone(), notification.clone());
        tokio::spawn(
            async move { report(webpush::send(&app, &subscription, &notification).await) },
        );
    }
    let app = app.clone();
    tokio::spawn(async move { report(webhook::send(&app, &notification).await) });
}

/// Made for each notification, so that an idle server holds no certificates.
fn client(url: &url::Url) -> anyhow::Result<reqwest::Client> {
    let builder = reqwest::Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .timeout(Duration::from_secs(30));
    Ok(if url.scheme() == "https" {
        builder
    } else {
        builder.tls_certs_only([]).no_proxy()
    }
    .build()?)
}
