//! The parts of a running server.

use std::{path::PathBuf, sync::Arc};

use beckon_web::ws_types::DeviceId;

use crate::{config::Config, hub::Hub, store::Db};

/// What every handler is given.
#[derive(Clone)]
pub struct App {
    /// The data folder.
    pub home: PathBuf,
    pub config: Arc<Config>,
    pub db: Db,
    pub hub: Hub,
}

/// Who is making a request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Caller {
    /// What the ledger calls them.
    pub name: String,
    /// Absent on the local socket.
    pub device: Option<DeviceId>,
}
