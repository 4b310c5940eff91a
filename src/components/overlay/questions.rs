//! Several questions, or one with several answers, as a form.

use leptos::prelude::*;

use crate::{
    components::{controls::nothing, revealed::revealed},
    hooks::Arming,
    ws_types::{Answer, PromptOption, Question, QuestionAnswer},
};

pub fn questions(all: &[Question], arming: Arming, respond: Callback<Answer>) -> AnyView {
    if all.is_empty() {
        return nothing();
    }
    let given = RwSignal::new(vec![QuestionAnswer::default(); all.len()]);
    let asked = StoredValue::new(all.to_vec());
    let incomplete = move || {
        asked
            .read_value()
            .iter()
            .zip(given.read().iter())
            .any(|(it, given)| !it.optional && *given == QuestionAnswer::default())
    };
    let submit = move |_| {
        let mut answer = Answer::default();
        for (question, given) in asked.get_value().into_iter().zip(given.get_untracked()) {
            answer.answers.insert(question.id, given);
        }
        respond.run(answer);
    };
    view! {
        {all.iter().enumerate().map(|(index, it)| question(index, it, given)).collect_view()}
        <button type="button" class="button primary pinned" disabled=move || arming.is_waiting() || incomplete() on:click=submit>"Submit"</button>
    }
    .into_any()
}

fn question(index: usize, question: &Question, given: RwSignal<Vec<QuestionAnswer>>) -> AnyView {
    let (many, name) = (question.multi_select, crate::browser::new_id());
    let option = |option: &PromptOption| {
        let value = StoredValue::new(option.value.clone());
        let is_chosen = move || given.read()[index].selected.contains(&value.read_value());
        let toggle = move |_| {
            let (was_chosen, own) = (untrack(is_chosen), &mut given.write()[index]);
            own.selected
                .retain(|other| many && *other != *value.read_value());
            own.selected
                .extend((!was_chosen).then(|| value.get_value()));
            own.text.take_if(|_| !many);
        };
        view! {
            <label class="choice">
                <input type=if many { "checkbox" } else { "radio" } name=name.clone() prop:checked=is_chosen on:change=toggle />
                <span>{revealed(&option.label)}{option.detail.as_ref().map(|detail| view! { <small>{revealed(detail)}</small> })}</span>
            </label>
        }
    };
    let on_input = move |event| {
        let own = &mut given.write()[index];
        own.text = Some(event_target_value(&event)).filter(|text| !text.is_empty());
        own.selected.retain(|_| many);
    };
    let field = question.text_input.as_ref().map(|input| {
        let typed = move || given.read()[index].text.clone().unwrap_or_default();
        view! { <input class="field" placeholder=input.placeholder.clone() aria-label=question.title.clone() prop:value=typed on:input=on_input /> }
    });
    view! {
        <fieldset class="question">
            <legend>{revealed(&question.title)}{question.optional.then_some(" (optional)")}</legend>
            {question.options.iter().map(option).collect_view()}
            {field}
        </fieldset>
    }
    .into_any()
}
