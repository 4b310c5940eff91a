//! Who is making a request, and what they may do.

use axum::http::StatusCode;
use beckon_web::ws_types::DeviceId;

use crate::failure::Failure;

/// What a request needs, or a caller has. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    /// Follows sessions, chats and prompts.
    View,
    /// Answers prompts.
    Answer,
    /// Steers agents, reads files and manages logins. Every paired device has this.
    Full,
    /// Works only through the socket in the data folder.
    Local,
}

/// Who is making a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// What the ledger calls them.
    pub name: String,
    /// Absent on the local socket.
    pub device: Option<DeviceId>,
    pub right: Right,
}

impl Caller {
    /// Whoever reaches the socket in the data folder.
    pub fn local() -> Self {
        Self {
            name: "command line".to_owned(),
            device: None,
            right: Right::Local,
        }
    }

    /// Refuses a caller who does not have this right.
    pub fn require(&self, needed: Right) -> Result<(), Failure> {
        if self.right >= needed {
            return Ok(());
        }
        let reason = match needed {
            Right::View | Right::Answer => "this login may only view",
            Right::Full => "this needs a login with full rights",
            Right::Local => "this works only on the server's own machine",
        };
        Err(Failure::new(StatusCode::FORBIDDEN, reason))
    }
}
