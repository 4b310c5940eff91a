//! Chooses which of a pane's prompts its overlay shows.

use std::sync::Arc;

use leptos::prelude::*;

use super::InteractivePromptOverlay;
use crate::{
    components::{
        controls::{button, keyed, live, nothing},
        icon::icons,
    },
    hooks::{Connection, use_connection, use_route, use_visible},
    state::text::{agent_label, folder_name},
    ws_types::{Answer, InteractivePrompt, RequestId},
};

pub fn origin(connection: Connection, prompt: &InteractivePrompt) -> String {
    connection
        .session(&prompt.session_id)
        .map(|it| [agent_label(&it), folder_name(&it.cwd)].join(" · "))
        .unwrap_or_default()
}

/// The first of `prompts`, unless the user has picked another. `floats` places the pill of a
/// minimised overlay over the pane, and not in its flow.
pub fn prompt_host(
    prompts: Memo<Vec<Arc<InteractivePrompt>>>,
    respond: Callback<(RequestId, Answer)>,
    floats: bool,
) -> AnyView {
    let (connection, route, visible) = (use_connection(), use_route(), use_visible());
    let (picked, minimised) = (
        RwSignal::new(None::<RequestId>),
        RwSignal::new(Vec::<RequestId>::new()),
    );
    let shown = Memo::new(move |_| {
        let (prompts, minimised) = (prompts.read(), minimised.read());
        let find = |id: Option<&RequestId>| {
            prompts.iter().find(|it| {
                id.is_none_or(|id| *id == it.request_id) && !minimised.contains(&it.request_id)
            })
        };
        picked
            .read()
            .as_ref()
            .and_then(|id| find(Some(id)))
            .or_else(|| find(None))
            .cloned()
    });
    Effect::new(move || {
        if let Some(wanted) = route
            .wanted
            .get()
            .filter(|id| prompts.read().iter().any(|prompt| prompt.request_id == *id))
        {
            route.wanted.set(None);
            minimised.write().retain(|id| *id != wanted);
            picked.set(Some(wanted));
        }
    });
    Effect::new(move || {
        _ = connection
            .reminded()
            .map(|overdue| minimised.write().retain(|id| *id != overdue))
    });
    Effect::new(move || {
        _ = shown
            .get()
            .filter(|_| visible.get())
            .map(|prompt| connection.present(&prompt))
    });

    let minimise = Callback::new(move |()| {
        minimised.set(
            prompts
                .read_untracked()
                .iter()
                .map(|it| it.request_id.clone())
                .collect(),
        )
    });
    let overlay = move |_| {
        let Some(prompt) = shown.get() else {
            return nothing();
        };
        let (id, asking) = (prompt.request_id.clone(), prompt.clone());
        let on_respond = Callback::new(move |answer| respond.run((id.clone(), answer)));
        view! { <InteractivePromptOverlay prompt on_respond origin=Signal::derive(move || origin(connection, &asking)) on_minimise=minimise /> }.into_any()
    };
    let pill = move || match (shown.read().is_some(), prompts.read().len()) {
        (true, _) | (_, 0) => nothing(),
        (_, count) => {
            let class = if floats {
                "pill waiting floats"
            } else {
                "pill waiting"
            };
            button(
                class,
                icons::UP,
                &format!("{count} waiting for you"),
                move || minimised.set(Vec::new()),
            )
        }
    };
    let key = move || {
        shown.get().map(|it| {
            [
                it.request_id.as_str(),
                it.note.as_deref().unwrap_or_default(),
                if it.omitted.is_some() { " cut" } else { "" },
            ]
            .concat()
        })
    };
    vec![live(pill), keyed(move || Vec::from_iter(key()), overlay)].into_any()
}
