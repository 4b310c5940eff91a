//! Takes links through NATS, if `[fleet]` names a cluster.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use beckon_link::nats::{Cluster, Listener};
use tokio::{sync::Semaphore, time::sleep};

use super::Machines;

const RETRY: Duration = Duration::from_secs(2);
/// Past this many unfinished handshakes, a new pipe is closed. Its machine dials again.
const MAX_HANDSHAKES: usize = 512;

impl Machines {
    /// Listens on the cluster in the background.
    pub fn start_fleet(&self) {
        if !self.config.fleet.nats.is_empty() {
            tokio::spawn(self.clone().keep_listening());
        }
    }

    async fn keep_listening(self) {
        loop {
            match self.listen().await {
                Ok(listener) => {
                    *self.fleet_problem.lock() = None;
                    self.accept_all(listener).await;
                }
                Err(error) => {
                    let problem = format!("{error:#}");
                    if self.fleet_problem.lock().replace(problem.clone()).is_none() {
                        tracing::warn!("{problem}");
                    }
                }
            }
            sleep(RETRY).await;
        }
    }

    async fn listen(&self) -> Result<Listener> {
        let cluster = Cluster::connect(&self.config.fleet, &[]).await?;
        cluster.listen(&self.db.link_keys()?.public).await
    }

    async fn accept_all(&self, mut listener: Listener) {
        let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
        while let Some(pipe) = listener.accept().await {
            let Ok(place) = handshakes.clone().try_acquire_owned() else {
                continue;
            };
            let machines = self.clone();
            tokio::spawn(async move {
                let arrival = machines.identify(pipe).await;
                drop(place);
                if let Some(arrival) = arrival {
                    machines.serve(arrival).await;
                }
            });
        }
    }
}
