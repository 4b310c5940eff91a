//! A conversation outlives its process.

use beckon_testkit::World;
use beckon_web::ws_types::{
    Outcome,
    calls::{ListSessions, StartSession},
};

use crate::allow;

for_each_agent!(after_a_reboot);

async fn after_a_reboot(agent: &str) {
    let mut world = World::start().await;
    // Codex's sandbox keeps its commands from the proxy, and Gemini CLI can only start in Ask mode.
    let holds_network = agent != "codex";
    let mode = if agent == "gemini" { "plan" } else { "ask" };
    let request = StartSession {
        args: vec!["first words".into()],
        hold_network: holds_network,
        ..world.request(agent)
    };
    let session = world.launch(&request).await;
    session.reply("You said: first words").await;
    session.exchange("run: touch secret.txt", allow()).await;
    session.set_mode(mode).await;

    world.power_off();
    world.serve(&[]).await;
    session
        .until("it is interrupted", |it| it.interrupted)
        .await;
    assert!(world.cli(&["sessions"]).await.contains("interrupted"));
    assert_eq!(world.cli(&["resume", "--all"]).await, session.id.as_str());
    let state = session.idle().await;
    assert_eq!(state.mode.as_deref(), Some(mode));
    assert_eq!(state.holds_network, holds_network);
    let listed = world.cli(&["sessions"]).await;
    assert_eq!(listed.contains("held"), holds_network, "{listed}");

    let message = "run: touch refused.txt";
    session.turn(message).await;
    assert!(!world.has("refused.txt"));
    let heard = world.model.hears_message(message).await;
    let first = heard
        .messages
        .iter()
        .filter(|it| it.contains("first words"));
    assert_eq!(first.count(), 1, "{heard:?}");
    assert_eq!(
        session.messages().await,
        ["first words", "run: touch secret.txt", message]
    );
    assert_eq!(session.ledger().await[0].outcome, Outcome::Allowed);

    // The released way to resume continues the same session too.
    assert_eq!(world.resume(&session).await.id, session.id);
    assert_eq!(session.state().await.mode.as_deref(), Some(mode));
    assert_eq!(world.call(&ListSessions {}).await.len(), 1);

    let log = world.read("../server.log");
    assert!(
        log.contains("a prompt is closed") && log.contains("resuming"),
        "{log}"
    );
    assert!(!log.contains("secret.txt"), "{log}");
}
