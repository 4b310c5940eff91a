//! The app's state as signals. Components read these and report what the user did; the rules are in [`crate::state`].

mod socket;
mod stored_outbox;
mod use_chat;
mod use_clock;
mod use_connection;

pub use socket::keep_connected;
pub use use_chat::{Chat, use_chat};
pub use use_clock::{use_clock, use_visible};
pub use use_connection::{Connection, use_connection};
