//! Help with deciding: a rule for what keeps being allowed, and another agent's opinion.

use std::sync::Arc;

use leptos::prelude::*;

use crate::{
    components::{
        controls::{armed_button, failure, group, live, nothing, with_code},
        rules::confirm,
    },
    hooks::{CallState, use_arming, use_call, use_connection, use_route},
    state::{
        rights::can_be_assessed,
        rules::{covered, times},
    },
    ws_types::{
        InteractivePrompt,
        calls::AskSecondOpinion,
        machines::On,
        rules::{AddRule, SuggestRule, Suggestion},
    },
};

const TWO_HOURS: u64 = 2 * 3600;

pub fn advice(prompt: Arc<InteractivePrompt>) -> AnyView {
    let request_id = prompt.request_id.clone();
    let has_action = prompt.content.action.is_some();
    let suggested = use_call(move || {
        let request_id = request_id.clone();
        has_action.then_some(SuggestRule { request_id })
    });
    let machine = prompt.machine.clone();
    let offer = live(move || match suggested.get() {
        Some(Ok(Some(suggestion))) => untrack(|| offer(machine.clone(), suggestion)),
        _ => nothing(),
    });
    vec![offer, second_opinion(&prompt)].into_any()
}

fn offer(machine: String, suggestion: Suggestion) -> AnyView {
    let chosen = RwSignal::new(None::<AddRule>);
    let arming = use_arming(move || chosen.track());
    live(move || {
        if let Some(rule) = chosen.get() {
            let rule = On::new(&machine, rule);
            return group(
                "offer",
                vec![untrack(|| confirm(rule, move |_| chosen.set(None)))],
            );
        }
        let question = format!(
            "Allowed {} here: {}. Allow it for every agent?",
            times(suggestion.times),
            covered(&suggestion.terms)
        );
        let choice = |label: &str, seconds| {
            let terms = suggestion.terms.clone();
            let choose = move || {
                chosen.set(Some(AddRule {
                    terms: terms.clone(),
                    seconds,
                }))
            };
            armed_button("button small", label.into(), arming, choose)
        };
        let choices = vec![
            choice("For 2 hours…", Some(TWO_HOURS)),
            choice("Always…", None),
        ];
        group(
            "offer",
            vec![with_code("", &question), group("line", choices)],
        )
    })
}

fn second_opinion(prompt: &InteractivePrompt) -> AnyView {
    if !can_be_assessed(&prompt.content) {
        return nothing();
    }
    let connection = use_connection();
    let route = use_route();
    let action = CallState::default();
    let request_id = prompt.request_id.clone();
    let ask = move || {
        let request_id = request_id.clone();
        action.run(AskSecondOpinion { request_id }, move |review| {
            let id = review.session_id.clone();
            let parent = review.parent.clone().unwrap_or_default();
            connection.change(|view| view.put_session(review));
            route.open_review(&parent, id);
        });
    };
    let button = armed_button(
        "button small quiet second-opinion",
        "Ask for a second opinion".into(),
        use_arming(|| ()),
        ask,
    );
    vec![button, failure(action)].into_any()
}
