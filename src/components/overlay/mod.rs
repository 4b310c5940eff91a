//! The one overlay, for every kind of prompt from every agent.

mod answers;
mod body;
mod host;
mod keypad;
mod questions;

use std::sync::Arc;

use leptos::prelude::*;

use super::{
    BottomSheet,
    controls::{group, icon_button, live, nothing, problem, text},
    icon::{icon, icons},
};
use crate::{
    hooks::{Connection, use_arming, use_clock, use_retry},
    state::text::{countdown, prompt_label, size},
    ws_types::{Answer, InteractivePrompt, PromptType},
};

pub use host::{origin, prompt_host};

pub fn badge(kind: PromptType) -> AnyView {
    let class = match kind {
        PromptType::Permission => "badge orange",
        PromptType::Question => "badge blue",
        PromptType::Plan => "badge purple",
        PromptType::LoopDetected => "badge yellow",
        PromptType::Screen | PromptType::Unknown => "badge",
    };
    text(class, prompt_label(kind))
}

/// Make a new one for each prompt: what it asks never changes, so nothing typed or aimed at one reaches the next.
#[component]
pub fn InteractivePromptOverlay(
    prompt: Arc<InteractivePrompt>,
    on_respond: Callback<Answer>,
    /// Which agent asks, and in which folder.
    #[prop(optional, into)]
    origin: Signal<String>,
    #[prop(optional)] on_minimise: Option<Callback<()>>,
) -> impl IntoView {
    let (label, minimise) = (
        prompt.content.title.clone(),
        on_minimise.unwrap_or_else(|| Callback::new(|()| ())),
    );
    let head = view! {
        <header>
            <div class="line">{badge(prompt.content.prompt_type)}<h2>{label.clone()}</h2></div>
            <div class="line muted">{live(move || text("truncate", origin.get()))}{timer(&prompt)}</div>
            {on_minimise.map(|_| icon_button(icons::DOWN, "Minimise", move || minimise.run(())))}
        </header>
    };
    let rest = if prompt.content.screen.is_some() {
        keypad::keypad(&prompt)
    } else if prompt.unconfirmed.is_some() {
        unconfirmed(&prompt)
    } else {
        ask(&prompt, on_respond)
    };
    view! { <BottomSheet label on_dismiss=minimise>{head}{rest}</BottomSheet> }
}

/// An answer is on its way to the agent, so no other is offered.
fn unconfirmed(prompt: &InteractivePrompt) -> AnyView {
    let note = text("", prompt.note.clone().unwrap_or_default());
    let words = group(
        "stack tight",
        vec![text("strong", "Sent, not confirmed"), note],
    );
    let body = vec![
        group("callout", vec![icon(icons::CLOCK), words]),
        text("mono", crate::state::text::subject(&prompt.content)),
    ];
    view! { <div class="sheet-body unconfirmed" tabindex="0" role="group" aria-label="Details">{body}</div> }.into_any()
}

fn ask(prompt: &InteractivePrompt, on_respond: Callback<Answer>) -> AnyView {
    let (content, arming) = (&prompt.content, use_arming(|| ()));
    let respond = Callback::new(move |answer| {
        if arming.accepts() {
            on_respond.run(answer);
        }
    });
    let mut body = Vec::from_iter(
        prompt
            .note
            .as_ref()
            .map(|note| problem(format!("The last answer was not taken: {note}"))),
    );
    let connection = use_context::<Connection>();
    let session =
        connection.and_then(|it| it.peek(|view| view.session(&prompt.session_id).cloned()));
    body.extend(body::body(
        prompt,
        session.as_ref().map_or("", |it| &it.cwd),
    ));
    if let Some(bytes) = prompt.omitted {
        let words = format!(
            "Loading all {} of it. Until then it can only be denied.",
            size(bytes)
        );
        body.push(
            view! { <p class="callout" role="status"><span class="spinner" />{words}</p> }
                .into_any(),
        );
        if let Some(connection) = connection {
            let id = prompt.request_id.clone();
            use_retry(move || connection.fetch_prompt(&id));
        }
    }
    body.push(questions::questions(&content.questions, arming, respond));
    view! {
        <div class="sheet-body" tabindex="0" role="group" aria-label="Details">{body}</div>
        {answers::answers(prompt, arming, respond)}
    }
    .into_any()
}

/// The deadline is the server's, so it is the same in every tab.
fn timer(prompt: &InteractivePrompt) -> AnyView {
    let Some(deadline) = prompt.deadline else {
        return nothing();
    };
    let (now, connection, denies) = (
        use_clock(250),
        use_context::<Connection>(),
        prompt.denies_at_deadline,
    );
    let words = Memo::new(move |_| {
        match countdown(
            deadline,
            connection.map_or(now.get(), |it| it.server_time(now.get())),
        ) {
            Some(left) if denies => format!("Denied in {left}"),
            Some(left) => left,
            None => "Still waiting".into(),
        }
    });
    view! { <span class="timer" role="timer">{icon(icons::CLOCK)}{move || words.get()}</span> }
        .into_any()
}
