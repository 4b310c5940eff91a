//! Notifications, devices and network rules.

use leptos::prelude::*;

use super::{
    controls::{button, group, live, loaded, nothing, problem, text},
    icon::icons,
};
use crate::{
    browser::{self, push},
    hooks::{Action, use_call},
    state::text::ago,
    ws_types::{
        access::{CreatePairing, Device, ListDevices, Pairing, RevokeDevice},
        network::{ListRules, RemoveRule, Rule},
    },
};

fn section(title: &'static str, content: Vec<AnyView>) -> AnyView {
    view! { <section class="stack tight"><h3>{title}</h3>{content}</section> }.into_any()
}

fn entry(name: String, about: String, action: AnyView) -> AnyView {
    group(
        "entry",
        vec![
            group(
                "item",
                vec![text("truncate strong", name), text("truncate muted", about)],
            ),
            action,
        ],
    )
}

pub fn settings() -> AnyView {
    let (action, changed, pairing) = (Action::default(), Trigger::new(), RwSignal::new(None));
    let device = move |Device {
                           device_id,
                           name,
                           current,
                           last_seen_at,
                           ..
                       }| {
        let about = if current {
            "This device".into()
        } else {
            last_seen_at.map_or("Never used".into(), |at| {
                format!("Seen {}", ago(at, browser::now()))
            })
        };
        let revoke = move || {
            action.run(
                RevokeDevice {
                    device_id: device_id.clone(),
                },
                move |()| changed.notify(),
            )
        };
        entry(
            name,
            about,
            button(
                "button small danger",
                "",
                if current { "Log out" } else { "Revoke" },
                revoke,
            ),
        )
    };
    let rule = move |Rule {
                         id,
                         project,
                         host,
                         port,
                     }| {
        let remove = move || action.run(RemoveRule { id }, move |()| changed.notify());
        entry(
            format!("{host}:{port}"),
            project,
            button("button small", "", "Remove", remove),
        )
    };
    let invite = move || match pairing.get() {
        Some(Pairing { url, code, .. }) => {
            let address = url.split('#').next().unwrap_or_default();
            group(
                "invite",
                vec![
                    text(
                        "muted",
                        format!("Open {address} there, and type this within ten minutes:"),
                    ),
                    text("pairing-code", code),
                ],
            )
        }
        None => button("button", icons::DEVICE, "Pair another device", move || {
            action.run(CreatePairing {}, move |made| pairing.set(Some(made)))
        }),
    };
    let devices = use_call(move || Some(ListDevices {}).inspect(|_| changed.track()));
    let rules = use_call(move || Some(ListRules {}).inspect(|_| changed.track()));
    let rules = loaded(rules, move |all| {
        if all.is_empty() {
            nothing()
        } else {
            section(
                "Hosts that are always allowed",
                all.into_iter().map(rule).collect(),
            )
        }
    });
    group(
        "stack",
        vec![
            section("Notifications", vec![notifications(action)]),
            section(
                "Devices",
                vec![
                    loaded(devices, move |all| {
                        group("", all.into_iter().map(device).collect())
                    }),
                    live(invite),
                ],
            ),
            rules,
            live(move || action.error.get().map_or_else(nothing, problem)),
        ],
    )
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
            "Prompts, reminders and finished turns".into(),
            button("button small", icons::BELL, verb, toggle),
        )
    })
}
