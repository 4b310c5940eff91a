//! A sheet that rises from the bottom of the pane that it is in.

use leptos::{html, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, KeyboardEvent};

use crate::browser::{self, Listener};

/// It is not modal, since another pane may have a sheet too. It takes the focus unless the user is typing.
#[component]
pub fn BottomSheet(
    /// Its accessible name.
    label: String,
    /// Called on Escape.
    on_dismiss: Callback<()>,
    /// Called when the user types, scrolls or touches in it.
    #[prop(optional)]
    on_engage: Option<Callback<()>>,
    /// More classes for its element.
    #[prop(optional, into)]
    class: Signal<String>,
    children: Children,
) -> impl IntoView {
    let sheet = NodeRef::<html::Div>::new();
    let before = StoredValue::new_local(document().active_element());
    let listeners = StoredValue::new_local(Vec::new());
    sheet.on_load(move |sheet| {
        if let Some(on_engage) = on_engage {
            let engage = |name| {
                Listener::new(
                    &sheet,
                    name,
                    Box::new(move |_| {
                        on_engage.try_run(());
                    }),
                )
            };
            listeners.set_value(Vec::from(
                ["input", "keydown", "pointerdown", "wheel"].map(engage),
            ));
        }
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
        // A terminal in it has taken the key.
        _ if event.default_prevented() => {}
        "Escape" if !browser::is_composing(&event) => on_dismiss.run(()),
        "Enter" if event.repeat() => event.prevent_default(),
        _ => {}
    };
    view! {
        <div class=move || format!("sheet {}", class.read()) role="dialog" aria-label=label tabindex="-1" node_ref=sheet on:keydown=on_key>{children()}</div>
    }
}
