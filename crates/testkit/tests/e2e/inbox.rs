//! Working through the inbox, by taps and by keys.

use beckon_testkit::{
    World,
    browser::{Browser, BrowserKey, DESKTOP, Engine, button, css},
};
use rustix::process::{Pid, Signal, kill_process};

use crate::{OVERLAY, allow, option, titled};

for_each_engine!(prompts_are_answered_in_place_together_and_by_keys);

async fn prompts_are_answered_in_place_together_and_by_keys(engine: Engine) {
    let world = World::start().await;
    let first = titled(&world, "codex", "First").await;
    let second = titled(&world, "codex", "Second").await;
    let page = Browser::start_with(engine)
        .await
        .pair(&world, DESKTOP)
        .await;
    let armed_row = |text: &str| css(".inbox-row:has(.danger:enabled)").with_text(text);
    // Keys act on the focused row, and the focus moves on only when a frame is drawn.
    let focused_row = ".inbox-row .item:focus";
    first
        .ask("run: echo a >> a ;; echo c >> c ;; echo e >> e ;; touch x\\ntouch y")
        .await;
    second.ask("run: echo b >> b ;; echo d >> d").await;

    page.click(button("Inbox, 2 waiting")).await;
    page.click(button("Select all")).await;
    page.record("inbox", DESKTOP).await;
    page.click(button("Allow 2")).await;
    page.find(armed_row("echo c >> c")).await;
    page.find(armed_row("echo d >> d")).await;
    assert_eq!([world.read("a"), world.read("b")], ["a\n", "b\n"]);

    let rows = page.texts(".inbox-row").await;
    let down = if rows[0].contains("echo d") { "k" } else { "j" };
    page.find(focused_row).await;
    page.press_keys(&format!("{down}dd")).await;
    second.idle().await;
    page.lacks(css(".inbox-row").with_text("echo d")).await;
    page.find(armed_row("echo c >> c")).await;
    assert!(
        !world.has("d") && !world.has("c"),
        "the second key answers nothing"
    );
    page.find(focused_row).await;
    page.press_keys("a").await;
    page.find(armed_row("echo e >> e")).await;
    page.click(button("Allow").within(".inbox-row")).await;

    page.find(armed_row("touch x")).await;
    assert_eq!(page.texts(".row-answers button").await, ["Deny"]);
    page.find(focused_row).await;
    page.press_keys("a?").await;
    page.shows("Next prompt").await;
    page.click(button("Close").within("[aria-label=Keys]"))
        .await;
    page.find(focused_row).await;
    page.press(&[BrowserKey::Enter]).await;
    page.lacks(".modal").await;
    assert!(
        !world.has("x"),
        "what was not shown whole is not allowed by a key"
    );
    page.click(option("Allow")).await;
    world.gains("y").await;
    assert_eq!([world.read("c"), world.read("e")], ["c\n", "e\n"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_late_link_says_how_it_ended_and_a_hung_server_is_no_empty_inbox() {
    let mut world = World::start().await;
    let session = world.session("codex").await;
    let page = Browser::start().await.pair(&world, DESKTOP).await;
    let answered = session.ask("run: touch a.txt ;; touch b.txt").await;
    session.answer(&answered, allow()).await;
    let next = session.prompt().await;
    page.open(&format!("s/{}#prompt={}", session.id, answered.request_id))
        .await;
    let record = page
        .find(css(".record").with_text("Allowed by command line"))
        .await;
    assert!(record.contains("touch a.txt"), "{record}");
    page.click(button("Close")).await;
    page.find(button("1 waiting for you")).await;
    assert!(page.texts(OVERLAY).await.is_empty());
    session.answer(&next, allow()).await;

    page.find(button("Inbox, 0 waiting")).await;
    page.press(&[BrowserKey::Alt.into(), 'i']).await;
    page.shows("Nothing is waiting").await;
    let server = Pid::from_raw(world.server_id().cast_signed()).unwrap();
    kill_process(server, Signal::STOP).unwrap();
    page.find(css(".inbox").with_text("cannot be reached"))
        .await;
    assert!(page.texts(".inbox .empty").await.is_empty());
    kill_process(server, Signal::CONT).unwrap();
    page.shows("Nothing is waiting").await;
    page.click(button("Close")).await;

    page.click(button("Settings")).await;
    page.click(button("Close")).await;
    world.kill_server();
    page.click(button("Settings")).await;
    page.find(css(".modal").with_text("cannot be reached"))
        .await;
    world.serve(&[]).await;
    page.shows("This device").await;
}
