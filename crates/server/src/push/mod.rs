//! Notifications: Web Push to each device, and an optional webhook.

mod notification;
mod retry;
mod subscriptions;
mod vapid;
mod webhook;
mod webpush;

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use beckon_web::ws_types::access::{GetPushKey, SubscribePush, UnsubscribePush};
use tokio::{sync::broadcast::error::RecvError, task::AbortHandle};
use url::Url;

use self::notification::Notification;
use crate::{
    api::Api,
    config::Config,
    hub::{Announcement, Hub},
    logins::{Caller, Right},
    store::Db,
};

/// How long a visible tab has to say that it has shown something.
const GRACE: Duration = Duration::from_millis(1500);

const NO_DEVICE: &str = "only a paired device can subscribe";

/// What sending a notification takes.
#[derive(Clone)]
pub struct Notifier {
    pub hub: Hub,
    pub db: Db,
    pub config: Arc<Config>,
    pub public_url: Arc<Url>,
}

/// The calls by which a device subscribes.
pub fn routes() -> Api<Db> {
    Api::new()
        .call(Right::View, public_key)
        .call(Right::View, subscribe)
        .call(Right::View, unsubscribe)
}

async fn public_key(db: Db, _: Caller, _: GetPushKey) -> Result<String> {
    Ok(vapid::Key::load(&db)?.public())
}

async fn subscribe(db: Db, caller: Caller, request: SubscribePush) -> Result<()> {
    subscriptions::add(&db, &caller.device.context(NO_DEVICE)?, &request)
}

async fn unsubscribe(db: Db, caller: Caller, _: UnsubscribePush) -> Result<()> {
    subscriptions::remove_device(&db, &caller.device.context(NO_DEVICE)?)
}

pub fn start(notifier: &Notifier) {
    let (notifier, mut announcements) = (notifier.clone(), notifier.hub.announcements());
    tokio::spawn(async move {
        // By the id of a prompt, or of a session whose turn finished.
        let mut due: HashMap<String, AbortHandle> = HashMap::new();
        loop {
            let announcement = match announcements.recv().await {
                Ok(announcement) => announcement,
                Err(RecvError::Lagged(_)) => continue,
                Err(RecvError::Closed) => return,
            };
            due.retain(|_, task| !task.is_finished());
            let (id, delay) = match &announcement {
                Announcement::Opened(prompt) if !prompt.denies_at_deadline => {
                    (&prompt.request_id.0, GRACE)
                }
                Announcement::Opened(prompt) | Announcement::Overdue(prompt) => {
                    (&prompt.request_id.0, Duration::ZERO)
                }
                Announcement::TurnFinished(session)
                    if !notifier.config.notifications.only_prompts =>
                {
                    (&session.0, GRACE)
                }
                Announcement::Presented(id) | Announcement::Closed(id) => {
                    due.remove(&id.0).inspect(AbortHandle::abort);
                    continue;
                }
                Announcement::TurnSeen(session) | Announcement::TurnBegan { session, .. } => {
                    due.remove(&session.0).inspect(AbortHandle::abort);
                    continue;
                }
                Announcement::TurnFinished(_) | Announcement::SessionChanged(_) => continue,
            };
            let (notifier, id) = (notifier.clone(), id.clone());
            if delay.is_zero() {
                notify(&notifier, &announcement);
            } else {
                let later = async move {
                    tokio::time::sleep(delay).await;
                    notify(&notifier, &announcement);
                };
                due.insert(id, tokio::spawn(later).abort_handle());
            }
        }
    });
}

fn notify(notifier: &Notifier, announcement: &Announcement) {
    let Some(notification) = Notification::of(notifier, announcement) else {
        return;
    };
    let report = |sent: Result<()>| {
        sent.inspect_err(|error| tracing::warn!("cannot send a notification: {error:#}"))
    };
    for subscription in subscriptions::all(&notifier.db).unwrap_or_default() {
        let notifier = notifier.clone();
        let mut notification = notification.clone();
        if subscription.only_views {
            notification.actions.clear();
        }
        tokio::spawn(async move {
            report(webpush::send(&notifier, &subscription, &notification).await)
        });
    }
    let notifier = notifier.clone();
    tokio::spawn(async move { report(webhook::send(&notifier, &notification).await) });
}

/// Made for each notification, so that an idle server holds no certificates.
fn client(url: &Url) -> Result<reqwest::Client> {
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
