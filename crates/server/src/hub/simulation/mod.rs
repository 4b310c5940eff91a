//! A seeded simulation of the real hub, store and client reducer, between a model of an agent and a
//! bad network.
//!
//! Each step is one random thing: a tap, a frame, a move of the agent or its adapter, a restart, a
//! full disk, or time passing. Then the faults stop, and everyone must come to show the truth.
//!
//! `BECKON_SEEDS` sets how many seeds run. A failure names its seed.

mod agent;
mod client;

use std::{collections::BTreeMap, path::Path, sync::Arc, time::Duration};

use anyhow::{Result, ensure};
use beckon_web::{
    state::Link,
    ws_types::{Answer, AnswerResult, Outcome, PromptResponse, ResponseId},
};
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use self::{
    agent::{Agent, Fault, request_of},
    client::Client,
};
use super::{Hub, HubSettings, fake::FakeAgents};
use crate::store::Db;

const CLIENTS: usize = 3;
const STEPS: usize = 200;
const SEEDS: u64 = 500;

struct World {
    rng: SmallRng,
    settings: HubSettings,
    db: Db,
    launcher: FakeAgents,
    hub: Hub,
    agent: Agent,
    clients: Vec<Client>,
    /// What users chose, and for which request.
    choices: BTreeMap<ResponseId, (usize, Answer)>,
}

impl World {
    async fn new(seed: u64, fault: Option<Fault>) -> Result<Self> {
        let mut rng = SmallRng::seed_from_u64(seed);
        let settings = HubSettings {
            home: "unused".into(),
            countdown: Duration::from_secs(120),
            deny_at_deadline: rng.random_bool(0.3),
            build: String::new(),
        };
        let db = Db::in_memory();
        let launcher = FakeAgents::default();
        let hub = Hub::open_with(settings.clone(), db.clone(), Arc::new(launcher.clone()))?;
        let link = launcher.start(&hub, Path::new("/")).await;
        Ok(Self {
            rng,
            settings,
            db,
            launcher,
            hub,
            agent: Agent::new(link, fault),
            clients: (0..CLIENTS).map(Client::new).collect(),
            choices: BTreeMap::new(),
        })
    }

    async fn step(&mut self) -> Result<()> {
        let rng = &mut self.rng;
        let client = &mut self.clients[rng.random_range(0..CLIENTS)];
        match rng.random_range(0..130) {
            0..5 => self.agent.ask(),
            5..7 => self.agent.end_elsewhere(rng),
            7..9 => self.agent.redraw(),
            9..13 => self.agent.stalled = rng.random_bool(0.5),
            13..21 => self.agent.read_input(),
            21..23 => self.agent.lose_input(rng),
            23..45 => self.agent.work(&self.hub, rng)?,
            45..61 => self.agent.report(),

            61..73 => {
                let Some(prompt) = client.pick_prompt(rng) else {
                    return Ok(());
                };
                let option = ["allow", "deny", "not-offered"].choose(rng).unwrap();
                let response = PromptResponse {
                    request_id: prompt.request_id.clone(),
                    response_id: self.choices.len().to_string().into(),
                    answer: Answer::option(*option),
                    ..PromptResponse::default()
                };
                let choice = (request_of(&prompt), response.answer.clone());
                self.choices.insert(response.response_id.clone(), choice);
                client.respond(response);
            }
            73..88 => client.carry_up(&self.hub, rng),
            88..112 => client.carry_down(rng),
            112..122 => client.connect(&self.hub),
            122..124 => client.disconnect(rng),

            124..126 => self.restart().await?,
            126..128 => self.db.set_full(rng.random_bool(0.4)),
            _ => tokio::time::sleep(Duration::from_secs(70)).await,
        }
        self.check_claims()
    }

    async fn restart(&mut self) -> Result<()> {
        for client in &mut self.clients {
            client.disconnect(&mut self.rng);
        }
        let launcher = Arc::new(self.launcher.clone());
        self.hub = Hub::open_with(self.settings.clone(), self.db.clone(), launcher)?;
        let link = self.launcher.take(self.agent.session()).await;
        self.agent.restart_adapter(link, &mut self.rng);
        Ok(())
    }

    /// The agent took only what someone chose for that request, and no user was told otherwise.
    fn check_claims(&self) -> Result<()> {
        for (request, attempt) in self.agent.taken() {
            let choice = (request, attempt.answer.clone());
            let was_chosen = self.choices.get(&attempt.response_id) == Some(&choice);
            ensure!(
                was_chosen || attempt.answer == Answer::option("deny"),
                "a request was approved though nobody chose that for it"
            );
            ensure!(
                attempt.answer != Answer::option("not-offered"),
                "an invalid answer was sent"
            );
        }
        for told in self.clients.iter().flat_map(|client| &client.results) {
            let mut taken = self.agent.taken();
            let was_taken = taken.any(|(_, it)| it.response_id == told.response_id);
            let is_true = match told.result {
                AnswerResult::Unsure => true,
                AnswerResult::Delivered => was_taken,
                _ => !was_taken,
            };
            ensure!(is_true, "an answer was wrongly called {:?}", told.result);
        }
        Ok(())
    }

    /// Stops the faults, and runs everything until nothing moves.
    fn calm_down(&mut self) -> Result<()> {
        self.db.set_full(false);
        self.agent.stalled = false;
        for client in &mut self.clients {
            client.connect(&self.hub);
        }
        while self.agent.is_busy() || self.clients.iter_mut().any(Client::is_busy) {
            self.agent.read_input();
            self.agent.report();
            self.agent.work(&self.hub, &mut self.rng)?;
            for client in &mut self.clients {
                client.carry_up(&self.hub, &mut self.rng);
                client.carry_down(&mut self.rng);
            }
        }
        self.check_claims()
    }

    /// Every client shows exactly what the agent waits on, and which answers are unconfirmed.
    fn check_clients(&self) -> Result<()> {
        let waiting = self.agent.waiting();
        for Client { view, .. } in &self.clients {
            let mut shown: Vec<_> = view
                .open_prompts()
                .iter()
                .map(|it| request_of(it))
                .collect();
            shown.sort_unstable();
            ensure!(
                shown == waiting,
                "a client shows {shown:?}, and the agent waits on {waiting:?}"
            );
            ensure!(
                view.outbox().is_empty() && view.link() == Link::Online,
                "an answer never got its result"
            );
            for prompt in view.open_prompts() {
                let request = request_of(prompt);
                let is_unconfirmed = prompt.unconfirmed.is_some();
                ensure!(
                    is_unconfirmed || !self.agent.has_unproven_write(request),
                    "an answer that may yet arrive is not shown"
                );
                ensure!(
                    !is_unconfirmed || self.agent.was_ever_committed(request),
                    "a prompt that was sent nothing takes no answer"
                );
            }
        }
        Ok(())
    }

    /// The ledger has every answer that the agent took, and nothing that it did not do.
    fn check_ledger(&self) -> Result<()> {
        let mut recorded = Vec::new();
        for decision in self.db.ledger(None, STEPS)? {
            let request = request_of(&decision.prompt);
            let outcome = match decision.outcome {
                Outcome::Unknown => continue,
                Outcome::Expired => Outcome::Denied,
                outcome => outcome,
            };
            let truth = self.agent.outcome(request);
            ensure!(
                truth == Some(outcome),
                "the ledger says {outcome:?}, and the truth is {truth:?}"
            );
            recorded.push(request);
        }
        ensure!(
            self.agent.taken().all(|(it, _)| recorded.contains(&it)),
            "the ledger does not say what the agent did with an answer"
        );
        Ok(())
    }
}

async fn run(seed: u64, fault: Option<Fault>) -> Result<()> {
    let mut world = World::new(seed, fault).await?;
    for _ in 0..STEPS {
        world.step().await?;
    }
    world.calm_down()?;
    // Long enough for the hub to store what a full disk refused.
    tokio::time::sleep(Duration::from_secs(5)).await;
    world.calm_down()?;
    world.check_clients()?;
    world.check_ledger()
}

/// Whether some seed fails with this complaint.
async fn catches(fault: Fault, complaint: &str) -> bool {
    for seed in 0..SEEDS {
        let outcome = run(seed, Some(fault)).await;
        if outcome.is_err_and(|error| error.to_string().contains(complaint)) {
            return true;
        }
    }
    false
}

#[tokio::test(start_paused = true)]
async fn no_prompt_is_lost_answered_twice_or_approved_unasked() {
    let seeds = std::env::var("BECKON_SEEDS").map_or(SEEDS, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        if let Err(error) = run(seed, None).await {
            panic!("seed {seed}: {error}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn it_catches_a_timeout_that_is_called_a_failure() {
    assert!(catches(Fault::FailsOnTimeout, "wrongly called Failed").await);
    assert!(catches(Fault::FailsOnTimeout, "a second answer").await);
}

#[tokio::test(start_paused = true)]
async fn it_catches_an_answer_sent_before_it_is_stored() {
    assert!(catches(Fault::WritesUnrecorded, "wrongly called Failed").await);
}
