//! The confirmation for going back: which files will change.

use leptos::prelude::*;

use crate::{
    components::controls::{form, group, loaded, text},
    hooks::{Action, Chat, use_call},
    state::text::{excerpt, reveal},
    ws_types::{
        ItemId,
        rollback::{ApplyRollback, FileChange, PreviewRollback},
    },
};

pub fn rollback(chat: Chat, item: ItemId, message: &str, open: RwSignal<bool>) -> AnyView {
    let (action, item, quote) = (
        Action::default(),
        StoredValue::new(item),
        excerpt(message, 80),
    );
    let plan = use_call(move || {
        Some(PreviewRollback {
            session_id: chat.session_id(),
            item_id: item.get_value(),
        })
    });
    loaded(plan, move |plan| {
        let file = |FileChange { path, action, .. }| {
            group(
                "line",
                vec![text("badge", action.label()), text("mono", reveal(&path))],
            )
        };
        let effect = if plan.files.is_empty() {
            "No file changes."
        } else {
            "These files change, which you can undo:"
        };
        let mut fields = vec![text(
            "",
            format!("The agent forgets “{quote}” and everything after it. {effect}"),
        )];
        fields.push(group(
            "stack tight",
            plan.files.into_iter().map(file).collect(),
        ));
        fields.extend(plan.note.map(|note| text("callout", note)));
        // This row goes when the conversation does, so what came of the files is told in a notice.
        form(action, "Go back", fields, move || {
            chat.connection.run_then(
                ApplyRollback {
                    session_id: chat.session_id(),
                    item_id: item.get_value(),
                    ..Default::default()
                },
                "Went back",
            );
            open.set(false);
        })
    })
}
