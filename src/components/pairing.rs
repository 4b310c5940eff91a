//! Logging this browser in, by a link or by typing its code.

use leptos::prelude::*;

use super::{
    controls::{field, form, text},
    icon::{icon, icons},
};
use crate::{
    browser::{self, api},
    hooks::{CallState, drop_outbox, take_fragment},
    ws_types::access::Pair,
};

const REVOKED: &str =
    "This device's login was revoked, so it no longer gets prompts or notifications.";

/// What the ledger calls this device, unless the user says otherwise.
fn device_name() -> String {
    let agent = window().navigator().user_agent().unwrap_or_default();
    let find = |names: &[(&str, &'static str)]| {
        names
            .iter()
            .find(|(mark, _)| agent.contains(mark))
            .map(|(_, name)| *name)
    };
    let browser = find(&[
        ("Firefox", "Firefox"),
        ("Edg", "Edge"),
        ("Chrome", "Chrome"),
        ("Safari", "Safari"),
    ]);
    let system = find(&[
        ("iPhone", "iPhone"),
        ("iPad", "iPad"),
        ("Android", "Android"),
        ("Mac", "Mac"),
        ("Windows", "Windows"),
    ]);
    format!(
        "{} on {}",
        browser.unwrap_or("Browser"),
        system.unwrap_or("Linux")
    )
}

fn pair(action: CallState, code: String, name: String) {
    let replaces = untrack(api::token);
    action.run(
        Pair {
            code,
            name,
            replaces,
        },
        |login| {
            drop_outbox();
            api::set_token(Some(login.token));
        },
    );
}

/// Pairs whenever the address has a code.
pub fn pair_from_address() -> CallState {
    let action = CallState::default();
    let check = move || {
        if let Some(code) = take_fragment("pair") {
            pair(action, code, device_name());
        }
    };
    check();
    browser::listen(&window(), "hashchange", move |_| check());
    action
}

pub fn pairing(action: CallState) -> AnyView {
    let code = RwSignal::new(String::new());
    let name = RwSignal::new(device_name());
    let fields = vec![
        field("Pairing code", "XXXXX-XXXXX", code),
        field("This device's name", "", name),
    ];
    view! {
        <main class="pairing">
            <span class="logo">{icon(icons::LOGO)}</span>
            <h1>"Pair with Beckon"</h1>
            {api::was_revoked().then(|| text("callout", REVOKED))}
            <p class="muted">"Run "<code>"beckon pair"</code>" where your agents are. Open its link, or type its code or paste the link here."</p>
            {form(action, "Pair", fields, move || pair(action, code.get_untracked(), name.get_untracked()))}
        </main>
    }
    .into_any()
}
