//! Speech to text, where the browser offers it.

use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};

use crate::{
    browser::{self, property},
    components::{
        controls::nothing,
        icon::{icon, icons},
    },
};

pub fn dictation(on_words: Callback<String>) -> AnyView {
    let class = ["SpeechRecognition", "webkitSpeechRecognition"]
        .iter()
        .find_map(|name| {
            property(&window(), name)
                .dyn_into::<js_sys::Function>()
                .ok()
        });
    let Some(class) = class.filter(|_| window().is_secure_context()) else {
        return nothing();
    };
    let listening = RwSignal::new(false);
    let session = StoredValue::new_local(None::<(JsValue, [browser::Listener; 2])>);
    let stop = move |how| {
        session.try_with_value(|it| {
            if let Some((recogniser, _)) = it {
                browser::invoke(recogniser, how, &JsValue::UNDEFINED);
            }
        });
    };
    let toggle = move |_| {
        if listening.get_untracked() {
            return stop("stop");
        }
        let Ok(recogniser) = js_sys::Reflect::construct(&class, &js_sys::Array::new()) else {
            return;
        };
        let heard = move |event: web_sys::Event| {
            let words = ["results", "0", "0", "transcript"]
                .iter()
                .fold(JsValue::from(event), |value, name| property(&value, name));
            on_words.run(words.as_string().unwrap_or_default());
        };
        let target = recogniser.unchecked_ref();
        let listeners = [
            browser::Listener::new(target, "result", Box::new(heard)),
            browser::Listener::new(target, "end", Box::new(move |_| listening.set(false))),
        ];
        browser::invoke(&recogniser, "start", &JsValue::UNDEFINED);
        session.set_value(Some((recogniser, listeners)));
        listening.set(true);
    };
    on_cleanup(move || stop("abort"));
    view! { <button type="button" class="icon-button" aria-label="Dictate" aria-pressed=move || listening.get().to_string() on:click=toggle>{icon(icons::MIC)}</button> }
        .into_any()
}
