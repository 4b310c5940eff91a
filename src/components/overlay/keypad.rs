//! A dialog that Beckon does not know: the live screen, and keys for it.

use leptos::prelude::*;

use crate::{
    hooks::{use_arming, use_connection},
    ws_types::{ClientMessage, InteractivePrompt, Key},
};

const KEYS: [(Key, &str, &str); 8] = [
    (Key::Escape, "Esc", "Esc"),
    (Key::Tab, "Tab", "Tab"),
    (Key::Char(' '), "Space", "Space"),
    (Key::Backspace, "⌫", "Backspace"),
    (Key::Left, "←", "Left"),
    (Key::Up, "↑", "Up"),
    (Key::Down, "↓", "Down"),
    (Key::Right, "→", "Right"),
];

pub fn keypad(prompt: &InteractivePrompt) -> AnyView {
    let (connection, id, first) = (
        use_connection(),
        StoredValue::new(prompt.request_id.clone()),
        prompt.content.screen.clone(),
    );
    let screen = Memo::new(move |_| {
        let open = connection
            .open_prompts()
            .into_iter()
            .find(|open| open.request_id == *id.read_value());
        open.map_or(first.clone(), |open| open.content.screen.clone())
            .unwrap_or_default()
    });
    let arming = use_arming(move || screen.track());
    let press = move |key| {
        if arming.accepts() {
            let frame = ClientMessage::ScreenKey {
                request_id: id.get_value(),
                revision: screen.read_untracked().revision,
                key,
            };
            connection.change(|view| view.send_now(frame));
        }
    };
    // Not `disabled`, which would take the focus away after every key.
    let waiting = move || arming.is_waiting().to_string();
    let key = move |key: Key, face: String, name: String| {
        view! { <button type="button" class="button" aria-label=name aria-disabled=waiting on:click=move |_| press(key)>{face}</button> }
    };
    let typed = move |event: web_sys::Event| {
        let input: web_sys::HtmlInputElement = event_target(&event);
        if let Some(letter) = input.value().chars().next() {
            press(Key::Char(letter));
        }
        input.set_value("");
    };
    view! {
        <div class="sheet-body"><pre class="screen" tabindex="0" role="group" aria-label="The terminal"><span>{move || screen.read().text.clone()}</span></pre></div>
        <div class="sheet-actions keypad">
            {KEYS.map(|(it, face, name)| key(it, face.into(), name.into())).into_iter().collect_view()}
            {('1'..='4').map(|digit| key(Key::Char(digit), digit.into(), digit.into())).collect_view()}
            <input class="field" placeholder="Any other key" aria-label="Any other key" autocapitalize="none" on:input=typed />
            {key(Key::Enter, "Enter".into(), "Enter".into())}
        </div>
    }
    .into_any()
}
