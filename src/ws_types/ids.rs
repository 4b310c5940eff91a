//! Identifiers. Each is a string on the wire and its own type in code.

use serde::{Deserialize, Serialize};

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(&self.0)
            }
        }

        impl From<String> for $name {
            fn from(id: String) -> Self {
                Self(id)
            }
        }

        impl From<&str> for $name {
            fn from(id: &str) -> Self {
                Self(id.to_owned())
            }
        }
    )*};
}

ids! {
    /// One conversation with an agent. A resume keeps it.
    SessionId,
    /// One prompt. Made by the server and never reused.
    RequestId,
    /// One answer. Made by the client and reused on every retry.
    ResponseId,
    /// One chat message on its way to an agent. Made by the client and reused on every retry.
    MessageId,
    /// One row of a transcript, unique within its session.
    ItemId,
    /// One paired browser or token.
    DeviceId,
    /// One rollback, or one undo.
    RollbackId,
    /// One machine of a home. The home makes it, and ends each id of that machine's with it.
    MachineId,
}
