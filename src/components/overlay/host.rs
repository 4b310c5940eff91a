//! Chooses which of a pane's prompts its overlay shows.

use std::sync::Arc;

use leptos::prelude::*;

use super::InteractivePromptOverlay;
use crate::{
    components::{
        controls::{button, keyed, live, nothing},
        icon::icons,
    },
    hooks::{Route, has_draft, use_connection, use_route, use_visible},
    state::Presence,
    ws_types::{Answer, InteractivePrompt, RequestId, SessionId},
};

type Prompts = Memo<Vec<Arc<InteractivePrompt>>>;

/// The one that the user works in, else one with a draft, else the first. One that is out of reach comes by itself
/// only in the chat of its own session.
fn choose(prompts: Prompts, route: Route) -> Option<Arc<InteractivePrompt>> {
    let prompts = prompts.read();
    let minimised = route.minimised.read();
    let candidates = || {
        prompts
            .iter()
            .filter(|it| !minimised.contains(&it.request_id))
    };
    let pinned = route.pinned.read();
    let find = |id: &RequestId| candidates().find(|it| it.request_id == *id);
    let is_open = |it: &InteractivePrompt| route.session.read().as_ref() == Some(&it.session_id);
    let has_work = |it: &&Arc<InteractivePrompt>| it.takes_answers() && has_draft(&it.request_id);
    pinned
        .iter()
        .find_map(find)
        .or_else(|| candidates().find(has_work))
        .or_else(|| candidates().find(|it| !it.out_of_reach || is_open(it)))
        .cloned()
}

/// Differs whenever a prompt's sheet must be made anew.
fn sheet_key(prompt: &InteractivePrompt) -> String {
    let note = prompt.note.as_deref().unwrap_or_default();
    format!("{} {} {note}", prompt.request_id, prompt.omitted.is_some())
}

/// The overlay of a pane, or the pill that brings it back. `own` is the session whose chat the pane is.
pub fn prompt_host(
    prompts: Prompts,
    respond: Callback<(RequestId, Answer)>,
    own: Option<SessionId>,
) -> AnyView {
    let connection = use_connection();
    let route = use_route();
    let visible = use_visible();
    let shown = Memo::new(move |_| {
        // Until the prompt of a link has come, no other may stand where the user expects it.
        let is_awaited = |id: &RequestId| connection.presence(id) == Presence::Awaited;
        if route.wanted.read().as_ref().is_some_and(is_awaited) {
            return None;
        }
        choose(prompts, route)
    });
    let restore = move |id: &RequestId| route.minimised.write().retain(|other| other != id);
    Effect::new(move || {
        let is_here = |id: &RequestId| prompts.read().iter().any(|it| it.request_id == *id);
        if let Some(wanted) = route.wanted.get().filter(is_here) {
            route.wanted.set(None);
            restore(&wanted);
            route.pin(&wanted);
        }
    });
    Effect::new(move || {
        if let Some(overdue) = connection.reminded() {
            restore(&overdue);
        }
    });
    Effect::new(move || {
        let can_be_seen = visible.get() && route.modals.get() == 0;
        if let Some(prompt) = shown.get().filter(|_| can_be_seen) {
            connection.present(&prompt);
        }
    });

    let ids = move || {
        Vec::from_iter(
            prompts
                .read_untracked()
                .iter()
                .map(|it| it.request_id.clone()),
        )
    };
    let on_minimise = Callback::new(move |()| route.minimised.write().extend(ids()));
    let pill_class = if own.is_some() {
        "pill waiting"
    } else {
        "pill waiting floats"
    };
    let pill = move || {
        let count = prompts.read().iter().filter(|it| !it.out_of_reach).count();
        if count == 0 || shown.read().is_some() {
            return nothing();
        }
        let label = format!("{count} waiting for you");
        button(pill_class, icons::UP, &label, move || {
            ids().iter().for_each(restore)
        })
    };
    let overlay = move |_| {
        let Some(prompt) = shown.get() else {
            return nothing();
        };
        let id = StoredValue::new(prompt.request_id.clone());
        let on_respond = Callback::new(move |answer| {
            let id = id.get_value();
            route.unpin(&id);
            respond.run((id, answer));
        });
        let on_engage = Callback::new(move |()| route.pin(&id.read_value()));
        let is_foreign = own.as_ref().is_some_and(|own| *own != prompt.session_id);
        view! { <InteractivePromptOverlay prompt on_respond on_minimise on_engage is_foreign /> }
            .into_any()
    };
    let key = move || Vec::from_iter(shown.read().as_deref().map(sheet_key));
    vec![live(pill), keyed(key, overlay)].into_any()
}
