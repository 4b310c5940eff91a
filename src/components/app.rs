//! The whole page: two panes on a desktop, one on a phone.

use leptos::prelude::*;

use super::{
    controls::{keyed, when},
    overlay::prompt_host,
    pairing::pair_from_address,
    parts,
    toasts::toasts,
};
use crate::{
    browser::api,
    hooks::{Connection, Route, clear_closed_drafts, keep_connected, use_install, use_viewport},
    state::{Link, Presence, View},
    ws_types::RequestId,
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
                parts::pairing(action)
            } else {
                shell(token)
            }
        },
    )
}

fn shell(token: String) -> AnyView {
    let connection = Connection::provide();
    let route = Route::provide();
    keep_connected(connection, token);
    use_install(connection, route);
    clear_closed_drafts(connection);
    follow_links_to_closed_prompts(connection, route);
    let is_offline = move || connection.link() == Link::Offline;
    let pane = move |id: String| match id.is_empty() {
        true => vec![parts::welcome(), all_prompts(connection)].into_any(),
        false => parts::chat(id.into(), move || all_prompts(connection)),
    };
    view! {
        {when(is_offline, offline_banner)}
        <div class="shell" class:in-chat=move || route.session.read().is_some()>
            {parts::sidebar()}
            <main>{keyed(move || vec![route.session.get().unwrap_or_default().0], pane)}</main>
        </div>
        {when(move || route.modals.get() == 0, toasts)}
    }
    .into_any()
}

fn offline_banner() -> AnyView {
    let words = "Offline. Only answers and messages are kept, and sent when Beckon is back.";
    view! { <p class="banner" role="status"><span class="spinner" />{words}</p> }.into_any()
}

/// Such a link opens the prompt's record, and puts every other prompt away.
fn follow_links_to_closed_prompts(connection: Connection, route: Route) {
    Effect::new(move || {
        let is_closed = |id: &RequestId| connection.presence(id) == Presence::Closed;
        if let Some(id) = route.wanted.get().filter(is_closed) {
            route.minimised.set(connection.peek(View::open_ids));
            route.wanted.set(None);
            route.record.set(Some(id));
        }
    });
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
    prompt_host(prompts, respond, None)
}
