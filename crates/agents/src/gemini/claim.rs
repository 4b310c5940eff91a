//! Keeps two of this server's sessions from taking the same thing for their own.

use std::{
    collections::BTreeSet,
    ffi::{OsStr, OsString},
};

use parking_lot::Mutex;

static CLAIMED: Mutex<BTreeSet<OsString>> = Mutex::new(BTreeSet::new());

/// Holds a name, such as a chat file's, until it is dropped.
pub struct Claim(OsString);

impl Claim {
    /// `None` if another session holds the name.
    pub fn take(name: impl AsRef<OsStr>) -> Option<Self> {
        let name = name.as_ref();
        let is_free = CLAIMED.lock().insert(name.to_owned());
        is_free.then(|| Self(name.to_owned()))
    }

    pub fn is_taken(name: impl AsRef<OsStr>) -> bool {
        CLAIMED.lock().contains(name.as_ref())
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.lock().remove(&self.0);
    }
}
