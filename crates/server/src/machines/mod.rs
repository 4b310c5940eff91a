//! A home's side of its machines.
//!
//! A machine dials in and is [admitted](enrol). Its link is then [served](serve): what it says is made safe by
//! its [`member`] and kept in a [mirror](crate::mirror), from which the home's clients see it. Their requests are
//! [forwarded](forward) unchanged, and the machine alone decides on them. When the link ends the machine is away,
//! until it dials again.

mod calls;
mod enrol;
mod fleet;
mod forward;
mod member;
mod serve;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use beckon_web::ws_types::machines::MachineId;
use parking_lot::Mutex;

use self::member::Member;
pub use self::{calls::routes, forward::Forwarded};
use crate::{
    address::Address,
    addressing::Addressee,
    config::Config,
    hub::Hub,
    mirror::Reported,
    store::{
        Db,
        machines::{MachineRecord, Standing},
    },
};

/// A temporary machine leaves the list once it has been away for this long.
const LAPSE: Duration = Duration::from_secs(120);

type Members = BTreeMap<MachineId, Arc<Member>>;

/// The machines that have joined this server.
#[derive(Clone)]
pub struct Machines {
    hub: Hub,
    db: Db,
    config: Arc<Config>,
    address: Address,
    data_folder: Arc<Path>,
    /// It is locked before a member is, and that before the hub.
    members: Arc<Mutex<Members>>,
    /// Why NATS is not reached, if it should be.
    fleet_problem: Arc<Mutex<Option<String>>>,
}

impl Machines {
    /// Lists the stored machines, all as away.
    pub fn open(
        hub: Hub,
        db: Db,
        config: Arc<Config>,
        address: Address,
        data_folder: &Path,
    ) -> Result<Self> {
        let machines = Self {
            hub,
            db,
            config,
            address,
            data_folder: data_folder.into(),
            members: Arc::default(),
            fleet_problem: Arc::default(),
        };
        for (record, shown) in machines.db.listed_machines()? {
            // It is only a copy, which the machine replaces when it is back.
            let reported = serde_json::from_str(&shown).unwrap_or_default();
            machines.list(&mut machines.members.lock(), record, reported);
        }
        Ok(machines)
    }

    /// Whether this server is the home of any.
    pub fn is_home(&self) -> bool {
        !self.members.lock().is_empty()
    }

    fn list(
        &self,
        members: &mut Members,
        record: MachineRecord,
        reported: Reported,
    ) -> Arc<Member> {
        let member = Member::new(record, reported, &self.hub, &self.db, &self.data_folder);
        members.insert(member.id.clone(), member.clone());
        if member.is_temporary {
            tokio::spawn(self.clone().lapse_when_away(member.clone()));
        }
        member
    }

    async fn lapse_when_away(self, member: Arc<Member>) {
        while member.is_online_within(LAPSE).await {
            member.gone().await;
        }
        if let Err(error) = self.unlist(&member, Standing::Lapsed) {
            tracing::error!("cannot take {} off the list: {error:#}", member.name);
        }
    }

    /// Takes a machine off the list, and cuts its link.
    fn unlist(&self, member: &Arc<Member>, standing: Standing) -> Result<()> {
        let mut members = self.members.lock();
        if members
            .get(&member.id)
            .is_some_and(|it| Arc::ptr_eq(it, member))
        {
            self.db.unlist_machine(&member.id, standing)?;
            members.remove(&member.id);
            member.dismiss(standing);
            tracing::info!(
                machine = member.name,
                ?standing,
                "a machine has left the list"
            );
        }
        Ok(())
    }

    fn all(&self) -> Vec<Arc<Member>> {
        self.members.lock().values().cloned().collect()
    }

    fn find(&self, addressee: &Addressee) -> Result<Arc<Member>> {
        let members = self.members.lock();
        let found = match addressee {
            Addressee::Id(id) => members
                .get(id)
                .context("that machine is not one of this home's"),
            Addressee::Name(name) => {
                let found = members
                    .values()
                    .find(|it| it.name.eq_ignore_ascii_case(name));
                found.with_context(|| {
                    format!("unknown machine {name:.80?}: `beckon machines` lists them")
                })
            }
        };
        found.cloned()
    }
}
