//! The drafts of prompts that have closed.

use leptos::prelude::*;

use super::{
    Connection,
    use_draft::{PREFIX, key, load},
    use_visible,
};
use crate::{
    browser::storage,
    state::{Presence, Tone},
    ws_types::RequestId,
};

/// Drops the drafts of prompts that have closed, and hands their text back in a notice.
pub fn clear_closed_drafts(connection: Connection) {
    let visible = use_visible();
    Effect::new(move || {
        connection.track_prompts();
        if !visible.get() {
            return;
        }
        for id in storage::keys_under(PREFIX).into_iter().map(RequestId) {
            let draft = load(&id).unwrap_or_default();
            // Another tab may be sending it, and is told what became of that.
            if draft.is_sent || connection.presence(&id) != Presence::Closed {
                continue;
            }
            storage::remove(&key(&id));
            let words = draft.words();
            if !words.is_empty() {
                let notice = format!("That prompt has closed. You had typed: {words}");
                connection.notify(Tone::Problem, notice);
            }
        }
    });
}
