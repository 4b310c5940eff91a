//! Keeps each prompt's draft in storage, for as long as the prompt is open.

use leptos::prelude::*;

use crate::{
    browser::storage,
    state::{draft::Draft, json::decode},
    ws_types::{AnswerResult, PromptResult, RequestId},
};

pub(super) const PREFIX: &str = "prompt-draft/";
/// Where the first release kept one prompt's text, after its id.
const RELEASED_KEY: &str = "typed";

pub(super) fn key(id: &RequestId) -> String {
    format!("{PREFIX}{id}")
}

pub(super) fn load(id: &RequestId) -> Option<Draft> {
    decode(&storage::get(&key(id))?)
}

fn save(id: &RequestId, draft: &Draft) {
    if draft.is_empty() {
        storage::remove(&key(id));
    } else {
        storage::set(&key(id), &serde_json::to_string(draft).unwrap_or_default());
    }
}

fn take_released(id: &RequestId) -> Option<Draft> {
    let text = storage::get(RELEASED_KEY)?
        .strip_prefix(id.as_str())?
        .to_owned();
    storage::remove(RELEASED_KEY);
    Some(Draft {
        text,
        ..Draft::default()
    })
}

/// Whether something has been typed or ticked in a prompt.
pub fn has_draft(id: &RequestId) -> bool {
    storage::get(&key(id)).is_some()
}

/// One prompt's draft. Every change is stored at once.
#[derive(Clone, Copy)]
pub struct PromptDraft {
    id: StoredValue<RequestId>,
    draft: RwSignal<Draft>,
}

pub fn use_draft(id: &RequestId) -> PromptDraft {
    let this = PromptDraft {
        id: StoredValue::new(id.clone()),
        draft: RwSignal::new(load(id).or_else(|| take_released(id)).unwrap_or_default()),
    };
    this.edit(|_| ());
    this
}

impl PromptDraft {
    /// Tracked.
    pub fn with<T>(self, read: impl FnOnce(&Draft) -> T) -> T {
        read(&self.draft.read())
    }

    pub fn edit(self, change: impl FnOnce(&mut Draft)) {
        let mut draft = self.draft.write();
        draft.is_sent = false;
        change(&mut draft);
        save(&self.id.read_value(), &draft);
    }
}

/// Drops the draft of an answer that was taken. Any other goes back to being the user's.
pub(super) fn settle_draft(result: &PromptResult) {
    let id = &result.request_id;
    if result.result == AnswerResult::Delivered {
        storage::remove(&key(id));
    } else if let Some(mut draft) = load(id) {
        draft.is_sent = false;
        save(id, &draft);
    }
}
