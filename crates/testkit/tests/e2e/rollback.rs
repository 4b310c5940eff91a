//! Rollback with a real agent, across kills and resumes, and its sheets in a browser.

use beckon_testkit::{
    Session, World,
    browser::{PHONE, button, css},
    until,
};
use beckon_web::ws_types::{ItemBody, rollback::*};

use crate::{allow, page_of};

/// A turn in which the agent runs this script, and the call that goes back to before it.
async fn scripted_turn(world: &World, session: &Session, script: &str) -> ApplyRollback {
    world.write("../turn.sh", script);
    session.exchange("run: sh ../turn.sh", allow()).await;
    ApplyRollback {
        session_id: session.id.clone(),
        item_id: session.message("run: sh ../turn.sh").await.id,
        ..ApplyRollback::default()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_rollback_that_is_killed_half_way_after_a_resume_says_so_and_can_be_finished() {
    let mut world = World::prepare().await;
    world
        .env
        .insert("BECKON_CRASH_AT".into(), "rollback-half-way".into());
    world.serve(&[]).await;
    let session = world.session("claude").await;
    session.turn("keep this").await;
    let apply = scripted_turn(&world, &session, "touch a b; rm notes.txt").await;
    let session = world.resume(&session).await;
    world.client.call(&apply).await.unwrap_err();
    let has = |world: &World| ["a", "b", "notes.txt"].map(|name| world.has(name));
    assert_eq!(has(&world), [true, false, false]);

    world.env.remove("BECKON_CRASH_AT");
    world.restart().await;
    let tells = |body: &ItemBody| matches!(body, ItemBody::Notice { text, .. } if text.contains("the files may be half way"));
    session.row("the notice", |row| tells(&row.body)).await;
    session.idle().await;
    assert_eq!(session.messages().await, ["keep this"]);
    let session_id = session.id.clone();
    let past = world.call(&ListRollbacks { session_id }).await.remove(0);
    assert!(past.unfinished);
    let mut undo = UndoRollback {
        session_id: session.id.clone(),
        rollback_id: Some(past.rollback_id),
        finish: true,
        ..UndoRollback::default()
    };
    world.call(&undo).await;
    assert_eq!(has(&world), [false, false, true]);
    undo.finish = false;
    world.call(&undo).await;
    assert_eq!(has(&world), [true, true, false]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_page_says_whose_each_file_is_and_changes_only_those_chosen() {
    let world = World::start().await;
    let session = world.session("codex").await;
    session.turn("keep this").await;
    let long = "src/components/settings/notifications/a_rather_long_file_name_that_wraps.test.tsx";
    let script = format!(
        "mkdir -p $(dirname {long}) out; touch {long} kept.txt; rm notes.txt; git checkout -qb fix
         for n in $(seq 8); do touch out/$n.js; done"
    );
    let apply = scripted_turn(&world, &session, &script).await;
    // A preview waits for the snapshot of the turn's end.
    let preview = PreviewRollback {
        session_id: apply.session_id,
        item_id: apply.item_id,
    };
    world.call(&preview).await;
    world.write("mine.txt", "by hand");
    world.write("draft.txt", "by hand");

    let page = page_of(&world, &session, PHONE).await;
    page.click(".user:nth-last-child(1 of .user) .row-actions button")
        .await;
    page.shows("The branch has changed from main to fix").await;
    page.find(css(".file-group").with_text("Changed between turns"))
        .await;
    page.record("rollback-back", PHONE).await;
    page.click(css(".check").with_text("kept.txt")).await;
    page.click(css(".check").with_text("draft.txt")).await;
    page.shows("11 files change, which you can undo. 2 stay as they are.")
        .await;
    page.record("rollback-chosen", PHONE).await;
    page.assert_accessible().await;
    page.click(button("Go back").within(".modal")).await;
    world.gains("notes.txt").await;
    let has = || [long, "draft.txt", "kept.txt", "mine.txt"].map(|name| world.has(name));
    assert_eq!(has(), [false, false, true, true]);

    world.write("notes.txt", "newer");
    page.click(button("Undo for files")).await;
    page.find(css(".file-group").with_text("Changed since the rollback"))
        .await;
    page.record("rollback-undo", PHONE).await;
    page.assert_accessible().await;
    page.click(button("Undo").within(".modal")).await;
    until("the files are back", || has() == [true; 4]).await;
    page.shows("Undid going back").await;
    page.record("rollback-chat", PHONE).await;
    assert_eq!(world.read("notes.txt"), "newer");
}
