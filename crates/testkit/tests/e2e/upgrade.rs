//! What the first release left behind keeps working. `scripts/upgrade` does the same with its binary.

use beckon_testkit::{Session, Terminal, World, release};
use beckon_web::ws_types::{Outcome, Status, calls::ListSessions};

use crate::{allow, command, dialog_text};

for_each_agent!(an_agent_that_the_release_started_is_answerable);

async fn an_agent_that_the_release_started_is_answerable(agent: &str) {
    let mut world = World::prepare().await;
    let session = release::start(&world, agent).await;
    let process = session.process_id();
    world.serve(&[]).await;
    session.idle().await;

    world.kill_server();
    let terminal = Terminal::attach(&world, &session).await;
    terminal.enter("run: touch a.txt").await;
    terminal.shows(dialog_text(&session)).await;
    drop(terminal);
    world.serve(&[]).await;
    let prompt = session.prompt().await;
    assert_eq!(command(&prompt), "touch a.txt");
    session.answer(&prompt, allow()).await;
    world.gains("a.txt").await;
    session.idle().await;

    // Gemini CLI can only start in Ask mode. The others enforce it by a hook.
    if agent != "gemini" {
        session.set_mode("ask").await;
        session.turn("run: touch b.txt").await;
        world.model.hears_result("Ask mode").await;
        assert!(!world.has("b.txt"));
    }
    assert_eq!(session.process_id(), process);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_of_the_release_opens_whole_and_so_does_one_with_a_damaged_row() {
    let mut world = World::prepare().await;
    release::restore_database(&world, "waiting.sql");
    world.serve(&[]).await;
    let sessions = world.call(&ListSessions {}).await;
    assert_eq!(sessions.len(), 3);
    for listed in sessions.clone() {
        let session = Session::new(&world, listed);
        let state = session
            .until("it has ended", |it| it.status == Status::Ended)
            .await;
        assert!(state.interrupted);
        assert_eq!(state.holds_network, state.agent == "claude");
        assert_eq!(state.queue[0].text, "queued before the upgrade");
        session.reply("The retry loop never backed off").await;
        let ledger = session.ledger().await;
        assert_eq!(ledger[0].outcome, Outcome::Allowed);
        assert!(ledger[0].prompt.content.diff.is_some());
        assert_eq!(ledger.last().unwrap().outcome, Outcome::Withdrawn);
    }
    assert!(world.cli(&["devices"]).await.contains("Phone"));
    assert!(!world.read("../server.log").contains("unreadable"));

    world.kill_server();
    let damaged = sessions[0].session_id.as_str();
    let db = rusqlite::Connection::open(world.path("../data/beckon.db")).unwrap();
    let damage = "UPDATE sessions SET record = substr(record, 1, 50) WHERE id = ?";
    db.execute(damage, [damaged]).unwrap();
    world.serve(&[]).await;
    let listed = world.cli(&["sessions"]).await;
    assert!(listed.contains("Unreadable session"), "{listed}");
    assert_eq!(listed.matches("interrupted").count(), 2, "{listed}");
    let logged = format!("the stored session {damaged} is unreadable");
    assert!(world.read("../server.log").contains(&logged));
}
