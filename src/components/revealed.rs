//! Text that hides nothing.

use leptos::prelude::*;

use crate::state::text::{is_hidden, reveal};

/// The text, with each run of invisible or direction-changing characters spelt out and marked.
pub fn revealed(text: &str) -> AnyView {
    revealed_by(text, is_hidden)
}

/// The same for the characters that `is_hidden` picks.
pub fn revealed_by(text: &str, is_hidden: fn(char) -> bool) -> AnyView {
    let mut parts = Vec::new();
    let mut rest = text;
    while let Some(start) = rest.find(is_hidden) {
        let end = rest[start..]
            .find(|c| !is_hidden(c))
            .map_or(rest.len(), |length| start + length);
        parts.push(rest[..start].to_owned().into_any());
        parts.push(
            view! { <mark class="hidden-character">{reveal(&rest[start..end])}</mark> }.into_any(),
        );
        rest = &rest[end..];
    }
    if parts.is_empty() {
        return rest.to_owned().into_any();
    }
    parts.push(rest.to_owned().into_any());
    parts.into_any()
}
