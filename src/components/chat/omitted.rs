//! The part of a large row that its frame left out.

use std::sync::Arc;

use leptos::prelude::*;

use crate::{
    components::controls::{button, group, live, nothing, text, when},
    hooks::{Chat, use_retry},
    state::{
        omitted::{has_more, loads_unasked},
        text::size,
    },
    ws_types::Item,
};

/// A row of a chat, for as long as it is there.
pub type Row = Memo<Option<Arc<Item>>>;

/// Stands below a cut row until the whole has come. A very large one waits for a tap, unless the
/// user has just `opened` it.
pub fn rest(chat: Chat, row: Row, opened: bool) -> AnyView {
    let is_cut = move || row.get().is_some_and(|row| has_more(&row));
    when(is_cut, move || {
        let Some(cut) = row.get() else {
            return nothing();
        };
        let wanted = RwSignal::new(opened || loads_unasked(&cut));
        let size = size(cut.omitted.unwrap_or_default());
        live(move || {
            if !wanted.get() {
                let label = format!("Show all {size}");
                return button("button small", "", &label, move || wanted.set(true));
            }
            let id = cut.id.clone();
            use_retry(move || chat.fetch_row(&id));
            note(format!("Loading all {size}…"))
        })
    })
}

/// Stands above a long reply that was joined while it streamed.
pub fn start(row: Row) -> AnyView {
    let lacks_start = move || {
        row.get()
            .is_some_and(|row| row.is_streaming() && row.omitted.is_some())
    };
    when(lacks_start, || {
        note("The start of this reply loads when it has finished.".into())
    })
}

fn note(words: String) -> AnyView {
    group("notice", vec![text("", words)])
}
