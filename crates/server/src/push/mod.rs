//! Notifications: Web Push to each device, and an optional webhook.

mod calls;
mod notification;
mod retry;
mod subscriptions;
mod vapid;
mod webhook;
mod webpush;

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::{
    sync::{broadcast::error::RecvError, oneshot},
    task::AbortHandle,
};
use url::Url;

pub use self::calls::routes;
use self::notification::Notification;
use crate::{
    address::Address,
    config::Config,
    hub::{Announcement, Hub},
    store::Db,
    uplink::Uplink,
};

/// How long a visible tab has to say that it has shown something.
const GRACE: Duration = Duration::from_millis(1500);

/// What sending a notification takes.
#[derive(Clone)]
pub struct Notifier {
    pub hub: Hub,
    pub db: Db,
    pub config: Arc<Config>,
    pub address: Address,
    pub uplink: Uplink,
    /// Who waits for each test notification to arrive.
    pub receipts: Arc<Mutex<HashMap<String, oneshot::Sender<()>>>>,
}

impl Notifier {
    /// Tells every device something that is not about a session.
    pub fn tell_all(&self, title: &str, body: &str) {
        send_to_all(self, Notification::plain(self, title, body));
    }
}

/// Sends notifications in the background.
pub fn start(notifier: &Notifier) {
    let notifier = notifier.clone();
    let mut announcements = notifier.hub.announcements();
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
            let notifier = notifier.clone();
            let id = id.clone();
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
    // The home sends its own.
    if !notifier.uplink.is_up()
        && let Some(notification) = Notification::of(notifier, announcement)
    {
        send_to_all(notifier, notification);
    }
}

fn send_to_all(notifier: &Notifier, notification: Notification) {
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
