//! Notices, and the mark of an answer that is on its way.

use leptos::prelude::*;

use super::{
    controls::{icon_button, keyed, live, nothing},
    icon::icons,
};
use crate::{
    browser::Timer,
    hooks::use_connection,
    state::{Link, Tone},
};

const SHOWN_MS: u32 = 4_000;

pub fn toasts() -> AnyView {
    let connection = use_connection();
    let sending = move || match (
        connection.with_outbox(|view| view.pending_answers().count()),
        connection.link(),
    ) {
        (0, _) => nothing(),
        (_, link) => {
            let words = if link == Link::Online {
                "Sending your answer…"
            } else {
                "Your answer waits for the connection"
            };
            view! { <p class="toast sending"><span class="spinner" />{words}</p> }.into_any()
        }
    };
    let toast = move |id: String| {
        let Some(notice) = connection
            .notices()
            .into_iter()
            .find(|notice| notice.id.to_string() == id)
        else {
            return nothing();
        };
        let dismiss = move || connection.change(|view| view.dismiss_notice(notice.id));
        let stays = notice.tone == Tone::Problem;
        if !stays {
            Timer::after(SHOWN_MS, dismiss).until_cleanup();
        }
        view! { <div class="toast" class:problem=stays><span>{notice.text}</span>{stays.then(|| icon_button(icons::CLOSE, "Dismiss", dismiss))}</div> }.into_any()
    };
    let ids = move || {
        connection
            .notices()
            .iter()
            .map(|notice| notice.id.to_string())
            .collect()
    };
    view! { <div class="toasts" role="status">{live(sending)}{keyed(ids, toast)}</div> }.into_any()
}
