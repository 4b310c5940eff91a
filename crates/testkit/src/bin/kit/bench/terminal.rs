//! How fast the live terminal echoes a key, and what a flood of output in it does to a prompt.

use beckon_testkit::{
    World,
    browser::{Browser, DESKTOP, Page, button, css, field},
    until,
};

use super::{latency, percentile, report};

const KEYS: usize = 60;

/// Types letters one by one, and gives for each the milliseconds from its event to its echo in the page.
const TIME_ECHOES: &str = "return (async () => {
    const input = document.querySelector('.key-bar input'), cells = document.querySelector('.cells'), times = [];
    const count = () => cells.textContent.split('q').length;
    for (let key = 0; key < arguments[0]; key++) {
        await new Promise((done) => setTimeout(done, 120));
        const before = count(), began = performance.now();
        const echoed = new Promise((done) => {
            const observer = new MutationObserver(() => count() > before && done(observer.disconnect()));
            observer.observe(cells, { subtree: true, childList: true, characterData: true });
        });
        input.value = 'q';
        input.dispatchEvent(new Event('input', { bubbles: true }));
        await echoed;
        times.push(performance.now() - began);
    }
    return times;
})()";

async fn echo_p95(page: &Page) -> f64 {
    page.find(".cells span").await;
    page.find(".key[aria-disabled=false]").await;
    let times = page.eval_with(TIME_ECHOES, vec![KEYS.into()]).await;
    percentile(serde_json::from_value(times).unwrap(), 0.95)
}

async fn open_terminal(world: &World, agent: &str) -> (beckon_testkit::Session, Page) {
    let session = world.session(agent).await;
    let page = Browser::start().await.pair(world, DESKTOP).await;
    page.open(&format!("s/{}", session.id)).await;
    page.click(button("Terminal")).await;
    (session, page)
}

pub async fn run() {
    let world = World::start().await;
    let (_, page) = open_terminal(&world, "codex").await;
    let in_agent = echo_p95(&page).await;
    page.click(css(".segments label").with_text("Shell")).await;
    page.lacks(css(".cells").with_text("Codex")).await;
    let in_shell = echo_p95(&page).await;
    let compared = format!("in Codex's composer: {in_agent:.0} ms");
    report(
        "A key's echo in a shell, p95",
        "ms",
        in_shell,
        compared,
        50.0,
    );
    drop((page, world));

    let world = crate::replay::replaying_world().await;
    let (session, page) = open_terminal(&world, "gemini").await;
    page.click(css(".segments label").with_text("Shell")).await;
    page.find(".key[aria-disabled=false]").await;
    // Showing the agent's terminal made it narrow, and a replay does not draw itself again.
    let width = || session.tmux("display-message", &["-p", "#{pane_width}"]);
    until("the agent has its width back", || width().trim() == "120").await;
    let quiet = latency::to_socket(&world, &session, "quiet").await;
    page.type_text(field("Type into the terminal"), "seq 1 9999999999\n")
        .await;
    page.find(css(".cells").with_text("00")).await;
    let flooded = latency::to_socket(&world, &session, "flooded").await;
    let measure = "A watched shell floods: dialog to a socket, p95";
    report(
        measure,
        "ms",
        flooded,
        format!("no flood: {quiet:.1} ms"),
        47.2,
    );
}
