//! Text that outlives a reload.

use leptos::prelude::*;

use crate::browser::storage;

/// A signal whose text is kept in storage under this key. Empty text takes no room.
pub fn use_stored(key: String) -> RwSignal<String> {
    let text = RwSignal::new(storage::get(&key).unwrap_or_default());
    Effect::new(move || match text.read().as_str() {
        "" => storage::remove(&key),
        text => {
            storage::set(&key, text);
        }
    });
    text
}
