//! A model of an agent and its adapter.
//!
//! The agent outlives the server. It reads what was written to it late, or never, and may stall. The
//! adapter dies with the server, and learns of what the agent did only some time after.

use std::collections::VecDeque;

use anyhow::{Result, ensure};
use beckon_agents::{
    Command, Decider, Delivery, Event, RequestKey, Resolution, prompts::permission,
};
use beckon_web::ws_types::{Answer, InteractivePrompt, Outcome, SessionId};
use rand::{RngExt, rngs::SmallRng, seq::IndexedRandom};

use crate::{
    hub::{Hub, fake::FakeAgent},
    prompts::{Attempt, Phase},
};

/// A rule that the adapter breaks, for the simulation to catch.
#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// An answer that was written and is not confirmed in time is reported as failed.
    FailsOnTimeout,
    /// An answer is written though the server has not recorded that it will be.
    WritesUnrecorded,
}

#[derive(Default)]
struct Request {
    state: RequestState,
    /// An answer was written to it, and nothing proves that it was lost.
    written: bool,
    /// The server has at some time let an answer be written to it.
    committed: bool,
}

#[derive(Default, PartialEq)]
enum RequestState {
    #[default]
    Waiting,
    Took(Attempt),
    Ended(Resolution),
}

/// What the adapter is about to notice.
enum Report {
    Asked(usize),
    Resolved(usize, Resolution),
    /// Proof that the answer never arrived, and never can.
    Lost(usize),
    Synced,
}

/// How far the adapter has come with an answer.
enum Stage {
    Idle,
    Prepared(usize, Attempt),
    Committed(usize, Attempt),
    Written(usize),
}

pub struct Agent {
    pub stalled: bool,
    /// A request's key is its index.
    requests: Vec<Request>,
    unread: VecDeque<(usize, Attempt)>,
    link: FakeAgent,
    fault: Option<Fault>,
    reports: VecDeque<Report>,
    stage: Stage,
}

fn key(request: usize) -> RequestKey {
    RequestKey(request.to_string())
}

/// The request that a prompt was made for.
pub fn request_of(prompt: &InteractivePrompt) -> usize {
    prompt.content.description.parse().unwrap()
}

impl Agent {
    pub fn new(link: FakeAgent, fault: Option<Fault>) -> Self {
        Self {
            stalled: false,
            requests: Vec::new(),
            unread: VecDeque::new(),
            link,
            fault,
            reports: VecDeque::new(),
            stage: Stage::Idle,
        }
    }

    pub fn session(&self) -> &SessionId {
        &self.link.id
    }

    /// The requests that it waits on, in order.
    pub fn waiting(&self) -> Vec<usize> {
        let all = 0..self.requests.len();
        all.filter(|it| self.outcome(*it).is_none()).collect()
    }

    /// Each answer that it took, with its request.
    pub fn taken(&self) -> impl Iterator<Item = (usize, &Attempt)> {
        let all = self.requests.iter().enumerate();
        all.filter_map(|(index, request)| match &request.state {
            RequestState::Took(attempt) => Some((index, attempt)),
            _ => None,
        })
    }

    /// How a request really ended.
    pub fn outcome(&self, request: usize) -> Option<Outcome> {
        self.resolution(request).map(|it| it.outcome)
    }

    pub fn has_unproven_write(&self, request: usize) -> bool {
        self.requests[request].written
    }

    pub fn was_ever_committed(&self, request: usize) -> bool {
        self.requests[request].committed
    }

    /// Whether it or its adapter has anything left to do.
    pub fn is_busy(&self) -> bool {
        !self.unread.is_empty()
            || !self.reports.is_empty()
            || !self.link.commands.is_empty()
            || !matches!(self.stage, Stage::Idle)
    }

    fn resolution(&self, request: usize) -> Option<Resolution> {
        let outcome = match &self.requests[request].state {
            RequestState::Waiting => return None,
            RequestState::Ended(resolution) => return Some(*resolution),
            RequestState::Took(it) if it.answer == Answer::option("allow") => Outcome::Allowed,
            RequestState::Took(_) => Outcome::Denied,
        };
        let by = Decider::Beckon;
        Some(Resolution { outcome, by })
    }

    fn finish(&mut self, request: usize, state: RequestState) {
        self.requests[request].state = state;
        let resolution = self.resolution(request).unwrap();
        self.reports
            .push_back(Report::Resolved(request, resolution));
    }

    pub fn ask(&mut self) {
        self.reports.push_back(Report::Asked(self.requests.len()));
        self.requests.push(Request::default());
    }

    /// A dialog is drawn again, which proves nothing about an answer on its way.
    pub fn redraw(&mut self) {
        if let Some(&request) = self.waiting().last() {
            self.reports.push_back(Report::Asked(request));
        }
    }

    /// Someone answers in the terminal, or the agent gives up.
    pub fn end_elsewhere(&mut self, rng: &mut SmallRng) {
        let endings = [
            Resolution::in_terminal(Outcome::Allowed),
            Resolution::in_terminal(Outcome::Denied),
            Resolution::WITHDRAWN,
        ];
        if let Some(&request) = self.waiting().first() {
            self.finish(request, RequestState::Ended(*endings.choose(rng).unwrap()));
        }
    }

    pub fn read_input(&mut self) {
        if !self.stalled
            && let Some((request, attempt)) = self.unread.pop_front()
            && self.requests[request].state == RequestState::Waiting
        {
            self.finish(request, RequestState::Took(attempt));
        }
    }

    /// An answer never arrives. Half the time nothing ever shows that.
    pub fn lose_input(&mut self, rng: &mut SmallRng) {
        if let Some((request, _)) = self.unread.pop_front()
            && rng.random_bool(0.5)
        {
            self.reports.push_back(Report::Lost(request));
        }
    }

    /// The adapter notices the next thing that the agent did.
    pub fn report(&mut self) {
        let is_writing = matches!(self.stage, Stage::Prepared(..) | Stage::Committed(..));
        if is_writing {
            return;
        }
        let awaited = match self.stage {
            Stage::Written(request) => Some(request),
            _ => None,
        };
        match self.reports.pop_front() {
            Some(Report::Asked(request)) => {
                let mut content = permission("", "", "same".into(), None);
                content.description = request.to_string();
                self.link.ask(&key(request).0, content);
            }
            Some(Report::Resolved(request, resolution)) if awaited == Some(request) => {
                let delivery = match resolution.by {
                    Decider::Beckon => Delivery::Taken,
                    _ => Delivery::Gone(resolution),
                };
                self.reply(request, delivery);
            }
            Some(Report::Resolved(request, resolution)) => {
                let key = key(request);
                self.link.send(Event::Resolved { key, resolution });
            }
            Some(Report::Lost(request)) => {
                self.requests[request].written = false;
                if awaited == Some(request) {
                    self.stage = Stage::Idle;
                }
                let key = key(request);
                let delivery = Delivery::Failed("It was lost.".into());
                self.link.send(Event::Delivery { key, delivery });
            }
            Some(Report::Synced) => self.link.send(Event::Synced),
            None => {}
        }
    }

    /// The adapter takes its next step with an answer.
    pub fn work(&mut self, hub: &Hub, rng: &mut SmallRng) -> Result<()> {
        match std::mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Idle => self.prepare(hub, rng),
            Stage::Prepared(request, attempt) => self.commit(request, attempt),
            Stage::Committed(request, attempt) => {
                let was_written = std::mem::replace(&mut self.requests[request].written, true);
                ensure!(!was_written, "a request was sent a second answer");
                self.unread.push_back((request, attempt));
                self.stage = Stage::Written(request);
            }
            Stage::Written(request) if rng.random_bool(0.6) => self.stage = Stage::Written(request),
            Stage::Written(request) if self.fault == Some(Fault::FailsOnTimeout) => {
                self.reply(request, Delivery::Failed("It timed out.".into()));
            }
            Stage::Written(request) => {
                self.reply(request, Delivery::InDoubt("It timed out.".into()));
            }
        }
        Ok(())
    }

    fn prepare(&mut self, hub: &Hub, rng: &mut SmallRng) {
        let Ok(Command::Answer { key, answer, .. }) = self.link.commands.try_recv() else {
            return;
        };
        let request = key.0.parse().unwrap();
        if let Some(resolution) = self.resolution(request) {
            return self.reply(request, Delivery::Gone(resolution));
        }
        if rng.random_bool(0.15) {
            return self.reply(
                request,
                Delivery::Failed("It could not be prepared.".into()),
            );
        }
        // A command does not say whose answer it is, and the checks need to know.
        let state = hub.0.lock();
        let record = state.open_prompts.all().iter().find(|it| it.key == key);
        let Some(Phase::Preparing(attempt)) = record.map(|it| it.phase.clone()) else {
            panic!("the agent was handed an answer that its prompt does not have");
        };
        self.stage = Stage::Prepared(request, Attempt { answer, ..attempt });
    }

    fn commit(&mut self, request: usize, attempt: Attempt) {
        if self.fault != Some(Fault::WritesUnrecorded) {
            let key = key(request);
            if let Err(error) = self.link.events.try_send(Event::Committing { key }) {
                return self.reply(request, Delivery::Failed(error.to_string()));
            }
        }
        self.requests[request].committed = true;
        self.stage = Stage::Committed(request, attempt);
    }

    fn reply(&mut self, request: usize, delivery: Delivery) {
        self.stage = Stage::Idle;
        let key = key(request);
        self.link.send(Event::Delivery { key, delivery });
    }

    /// A new server has started, with an adapter that knows only what the hub tells it.
    pub fn restart_adapter(&mut self, link: FakeAgent, rng: &mut SmallRng) {
        self.stage = Stage::Idle;
        self.reports.clear();
        for request in 0..self.requests.len() {
            let mut in_doubt = link.recovery.in_doubt.iter();
            let is_in_doubt = in_doubt.any(|(it, _)| *it == key(request));
            match self.resolution(request) {
                None => self.reports.push_back(Report::Asked(request)),
                Some(mut resolution) if is_in_doubt || rng.random_bool(0.5) => {
                    // It may take Beckon's own keys for the terminal's.
                    if resolution.by == Decider::Beckon && rng.random_bool(0.5) {
                        resolution.by = Decider::Terminal;
                    }
                    self.reports
                        .push_back(Report::Resolved(request, resolution));
                }
                Some(_) => {}
            }
        }
        self.reports.push_back(Report::Synced);
        self.link = link;
    }
}
