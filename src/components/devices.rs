//! The devices that can log in: renaming, revoking and inviting them.

use leptos::prelude::*;

use super::{
    controls::{
        armed_button, button, drop_down, failure, field, form, group, icon_button, if_full, live,
        loaded, text, with_code,
    },
    icon::icons,
};
use crate::{
    browser::{self, api},
    hooks::{CallState, use_arming, use_call, use_connection},
    state::text::ago,
    ws_types::{
        Rights,
        access::{
            CreatePairing, Device, GetServer, ListDevices, Pairing, RenameDevice, RevokeDevice,
            ServerInfo,
        },
        phone::{DrawQr, QrDrawing},
    },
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
    if use_connection().rights() < Rights::Full {
        let own = move |server: ServerInfo| server.device.map(|it| row(it, changed)).into_any();
        return vec![loaded(use_call(|| Some(GetServer {})), own)];
    }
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

fn rights_label(rights: Rights) -> &'static str {
    match rights {
        Rights::View => "View only",
        Rights::Answer => "View and answer",
        Rights::Full => "Full rights",
    }
}

fn listed(device: &Device, step: RwSignal<Step>) -> AnyView {
    let seen = match device.last_seen_at {
        _ if device.current => "This device".into(),
        Some(at) => format!("Seen {}", ago(at, browser::now())),
        None => "Never used".into(),
    };
    let signing = if device.signs {
        "Signs its requests"
    } else {
        "Unsigned"
    };
    let about = vec![
        text("truncate strong", &device.name),
        text("muted", seen),
        text(
            "muted",
            format!("{} · {signing}", rights_label(device.rights)),
        ),
        text(
            "muted",
            format!("Paired {}", browser::dates::date(device.created_at)),
        ),
    ];
    let verb = if device.current { "Log out" } else { "Revoke" };
    let parts = vec![
        group("item", about),
        if_full(move || icon_button(icons::EDIT, "Rename", move || step.set(Step::Renaming))),
        button("button small danger", "", verb, move || {
            step.set(Step::Confirming)
        }),
    ];
    group("entry", parts)
}

fn renaming(device: &Device, step: RwSignal<Step>, changed: Trigger) -> AnyView {
    let action = CallState::default();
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
    let action = CallState::default();
    let device_id = device.device_id.clone();
    let is_current = device.current;
    let revoke = move || {
        let device_id = device_id.clone();
        if is_current {
            browser::spawn(async move {
                action.error.try_set(api::log_out().await.err());
            });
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
    let action = CallState::default();
    let pairing = RwSignal::new(None);
    let invite = live(move || {
        let Some(Pairing { url, code, .. }) = pairing.get() else {
            let rights = RwSignal::new(Rights::Full);
            let choices = Rights::ALL
                .into_iter()
                .rev()
                .map(|it| (rights_label(it).into(), it));
            let create = move || {
                let request = CreatePairing {
                    rights: rights.get_untracked(),
                };
                action.run(request, move |made| pairing.set(Some(made)));
            };
            let controls = vec![
                button("button", icons::DEVICE, "Pair another device", create),
                drop_down("Its rights", choices.collect(), rights),
            ];
            return group("pair-another", controls);
        };
        let address = url.split('#').next().unwrap_or_default();
        let how =
            format!("Scan this, or open {address} there and type the code within ten minutes:");
        let mut parts = vec![
            text("muted", how),
            untrack(|| qr_code(url.clone())),
            text("pairing-code", code),
        ];
        if ["//127.", "//localhost", "//[::1]"]
            .iter()
            .any(|it| address.contains(it))
        {
            let words = "Only the server's own machine can open that address. For a phone, run `beckon phone` there.";
            parts.push(group("callout", vec![with_code("", words)]));
        }
        group("invite", parts)
    });
    vec![invite, failure(action)].into_any()
}

fn qr_code(text: String) -> AnyView {
    let drawing = use_call(move || Some(DrawQr { text: text.clone() }));
    loaded(drawing, |QrDrawing { size, path }| {
        view! { <svg class="qr" role="img" aria-label="QR code" viewBox=format!("0 0 {size} {size}")><path d=path /></svg> }
            .into_any()
    })
}
