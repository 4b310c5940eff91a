//! A chat's title, and its menu.

use leptos::prelude::*;

use crate::{
    components::{
        code::verbatim,
        controls::{
            button, field, form, group, icon_button, if_full, keyed, live, nothing, segments,
            session_badges, status, text, when,
        },
        icon::icons,
        inbox::inbox_button,
        modal::modal,
        parts,
        review::start_review,
    },
    hooks::{Action, Chat, use_route},
    state::text::{agent_label, session_title, workplace},
    ws_types::{
        Capability, Status,
        calls::{EndSession, RenameSession},
        terminal::TerminalKind,
    },
};

pub fn header(chat: Chat) -> AnyView {
    let (route, menu, reviewing) = (use_route(), RwSignal::new(false), RwSignal::new(false));
    let is_watching = RwSignal::new(false);
    let has_terminal = move || {
        let session = chat.session.get();
        session.is_some_and(|it| it.can(Capability::Terminal) && it.status != Status::Ended)
    };
    let watch = move || icon_button(icons::TERMINAL, "Terminal", move || is_watching.set(true));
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
            {if_full(move || when(has_terminal, watch))}
            <span class="phone-only">{inbox_button()}</span>
            {if_full(move || icon_button(icons::MORE, "Session menu", move || menu.set(true)))}
        </header>
        {modal("Terminal", is_watching, move || terminals(chat))}
        {modal("Session", menu, move || session_menu(chat, menu, reviewing))}
        {modal("Send the changes to…", reviewing, move || start_review(chat, None, reviewing))}
    }
    .into_any()
}

/// The agent's terminal, or a shell in its folder.
fn terminals(chat: Chat) -> AnyView {
    let chosen = RwSignal::new("agent".to_owned());
    let choices = vec![
        ("agent".into(), "Agent".into()),
        ("shell".into(), "Shell".into()),
    ];
    let terminal = move |name: String| {
        let kind = if name == "shell" {
            TerminalKind::Shell
        } else {
            TerminalKind::Agent
        };
        parts::terminal(chat.session_id(), kind, nothing)
    };
    let shown = keyed(move || vec![chosen.get()], terminal);
    group("terminals", vec![segments("Show", choices, chosen), shown])
}

fn session_menu(chat: Chat, open: RwSignal<bool>, reviewing: RwSignal<bool>) -> AnyView {
    let Some(session) = chat.session.get_untracked() else {
        return nothing();
    };
    let (action, title) = (Action::default(), RwSignal::new(session.title.clone()));
    let rename = move || {
        action.run(
            RenameSession {
                session_id: chat.session_id(),
                title: title.get(),
            },
            move |()| open.set(false),
        )
    };
    let review = move || {
        open.set(false);
        reviewing.set(true);
    };
    let mut items = vec![
        group(
            "inline-form",
            vec![form(
                action,
                "Rename",
                vec![field("Title", "", title)],
                rename,
            )],
        ),
        button("button", icons::REVIEW, "Send the changes to…", review),
    ];
    if session.status != Status::Ended {
        if session.can(Capability::Terminal) {
            items.push(group(
                "labelled",
                vec![
                    text("", "In a terminal"),
                    group(
                        "card",
                        vec![verbatim(&format!("beckon attach {}", session.session_id))],
                    ),
                ],
            ));
        }
        let end = move || {
            action.run(
                EndSession {
                    session_id: chat.session_id(),
                },
                move |()| open.set(false),
            )
        };
        items.push(button("button danger", icons::STOP, "End session", end));
    }
    group("stack", items)
}
