//! The only definition of the wire.
//!
//! Live state travels as JSON text frames on `/ws` ([`ServerMessage`], [`ClientMessage`]).
//! One-off requests are [`Call`]s. A client may be older than its server, so unknown fields
//! are ignored, and unknown message types and enum values decode to an `Unknown` variant.

pub mod access;
mod action;
mod answer;
pub mod calls;
pub mod changes;
pub mod content;
mod decision;
pub mod git;
mod ids;
pub mod ledger;
pub mod machines;
mod message;
pub mod network;
pub mod phone;
mod prompt;
pub mod rollback;
pub mod rules;
pub mod search;
mod session;
pub mod signature;
pub mod slim;
pub mod terminal;
mod transcript;
pub mod usage;

pub use access::Rights;
pub use action::*;
pub use answer::*;
pub use calls::{ApiError, Call, Impact};
pub use decision::*;
pub use ids::*;
pub use message::*;
pub use prompt::*;
pub use session::*;
pub use transcript::*;

/// The protocol number in `HELLO`.
pub const PROTOCOL: u32 = 1;

/// The WebSocket subprotocol that the server selects.
pub const SUBPROTOCOL: &str = "beckon";

/// A browser cannot set headers on a socket, so it offers this prefix plus its token as a second subprotocol.
pub const TOKEN_SUBPROTOCOL_PREFIX: &str = "beckon.token.";

/// The local socket's name in the data folder.
pub const SOCKET_NAME: &str = "beckon.sock";

/// The longest chat message or answer text, in bytes.
pub const MAX_TEXT_BYTES: usize = 1 << 20;

/// The largest attachment, in bytes.
pub const MAX_ATTACHMENT_BYTES: usize = 20_000_000;

/// The most attachments that one message takes.
pub const MAX_ATTACHMENTS: usize = 20;

/// How long a `messages/hold` lasts unless it is repeated, in milliseconds.
pub const EDIT_LEASE_MS: Millis = 120_000;

/// Milliseconds since the Unix epoch, on the server's clock.
pub type Millis = u64;

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
