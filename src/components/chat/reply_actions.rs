//! What can be done with a finished reply: send it to a reviewer, or a reviewer's back.

use leptos::prelude::*;

use crate::{
    browser::{self, api},
    components::{
        controls::{button, group, nothing},
        icon::icons,
        modal::modal,
        review::start_review,
    },
    hooks::Chat,
    state::Tone,
    ws_types::{ItemId, Rights, calls::SendBack},
};

pub fn reply_actions(chat: Chat, row: ItemId, reply: String) -> AnyView {
    match chat.session.get_untracked() {
        None => nothing(),
        _ if chat.connection.rights() < Rights::Full => nothing(),
        Some(session) if session.parent.is_some() => send_back(chat, row),
        Some(_) => send_to(chat, reply),
    }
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
    vec![group("row-actions", vec![offer]), sheet].into_any()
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
    let offer = button("button small quiet", icons::REPLY, "Send back", send);
    group("row-actions", vec![offer])
}
