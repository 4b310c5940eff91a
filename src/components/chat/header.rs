//! A chat's title, and the ways to its pane and its menu.

use leptos::prelude::*;

use super::menu::menu;
use crate::{
    components::{
        controls::{
            group, icon_button, if_full, line_counts, live, nothing, session_badges, status, text,
            when,
        },
        icon::icons,
        inbox::inbox_button,
    },
    hooks::{Chat, SidePane, use_route},
    state::{
        changes::totals_label,
        text::{agent_label, session_title, workplace},
    },
    ws_types::{Capability, Status, changes::ChangeScope},
};

pub fn header(chat: Chat) -> AnyView {
    let route = use_route();
    let has_terminal = move || {
        let session = chat.session.get();
        session.is_some_and(|it| it.can(Capability::Terminal) && it.status != Status::Ended)
    };
    let watch = move || {
        let open = icon_button(icons::TERMINAL, "Terminal", move || {
            chat.pane.set(Some(SidePane::Terminal))
        });
        group("desktop-only", vec![open])
    };
    let title = move || {
        let Some(session) = chat.session.get() else {
            return nothing();
        };
        let about = text(
            "truncate muted",
            [agent_label(&session), &workplace(&session)].join(" · "),
        );
        let facts = group(
            "line",
            vec![about, session_badges(&session), status(&session)],
        );
        view! { <h2 class="truncate">{session_title(&session).to_owned()}</h2>{facts} }.into_any()
    };
    view! {
        <header class="bar">
            <span class="phone-only">{icon_button(icons::BACK, "All sessions", move || route.go(None))}</span>
            <div class="title">{live(title)}</div>
            {if_full(move || changes_button(chat))}
            {if_full(move || when(has_terminal, watch))}
            <span class="phone-only">{inbox_button()}</span>
            {if_full(move || menu(chat))}
        </header>
    }
    .into_any()
}

/// It shows the session's total, once there is one.
fn changes_button(chat: Chat) -> AnyView {
    let totals = Memo::new(move |_| chat.session.get().map(|it| it.changes));
    let open = move || chat.pane.set(Some(SidePane::Changes(ChangeScope::Session)));
    live(move || match totals.get() {
        None => nothing(),
        Some(totals) if totals.files == 0 => icon_button(icons::CHANGES, "Changes", open),
        Some(totals) => view! {
            <button class="icon-button totals" title=totals_label(totals) on:click=move |_| open()>
                <span class="sr-only">"Changes "</span>
                {line_counts(totals.added, totals.removed)}
            </button>
        }
        .into_any(),
    })
}
