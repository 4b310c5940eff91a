//! Many sessions and tabs, idle and streaming. The agents are replays, in real tmux.

use std::{
    collections::BTreeSet,
    fs,
    sync::Arc,
    time::{Duration, Instant},
};

use beckon_client::Client;
use beckon_testkit::{Session, Tab, World, until};
use beckon_web::ws_types::{Item, SessionId};
use futures_util::future::join_all;
use tokio::{sync::watch, time::sleep};

use super::{children, latency::to_socket, memory, millis, percentile, report};
use crate::replay::replaying_world;

const IDLE: Duration = Duration::from_secs(30);

/// Nanoseconds on a processor, over all of a process's threads.
pub fn cpu(process: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{process}/task"))
        .unwrap()
        .flatten();
    threads
        .filter_map(|it| {
            fs::read_to_string(it.path().join("schedstat"))
                .ok()?
                .split(' ')
                .next()?
                .parse::<f64>()
                .ok()
        })
        .sum()
}

async fn idle_cost(world: &World, sessions: &[Session]) {
    let tmux_of = |session: &Session| session.tmux("display-message", &["-p", "#{pid}"]);
    let tmuxes = sessions
        .iter()
        .map(|it| tmux_of(it).trim().parse().unwrap());
    let servers: BTreeSet<u32> = tmuxes.chain([world.server_id()]).collect();
    sleep(Duration::from_secs(12)).await;
    let mut ours = children(world.server_id());
    ours.extend(&servers);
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
        let family = |process: &u32| (faults(*process), children(*process));
        servers.iter().map(family).collect::<Vec<_>>()
    };
    let total = || ours.iter().map(|process| cpu(*process)).sum::<f64>();
    let before = total();
    let family = spawned();
    sleep(IDLE).await;
    let note = if spawned() == family {
        "no process spawned"
    } else {
        "**processes were spawned**"
    };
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
    (
        join_all(sessions.iter().cycle().take(count).map(open)).await,
        millis(began),
    )
}

pub async fn run() {
    let world = replaying_world().await;
    let asker = world.session("gemini").await;
    let unloaded = to_socket(&world, &asker, "alone").await;
    let rss = || memory(world.server_id(), "VmRSS");

    let mut sessions = Vec::new();
    let mut growth = Vec::new();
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
        growth.push([
            rss(),
            median(0),
            open_tabs(&world.client, &sessions, 2).await.1,
            median(1),
        ]);
    }
    let [few, many] = growth[..] else {
        unreachable!()
    };
    report(
        "50 sessions: server RSS",
        "MiB",
        many[0],
        format!("5 sessions: {:.1} MiB", few[0]),
        few[0] * 10.0,
    );
    report(
        "50 sessions: a tab connects and loads",
        "ms",
        many[1],
        format!("5 sessions: {:.1} ms", few[1]),
        few[1] * 10.0,
    );
    report(
        "20 tabs connect and load at once",
        "ms",
        many[3],
        format!("2 tabs: {:.1} ms", many[2]),
        many[2] * 10.0,
    );
    idle_cost(&world, &sessions).await;

    for session in &sessions {
        session.send(&format!("stream {}", session.id)).await;
    }
    let is_streaming = |session: &Session| session.screen().contains("word");
    until("all are streaming", || sessions.iter().all(is_streaming)).await;
    let load = Load {
        world: &world,
        asker: &asker,
        streaming: &sessions,
        unloaded,
    };
    load.measure("50 streaming, 20 tabs", 20, 2.0).await;
    for _ in 0..30 {
        join_all((0..5).map(|_| world.session("gemini"))).await;
    }
    load.measure("200 sessions, 50 streaming, 100 tabs", 100, 3.0)
        .await;
}

/// Sessions that stream, and one that asks.
struct Load<'a> {
    world: &'a World,
    asker: &'a Session,
    streaming: &'a [Session],
    /// A dialog's p95 before they began.
    unloaded: f64,
}

impl Load<'_> {
    /// Reports how dialogs fare while this many tabs follow the streams. They may take `factor` times as long.
    async fn measure(&self, name: &str, tabs: usize, factor: f64) {
        let stop = watch::Sender::new(());
        let mut followers = Vec::new();
        for session in self.streaming.iter().cycle().take(tabs) {
            let mut tab = Tab::open(&self.world.client).await;
            tab.subscribe(&session.id).await;
            followers.push(tokio::spawn(count_missing(
                tab,
                session.id.clone(),
                stop.subscribe(),
            )));
        }
        let loaded = to_socket(self.world, self.asker, &format!("loaded-{tabs}")).await;
        stop.send_replace(());
        let missing: usize = join_all(followers)
            .await
            .into_iter()
            .map(Result::unwrap)
            .sum();
        let compared = format!("unloaded: {:.1} ms", self.unloaded);
        report(
            &format!("{name}: dialog to a socket, p95"),
            "ms",
            loaded,
            compared,
            self.unloaded * factor,
        );
        let peak = memory(self.world.server_id(), "VmHWM");
        report(&format!("{name}: peak server RSS"), "MiB", peak, "", 60.0);
        report(&format!("{name}: lost"), "replies", missing as f64, "", 0.0);
    }
}

/// Follows a chat until told to stop, and counts the gaps in its numbered replies.
async fn count_missing(mut tab: Tab, id: SessionId, mut stop: watch::Receiver<()>) -> usize {
    let following = async {
        while tab.receive().await.is_some() {
            tab.frames.clear();
        }
    };
    tokio::select! {
        () = following => panic!("a tab was dropped"),
        _ = stop.changed() => {}
    }
    let rows = tab.view.transcript(&id).unwrap().rows().iter();
    let number = |row: &Arc<Item>| row.id.as_str().strip_prefix("reply-")?.parse().ok();
    let numbers: Vec<usize> = rows
        .filter(|row| !row.is_streaming())
        .filter_map(number)
        .collect();
    let last = numbers.last().expect("replies have come");
    last + 1 - numbers[0] - numbers.len()
}
