//! The real agents' prompts, answered through races, rules, dropped sockets, stalls, server kills and a cut link, and
//! judged by their effects.
//!
//! The agents run on a machine that has joined a home. Each works in [rounds](round), and is [answered](answers) both
//! directly and through the home. When a round's session has ended, it is [judged](judge).

mod answers;
mod judge;
mod round;
mod stall;

use std::{
    cell::{Cell, RefCell},
    time::Duration,
};

use anyhow::{Result, ensure};
use beckon_server::addressing::own_part;
use beckon_testkit::{AGENTS, Cable, PROTOCOL_AGENTS, World, eventually};
use beckon_web::ws_types::{calls::ListDecisions, machines::ListMachines};
use futures_util::future::try_join_all;
use tokio::{sync::RwLock, time::sleep};

use self::{answers::Clients, judge::Tally};

/// What all the agents' rounds share.
pub struct Soak {
    /// It is not killed while this is held for reading.
    machine: RwLock<World>,
    clients: Clients,
    tally: RefCell<Tally>,
}

async fn jitter(most_ms: u64) {
    sleep(Duration::from_millis(rand::random_range(0..most_ms))).await;
}

impl Soak {
    async fn keep_asking(&self, agent: &str, prompts: usize) -> Result<()> {
        while self.tally.borrow().prompts() < prompts {
            round::run(self, agent, prompts).await?;
            println!("{}", self.tally.borrow().progress());
        }
        Ok(())
    }

    async fn cause_a_fault(&self, home: &mut World, cable: &Cable) {
        match rand::random_range(0..6) {
            0 => {
                cable.cut();
                jitter(12_000).await;
                cable.mend();
                self.tally.borrow_mut().cuts += 1;
            }
            1 => {
                home.restart().await;
                self.tally.borrow_mut().kills += 1;
            }
            _ => {
                self.machine.write().await.restart().await;
                self.tally.borrow_mut().kills += 1;
            }
        }
    }
}

/// Each decision of a ledger, by the machine's own id.
async fn outcomes(server: &World) -> Vec<String> {
    let all = ListDecisions {
        session_id: None,
        limit: Some(10_000_000),
    };
    let ledger = server.call(&all).await.into_iter();
    let mut outcomes: Vec<_> = ledger
        .map(|it| {
            format!(
                "{} {:?}",
                own_part(it.prompt.request_id.as_str()),
                it.outcome
            )
        })
        .collect();
    outcomes.sort();
    outcomes
}

pub async fn run(prompts: usize) -> Result<()> {
    let (mut home, machine, cable) = World::home_and_machine().await;
    home.cli(&[
        "rules",
        "add",
        "--allow",
        "--command",
        "mktemp *",
        "--all-machines",
    ])
    .await;
    let soak = Soak {
        clients: Clients {
            machine: machine.client.clone(),
            home: home.client.clone(),
            machine_id: home.call(&ListMachines {}).await.remove(0).machine_id,
        },
        machine: RwLock::new(machine),
        tally: RefCell::default(),
    };
    let is_over = Cell::new(false);
    let asking = async {
        let agents = AGENTS.into_iter().chain(PROTOCOL_AGENTS);
        // A panic shows the panes and the log.
        try_join_all(agents.map(|agent| soak.keep_asking(agent, prompts)))
            .await
            .unwrap();
        is_over.set(true);
    };
    let faults = async {
        while !is_over.get() {
            jitter(20_000).await;
            soak.cause_a_fault(&mut home, &cable).await;
        }
    };
    tokio::join!(asking, faults);
    let tally = soak.tally.take();
    println!("{tally}");
    let own = outcomes(&*soak.machine.read().await).await;
    eventually("the home has a copy of each decision", async || {
        (outcomes(&home).await == own).then_some(())
    })
    .await;
    println!("The home has a true copy of all {} decisions.", own.len());
    ensure!(tally.faults.is_empty(), "the soak failed");
    Ok(())
}
