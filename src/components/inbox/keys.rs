//! The inbox's keys. The row that has the focus is the one that they act on.

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, KeyboardEvent};

use super::Inbox;
use crate::{
    browser,
    components::{controls::button, modal::modal},
    hooks::use_route,
    ws_types::{Effect, RequestId},
};

const KEYS: [(&str, &str); 8] = [
    ("Alt+I", "Open the inbox"),
    ("J or ↓", "Next prompt"),
    ("K or ↑", "Previous prompt"),
    ("Enter", "Open it"),
    ("A", "Allow it, or all that are selected"),
    ("D", "Deny it, or all that are selected"),
    ("X", "Select it"),
    ("?", "Show these keys"),
];

fn focused() -> Option<RequestId> {
    let row = document().active_element()?.closest(".inbox-row").ok()??;
    row.get_attribute("data-request").map(RequestId)
}

/// Moves the focus to a row, or to the last if there are fewer. Gives the place that it got to.
fn focus(place: usize) -> Option<usize> {
    let rows = document().query_selector_all(".inbox-row > .item").ok()?;
    let place = place.min(rows.length().checked_sub(1)? as usize);
    rows.get(place as u32)?
        .unchecked_into::<HtmlElement>()
        .focus()
        .ok()?;
    Some(place)
}

/// Listens for the keys, and gives the button and the sheet that list them.
pub(super) fn keys(inbox: Inbox) -> AnyView {
    let modals = use_route().modals;
    let is_listing = RwSignal::new(false);
    let cursor = StoredValue::new(0);
    let move_to = move |place| {
        if let Some(place) = focus(place) {
            cursor.try_set_value(place);
        }
    };
    // The focus goes on to the row that takes an answered one's place.
    leptos::prelude::Effect::new(move || {
        inbox.prompts.track();
        if !browser::is_touch() && modals.get() == 1 {
            request_animation_frame(move || {
                if let Some(place) = cursor.try_get_value().filter(|_| focused().is_none()) {
                    move_to(place);
                }
            });
        }
    });
    let on_key = move |event: &KeyboardEvent| {
        let prompts = inbox.prompts.get();
        let id = focused();
        let place = prompts
            .iter()
            .position(|it| Some(&it.request_id) == id.as_ref());
        let respond = |effect| {
            let mut chosen = inbox.selection();
            if chosen.is_empty() {
                chosen.extend(place.map(|place| prompts[place].clone()));
            }
            if inbox.arming.accepts() && !event.repeat() {
                cursor.set_value(place.unwrap_or(0));
                inbox.respond(&chosen, effect);
            }
        };
        match event.key().to_ascii_lowercase().as_str() {
            "j" | "arrowdown" => move_to(place.map_or(0, |place| place + 1)),
            "k" | "arrowup" => move_to(place.unwrap_or(0).saturating_sub(1)),
            "a" => respond(Effect::Allow),
            "d" => respond(Effect::Deny),
            "x" => {
                let prompt = place.map(|place| &prompts[place]);
                if let Some(prompt) = prompt.filter(|it| inbox.answer(it, Effect::Deny).is_some()) {
                    inbox.toggle(&prompt.request_id);
                }
            }
            "?" => is_listing.set(true),
            _ => return,
        }
        event.prevent_default();
    };
    browser::listen(&document(), "keydown", move |event| {
        let event: KeyboardEvent = event.unchecked_into();
        let is_plain = !(event.ctrl_key() || event.meta_key() || event.alt_key());
        if is_plain && !is_listing.get_untracked() {
            untrack(|| on_key(&event));
        }
    });
    let list = || {
        let key = |(key, meaning)| view! { <dt><kbd>{key}</kbd></dt><dd>{meaning}</dd> };
        view! { <dl class="key-list">{KEYS.map(key).into_iter().collect_view()}</dl> }.into_any()
    };
    let show = button("button small quiet show-keys", "", "Keys (?)", move || {
        is_listing.set(true)
    });
    vec![show, modal("Keys", is_listing, list)].into_any()
}
