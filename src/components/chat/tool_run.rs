//! A run of tool calls, folded into one row.

use leptos::prelude::*;

use super::rows::{disclosure, row};
use crate::{
    components::controls::{group, keyed, live, text},
    hooks::Chat,
    ws_types::{ItemBody, ItemId, ToolState},
};

pub fn tool_run(chat: Chat, calls: Memo<Vec<ItemId>>) -> AnyView {
    let ids = move || calls.read().iter().map(ItemId::to_string).collect();
    let rows = move || {
        group(
            "rows nested",
            vec![keyed(ids, move |id| row(chat, id.into()))],
        )
    };
    let summary = live(move || summary(chat, &calls.read()));
    group(
        "row",
        vec![disclosure("run", RwSignal::new(false), summary, rows)],
    )
}

/// How many calls there are, of which tools, and how many of them did not simply succeed.
fn summary(chat: Chat, calls: &[ItemId]) -> AnyView {
    let mut names = Vec::new();
    let mut states = Vec::new();
    for row in calls.iter().filter_map(|id| chat.row(id)) {
        if let ItemBody::Tool(call) = &row.body {
            states.push(call.state);
            if !names.contains(&call.name) {
                names.push(call.name.clone());
            }
        }
    }
    let mut parts = vec![
        text("strong", format!("{} tool calls", calls.len())),
        text("truncate mono", names.join(", ")),
    ];
    for (state, class, word) in [
        (ToolState::Running, "badge", "pending"),
        (ToolState::Failed, "badge red", "failed"),
        (ToolState::Denied, "badge red", "denied"),
    ] {
        let count = states.iter().filter(|it| **it == state).count();
        if count > 0 {
            parts.push(text(class, format!("{count} {word}")));
        }
    }
    parts.into_any()
}
