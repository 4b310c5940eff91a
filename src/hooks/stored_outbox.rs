//! Keeps the outbox across reloads.
//!
//! Each entry has its own key, so tabs never overwrite each other. A tab that opens takes over whatever is
//! stored. Two tabs may then send the same entry, which is harmless: the server goes by its id.

use crate::{
    browser::{self, storage},
    state::Outgoing,
    ws_types::Millis,
};

pub(super) const PREFIX: &str = "outbox/";

/// The entries that this tab has stored, each with its place in line.
#[derive(Default)]
pub(super) struct StoredOutbox(Vec<(Millis, Outgoing)>);

impl StoredOutbox {
    pub(super) fn load() -> Self {
        let mut entries: Vec<(Millis, Outgoing)> = Vec::new();
        for id in storage::keys_under(PREFIX) {
            let json = storage::get(&key(&id)).unwrap_or_default();
            if let Ok(entry) = serde_json::from_str::<(Millis, Outgoing)>(&json) {
                entries.insert(
                    entries.partition_point(|(place, _)| *place <= entry.0),
                    entry,
                );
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
            let next_place = browser::now().max(self.0.last().map_or(0, |(place, _)| place + 1));
            let stored = (
                known.as_ref().map_or(next_place, |(place, _)| *place),
                entry.clone(),
            );
            if known.as_ref() != Some(&stored) {
                complete &= storage::set(
                    &key(entry.id()),
                    &serde_json::to_string(&stored).unwrap_or_default(),
                );
            }
            self.0.push(stored);
        }
        for (_, settled) in before {
            storage::remove(&key(settled.id()));
        }
        complete
    }
}

fn key(id: &str) -> String {
    format!("{PREFIX}{id}")
}
