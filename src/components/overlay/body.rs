//! What a prompt asks: its description, and all that must be seen before Allow.

use leptos::prelude::*;

use crate::{
    components::{
        code::{diff, markdown, verbatim},
        controls::{group, nothing, text},
        icon::{icon, icons},
        revealed::{revealed, revealed_by},
    },
    state::{
        disclosure::{Disclosure, Fact, disclose},
        text::{description, hidden_in, reveal},
    },
    ws_types::InteractivePrompt,
};

/// A command or diff with more lines than this says how many it has.
const FEW_LINES: usize = 8;

/// No more than this stands above an action, so that its start is always in view.
const MOST_CHARS_ABOVE: usize = 140;
const MOST_FACTS_ABOVE: usize = 3;

fn is_short(text: &str) -> bool {
    text.chars().count() <= MOST_CHARS_ABOVE && text.lines().count() <= 2
}

/// The parts of the overlay's body. `folder` is the session's.
pub fn body(prompt: &InteractivePrompt, folder: &str) -> Vec<AnyView> {
    let content = &prompt.content;
    let shown = disclose(content, folder);
    let name = shown.tool.as_deref().or(content.tool_name.as_deref());
    let card = card(name.unwrap_or_default(), &shown, folder);
    let mut above = Vec::new();
    let mut below = Vec::new();
    if card.is_none() || is_short(&content.description) {
        above.push(described(prompt));
    } else {
        below.push(described(prompt));
    }
    for warning in &shown.warnings {
        let words = text("", reveal(warning));
        above.push(group("callout", vec![icon(icons::ALERT), words]));
    }
    let first = shown.facts.iter().take(MOST_FACTS_ABOVE);
    let count = match card {
        Some(_) => first.take_while(|it| is_short(&it.value)).count(),
        None => shown.facts.len(),
    };
    let (facts_above, facts_below) = shown.facts.split_at(count);
    above.push(facts(facts_above));
    if !facts_below.is_empty() {
        let labels: Vec<_> = facts_below.iter().map(|it| it.label).collect();
        let words = format!("Also below: {}", reveal(&labels.join(", ")));
        above.push(text("truncate strong also-below", words));
    }
    above.extend(card);
    above.push(facts(facts_below));
    above.extend(below);
    above
}

/// A terminal's text, standing still.
pub fn screen(text: &str) -> AnyView {
    view! { <pre class="screen still" tabindex="0" role="group" aria-label="The terminal"><span>{text.to_owned()}</span></pre> }.into_any()
}

fn described(prompt: &InteractivePrompt) -> AnyView {
    if !prompt.blocks.is_empty() {
        return markdown(&prompt.blocks);
    }
    let Some(words) = description(&prompt.content) else {
        return nothing();
    };
    view! { <p class="description">{revealed_by(words, hidden_in(&prompt.content))}</p> }.into_any()
}

fn facts(all: &[Fact]) -> AnyView {
    if all.is_empty() {
        return nothing();
    }
    let fact = |Fact { label, value }: &Fact| view! { <dt>{revealed(label)}</dt><dd>{revealed(value)}</dd> };
    view! { <dl class="facts">{all.iter().map(fact).collect_view()}</dl> }.into_any()
}

fn card(name: &str, shown: &Disclosure, folder: &str) -> Option<AnyView> {
    let mut parts = Vec::from_iter(shown.command.map(verbatim));
    parts.extend(shown.diff.map(|change| diff(change, folder)));
    parts.extend(shown.arguments.map(|input| verbatim(&format!("{input:#}"))));
    if parts.is_empty() && shown.tool.is_none() {
        return None;
    }
    let lines = shown.command.or(shown.diff).unwrap_or("").lines().count();
    let size = (lines > FEW_LINES).then(|| text("muted", format!("{lines} lines")));
    let card = view! {
        <details class="card" open>
            <summary>{icon(icons::NEXT)}{text("strong", reveal(name))}{size}</summary>
            {parts}
        </details>
    };
    Some(card.into_any())
}
