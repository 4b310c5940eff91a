//! The service worker, and this device's push subscription.

use leptos::prelude::window;
use wasm_bindgen::{JsCast, JsValue};
use wasm_bindgen_futures::JsFuture;
use web_sys::{Notification, PushSubscription, ServiceWorkerContainer, ServiceWorkerRegistration};

use super::{api, describe, object, property};
use crate::ws_types::{
    Call,
    access::{GetPushKey, SubscribePush, UnsubscribePush},
};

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
    Ok(())
}

pub async fn subscribe() -> Result<(), String> {
    if resolved::<JsValue>(Notification::request_permission()).await? != "granted" {
        return Err("Notifications are blocked. Allow them in this site's settings.".into());
    }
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
    if let Some(subscription) = subscription().await {
        resolved::<JsValue>(subscription.unsubscribe()).await?;
    }
    api::call(&UnsubscribePush {}).await
}
