//! The sheet in which a waiting message is changed.
//!
//! A queued message is held on the server before the sheet opens, so that it cannot go while it is edited. The hold
//! is a lease, renewed while the sheet is open, so a tab that dies does not keep the queue waiting for ever. A message
//! that the server refused exists only on this device, and is replaced by a new one.

use leptos::prelude::*;

use crate::{
    browser::{self, Timer, api},
    components::{
        controls::{form, group, icon_button, live, text},
        icon::icons,
        modal::modal,
    },
    hooks::{CallState, Chat},
    state::Tone,
    ws_types::{
        EDIT_LEASE_MS, MessageId, QueuedMessage, SendMessage,
        calls::{EditMessage, HoldMessage, ReleaseMessage},
        slim::GetMessage,
    },
};

#[derive(Clone, Copy)]
pub struct MessageEditor {
    chat: Chat,
    open: RwSignal<bool>,
    subject: StoredValue<Subject>,
    draft: RwSignal<String>,
    /// The uploads of a refused message, any of which can be taken off it.
    attachments: RwSignal<Vec<String>>,
}

#[derive(Clone)]
enum Subject {
    Queued(HoldMessage),
    Refused(MessageId),
}

impl MessageEditor {
    pub fn new(chat: Chat) -> Self {
        Self {
            chat,
            open: RwSignal::new(false),
            subject: StoredValue::new(Subject::Refused(MessageId::default())),
            draft: RwSignal::default(),
            attachments: RwSignal::default(),
        }
    }

    /// Opens once the server has held the message, or says why it cannot.
    pub fn edit_queued(self, message: &QueuedMessage) {
        let hold = HoldMessage {
            session_id: self.chat.session_id(),
            message_id: message.message_id.clone(),
            editor: browser::new_id(),
        };
        let shown = message.clone();
        browser::spawn(async move {
            match hold_and_read(&hold, shown).await {
                Ok(text) if self.open.try_get_untracked() == Some(false) => {
                    self.show(Subject::Queued(hold), text, Vec::new());
                }
                // A second tap has opened it already, or the chat has been left.
                Ok(_) => release(hold),
                Err(why) => {
                    release(hold);
                    self.chat.connection.notify(Tone::Problem, why);
                }
            }
        });
    }

    pub fn edit_refused(self, message: &SendMessage) {
        let subject = Subject::Refused(message.message_id.clone());
        self.show(subject, message.text.clone(), message.attachments.clone());
    }

    fn show(self, subject: Subject, text: String, attachments: Vec<String>) {
        self.subject.set_value(subject);
        self.draft.set(text);
        self.attachments.set(attachments);
        self.open.set(true);
    }

    pub fn sheet(self) -> AnyView {
        modal("Edit the message", self.open, move || self.form())
    }

    fn form(self) -> AnyView {
        let action = CallState::default();
        if let Subject::Queued(hold) = self.subject.get_value() {
            keep_held(hold, action);
        }
        let draft = self.draft;
        let field = view! {
            <textarea
                class="field tall"
                aria-label="Queued message"
                prop:value=draft.get_untracked()
                on:input=move |event| draft.set(event_target_value(&event))
            />
        };
        let fields = vec![field.into_any(), live(move || self.chips())];
        form(action, "Save", fields, move || self.save(action))
    }

    fn chips(self) -> AnyView {
        let chip = move |(place, upload): (usize, String)| {
            let remove = move || self.attachments.write().retain(|kept| *kept != upload);
            let name = text("", format!("Attachment {}", place + 1));
            let remove = icon_button(icons::CLOSE, "Remove the attachment", remove);
            group("chip", vec![name, remove])
        };
        let uploads = self.attachments.get().into_iter();
        group("chips", uploads.enumerate().map(chip).collect())
    }

    fn save(self, action: CallState) {
        let text = self.draft.get_untracked();
        match self.subject.get_value() {
            Subject::Queued(hold) => {
                let request = EditMessage {
                    session_id: hold.session_id,
                    message_id: hold.message_id,
                    text,
                };
                action.run(request, move |()| self.open.set(false));
            }
            Subject::Refused(id) if self.open.get_untracked() => {
                self.open.set(false);
                self.chat.send(text, self.attachments.get_untracked());
                self.chat.discard(&id);
            }
            Subject::Refused(_) => {}
        }
    }
}

/// Holds a message, and gives its whole text, of which the socket may have brought only the start.
async fn hold_and_read(hold: &HoldMessage, shown: QueuedMessage) -> Result<String, String> {
    api::call(hold).await?;
    if shown.omitted.is_none() {
        return Ok(shown.text);
    }
    let request = GetMessage {
        session_id: hold.session_id.clone(),
        message_id: shown.message_id,
    };
    Ok(api::call(&request).await?.text)
}

/// Renews a hold while the caller is mounted, and then releases it. A lapse is shown as the form's error.
fn keep_held(hold: HoldMessage, action: CallState) {
    let renewal = hold.clone();
    let renew = move || {
        let renewal = renewal.clone();
        browser::spawn(async move {
            let lapse = api::call(&renewal).await.err();
            action.error.try_set(lapse);
        });
    };
    Timer::every(EDIT_LEASE_MS as u32 / 4, renew).until_cleanup();
    on_cleanup(move || release(hold));
}

fn release(hold: HoldMessage) {
    let request = ReleaseMessage {
        session_id: hold.session_id,
        message_id: hold.message_id,
        editor: hold.editor,
    };
    browser::spawn(async move {
        // If this is lost, the lease runs out by itself.
        let _ = api::call(&request).await;
    });
}
