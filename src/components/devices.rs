//! The devices that can log in: renaming, revoking and inviting them.

use leptos::prelude::*;

use super::{
    controls::{
        armed_button, button, failure, field, form, group, icon_button, live, loaded, text,
    },
    icon::icons,
};
use crate::{
    browser::{self, api},
    hooks::{Action, use_arming, use_call},
    state::text::ago,
    ws_types::access::{CreatePairing, Device, ListDevices, Pairing, RenameDevice, RevokeDevice},
};

/// What a device's row is showing.
#[derive(Clone, Copy, PartialEq)]
enum Step {
    Listed,
    Renaming,
    Confirming,
}

pub fn devices() -> Vec<AnyView> {
    let changed = Trigger::new();
    let all = use_call(move || {
        changed.track();
        Some(ListDevices {})
    });
    let rows = loaded(all, move |all| {
        group(
            "",
            all.into_iter().map(|device| row(device, changed)).collect(),
        )
    });
    vec![rows, invitation()]
}

fn row(device: Device, changed: Trigger) -> AnyView {
    let step = RwSignal::new(Step::Listed);
    live(move || {
        let step_now = step.get();
        untrack(|| match step_now {
            Step::Listed => listed(&device, step),
            Step::Renaming => renaming(&device, step, changed),
            Step::Confirming => confirming(&device, step, changed),
        })
    })
}

fn listed(device: &Device, step: RwSignal<Step>) -> AnyView {
    let seen = match device.last_seen_at {
        _ if device.current => "This device".into(),
        Some(at) => format!("Seen {}", ago(at, browser::now())),
        None => "Never used".into(),
    };
    let about = vec![
        text("truncate strong", &device.name),
        text("muted", seen),
        text(
            "muted",
            format!("Paired {}", browser::date(device.created_at)),
        ),
    ];
    let verb = if device.current { "Log out" } else { "Revoke" };
    let parts = vec![
        group("item", about),
        icon_button(icons::EDIT, "Rename", move || step.set(Step::Renaming)),
        button("button small danger", "", verb, move || {
            step.set(Step::Confirming)
        }),
    ];
    group("entry", parts)
}

fn renaming(device: &Device, step: RwSignal<Step>, changed: Trigger) -> AnyView {
    let action = Action::default();
    let name = RwSignal::new(device.name.clone());
    let device_id = device.device_id.clone();
    let save = move || {
        let request = RenameDevice {
            device_id: device_id.clone(),
            name: name.get_untracked(),
        };
        action.run(request, move |()| changed.notify());
    };
    let form = form(action, "Save", vec![field("Name", "", name)], save);
    let cancel = icon_button(icons::CLOSE, "Cancel", move || step.set(Step::Listed));
    group(
        "beside renaming",
        vec![group("inline-form", vec![form]), cancel],
    )
}

fn confirming(device: &Device, step: RwSignal<Step>, changed: Trigger) -> AnyView {
    let action = Action::default();
    let (device_id, is_current) = (device.device_id.clone(), device.current);
    let revoke = move || {
        let device_id = device_id.clone();
        if is_current {
            browser::spawn(
                async move { _ = action.error.try_set(api::log_out(device_id).await.err()) },
            );
        } else {
            action.run(RevokeDevice { device_id }, move |()| changed.notify());
        }
    };
    let (question, verb) = match is_current {
        true => ("Log this device out?".to_owned(), "Yes, log out"),
        false => (format!("Revoke “{}”?", device.name), "Yes, revoke"),
    };
    // Cancel is where the first tap was.
    let buttons = vec![
        armed_button(
            "button small danger",
            verb.into(),
            use_arming(|| ()),
            revoke,
        ),
        button("button small", "", "Cancel", move || step.set(Step::Listed)),
    ];
    let question = group(
        "item",
        vec![
            text("strong", question),
            text("muted", "It must then be paired again."),
        ],
    );
    vec![
        group("entry", vec![question, group("line", buttons)]),
        failure(action),
    ]
    .into_any()
}

fn invitation() -> AnyView {
    let action = Action::default();
    let pairing = RwSignal::new(None);
    let invite = live(move || {
        let Some(Pairing { url, code, .. }) = pairing.get() else {
            let create = move || action.run(CreatePairing {}, move |made| pairing.set(Some(made)));
            return button("button", icons::DEVICE, "Pair another device", create);
        };
        let address = url.split('#').next().unwrap_or_default();
        let how = format!("Open {address} there, and type this within ten minutes:");
        group(
            "invite",
            vec![text("muted", how), text("pairing-code", code)],
        )
    });
    vec![invite, failure(action)].into_any()
}
