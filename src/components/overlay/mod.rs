//! The one overlay, for every kind of prompt from every agent.

pub mod advice;
mod answers;
pub mod body;
mod head;
mod host;
mod questions;
mod scroller;

use std::sync::Arc;

use leptos::prelude::*;

use self::{answers::Answering, head::Head, scroller::scroller};
use super::{
    BottomSheet,
    controls::{group, problem, text},
    icon::{icon, icons},
    parts,
};
use crate::{
    browser,
    hooks::{Connection, use_arming, use_draft, use_retry},
    state::{
        View,
        text::{size, subject, why_unanswerable},
    },
    ws_types::{Answer, InteractivePrompt, Rights, terminal::TerminalKind},
};

pub use head::badge;
pub use host::prompt_host;

/// How much of the pane a sheet takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Room {
    /// As much as it needs, below the chat's title. On a phone it fills the screen once that is too little.
    Fitted,
    Full,
    /// The user has made it small again.
    Shrunk,
}

/// Make a new one for each prompt: what it asks never changes, so nothing typed or aimed at one reaches the next.
#[component]
pub fn InteractivePromptOverlay(
    prompt: Arc<InteractivePrompt>,
    on_respond: Callback<Answer>,
    /// Who asks, where no connection knows the session.
    #[prop(optional, into)]
    origin: Signal<String>,
    #[prop(optional)] on_minimise: Option<Callback<()>>,
    /// Called when the user types, scrolls or touches in it.
    #[prop(optional)]
    on_engage: Option<Callback<()>>,
    /// It is shown in another session's chat.
    #[prop(optional)]
    is_foreign: bool,
) -> impl IntoView {
    let is_screen = prompt.content.screen.is_some();
    let room = RwSignal::new(if is_screen { Room::Full } else { Room::Fitted });
    let head = Head {
        origin,
        is_foreign,
        room,
        on_minimise,
    };
    let head = head.draw(&prompt);
    let rest = if !prompt.takes_answers() {
        unanswerable(&prompt)
    } else if is_screen {
        screen(&prompt)
    } else {
        ask(&prompt, room, on_respond)
    };
    let class = Signal::derive(move || {
        let full = if room.get() == Room::Full { "full" } else { "" };
        let foreign = if is_foreign { "foreign" } else { "" };
        format!("{full} {foreign}")
    });
    let label = prompt.content.title.clone();
    let ignore = || Callback::new(|()| ());
    let on_dismiss = on_minimise.unwrap_or_else(ignore);
    let on_engage = on_engage.unwrap_or_else(ignore);
    view! { <BottomSheet label on_dismiss on_engage class>{head}{rest}</BottomSheet> }
}

/// The login's rights, where there is a connection. They change only with the login.
fn rights() -> Option<Rights> {
    use_context::<Connection>().map(|it| it.peek(View::rights))
}

/// A dialog that Beckon does not know opens in the live terminal. Its text stands in until that has loaded.
fn screen(prompt: &InteractivePrompt) -> AnyView {
    let mirror = prompt.content.screen.clone().unwrap_or_default();
    let still = move || body::screen(&mirror.text);
    match rights() {
        Some(Rights::Full) => {
            parts::terminal(prompt.session_id.clone(), TerminalKind::Agent, still)
        }
        _ => still(),
    }
}

/// An answer is on its way to the agent, or its machine is away, so none is offered.
fn unanswerable(prompt: &InteractivePrompt) -> AnyView {
    let note = text("", prompt.note.clone().unwrap_or_default());
    let words = group(
        "stack tight",
        vec![text("strong", why_unanswerable(prompt)), note],
    );
    let body = vec![
        group("callout", vec![icon(icons::CLOCK), words]),
        text("mono", subject(&prompt.content)),
    ];
    scroller(vec![group("stack tight unconfirmed", body)], || ())
}

fn ask(
    prompt: &Arc<InteractivePrompt>,
    room: RwSignal<Room>,
    on_respond: Callback<Answer>,
) -> AnyView {
    let answering = Answering {
        prompt: StoredValue::new(prompt.clone()),
        draft: use_draft(&prompt.request_id),
        arming: use_arming(move || room.track()),
        unclear: RwSignal::new(None),
        on_respond,
    };
    let connection = use_context::<Connection>();
    let session =
        connection.and_then(|it| it.peek(|view| view.session(&prompt.session_id).cloned()));

    let mut parts = Vec::new();
    if let Some(note) = &prompt.note {
        parts.push(problem(format!("The last answer was not taken: {note}")));
    }
    parts.extend(body::body(
        prompt,
        session.as_ref().map_or("", |it| &it.cwd),
    ));
    if let Some(bytes) = prompt.omitted {
        let words = format!(
            "Loading all {} of it. Until then it can only be denied.",
            size(bytes)
        );
        parts.push(
            view! { <p class="callout" role="status"><span class="spinner" />{words}</p> }
                .into_any(),
        );
        if let Some(connection) = connection {
            let id = prompt.request_id.clone();
            use_retry(move || connection.fetch_prompt(&id));
        }
    }
    parts.push(questions::questions(answering));
    parts.push(answering.choices());
    if rights() == Some(Rights::Full) && prompt.omitted.is_none() {
        parts.push(parts::advice(prompt.clone()));
    }
    let bar = match rights() {
        Some(Rights::View) => text("sheet-actions muted", "This login may only view."),
        _ => answering.bar(),
    };
    let on_overflow = move || {
        if room.get_untracked() == Room::Fitted && browser::is_narrow() {
            room.set(Room::Full);
        }
    };
    vec![scroller(parts, on_overflow), bar].into_any()
}
