//! Past decisions: a list with filters, and each one as it was shown.

use leptos::prelude::*;

use super::{
    controls::{button, drop_down, empty, field, group, loaded, nothing, text, when},
    decision::{choices, ending},
    icon::icons,
    overlay::{badge, body},
    revealed::revealed_by,
};
use crate::{
    browser,
    hooks::{use_call, use_connection, use_route},
    state::text::{asker, hidden_in, subject},
    ws_types::{
        ActorKind, InteractivePrompt, Outcome, PromptOption, PromptType, SessionId,
        ledger::{GetDecision, LedgerEntry, LedgerPage, SearchLedger},
    },
};

pub fn history() -> AnyView {
    let query = RwSignal::new(String::new());
    let outcome = RwSignal::new(None);
    let prompt_type = RwSignal::new(None);
    let session_id = RwSignal::new(None::<SessionId>);
    let outcomes = vec![
        ("Outcome".into(), None),
        ("Allowed".into(), Some(Outcome::Allowed)),
        ("Denied".into(), Some(Outcome::Denied)),
        ("Answered".into(), Some(Outcome::Answered)),
        ("Withdrawn".into(), Some(Outcome::Withdrawn)),
    ];
    let kinds = vec![
        ("Kind".into(), None),
        ("Permissions".into(), Some(PromptType::Permission)),
        ("Questions".into(), Some(PromptType::Question)),
        ("Plans".into(), Some(PromptType::Plan)),
        ("Terminal".into(), Some(PromptType::Screen)),
    ];
    let mut sessions = vec![("Session".into(), None)];
    for session in use_connection().sessions().unwrap_or_default().iter().rev() {
        sessions.push((asker(session), Some(session.session_id.clone())));
    }
    let filters = vec![
        drop_down("Outcome", outcomes, outcome),
        drop_down("Kind", kinds, prompt_type),
        drop_down("Session", sessions, session_id),
    ];
    let search = Signal::derive(move || SearchLedger {
        query: query.get(),
        outcome: outcome.get(),
        prompt_type: prompt_type.get(),
        session_id: session_id.get(),
        after: None,
    });
    let parts = vec![
        field("Search", "A command, a path, a device", query),
        group("filters", filters),
        group("list", vec![pages(search)]),
    ];
    group("stack tight history", parts)
}

/// One page, and on a tap those after it.
fn pages(search: Signal<SearchLedger>) -> AnyView {
    loaded(
        use_call(move || Some(search.get())),
        move |LedgerPage { entries, older }| {
            let request = search.get_untracked();
            if entries.is_empty() && older.is_none() && request.after.is_none() {
                let hint = "Every answer to a prompt is listed here.";
                return empty(icons::CLOCK, "No decision matches", hint, nothing());
            }
            let mut parts: Vec<_> = entries.iter().map(entry).collect();
            if older.is_some() {
                let next = Signal::stored(SearchLedger {
                    after: older,
                    ..request
                });
                let is_wanted = RwSignal::new(false);
                let offer = move || button("button", "", "Older", move || is_wanted.set(true));
                parts.push(when(move || !is_wanted.get(), offer));
                parts.push(when(move || is_wanted.get(), move || pages(next)));
            }
            parts.into_any()
        },
    )
}

fn entry(LedgerEntry { decision, asker }: &LedgerEntry) -> AnyView {
    let record = use_route().record;
    let id = decision.prompt.request_id.clone();
    let parts = vec![
        ending(decision),
        text("truncate mono", subject(&decision.prompt.content)),
        choices(decision),
        group(
            "line spread",
            vec![
                text("truncate muted", asker),
                text("muted when", browser::dates::date(decision.decided_at)),
            ],
        ),
    ];
    view! { <button type="button" class="item" on:click=move |_| record.set(Some(id.clone()))>{parts}</button> }.into_any()
}

/// The decision that the route names: how it ended, and below that what was shown.
pub fn record() -> AnyView {
    let route = use_route();
    let request = move || {
        route
            .record
            .get()
            .map(|request_id| GetDecision { request_id })
    };
    loaded(use_call(request), move |LedgerEntry { decision, asker }| {
        let prompt = &decision.prompt;
        let mut about = format!("{} · {asker}", browser::dates::date(decision.decided_at));
        if decision.by.kind == ActorKind::Device {
            about += if decision.signed {
                " · Signed"
            } else {
                " · Unsigned"
            };
        }
        let title = vec![
            badge(prompt.content.prompt_type),
            text("strong", &prompt.content.title),
        ];
        let mut parts = vec![
            group(
                "outcome",
                vec![ending(&decision), choices(&decision), text("muted", about)],
            ),
            group("line", title),
        ];
        parts.extend(untrack(|| shown(prompt)));
        group("stack tight record", parts)
    })
}

fn shown(prompt: &InteractivePrompt) -> Vec<AnyView> {
    let content = &prompt.content;
    let offered = |heading: &str, options: &[PromptOption]| {
        let option = |it: &PromptOption| {
            let detail = it.detail.as_ref().map(|detail| format!(": {detail}"));
            let words = format!("{}{}", it.label, detail.unwrap_or_default());
            view! { <li>{revealed_by(&words, hidden_in(content))}</li> }
        };
        let heading = revealed_by(heading, hidden_in(content));
        view! { <div class="offered"><span class="strong">{heading}</span><ul>{options.iter().map(option).collect_view()}</ul></div> }
            .into_any()
    };
    let mut parts = body::body(prompt, "");
    parts.extend(content.screen.as_ref().map(|it| body::screen(&it.text)));
    parts.extend(
        content
            .questions
            .iter()
            .map(|it| offered(&it.title, &it.options)),
    );
    if !content.options.is_empty() {
        parts.push(offered("Offered", &content.options));
    }
    parts
}
