//! Notifications, devices, machines and rules.

use leptos::prelude::*;

use super::{
    controls::{button, failure, group, live, nothing, problem, text, when},
    devices::devices,
    icon::icons,
    machines::machines,
    rules::rules,
};
use crate::{
    browser::{self, push},
    hooks::{CallState, use_call},
    ws_types::{access::GetServer, phone::TestPush},
};

fn section(title: &'static str, content: Vec<AnyView>) -> AnyView {
    view! { <section class="stack tight"><h3>{title}</h3>{content}</section> }.into_any()
}

fn entry(name: String, about: AnyView, action: AnyView) -> AnyView {
    let words = group("item", vec![text("truncate strong", name), about]);
    group("entry", vec![words, action])
}

pub fn settings() -> AnyView {
    let action = CallState::default();
    let sections = vec![
        section(
            "Notifications",
            vec![notifications(action), failure(action)],
        ),
        section("Devices", devices()),
        section("Machines", machines()),
        section("Rules", rules()),
    ];
    group("stack", sections)
}

fn notifications(action: CallState) -> AnyView {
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
    let switch = live(move || {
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
    });
    vec![switch, when(move || on.get(), test)].into_any()
}

/// A way to try them, and why the last one failed if it did.
fn test() -> AnyView {
    let action = CallState::default();
    let has_arrived = RwSignal::new(false);
    let server = use_call(|| Some(GetServer {}));
    let send = move || {
        has_arrived.set(false);
        action.run(TestPush::default(), move |()| has_arrived.set(true));
    };
    let result = live(move || {
        let earlier = || server.get()?.ok()?.device?.push_problem;
        if action.busy.get() {
            text("muted", "Sent. Waiting for it to arrive…")
        } else if has_arrived.get() {
            text("muted", "The test notification has arrived.")
        } else if let Some(why) = action.error.get().or_else(earlier) {
            problem(format!("The last notification failed: {why}."))
        } else {
            nothing()
        }
    });
    vec![
        button("button", icons::BELL, "Send a test notification", send),
        result,
    ]
    .into_any()
}
