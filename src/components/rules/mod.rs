//! The rules that answer in the user's place: their list, and adding one.

mod confirm;
mod form;

use leptos::prelude::*;

pub use self::confirm::confirm;
use super::{
    controls::{
        armed_button, button, failure, group, if_full, live, loaded, text, when, with_code,
    },
    icon::icons,
    machines::{ChosenMachine, machine_picker},
};
use crate::{
    browser,
    hooks::{Arming, CallState, use_arming, use_call, use_connection},
    state::{
        rules::{summary, times},
        text::{ago, folder_name, session_title},
    },
    ws_types::{
        machines::On,
        network::RemoveRule,
        rules::{ListAllRules, Rule, Scope},
    },
};

const NONE_YET: &str = "With no rule, every request is asked. A rule holds for every agent.";

pub fn rules() -> Vec<AnyView> {
    let machine = RwSignal::new(String::new());
    let list = live(move || {
        let machine = machine.get();
        untrack(|| group("stack tight", rules_of(StoredValue::new(machine))))
    });
    vec![machine_picker(machine), list]
}

fn rules_of(machine: ChosenMachine) -> Vec<AnyView> {
    let action = CallState::default();
    let is_adding = RwSignal::new(false);
    let changed = Trigger::new();
    let all = use_call(move || {
        changed.track();
        is_adding.track();
        Some(On::new(machine.get_value(), ListAllRules {}))
    });
    // The next rule moves to where a removed one was.
    let arming = use_arming(move || all.track());
    let list = loaded(all, move |all| match all.is_empty() {
        true => text("muted", NONE_YET),
        false => group(
            "",
            all.iter()
                .map(|it| row(machine, it, action, arming, changed))
                .collect(),
        ),
    });
    let offer = move || {
        button("button", icons::PLUS, "Add a rule", move || {
            is_adding.set(true)
        })
    };
    vec![
        list,
        failure(action),
        if_full(move || when(move || !is_adding.get(), offer)),
        when(
            move || is_adding.get(),
            move || form::rule_form(machine, is_adding),
        ),
    ]
}

fn row(
    machine: ChosenMachine,
    rule: &Rule,
    action: CallState,
    arming: Arming,
    changed: Trigger,
) -> AnyView {
    let mut about = describe_scope(&rule.terms.scope);
    if let Some(at) = rule.expires_at {
        about += &format!(", until {}", browser::dates::date(at));
    }
    let uses = match rule.last_used_at {
        Some(at) => format!(
            "Used {}, last {}",
            times(rule.uses),
            ago(at, browser::now())
        ),
        None => "Not used yet".into(),
    };
    let mut words = vec![
        with_code("strong", &summary(&rule.terms)),
        text("muted", about),
    ];
    if !rule.terms.reason.is_empty() {
        words.push(text("muted", &rule.terms.reason));
    }
    words.push(text("muted", uses));
    let id = rule.id;
    let remove = move || {
        action.run(On::new(machine.get_value(), RemoveRule { id }), move |()| {
            changed.notify()
        })
    };
    let remove = if_full(move || armed_button("button small", "Remove".into(), arming, remove));
    group("entry rule", vec![group("item", words), remove])
}

fn describe_scope(scope: &Scope) -> String {
    match scope {
        Scope::Session { session_id } => match untrack(|| use_connection().session(session_id)) {
            Some(session) => format!("In the session “{}”", session_title(&session)),
            None => "In a past session".into(),
        },
        Scope::Project { folder } => format!("In {} ({folder})", folder_name(folder)),
        Scope::Everywhere => "Everywhere".into(),
        Scope::AllMachines => "On all machines".into(),
    }
}
