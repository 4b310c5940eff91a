//! The last step before a rule is saved: what it would have done.

use leptos::prelude::*;

use super::describe_scope;
use crate::{
    browser::{self, api},
    components::controls::{
        armed_button, button, failure, group, in_view, live, loaded, problem, text, when, with_code,
    },
    hooks::{CallState, use_arming, use_call, use_connection},
    state::{
        Tone,
        rules::{history, summary},
    },
    ws_types::{
        Actor, describe_ending,
        machines::On,
        rules::{AddRule, PastRequest, PreviewRule, RulePreview},
    },
};

/// Shows a rule's preview, and saves it on a tap. `leave` is told whether it was saved.
pub fn confirm(rule: On<AddRule>, leave: impl Fn(bool) + Copy + Send + Sync + 'static) -> AnyView {
    let connection = use_connection();
    let action = CallState::default();
    let rule = StoredValue::new(rule);
    let preview = use_call(move || {
        let On { machine, call } = rule.get_value();
        Some(On::new(machine, PreviewRule(call.terms)))
    });
    let arming = use_arming(move || preview.track());
    // The rule may answer the prompt that offered it, and so take this away before the reply comes.
    let save = move || {
        let request = rule.get_value();
        action.busy.set(true);
        browser::spawn(async move {
            let saved = api::call(&request).await;
            if saved.is_ok() {
                connection.notify(Tone::Info, "The rule was saved");
            }
            if action.busy.try_set(false).is_none() {
                saved.map_or_else(|why| action.error.set(Some(why)), |_| leave(true));
            }
        });
    };
    let can_save = move || matches!(*preview.read(), Some(Ok(_))) && !action.busy.get();
    let buttons = move || {
        preview.track();
        let save = move || armed_button("button primary", "Save rule".into(), arming, save);
        let back = button("button", "", "Back", move || leave(false));
        in_view("line", vec![back, when(can_save, save)].into_any())
    };
    let seconds = rule.read_value().call.seconds;
    let shown = loaded(preview, move |preview| describe(&preview, seconds));
    group("stack tight", vec![shown, failure(action), live(buttons)])
}

fn describe(preview: &RulePreview, seconds: Option<u64>) -> AnyView {
    let time = match seconds {
        Some(seconds) => format!(
            "until {}",
            browser::dates::date(browser::now() + seconds * 1000)
        ),
        None => "until it is removed".into(),
    };
    let example = |past: &PastRequest| {
        let ending = describe_ending(past.outcome, &Actor::default());
        group(
            "line",
            vec![text("muted", ending), text("truncate mono", &past.subject)],
        )
    };
    let mut parts = vec![
        with_code("strong", &summary(&preview.terms)),
        text(
            "muted",
            format!(
                "{}, for every agent, {time}.",
                describe_scope(&preview.terms.scope)
            ),
        ),
        text("", history(preview)),
        group("examples", preview.examples.iter().map(example).collect()),
    ];
    parts.extend(preview.warning.clone().map(problem));
    parts.extend(preview.notes.iter().map(|note| with_code("muted", note)));
    group("stack tight rule-preview", parts)
}
