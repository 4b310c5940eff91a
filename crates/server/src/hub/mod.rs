//! The one place where sessions, prompts and clients meet.

use std::{path::PathBuf, time::Duration};

use anyhow::Result;

use crate::store::Db;

#[derive(Clone)]
pub struct Hub {}

#[derive(Clone, Debug)]
pub struct Settings {
    pub home: PathBuf,
    /// How long a prompt's countdown runs.
    pub countdown: Duration,
    /// Whether an attended session's prompt is denied at zero.
    pub deny_at_deadline: bool,
    /// The web app's build, for `HELLO`.
    pub build: String,
}

impl Hub {
    /// Loads the stored state and takes charge of the agents that are still running.
    pub fn open(_settings: Settings, _db: Db) -> Result<Self> {
        todo!()
    }
}
