//! Starting, idling and the first load, beside the peers.

use std::{
    path::Path,
    time::{Duration, UNIX_EPOCH},
};

use beckon_testkit::{
    World,
    browser::{Browser, PHONE, Page},
};
use serde_json::json;

use super::{
    children,
    link::{Link, ROUND_TRIP},
    memory,
    peers::{PEERS, time_start},
    percentile, report,
};

const RUNS: usize = 3;
const IDLE: Duration = Duration::from_secs(65);
const SHOWN: &str = "document.querySelector('.option')";

fn resident(process: u32) -> f64 {
    memory(process, "VmRSS") + children(process).into_iter().map(resident).sum::<f64>()
}

/// A new browser that is logged in, and notes when `ready` first holds in each page.
async fn browser(login: &str, ready: &str, workers: bool) -> Page {
    let page = Browser::start().await.visit("about:blank", PHONE).await;
    let block = if workers {
        ""
    } else {
        "ServiceWorkerContainer.prototype.register = () => new Promise(() => {});"
    };
    let watch = format!(
        "new MutationObserver(() => {{ if ({ready}) window.readyAt ??= performance.now() }})"
    );
    let source = format!(
        "{login}; {block} {watch}.observe(document, {{ subtree: true, childList: true, attributes: true }})"
    );
    page.cdp(
        "Page.addScriptToEvaluateOnNewDocument",
        json!({"source": source}),
    )
    .await;
    page
}

async fn open(page: &Page, url: &str) -> f64 {
    page.goto("about:blank").await;
    page.goto(url).await;
    page.until("the page is usable", "return window.readyAt")
        .await
        .as_f64()
        .unwrap()
}

/// The medians of the milliseconds to a usable screen, and of the kilobytes until then.
async fn cold(port: u16, login: &str, ready: &str) -> (f64, f64) {
    let link = Link::to(port).await;
    let mut times = Vec::new();
    let mut sizes = Vec::new();
    open(
        &browser(login, ready, false).await,
        &format!("http://127.0.0.1:{port}/"),
    )
    .await;
    for _ in 0..RUNS {
        let page = browser(login, ready, false).await;
        let time = open(&page, &link.url).await;
        let origin = page.eval("return performance.timeOrigin").await;
        let opened = UNIX_EPOCH + Duration::from_secs_f64(origin.as_f64().unwrap() / 1000.0);
        let shown = opened + Duration::from_secs_f64(time / 1000.0);
        times.push(time);
        sizes.push(link.bytes_between(opened, shown) as f64 / 1000.0);
    }
    (percentile(times, 0.5), percentile(sizes, 0.5))
}

pub async fn run(installed: &Path) {
    let mut world = World::start().await;
    let mut servers = Vec::new();
    let mut starts = Vec::new();
    world.kill_server();
    for peer in [None, Some(&PEERS[0]), Some(&PEERS[1])] {
        let mut server = None;
        let mut times = Vec::new();
        for _ in 0..RUNS {
            drop(server.take());
            let (started, time) = match peer {
                Some(peer) => peer.start(&world, installed).await,
                None => {
                    time_start(
                        world.command(&world.binary).args([
                            "serve",
                            "--listen",
                            &format!("127.0.0.1:{}", world.port),
                        ]),
                        world.port,
                    )
                    .await
                }
            };
            server = Some(started);
            times.push(time);
        }
        servers.extend(server);
        starts.push(percentile(times, 0.5));
    }
    tokio::time::sleep(IDLE).await;
    let idle: Vec<_> = servers
        .iter()
        .map(|server| resident(server.0.id()))
        .collect();

    let session = world.session("codex").await;
    session.ask("run: touch a.txt").await;
    let login = format!(
        "localStorage['beckon:/token'] = '{}'",
        world.cli(&["token", "bench"]).await
    );
    let mut loads = vec![cold(world.port, &login, SHOWN).await];
    for peer in &PEERS {
        let (_proxy, port) = peer.compress(&world).await;
        loads.push(
            cold(
                port,
                &peer.login().await,
                &format!("document.body?.textContent.includes('{}')", peer.usable),
            )
            .await,
        );
    }
    let (times, sizes): (Vec<_>, Vec<_>) = loads.into_iter().unzip();
    let beside = |measure: &str, unit: &str, figures: &[f64], share: f64| {
        let peers = format!(
            "HAPI {:.0} {unit}, CloudCLI {:.0} {unit}",
            figures[1], figures[2]
        );
        report(
            measure,
            unit,
            figures[0],
            peers,
            figures[1].min(figures[2]) * share,
        );
    };
    let peers = format!("HAPI {:.0} kB, CloudCLI {:.0} kB", sizes[1], sizes[2]);
    report("Bytes before a prompt shows", "kB", sizes[0], peers, 200.0);
    beside("Cold open to the prompt shown", "ms", &times, 0.25);

    let link = Link::to(world.port).await;
    let page = browser(&login, SHOWN, true).await;
    open(&page, &link.url).await;
    page.until(
        "it is cached",
        "return navigator.serviceWorker.controller !== null",
    )
    .await;
    let mut times = Vec::new();
    for _ in 0..RUNS {
        times.push(open(&page, &link.url).await);
    }
    let four_trips = 4.0 * ROUND_TRIP.as_millis() as f64;
    report(
        "Cached open to the prompt shown",
        "ms",
        percentile(times, 0.5),
        "4 round trips",
        four_trips,
    );
    beside("Idle server RSS", "MiB", &idle, 0.2);
    beside("Start to first HTTP 200", "ms", &starts, 0.05);
}
