//! Messages that the agent has not taken yet.

use leptos::prelude::*;

use crate::{
    browser::{self, api},
    components::{
        controls::{form, group, icon_button, live, modal, nothing, text},
        icon::icons,
    },
    hooks::{Action, Chat},
    state::{PendingMessage, Tone, text::excerpt},
    ws_types::{
        MessageId, QueueState, QueuedMessage,
        calls::{EditMessage, WithdrawMessage},
        slim::GetMessage,
    },
};

fn entry(badge: AnyView, message: &str, note: Option<String>, actions: Vec<AnyView>) -> AnyView {
    let words = group(
        "item",
        vec![
            text("truncate", excerpt(message, 200)),
            note.map_or_else(nothing, |note| text("muted", note)),
        ],
    );
    group(
        "queued",
        [badge, words].into_iter().chain(actions).collect(),
    )
}

pub fn queue(chat: Chat) -> AnyView {
    let (editing, edited, draft) = (
        RwSignal::new(false),
        StoredValue::new(MessageId::default()),
        RwSignal::new(String::new()),
    );
    let queued = Memo::new(move |_| {
        chat.session
            .read()
            .as_ref()
            .map(|session| session.queue.clone())
            .unwrap_or_default()
    });
    let open_editor = move |whole: String| {
        draft.try_set(whole);
        editing.try_set(true);
    };
    let stored = move |QueuedMessage {
                           message_id,
                           text: message,
                           state,
                           note,
                           omitted,
                           ..
                       }| {
        let badge = match state {
            QueueState::Sending => {
                return entry(text("badge", "Sending"), &message, None, Vec::new());
            }
            QueueState::Queued => text("badge", "Queued"),
            QueueState::Failed => text("badge red", "Not sent"),
            QueueState::Unsure => text("badge yellow", "Unsure"),
        };
        let (id, whole) = (message_id.clone(), message.clone());
        let edit = move || {
            edited.set_value(id.clone());
            if omitted.is_none() {
                return open_editor(whole.clone());
            }
            let request = GetMessage {
                session_id: chat.session_id(),
                message_id: id.clone(),
            };
            browser::spawn(async move {
                match api::call(&request).await {
                    Ok(message) => open_editor(message.text),
                    Err(why) => chat.connection.notify(Tone::Problem, why),
                }
            });
        };
        let withdraw = move || {
            chat.connection.run(WithdrawMessage {
                session_id: chat.session_id(),
                message_id: message_id.clone(),
            })
        };
        entry(
            badge,
            &message,
            note,
            vec![
                icon_button(icons::EDIT, "Edit", edit),
                icon_button(icons::CLOSE, "Withdraw", withdraw),
            ],
        )
    };
    let unsent = move |pending: PendingMessage| {
        let id = pending.message.message_id.clone();
        let discard = pending
            .can_discard()
            .then(|| icon_button(icons::CLOSE, "Discard", move || chat.discard(&id)));
        let badge = text(
            if pending.refused.is_some() {
                "badge red"
            } else {
                "badge yellow"
            },
            "Unsent",
        );
        entry(
            badge,
            &pending.message.text,
            pending.refused,
            Vec::from_iter(discard),
        )
    };
    let editor = move || {
        let action = Action::default();
        let field = view! { <textarea class="field tall" aria-label="Queued message" prop:value=draft.get() on:input=move |it| draft.set(event_target_value(&it)) /> };
        form(action, "Save", vec![field.into_any()], move || {
            let request = EditMessage {
                session_id: chat.session_id(),
                message_id: edited.get_value(),
                text: draft.get(),
            };
            action.run(request, move |()| editing.set(false));
        })
    };
    let list = move || {
        group(
            "queue",
            queued
                .get()
                .into_iter()
                .map(stored)
                .chain(chat.unsent.get().into_iter().map(unsent))
                .collect(),
        )
    };
    vec![live(list), modal("Edit the message", editing, editor)].into_any()
}
