//! The calls by which a device subscribes, and tests its notifications.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::{
    access::{GetPushKey, SubscribePush, UnsubscribePush},
    phone::{PushArrived, TestPush},
};
use tokio::{sync::oneshot, time::timeout};

use super::{Notification, Notifier, subscriptions, vapid, webpush};
use crate::{
    api::Api,
    caller::{Caller, Right},
};

const NO_DEVICE: &str = "only a paired device can subscribe";
const ARRIVAL_TIMEOUT: Duration = Duration::from_secs(30);

/// The calls for notifications.
pub fn routes() -> Api<Notifier> {
    Api::new()
        .call(Right::View, public_key)
        .call(Right::View, subscribe)
        .call(Right::View, unsubscribe)
        .call(Right::View, test)
        .call(Right::View, arrived)
}

async fn public_key(notifier: Notifier, _: Caller, _: GetPushKey) -> Result<String> {
    Ok(vapid::VapidKey::load(&notifier.db)?.public())
}

async fn subscribe(notifier: Notifier, caller: Caller, request: SubscribePush) -> Result<()> {
    subscriptions::add(&notifier.db, &caller.device.context(NO_DEVICE)?, &request)
}

async fn unsubscribe(notifier: Notifier, caller: Caller, _: UnsubscribePush) -> Result<()> {
    subscriptions::remove_device(&notifier.db, &caller.device.context(NO_DEVICE)?)
}

async fn test(notifier: Notifier, caller: Caller, request: TestPush) -> Result<()> {
    if request.device_id.is_some() && request.device_id != caller.device {
        caller.require(Right::Full)?;
    }
    let device = request.device_id.or(caller.device).context(NO_DEVICE)?;
    let mut all = subscriptions::all(&notifier.db)?.into_iter();
    let subscription = all.find(|it| it.device == device);
    let subscription = subscription.context("that device has not turned notifications on")?;
    let receipt = uuid::Uuid::new_v4().to_string();
    let (waiter, arrival) = oneshot::channel();
    notifier.receipts.lock().insert(receipt.clone(), waiter);
    let notification = Notification {
        receipt: Some(receipt.clone()),
        ..Notification::plain(&notifier, "Beckon", "Notifications work on this device.")
    };
    let testing = async {
        webpush::send(&notifier, &subscription, &notification).await?;
        ensure!(
            timeout(ARRIVAL_TIMEOUT, arrival).await.is_ok(),
            "the push service took the notification, but the device has not shown it: \
             it may be offline, saving power, or unable to reach Beckon"
        );
        Ok(())
    };
    let tested = testing.await;
    notifier.receipts.lock().remove(&receipt);
    tested
}

async fn arrived(notifier: Notifier, _: Caller, request: PushArrived) -> Result<()> {
    if let Some(waiter) = notifier.receipts.lock().remove(&request.receipt) {
        let _ = waiter.send(());
    }
    Ok(())
}
