//! Keeps the outbox across reloads.
//!
//! Each entry has its own key, so tabs never overwrite each other. A tab that opens takes over
//! whatever is stored. Two tabs may then send the same entry, which is harmless: the server goes by
//! its id. What was stored under one login is never sent under another.

use crate::{
    browser::{self, storage},
    state::{Outgoing, json::decode},
    ws_types::Millis,
};

pub(super) const PREFIX: &str = "outbox/";
const DROPPED_KEY: &str = "dropped";

/// The entries that this tab has stored, each with its place in line.
#[derive(Default)]
pub(super) struct StoredOutbox(Vec<(Millis, Outgoing)>);

/// Removes every entry, and leaves their number for [`take_dropped`].
///
/// It is for a device that has paired again. Its earlier login may have been revoked, and then
/// nothing that was done under it may happen.
pub fn drop_outbox() {
    let ids = storage::keys_under(PREFIX);
    for id in &ids {
        storage::remove(&key(id));
    }
    if !ids.is_empty() {
        storage::set(DROPPED_KEY, &ids.len().to_string());
    }
}

/// How many entries were dropped, if the user has not been told yet.
pub(super) fn take_dropped() -> Option<String> {
    let count = storage::get(DROPPED_KEY)?;
    storage::remove(DROPPED_KEY);
    Some(count)
}

impl StoredOutbox {
    pub(super) fn load() -> Self {
        let mut entries: Vec<(Millis, Outgoing)> = Vec::new();
        for id in storage::keys_under(PREFIX) {
            let json = storage::get(&key(&id)).unwrap_or_default();
            if let Some(entry) = decode::<(Millis, Outgoing)>(&json) {
                let index = entries.partition_point(|(place, _)| *place <= entry.0);
                entries.insert(index, entry);
            }
        }
        Self(entries)
    }

    pub(super) fn entries(&self) -> Vec<Outgoing> {
        self.0.iter().map(|(_, entry)| entry.clone()).collect()
    }

    /// Writes what changed, and returns whether the browser took all of it.
    pub(super) fn save(&mut self, outbox: &[Outgoing]) -> bool {
        let mut before = std::mem::take(&mut self.0);
        let mut complete = true;
        for entry in outbox {
            let known = before
                .iter()
                .position(|(_, known)| known.id() == entry.id())
                .map(|at| before.remove(at));
            let place = match &known {
                Some((place, _)) => *place,
                None => self.next_place(),
            };
            let stored = (place, entry.clone());
            if known.as_ref() != Some(&stored) {
                let json = serde_json::to_string(&stored).unwrap_or_default();
                complete &= storage::set(&key(entry.id()), &json);
            }
            self.0.push(stored);
        }
        for (_, acknowledged) in before {
            storage::remove(&key(acknowledged.id()));
        }
        complete
    }

    fn next_place(&self) -> Millis {
        let after_last = self.0.last().map_or(0, |(place, _)| place + 1);
        browser::now().max(after_last)
    }
}

fn key(id: &str) -> String {
    format!("{PREFIX}{id}")
}
