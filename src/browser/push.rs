//! The service worker, and this device's push subscription.

use leptos::prelude::window;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{
    Notification, NotificationPermission, PushSubscription, ServiceWorkerContainer,
    ServiceWorkerRegistration,
};

use super::{api, describe, object, property, storage};
use crate::ws_types::{
    Call,
    access::{GetPushKey, GetServer, SubscribePush, UnsubscribePush},
};

/// Stored while the user wants notifications on this device.
const WANTED_KEY: &str = "wants-notifications";

/// Absent on plain HTTP.
pub fn workers() -> Option<ServiceWorkerContainer> {
    Some(property(&window().navigator(), "serviceWorker"))
        .filter(|it| it.is_object())
        .map(JsCast::unchecked_into)
}

pub fn is_controlled() -> bool {
    workers().is_some_and(|workers| workers.controller().is_some())
}

async fn resolved<T: JsCast>(promise: Result<js_sys::Promise, JsValue>) -> Result<T, String> {
    async { JsFuture::from(promise?).await }
        .await
        .map(JsCast::unchecked_into)
        .map_err(|error| describe(&error))
}

/// Installs the worker, or looks for a newer one.
pub async fn register() -> Result<JsValue, String> {
    let workers = workers().ok_or("")?;
    let registration: ServiceWorkerRegistration =
        resolved(Ok(workers.register(&super::url("sw.js")))).await?;
    resolved(registration.update()).await
}

pub async fn ready() -> Result<ServiceWorkerRegistration, String> {
    resolved(workers().ok_or("")?.ready()).await
}

/// Why this browser cannot be notified, if it cannot.
pub fn obstacle() -> Option<&'static str> {
    if !window().is_secure_context() {
        Some(
            "Notifications are off: browsers allow them only over HTTPS, and this address is plain HTTP. Prompts and chat still work.",
        )
    } else if workers().is_none() || property(&window(), "PushManager").is_undefined() {
        Some(
            "This browser has no push notifications. On an iPhone, add Beckon to the Home Screen and open it from there.",
        )
    } else {
        None
    }
}

pub async fn subscription() -> Option<PushSubscription> {
    let found: JsValue = resolved(ready().await.ok()?.push_manager().ok()?.get_subscription())
        .await
        .ok()?;
    found.is_object().then(|| found.unchecked_into())
}

/// Tells the server of a subscription, which it may have dropped or never had.
pub async fn announce(subscription: &PushSubscription) -> Result<(), String> {
    let json = js_sys::JSON::stringify(subscription).map_err(|error| describe(&error))?;
    api::call_by_name(SubscribePush::NAME, SubscribePush::IMPACT, json.into()).await?;
    storage::set(WANTED_KEY, "");
    Ok(())
}

pub async fn subscribe() -> Result<(), String> {
    if resolved::<JsValue>(Notification::request_permission()).await? != "granted" {
        return Err("Notifications are blocked. Allow them in this site's settings.".into());
    }
    subscribe_with_permission().await
}

/// Subscribes again if the browser or the server has dropped a subscription that the user wants. An iPhone does
/// that without a word.
pub async fn renew() {
    if obstacle().is_some() || Notification::permission() != NotificationPermission::Granted {
        return;
    }
    let is_known = async || {
        let device = api::call(&GetServer {}).await.ok()?.device?;
        Some(device.is_notified)
    };
    if let Some(subscription) = subscription().await {
        match is_known().await {
            Some(true) => {
                storage::set(WANTED_KEY, "");
                return;
            }
            // The push service may have ended it.
            Some(false) => drop(resolved::<JsValue>(subscription.unsubscribe()).await),
            None => return,
        }
    }
    if storage::get(WANTED_KEY).is_some() {
        let _ = subscribe_with_permission().await;
    }
}

async fn subscribe_with_permission() -> Result<(), String> {
    let options = object(&[
        ("userVisibleOnly", true.into()),
        (
            "applicationServerKey",
            api::call(&GetPushKey {}).await?.into(),
        ),
    ]);
    let subscribed = ready()
        .await?
        .push_manager()
        .and_then(|manager| manager.subscribe_with_options(options.unchecked_ref()));
    announce(&resolved(subscribed).await?).await
}

pub async fn unsubscribe() -> Result<(), String> {
    storage::remove(WANTED_KEY);
    if let Some(subscription) = subscription().await {
        resolved::<JsValue>(subscription.unsubscribe()).await?;
    }
    api::call(&UnsubscribePush {}).await
}
