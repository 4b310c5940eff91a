//! The calls about changes, on a whole server with fake agents and a real folder.

use std::{path::Path, process::Command, time::Duration};

use beckon_agents::{Activity, Entry, Event};
use beckon_web::ws_types::{
    ItemBody, SendMessage, ToolCall, ToolState,
    calls::{ArchiveSession, DeleteSession},
    changes::*,
    content::Token,
    rollback::UndoRollback,
};

use super::diff;
use crate::{caller::Caller, hub::fake::FakeAgent, test_server::TestServer};

const INIT: &str = "git init -q -b main; git add -A; git commit -qm first";

/// Runs a script with a git that reads no settings of this machine's.
pub fn sh(folder: &Path, script: &str) -> String {
    let mut shell = Command::new("sh");
    shell.args(["-ec", script]).current_dir(folder);
    let output = shell.env_clear().envs(git_env()).output().unwrap();
    assert!(output.status.success(), "{script}: {output:?}");
    // A file's time must differ from that of the turn's end.
    std::thread::sleep(Duration::from_millis(25));
    String::from_utf8(output.stdout).unwrap()
}

pub fn git_env() -> beckon_agents::Env {
    let path = std::env::var("PATH").unwrap();
    let variables = [
        ("PATH", path.as_str()),
        ("GIT_CONFIG_NOSYSTEM", "1"),
        ("GIT_AUTHOR_NAME", "Tester"),
        ("GIT_AUTHOR_EMAIL", "tester@example.com"),
        ("GIT_COMMITTER_NAME", "Tester"),
        ("GIT_COMMITTER_EMAIL", "tester@example.com"),
    ];
    variables
        .map(|(name, value)| (name.into(), value.into()))
        .into()
}

impl TestServer {
    fn sh(&self, script: &str) -> String {
        sh(self.project.path(), script)
    }

    async fn begin(&self, agent: &mut FakeAgent, message: &str) {
        self.call(&SendMessage {
            session_id: agent.id.clone(),
            message_id: message.into(),
            text: message.into(),
            ..SendMessage::default()
        })
        .await;
        agent.obey().await;
    }

    fn run(&self, agent: &FakeAgent, script: &str) {
        let call = ToolCall {
            summary: script.into(),
            state: ToolState::Done,
            ..ToolCall::default()
        };
        agent.send(Event::Item(Entry::new(script, ItemBody::Tool(call))));
        self.sh(script);
    }

    async fn end(&self, agent: &FakeAgent) {
        agent.send(Event::Activity(Activity::Idle));
        self.app.rollback.catch_up(&agent.id).await.unwrap();
    }

    async fn turn(&self, agent: &mut FakeAgent, message: &str, script: &str) {
        self.begin(agent, message).await;
        self.run(agent, script);
        self.end(agent).await;
    }

    async fn changes(&self, agent: &FakeAgent, scope: ChangeScope) -> Changes {
        let session_id = agent.id.clone();
        self.call(&ListChanges { session_id, scope }).await
    }

    async fn listed(&self, agent: &FakeAgent, scope: ChangeScope) -> Vec<String> {
        let line = |it: &ChangedFile| format!("{} +{} -{}", it.path, it.added, it.removed);
        self.changes(agent, scope)
            .await
            .files
            .iter()
            .map(line)
            .collect()
    }

    fn bodies(&self, agent: &FakeAgent) -> Vec<ItemBody> {
        let rows = self.app.db.items(&agent.id).before(i64::MAX, 99).unwrap();
        rows.into_iter().rev().map(|row| row.body).collect()
    }
}

#[tokio::test]
async fn each_scope_has_its_own_files_and_a_commit_hides_none() {
    let server = TestServer::new();
    server.sh(&format!(
        "seq 5 > a; seq 3 > hand; echo built > .gitignore; {INIT}; git switch -qc work"
    ));
    let mut agent = server.agent().await;
    server
        .turn(
            &mut agent,
            "one",
            "seq 7 > a; mkdir d; echo x > d/new; touch built",
        )
        .await;
    let seen = server.changes(&agent, ChangeScope::Session).await;
    server
        .call(&MarkChangesSeen {
            session_id: agent.id.clone(),
            snapshot: seen.snapshot.unwrap(),
        })
        .await;
    server.sh("git add -A; git commit -qm work; seq 2 > hand");
    server.turn(&mut agent, "two", "seq 2 8 > a").await;

    let first = ChangeScope::Turn("one".into());
    assert_eq!(
        server.listed(&agent, first).await,
        ["a +2 -0", "d/new +1 -0"]
    );
    assert_eq!(
        server.listed(&agent, ChangeScope::LastTurn).await,
        ["a +1 -1"]
    );
    assert_eq!(
        server.listed(&agent, ChangeScope::Unseen).await,
        ["a +1 -1"]
    );
    assert_eq!(
        server.listed(&agent, ChangeScope::Uncommitted).await,
        ["a +1 -1", "hand +0 -1"]
    );
    assert_eq!(
        server.listed(&agent, ChangeScope::Branch).await,
        ["a +3 -1", "d/new +1 -0", "hand +0 -1"]
    );
    let totals = |files, added, removed| Totals {
        files,
        added,
        removed,
    };
    assert_eq!(
        server.app.hub.session(&agent.id).unwrap().changes,
        totals(2, 4, 1)
    );
    let whole = server.changes(&agent, ChangeScope::Session).await;
    let quotes = whole.files[0]
        .turns
        .iter()
        .map(|it| &whole.turns[*it].quote);
    assert_eq!(Vec::from_iter(quotes), ["two", "one"]);
    assert!(server.bodies(&agent).contains(&ItemBody::Changes {
        turn: "two".into(),
        totals: totals(1, 1, 1)
    }));

    server.begin(&mut agent, "three").await;
    server.run(&agent, "echo y > running");
    assert_eq!(
        server.listed(&agent, ChangeScope::LastTurn).await,
        ["running +1 -0"]
    );
    assert_eq!(server.listed(&agent, ChangeScope::Session).await.len(), 3);
}

#[tokio::test]
async fn renames_binaries_modes_and_links_read_sensibly_outside_git() {
    let server = TestServer::new();
    server.sh(
        "seq 100 120 > same; seq 20 > edited; echo a > tool; echo gone > gone; touch 'we ird*'",
    );
    let mut agent = server.agent().await;
    let script = r"mv same moved; mv edited also; echo more >> also; chmod +x tool; rm gone
        printf '\211PNG\0' > logo.png; ln -s tool link; echo b > 'we ird*'; mkdir empty";
    server.turn(&mut agent, "go", script).await;
    let files = server.changes(&agent, ChangeScope::Session).await.files;
    let describe = |it: &ChangedFile| {
        let facts = beckon_web::state::changes::file_facts(it).join(", ");
        format!("{} +{} -{} {facts}", it.path, it.added, it.removed)
    };
    assert_eq!(
        Vec::from_iter(files.iter().map(describe)),
        [
            "also +1 -0 Renamed from edited",
            "gone +0 -1 Deleted",
            "link +1 -0 New, A link",
            "logo.png +0 -0 New, Binary",
            "moved +0 -0 Renamed from same",
            "tool +0 -0 Now executable",
            "we ird* +1 -0 ",
        ]
    );
    let read = ReadChange {
        to: files[3].to.clone(),
        ..ReadChange::default()
    };
    let image = server.call(&read).await.after.unwrap().image.unwrap();
    assert_eq!(image, "data:image/png;base64,iVBORwA=");
    let branch = ListChanges {
        session_id: agent.id.clone(),
        scope: ChangeScope::Branch,
    };
    let refusal = server.call_as(&Caller::local(), &branch).await.unwrap_err();
    assert!(refusal.to_string().contains("not a git repository"));
}

#[tokio::test]
async fn a_revert_touches_one_file_refuses_newer_work_and_is_undone() {
    let server = TestServer::new();
    server.sh("seq 9 > old; echo b > b");
    let mut agent = server.agent().await;
    server
        .turn(
            &mut agent,
            "go",
            "mv old renamed; echo 10 >> renamed; echo B > b",
        )
        .await;
    let files = server.changes(&agent, ChangeScope::Session).await.files;
    let revert = |file: &ChangedFile, scope| RevertFile {
        session_id: agent.id.clone(),
        scope,
        path: file.path.clone(),
        to: file.to.clone(),
    };
    let rollback = server.call(&revert(&files[1], ChangeScope::Session)).await;
    assert_eq!(server.sh("ls; tail -1 old; cat b"), "b\nold\n9\nB\n");
    assert_eq!(server.app.hub.session(&agent.id).unwrap().changes.files, 1);
    server
        .call(&UndoRollback {
            session_id: agent.id.clone(),
            rollback_id: Some(rollback),
            ..UndoRollback::default()
        })
        .await;
    assert_eq!(server.sh("ls; tail -1 renamed"), "b\nrenamed\n10\n");

    server.sh("echo mine > b");
    for scope in [ChangeScope::Session, ChangeScope::LastTurn] {
        let refusal = server
            .call_as(&Caller::local(), &revert(&files[0], scope))
            .await;
        assert!(
            refusal
                .unwrap_err()
                .to_string()
                .contains("has changed since")
        );
    }
    assert_eq!(server.sh("cat b"), "mine\n");
}

#[tokio::test]
async fn overlapping_turns_keep_their_own_files_and_both_hear_of_a_shared_one() {
    let server = TestServer::new();
    server.sh("touch shared");
    let mut one = server.agent().await;
    let mut other = server.agent().await;
    server.begin(&mut one, "one").await;
    server.begin(&mut other, "other").await;
    server.run(&one, "echo 1 > ones; echo 1 >> shared");
    server.run(&other, "echo 2 > others; echo 2 >> shared");
    server.sh("echo 3 > unnamed");
    server.end(&one).await;
    server.end(&other).await;

    let changes = server.changes(&one, ChangeScope::Session).await;
    let describe = |it: &ChangedFile| {
        let is_uncertain = changes.turns[it.turns[0]].uncertain;
        (it.path.clone(), it.contested, is_uncertain)
    };
    assert_eq!(
        Vec::from_iter(changes.files.iter().map(describe)),
        [
            ("ones".into(), false, false),
            ("shared".into(), true, false),
            ("unnamed".into(), false, true),
        ]
    );
    for agent in [&one, &other] {
        assert!(
            format!("{:?}", server.bodies(agent)).contains("both sessions have changed shared.")
        );
    }
}

#[tokio::test]
async fn only_an_archive_that_is_old_enough_is_deleted_and_the_files_stay() {
    let server = TestServer::new();
    let mut agent = server.agent().await;
    server.turn(&mut agent, "needle", "echo kept > a").await;
    let session_id = agent.id.clone();
    let delete = DeleteSession {
        session_id: session_id.clone(),
    };
    let refusal = server.call_as(&Caller::local(), &delete).await.unwrap_err();
    assert!(refusal.to_string().contains("still running"));
    let archive = ArchiveSession {
        session_id: session_id.clone(),
        archived: true,
    };
    tokio::join!(server.call(&archive), agent.obey());

    server.app.archive.sweep(1).await.unwrap();
    assert_eq!(server.app.db.search("needle", 9).unwrap().len(), 1);
    server.app.archive.sweep(0).await.unwrap();
    assert_eq!(server.app.hub.sessions(), []);
    assert_eq!(server.app.db.search("needle", 9).unwrap(), []);
    assert_eq!(server.app.db.changes_of(&session_id).unwrap(), []);
    assert_eq!(
        server
            .app
            .home
            .join("snapshots/turns")
            .read_dir()
            .unwrap()
            .count(),
        0
    );
    assert_eq!(server.sh("cat a"), "kept\n");
}

#[test]
fn a_diff_has_its_gaps_its_changed_words_and_its_highlighting() {
    let before = format!("{}let total = 1; // 数量\r\n", "same();\n".repeat(10));
    let after = before.replace("total", "count").replace('量', "目");
    let page = diff::page("a.rs", Some(before.as_bytes()), Some(after.as_bytes()), 0);
    assert_eq!((page.lines.len(), page.lines[0].gap, page.more), (5, 7, 0));
    let added = &page.lines[4];
    assert_eq!((added.old, added.new), (None, Some(11)));
    assert_eq!(added.text(), "let count = 1; // 数目");
    let changed = added.pieces.iter().filter(|it| it.changed);
    assert_eq!(Vec::from_iter(changed.map(|it| &it.text)), ["count", "目"]);
    assert_eq!(added.pieces[0].token, Token::Keyword);
}

#[test]
fn a_long_diff_comes_whole_in_pages() {
    let after: String = (0..1000).map(|number| format!("{number}\n")).collect();
    let mut lines = Vec::new();
    for more in [600, 200, 0] {
        let page = diff::page("a", None, Some(after.as_bytes()), lines.len());
        assert_eq!(page.more, more);
        lines.extend(page.lines.iter().map(|it| it.text() + "\n"));
    }
    assert_eq!(lines.concat(), after);
}
