//! What stands in place of the composer once a session has ended.

use leptos::prelude::*;

use crate::{
    components::{
        controls::{button, group, nothing, text},
        icon::{icon, icons},
        resume::refusal,
    },
    hooks::{CallState, Chat},
    ws_types::calls::ResumeSession,
};

pub fn ended(chat: Chat) -> AnyView {
    let Some(session) = chat.session.get_untracked() else {
        return nothing();
    };
    let action = CallState::default();
    let resume = move |force| {
        let request = ResumeSession {
            session_id: chat.session_id(),
            force,
            size: None,
        };
        action.run(request, drop);
    };
    let words = if session.interrupted {
        "This session was interrupted."
    } else {
        "This session has ended."
    };
    let mut parts = vec![text("muted", words)];
    if session.can_resume() {
        parts.push(button("button", icons::FORWARD, "Resume", move || {
            resume(false)
        }));
    }
    if let Some(exit) = session
        .exit
        .as_ref()
        .filter(|exit| !exit.survivors.is_empty())
    {
        let survivors = text("", format!("Still running: {}", exit.survivors.join(", ")));
        parts.push(group("callout", vec![icon(icons::ALERT), survivors]));
    }
    parts.push(refusal(action, move || resume(true)));
    group("ended", parts)
}
