//! Where a message is written. Its draft is kept for each session, across reloads.

use leptos::{html, prelude::*};
use web_sys::{ClipboardEvent, HtmlTextAreaElement, KeyboardEvent};

use super::{
    attachments::Attachments, completion::Completion, dictation::dictation, ended::ended,
    mode_picker::mode_picker, model::model_button,
};
use crate::{
    browser,
    components::{
        controls::{button, group, icon_button, live, nothing, text, when},
        icon::{icon, icons},
    },
    hooks::{Chat, use_stored},
    state::{Tone, usage::why_not_now},
    ws_types::{Capability, MAX_TEXT_BYTES, Session, Status, calls::Interrupt},
};

pub fn composer(chat: Chat) -> AnyView {
    let holds = move |test: fn(&Session) -> bool| chat.session.read().as_deref().is_some_and(test);
    vec![
        when(
            move || holds(|it| it.status != Status::Ended && it.can(Capability::Chat)),
            move || editor(chat),
        ),
        when(
            move || holds(|it| it.status == Status::Ended),
            move || ended(chat),
        ),
    ]
    .into_any()
}

/// The text before the caret and after it. A browser counts in UTF-16.
fn around_caret(area: &HtmlTextAreaElement) -> (String, String) {
    let whole = js_sys::JsString::from(area.value());
    let caret = area.selection_start().ok().flatten().unwrap_or(0);
    (
        whole.slice(0, caret).into(),
        whole.slice(caret, whole.length()).into(),
    )
}

fn editor(chat: Chat) -> AnyView {
    let area = NodeRef::<html::Textarea>::new();
    let attachments = Attachments::new(chat);
    let draft = use_stored(format!("draft:{}", chat.session_id()));
    let replace = Callback::new(move |(word, with): (String, String)| {
        let Some(area) = area.get_untracked() else {
            return;
        };
        let (before, after) = around_caret(&area);
        let before = [before.strip_suffix(&word).unwrap_or(&before), &with].concat();
        let caret = before.encode_utf16().count() as u32;
        area.set_value(&(before + &after));
        let _ = area
            .set_selection_range(caret, caret)
            .and(web_sys::Event::new("input"))
            .map(|event| area.dispatch_event(&event));
    });
    let completion = Completion::new(chat, replace);
    let cannot_send = move || {
        (draft.read().trim().is_empty() && attachments.is_empty())
            || attachments.uploading.get() > 0
    };
    let submit = move |deliver: fn(Chat, String, Vec<String>)| {
        if draft.read_untracked().len() > MAX_TEXT_BYTES {
            chat.connection.notify(
                Tone::Problem,
                "The message was not sent: it is longer than 1 MiB.",
            );
        } else if !untrack(cannot_send) {
            deliver(chat, draft.get_untracked(), attachments.take());
            draft.set(String::new());
            completion.follow("");
            if let Some(area) = area.get_untracked() {
                area.set_value("");
            }
        }
    };
    let send = move || submit(Chat::send);
    let send_now = move || submit(Chat::send_now);
    let follow_caret = move || {
        if let Some(area) = area.get_untracked() {
            completion.follow(&around_caret(&area).0);
        }
    };
    browser::listen(&document(), "selectionchange", move |_| follow_caret());
    let on_key = move |event: KeyboardEvent| {
        follow_caret();
        if completion.key(&event) {
            event.prevent_default();
        } else if browser::is_send_key(&event) {
            event.prevent_default();
            if event.alt_key() { send_now() } else { send() }
        }
    };
    let on_input = move |event: web_sys::Event| {
        draft.set(event_target_value(&event));
        follow_caret();
    };
    let on_paste = move |event: ClipboardEvent| {
        attachments.add(event.clipboard_data().and_then(|it| it.files()));
    };
    let running = Memo::new(move |_| {
        chat.session.get().is_some_and(|it| {
            matches!(it.status, Status::Working | Status::Waiting) && it.can(Capability::Interrupt)
        })
    });
    let stop = move || {
        if running.get() {
            icon_button(icons::STOP, "Stop", move || {
                chat.connection.run(Interrupt {
                    session_id: chat.session_id(),
                })
            })
        } else {
            nothing()
        }
    };
    // While a turn runs, Stop needs its room. A phone's file picker has a camera too.
    let has_camera = move || browser::is_touch() && !running.get();
    let has_choice = Memo::new(move |_| running.get() && !cannot_send());
    let why_not = Memo::new(move |_| why_not_now(&*chat.session.get()?));
    let choice = move || {
        let now = live(move || match why_not.get() {
            Some(why) => text("muted", why),
            None => button("button", "", "Send now", send_now),
        });
        group(
            "line send-choice",
            vec![now, button("button primary", "", "Queue", send)],
        )
    };
    view! {
        <div class="composer">
            {completion.list()}
            {attachments.chips()}
            <textarea node_ref=area rows=move || draft.read().split('\n').take(8).count() aria-label="Message" placeholder="Message, @file or /command"
                prop:value=draft.get_untracked() on:input=on_input on:keydown=on_key on:paste=on_paste />
            {when(move || has_choice.get(), choice)}
            <div class="line">
                {attachments.button()}
                {when(has_camera, move || attachments.camera_button())}
                {dictation(Callback::new(move |words| replace.run((String::new(), words + " "))))}
                {mode_picker(chat)}
                {model_button(chat)}
                {live(stop)}
                <button type="button" class="icon-button primary" aria-label="Send" hidden=move || has_choice.get() disabled=cannot_send on:click=move |_| send()>{icon(icons::SEND)}</button>
            </div>
        </div>
    }
    .into_any()
}
