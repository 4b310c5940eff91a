//! Every open prompt of every session, oldest first.

use leptos::prelude::*;

use super::{
    controls::{empty, group, live, modal, nothing, text},
    icon::{icon, icons},
    overlay::{badge, origin},
};
use crate::{
    hooks::{use_connection, use_route},
    state::text::subject,
};

pub fn inbox_button() -> AnyView {
    let (connection, open) = (use_connection(), RwSignal::new(false));
    let count = Memo::new(move |_| connection.inbox().len());
    view! {
        <button class="icon-button inbox-button" title="Inbox" aria-label=move || format!("Inbox, {} waiting", count.get()) on:click=move |_| open.set(true)>
            {icon(icons::INBOX)}
            {live(move || if count.get() > 0 { text("count", count.get().to_string()) } else { nothing() })}
        </button>
        {modal("Inbox", open, move || inbox(open))}
    }
    .into_any()
}

fn inbox(open: RwSignal<bool>) -> AnyView {
    let (connection, route) = (use_connection(), use_route());
    live(move || {
        let row = |prompt: std::sync::Arc<crate::ws_types::InteractivePrompt>| {
            let content = vec![
                group(
                    "line",
                    vec![
                        badge(prompt.content.prompt_type),
                        text("truncate muted", origin(connection, &prompt)),
                    ],
                ),
                text("truncate", subject(&prompt.content)),
            ];
            let show = move |_| {
                if prompt.content.screen.is_some() {
                    route.go(Some(&prompt.session_id));
                }
                route.wanted.set(Some(prompt.request_id.clone()));
                open.set(false);
            };
            view! { <button class="item" on:click=show>{content}</button> }.into_any()
        };
        match connection.inbox() {
            prompts if prompts.is_empty() => empty(
                icons::CHECK,
                "Nothing is waiting",
                "Every session's prompts gather here.",
                nothing(),
            ),
            prompts => group("list", prompts.into_iter().map(row).collect()),
        }
    })
}
