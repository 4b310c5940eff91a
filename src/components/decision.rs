//! A decision, as the chat and the history show it.

use leptos::prelude::*;

use super::{
    controls::{group, nothing, text, with_code},
    icon::{icon, icons},
};
use crate::{
    hooks::use_route,
    state::{record, text::subject},
    ws_types::{Decision, Outcome},
};

/// Its mark, and who ended it how.
pub fn ending(decision: &Decision) -> AnyView {
    let is_partly = decision.prompt.content.is_burst();
    let (class, mark) = match record::outcome(decision) {
        Outcome::Answered if is_partly => ("line ending", icons::ALERT),
        Outcome::Allowed | Outcome::Answered => ("line ending green", icons::CHECK),
        Outcome::Denied | Outcome::Expired => ("line ending red", icons::CLOSE),
        Outcome::Withdrawn | Outcome::Unknown => ("line ending", icons::CLOCK),
    };
    group(
        class,
        vec![
            icon(mark),
            with_code("truncate strong", &record::ending(decision)),
        ],
    )
}

/// The grant, the mode, the reason or the answers.
pub fn choices(decision: &Decision) -> AnyView {
    let all = record::choices(decision);
    if all.is_empty() {
        return nothing();
    }
    let choice =
        |it: record::Choice| group("decided", vec![text("", it.heading()), text("", it.value)]);
    group("decided-list", all.into_iter().map(choice).collect())
}

/// A decision in a chat, which opens to what was shown. Inside its tool's row, that says what it was about.
pub fn decision_row(decision: &Decision, names_subject: bool) -> AnyView {
    let record = use_route().record;
    let id = decision.prompt.request_id.clone();
    let mut heading = vec![ending(decision)];
    if names_subject {
        heading.push(text("truncate", subject(&decision.prompt.content)));
    }
    view! {
        <button type="button" class="decision" on:click=move |_| record.set(Some(id.clone()))>
            {group("line", heading)}{choices(decision)}
        </button>
    }
    .into_any()
}
