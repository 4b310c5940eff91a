//! The parts of a running server.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use url::Url;

use crate::{
    broker::Broker,
    config::Config,
    hub::{Hub, Settings},
    logins::Logins,
    proxy::{OwnPorts, Proxy},
    rollback::Snapshots,
    store::Db,
    web_app::WebApp,
};

/// What every handler is given.
#[derive(Clone)]
pub struct App {
    /// The data folder.
    pub home: PathBuf,
    pub config: Arc<Config>,
    /// Where browsers find the app. Its path ends in a slash.
    pub public_url: Arc<Url>,
    pub web: WebApp,
    pub db: Db,
    pub hub: Hub,
    pub logins: Logins,
    pub proxy: Proxy,
    pub broker: Broker,
    pub snapshots: Snapshots,
    pub ports: OwnPorts,
    /// This binary, as it was named at start-up. An upgrade replaces the file, and hooks then run the new one.
    pub program: Arc<Path>,
}

impl App {
    /// Opens the store of a data folder that this process has claimed, and takes charge of its sessions.
    pub fn open(home: &Path, config: Config, public_url: Url, web: WebApp) -> Result<Self> {
        let db = Db::open(home)?;
        let settings = Settings {
            home: home.to_owned(),
            countdown: Duration::from_secs(config.countdown_seconds.get().into()),
            deny_at_deadline: config.deny_at_deadline,
            build: web.build.clone(),
        };
        Ok(Self {
            home: home.to_owned(),
            config: Arc::new(config),
            public_url: Arc::new(public_url),
            web,
            hub: Hub::open(settings, db.clone())?,
            logins: Logins::new(db.clone()),
            proxy: Proxy::default(),
            broker: Broker::default(),
            snapshots: Snapshots::new(home),
            ports: OwnPorts::default(),
            program: std::env::current_exe()?.into(),
            db,
        })
    }
}
