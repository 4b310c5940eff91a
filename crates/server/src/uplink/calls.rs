//! The calls that join and leave a home.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use beckon_link::{
    Invitation,
    frames::{FromMachine, Greeting, Joining},
};
use beckon_web::ws_types::machines::{GetMembership, JoinHome, LeaveHome, Membership, Parting};
use tokio::time::{sleep, timeout};

use super::{LinkState, Uplink};
use crate::{
    api::Api,
    caller::{Caller, Right},
    store::membership::MembershipRecord,
};

/// How long `join` waits for the link that stays, and `leave` for the home's word.
const LINK_TIMEOUT: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(20);

/// The calls of a machine. Only someone on it can give it to a home, or take it back.
pub fn routes() -> Api<Uplink> {
    Api::new()
        .call(Right::View, describe)
        .call(Right::Local, join)
        .call(Right::Local, leave)
}

async fn describe(uplink: Uplink, _: Caller, _: GetMembership) -> Result<Option<Membership>> {
    uplink.membership()
}

async fn join(uplink: Uplink, _: Caller, request: JoinHome) -> Result<Membership> {
    let invitation: Invitation = request.link.parse()?;
    let _changing = uplink.changing.lock().await;
    ensure!(
        invitation.home_key != uplink.db.link_keys()?.public,
        "that is this server's own invitation: use it on another machine"
    );
    if let Some(joined) = uplink.db.membership()? {
        ensure!(
            joined.home_key == invitation.home_key,
            "this machine has joined the home at {}: run `beckon leave` first",
            joined.route
        );
    }
    if !uplink.db.listed_machines()?.is_empty() {
        bail!("this server is itself the home of other machines: remove them first");
    }
    let joining = Joining {
        secret: invitation.secret,
        name: request
            .name
            .map_or_else(host_name, |name| name.trim().to_owned()),
    };
    let dialler = uplink.dialler(invitation.route.clone(), invitation.home_key.clone())?;
    let (_, welcome) = dialler.dial(&Greeting::new(Some(joining))).await?;
    uplink.db.save_membership(&MembershipRecord {
        route: invitation.route,
        home_key: invitation.home_key,
        id: welcome.id,
        name: welcome.name,
    })?;
    let mut state = uplink.state.subscribe();
    uplink.state.send_replace(LinkState::Down(None));
    uplink.memberships.send_replace(());
    let _ = timeout(
        LINK_TIMEOUT,
        state.wait_for(|it| matches!(it, LinkState::Up(_))),
    )
    .await;
    uplink
        .membership()?
        .context("the home has removed this machine")
}

/// The first part of this machine's name, in the characters that a home takes.
fn host_name() -> String {
    let system = rustix::system::uname();
    let whole = system.nodename().to_string_lossy();
    let first = whole.split('.').next().unwrap_or_default();
    first.replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-")
}

async fn leave(uplink: Uplink, _: Caller, _: LeaveHome) -> Result<Parting> {
    let _changing = uplink.changing.lock().await;
    ensure!(
        uplink.db.membership()?.is_some(),
        "this machine has joined no home"
    );
    let told = timeout(LINK_TIMEOUT, uplink.tell_home_of_leaving()).await;
    uplink.forget_home()?;
    uplink.memberships.send_replace(());
    Ok(Parting {
        is_home_told: told.unwrap_or(false),
    })
}

impl Uplink {
    fn membership(&self) -> Result<Option<Membership>> {
        let problem = match &*self.state.borrow() {
            LinkState::Down(problem) => problem.clone(),
            LinkState::Up(_) | LinkState::Removed => None,
        };
        Ok(self.db.membership()?.map(|joined| Membership {
            address: joined.route.to_string(),
            name: joined.name,
            online: self.is_up(),
            problem,
        }))
    }

    /// The home first gets the decisions that it lacks. Returns whether it confirmed.
    async fn tell_home_of_leaving(&self) -> bool {
        while self.is_up() && self.db.uncopied(0, 1).is_ok_and(|it| !it.is_empty()) {
            sleep(POLL).await;
        }
        let mut state = self.state.subscribe();
        let LinkState::Up(sender) = state.borrow().clone() else {
            return false;
        };
        let _ = sender.send(&FromMachine::Leave);
        let ended = state.wait_for(|it| !matches!(it, LinkState::Up(_))).await;
        ended.is_ok_and(|it| matches!(*it, LinkState::Removed))
    }
}
