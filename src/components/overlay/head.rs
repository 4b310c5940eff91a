//! The top of a prompt's sheet: what kind it is, who asks and why, and how long is left.

use leptos::prelude::*;

use super::Room;
use crate::{
    components::{
        controls::{icon_button, live, nothing, path, text},
        icon::{icon, icons},
    },
    hooks::{Connection, Route, use_clock},
    state::text::{
        agent_label, countdown, is_disruptive, prompt_label, session_title, spell_out, workplace,
    },
    ws_types::{InteractivePrompt, PromptType, Session},
};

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

pub(super) struct Head {
    pub origin: Signal<String>,
    pub is_foreign: bool,
    pub room: RwSignal<Room>,
    pub on_minimise: Option<Callback<()>>,
}

impl Head {
    pub fn draw(self, prompt: &InteractivePrompt) -> AnyView {
        let connection = use_context::<Connection>();
        let id = prompt.session_id.clone();
        let session = Memo::new(move |_| connection?.session(&id));
        let request_id = prompt.request_id.clone();
        let origin = self.origin;
        let room = self.room;
        let who = live(move || match session.get() {
            Some(session) => asker(&session, request_id.as_str()),
            None => text("truncate muted", origin.get()),
        });
        let why = live(
            move || match session.get().filter(|it| !it.last_sentence.is_empty()) {
                Some(session) => text("said", spell_out(&session.last_sentence, is_disruptive)),
                None => nothing(),
            },
        );
        let resize = live(move || match room.get() {
            Room::Full => icon_button(icons::SHRINK, "Shrink", move || room.set(Room::Shrunk)),
            _ => icon_button(icons::EXPAND, "Fill the screen", move || {
                room.set(Room::Full)
            }),
        });
        let minimise = self
            .on_minimise
            .map(|it| icon_button(icons::DOWN, "Minimise", move || it.run(())));
        view! {
            {self.is_foreign.then(|| text("foreign-mark", "From another session"))}
            <header>
                <div class="line">
                    {badge(prompt.content.prompt_type)}<h2>{prompt.content.title.clone()}</h2>{resize}{minimise}
                </div>
                <div class="line about">{who}{timer(prompt)}</div>
                {why}
            </header>
        }
        .into_any()
    }
}

/// A link to the chat of the session that asks, where this prompt is then shown.
fn asker(session: &Session, request_id: &str) -> AnyView {
    let address = format!(
        "{}#prompt={request_id}",
        Route::address(Some(&session.session_id))
    );
    let route = use_context::<Route>();
    let target = address.clone();
    let open = move |event: web_sys::MouseEvent| {
        if let Some(route) = route.filter(|_| !event.ctrl_key() && !event.meta_key()) {
            event.prevent_default();
            route.go_to(&target);
        }
    };
    // Until it has a title, the agent's name stands in its place.
    let agent =
        (!session.title.is_empty()).then(|| text("", format!("{} ·", agent_label(session))));
    view! {
        <a class="asker" href=address on:click=open>
            {text("truncate", session_title(session))}
            <span class="line muted">{agent}{path("", workplace(session))}</span>
        </a>
    }
    .into_any()
}

/// The deadline is the server's, so it is the same in every tab.
fn timer(prompt: &InteractivePrompt) -> AnyView {
    let Some(deadline) = prompt.deadline else {
        return nothing();
    };
    let now = use_clock(250);
    let connection = use_context::<Connection>();
    let denies = prompt.denies_at_deadline;
    let words = Memo::new(move |_| {
        let server_time = connection.map_or(now.get(), |it| it.server_time(now.get()));
        match countdown(deadline, server_time) {
            Some(left) if denies => format!("Denied in {left}"),
            Some(left) => left,
            None => "Still waiting".into(),
        }
    });
    view! { <span class="timer muted" role="timer">{icon(icons::CLOCK)}{move || words.get()}</span> }.into_any()
}
