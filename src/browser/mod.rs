//! The browser's own APIs, as the app needs them. Whatever plain HTTP withholds is optional here.

pub mod api;
pub mod dates;
pub mod morph;
pub mod push;
pub mod storage;

use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue, closure::Closure};
use web_sys::{Event, EventTarget, KeyboardEvent};

use crate::ws_types::Millis;

thread_local! {
    /// Read once, because a relative `<base>` is only right for the address that the page was loaded from.
    static ROOT: web_sys::Url = {
        let base = document().base_uri().ok().flatten().unwrap_or_default();
        web_sys::Url::new_with_base("./", &base).expect("the page has an address")
    };
}

/// The absolute address of a path under the app's root.
pub fn url(path: &str) -> String {
    ROOT.with(web_sys::Url::href) + path
}

/// The path that the app is served under, ending in a slash.
pub fn root_path() -> String {
    ROOT.with(web_sys::Url::pathname)
}

/// The time on this device's clock.
pub fn now() -> Millis {
    js_sys::Date::now() as Millis
}

/// 128 random bits in hex. `crypto.randomUUID` is missing on plain HTTP.
pub fn new_id() -> String {
    let mut bytes = [0; 16];
    window()
        .crypto()
        .and_then(|crypto| crypto.get_random_values_with_u8_array(&mut bytes))
        .expect("random bytes");
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Whether a key belongs to an input method. Safari ends the composition first, and then reports key code 229.
pub fn is_composing(event: &KeyboardEvent) -> bool {
    event.is_composing() || event.key_code() == 229
}

/// Whether the main pointer is a finger, and so the keyboard is on the screen.
pub fn is_touch() -> bool {
    matches_media("(pointer: coarse)")
}

/// Whether the app has one pane, as on a phone.
pub fn is_narrow() -> bool {
    matches_media("(max-width: 799px)")
}

pub fn matches_media(query: &str) -> bool {
    window()
        .match_media(query)
        .ok()
        .flatten()
        .is_some_and(|list| list.matches())
}

/// A property of a JavaScript object, or `undefined`.
pub fn property(object: &JsValue, name: &str) -> JsValue {
    js_sys::Reflect::get(object, &name.into()).unwrap_or_default()
}

/// Calls a method, if the browser has it. A rejection is of no interest.
pub fn invoke(object: &JsValue, method: &str, argument: &JsValue) {
    let result = property(object, method)
        .dyn_ref::<js_sys::Function>()
        .and_then(|it| it.call1(object, argument).ok());
    if let Some(promise) = result.and_then(|result| result.dyn_into::<js_sys::Promise>().ok()) {
        spawn_unwatched(wasm_bindgen_futures::JsFuture::from(promise));
    }
}

pub fn object(fields: &[(&str, JsValue)]) -> js_sys::Object {
    let object = js_sys::Object::new();
    for (name, value) in fields {
        let _ = js_sys::Reflect::set(&object, &(*name).into(), value);
    }
    object
}

/// Whether this key sends what was typed. On a touch keyboard, Enter is a new line.
pub fn is_send_key(event: &KeyboardEvent) -> bool {
    let modified = event.ctrl_key() || event.meta_key();
    event.key() == "Enter"
        && !event.shift_key()
        && !is_composing(event)
        && (modified || !is_touch())
}

/// The words of a JavaScript exception.
pub fn describe(error: &JsValue) -> String {
    property(error, "message")
        .as_string()
        .or_else(|| error.as_string())
        .unwrap_or_else(|| "Unknown error".into())
}

/// An event handler that is removed when this is dropped.
pub struct Listener {
    target: EventTarget,
    name: &'static str,
    handler: Closure<dyn Fn(Event)>,
}

impl Listener {
    pub fn new(target: &EventTarget, name: &'static str, handler: Box<dyn Fn(Event)>) -> Self {
        let handler = Closure::wrap(handler);
        let _ = target.add_event_listener_with_callback(name, handler.as_ref().unchecked_ref());
        Self {
            target: target.clone(),
            name,
            handler,
        }
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let _ = self
            .target
            .remove_event_listener_with_callback(self.name, self.handler.as_ref().unchecked_ref());
    }
}

/// Handles an event until the calling component is unmounted.
pub fn listen(target: &EventTarget, name: &'static str, handler: impl Fn(Event) + 'static) {
    StoredValue::new_local(Listener::new(target, name, Box::new(handler)));
}

/// Calls back whenever one of some elements changes its size, until this is dropped.
pub struct SizeObserver {
    observer: web_sys::ResizeObserver,
    _callback: Closure<dyn Fn()>,
}

impl SizeObserver {
    /// Watches an element that scrolls, and its content.
    pub fn of_scroller(scroller: &web_sys::Element, callback: impl Fn() + 'static) -> Option<Self> {
        let callback = Closure::<dyn Fn()>::new(callback);
        let observer = web_sys::ResizeObserver::new(callback.as_ref().unchecked_ref()).ok()?;
        observer.observe(scroller);
        observer.observe(&scroller.first_element_child()?);
        Some(Self {
            observer,
            _callback: callback,
        })
    }
}

impl Drop for SizeObserver {
    fn drop(&mut self) {
        self.observer.disconnect();
    }
}

/// Returns after this long.
pub async fn sleep(millis: i32) {
    let timeout = js_sys::Promise::new(&mut |resolve, _| {
        let _ = window().set_timeout_with_callback_and_timeout_and_arguments_0(&resolve, millis);
    });
    let _ = wasm_bindgen_futures::JsFuture::from(timeout).await;
}

/// Whether the user has selected some text.
pub fn has_selection() -> bool {
    let selection = window().get_selection().ok().flatten();
    selection.is_some_and(|it| !it.is_collapsed())
}

/// The clipboard, which a page that is not secure lacks.
pub fn clipboard() -> Option<web_sys::Clipboard> {
    property(&window().navigator(), "clipboard").dyn_into().ok()
}

/// A call that is due later, and is cancelled when this is dropped.
pub struct Timer {
    id: i32,
    _action: Closure<dyn Fn()>,
}

impl Timer {
    pub fn after(millis: u32, action: impl Fn() + 'static) -> Self {
        Self::start(millis, false, Box::new(action))
    }

    pub fn every(millis: u32, action: impl Fn() + 'static) -> Self {
        Self::start(millis, true, Box::new(action))
    }

    fn start(millis: u32, repeat: bool, action: Box<dyn Fn()>) -> Self {
        let action = Closure::wrap(action);
        let callback = action.as_ref().unchecked_ref();
        let millis = millis.cast_signed();
        let id = if repeat {
            window().set_interval_with_callback_and_timeout_and_arguments_0(callback, millis)
        } else {
            window().set_timeout_with_callback_and_timeout_and_arguments_0(callback, millis)
        };
        Self {
            id: id.unwrap_or_default(),
            _action: action,
        }
    }

    /// Cancels it when the calling component is unmounted, or the calling effect runs again.
    pub fn until_cleanup(self) {
        StoredValue::new_local(self);
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        // Timeouts and intervals share their ids, and this clears either.
        window().clear_timeout_with_handle(self.id);
    }
}

/// Runs a task to its end, even if its component is unmounted: afterwards, use only `try_` on that one's signals.
pub fn spawn(task: impl Future<Output = ()> + 'static) {
    fn spawn_boxed(task: std::pin::Pin<Box<dyn Future<Output = ()>>>) {
        wasm_bindgen_futures::spawn_local(task);
    }
    spawn_boxed(Box::pin(task));
}

/// Text in lower case, by the browser's own tables.
pub fn lowercase(text: &str) -> String {
    js_sys::JsString::from(text).to_lower_case().into()
}

/// Runs a task whose result nobody needs.
pub fn spawn_unwatched(task: impl Future + 'static) {
    spawn(async {
        task.await;
    });
}
