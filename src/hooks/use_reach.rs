//! Whether the server answers right now. An open socket does not prove that: the server may hang.

use leptos::prelude::*;

use super::Connection;
use crate::{
    browser::{self, Timer},
    state::Link,
    ws_types::ClientMessage,
};

const LOOK_MS: u32 = 100;
const PING_MS: u32 = 1_000;
/// A server that has been silent for this long, while it was pinged, cannot be reached.
const SILENCE_MS: u64 = 3_500;

/// The result of the last check.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    /// The first ping has had neither its answer nor its time.
    Checking,
    Reached,
    Unreachable,
}

/// Pings the server for as long as the caller is mounted.
pub fn use_reach(connection: Connection) -> Memo<Reach> {
    let began = browser::now();
    let ping = move || connection.change(|view| view.send_now(ClientMessage::Ping));
    ping();
    Timer::every(PING_MS, ping).until_cleanup();
    let now = super::use_clock(LOOK_MS);
    Memo::new(move |_| {
        let heard = connection.last_heard();
        let is_silent = now.get().saturating_sub(heard.max(began)) > SILENCE_MS;
        if is_silent || connection.link() == Link::Offline {
            Reach::Unreachable
        } else if heard < began {
            Reach::Checking
        } else {
            Reach::Reached
        }
    })
}
