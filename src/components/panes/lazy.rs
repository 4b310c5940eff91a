//! Content that is drawn only while it is near the view, so that a long list costs no more than a short one.

use leptos::{html, prelude::*};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{Element, IntersectionObserver, IntersectionObserverEntry, IntersectionObserverInit};

use crate::components::controls::when;

const MARGIN: &str = "900px 0px";

/// Stops watching when it is dropped.
struct Watcher {
    observer: IntersectionObserver,
    _callback: Closure<dyn Fn(js_sys::Array)>,
}

impl Watcher {
    fn new(element: &Element, on_change: impl Fn(bool) + 'static) -> Option<Self> {
        let callback = Closure::<dyn Fn(_)>::new(move |entries: js_sys::Array| {
            let newest: IntersectionObserverEntry = entries.at(-1).unchecked_into();
            on_change(newest.is_intersecting());
        });
        let options = IntersectionObserverInit::new();
        options.set_root(element.closest(".pane-scroll").ok()?.as_ref());
        options.set_root_margin(MARGIN);
        let function = callback.as_ref().unchecked_ref();
        let observer = IntersectionObserver::new_with_options(function, &options).ok()?;
        observer.observe(element);
        Some(Self {
            observer,
            _callback: callback,
        })
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.observer.disconnect();
    }
}

/// While it is far from the view of its `.pane-scroll`, it keeps the height that it had, or at first `estimate`.
pub fn lazy(estimate: i32, draw: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    let frame = NodeRef::<html::Div>::new();
    let kept_height = RwSignal::new(Some(estimate));
    let watcher = StoredValue::new_local(None);
    frame.on_load(move |element| {
        let measured = element.clone();
        let on_change = move |is_near: bool| {
            kept_height.try_set((!is_near).then(|| measured.offset_height()));
        };
        watcher.set_value(Watcher::new(&element, on_change));
    });
    let height = move || {
        kept_height
            .get()
            .map_or("auto".into(), |px| format!("{px}px"))
    };
    let content = when(move || kept_height.read().is_none(), draw);
    view! { <div class="lazy" node_ref=frame style:height=height>{content}</div> }.into_any()
}
