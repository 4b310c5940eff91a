//! A prompt's options as buttons, and below them its text field.

use leptos::prelude::*;

use crate::{
    browser::{self, storage},
    components::{controls::nothing, revealed::revealed},
    hooks::Arming,
    ws_types::{Answer, Effect, InteractivePrompt, PromptOption, PromptType},
};

/// The last text typed for a prompt, after its id. It outlives a reload, and an answer that was not taken.
const TYPED: &str = "typed";

pub fn answers(prompt: &InteractivePrompt, arming: Arming, respond: Callback<Answer>) -> AnyView {
    let (content, id) = (&prompt.content, prompt.request_id.to_string());
    let typed = RwSignal::new(
        storage::get(TYPED)
            .and_then(|kept| kept.strip_prefix(&id).map(str::to_owned))
            .unwrap_or_default(),
    );
    let text = move || Some(typed.get_untracked()).filter(|text| !text.trim().is_empty());
    let option = |(index, option): (usize, &PromptOption)| {
        let class = match option.effect {
            Effect::Allow if index == 0 => "option primary",
            Effect::Deny => "option danger",
            _ => "option",
        };
        let (value, denies) = (option.value.clone(), option.effect == Effect::Deny);
        let choose = move |_| {
            respond.run(Answer {
                text_value: text().filter(|_| denies),
                ..Answer::option(&value)
            })
        };
        view! {
            <div class="described">
                <button type="button" class=class aria-description=option.detail.clone() disabled=move || arming.is_waiting() on:click=choose>
                    <span>{revealed(&option.label)}</span>
                </button>
                {option.detail.as_ref().map(|detail| view! { <small>{revealed(detail)}</small> })}
            </div>
        }
    };
    let options = content
        .options
        .iter()
        .enumerate()
        .map(option)
        .collect_view();
    let submit = move || _ = text().map(|text| respond.run(Answer::text(text)));
    let on_key = move |event: web_sys::KeyboardEvent| {
        if browser::is_send_key(&event) && !event.repeat() {
            event.prevent_default();
            submit();
        }
    };
    let on_input = move |event| {
        typed.set(event_target_value(&event));
        storage::set(TYPED, &format!("{id}{}", typed.read_untracked()));
    };
    let verb = if content.prompt_type == PromptType::Question {
        "Submit"
    } else {
        "Send"
    };
    let field = content.text_input.as_ref().map_or_else(nothing, |input| {
        let hint = if input.placeholder.is_empty() { "Your answer".into() } else { input.placeholder.clone() };
        view! {
            <div class="beside">
                <textarea class="field" rows="1" placeholder=hint.clone() aria-label=hint prop:value=typed.get_untracked() on:input=on_input on:keydown=on_key />
                <button type="button" class="button" disabled=move || arming.is_waiting() || typed.read().trim().is_empty() on:click=move |_| submit()>{verb}</button>
            </div>
        }
        .into_any()
    });
    view! { <div class="sheet-actions">{options}{field}</div> }.into_any()
}
