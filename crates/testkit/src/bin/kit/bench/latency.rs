//! How fast a prompt travels each way. The agent is a replay, in real tmux.

use std::time::Duration;

use beckon_testkit::{
    Session, Tab, World,
    browser::{Browser, DESKTOP},
};
use beckon_web::ws_types::{Answer, ServerMessage};

use super::{percentile, report};
use crate::replay::micros;
use crate::replay::replaying_world;

const SAMPLES: usize = 60;

/// When each dialog was drawn and answered.
async fn times(world: &World, session: &Session, tag: &str) -> (Vec<u64>, Vec<u64>) {
    session.idle().await;
    let pair = |line: &str| {
        line.split_once(' ').map(|(drawn, answered)| {
            (
                drawn.parse::<u64>().unwrap(),
                answered.parse::<u64>().unwrap(),
            )
        })
    };
    world
        .read(&format!("../{tag}.times"))
        .lines()
        .filter_map(pair)
        .unzip()
}

fn p95(from: &[u64], to: &[u64]) -> f64 {
    assert_eq!((from.len(), to.len()), (SAMPLES, SAMPLES));
    percentile(
        from.iter()
            .zip(to)
            .map(|(from, to)| (*to as f64 - *from as f64) / 1000.0)
            .collect(),
        0.95,
    )
}

/// From the dialog being drawn to a client's socket.
pub async fn to_socket(world: &World, session: &Session, tag: &str) -> f64 {
    to_socket_of(world, world, session, tag).await
}

/// The same for a client of `server`, which may be the home of the agent's `world`.
pub async fn to_socket_of(server: &World, world: &World, session: &Session, tag: &str) -> f64 {
    let mut tab = Tab::open(&server.client).await;
    let mut arrivals = Vec::new();
    session.send(&format!("ask {SAMPLES} {tag}")).await;
    while arrivals.len() < SAMPLES {
        if let Some(ServerMessage::InteractivePrompt(prompt)) = tab.receive().await.cloned() {
            arrivals.push(micros());
            assert!(prompt.content.screen.is_none(), "a dialog was not read");
            tab.respond(&prompt, Answer::option("allow")).await;
        }
    }
    p95(&times(world, session, tag).await.0, &arrivals)
}

pub async fn run() {
    let world = &replaying_world().await;
    let session = &world.session("gemini").await;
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
                if session
                    .screen()
                    .contains(&format!("touch {:07}.txt", seen.len()))
                {
                    seen.push(micros());
                    answers.then(|| session.tmux("send-keys", &["1"]));
                }
            }
            seen
        })
    };
    let poller = poll(session.clone(), false);
    session.send(&format!("ask {SAMPLES} page")).await;
    let polled = tokio::task::spawn_blocking(move || poller.join().unwrap())
        .await
        .unwrap();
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
    let typed = tokio::task::spawn_blocking(move || typist.join().unwrap())
        .await
        .unwrap();
    let raw = p95(&typed, &times(world, session, "raw").await.1);
    report(
        "Tap to the agent receiving the answer, p95",
        "ms",
        p95(&tapped, &answered),
        format!("raw `send-keys`: {raw:.1} ms"),
        raw + 10.0,
    );
}
