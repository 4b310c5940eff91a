//! Messages and modes that go into a running turn.

use beckon_testkit::{Session, World};
use beckon_web::ws_types::{Capability, Status, calls::SetMode};

use crate::{allow, deny};

const WAIT: &str = "touch began; until [ -e go ]; do sleep 0.1; done";

/// Starts a turn whose first command runs until the file `go` is there, and whose second is `next`.
async fn begin_waiting(world: &World, session: &Session, next: &str) {
    let prompt = session.ask(&format!("run: {WAIT} ;; {next}")).await;
    session.answer(&prompt, allow()).await;
    world.gains("began").await;
}

async fn now_comes_before_the_next_command(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    begin_waiting(&world, &session, "touch wrong.txt").await;
    assert!(session.state().await.can(Capability::Steer));
    let id = session.id.as_str();
    world.cli(&["send", id, "and later this"]).await;
    world
        .cli(&["send", id, "stop, use the other directory", "--now"])
        .await;
    world.write("go", "");

    let mentions = |heard: &_| format!("{heard:?}").contains("use the other directory");
    world.model.hears("the message", mentions).await;
    let heard = world.model.heard();
    let turn = heard
        .iter()
        .filter(|it| format!("{it:?}").contains("touch began"));
    assert_eq!(
        turn.take_while(|it| !mentions(it)).count(),
        1,
        "the very next request has it"
    );
    // The scripted model may go on with its script.
    let done = session.until("it waits or is done", |it| {
        it.status == Status::Waiting || it.queue.is_empty()
    });
    if done.await.status == Status::Waiting {
        session.answer(&session.prompt().await, deny()).await;
    }
    session.reply("and later this").await;
    assert_eq!(
        session.messages().await[1..],
        ["stop, use the other directory", "and later this"]
    );
    assert!(!world.has("wrong.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn now_comes_before_claudes_next_command() {
    now_comes_before_the_next_command("claude").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn now_comes_before_codexs_next_command() {
    now_comes_before_the_next_command("codex").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn gemini_says_that_it_cannot_and_the_message_goes_first() {
    let world = World::start().await;
    let session = world.session("gemini").await;
    begin_waiting(&world, &session, "echo next").await;
    world.cli(&["send", session.id.as_str(), "second"]).await;
    let sent = world
        .try_cli(&["send", session.id.as_str(), "first", "--now"])
        .await;
    assert!(sent.status.success() && String::from_utf8_lossy(&sent.stderr).contains("no safe way"));
    assert_eq!(session.state().await.queue[0].text, "first");
    assert!(!session.screen().contains("first"));
}

for_each_agent!(nothing_reaches_an_open_dialog);

async fn nothing_reaches_an_open_dialog(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let prompt = session
        .ask("together: touch one.txt ;; touch two.txt")
        .await;
    let session_id = session.id.clone();
    world
        .call(&SetMode {
            session_id,
            mode: "plan".into(),
        })
        .await;
    world
        .cli(&["send", session.id.as_str(), "1", "--now"])
        .await;
    session.answer(&prompt, deny()).await;
    beckon_testkit::eventually("the message has gone", async || {
        for prompt in session.prompts().await {
            session.try_answer(&prompt, deny()).await;
        }
        session.messages().await.contains(&"1".into()).then_some(())
    })
    .await;
    session
        .until("the mode is in force", |it| {
            it.mode.as_deref() == Some("plan")
        })
        .await;
    assert!(!world.has("one.txt") && !world.has("two.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn claudes_mode_applies_from_its_next_request_and_outlives_the_server() {
    let mut world = World::start().await;
    let session = world.session("claude").await;
    begin_waiting(&world, &session, "mkdir unasked").await;
    let session_id = session.id.clone();
    world
        .call(&SetMode {
            session_id,
            mode: "acceptEdits".into(),
        })
        .await;
    world.restart().await;
    world
        .gains(&format!("../data/run/{}/hold", session.id))
        .await;
    assert_eq!(session.state().await.mode.unwrap(), "manual");
    world.write("go", "");
    world.gains("unasked").await;
    assert_eq!(session.idle().await.mode.unwrap(), "acceptEdits");
    assert_eq!(session.ledger().await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dead_server_holds_no_turn() {
    let mut world = World::start().await;
    let session = world.session("claude").await;
    let prompt = session.ask(&format!("run: {WAIT}")).await;
    session.answer(&prompt, allow()).await;
    world
        .cli(&["send", session.id.as_str(), "once", "--now"])
        .await;
    world
        .gains(&format!("../data/run/{}/hold", session.id))
        .await;
    world.kill_server();
    world.write("go", "");
    session.shows("Done:").await;
    world.serve(&[]).await;
    session.reply("You said: once").await;
    assert_eq!(session.messages().await.len(), 2);
}
