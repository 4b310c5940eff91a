//! The sessions, grouped by project.

use std::sync::Arc;

use leptos::prelude::*;

use super::{
    controls::{
        button, empty, group, icon_button, if_full, keyed, live, loading, nothing, session_badges,
        status, text,
    },
    icon::{icon, icons},
    inbox::inbox_button,
    modal::modal,
    parts,
    resume::interrupted_banner,
};
use crate::{
    browser,
    hooks::{Route, use_connection, use_route},
    state::text::{agent_label, folder_name, session_title},
    ws_types::{Session, SessionId, Status},
};

/// Each folder's path, then its sessions' ids. Running sessions and the newest come first.
fn outline(mut sessions: Vec<Arc<Session>>, query: &str) -> Vec<String> {
    let query = browser::lowercase(query);
    sessions.retain(|it| {
        [&it.title, &it.cwd, &it.last_message, &it.agent_label]
            .iter()
            .any(|text| browser::lowercase(text).contains(&query))
    });
    let (ended, running): (Vec<_>, Vec<_>) = sessions
        .iter()
        .rev()
        .partition(|session| session.status == Status::Ended);
    let (ordered, mut keys) = ([running, ended].concat(), Vec::new());
    for first in &ordered {
        if !keys.contains(&first.cwd) {
            keys.push(first.cwd.clone());
            keys.extend(
                ordered
                    .iter()
                    .filter(|it| it.cwd == first.cwd)
                    .map(|it| it.session_id.to_string()),
            );
        }
    }
    keys
}

pub fn session_list(starting: RwSignal<bool>) -> AnyView {
    let (connection, query, configuring) = (
        use_connection(),
        RwSignal::new(String::new()),
        RwSignal::new(false),
    );
    let is_looking_back = RwSignal::new(false);
    let keys = Memo::new(move |_| {
        connection
            .sessions()
            .map(|sessions| outline(sessions, &query.read()))
    });
    let placeholder = move || match keys.read().as_ref().map(Vec::is_empty) {
        None => loading(),
        Some(true) if query.read().is_empty() => empty(
            icons::TERMINAL,
            "No sessions yet",
            "Start one here, or type “beckon claude” in a project.",
            nothing(),
        ),
        Some(true) => empty(
            icons::SEARCH,
            "No session matches",
            "Past conversations are under New session.",
            nothing(),
        ),
        Some(false) => nothing(),
    };
    let draw = |key: String| {
        match key.starts_with('/') {
        true => view! { <h2 class="project" title=key.clone()>{icon(icons::FOLDER)}{text("truncate", folder_name(&key))}</h2> }.into_any(),
        false => session_row(key.into()),
    }
    };
    view! {
        <nav class="sidebar" aria-label="Sessions">
            <header class="bar">
                <span class="logo">{icon(icons::LOGO)}</span>
                <h1>"Beckon"</h1>
                {inbox_button()}
                {icon_button(icons::CLOCK, "History", move || is_looking_back.set(true))}
                {icon_button(icons::SETTINGS, "Settings", move || configuring.set(true))}
            </header>
            <div class="sidebar-tools">
                {if_full(move || button("button primary", icons::PLUS, "New session", move || starting.set(true)))}
                <input class="field" type="search" placeholder="Search" aria-label="Search sessions" on:input=move |event| query.set(event_target_value(&event)) />
            </div>
            {if_full(interrupted_banner)}
            <div class="sessions">{keyed(move || keys.get().unwrap_or_default(), draw)}{live(placeholder)}</div>
        </nav>
        {modal("History", is_looking_back, parts::history)}
        {modal("Settings", configuring, parts::settings)}
    }
    .into_any()
}

fn session_row(id: SessionId) -> AnyView {
    let (connection, route, address, id) = (
        use_connection(),
        use_route(),
        Route::address(Some(&id)),
        StoredValue::new(id),
    );
    let session = Memo::new(move |_| connection.session(&id.read_value()));
    let open = move |event: web_sys::MouseEvent| {
        if !(event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            route.go(Some(&id.get_value()));
        }
    };
    let content = move || {
        let Some(session) = session.get() else {
            return nothing();
        };
        let latest = match &session.trouble {
            Some(trouble) => &trouble.cause,
            None if session.last_message.is_empty() => "No messages yet",
            None => &session.last_message,
        };
        let about = text(
            "truncate muted",
            [agent_label(&session), latest].join(" · "),
        );
        let heading = group(
            "line",
            vec![
                text("truncate strong", session_title(&session)),
                status(&session),
            ],
        );
        vec![
            heading,
            group("line", vec![about, session_badges(&session)]),
        ]
        .into_any()
    };
    let current =
        move || (route.session.read().as_ref() == Some(&id.read_value())).then_some("page");
    view! { <a class="item" href=address aria-current=current on:click=open>{live(content)}</a> }
        .into_any()
}
