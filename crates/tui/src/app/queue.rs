//! `/queue`: editing or dropping a message that the agent has not taken.
//!
//! The server holds a queued message back for as long as its editor is open.

use std::time::Duration;

use beckon_client::new_id;
use beckon_web::{
    state::{PendingMessage, Tone, text::excerpt},
    ws_types::{
        EDIT_LEASE_MS, MessageId, QueueState, QueuedMessage, SessionId,
        calls::{EditMessage, HoldMessage, ReleaseMessage, SendNow, WithdrawMessage},
        slim::GetMessage,
    },
};
use tokio::{sync::oneshot, time::timeout};

use super::{
    App,
    menu::{Menu, MenuRow, choice},
};
use crate::backend::request;

const RENEW_EVERY: Duration = Duration::from_millis(EDIT_LEASE_MS / 4);

/// A message that the server holds back. Dropping this releases it.
struct Held {
    session_id: SessionId,
    message_id: MessageId,
    _release: oneshot::Sender<()>,
}

/// What has become of a queued message, in a word or two.
pub fn state_label(message: &QueuedMessage) -> &str {
    match message.state {
        _ if message.editing => "Being edited",
        QueueState::Queued | QueueState::Sending => "Queued",
        QueueState::Failed => message.note.as_deref().unwrap_or("Not sent"),
        QueueState::Unsure => message.note.as_deref().unwrap_or("It may have been sent"),
    }
}

fn queued_choice(session_id: &SessionId, message: &QueuedMessage) -> MenuRow {
    let withdraw = WithdrawMessage {
        session_id: session_id.clone(),
        message_id: message.message_id.clone(),
    };
    let hold = HoldMessage {
        session_id: session_id.clone(),
        message_id: message.message_id.clone(),
        editor: new_id(),
    };
    let hurry = SendNow {
        session_id: session_id.clone(),
        message_id: message.message_id.clone(),
    };
    let choices = vec![
        choice("Edit", "", move |app| app.edit_queued(hold)),
        choice("Withdraw", "", move |app| app.call(&withdraw, |_, ()| ())),
        choice("Send now", "Into the running turn, if it can", move |app| {
            app.call(&hurry, |_, ()| ())
        }),
    ];
    let title = excerpt(&message.text, 60);
    choice(title.clone(), state_label(message), move |app| {
        app.menu = Some(Menu::list(&title, choices));
    })
}

/// A message that the server does not have goes back to the composer.
fn unsent_choice(pending: &PendingMessage) -> MenuRow {
    let message = pending.message.clone();
    let state = pending.refused.as_deref().unwrap_or("Unsent");
    choice(excerpt(&message.text, 60), state, move |app| {
        let id = &message.message_id;
        let is_ours = |it: &PendingMessage| it.message.message_id == *id && it.can_discard();
        if !app.view.pending_messages().any(is_ours) {
            return app.tell(Tone::Problem, "That message has been sent meanwhile.");
        }
        app.change(|view| view.discard_message(id));
        app.editor.set(&message.text);
        app.attachments = message.attachments;
    })
}

impl App {
    pub(super) fn pick_queued(&mut self) {
        let Some(session) = self.session() else {
            return;
        };
        let id = &session.session_id;
        let queued = session.queue.iter();
        let queued = queued.filter(|message| message.state != QueueState::Sending);
        let mut choices: Vec<_> = queued.map(|message| queued_choice(id, message)).collect();
        for pending in self.view.pending_messages() {
            if pending.message.session_id == *id && pending.can_discard() {
                choices.push(unsent_choice(pending));
            }
        }
        if choices.is_empty() {
            return self.tell(Tone::Info, "No message is waiting.");
        }
        self.menu = Some(Menu::list("Which message?", choices));
    }

    fn edit_queued(&mut self, hold: HoldMessage) {
        self.call(&hold.clone(), move |app, ()| {
            // The session's frame may have only its start.
            let whole = GetMessage {
                session_id: hold.session_id.clone(),
                message_id: hold.message_id.clone(),
            };
            let held = app.keep_holding(hold);
            app.call(&whole, |app, message| app.show_editor(held, &message.text));
        });
    }

    fn keep_holding(&self, hold: HoldMessage) -> Held {
        let (release, mut released) = oneshot::channel();
        let held = Held {
            session_id: hold.session_id.clone(),
            message_id: hold.message_id.clone(),
            _release: release,
        };
        let backend = self.backend.clone();
        tokio::spawn(async move {
            // If the hold is lost and the message goes, saving says so.
            while timeout(RENEW_EVERY, &mut released).await.is_err() {
                let _ = request(&backend, &hold).await;
            }
            let release = ReleaseMessage {
                session_id: hold.session_id,
                message_id: hold.message_id,
                editor: hold.editor,
            };
            let _ = request(&backend, &release).await;
        });
        held
    }

    fn show_editor(&mut self, held: Held, text: &str) {
        let save = move |app: &mut App, text| {
            let edit = EditMessage {
                session_id: held.session_id.clone(),
                message_id: held.message_id.clone(),
                text,
            };
            app.try_call(&edit.clone(), move |app, saved| {
                if let Err(error) = saved {
                    app.report(&error);
                    app.show_editor(held, &edit.text);
                }
            });
        };
        self.menu = Some(Menu::question("Edit the message", text, save));
    }
}
