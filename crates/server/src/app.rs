//! Puts a running server's services together.
//!
//! Each service is given only what it uses. Just the dispatcher and the HTTP edge see them all.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use beckon_agents::runtime::Runtime;
use beckon_web::ws_types::{Rights, access::Pairing};
use url::Url;

use crate::{
    address::Address,
    archive::Archive,
    awake, branches,
    broker::Broker,
    calls::{Sessions, rules::RuleServices},
    changes::ChangeService,
    config::Config,
    git::GitService,
    hub::{Hub, HubSettings, Launcher},
    launches::{self, Launches},
    logins::{LoginServices, Logins},
    machines::Machines,
    opinions::Opinions,
    proxy::{OwnPorts, Proxy},
    push::{self, Notifier},
    rollback::Rollback,
    signing::Spent,
    store::Db,
    system::{own_env, programs, shell::LoginShell},
    terminals::Terminals,
    uplink::Uplink,
    way_in::WayInService,
    web_app::WebApp,
};

/// A server's services.
#[derive(Clone)]
pub struct App {
    /// The data folder.
    pub home: PathBuf,
    pub config: Arc<Config>,
    pub address: Address,
    pub web: WebApp,
    pub db: Db,
    pub hub: Hub,
    pub logins: Logins,
    pub access: LoginServices,
    pub sessions: Sessions,
    pub opinions: Opinions,
    pub rules: RuleServices,
    pub spent: Spent,
    pub proxy: Proxy,
    pub broker: Broker,
    pub rollback: Rollback,
    pub changes: ChangeService,
    pub git: GitService,
    pub archive: Archive,
    pub terminals: Terminals,
    pub ports: OwnPorts,
    pub notifier: Notifier,
    pub way_in: WayInService,
    pub machines: Machines,
    pub uplink: Uplink,
}

impl App {
    /// Opens the store of a data folder that this process has claimed, and takes charge of its
    /// sessions.
    pub fn open(home: &Path, config: Config, public_url: Url, web: WebApp) -> Result<Self> {
        Self::open_with(home, config, public_url, web, Arc::new(Runtime::new(home)))
    }

    /// The same, with agents that `launcher` runs in place of tmux.
    pub(crate) fn open_with(
        home: &Path,
        config: Config,
        public_url: Url,
        web: WebApp,
        launcher: Arc<dyn Launcher>,
    ) -> Result<Self> {
        let config = Arc::new(config);
        let address = Address::new(public_url);
        let db = Db::open(home)?;
        let settings = HubSettings {
            home: home.to_owned(),
            countdown: Duration::from_secs(config.countdown_seconds.get().into()),
            deny_at_deadline: config.deny_at_deadline,
            build: web.build.clone(),
        };
        let hub = Hub::open_with(settings, db.clone(), launcher)?;
        let logins = Logins::new(db.clone());
        let ports = OwnPorts::default();
        let proxy = Proxy::new(
            hub.clone(),
            db.clone(),
            address.clone(),
            ports.clone(),
            Launches::new(home),
        );
        let sessions = Sessions {
            hub: hub.clone(),
            db: db.clone(),
            config: config.clone(),
            proxy: proxy.clone(),
            launches: Launches::new(home),
            shell: LoginShell::new(own_env(), config.login_shell_limit()),
            home: home.into(),
            program: programs::keep_beckon(home)?.into(),
        };
        let rollback = Rollback::start(home, &hub, &db);
        let uplink = Uplink::new(hub.clone(), db.clone(), config.clone(), home);
        let notifier = Notifier {
            hub: hub.clone(),
            db: db.clone(),
            config: config.clone(),
            address: address.clone(),
            uplink: uplink.clone(),
            receipts: Arc::default(),
        };
        Ok(Self {
            machines: Machines::open(
                hub.clone(),
                db.clone(),
                config.clone(),
                address.clone(),
                home,
            )?,
            way_in: WayInService::new(
                db.clone(),
                config.clone(),
                address.clone(),
                notifier.clone(),
                home,
            ),
            uplink,
            notifier,
            access: LoginServices {
                logins: logins.clone(),
                address: address.clone(),
                listen: config.listen.map(|listen| listen.0),
            },
            opinions: Opinions::new(sessions.clone()),
            git: GitService {
                hub: hub.clone(),
                launches: Launches::new(home),
                shell: sessions.shell.clone(),
            },
            sessions,
            rules: RuleServices {
                hub: hub.clone(),
                db: db.clone(),
            },
            spent: Spent::new(db.clone()),
            broker: Broker::new(hub.clone(), config.clone(), proxy.clone(), ports.clone()),
            changes: ChangeService::start(&hub, &db, &rollback),
            archive: Archive {
                hub: hub.clone(),
                db: db.clone(),
                launches: Launches::new(home),
                rollback: rollback.clone(),
            },
            rollback,
            terminals: Terminals::new(hub.clone()),
            home: home.to_owned(),
            config,
            address,
            web,
            db,
            hub,
            logins,
            proxy,
            ports,
        })
    }

    /// Starts the services that work in the background.
    pub async fn start(&self) {
        self.proxy.resume().await;
        launches::start(&self.home, &self.hub);
        branches::start(&self.hub);
        if self.config.keep_awake {
            awake::start(&self.hub);
        }
        if let Some(days) = self.config.keep_archived_days {
            self.archive.keep_for(days.get());
        }
        push::start(&self.notifier);
        self.way_in.start();
        self.machines.start_fleet();
    }

    /// A new link that logs one browser in.
    pub fn pairing(&self) -> Pairing {
        self.access.pairing(Rights::Full)
    }
}
