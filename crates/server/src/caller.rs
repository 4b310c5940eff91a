//! Who is making a request, and what they may do.

use beckon_web::ws_types::{Actor, DeviceId, Rights};

use crate::{failure::Failure, proof::Proof};

/// What a request needs, or a caller has. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Right {
    /// Follows sessions, chats and prompts.
    View,
    /// Answers prompts.
    Answer,
    /// Steers agents, reads files and manages logins.
    Full,
    /// Works only through the socket in the data folder.
    Local,
}

impl From<Rights> for Right {
    fn from(rights: Rights) -> Self {
        match rights {
            Rights::View => Self::View,
            Rights::Answer => Self::Answer,
            Rights::Full => Self::Full,
        }
    }
}

/// Who is making a request.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    /// What the ledger calls them.
    pub name: String,
    /// Absent on the local socket.
    pub device: Option<DeviceId>,
    pub right: Right,
    /// The hash of the token that they showed.
    pub token_hash: Option<[u8; 32]>,
    /// The key that their device signs with.
    pub public_key: Option<String>,
    /// The request at hand, once the dispatcher has found it well signed.
    pub proof: Option<Box<Proof>>,
}

impl Caller {
    /// Whoever reaches the socket in the data folder.
    pub fn local() -> Self {
        Self {
            name: "command line".to_owned(),
            device: None,
            right: Right::Local,
            token_hash: None,
            public_key: None,
            proof: None,
        }
    }

    /// How the ledger names them.
    pub fn actor(&self) -> Actor {
        Actor::device(&self.name)
    }

    /// What their client is told that it may do.
    pub fn rights(&self) -> Rights {
        match self.right {
            Right::View => Rights::View,
            Right::Answer => Rights::Answer,
            Right::Full | Right::Local => Rights::Full,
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
        Err(Failure::forbidden(reason))
    }
}
