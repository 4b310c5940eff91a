//! A modal sheet.

use leptos::{html, prelude::*};

use super::{
    controls::{icon_button, when},
    icon::icons,
    toasts::toasts,
};
use crate::hooks::use_route;

/// A modal sheet, whose content is made each time it opens.
pub fn modal(
    title: &'static str,
    open: RwSignal<bool>,
    content: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView {
    when(move || open.get(), move || frame(title, open, content()))
}

fn frame(title: &'static str, open: RwSignal<bool>, content: AnyView) -> AnyView {
    let modals = use_route().modals;
    *modals.write() += 1;
    on_cleanup(move || {
        modals.try_update(|count| *count -= 1);
    });
    let depth = modals.get_untracked();

    let dialog = NodeRef::<html::Dialog>::new();
    dialog.on_load(|dialog| {
        let _ = dialog.show_modal();
    });
    let close = move || {
        if let Some(dialog) = dialog.get_untracked() {
            dialog.close();
        }
    };
    let on_backdrop = move |event: web_sys::MouseEvent| {
        if event.target() == event.current_target() {
            close();
        }
    };
    view! {
        <dialog class="modal" node_ref=dialog aria-label=title on:close=move |_: web_sys::Event| open.set(false) on:mousedown=on_backdrop>
            <header><h2>{title}</h2>{icon_button(icons::CLOSE, "Close", close)}</header>
            {when(move || modals.get() <= depth, toasts)}
            <div class="modal-body">{content}</div>
        </dialog>
    }
    .into_any()
}
