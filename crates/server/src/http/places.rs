//! Who gets the limited number of network connections.
//!
//! A connection takes a place if one is free, and is otherwise surplus. A surplus connection can
//! still load the app and pair. When it shows a login, it takes the place of the oldest connection
//! that has shown none, so those can never lock a device out.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};

/// Past this many surplus connections, the oldest is closed.
const MAX_SURPLUS: usize = 128;

/// The open network connections.
#[derive(Clone)]
pub struct Places(Arc<Mutex<Table>>);

struct Table {
    limit: usize,
    made: u64,
    /// Oldest first. Removing an entry closes its connection.
    open: BTreeMap<u64, (Standing, DropGuard)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    Surplus,
    Anonymous,
    LoggedIn,
}

/// One connection's entry. Dropping it frees its place.
pub struct TakenPlace {
    /// Cancelled when the connection must make way.
    pub evicted: CancellationToken,
    id: u64,
    places: Places,
}

impl Places {
    /// Room for `limit` connections.
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Mutex::new(Table {
            limit,
            made: 0,
            open: BTreeMap::new(),
        })))
    }

    /// Enters a new connection.
    pub fn admit(&self) -> TakenPlace {
        let mut table = self.0.lock();
        let standing = if table.has_room() {
            Standing::Anonymous
        } else {
            Standing::Surplus
        };
        table.made += 1;
        let id = table.made;
        let evicted = CancellationToken::new();
        let entry = (standing, evicted.clone().drop_guard());
        table.open.insert(id, entry);
        if table.count(Standing::Surplus) > MAX_SURPLUS {
            table.evict_oldest(Standing::Surplus);
        }
        TakenPlace {
            evicted,
            id,
            places: self.clone(),
        }
    }
}

impl Table {
    fn count(&self, standing: Standing) -> usize {
        let entries = self.open.values();
        entries.filter(|(own, _)| *own == standing).count()
    }

    fn has_room(&self) -> bool {
        self.open.len() - self.count(Standing::Surplus) < self.limit
    }

    fn has_place(&self, id: u64) -> bool {
        let entry = self.open.get(&id);
        entry.is_some_and(|(standing, _)| *standing != Standing::Surplus)
    }

    /// Returns whether there was one.
    fn evict_oldest(&mut self, standing: Standing) -> bool {
        let mut matching = self.open.extract_if(.., |_, (own, _)| *own == standing);
        matching.next().is_some()
    }
}

impl TakenPlace {
    /// Whether it is past the limit, and no place has come free.
    pub fn is_surplus(&self) -> bool {
        let table = self.places.0.lock();
        !table.has_place(self.id) && !table.has_room()
    }

    /// Takes a place for a connection that has shown a login. Fails if logins hold them all.
    pub fn log_in(&self) -> bool {
        let mut table = self.places.0.lock();
        let placed =
            table.has_place(self.id) || table.has_room() || table.evict_oldest(Standing::Anonymous);
        if placed && let Some((standing, _)) = table.open.get_mut(&self.id) {
            *standing = Standing::LoggedIn;
        }
        placed
    }
}

impl Drop for TakenPlace {
    fn drop(&mut self) {
        self.places.0.lock().open.remove(&self.id);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_login_displaces_the_oldest_stranger_and_never_another_login() {
        let places = Places::new(2);
        let [first, second, third, fourth, fifth] = [(); 5].map(|()| places.admit());
        assert!(third.is_surplus() && third.log_in());
        assert!(first.evicted.is_cancelled() && !second.evicted.is_cancelled());
        assert!(fourth.log_in());
        assert!(!fifth.log_in() && !third.evicted.is_cancelled());
        drop(third);
        assert!(!fifth.is_surplus() && fifth.log_in());
    }

    #[test]
    fn surplus_connections_are_bounded_and_the_newest_stay() {
        let places = Places::new(1);
        let all: Vec<_> = (0..MAX_SURPLUS + 3).map(|_| places.admit()).collect();
        let evicted = (0..all.len()).filter(|index| all[*index].evicted.is_cancelled());
        assert_eq!(Vec::from_iter(evicted), [1, 2]);
    }
}
