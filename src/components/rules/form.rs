//! The form for a new rule.

use leptos::prelude::*;

use super::confirm;
use crate::{
    components::controls::{
        button, drop_down, field, form, group, in_view, live, nothing, segments, when,
    },
    hooks::{CallState, use_connection},
    state::text::{folder_name, session_title},
    ws_types::{
        Status,
        rules::{AddRule, RuleEffect, RuleKind, Scope, Terms},
    },
};
use crate::{components::machines::ChosenMachine, ws_types::machines::On};

const HOUR: u64 = 3600;

/// Each kind's name, its field's label, and an example.
const KINDS: [(RuleKind, &str, &str, &str); 5] = [
    (
        RuleKind::Command,
        "Commands",
        "Words, and * for any further ones",
        "cargo test *",
    ),
    (
        RuleKind::Edit,
        "Edits",
        "File or folder, from the project's top",
        "src",
    ),
    (
        RuleKind::Read,
        "Reads",
        "File or folder, from the project's top",
        "~/notes",
    ),
    (RuleKind::Host, "Hosts", "Host", "*.example.com"),
    (
        RuleKind::Mcp,
        "MCP tools",
        "Server and tool",
        "github.get_issue",
    ),
];

/// The projects with a session, then the running sessions, then everywhere.
fn scopes(machine: &str) -> Vec<(String, Scope)> {
    let mut sessions = use_connection().sessions().unwrap_or_default();
    let has_machines = sessions.iter().any(|it| !it.machine.is_empty());
    sessions.retain(|it| it.machine == machine);
    let mut scopes = Vec::new();
    for session in sessions.iter().rev() {
        let folder = session.cwd.clone();
        let choice = (
            format!("In {}", folder_name(&folder)),
            Scope::Project { folder },
        );
        if !scopes.contains(&choice) {
            scopes.push(choice);
        }
    }
    for session in sessions.iter().filter(|it| it.status != Status::Ended) {
        let session_id = session.session_id.clone();
        scopes.push((
            format!("Only in “{}”", session_title(session)),
            Scope::Session { session_id },
        ));
    }
    scopes.push(("Everywhere".into(), Scope::Everywhere));
    if has_machines && machine.is_empty() {
        scopes.push(("On all machines".into(), Scope::AllMachines));
    }
    scopes
}

pub fn rule_form(machine: ChosenMachine, is_open: RwSignal<bool>) -> AnyView {
    let scopes = scopes(&machine.read_value());
    let effect = RwSignal::new("allow".to_owned());
    let kind = RwSignal::new(KINDS[0]);
    let pattern = RwSignal::new(String::new());
    let scope = RwSignal::new(scopes[0].1.clone());
    let seconds = RwSignal::new(None);
    let reason = RwSignal::new(String::new());
    let is_denial = move || *effect.read() == "deny";
    let effects = vec![
        ("allow".into(), "Allow".into()),
        ("deny".into(), "Deny".into()),
    ];
    let times = vec![
        ("Until it is removed".into(), None),
        ("For 2 hours".into(), Some(2 * HOUR)),
        ("For a day".into(), Some(24 * HOUR)),
        ("For a week".into(), Some(7 * 24 * HOUR)),
    ];
    let fields = vec![
        segments("A new rule", effects, effect),
        drop_down("What", KINDS.map(|kind| (kind.1.into(), kind)).into(), kind),
        live(move || {
            let (_, _, label, example) = kind.get();
            field(label, example, pattern)
        }),
        when(is_denial, move || {
            field("Reason, for the agent", "Use the staging database", reason)
        }),
        drop_down("Where", scopes, scope),
        drop_down("How long", times, seconds),
    ];
    let reviewed = RwSignal::new(None);
    let review = move || {
        let terms = Terms {
            effect: if is_denial() {
                RuleEffect::Deny
            } else {
                RuleEffect::Allow
            },
            kind: kind.get().0,
            pattern: pattern.get(),
            scope: scope.get(),
            reason: if is_denial() {
                reason.get()
            } else {
                String::new()
            },
        };
        let seconds = seconds.get();
        reviewed.set(Some(On::new(
            machine.get_value(),
            AddRule { terms, seconds },
        )));
    };
    let leave = move |is_saved: bool| match is_saved {
        true => is_open.set(false),
        false => reviewed.set(None),
    };
    let confirmation = live(move || {
        reviewed
            .get()
            .map_or_else(nothing, |rule| untrack(|| confirm(rule, leave)))
    });
    let cancel = button("button quiet", "", "Cancel", move || is_open.set(false));
    let editor = group(
        "stack tight",
        vec![form(CallState::default(), "Review", fields, review), cancel],
    );
    // The form stays in the page, so that Back finds it as it was.
    let content =
        view! { <div hidden=move || reviewed.read().is_some()>{editor}</div>{confirmation} };
    in_view("rule-form", content.into_any())
}
