//! Notifications, devices and network rules.

use leptos::prelude::*;

use super::{
    controls::{armed_button, button, failure, group, live, loaded, nothing, path, text},
    devices::devices,
    icon::icons,
};
use crate::{
    browser::{self, push},
    hooks::{Action, use_arming, use_call},
    ws_types::network::{ListRules, RemoveRule, Rule},
};

fn section(title: &'static str, content: Vec<AnyView>) -> AnyView {
    view! { <section class="stack tight"><h3>{title}</h3>{content}</section> }.into_any()
}

fn entry(name: String, about: AnyView, action: AnyView) -> AnyView {
    let words = group("item", vec![text("truncate strong", name), about]);
    group("entry", vec![words, action])
}

pub fn settings() -> AnyView {
    let action = Action::default();
    let sections = vec![
        section(
            "Notifications",
            vec![notifications(action), failure(action)],
        ),
        section("Devices", devices()),
        rules(),
    ];
    group("stack", sections)
}

fn rules() -> AnyView {
    let action = Action::default();
    let changed = Trigger::new();
    let all = use_call(move || {
        changed.track();
        Some(ListRules {})
    });
    // The next rule moves to where a removed one was.
    let arming = use_arming(move || all.track());
    let rule = move |rule: Rule| {
        let id = rule.id;
        let remove = move || action.run(RemoveRule { id }, move |()| changed.notify());
        let remove = armed_button("button small", "Remove".into(), arming, remove);
        entry(
            format!("{}:{}", rule.host, rule.port),
            path("muted", rule.project),
            remove,
        )
    };
    loaded(all, move |all| {
        if all.is_empty() {
            return nothing();
        }
        let mut rows: Vec<_> = all.into_iter().map(rule).collect();
        rows.push(failure(action));
        section("Hosts that are always allowed", rows)
    })
}

fn notifications(action: Action) -> AnyView {
    if let Some(why) = push::obstacle() {
        return text("callout", why);
    }
    let on = RwSignal::new(false);
    browser::spawn(async move {
        if let Some(subscription) = push::subscription().await {
            on.try_set(push::announce(&subscription).await.is_ok());
        }
    });
    let toggle = move || {
        let turn_on = !on.get_untracked();
        browser::spawn(async move {
            let result = if turn_on {
                push::subscribe().await
            } else {
                push::unsubscribe().await
            };
            on.try_set(result.is_ok() == turn_on);
            action.error.try_set(result.err());
        });
    };
    live(move || {
        let (state, verb) = if on.get() {
            ("On for this device", "Turn off")
        } else {
            ("Off for this device", "Turn on")
        };
        entry(
            state.into(),
            text("truncate muted", "Prompts, reminders and finished turns"),
            button("button small", icons::BELL, verb, toggle),
        )
    })
}
