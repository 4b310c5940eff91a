//! What is around a chat: the list, the sheets that open from anywhere, and the pane while no chat is open.

use leptos::prelude::*;
use wasm_bindgen::JsCast;

use super::{
    controls::{button, empty, if_full},
    icon::icons,
    inbox::inbox,
    modal::modal,
    parts,
    session_list::session_list,
};
use crate::{
    browser::{self, push},
    hooks::{Route, use_route},
};

pub fn sidebar() -> AnyView {
    let route = use_route();
    open_inbox_by_key(route);
    browser::spawn(push::renew());
    let is_record_open = RwSignal::new(false);
    Effect::new(move || is_record_open.set(route.record.read().is_some()));
    let is_starting = route.is_starting;
    vec![
        session_list(is_starting),
        modal("New session", is_starting, move || {
            parts::new_session(is_starting)
        }),
        modal("Inbox", route.is_inbox_open, inbox),
        modal("Decision", is_record_open, parts::record),
    ]
    .into_any()
}

fn open_inbox_by_key(route: Route) {
    browser::listen(&window(), "keydown", move |event| {
        let event: web_sys::KeyboardEvent = event.unchecked_into();
        let is_alt_i = event.alt_key() && !event.ctrl_key() && event.code() == "KeyI";
        if is_alt_i && route.modals.get_untracked() == 0 {
            event.prevent_default();
            route.is_inbox_open.set(true);
        }
    });
}

pub fn welcome() -> AnyView {
    let is_starting = use_route().is_starting;
    let start = if_full(move || {
        button(
            "button primary",
            icons::PLUS,
            "Start a session",
            move || is_starting.set(true),
        )
    });
    let title = "When an agent asks, it shows up here";
    empty(
        icons::LOGO,
        title,
        "Pick a session to follow it, or start one.",
        start,
    )
}
