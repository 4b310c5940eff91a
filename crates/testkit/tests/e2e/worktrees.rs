//! Sessions in worktrees of their own.

use beckon_testkit::{
    Session, World,
    browser::{Browser, PHONE, button, css, field},
};
use beckon_web::ws_types::{Status, calls::ListSessions};
use serde_json::Value;

use crate::{allow, commit_all, sh, titled};

for_each_agent!(a_session_starts_apart);

async fn newest(world: &World) -> Session {
    Session::new(world, world.call(&ListSessions {}).await.pop().unwrap())
}

async fn a_session_starts_apart(agent: &str) {
    let world = World::start().await;
    commit_all(&world);
    world
        .cli(&["new", agent, "--detach", "--trust", "--worktree", "fix/it"])
        .await;
    let session = newest(&world).await;
    session.idle().await;
    if agent == "claude" {
        session.set_mode("manual").await;
    }
    session.exchange("run: seq 3 > made.txt", allow()).await;
    assert!(world.has("../project.worktrees/fix-it/made.txt") && !world.has("made.txt"));
    let state = session
        .until("its total is known", |it| it.changes.added == 3)
        .await;
    assert_eq!(
        world.path("").components(),
        std::path::Path::new(&state.project).components()
    );
    assert_eq!(state.branch.unwrap(), "fix/it");
    for scope in ["turn", "session", "branch"] {
        let printed = world
            .cli(&["changes", session.id.as_str(), "--scope", scope, "--json"])
            .await;
        let files: Vec<Value> = serde_json::from_str(&printed).unwrap();
        let facts = files
            .iter()
            .map(|it| format!("{} {} {}", it["path"], it["added"], it["removed"]));
        assert_eq!(Vec::from_iter(facts), [r#""made.txt" 3 0"#], "{scope}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn one_is_suggested_and_its_removal_names_what_would_be_lost() {
    let world = World::start().await;
    commit_all(&world);
    titled(&world, "claude", "Already here").await;
    let page = Browser::start().await.pair(&world, PHONE).await;
    page.click(button("New session")).await;
    page.shows("“Already here” is working in this folder").await;
    page.type_text(field("First message"), "Tidy the docs")
        .await;
    page.record("new-session", PHONE).await;
    page.click(css("label").with_text("Work in a new worktree"))
        .await;
    page.click(css("label").with_text("Trust this folder"))
        .await;
    page.click(button("Start")).await;
    page.shows("You said: Tidy the docs").await;
    let session = newest(&world).await;
    let folder = session.state().await.cwd;
    assert!(
        folder.contains("project.worktrees/tidy-the-docs-"),
        "{folder}"
    );
    sh(
        &world,
        &format!("cd {folder}; git commit -q --allow-empty -m 'Half done'; touch draft.md"),
    );

    page.click(button("Session menu")).await;
    page.click(button("End and archive")).await;
    page.shows("draft.md").await;
    page.shows("Half done").await;
    page.record("remove-worktree", PHONE).await;
    assert!(world.has(&folder) && session.state().await.status == Status::Ended);
    page.click(button("Remove it and discard this work")).await;
    page.shows("The worktree was removed").await;
    assert!(!world.has(&folder));
    assert!(sh(&world, "git log --all --oneline").contains("Half done"));
}
