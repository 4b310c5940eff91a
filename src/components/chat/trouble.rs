//! What holds a session up, and what to do about it.

use leptos::prelude::*;

use crate::{
    components::{
        controls::{group, live, nothing, text, with_code},
        icon::{icon, icons},
    },
    hooks::Chat,
    ws_types::Trouble,
};

pub fn trouble(chat: Chat) -> AnyView {
    let trouble = Memo::new(move |_| chat.session.read().as_ref()?.trouble.clone());
    let callout = move || {
        let Some(Trouble { cause, fix }) = trouble.get() else {
            return nothing();
        };
        let words = group(
            "stack tight",
            vec![text("strong", cause), with_code("", &fix)],
        );
        group("callout", vec![icon(icons::ALERT), words])
    };
    view! { <div class="trouble" role="status">{live(callout)}</div> }.into_any()
}
