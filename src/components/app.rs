//! The whole page: two panes on a desktop, one on a phone.

use leptos::prelude::*;

use super::{
    controls::{button, empty, keyed, live, modal, nothing},
    icon::icons,
    overlay::prompt_host,
    pairing::{pair_from_address, pairing},
    parts,
    session_list::session_list,
    toasts::toasts,
};
use crate::{
    browser::api,
    hooks::{Connection, Route, keep_connected, use_install, use_viewport},
    state::Link,
};

#[component]
pub fn App() -> impl IntoView {
    api::follow_other_tabs();
    use_viewport();
    let action = pair_from_address();
    keyed(
        || vec![api::token().unwrap_or_default()],
        move |token| {
            if token.is_empty() {
                pairing(action)
            } else {
                shell(token)
            }
        },
    )
}

fn shell(token: String) -> AnyView {
    let (connection, route, starting) = (
        Connection::provide(),
        Route::provide(),
        RwSignal::new(false),
    );
    keep_connected(connection, token);
    use_install(connection, route);
    let offline = move || {
        match connection.link() {
        Link::Offline => view! { <p class="banner" role="status"><span class="spinner" />"Offline. What you do is sent when Beckon is back."</p> }.into_any(),
        _ => nothing(),
    }
    };
    let pane = move |id: String| match id.is_empty() {
        true => home(connection, starting),
        false => parts::chat(id.into(), move || all_prompts(connection)),
    };
    view! {
        {live(offline)}
        <div class="shell" class:in-chat=move || route.session.read().is_some()>
            {session_list(starting)}
            <main>{keyed(move || vec![route.session.get().unwrap_or_default().0], pane)}</main>
        </div>
        {modal("New session", starting, move || parts::new_session(starting))}
        {toasts()}
    }
    .into_any()
}

fn home(connection: Connection, starting: RwSignal<bool>) -> AnyView {
    let start = button(
        "button primary",
        icons::PLUS,
        "Start a session",
        move || starting.set(true),
    );
    let title = "When an agent asks, it shows up here";
    let welcome = empty(
        icons::LOGO,
        title,
        "Pick a session to follow it, or start one.",
        start,
    );
    vec![welcome, all_prompts(connection)].into_any()
}

/// The overlay for every session's prompts, where no chat is open.
fn all_prompts(connection: Connection) -> AnyView {
    let prompts = Memo::new(move |_| {
        let mut prompts = connection.inbox();
        prompts.retain(|it| {
            it.content
                .screen
                .as_ref()
                .is_none_or(|screen| !screen.quiet)
        });
        prompts
    });
    let respond =
        Callback::new(move |(request, answer)| connection.respond_prompt(request, answer));
    prompt_host(prompts, respond, true)
}
