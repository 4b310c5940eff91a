//! What shows that a device asked for something.

use beckon_web::ws_types::DeviceId;

/// A signed request, as the ledger keeps it.
#[derive(Clone, Debug, PartialEq)]
pub struct Proof {
    pub device: DeviceId,
    /// The call's name, or that it was a frame.
    pub name: String,
    pub body: String,
    pub signature: String,
}
