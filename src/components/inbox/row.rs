//! One prompt in the inbox.

use leptos::prelude::*;

use super::Inbox;
use crate::{
    components::{
        controls::{armed_button, group, live, path, text},
        overlay::badge,
    },
    hooks::{has_draft, use_route},
    state::text::{asker, subject, why_unanswerable},
    ws_types::{Action, Effect, InteractivePrompt},
};

/// Differs whenever a prompt's row must be made anew.
pub fn key(prompt: &InteractivePrompt) -> String {
    let marks = [
        prompt.unconfirmed.is_some(),
        prompt.out_of_reach,
        prompt.omitted.is_some(),
        prompt.note.is_some(),
    ];
    format!("{} {marks:?}", prompt.request_id)
}

pub(super) fn row(inbox: Inbox, key: &str) -> AnyView {
    let id = StoredValue::new(key.split(' ').next().unwrap_or_default().into());
    let Some(prompt) = inbox.find(&id.read_value()) else {
        return ().into_any();
    };
    let mut buttons = Vec::new();
    for (effect, class, label) in [
        (Effect::Allow, "button small primary", "Allow"),
        (Effect::Deny, "button small danger", "Deny"),
    ] {
        if inbox.answer(&prompt, effect).is_some() {
            let prompt = prompt.clone();
            let respond = move || inbox.respond(std::slice::from_ref(&prompt), effect);
            buttons.push(armed_button(class, label.into(), inbox.arming, respond));
        }
    }
    let tick = (!buttons.is_empty()).then(|| {
        let label = format!("Select {}", subject(&prompt.content));
        let is_selected = move || inbox.selected.read().contains(&id.read_value());
        view! { <input type="checkbox" aria-label=label prop:checked=is_selected on:change=move |_| inbox.toggle(&id.read_value()) /> }
    });
    let content = summary(inbox, &prompt);
    let route = use_route();
    let open = move |_| {
        if prompt.content.screen.is_some() {
            route.go(Some(&prompt.session_id));
        }
        route.wanted.set(Some(prompt.request_id.clone()));
        route.is_inbox_open.set(false);
    };
    view! {
        <div class="inbox-row" data-request=id.get_value().0>
            <label class="check">{tick}</label>
            <button class="item" on:click=open>{content}</button>
            {group("row-answers", buttons)}
        </div>
    }
    .into_any()
}

fn summary(inbox: Inbox, prompt: &InteractivePrompt) -> Vec<AnyView> {
    let content = &prompt.content;
    let session_id = prompt.session_id.clone();
    let who = live(move || {
        let session = inbox.connection.session(&session_id);
        text(
            "muted asked-by",
            session.map(|it| asker(&it)).unwrap_or_default(),
        )
    });
    let is_about_a_file = matches!(
        content.action,
        Some(Action::Edit { .. } | Action::Read { .. })
    );
    let what = match inbox.whole_line(prompt) {
        Some(line) => text("mono whole", line),
        None if is_about_a_file => path("mono", subject(content)),
        None => text("truncate", subject(content)),
    };
    let mut heading = vec![
        badge(content.prompt_type),
        text("truncate strong", &content.title),
    ];
    if !prompt.takes_answers() {
        heading.push(text("badge yellow", why_unanswerable(prompt)));
    } else if prompt.note.is_some() {
        heading.push(text("badge red", "Not taken"));
    } else if has_draft(&prompt.request_id) {
        heading.push(text("badge", "Draft"));
    }
    vec![group("line", heading), what, who]
}
