//! What snapshots cost in a large repository: the delay of a message, and the bytes stored.

use std::{
    fs,
    path::Path,
    time::{Duration, Instant},
};

use beckon_testkit::{Session, World};
use beckon_web::ws_types::rollback::PreviewRollback;

use super::{millis, percentile, report};
use crate::replay::replaying_world;

const FILES: usize = 100_000;
const SAMPLES: usize = 7;
const SEND_TIMEOUT: Duration = Duration::from_secs(120);

/// Milliseconds on the clock, and of CPU.
#[derive(Clone, Copy)]
struct Cost {
    wall: f64,
    cpu: f64,
}

/// The CPU time of a process and of the children that it has waited for, in milliseconds.
fn cpu_millis(process: u32) -> f64 {
    let stat = fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let fields = stat.rsplit_once(')').unwrap().1.split_whitespace();
    let ticks = fields.skip(11).take(4).map(|it| it.parse::<f64>().unwrap());
    ticks.sum::<f64>() * 10.0
}

async fn cost(process: u32, work: impl AsyncFnOnce()) -> Cost {
    let cpu = cpu_millis(process);
    let began = Instant::now();
    work().await;
    Cost {
        wall: millis(began),
        cpu: cpu_millis(process) - cpu,
    }
}

fn median(costs: &[Cost]) -> Cost {
    Cost {
        wall: percentile(costs.iter().map(|it| it.wall).collect(), 0.5),
        cpu: percentile(costs.iter().map(|it| it.cpu).collect(), 0.5),
    }
}

fn git(world: &World, args: &[&str]) {
    let output = world.command("git").args(args).output().unwrap();
    assert!(output.status.success(), "git {args:?}");
}

fn stored_bytes(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|it| stored_bytes(&it.unwrap().path())).sum(),
        Err(_) => path.metadata().map_or(0, |about| about.len()),
    }
}

/// The time from sending a message until the agent has it. Returns once its snapshots are stored.
async fn message(world: &World, session: &Session, tag: &str) -> Cost {
    let text = format!("ask 0 {tag}");
    let send = async || {
        session.send(&text).await;
        let began = Instant::now();
        while !world.has(&format!("../{tag}.times")) {
            assert!(began.elapsed() < SEND_TIMEOUT, "the message did not arrive");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    };
    let cost = cost(world.server_id(), send).await;
    let preview = PreviewRollback {
        session_id: session.id.clone(),
        item_id: session.message(&text).await.id,
    };
    session.idle().await;
    assert_eq!(world.call(&preview).await.note, None);
    cost
}

pub async fn run() {
    let world = replaying_world().await;
    let session = world.session("gemini").await;
    let mut small = Vec::new();
    for sample in 0..SAMPLES {
        small.push(message(&world, &session, &format!("small{sample}")).await);
    }

    for number in 0..FILES {
        let path = format!("src/{}/{}/{number}.txt", number / 2500, number / 50);
        world.write(&path, &(number % 1000).to_string());
    }
    git(&world, &["add", "."]);
    git(&world, &["-c", "gc.auto=0", "commit", "-qm", "Many"]);
    let first = message(&world, &session, "first").await;
    let before = stored_bytes(&world.path("../data/snapshots"));
    let mut large = Vec::new();
    let mut statuses = Vec::new();
    for sample in 0..SAMPLES {
        large.push(message(&world, &session, &format!("large{sample}")).await);
        let status = async || git(&world, &["status", "--porcelain"]);
        statuses.push(cost(std::process::id(), status).await);
    }
    let added = stored_bytes(&world.path("../data/snapshots")) - before;

    let [small, large, status] = [small, large, statuses].map(|costs| median(&costs));
    report(
        "100,000 tracked files: a message's delay",
        "ms",
        large.wall - small.wall,
        format!(
            "`git status`: {:.0} ms; the first snapshot: {:.0} ms",
            status.wall, first.wall
        ),
        2.0 * status.wall,
    );
    report(
        "The same, in CPU time",
        "ms",
        large.cpu - small.cpu,
        format!("`git status`: {:.0} ms", status.cpu),
        2.0 * status.cpu,
    );
    let kilobytes = added as f64 / SAMPLES as f64 / 1000.0;
    report(
        "The same: stored for a turn that changes nothing",
        "kB",
        kilobytes,
        "",
        10.0,
    );
}
