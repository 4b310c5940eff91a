//! What a link costs, and a home with a thousand of them.

use std::time::{Duration, Instant};

use beckon_link::{
    Dialler, Invitation, Sender,
    frames::{FromMachine, Greeting, Joining, MachineState},
    handshake::Keys,
};
use beckon_testkit::{World, eventually, nats};
use beckon_web::ws_types::{
    InteractivePrompt, Outcome, PromptDismissed, ServerMessage, Session, Status,
    machines::ListMachines,
};
use futures_util::{StreamExt, stream};
use tokio::time::sleep;

use super::{
    latency::{to_socket, to_socket_of},
    memory, millis, percentile, report,
};
use crate::replay::replaying_world;

const MACHINES: usize = 1_000;
const SESSIONS_EACH: usize = 5;
const SAMPLES: usize = 400;
const JOINING_AT_ONCE: usize = 20;
const NATS_PORT: u16 = 4222;

pub async fn run() {
    beckon_server::system::raise_open_file_limit();
    one_link().await;
    fleet("WebSocket", World::start().await).await;
    let mut home = World::prepare().await;
    let settings = format!("listen: \"127.0.0.1:{NATS_PORT}\"");
    let _nats = nats::start(|it| home.command(it), &home.path("../nats.conf"), &settings).await;
    home.write(
        "../data/config.toml",
        &format!("[fleet]\nnats = ['nats://127.0.0.1:{NATS_PORT}']"),
    );
    home.serve(&[]).await;
    fleet("NATS", home).await;
}

async fn one_link() {
    let home = World::start().await;
    let machine = replaying_world().await;
    let own = machine.session("gemini").await;
    let direct = to_socket(&machine, &own, "direct").await;
    machine.join(&home, "box").await;
    let linked = to_socket_of(&home, &machine, &home.mirrored(&own).await, "linked").await;
    let compared = format!("on the machine itself: {direct:.1} ms");
    report(
        "Dialog to a socket through a link, p95",
        "ms",
        linked,
        compared,
        direct + 5.0,
    );
}

async fn fleet(transport: &str, home: World) {
    let link = home.cli(&["machines", "invite", "--reusable"]).await;
    let invitation: Invitation = link.parse().unwrap();
    let mut machines = vec![simulate(&invitation, 0).await];
    let alone = prompt_p95(&home, &machines).await;
    let joining = stream::iter(1..MACHINES).map(|number| simulate(&invitation, number));
    machines.extend(
        joining
            .buffer_unordered(JOINING_AT_ONCE)
            .collect::<Vec<_>>()
            .await,
    );
    let among_many = prompt_p95(&home, &machines).await;
    let among = format!("{MACHINES} machines by {transport}");
    report(
        &format!("A prompt with {among}, p95"),
        "ms",
        among_many,
        format!("one machine: {alone:.2} ms"),
        2.0 * alone,
    );
    report(
        &format!("The home's peak RSS with {among}"),
        "MiB",
        memory(home.server_id(), "VmHWM"),
        "",
        200.0,
    );
}

/// A machine with idle sessions, on the real link code.
async fn simulate(invitation: &Invitation, number: usize) -> Sender<FromMachine> {
    let keys = Keys::generate().unwrap();
    let dialler = Dialler::new(
        invitation.route.clone(),
        invitation.home_key.clone(),
        keys,
        Default::default(),
    );
    let joining = Joining {
        secret: invitation.secret.clone(),
        name: format!("runner-{number}"),
    };
    let (mut link, _) = dialler.dial(&Greeting::new(Some(joining))).await.unwrap();
    let session = |index: usize| Session {
        session_id: format!("{index:016x}").into(),
        agent: "claude".into(),
        agent_label: "Claude Code".into(),
        cwd: "/srv/checkouts/project".into(),
        title: "Find out why the nightly build fails".into(),
        last_message: "The cause was a stale lock file, which I have removed. ".repeat(3),
        status: Status::Idle,
        ..Session::default()
    };
    let state = MachineState {
        now: jiff::Timestamp::now().as_millisecond().cast_unsigned(),
        sessions: (0..SESSIONS_EACH).map(session).collect(),
        ..MachineState::default()
    };
    link.sender.send(&FromMachine::State(state)).unwrap();
    tokio::spawn(async move {
        while link.receiver.next().await.is_ok() {}
        drop(dialler);
    });
    link.sender
}

/// From a machine's end of its link to a slim socket of the home's.
async fn prompt_p95(home: &World, machines: &[Sender<FromMachine>]) -> f64 {
    let online = async || {
        home.call(&ListMachines {})
            .await
            .iter()
            .filter(|it| it.online)
            .count()
    };
    eventually("all are online", async || {
        (online().await == machines.len()).then_some(())
    })
    .await;
    let mut socket = home.client.connect_slim().await.unwrap();
    let mut samples = Vec::new();
    for number in 0..SAMPLES {
        // The samples span the links' heartbeats, and the home's saving of their state.
        sleep(Duration::from_millis(60)).await;
        let machine = &machines[rand::random_range(0..machines.len())];
        let input = serde_json::json!({"command": "cargo test"});
        let prompt = InteractivePrompt {
            request_id: uuid::Uuid::new_v4().to_string().into(),
            session_id: format!("{:016x}", number % SESSIONS_EACH).into(),
            content: beckon_agents::prompts::permission("Run a command", "Bash", input, None),
            ..InteractivePrompt::default()
        };
        let dismissed = PromptDismissed {
            request_id: prompt.request_id.clone(),
            session_id: prompt.session_id.clone(),
            outcome: Outcome::Withdrawn,
            ..PromptDismissed::default()
        };
        let began = Instant::now();
        let frame = ServerMessage::InteractivePrompt(prompt.into());
        machine.send(&FromMachine::Event { frame }).unwrap();
        while !matches!(
            socket.recv().await.unwrap().unwrap(),
            ServerMessage::InteractivePrompt(_)
        ) {}
        samples.push(millis(began));
        let frame = ServerMessage::PromptDismissed(dismissed);
        machine.send(&FromMachine::Event { frame }).unwrap();
    }
    assert_eq!(online().await, machines.len());
    percentile(samples, 0.95)
}
