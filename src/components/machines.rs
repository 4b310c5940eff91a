//! A home's machines: choosing one, and their list.

use leptos::prelude::*;

use super::{
    controls::{
        armed_button, button, drop_down, failure, group, if_full, live, loaded, nothing, text,
        with_code,
    },
    icon::icons,
};
use crate::{
    browser,
    hooks::{CallState, use_arming, use_call, use_clock, use_connection},
    state::{Tone, text::ago},
    ws_types::machines::{
        self, InviteMachine, ListMachineSessions, ListMachines, MachineInvitation, RemoveMachine,
    },
};

/// The name of the machine that a form is for. It is empty for the home itself.
pub type ChosenMachine = StoredValue<String>;

const REFRESH_MS: u32 = 3_000;
/// A fleet's further machines are only counted.
const MAX_ROWS: usize = 50;

/// A choice among the home and its machines, if it has any.
pub fn machine_picker(chosen: RwSignal<String>) -> AnyView {
    let all = use_call(|| Some(ListMachines {}));
    live(move || {
        let all = all.get().and_then(Result::ok).unwrap_or_default();
        if all.is_empty() {
            return nothing();
        }
        let mut choices = vec![("On the home".to_owned(), String::new())];
        for machine in all {
            let state = if machine.online { "" } else { " (away)" };
            choices.push((format!("On {}{state}", machine.name), machine.name));
        }
        drop_down("Machine", choices, chosen)
    })
}

/// The list in Settings.
pub fn machines() -> Vec<AnyView> {
    let now = use_clock(REFRESH_MS);
    let changed = Trigger::new();
    let removing = RwSignal::new(None);
    let reply = use_call(move || {
        now.track();
        changed.track();
        Some(ListMachines {})
    });
    // The rows are made anew only when they would differ, so that no tap falls between two.
    let shown = RwSignal::new(None);
    Effect::new(move || {
        let mut all = reply.get();
        for machine in all.iter_mut().flatten().flatten().filter(|it| it.online) {
            machine.last_seen_at = 0;
        }
        if all != shown.get_untracked() {
            shown.set(all);
        }
    });
    let rows = loaded(shown, move |all: Vec<machines::Machine>| {
        let row =
            |machine: &machines::Machine| match removing.read().as_ref() == Some(&machine.name) {
                true => untrack(|| confirming(machine.name.clone(), removing, changed)),
                false => listed(machine, removing),
            };
        let mut rows: Vec<_> = all.iter().take(MAX_ROWS).map(row).collect();
        if all.is_empty() {
            rows.push(text(
                "muted",
                "Other computers can join this one. Their sessions then show here.",
            ));
        } else if all.len() > MAX_ROWS {
            let words = format!(
                "{} more: `beckon machines` lists them.",
                all.len() - MAX_ROWS
            );
            rows.push(with_code("muted", &words));
        }
        group("", rows)
    });
    vec![rows, if_full(invitation)]
}

fn listed(machine: &machines::Machine, removing: RwSignal<Option<String>>) -> AnyView {
    let connection = use_connection();
    let action = CallState::default();
    let state = match machine.online {
        true => "Online".into(),
        false => format!(
            "Away, last seen {}",
            ago(machine.last_seen_at, browser::now())
        ),
    };
    let facts = format!("{} running · Beckon {}", machine.sessions, machine.version);
    let about = vec![
        text("truncate strong", &machine.name),
        text("muted", state),
        text("muted", facts),
    ];
    let name = StoredValue::new(machine.name.clone());
    let list_all = move || {
        action.run(
            ListMachineSessions {
                name: name.get_value(),
            },
            move |all| {
                connection.change(|view| view.put_missing_sessions(all));
                connection.notify(
                    Tone::Info,
                    format!("All sessions of {} are in the list", name.read_value()),
                );
            },
        );
    };
    let remove = move || {
        button("button small danger", "", "Remove", move || {
            removing.set(Some(name.get_value()))
        })
    };
    let parts = vec![
        group("item", about),
        button("button small", "", "List all", list_all),
        if_full(remove),
    ];
    vec![group("entry machine", parts), failure(action)].into_any()
}

fn confirming(name: String, removing: RwSignal<Option<String>>, changed: Trigger) -> AnyView {
    let action = CallState::default();
    let question = vec![
        text("strong", format!("Remove “{name}”?")),
        text(
            "muted",
            "Its agents keep running. To come back, it must join again.",
        ),
    ];
    let remove = move || {
        action.run(RemoveMachine { name: name.clone() }, move |()| {
            changed.notify()
        })
    };
    // Cancel is where the first tap was.
    let buttons = vec![
        armed_button(
            "button small danger",
            "Yes, remove".into(),
            use_arming(|| ()),
            remove,
        ),
        button("button small", "", "Cancel", move || removing.set(None)),
    ];
    let entry = group(
        "entry",
        vec![group("item", question), group("line", buttons)],
    );
    vec![entry, failure(action)].into_any()
}

fn invitation() -> AnyView {
    let action = CallState::default();
    let made = RwSignal::new(None);
    let shown = live(move || {
        let Some(MachineInvitation { link, warning, .. }) = made.get() else {
            let invite = move || action.run(InviteMachine::default(), move |it| made.set(Some(it)));
            return button("button", icons::PLUS, "Add a machine", invite);
        };
        let mut parts = vec![
            text(
                "muted",
                "Run this on the other machine within an hour. It works once.",
            ),
            text("mono join-command", format!("beckon join '{link}'")),
        ];
        parts
            .extend(warning.map(|it| group("callout", vec![with_code("", &format!("But {it}."))])));
        group("stack tight", parts)
    });
    vec![shown, failure(action)].into_any()
}
