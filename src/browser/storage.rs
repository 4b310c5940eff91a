//! `localStorage`, under a prefix of this server's own, so that two servers behind one host share nothing.
//! Where the browser refuses storage, nothing is kept and nothing fails.

use leptos::prelude::window;
use web_sys::Storage;

fn storage() -> Option<Storage> {
    window().local_storage().ok().flatten()
}

fn full_key(key: &str) -> String {
    format!("beckon:{}{key}", super::root_path())
}

pub fn get(key: &str) -> Option<String> {
    storage()?.get_item(&full_key(key)).ok().flatten()
}

/// Returns whether it was stored.
pub fn set(key: &str, value: &str) -> bool {
    storage().is_some_and(|storage| storage.set_item(&full_key(key), value).is_ok())
}

pub fn remove(key: &str) {
    if let Some(storage) = storage() {
        let _ = storage.remove_item(&full_key(key));
    }
}

/// What follows `prefix` in each key that starts with it.
pub fn keys_under(prefix: &str) -> Vec<String> {
    let Some(storage) = storage() else {
        return Vec::new();
    };
    let prefix = full_key(prefix);
    (0..storage.length().unwrap_or(0))
        .filter_map(|index| Some(storage.key(index).ok()??.strip_prefix(&prefix)?.to_owned()))
        .collect()
}

/// The key that another tab changed, from its `storage` event.
pub fn changed_key(event: &web_sys::Event) -> Option<String> {
    Some(
        super::property(event, "key")
            .as_string()?
            .strip_prefix(&full_key(""))?
            .to_owned(),
    )
}
