//! Typing into a terminal: a field that takes the device's own keyboard, and a bar for the keys that a phone lacks.

use leptos::{html, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{ClipboardEvent, HtmlInputElement, KeyboardEvent};

use crate::{browser, hooks::Terminal, ws_types::terminal::Keystroke};

/// The key that a keyboard event stands for, unless it is text or the browser's own.
fn keystroke(event: &KeyboardEvent) -> Option<Keystroke> {
    if event.meta_key() || event.alt_key() || browser::is_composing(event) {
        return None;
    }
    Some(match event.key().as_str() {
        "ArrowUp" => Keystroke::Up,
        "ArrowDown" => Keystroke::Down,
        "ArrowLeft" => Keystroke::Left,
        "ArrowRight" => Keystroke::Right,
        "Home" => Keystroke::Home,
        "End" => Keystroke::End,
        "PageUp" => Keystroke::PageUp,
        "PageDown" => Keystroke::PageDown,
        "Tab" if event.shift_key() => Keystroke::BackTab,
        "Tab" => Keystroke::Tab,
        "Backspace" => Keystroke::Backspace,
        "Delete" => Keystroke::Delete,
        "Enter" => Keystroke::Enter,
        // The one way out of the field for a keyboard.
        "Escape" if event.shift_key() => return None,
        "Escape" => Keystroke::Escape,
        // Ctrl+V pastes.
        key if event.ctrl_key() && !event.shift_key() && key != "v" => {
            Keystroke::Control(key.parse().ok().filter(char::is_ascii_alphabetic)?)
        }
        _ => return None,
    })
}

pub fn keyboard(
    terminal: Terminal,
    field: NodeRef<html::Input>,
    is_large: RwSignal<bool>,
) -> AnyView {
    let holds_control = RwSignal::new(false);
    let take_text = move |input: HtmlInputElement| {
        for character in input.value().chars() {
            let is_control = holds_control.get_untracked() && character.is_ascii_alphabetic();
            holds_control.set(false);
            terminal.press(match is_control {
                true => Keystroke::Control(character),
                false => Keystroke::Char(character),
            });
        }
        input.set_value("");
    };
    let on_input = move |event: web_sys::Event| {
        if !browser::property(&event, "isComposing").is_truthy() {
            take_text(event_target(&event));
        }
    };
    let on_key = move |event: KeyboardEvent| {
        let Some(key) = keystroke(&event) else {
            return;
        };
        event.prevent_default();
        // A held Enter would answer every dialog that comes.
        if !(event.repeat() && matches!(key, Keystroke::Enter | Keystroke::Escape)) {
            terminal.press(key);
        }
    };
    let on_paste = move |event: ClipboardEvent| {
        event.prevent_default();
        if let Some(text) = event
            .clipboard_data()
            .and_then(|it| it.get_data("text").ok())
        {
            terminal.press(Keystroke::Paste(text));
        }
    };
    // A key of the bar leaves the focus where it is, so that an on-screen keyboard stays up.
    let keep_focus = |event: web_sys::MouseEvent| {
        if event_target::<web_sys::Element>(&event)
            .dyn_ref::<HtmlInputElement>()
            .is_none()
        {
            event.prevent_default();
        }
    };
    let key = move |key: Keystroke, face: &'static str| {
        let name = key.label();
        let press = move |_| {
            // What an input method still holds was typed first.
            if let Some(field) = field.get_untracked() {
                take_text(field);
            }
            terminal.press(key.clone());
        };
        let is_waiting = move || terminal.arming.is_waiting().to_string();
        view! { <button type="button" class="key" aria-label=name aria-disabled=is_waiting on:click=press>{face}</button> }
    };
    let toggle = move |signal: RwSignal<bool>, face: &'static str| {
        let flip = move |_| signal.update(|is_on| *is_on = !*is_on);
        view! { <button type="button" class="key" aria-pressed=move || signal.get().to_string() on:click=flip>{face}</button> }
    };
    Effect::new(move || {
        if let Some(field) = field.get().filter(|_| holds_control.get()) {
            let _ = field.focus();
        }
    });
    view! {
        <div class="key-bar" on:mousedown=keep_focus>
            {key(Keystroke::Escape, "Esc")}{key(Keystroke::Tab, "Tab")}{key(Keystroke::BackTab, "⇧Tab")}
            {toggle(holds_control, "Ctrl")}
            {key(Keystroke::Left, "←")}{key(Keystroke::Up, "↑")}{key(Keystroke::Down, "↓")}{key(Keystroke::Right, "→")}
            {toggle(is_large, "Zoom")}
            <input class="field" node_ref=field placeholder="Type here" aria-label="Type into the terminal"
                aria-description="Shift+Esc leaves the terminal" autocapitalize="none" autocomplete="off" spellcheck="false"
                on:input=on_input on:compositionend=move |event| take_text(event_target(&event)) on:keydown=on_key on:paste=on_paste />
            {key(Keystroke::Enter, "Enter")}
        </div>
    }
    .into_any()
}
