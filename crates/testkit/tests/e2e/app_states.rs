//! What the web app shows when things are not going smoothly.

use beckon_testkit::{
    World,
    browser::{Browser, PHONE, button, css, field},
};
use beckon_web::ws_types::Status;
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::json;

use crate::{OVERLAY, option, page_of};

#[tokio::test(flavor = "multi_thread")]
async fn a_prompt_needs_only_the_first_part_of_the_app() {
    let world = World::start().await;
    let session = world.session("codex").await;
    session.ask("run: touch allowed.txt").await;
    let page = Browser::start().await.pair(&world, PHONE).await;
    page.block(&["*split_*", "*chunk_*"]).await;
    page.cdp("Network.setBypassServiceWorker", json!({"bypass": true}))
        .await;
    page.open(&format!("s/{}", session.id)).await;
    page.shows("could not be loaded").await;
    page.click(option("Allow")).await;
    world.gains("allowed.txt").await;

    page.block(&[]).await;
    page.click(button("Try again")).await;
    page.find(css(".assistant").with_text("Done")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_that_cannot_start_says_why() {
    let world = World::start().await;
    world.write_script("../bin/gemini", "[ \"$1\" = --version ] || exec sleep 120");
    let session = world.launch(&world.request("gemini")).await;
    let page = page_of(&world, &session, PHONE).await;
    page.type_text(field("Message"), "Is anyone there?").await;
    page.click(button("Send")).await;
    page.find(css(".trouble").with_text("beckon attach")).await;
    page.find(css(".status").with_text("Held up")).await;
    page.assert_accessible().await;
    page.record("trouble", PHONE).await;

    let trouble = session.state().await.trouble.unwrap();
    assert!(world.cli(&["sessions"]).await.contains(&trouble.cause));
    let doctor = world.try_cli(&["doctor"]).await;
    assert!(String::from_utf8_lossy(&doctor.stdout).contains(&trouble.cause));
}

#[tokio::test(flavor = "multi_thread")]
async fn an_unconfirmed_answer_offers_no_other() {
    let world = World::start().await;
    let session = world.session("gemini").await;
    session.ask("run: touch allowed.txt").await;
    let page = page_of(&world, &session, PHONE).await;
    page.find(option("Allow")).await;
    session.signal_below_pane(Signal::STOP);
    page.click(option("Allow")).await;
    page.find(css(OVERLAY).with_text("Sent, not confirmed"))
        .await;
    page.lacks(option("Deny")).await;
    page.record("unconfirmed", PHONE).await;

    session.signal_below_pane(Signal::CONT);
    world.gains("allowed.txt").await;
    page.lacks(OVERLAY).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn after_a_reboot_resume_all_brings_back_the_chat_and_its_draft() {
    let mut world = World::start().await;
    let session = world.session("claude").await;
    session.turn("remember the milk").await;
    let page = page_of(&world, &session, PHONE).await;
    page.type_text(field("Message"), "and the eggs").await;

    world.kill_server();
    let agent = Pid::from_raw(session.process_id()).unwrap();
    kill_process_group(agent, Signal::KILL).unwrap();
    session.tmux("kill-session", &[]);
    world.serve(&[]).await;
    page.shows("This session was interrupted").await;
    page.record("interrupted-chat", PHONE).await;
    page.click(button("All sessions")).await;
    page.find(css(".status").with_text("Interrupted")).await;
    page.assert_accessible().await;
    page.record("interrupted-list", PHONE).await;
    page.click(button("Resume all")).await;
    session
        .until("it runs again", |it| it.status == Status::Idle)
        .await;

    page.click(css("a.item")).await;
    page.find(css(".assistant").with_text("remember the milk"))
        .await;
    assert_eq!(page.value(field("Message")).await, "and the eggs");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_message_waits_for_its_editor_and_a_refused_one_can_be_mended() {
    let world = World::start().await;
    let session = world.session("codex").await;
    let page = page_of(&world, &session, PHONE).await;
    let prompt = session.ask("run: touch a.txt").await;
    session.send("wrong words").await;
    page.click(button("Edit")).await;
    page.fill(field("Queued message"), "right words").await;
    session.choose(&prompt, "allow").await;
    let idle = session
        .until("the turn is over", |it| it.status == Status::Idle)
        .await;
    assert!(idle.queue[0].editing);
    page.click(button("Save")).await;
    page.shows("You said: right words").await;

    // An upload that has been cleared away since it was attached.
    let stale = format!(
        "localStorage.setItem('beckon:/attached:{}', 'gone.png old.png')",
        session.id
    );
    page.eval(&stale).await;
    page.reload().await;
    page.type_text(field("Message"), "see this").await;
    page.click(button("Send")).await;
    page.find(css(".queued .badge.red")).await;
    page.click(button("Edit")).await;
    page.find(css(".modal .chip")).await;
    page.record("refused-editor", PHONE).await;
    page.click(button("Remove the attachment")).await;
    page.click(button("Save")).await;
    page.shows("You said: see this").await;
    page.lacks(".queued").await;
    assert_eq!(session.messages().await[1..], ["right words", "see this"]);
}
