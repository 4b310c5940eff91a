//! A sheet that rises from the bottom of the pane that it is in.

use leptos::{html, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, KeyboardEvent};

use crate::browser;

/// It is not modal, since another pane may have a sheet too. It takes the focus unless the user is typing.
#[component]
pub fn BottomSheet(
    /// Its accessible name.
    label: String,
    /// Called on Escape.
    on_dismiss: Callback<()>,
    children: Children,
) -> impl IntoView {
    let sheet = NodeRef::<html::Div>::new();
    let before = StoredValue::new_local(document().active_element());
    sheet.on_load(move |sheet| {
        let typed = before
            .read_value()
            .as_ref()
            .and_then(|focused| browser::property(focused, "value").as_string());
        if typed.is_none_or(|text| text.is_empty()) {
            let _ = sheet.focus();
        }
    });
    on_cleanup(move || {
        let inside = sheet
            .try_get_untracked()
            .flatten()
            .is_some_and(|sheet| sheet.contains(document().active_element().as_deref()));
        if let Some(before) = before
            .try_get_value()
            .flatten()
            .filter(|_| inside && !browser::is_touch())
        {
            let _ = before.unchecked_into::<HtmlElement>().focus();
        }
    });
    let on_key = move |event: KeyboardEvent| match event.key().as_str() {
        "Escape" if !browser::is_composing(&event) => on_dismiss.run(()),
        "Enter" if event.repeat() => event.prevent_default(),
        _ => {}
    };
    view! {
        <div class="sheet" role="dialog" aria-label=label tabindex="-1" node_ref=sheet on:keydown=on_key>{children()}</div>
    }
}
