//! A home and its machines in one process, with fake agents and the real link.

mod delivery;
mod enrolment;
mod hostile;
mod requests;

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use beckon_link::{
    Invitation, Pipe, ToHome,
    frames::{FromMachine, Greeting, Joining, MachineState, Welcome},
    handshake::{self, Keys},
};
use beckon_web::ws_types::{
    Answer, InteractivePrompt, PromptResponse, Session, SessionId,
    machines::{InviteMachine, ListMachines},
};
use futures_util::{SinkExt, StreamExt};
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    hub::fake::FakeAgent,
    now,
    store::membership::MembershipRecord,
    test_server::{TestServer, shell},
};

/// With the clock paused, this returns once every task has done all that it can.
async fn run_until_idle() {
    sleep(Duration::from_millis(50)).await;
}

/// What carries one link. Dropping it closes the connection.
struct Wire {
    /// How many more packets pass, in both directions together. The rest vanish.
    budget: Arc<AtomicUsize>,
    _relays: Vec<AbortOnDropHandle<()>>,
}

impl Wire {
    fn cut_after(&self, packets: usize) {
        self.budget.store(packets, Ordering::Relaxed);
    }
}

async fn dial(
    home: &TestServer,
    keys: &Keys,
    joining: Option<Joining>,
) -> Result<(Wire, ToHome, Welcome)> {
    let (machines_end, near) = Pipe::pair();
    let (far, homes_end) = Pipe::pair();
    let budget = Arc::new(AtomicUsize::new(usize::MAX));
    let directions = [(near.incoming, far.outgoing), (far.incoming, near.outgoing)];
    let relays = directions.map(|(mut incoming, mut outgoing)| {
        let budget = budget.clone();
        AbortOnDropHandle::new(tokio::spawn(async move {
            while let Some(packet) = incoming.next().await {
                let spend = |left: usize| left.checked_sub(1);
                if budget
                    .fetch_update(Ordering::Relaxed, Ordering::Relaxed, spend)
                    .is_ok()
                {
                    let _ = outgoing.send(packet).await;
                }
            }
        }))
    });
    let machines = home.app.machines.clone();
    tokio::spawn(async move {
        let arrival = machines.identify(homes_end).await.unwrap();
        machines.serve(arrival).await;
    });
    let home_key = home.app.db.link_keys()?.public;
    let reached = handshake::reach(machines_end, keys, &home_key).await?;
    let mut link = reached.greet(&Greeting::new(joining)).await?;
    let welcome = link.welcome().await?;
    let wire = Wire {
        budget,
        _relays: relays.into(),
    };
    Ok((wire, link, welcome))
}

async fn invite(home: &TestServer, is_reusable: bool) -> Invitation {
    let seconds = None;
    let made = home
        .call(&InviteMachine {
            is_reusable,
            seconds,
        })
        .await;
    made.link.parse().unwrap()
}

fn joining(invitation: &Invitation, name: &str) -> Option<Joining> {
    Some(Joining {
        secret: invitation.secret.clone(),
        name: name.into(),
    })
}

/// A whole server that has joined a home.
struct Joined {
    server: TestServer,
    agent: FakeAgent,
    /// Its session's id at the home.
    session: SessionId,
    wire: Option<Wire>,
}

impl Joined {
    async fn new(home: &TestServer, name: &str) -> Self {
        Self::with(TestServer::new(), home, name).await
    }

    async fn with(server: TestServer, home: &TestServer, name: &str) -> Self {
        let invitation = invite(home, false).await;
        let keys = server.app.db.link_keys().unwrap();
        let (.., welcome) = dial(home, &keys, joining(&invitation, name)).await.unwrap();
        let membership = MembershipRecord {
            route: invitation.route,
            home_key: invitation.home_key,
            id: welcome.id,
            name: welcome.name,
        };
        server.app.db.save_membership(&membership).unwrap();
        let agent = server.agent().await;
        let mut joined = Self {
            session: format!("{}@{}", agent.id, membership.id).into(),
            server,
            agent,
            wire: None,
        };
        joined.link(home).await;
        joined
    }

    async fn link(&mut self, home: &TestServer) {
        let keys = self.server.app.db.link_keys().unwrap();
        let (wire, link, welcome) = dial(home, &keys, None).await.unwrap();
        let uplink = self.server.app.uplink.clone();
        let handler = self.server.dispatcher.link_handler();
        tokio::spawn(async move { uplink.serve(link, welcome, &handler).await });
        self.wire = Some(wire);
        run_until_idle().await;
    }

    async fn unplug(&mut self) {
        self.wire = None;
        run_until_idle().await;
    }

    /// Has its agent ask, and gives the prompt as the home shows it.
    async fn ask(&self, home: &TestServer, command: &str) -> InteractivePrompt {
        self.agent.ask(command, shell(command));
        run_until_idle().await;
        let mut all = home.app.hub.merged_prompts().into_iter();
        all.rfind(|it| it.session_id == self.session).unwrap()
    }

    /// Has its agent do all that it has been told, and gives that.
    async fn obey_all(&mut self) -> Vec<beckon_agents::Command> {
        let mut done = Vec::new();
        while let Ok(command) =
            tokio::time::timeout(Duration::from_millis(50), self.agent.obey()).await
        {
            done.push(command);
        }
        done
    }
}

/// A machine whose every frame the test writes.
struct Puppet {
    link: ToHome,
    welcome: Welcome,
    _wire: Wire,
}

impl Puppet {
    async fn new(home: &TestServer, name: &str, sessions: Vec<Session>) -> Self {
        let invitation = invite(home, false).await;
        let keys = Keys::generate().unwrap();
        Self::dial(home, &keys, joining(&invitation, name), sessions)
            .await
            .unwrap()
    }

    async fn dial(
        home: &TestServer,
        keys: &Keys,
        joining: Option<Joining>,
        sessions: Vec<Session>,
    ) -> Result<Self> {
        let (_wire, link, welcome) = dial(home, keys, joining).await?;
        let puppet = Self {
            link,
            welcome,
            _wire,
        };
        let state = MachineState {
            now: now(),
            sessions,
            ..MachineState::default()
        };
        puppet.say(FromMachine::State(state)).await;
        Ok(puppet)
    }

    async fn say(&self, frame: FromMachine) {
        self.link.sender.send(&frame).unwrap();
        run_until_idle().await;
    }
}

fn session(id: &str) -> Session {
    Session {
        session_id: id.into(),
        ..Session::default()
    }
}

fn response(prompt: &InteractivePrompt, id: &str, option: &str) -> PromptResponse {
    PromptResponse {
        request_id: prompt.request_id.clone(),
        response_id: id.into(),
        content_hash: prompt.content_hash.clone(),
        answer: Answer::option(option),
    }
}

/// Each machine's name, and whether it is online.
async fn listed(home: &TestServer) -> Vec<(String, bool)> {
    let all = home.call(&ListMachines {}).await.into_iter();
    all.map(|it| (it.name, it.online)).collect()
}
