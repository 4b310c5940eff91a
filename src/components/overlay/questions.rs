//! Several questions, or one with several answers, as a form.

use leptos::prelude::*;

use super::answers::Answering;
use crate::{
    components::revealed::revealed_by,
    state::text::hidden_in,
    ws_types::{PromptContent, PromptOption, Question, Rights},
};

pub fn questions(answering: Answering) -> AnyView {
    let content = &answering.prompt.get_value().content;
    let all = content.questions.iter();
    all.map(|it| question(answering, content, it))
        .collect::<Vec<_>>()
        .into_any()
}

fn question(answering: Answering, content: &PromptContent, asked: &Question) -> AnyView {
    let draft = answering.draft;
    let shown = |text: &str| revealed_by(text, hidden_in(content));
    let kind = if asked.multi_select {
        "checkbox"
    } else {
        "radio"
    };
    let name = crate::browser::new_id();
    let stored = StoredValue::new(asked.clone());
    let option = |option: &PromptOption| {
        let value = StoredValue::new(option.value.clone());
        let is_ticked =
            move || draft.with(|it| it.is_ticked(&stored.read_value(), &value.read_value()));
        // A click on a ticked radio button changes nothing by itself, and here it takes the tick back.
        let toggle = move |_| draft.edit(|it| it.toggle(&stored.read_value(), &value.read_value()));
        let can_untick = asked.multi_select || asked.text_input.is_some() || asked.optional;
        let on_click = move |event| {
            if can_untick || !untrack(is_ticked) {
                toggle(event);
            }
        };
        let detail = option
            .detail
            .as_ref()
            .map(|it| view! { <small>{shown(it)}</small> });
        view! {
            <label class="choice">
                <input type=kind name=name.clone() prop:checked=is_ticked on:click=on_click />
                <span>{shown(&option.label)}{detail}</span>
            </label>
        }
    };
    let field = asked.text_input.as_ref().map(|input| {
        let kept = untrack(|| draft.with(|it| it.answers.get(&asked.id)?.text.clone()));
        let on_input = move |event| draft.edit(|it| it.set_text(&stored.read_value(), event_target_value(&event)));
        view! {
            <input class="field" placeholder=input.placeholder.clone() aria-label=asked.title.clone()
                prop:value=kept.unwrap_or_default() on:input=on_input />
        }
    });
    view! {
        <fieldset class="question" class:request=content.is_burst() disabled=super::rights() == Some(Rights::View)>
            <legend>{shown(&asked.title)}{asked.optional.then_some(" (optional)")}</legend>
            {asked.options.iter().map(option).collect_view()}
            {field}
        </fieldset>
    }
    .into_any()
}
