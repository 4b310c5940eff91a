//! A machine's side of the link to its home.
//!
//! Once it has [joined](calls), it dials whenever it has no link, and [serves](serve) the home as one more client.
//! Nothing else here waits for that link, so the machine works the same without it.

mod calls;
mod copies;
mod serve;

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::Result;
use beckon_link::{
    Dialler, Refused, Sender,
    frames::{Ask, FromMachine, Greeting, Welcome},
};
use futures_util::future::BoxFuture;
use tokio::{sync::watch, time::sleep};

pub use self::calls::routes;
use crate::{
    config::Config,
    failure::Failure,
    hub::{ClientId, Hub},
    store::{Db, membership::MembershipRecord},
};

/// How long it waits before it dials again, in milliseconds. It varies, so that machines do not all come at once.
const REDIAL_MS: std::ops::Range<u64> = 200..1_200;
/// The same after the home has said no.
const REDIAL_AFTER_REFUSAL: Duration = Duration::from_secs(10);

/// Carries out a request from the home. The client is where a frame's rows go.
pub type LinkHandler = Arc<
    dyn Fn(&Welcome, Ask, Option<ClientId>) -> BoxFuture<'static, Result<String, Failure>>
        + Send
        + Sync,
>;

/// This server's link to its home, if it has one.
#[derive(Clone)]
pub struct Uplink {
    hub: Hub,
    db: Db,
    config: Arc<Config>,
    data_folder: Arc<Path>,
    state: watch::Sender<LinkState>,
    /// Reported when the server joins or leaves.
    memberships: watch::Sender<()>,
    /// Held while it does.
    changing: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Clone)]
enum LinkState {
    /// With the cause, once there has been an attempt.
    Down(Option<String>),
    Up(Sender<FromMachine>),
    /// The home has said that this is no longer its machine.
    Removed,
}

impl Uplink {
    /// One that does not dial yet.
    pub fn new(hub: Hub, db: Db, config: Arc<Config>, data_folder: &Path) -> Self {
        Self {
            hub,
            db,
            config,
            data_folder: data_folder.into(),
            state: watch::Sender::new(LinkState::Down(None)),
            memberships: watch::Sender::new(()),
            changing: Arc::default(),
        }
    }

    /// Whether a home has this machine's prompts now.
    pub fn is_up(&self) -> bool {
        matches!(*self.state.borrow(), LinkState::Up(_))
    }

    /// Keeps a link to whichever home this server has joined.
    pub async fn run(self, handler: LinkHandler) {
        let mut memberships = self.memberships.subscribe();
        loop {
            let linking = async {
                if let Err(error) = self.keep_linked(&handler).await {
                    tracing::error!("cannot link to the home: {error:#}");
                }
                std::future::pending::<()>().await;
            };
            tokio::select! {
                () = linking => {}
                _ = memberships.changed() => {}
            }
            self.state.send_replace(LinkState::Down(None));
        }
    }

    fn dialler(&self, route: beckon_link::HomeAddress, home_key: String) -> Result<Dialler> {
        Ok(Dialler::new(
            route,
            home_key,
            self.db.link_keys()?,
            self.config.fleet.clone(),
        ))
    }

    /// Returns once there is no home.
    async fn keep_linked(&self, handler: &LinkHandler) -> Result<()> {
        let Some(MembershipRecord {
            route, home_key, ..
        }) = self.db.membership()?
        else {
            return Ok(());
        };
        let dialler = self.dialler(route, home_key)?;
        loop {
            let Err(error) = async {
                let (link, welcome) = dialler.dial(&Greeting::new(None)).await?;
                self.serve(link, welcome, handler).await
            }
            .await;
            let refusal = error.downcast_ref::<Refused>();
            if refusal.is_some_and(|it| it.is_removed) {
                tracing::info!("this machine is no longer its home's");
                self.forget_home()?;
                self.state.send_replace(LinkState::Removed);
                return Ok(());
            }
            let problem = format!("{error:#}");
            let before = self
                .state
                .send_replace(LinkState::Down(Some(problem.clone())));
            if !matches!(before, LinkState::Down(Some(_))) {
                tracing::warn!("the link to the home is down: {problem}");
            }
            let pause = match (refusal, before) {
                (Some(_), LinkState::Down(_)) => REDIAL_AFTER_REFUSAL,
                _ => Duration::from_millis(rand::random_range(REDIAL_MS)),
            };
            sleep(pause).await;
        }
    }

    /// Forgets the home, and the rules that it gave.
    fn forget_home(&self) -> Result<()> {
        self.hub.rulebook().retain_shared(&[])?;
        self.db.remove_membership()
    }
}
