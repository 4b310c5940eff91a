//! The calls that list, invite and remove machines.

use anyhow::{Result, ensure};
use beckon_link::{HomeAddress, Invitation};
use beckon_web::ws_types::{
    Session,
    machines::{
        InviteMachine, ListMachineSessions, ListMachines, Machine, MachineInvitation,
        RemoveMachine, RevokeInvitations,
    },
    search::{Hit, SearchChats},
};

use super::Machines;
use crate::{
    address::is_only_local,
    addressing::Addressee,
    api::Api,
    caller::{Caller, Right},
    mirror::Mirror,
    now, search,
    store::machines::{Standing, Validity},
};

const HOUR: u64 = 3600;
const WEEK: u64 = 7 * 24 * HOUR;
const YEAR: u64 = 366 * 24 * HOUR;

/// The calls of a home, and the search that takes its machines in.
pub fn routes() -> Api<Machines> {
    Api::new()
        .call(Right::View, list)
        .call(Right::View, list_sessions)
        .call(Right::View, search_all)
        .call(Right::Full, invite)
        .call(Right::Full, revoke_invitations)
        .call(Right::Full, remove)
}

async fn list(machines: Machines, _: Caller, _: ListMachines) -> Result<Vec<Machine>> {
    let mut all: Vec<_> = machines.all().iter().map(|it| it.describe()).collect();
    all.sort_by_cached_key(|machine| machine.name.to_lowercase());
    Ok(all)
}

async fn list_sessions(
    machines: Machines,
    _: Caller,
    request: ListMachineSessions,
) -> Result<Vec<Session>> {
    let member = machines.find(&Addressee::Name(request.name))?;
    let shown = |mirror: &Mirror| {
        mirror
            .sessions()
            .filter_map(|it| mirror.session(&it.session_id))
            .collect()
    };
    Ok(machines
        .hub
        .read_mirror(&member.id, shown)
        .unwrap_or_default())
}

async fn search_all(machines: Machines, caller: Caller, request: SearchChats) -> Result<Vec<Hit>> {
    let mut hits = search::search(machines.db.clone(), request.clone()).await?;
    let theirs = machines.search(&caller, &request).await?;
    if !theirs.is_empty() {
        hits.extend(theirs);
        hits.sort_by_key(|hit| std::cmp::Reverse(hit.at));
        hits.truncate(search::limit_of(&request));
    }
    Ok(hits)
}

async fn invite(
    machines: Machines,
    _: Caller,
    request: InviteMachine,
) -> Result<MachineInvitation> {
    ensure!(
        machines.db.membership()?.is_none(),
        "this machine has joined a home: invite others there, or run `beckon leave`"
    );
    let (validity, usual_seconds) = match request.is_reusable {
        true => (Validity::Reusable, WEEK),
        false => (Validity::Once, HOUR),
    };
    let seconds = request.seconds.unwrap_or(usual_seconds);
    ensure!(
        (1..=YEAR).contains(&seconds),
        "an invitation works for at least a second and at most a year"
    );
    let (route, warning) = route(&machines);
    let invitation = Invitation::new(route, machines.db.link_keys()?.public);
    let expires_at = now() + seconds * 1000;
    machines
        .db
        .save_invitation(&invitation.secret, validity, expires_at)?;
    Ok(MachineInvitation {
        link: invitation.to_string(),
        expires_at,
        warning,
    })
}

/// Where an invitation leads, and why that may not work.
fn route(machines: &Machines) -> (HomeAddress, Option<String>) {
    let servers = &machines.config.fleet.nats;
    if !servers.is_empty() {
        return (
            HomeAddress::Nats(servers.clone()),
            machines.fleet_problem.lock().clone(),
        );
    }
    let url = machines.address.url();
    let warning = is_only_local(&url).then(|| {
        format!("only this machine can open {url}: run `beckon phone` first, or set public_url")
    });
    (HomeAddress::Direct(url), warning)
}

async fn revoke_invitations(machines: Machines, _: Caller, _: RevokeInvitations) -> Result<usize> {
    machines.db.revoke_invitations(now())
}

async fn remove(machines: Machines, _: Caller, request: RemoveMachine) -> Result<()> {
    let member = machines.find(&Addressee::Name(request.name))?;
    machines.unlist(&member, Standing::Removed)
}
