//! What a prompt asks: its description, and all that must be seen before Allow.

use leptos::prelude::*;

use crate::{
    components::{
        code::{diff, markdown, verbatim},
        controls::{group, nothing, text},
        icon::{icon, icons},
        revealed::revealed,
    },
    state::{
        disclosure::{Disclosure, Fact, disclose},
        text::{description, reveal},
    },
    ws_types::InteractivePrompt,
};

/// A command or diff with more lines than this says how many it has.
const FEW_LINES: usize = 8;

/// The parts of the overlay's body. `folder` is the session's.
pub fn body(prompt: &InteractivePrompt, folder: &str) -> Vec<AnyView> {
    let shown = disclose(&prompt.content, folder);
    let mut parts = vec![described(prompt)];
    for warning in &shown.warnings {
        let words = text("", reveal(warning));
        parts.push(group("callout", vec![icon(icons::ALERT), words]));
    }
    if !shown.facts.is_empty() {
        let facts = shown.facts.iter().map(fact).collect_view();
        parts.push(view! { <dl class="facts">{facts}</dl> }.into_any());
    }
    let name = shown
        .tool
        .as_deref()
        .or(prompt.content.tool_name.as_deref());
    parts.push(card(name.unwrap_or_default(), &shown));
    parts
}

fn described(prompt: &InteractivePrompt) -> AnyView {
    if !prompt.blocks.is_empty() {
        return markdown(prompt.blocks.clone());
    }
    match description(&prompt.content) {
        Some(words) => view! { <p class="description">{revealed(words)}</p> }.into_any(),
        None => nothing(),
    }
}

fn fact(Fact { label, value }: &Fact) -> AnyView {
    view! { <dt>{revealed(label)}</dt><dd>{revealed(value)}</dd> }.into_any()
}

fn card(name: &str, shown: &Disclosure) -> AnyView {
    let mut parts = Vec::from_iter(shown.command.map(verbatim));
    parts.extend(shown.diff.map(|change| diff(change, "")));
    parts.extend(shown.arguments.map(|input| verbatim(&format!("{input:#}"))));
    if parts.is_empty() && shown.tool.is_none() {
        return nothing();
    }
    let lines = shown.command.or(shown.diff).unwrap_or("").lines().count();
    let size = (lines > FEW_LINES).then(|| text("muted", format!("{lines} lines")));
    view! {
        <details class="card" open>
            <summary>{icon(icons::NEXT)}{text("strong", reveal(name))}{size}</summary>
            {parts}
        </details>
    }
    .into_any()
}
