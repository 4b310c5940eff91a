//! A home's side of its machines.
//!
//! A machine dials in and is [admitted](enrol). Its link is then [served](serve): what it says is made safe by
//! [`adopt`] and kept in a [mirror](crate::mirror), from which the home's clients see it. Their requests are
//! [forwarded](forward) unchanged, and the machine alone decides on them. When the link ends the machine is away,
//! until it dials again.

mod adopt;
mod answers;
mod calls;
mod enrol;
mod fleet;
mod forward;
mod messages;
mod peer;
mod serve;
#[cfg(test)]
mod tests;
mod viewers;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use beckon_web::ws_types::machines::MachineId;
use parking_lot::Mutex;

use self::peer::Peer;
pub use self::{calls::routes, forward::Forwarded};
use crate::{
    address::Address,
    addressing::Addressee,
    config::Config,
    hub::Hub,
    mirror::Told,
    store::{
        Db,
        machines::{MachineRecord, Standing},
    },
};

/// A temporary machine leaves the list once it has been away for this long.
const LAPSE: Duration = Duration::from_secs(120);

type Peers = BTreeMap<MachineId, Arc<Peer>>;

/// The machines that have joined this server.
#[derive(Clone)]
pub struct Machines {
    hub: Hub,
    db: Db,
    config: Arc<Config>,
    address: Address,
    data_folder: Arc<Path>,
    /// It is locked before a peer is, and that before the hub.
    peers: Arc<Mutex<Peers>>,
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
            peers: Arc::default(),
            fleet_problem: Arc::default(),
        };
        for (record, shown) in machines.db.listed_machines()? {
            // It is only a copy, which the machine replaces when it is back.
            let told = serde_json::from_str(&shown).unwrap_or_default();
            machines.list(&mut machines.peers.lock(), record, told);
        }
        Ok(machines)
    }

    /// Whether this server is the home of any.
    pub fn is_home(&self) -> bool {
        !self.peers.lock().is_empty()
    }

    fn list(&self, peers: &mut Peers, record: MachineRecord, told: Told) -> Arc<Peer> {
        let peer = Peer::new(record, told, &self.hub, &self.db, &self.data_folder);
        peers.insert(peer.id.clone(), peer.clone());
        if peer.is_temporary {
            tokio::spawn(self.clone().lapse_when_away(peer.clone()));
        }
        peer
    }

    async fn lapse_when_away(self, peer: Arc<Peer>) {
        while peer.is_online_within(LAPSE).await {
            peer.gone().await;
        }
        if let Err(error) = self.unlist(&peer, Standing::Lapsed) {
            tracing::error!("cannot take {} off the list: {error:#}", peer.name);
        }
    }

    /// Takes a machine off the list, and cuts its link.
    fn unlist(&self, peer: &Arc<Peer>, standing: Standing) -> Result<()> {
        let mut peers = self.peers.lock();
        if peers.get(&peer.id).is_some_and(|it| Arc::ptr_eq(it, peer)) {
            self.db.unlist_machine(&peer.id, standing)?;
            peers.remove(&peer.id);
            peer.dismiss(standing);
            tracing::info!(
                machine = peer.name,
                ?standing,
                "a machine has left the list"
            );
        }
        Ok(())
    }

    fn all(&self) -> Vec<Arc<Peer>> {
        self.peers.lock().values().cloned().collect()
    }

    fn find(&self, addressee: &Addressee) -> Result<Arc<Peer>> {
        let peers = self.peers.lock();
        let found = match addressee {
            Addressee::Id(id) => peers
                .get(id)
                .context("that machine is not one of this home's"),
            Addressee::Name(name) => {
                let found = peers.values().find(|it| it.name.eq_ignore_ascii_case(name));
                found.with_context(|| {
                    format!("unknown machine {name:.80?}: `beckon machines` lists them")
                })
            }
        };
        found.cloned()
    }
}
