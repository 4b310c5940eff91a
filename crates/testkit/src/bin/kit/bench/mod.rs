//! The benchmark. `docs/benchmark.md` says how each figure is taken.

mod changes;
mod holder;
mod latency;
mod link;
mod load;
mod machines;
mod peers;
mod rules;
mod scale;
mod search;
mod snapshots;
mod startup;
mod streaming;
mod terminal;

use std::{fmt::Display, fs, path::PathBuf};

#[derive(clap::Args)]
pub struct Args {
    /// The folder in which npm installed the peers
    peers: PathBuf,
    /// Run only these parts: startup, latency, load, transcripts, scrolling, streaming, snapshots, terminal, rules, changes, search, holder, machines
    only: Vec<String>,
}

pub async fn run(Args { peers, only }: Args) -> anyhow::Result<()> {
    let wanted = |part: &str| only.is_empty() || only.iter().any(|name| name == part);
    println!("| Measure | Beckon | Compared with | Target | Met |\n|---|---|---|---|---|");
    if wanted("startup") {
        startup::run(&peers.canonicalize()?).await;
    }
    if wanted("latency") {
        latency::run().await;
    }
    if wanted("load") {
        load::run().await;
    }
    if wanted("transcripts") {
        scale::transcripts().await;
    }
    if wanted("scrolling") {
        scale::scrolling().await;
    }
    if wanted("streaming") {
        streaming::run().await;
    }
    if wanted("snapshots") {
        snapshots::run().await;
    }
    if wanted("terminal") {
        terminal::run().await;
    }
    if wanted("rules") {
        rules::run();
    }
    if wanted("changes") {
        changes::run().await;
    }
    if wanted("search") {
        search::run().await;
    }
    if wanted("holder") {
        holder::run().await;
    }
    if wanted("machines") {
        machines::run().await;
    }
    Ok(())
}

/// Prints a figure that must be at most `target`.
fn report(measure: &str, unit: &str, figure: f64, compared: impl Display, target: f64) {
    let number = |value: f64| {
        format!(
            "{value:.*} {unit}",
            usize::from(value < 100.0 && value.fract() != 0.0)
                + usize::from(value < 1.0 && value != 0.0)
        )
    };
    println!(
        "| {measure} | {} | {compared} | {} | {} |",
        number(figure),
        number(target),
        if figure <= target { "yes" } else { "**no**" }
    );
}

fn percentile(mut samples: Vec<f64>, share: f64) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() as f64 * share).ceil() as usize).max(1) - 1]
}

fn children(process: u32) -> Vec<u32> {
    let threads = fs::read_dir(format!("/proc/{process}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let lists: String = threads
        .filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok())
        .collect();
    lists
        .split_whitespace()
        .filter_map(|id| id.parse().ok())
        .collect()
}

/// A field of `/proc/PID/status`, such as `VmRSS`, in MiB.
fn memory(process: u32, field: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
    let line = status.lines().find(|line| line.starts_with(field));
    line.and_then(|line| line.split_whitespace().nth(1)?.parse::<f64>().ok())
        .unwrap_or(0.0)
        / 1024.0
}

fn millis(since: std::time::Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}
