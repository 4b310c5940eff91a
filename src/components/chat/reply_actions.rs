//! What can be done with a finished reply: copy it, send it to a reviewer, or a reviewer's back.

use leptos::prelude::*;
use wasm_bindgen_futures::JsFuture;

use crate::{
    browser::{self, api},
    components::{
        controls::{button, group, nothing},
        icon::icons,
        modal::modal,
        start_review::start_review,
    },
    hooks::Chat,
    state::Tone,
    ws_types::{ItemId, Millis, Rights, calls::SendBack},
};

pub fn reply_actions(chat: Chat, row: ItemId, at: Millis, reply: String) -> AnyView {
    let copy = browser::clipboard().map_or_else(nothing, |it| copy(chat, it, reply.clone()));
    let pass_on = match chat.session.get_untracked() {
        None => nothing(),
        _ if chat.connection.rights() < Rights::Full => nothing(),
        Some(session) if session.parent.is_some() => send_back(chat, row),
        Some(_) => send_to(chat, reply),
    };
    let time =
        view! { <time title=browser::dates::date(at)>{browser::dates::time_or_date(at)}</time> };
    group("row-actions", vec![copy, pass_on, time.into_any()])
}

fn copy(chat: Chat, clipboard: web_sys::Clipboard, reply: String) -> AnyView {
    button("button small quiet copy", icons::COPY, "Copy", move || {
        let written = JsFuture::from(clipboard.write_text(&reply));
        browser::spawn(async move {
            match written.await {
                Ok(_) => chat.connection.notify(Tone::Info, "Copied"),
                Err(_) => chat
                    .connection
                    .notify(Tone::Problem, "The browser did not allow copying."),
            }
        });
    })
}

fn send_to(chat: Chat, reply: String) -> AnyView {
    let open = RwSignal::new(false);
    let offer = button(
        "button small quiet",
        icons::FORWARD,
        "Send to…",
        move || open.set(true),
    );
    let sheet = modal("Send to…", open, move || {
        start_review(chat, Some(reply.clone()), open)
    });
    vec![offer, sheet].into_any()
}

/// The server queues a reply once, however often it is asked to.
fn send_back(chat: Chat, row: ItemId) -> AnyView {
    let connection = chat.connection;
    let send = move || {
        let request = SendBack {
            session_id: chat.session_id(),
            item_id: row.clone(),
        };
        browser::spawn(async move {
            match api::call(&request).await {
                Ok(sent) if sent.already => connection.notify(Tone::Info, "Already sent back"),
                Ok(_) => connection.notify(Tone::Info, "Sent back"),
                Err(why) => connection.notify(Tone::Problem, format!("Not sent back: {why}")),
            }
        });
    };
    button("button small quiet", icons::REPLY, "Send back", send)
}
