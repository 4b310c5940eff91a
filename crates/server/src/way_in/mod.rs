//! The way by which other devices reach a server that has no public address of its own.
//!
//! `beckon phone` chooses it. It is saved, opened at once, and kept open from then on, also after a restart.

mod saved;
pub mod tunnel;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::Path,
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use beckon_web::ws_types::phone::{GetWayIn, SetWayIn, WayIn, WayInState};
use parking_lot::Mutex;
use tokio::{
    net::TcpListener,
    sync::{Notify, watch},
    time::sleep,
};
use url::Url;

use self::saved::Saved;
use crate::{
    address::{Address, is_only_local},
    api::Api,
    caller::{Caller, Right},
    config::{Config, DEFAULT_LISTEN, PublicUrl},
    push::Notifier,
    store::Db,
};

/// How often an open way is looked at.
const CHECK_INTERVAL: Duration = Duration::from_secs(2);
/// One that cannot be opened is tried less and less often, down to this.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The service that keeps the way in open.
#[derive(Clone)]
pub struct WayInService {
    db: Db,
    config: Arc<Config>,
    address: Address,
    notifier: Notifier,
    data_folder: Arc<Path>,
    /// Differs for each run of each server.
    pub instance: Arc<str>,
    lan: watch::Sender<Option<Arc<TcpListener>>>,
    problem: Arc<Mutex<Option<String>>>,
    /// Held while a way opens or closes.
    changing: Arc<tokio::sync::Mutex<()>>,
    chosen: Arc<Notify>,
}

/// The calls for the way in. Only someone on this machine opens one.
pub fn routes() -> Api<WayInService> {
    Api::new()
        .call(Right::Full, describe)
        .call(Right::Local, set)
}

async fn describe(service: WayInService, _: Caller, _: GetWayIn) -> Result<WayInState> {
    service.describe()
}

async fn set(service: WayInService, _: Caller, request: SetWayIn) -> Result<WayInState> {
    let _changing = service.changing.lock().await;
    ensure!(
        request.way.is_none() || !service.is_configured(),
        "the address {} is set by public_url or listen: remove that to choose another way",
        service.address.configured()
    );
    if request.way.is_none() || saved::read(&service.db)?.map(|it| it.way) != request.way {
        service.close()?;
    }
    if let Some(way) = request.way {
        let url = match service.open(&way).await {
            Ok(url) => url,
            Err(error) => {
                service.close()?;
                return Err(error);
            }
        };
        let former_url = None;
        saved::write(
            &service.db,
            &Saved {
                way,
                url,
                former_url,
            },
        )?;
        service.chosen.notify_one();
    }
    *service.problem.lock() = None;
    service.describe()
}

impl WayInService {
    /// One that has opened nothing yet.
    pub fn new(
        db: Db,
        config: Arc<Config>,
        address: Address,
        notifier: Notifier,
        data_folder: &Path,
    ) -> Self {
        Self {
            db,
            config,
            address,
            notifier,
            data_folder: data_folder.into(),
            instance: uuid::Uuid::new_v4().to_string().into(),
            lan: watch::Sender::new(None),
            problem: Arc::default(),
            changing: Arc::default(),
            chosen: Arc::default(),
        }
    }

    /// The listener in the local network, while there is one.
    pub fn lan_listener(&self) -> watch::Receiver<Option<Arc<TcpListener>>> {
        self.lan.subscribe()
    }

    /// Keeps the saved way open, in the background.
    pub fn start(&self) {
        // So that a phone which is already dialling is not refused for its host name.
        if let Ok(Some(saved)) = self.saved() {
            self.address.set_opened(Some(saved.url));
        }
        let service = self.clone();
        tokio::spawn(async move {
            let mut pause = CHECK_INTERVAL;
            loop {
                let checked = service.check().await;
                let problem = checked.as_ref().err().map(|error| format!("{error:#}"));
                let before = std::mem::replace(&mut *service.problem.lock(), problem.clone());
                if let Some(problem) = problem.filter(|_| before.is_none()) {
                    tracing::warn!("the way in is closed: {problem}");
                }
                pause = match checked {
                    Ok(None) => {
                        service.chosen.notified().await;
                        CHECK_INTERVAL
                    }
                    Ok(Some(())) => CHECK_INTERVAL,
                    Err(_) => LONGEST_PAUSE.min(pause * 2),
                };
                sleep(pause).await;
            }
        });
    }

    /// An address of the user's own comes before a saved way.
    fn saved(&self) -> Result<Option<Saved>> {
        Ok(saved::read(&self.db)?.filter(|_| !self.is_configured()))
    }

    fn is_configured(&self) -> bool {
        self.config.public_url.is_some() || !is_only_local(self.address.configured())
    }

    fn describe(&self) -> Result<WayInState> {
        let saved = saved::read(&self.db)?;
        Ok(WayInState {
            url: self.address.url().into(),
            is_configured: self.is_configured(),
            origin: self.origin(),
            problem: self.problem.lock().clone(),
            former_url: saved.as_ref().and_then(|it| it.former_url.clone()),
            way: saved.map(|it| it.way),
            instance: self.instance.to_string(),
        })
    }

    fn listen(&self) -> SocketAddr {
        self.config.listen.map_or(DEFAULT_LISTEN, |listen| listen.0)
    }

    fn root_at(&self, address: SocketAddr) -> String {
        let scheme = if self.config.tls.is_some() {
            "https"
        } else {
            "http"
        };
        format!("{scheme}://{address}")
    }

    fn origin(&self) -> String {
        let mut address = self.listen();
        if address.ip().is_unspecified() {
            address.set_ip(Ipv4Addr::LOCALHOST.into());
        }
        self.root_at(address)
    }

    /// Opens the saved way again if need be. Gives `None` if there is no such way.
    async fn check(&self) -> Result<Option<()>> {
        let _changing = self.changing.lock().await;
        let Some(mut saved) = self.saved()? else {
            tunnel::end(&self.data_folder);
            return Ok(None);
        };
        let url = self.open(&saved.way).await?;
        if url != saved.url {
            tracing::warn!(
                "the address is now {url}, so each phone must pair again: run `beckon phone`"
            );
            let former = std::mem::replace(&mut saved.url, url);
            saved.former_url.get_or_insert(former.into());
            saved::write(&self.db, &saved)?;
            self.notifier.tell_all(
                "Beckon has a new address",
                "Run “beckon phone” to pair this phone again.",
            );
        }
        Ok(Some(()))
    }

    /// Opens a way, unless it is open, and gives its address.
    async fn open(&self, way: &WayIn) -> Result<Url> {
        let url = match way {
            WayIn::Tailscale { url, .. } => url.parse::<PublicUrl>()?.0,
            WayIn::Tunnel { program } => {
                tunnel::open(&self.data_folder, program, &self.origin()).await?
            }
            WayIn::Lan { address } => self.open_lan(address.parse()?).await?,
        };
        self.address.set_opened(Some(url.clone()));
        Ok(url)
    }

    async fn open_lan(&self, ip: IpAddr) -> Result<Url> {
        let address = SocketAddr::new(ip, self.listen().port());
        if self.lan.borrow().is_none() {
            let bound = TcpListener::bind(address).await;
            let listener = bound.with_context(|| {
                format!("cannot listen on {address}, which may be of another network")
            })?;
            self.lan.send_replace(Some(Arc::new(listener)));
        }
        Ok(self.root_at(address).parse()?)
    }

    fn close(&self) -> Result<()> {
        saved::remove(&self.db)?;
        self.address.set_opened(None);
        self.lan.send_replace(None);
        tunnel::end(&self.data_folder);
        Ok(())
    }
}
