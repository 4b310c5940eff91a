//! Messages that the agent has not taken yet: those in the server's queue, then those still in this device's outbox.

use leptos::prelude::*;

use super::message_editor::MessageEditor;
use crate::{
    components::{
        controls::{group, icon_button, live, text},
        icon::icons,
    },
    hooks::Chat,
    state::{PendingMessage, text::excerpt},
    ws_types::{
        Capability, QueueState, QueuedMessage, Rights,
        calls::{SendNow, WithdrawMessage},
    },
};

pub fn queue(chat: Chat) -> AnyView {
    let editor = MessageEditor::new(chat);
    let queued = Memo::new(move |_| {
        let session = chat.session.get();
        session.map(|it| it.queue.clone()).unwrap_or_default()
    });
    let list = move || {
        let stored = queued.get().into_iter().map(|it| stored(chat, editor, it));
        let unsent = chat
            .unsent
            .get()
            .into_iter()
            .map(|it| unsent(chat, editor, it));
        group("queue", stored.chain(unsent).collect())
    };
    vec![live(list), editor.sheet()].into_any()
}

fn stored(chat: Chat, editor: MessageEditor, message: QueuedMessage) -> AnyView {
    let session = chat.session.get_untracked();
    let can_steer = session.is_some_and(|it| it.can(Capability::Steer));
    let badge = match message.state {
        QueueState::Sending => {
            return entry(text("badge", "Sending"), &message.text, None, Vec::new());
        }
        _ if message.editing => text("badge blue", "Being edited"),
        QueueState::Queued if message.now && can_steer => text("badge blue", "Next step"),
        QueueState::Queued => text("badge", "Queued"),
        QueueState::Failed => text("badge red", "Not sent"),
        QueueState::Unsure => text("badge yellow", "Unsure"),
    };
    let withdrawal = WithdrawMessage {
        session_id: chat.session_id(),
        message_id: message.message_id.clone(),
    };
    if chat.connection.rights() < Rights::Full {
        return entry(badge, &message.text, message.note, Vec::new());
    }
    let edited = message.clone();
    let mut actions = vec![
        icon_button(icons::EDIT, "Edit", move || editor.edit_queued(&edited)),
        icon_button(icons::CLOSE, "Withdraw", move || {
            chat.connection.run(withdrawal.clone())
        }),
    ];
    if can_steer && !message.now && message.state == QueueState::Queued {
        let request = SendNow {
            session_id: chat.session_id(),
            message_id: message.message_id.clone(),
        };
        let hurry = move || chat.connection.run(request.clone());
        actions.insert(0, icon_button(icons::SEND, "Send now", hurry));
    }
    entry(badge, &message.text, message.note, actions)
}

fn unsent(chat: Chat, editor: MessageEditor, pending: PendingMessage) -> AnyView {
    let mut actions = Vec::new();
    if pending.refused.is_some() {
        let message = pending.message.clone();
        actions.push(icon_button(icons::EDIT, "Edit", move || {
            editor.edit_refused(&message)
        }));
    }
    if pending.can_discard() {
        let id = pending.message.message_id.clone();
        actions.push(icon_button(icons::CLOSE, "Discard", move || {
            chat.discard(&id)
        }));
    }
    let class = if pending.refused.is_some() {
        "badge red"
    } else {
        "badge yellow"
    };
    entry(
        text(class, "Unsent"),
        &pending.message.text,
        pending.refused,
        actions,
    )
}

fn entry(badge: AnyView, message: &str, note: Option<String>, actions: Vec<AnyView>) -> AnyView {
    let mut words = vec![text("truncate", excerpt(message, 200))];
    words.extend(note.map(|note| text("muted", note)));
    let mut parts = vec![badge, group("item", words)];
    parts.extend(actions);
    group("queued", parts)
}
