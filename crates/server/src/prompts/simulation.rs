//! A seeded simulation of the real desk and the real client reducer, between a model of an agent and a bad network.
//!
//! `BECKON_SEEDS` sets how many seeds run. A failure names its seed.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
    rc::Rc,
};

use anyhow::{Result, ensure};
use beckon_agents::{
    Command, Decider, Delivery, RequestKey, Resolution, support::prompts::permission,
};
use beckon_web::{
    state::{Change, Link, Update, View},
    ws_types::{
        Actor, Answer, AnswerResult, ClientMessage, InteractivePrompt, Millis, Outcome,
        PromptDismissed, PromptResponse, RequestId, ResponseId, ServerMessage, SessionId,
    },
};
use rand::{RngExt, SeedableRng, rngs::SmallRng, seq::IndexedRandom};

use super::{Desk, Input, Output, Phase, Record, Records, Submission};

const CLIENTS: usize = 3;
const STEPS: usize = 150;

#[derive(Default)]
pub struct Stored {
    records: Vec<Record>,
    pub full: bool,
    /// Breaks the rule that an answer is stored before it is sent.
    forgets_answers: bool,
}

#[derive(Clone, Default)]
pub struct Disk(pub Rc<RefCell<Stored>>);

impl Records for Disk {
    fn save(&mut self, record: &Record) -> Result<()> {
        let mut disk = self.0.borrow_mut();
        ensure!(!disk.full, "the disk is full");
        match disk
            .records
            .iter()
            .position(|stored| stored.prompt.request_id == record.prompt.request_id)
        {
            _ if disk.forgets_answers && matches!(record.phase, Phase::Delivering(_)) => {}
            Some(place) => disk.records[place] = record.clone(),
            None => disk.records.push(record.clone()),
        }
        Ok(())
    }

    fn by_id(&self, id: &RequestId) -> Option<Record> {
        self.0
            .borrow()
            .records
            .iter()
            .find(|record| record.prompt.request_id == *id)
            .cloned()
    }

    fn by_key(&self, _: &SessionId, key: &RequestKey) -> Option<Record> {
        self.0
            .borrow()
            .records
            .iter()
            .rfind(|record| record.key == *key)
            .cloned()
    }

    fn unclosed(&self) -> Result<Vec<Record>> {
        Ok(self
            .0
            .borrow()
            .records
            .iter()
            .filter(|record| record.decision().is_none())
            .cloned()
            .collect())
    }
}

#[derive(Clone, PartialEq)]
enum Request {
    Waiting,
    /// The agent took this response of Beckon's.
    Took(ResponseId),
    Ended(Resolution),
}

enum Report {
    Asked(usize),
    About(usize, Input),
    Synced,
}

#[derive(Default)]
struct Client {
    view: View,
    connected: bool,
    /// Counts its connections, since a result for an earlier one goes nowhere.
    connection: u32,
    up: VecDeque<ClientMessage>,
    down: VecDeque<ServerMessage>,
    /// Every prompt that it has ever shown, so that it can tap one that has just gone.
    seen: Vec<RequestId>,
}

struct World {
    rng: SmallRng,
    now: Millis,
    made: u32,
    disk: Disk,
    desk: Desk<Disk, (usize, u32)>,
    clients: Vec<Client>,
    /// All look alike. A request's key is its index.
    requests: Vec<Request>,
    reports: VecDeque<Report>,
    deliveries: VecDeque<(usize, ResponseId, Answer)>,
    keys: BTreeMap<RequestId, usize>,
    /// What users chose, and for which prompt.
    choices: BTreeMap<ResponseId, (RequestId, Answer)>,
}

fn key(request: usize) -> RequestKey {
    RequestKey(request.to_string())
}

impl World {
    fn new(seed: u64, disk: Disk) -> Self {
        let (requests, reports, deliveries, keys, choices) = Default::default();
        let (desk, clients) = (
            Desk::new(disk.clone(), 0).unwrap(),
            (0..CLIENTS).map(|_| Client::default()).collect(),
        );
        Self {
            rng: SmallRng::seed_from_u64(seed),
            now: 0,
            made: 0,
            disk,
            desk,
            clients,
            requests,
            reports,
            deliveries,
            keys,
            choices,
        }
    }

    fn id<Id: From<String>>(&mut self) -> Id {
        self.made += 1;
        self.made.to_string().into()
    }

    fn step(&mut self) -> Result<()> {
        let client = self.rng.random_range(0..CLIENTS);
        match self.rng.random_range(0..100) {
            0..6 => {
                self.reports.push_back(Report::Asked(self.requests.len()));
                self.requests.push(Request::Waiting);
            }
            6..9 => self.end_elsewhere(),
            9..21 => self.tap(client)?,
            21..31 => self.deliver()?,
            31..47 => self.report()?,
            47..62 => self.carry_up(client)?,
            62..84 => self.carry_down(client)?,
            84..92 => self.connect(client),
            92..95 => self.disconnect(client),
            95..97 => self.restart(),
            97 => self.disk.0.borrow_mut().full = self.rng.random_bool(0.3),
            _ => {
                self.now += 70_000;
                self.desk.tick(self.now);
            }
        }
        self.dispatch()
    }

    /// Someone answers in the terminal, or the agent gives up.
    fn end_elsewhere(&mut self) {
        let Some(request) = self
            .requests
            .iter()
            .position(|request| *request == Request::Waiting)
        else {
            return;
        };
        let endings = [
            Resolution::in_terminal(Outcome::Allowed),
            Resolution::in_terminal(Outcome::Denied),
            Resolution::WITHDRAWN,
        ];
        let ending = *endings.choose(&mut self.rng).unwrap();
        self.requests[request] = Request::Ended(ending);
        self.reports
            .push_back(Report::About(request, Input::Resolved(ending)));
    }

    fn tap(&mut self, client: usize) -> Result<()> {
        let Some(request_id) = self.clients[client]
            .seen
            .iter()
            .rev()
            .nth(self.rng.random_range(0..2))
            .cloned()
        else {
            return Ok(());
        };
        let (response_id, option) = (
            self.id::<ResponseId>(),
            *["allow", "deny", "not-offered"]
                .choose(&mut self.rng)
                .unwrap(),
        );
        self.choices.insert(
            response_id.clone(),
            (request_id.clone(), Answer::option(option)),
        );
        let update = self.clients[client].view.respond(PromptResponse {
            request_id,
            response_id,
            answer: Answer::option(option),
        });
        self.apply(client, update)
    }

    fn deliver(&mut self) -> Result<()> {
        let Some((request, response, answer)) = self.deliveries.pop_front() else {
            return Ok(());
        };
        let delivery = match &self.requests[request] {
            Request::Took(_) => anyhow::bail!("a request was sent a second answer"),
            Request::Ended(ending) => Delivery::Gone(*ending),
            Request::Waiting if self.rng.random_bool(0.2) => Delivery::Failed("no".into()),
            Request::Waiting => {
                let chosen = self.choices.get(&response).is_some_and(|(prompt, chosen)| {
                    self.keys[prompt] == request && *chosen == answer
                });
                ensure!(
                    chosen || answer == Answer::option("deny"),
                    "a request was approved though nobody chose that for it"
                );
                ensure!(
                    answer != Answer::option("not-offered"),
                    "an invalid answer was sent"
                );
                self.requests[request] = Request::Took(response);
                Delivery::Taken
            }
        };
        self.reports
            .push_back(Report::About(request, Input::Delivery(delivery)));
        Ok(())
    }

    fn report(&mut self) -> Result<()> {
        let session = SessionId::default();
        match self.reports.pop_front() {
            Some(Report::Asked(request)) => {
                let (content, denies_at_deadline) = (
                    permission("", "", "same".into(), None),
                    self.rng.random_bool(0.3),
                );
                let (request_id, deadline): (RequestId, _) = (self.id(), Some(self.now + 120_000));
                self.keys.insert(request_id.clone(), request);
                self.desk.ask(
                    key(request),
                    InteractivePrompt {
                        request_id,
                        content,
                        deadline,
                        denies_at_deadline,
                        ..Default::default()
                    },
                    self.now,
                );
            }
            Some(Report::About(request, input)) => {
                self.desk.tell(&session, &key(request), input, self.now)
            }
            Some(Report::Synced) => self.desk.tell_all(&session, &Input::Synced, self.now),
            None => {}
        }
        self.dispatch()
    }

    /// A frame may come twice.
    fn next<T: Clone>(rng: &mut SmallRng, frames: &mut VecDeque<T>) -> Option<T> {
        if rng.random_bool(0.1) {
            frames.front().cloned()
        } else {
            frames.pop_front()
        }
    }

    fn carry_up(&mut self, client: usize) -> Result<()> {
        if let Some(ClientMessage::PromptResponse(response)) =
            Self::next(&mut self.rng, &mut self.clients[client].up)
        {
            let reply_to = (client, self.clients[client].connection);
            self.desk.submit(
                Submission {
                    response,
                    by: Actor::device(client.to_string()),
                    reply_to,
                },
                self.now,
            );
        }
        self.dispatch()
    }

    fn carry_down(&mut self, client: usize) -> Result<()> {
        let Some(frame) = Self::next(&mut self.rng, &mut self.clients[client].down) else {
            return Ok(());
        };
        if let ServerMessage::InteractivePrompt(prompt) = &frame {
            self.clients[client].seen.push(prompt.request_id.clone());
        }
        let update = self.clients[client].view.receive(frame, self.now);
        self.apply(client, update)
    }

    fn apply(&mut self, client: usize, update: Update) -> Result<()> {
        self.clients[client].up.extend(update.send);
        for change in update.changes {
            let Change::Answered(result) = change else {
                continue;
            };
            let taken =
                self.requests[self.keys[&result.request_id]] == Request::Took(result.response_id);
            ensure!(
                result.result == AnswerResult::Unsure
                    || taken == (result.result == AnswerResult::Delivered),
                "an answer was called {:?}",
                result.result
            );
        }
        Ok(())
    }

    fn connect(&mut self, client: usize) {
        if !std::mem::replace(&mut self.clients[client].connected, true) {
            let open = || self.desk.open().iter().map(|record| &record.prompt);
            let hello = ServerMessage::Hello {
                protocol: 1,
                now: self.now,
                open_prompts: open().map(|it| it.request_id.clone()).collect(),
                build: String::new(),
            };
            self.clients[client].down = [hello]
                .into_iter()
                .chain(open().map(|it| ServerMessage::InteractivePrompt(Box::new(it.clone()))))
                .collect();
        }
    }

    /// Whatever was on its way, either way, is dropped.
    fn disconnect(&mut self, client: usize) {
        let client = &mut self.clients[client];
        (client.connected, client.connection, client.up, client.down) = (
            false,
            client.connection + 1,
            VecDeque::new(),
            VecDeque::new(),
        );
        // Sometimes it is a reload, which keeps only the outbox.
        if self.rng.random_bool(0.3) {
            client.view = View::with_outbox(client.view.outbox().to_vec());
        }
        let _ = client.view.disconnected();
    }

    fn restart(&mut self) {
        (0..CLIENTS).for_each(|client| self.disconnect(client));
        self.desk = Desk::new(self.disk.clone(), self.now).unwrap();
        self.deliveries.clear();
        let knows = self.rng.random_bool(0.5);
        let again = self
            .requests
            .iter()
            .enumerate()
            .filter_map(|(index, request)| match request {
                Request::Waiting => Some(Report::Asked(index)),
                Request::Ended(ending) => {
                    knows.then_some(Report::About(index, Input::Resolved(*ending)))
                }
                // An adapter that has restarted takes Beckon's own keys for the terminal's.
                Request::Took(_) => knows.then_some(Report::About(
                    index,
                    Input::Resolved(Resolution {
                        outcome: Outcome::Unknown,
                        by: Decider::Terminal,
                    }),
                )),
            });
        self.reports = again.chain([Report::Synced]).collect();
    }

    fn dispatch(&mut self) -> Result<()> {
        while let Some(output) = self.desk.next_output() {
            let frame = match output {
                Output::Opened(prompt) | Output::Reopened(prompt) => {
                    ServerMessage::InteractivePrompt(Box::new(prompt))
                }
                Output::Overdue(prompt) => ServerMessage::PromptReminder {
                    request_id: prompt.request_id,
                },
                Output::Closed(it) => ServerMessage::PromptDismissed(PromptDismissed {
                    request_id: it.prompt.request_id,
                    outcome: it.outcome,
                    by: it.by,
                    ..Default::default()
                }),
                Output::Result((client, connection), result) => {
                    let client = &mut self.clients[client];
                    client.down.extend(
                        (client.connection == connection)
                            .then_some(ServerMessage::PromptResult(result)),
                    );
                    continue;
                }
                Output::Deliver(_, Command::Answer { key, answer, .. }) => {
                    let attempt = self.desk.open().iter().find_map(|it| match &it.phase {
                        Phase::Delivering(attempt) if it.key == key => {
                            Some(attempt.response_id.clone())
                        }
                        _ => None,
                    });
                    self.deliveries.push_back((
                        key.0.parse()?,
                        attempt.unwrap_or_default(),
                        answer,
                    ));
                    continue;
                }
                Output::Deliver(..) => anyhow::bail!("the desk sends only answers"),
            };
            self.clients
                .iter_mut()
                .filter(|client| client.connected)
                .for_each(|client| client.down.push_back(frame.clone()));
        }
        Ok(())
    }

    /// With no more faults, everyone must come to show exactly what the agent waits on.
    fn converge(&mut self) -> Result<()> {
        self.disk.0.borrow_mut().full = false;
        (0..CLIENTS).for_each(|client| self.connect(client));
        while !self.reports.is_empty()
            || !self.deliveries.is_empty()
            || self
                .clients
                .iter()
                .any(|it| it.up.len() + it.down.len() > 0)
        {
            self.report()?;
            self.deliver()?;
            (0..CLIENTS).try_for_each(|client| {
                self.carry_up(client).and_then(|()| self.carry_down(client))
            })?;
        }
        let waiting: Vec<_> = (0..self.requests.len())
            .filter(|request| self.requests[*request] == Request::Waiting)
            .collect();
        for client in &self.clients {
            let mut shown: Vec<_> = client
                .view
                .inbox()
                .map(|prompt| self.keys[&prompt.request_id])
                .collect();
            shown.sort_unstable();
            ensure!(
                shown == waiting,
                "a client shows {shown:?}, and the agent waits on {waiting:?}"
            );
            ensure!(
                client.view.outbox().is_empty() && client.view.link() == Link::Online,
                "an answer never got its result"
            );
        }
        Ok(())
    }
}

fn run(seed: u64, stored: Stored) -> Result<()> {
    let mut world = World::new(seed, Disk(Rc::new(stored.into())));
    (0..STEPS)
        .try_for_each(|_| world.step())
        .and_then(|()| world.converge())
}

#[test]
fn no_prompt_is_lost_answered_twice_or_approved_unasked() {
    for seed in 0..std::env::var("BECKON_SEEDS").map_or(2_000, |seeds| seeds.parse().unwrap()) {
        run(seed, Stored::default()).unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn it_catches_an_answer_sent_before_it_is_stored() {
    assert!((0..2_000).any(|seed| {
        run(
            seed,
            Stored {
                forgets_answers: true,
                ..Stored::default()
            },
        )
        .is_err()
    }));
}
