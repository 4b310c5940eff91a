//! A data folder that the first release wrote, with Claude Code.
//!
//! In the session [`FIRST`], the turns `first` and `second` ran, and `second` was rolled back. Then the
//! conversation was resumed as [`RESUMED`], where `third` ran.

use std::{fs::File, time::SystemTime};

use beckon_web::ws_types::{ItemBody, rollback::UndoRollback};

use super::{hub::Server, *};
use crate::store::Db;

const FIRST: &str = "e315711a35c1fabf";
const RESUMED: &str = "e29e70d871512def";

const START: &str = r"printf 'alpha\nbeta\ngamma\n' > notes.txt; echo .env > .gitignore
    echo key > .env; echo run > tool; chmod 755 tool; ln -s tool link; mkdir src; echo a > src/a";
const FIRST_TURN: &str = "echo one > notes.txt; echo one > made.txt; rm tool link";
const THIRD_TURN: &str = "echo three > third.txt";

/// A server on that data folder, with the project as the release left it, and its state at the start.
async fn upgraded() -> (Server, BTreeMap<PathBuf, String>) {
    let project = Project::repository();
    project.sh(&format!("umask 022; {START}"));
    let start = project.state();
    project.sh(&format!("umask 022; {FIRST_TURN}; {THIRD_TURN}"));
    let fixture = Path::new(env!("CARGO_MANIFEST_DIR")).join("src/rollback/tests/released");
    project.sh(&format!("cp -R {:?} ../data", fixture.join("snapshots")));
    for tree in files_in(&project.store.folder.join("trees")) {
        let an_hour_ago = SystemTime::now() - Duration::from_secs(3600);
        File::open(tree).unwrap().set_modified(an_hour_ago).unwrap();
    }
    let rows = include_str!("released/rows.sql");
    let rows = rows.replace("/srv/demo-dir/project", project.root.to_str().unwrap());
    let db = Db::in_memory();
    db.write(|db| Ok(db.execute_batch(&rows)?)).unwrap();
    (Server::recover(project, db, RESUMED).await, start)
}

fn message(server: &Server, text: &str) -> String {
    let rows = server
        .rollback
        .db
        .items(&server.agent.id)
        .before(i64::MAX, 100);
    let is_it = |body: &ItemBody| matches!(body, ItemBody::User { text: own, .. } if own == text);
    let row = rows.unwrap().into_iter().find(|row| is_it(&row.body));
    row.unwrap().id.0
}

#[tokio::test]
async fn its_snapshots_restore_also_from_before_a_resume() {
    let (mut server, start) = upgraded().await;
    let third = message(&server, "run: sh ../third");
    let preview = server.preview(&third).await.unwrap();
    assert_eq!(actions(&preview.files), ["Delete third.txt"]);
    assert_eq!(preview.note, None);

    let upgraded = server.project.state();
    let first = message(&server, "run: sh ../first");
    server.apply(&first, Ok(())).await.unwrap();
    assert_eq!(server.project.state(), start);
    server.undo(None).await.unwrap();
    assert_eq!(server.project.state(), upgraded);
}

#[tokio::test]
async fn what_it_could_not_record_and_what_came_later_by_hand_are_left() {
    let (mut server, _) = upgraded().await;
    server
        .project
        .sh(r"mkdir empty; chmod 700 src; touch $(printf 'caf\351') || true");
    server.turn("newer", "touch newer.txt").await;
    server.project.write("hand.txt", "");
    let third = message(&server, "run: sh ../third");
    let preview = server.preview(&third).await.unwrap();
    assert_eq!(
        actions(&preview.files),
        ["Delete newer.txt", "Delete third.txt"]
    );
    assert_eq!(whose(&preview.left), ["hand.txt: Changed between turns"]);
}

#[tokio::test]
async fn its_undo_state_restores_after_pruning_and_leaves_newer_files() {
    let (mut server, _) = upgraded().await;
    server.project.store.limits.store_bytes = 0;
    let mut pruner = crate::rollback::prune::Pruner::default();
    pruner.run(&server.project.store).unwrap();
    let before = server.project.state();
    let call = UndoRollback {
        session_id: FIRST.into(),
        ..UndoRollback::default()
    };
    let done = server.rollback.clone().undo(call.clone()).await.unwrap();
    assert_eq!(whose(&done.left), ["third.txt: Changed since the rollback"]);
    let texts = ["made.txt", "second.txt", "src/a", "third.txt"].map(|it| server.project.read(it));
    assert_eq!(texts, ["two", "two", "none", "three"]);
    server.rollback.clone().undo(call).await.unwrap();
    assert_eq!(server.project.state(), before);
}
