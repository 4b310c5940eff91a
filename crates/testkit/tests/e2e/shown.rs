//! What clients show of a request before Allow, large bodies, and a device that pairs again.

use beckon_testkit::{
    Runner, Terminal, World,
    browser::{Browser, PHONE, button, css, field},
    kit_binary,
};
use beckon_web::ws_types::{
    access::{CreatePairing, ListDevices, RevokeDevice},
    calls::ListPrompts,
};

use crate::{OVERLAY, option, page_of};

/// Keeps the page's fetches of a prompt waiting until it calls `release()`.
const HOLD_FETCHES: &str = "
    const real = fetch, released = new Promise((resolve) => { window.release = resolve });
    window.fetch = async (address, options) => {
        if (String(address).endsWith('prompts/get')) await released;
        return real(address, options);
    }";

#[tokio::test(flavor = "multi_thread")]
async fn an_mcp_call_shows_every_argument_in_every_client() {
    let world = World::start().await;
    world.add_mcp_server("demo", &kit_binary(), &["mcp"]);
    let session = world.session("claude").await;
    let call = r#"mcp: demo.write {"path": "a", "command": "ls", "host": "prod"}"#;
    session.ask(call).await;

    let listed = world.cli(&["prompts"]).await;
    assert!(listed.contains(r#""host": "prod""#), "{listed}");
    assert!(listed.contains("Tool: demo.write"), "{listed}");
    let terminal = Terminal::run(&world, &["chat"]);
    terminal.shows(r#""host": "prod""#).await;
    let page = page_of(&world, &session, PHONE).await;
    let arguments = css("details[open] pre").with_text(r#""host": "prod""#);
    page.find(arguments.within(OVERLAY)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_large_write_shows_at_once_and_can_be_allowed_only_when_it_has_loaded() {
    let world = World::start().await;
    let session = world.session("claude").await;
    let page = page_of(&world, &session, PHONE).await;
    page.find(field("Message")).await;
    page.eval(HOLD_FETCHES).await;
    session.send("large-write: large.txt").await;

    page.shows("Until then it can only be denied").await;
    assert_eq!(page.texts(css(".option").within(OVERLAY)).await, ["Deny"]);
    let whole = world.call(&ListPrompts {}).await.remove(0);
    assert!(whole.content.diff.unwrap().len() > 1_000_000);
    page.eval("release()").await;
    page.find(option("Allow")).await;
    let has_end =
        "return document.querySelector('[role=dialog]').textContent.includes('last line')";
    assert_eq!(page.eval(has_end).await, true);
    page.click(option("Allow")).await;
    world.gains("large.txt").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn long_rows_stream_and_end_whole() {
    let world = World::start().await;
    let task = format!("{}the task's end", "word ".repeat(60_000));
    let mut runner = Runner::start(&world, &task).await;
    let page = Browser::start().await.pair(&world, PHONE).await;
    page.open(&format!("s/{}", runner.session)).await;
    page.click(css(".bubble button").with_text("Show all"))
        .await;
    page.shows("the task's end").await;

    let has = |count: usize, selector: &str| {
        format!("return document.querySelectorAll('.assistant {selector}').length === {count}")
    };
    for step in 1..=10 {
        runner.say(&"- an **item** of the list\n".repeat(150)).await;
        page.until("it has grown", &has(step * 150, "li > strong"))
            .await;
    }
    page.reload().await;
    page.shows("The start of this reply loads").await;
    runner.say("- the last item\n").await;
    page.shows("the last item").await;
    runner.finish().await;
    page.until("it is whole", &has(1501, "li")).await;
    assert_eq!(page.eval(&has(1, "ul")).await, true);
    page.find(button("Send to…")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn what_a_revoked_device_queued_is_dropped_when_it_pairs_again() {
    let mut world = World::start().await;
    let session = world.session("claude").await;
    let page = page_of(&world, &session, PHONE).await;
    let prompt = session.ask("run: touch stolen.txt").await;
    page.find(option("Allow")).await;
    world.kill_server();
    page.shows("Offline").await;
    page.click(option("Allow")).await;
    page.type_text(field("Message"), "sent offline").await;
    page.click(button("Queue")).await;
    page.find(css(".queued").with_text("Unsent")).await;
    page.goto("about:blank").await;

    world.serve(&[]).await;
    let device_id = world.call(&ListDevices {}).await.remove(0).device_id;
    world.call(&RevokeDevice { device_id }).await;
    page.goto(&world.call(&CreatePairing::default()).await.url)
        .await;
    page.shows("were dropped: 2").await;
    assert_eq!(session.prompt().await.request_id, prompt.request_id);
    page.click(option("Deny")).await;
    session.idle().await;
    assert!(!world.has("stolen.txt"));
    assert_eq!(session.messages().await, ["run: touch stolen.txt"]);
}
