//! The app's state as signals. Components read these and report what the user did; the rules are in [`crate::state`].

mod closed_drafts;
mod socket;
mod stored_outbox;
mod use_arming;
mod use_call;
mod use_chat;
mod use_clock;
mod use_connection;
mod use_draft;
mod use_install;
mod use_reach;
mod use_route;
mod use_stored;
mod use_terminal;

pub use closed_drafts::clear_closed_drafts;
pub use socket::keep_connected;
pub use stored_outbox::drop_outbox;
pub use use_arming::{Arming, use_arming};
pub use use_call::{CallState, Reply, use_call};
pub use use_chat::{Chat, SidePane, use_chat};
pub use use_clock::{use_clock, use_retry, use_visible};
pub use use_connection::{Connection, use_connection};
pub use use_draft::{PromptDraft, has_draft, use_draft};
pub use use_install::{use_install, use_viewport};
pub use use_reach::{Reach, use_reach};
pub use use_route::{Route, take_fragment, use_route};
pub use use_stored::use_stored;
pub use use_terminal::{Terminal, use_terminal};
