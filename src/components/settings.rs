//! Notifications, devices and rules.

use leptos::prelude::*;

use super::{
    controls::{button, failure, group, live, text},
    devices::devices,
    icon::icons,
    rules::rules,
};
use crate::{
    browser::{self, push},
    hooks::Action,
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
        section("Rules", rules()),
    ];
    group("stack", sections)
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
