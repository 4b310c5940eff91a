//! How fast a large diff opens against a small one, and how it scrolls.

use beckon_testkit::{
    World,
    browser::{Browser, DESKTOP, Page, button, css},
};
use beckon_web::ws_types::Answer;

use super::{percentile, report};

const ROUNDS: usize = 7;
const LINES_IN_A_FILE: usize = 50;

/// Gives the milliseconds from a tap on Changes to a diff's first line in the page.
const TIME_OPENING: &str = "return new Promise((done) => {
    const began = performance.now();
    const look = () => document.querySelector('.code-line') ? done(performance.now() - began) : requestAnimationFrame(look);
    document.querySelector('.totals').click();
    look();
})";

/// Scrolls for 600 frames, and gives the length of each task over 50 ms.
const SCROLL: &str = "return (async () => {
    const long = [], scroller = document.querySelector('.pane-scroll');
    new PerformanceObserver((list) => long.push(...list.getEntries().map((it) => it.duration))).observe({ type: 'longtask' });
    for (let frame = 0; frame < 600; frame++) {
        scroller.scrollTop += 100;
        await new Promise(requestAnimationFrame);
    }
    return long;
})()";

/// A chat whose one turn has replaced every line of this many files.
async fn page_with(world: &World, files: usize) -> Page {
    for file in 0..files {
        let line = |number| format!("let old_{file}_{number} = compute({number}, \"text\");\n");
        let text: String = (0..LINES_IN_A_FILE).map(line).collect();
        world.write(&format!("src/{}/{file}.rs", file / 25), &text);
    }
    let session = world.session("codex").await;
    let command = "run: sed -i s/old_/new_/ src/*/*.rs";
    session.exchange(command, Answer::option("allow")).await;
    let is_counted = |it: &beckon_web::ws_types::Session| it.changes.files == files as u64;
    session.until("its changes are counted", is_counted).await;
    let page = Browser::start().await.pair(world, DESKTOP).await;
    page.open(&format!("s/{}", session.id)).await;
    page.find(css(".totals")).await;
    page
}

async fn median_opening(page: &Page) -> f64 {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        times.push(page.eval(TIME_OPENING).await.as_f64().unwrap());
        page.click(button("Close the pane")).await;
        page.lacks(css(".side")).await;
    }
    percentile(times, 0.5)
}

pub async fn run() {
    let small = {
        let world = World::start().await;
        median_opening(&page_with(&world, 50).await).await
    };
    let world = World::start().await;
    let page = page_with(&world, 500).await;
    let large = median_opening(&page).await;
    let measure = "A diff of 500 files and 50,000 lines opens";
    report(
        measure,
        "ms",
        large,
        format!("50 files: {small:.0} ms"),
        2.0 * small,
    );

    page.eval(TIME_OPENING).await;
    let long: Vec<f64> = serde_json::from_value(page.eval(SCROLL).await).unwrap();
    let longest = format!(
        "longest: {:.0} ms",
        long.iter().copied().fold(0.0, f64::max)
    );
    report(
        "Scrolling it: tasks over 50 ms",
        "tasks",
        long.len() as f64,
        longest,
        0.0,
    );
}
