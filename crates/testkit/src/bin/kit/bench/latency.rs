//! How fast a prompt travels each way, alone and under load. The agents are replays, in real tmux.

use std::{
    fs,
    time::{Duration, Instant},
};

use beckon_client::Client;
use beckon_testkit::{
    Session, Tab, World,
    browser::{Browser, DESKTOP},
    kit_binary, until,
};
use beckon_web::ws_types::{Answer, ItemBody, ServerMessage};
use futures_util::future::join_all;
use serde_json::json;
use tokio::time::sleep;

use super::{children, memory, millis, percentile, report};
use crate::replay::micros;

const SAMPLES: usize = 60;
const IDLE: Duration = Duration::from_secs(30);

pub async fn replaying_world() -> World {
    let world = World::start().await;
    world.write_script("../bin/gemini", &format!("exec {:?} replay", kit_binary()));
    world.write(
        "../home/.gemini/projects.json",
        &json!({"projects": {world.root.join("project").to_str().unwrap(): "project"}}).to_string(),
    );
    world
}

/// When each dialog was drawn and answered.
async fn times(world: &World, session: &Session, tag: &str) -> (Vec<u64>, Vec<u64>) {
    session.idle().await;
    let pair = |line: &str| {
        line.split_once(' ').map(|(drawn, answered)| (drawn.parse::<u64>().unwrap(), answered.parse::<u64>().unwrap()))
    };
    world.read(&format!("../{tag}.times")).lines().filter_map(pair).unzip()
}

fn p95(from: &[u64], to: &[u64]) -> f64 {
    assert_eq!((from.len(), to.len()), (SAMPLES, SAMPLES));
    percentile(from.iter().zip(to).map(|(from, to)| (*to as f64 - *from as f64) / 1000.0).collect(), 0.95)
}

/// From the dialog being drawn to a client's socket.
async fn to_socket(world: &World, session: &Session, tag: &str) -> f64 {
    let (mut tab, mut arrivals) = (Tab::open(&world.client).await, Vec::new());
    session.send(&format!("ask {SAMPLES} {tag}")).await;
    while arrivals.len() < SAMPLES {
        if let Some(ServerMessage::InteractivePrompt(prompt)) = tab.receive().await.cloned() {
            arrivals.push(micros());
            tab.respond(&prompt, Answer::option("allow")).await;
        }
    }
    p95(&times(world, session, tag).await.0, &arrivals)
}

async fn in_the_page(world: &World, session: &Session) {
    let page = Browser::start().await.pair(world, DESKTOP).await;
    page.eval("window.shown = []; window.tapped = []; const now = () => Math.round((performance.timeOrigin + performance.now()) * 1000);
        new MutationObserver(() => {
            const allow = document.querySelector('.option');
            if (allow && !allow.seen) { allow.seen = true; shown.push(now()) }
            if (allow && !allow.disabled && !allow.done) { allow.done = true; setTimeout(() => { tapped.push(now()); allow.click() }, 60) }
        }).observe(document, { subtree: true, childList: true, attributes: true })").await;
    let poll = |session: Session, answers: bool| {
        std::thread::spawn(move || {
            let mut seen = Vec::new();
            while seen.len() < SAMPLES {
                std::thread::sleep(Duration::from_millis(500));
                if session.screen().contains(&format!("touch {:07}.txt", seen.len())) {
                    seen.push(micros());
                    answers.then(|| session.tmux("send-keys", &["1"]));
                }
            }
            seen
        })
    };
    let poller = poll(session.clone(), false);
    session.send(&format!("ask {SAMPLES} page")).await;
    let polled = tokio::task::spawn_blocking(move || poller.join().unwrap()).await.unwrap();
    let (drawn, answered) = times(world, session, "page").await;
    let (shown, tapped): (Vec<u64>, Vec<u64>) =
        serde_json::from_value(page.eval("return [shown, tapped]").await).unwrap();
    let baseline = p95(&drawn, &polled);
    report(
        "Dialog drawn to overlay in the page, p95",
        "ms",
        p95(&drawn, &shown),
        format!("a 500 ms poller: {baseline:.0} ms"),
        baseline / 10.0,
    );

    page.goto("about:blank").await;
    let typist = poll(session.clone(), true);
    session.send(&format!("ask {SAMPLES} raw")).await;
    let typed = tokio::task::spawn_blocking(move || typist.join().unwrap()).await.unwrap();
    let raw = p95(&typed, &times(world, session, "raw").await.1);
    report(
        "Tap to the agent receiving the answer, p95",
        "ms",
        p95(&tapped, &answered),
        format!("raw `send-keys`: {raw:.1} ms"),
        raw + 10.0,
    );
}

/// Nanoseconds on a processor, over all of a process's threads.
fn cpu(process: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    threads
        .filter_map(|it| fs::read_to_string(it.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok())
        .sum()
}

async fn idle_cost(world: &World, session: &Session) {
    let tmux: u32 = session.tmux("display-message", &["-p", "#{pid}"]).trim().parse().unwrap();
    sleep(Duration::from_secs(12)).await;
    let ours = [vec![world.server_id(), tmux], children(world.server_id())].concat();
    // A child that has come and gone leaves its page faults with its parent.
    let spawned = || {
        let faults = |process| {
            fs::read_to_string(format!("/proc/{process}/stat"))
                .unwrap()
                .rsplit(')')
                .next()
                .unwrap()
                .split(' ')
                .nth(9)
                .map(str::to_owned)
        };
        [world.server_id(), tmux].map(|process| (faults(process), children(process)))
    };
    let total = || ours.iter().map(|process| cpu(*process)).sum::<f64>();
    let (before, family) = (total(), spawned());
    sleep(IDLE).await;
    let note = if spawned() == family { "no process spawned" } else { "**processes were spawned**" };
    report(
        "Idle CPU with 50 sessions, tmux included",
        "%",
        (total() - before).max(0.0) / IDLE.as_nanos() as f64 * 100.0,
        note,
        0.5,
    );
}

/// The milliseconds for this many tabs to connect and load a chat each.
async fn open_tabs(client: &Client, sessions: &[Session], count: usize) -> (Vec<Tab>, f64) {
    let began = Instant::now();
    let open = async |session: &Session| {
        let mut tab = Tab::open(client).await;
        tab.subscribe(&session.id).await;
        tab
    };
    (join_all(sessions.iter().cycle().take(count).map(open)).await, millis(began))
}

pub async fn run() {
    let world = replaying_world().await;
    let asker = world.session("gemini").await;
    in_the_page(&world, &asker).await;
    let (unloaded, rss) = (to_socket(&world, &asker, "alone").await, || memory(world.server_id(), "VmRSS"));

    let (mut sessions, mut growth) = (Vec::new(), Vec::new());
    for (count, tabs) in [(5, 2), (50, 20)] {
        while sessions.len() < count {
            sessions.extend(join_all((0..5).map(|_| world.session("gemini"))).await);
        }
        let mut times = Vec::new();
        for _ in 0..9 {
            times.push([
                open_tabs(&world.client, &sessions, 1).await.1,
                open_tabs(&world.client, &sessions[..5], tabs).await.1,
            ]);
        }
        let median = |column: usize| percentile(times.iter().map(|row| row[column]).collect(), 0.5);
        growth.push([rss(), median(0), open_tabs(&world.client, &sessions, 2).await.1, median(1)]);
    }
    let [few, many] = growth[..] else { unreachable!() };
    report("50 sessions: server RSS", "MiB", many[0], format!("5 sessions: {:.1} MiB", few[0]), few[0] * 10.0);
    report(
        "50 sessions: a tab connects and loads",
        "ms",
        many[1],
        format!("5 sessions: {:.1} ms", few[1]),
        few[1] * 10.0,
    );
    report("20 tabs connect and load at once", "ms", many[3], format!("2 tabs: {:.1} ms", many[2]), many[2] * 10.0);
    idle_cost(&world, &asker).await;

    let (tabs, stop) = (open_tabs(&world.client, &sessions, 20).await.0, tokio::sync::watch::Sender::new(()));
    let follow = |(mut tab, session): (Tab, &Session)| {
        let (mut stopped, id) = (stop.subscribe(), session.id.clone());
        tokio::spawn(async move {
            tokio::select! {
                () = async { while tab.receive().await.is_some() { tab.frames.clear() } } => panic!("a tab was dropped"),
                _ = stopped.changed() => {}
            }
            let rows = tab
                .view
                .transcript(&id)
                .unwrap()
                .rows()
                .iter()
                .filter(|row| matches!(row.body, ItemBody::Assistant { streaming: false, .. }));
            let numbers: Vec<usize> =
                rows.filter_map(|row| row.id.as_str().strip_prefix("reply-")?.parse().ok()).collect();
            numbers.last().expect("replies have come") + 1 - numbers.len()
        })
    };
    let followers: Vec<_> = tabs.into_iter().zip(&sessions).map(follow).collect();
    for session in &sessions {
        session.send(&format!("stream {}", session.id)).await;
    }
    until("all are streaming", || sessions.iter().all(|session| session.screen().contains("word"))).await;
    let loaded = to_socket(&world, &asker, "loaded").await;
    stop.send_replace(());
    let missing: usize = join_all(followers).await.into_iter().map(Result::unwrap).sum();
    report(
        "50 streaming, 20 tabs: dialog to a socket, p95",
        "ms",
        loaded,
        format!("unloaded: {unloaded:.1} ms"),
        unloaded * 2.0,
    );
    report("50 streaming, 20 tabs: peak server RSS", "MiB", memory(world.server_id(), "VmHWM"), "", 60.0);
    report("50 streaming, 20 tabs: lost", "replies", missing as f64, "", 0.0);
}
