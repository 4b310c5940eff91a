//! The composer's choice of mode. It always shows the mode in force, and names a pending one beside it.

use leptos::prelude::*;
use web_sys::HtmlSelectElement;

use crate::{
    components::{
        controls::{group, icon_button, keyed, text},
        icon::icons,
    },
    hooks::Chat,
    ws_types::{
        Mode,
        calls::{CancelMode, SetMode},
    },
};

#[derive(Clone, Debug, Default, PartialEq)]
struct Modes {
    all: Vec<Mode>,
    current: Option<String>,
    pending: Option<String>,
}

pub fn mode_picker(chat: Chat) -> AnyView {
    let modes = Memo::new(move |_| {
        chat.session
            .get()
            .map_or_else(Modes::default, |session| Modes {
                all: session.modes.clone(),
                current: session.mode.clone(),
                pending: session.pending_mode.clone(),
            })
    });
    let key = move || vec![format!("{:?}", modes.get())];
    group(
        "line mode",
        vec![keyed(key, move |_| picker(chat, modes.get()))],
    )
}

fn picker(chat: Chat, modes: Modes) -> AnyView {
    let option = |mode: &Mode| {
        let is_current = modes.current.as_ref() == Some(&mode.id);
        view! { <option value=mode.id.clone() prop:selected=is_current>{mode.label.clone()}</option> }
    };
    let options = modes.all.iter().map(option).collect_view();
    let current = modes.current.clone().unwrap_or_default();
    let choose = move |event: web_sys::Event| {
        chat.connection.run(SetMode {
            session_id: chat.session_id(),
            mode: event_target_value(&event),
        });
        event_target::<HtmlSelectElement>(&event).set_value(&current);
    };
    let cancel = move || {
        let session_id = chat.session_id();
        chat.connection.run(CancelMode { session_id });
    };
    let pending = modes
        .all
        .iter()
        .find(|mode| modes.pending.as_ref() == Some(&mode.id));
    let pending = pending.map(|mode| {
        vec![
            text("truncate muted", format!("→ {}", mode.label)),
            icon_button(icons::CLOSE, "Cancel the change of mode", cancel),
        ]
    });
    view! {
        <select aria-label="Mode" hidden=modes.all.is_empty() on:change=choose>{options}</select>
        {pending}
    }
    .into_any()
}
