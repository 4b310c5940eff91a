//! Commits, pushes and worktrees, with the real git.

use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{
    UsersGit,
    commit::{commit, push},
    worktrees,
};
use crate::changes::tests::{git_env, sh};

fn repository() -> (TempDir, UsersGit) {
    let outer = tempfile::tempdir().unwrap();
    let script = "mkdir -p app/sub; cd app; git init -q -b main; echo built > .gitignore
        for name in a b staged sub/c; do echo old > $name; done; git add -A; git commit -qm first";
    sh(outer.path(), script);
    let git = UsersGit {
        folder: outer.path().canonicalize().unwrap().join("app"),
        env: git_env(),
    };
    (outer, git)
}

fn paths(names: &[&str]) -> Vec<String> {
    names.iter().copied().map(String::from).collect()
}

#[tokio::test]
async fn a_commit_takes_the_chosen_files_and_leaves_the_rest_of_the_index() {
    let (_outer, git) = repository();
    let sh = |script| sh(&git.folder, script);
    sh("echo new > a; rm b; echo 1 > staged; git add staged; echo 2 > staged; touch 'n*' note");
    sh(
        "printf '#!/bin/sh\necho not today >&2; exit 1' > .git/hooks/pre-commit; chmod +x .git/hooks/*",
    );
    let before = sh("git status --porcelain");
    let chosen = paths(&["a", "b", "n*"]);

    let refusal = commit(&git, &chosen, "--amend $(x)").await.unwrap_err();
    assert!(refusal.to_string().contains("not today"), "{refusal}");
    assert_eq!(sh("git status --porcelain"), before);

    sh("rm .git/hooks/pre-commit");
    commit(&git, &chosen, "--amend $(x)").await.unwrap();
    assert_eq!(
        sh("git show --name-status --format='%an %s'"),
        "Tester --amend $(x)\n\nM\ta\nD\tb\nA\tn*\n"
    );
    assert_eq!(
        sh("git status --porcelain; git show :staged"),
        "MM staged\n?? note\n1\n"
    );
    for outside in ["../x", "/etc/passwd", "", "."] {
        assert!(commit(&git, &paths(&[outside]), "m").await.is_err());
    }
}

#[tokio::test]
async fn a_first_push_sets_the_upstream_and_a_question_for_a_password_fails() {
    let (_outer, git) = repository();
    assert!(
        push(&git)
            .await
            .unwrap_err()
            .to_string()
            .contains("no remote")
    );
    sh(
        &git.folder,
        "git init -q --bare ../far; git remote add far ../far",
    );
    push(&git).await.unwrap();
    assert_eq!(
        sh(
            &git.folder,
            "git rev-parse --abbrev-ref @{u}; git -C ../far log --format=%s main"
        ),
        "far/main\nfirst\n"
    );

    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    tokio::spawn(async move {
        let (mut stream, _) = listener.accept().await.unwrap();
        assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
        let reply = "HTTP/1.1 401 No\r\nWWW-Authenticate: Basic\r\nContent-Length: 0\r\n\r\n";
        stream.write_all(reply.as_bytes()).await.unwrap();
    });
    sh(
        &git.folder,
        &format!("git remote set-url far http://{address}/x; git config core.askPass 'sleep'"),
    );
    let refusal = push(&git).await.unwrap_err().to_string();
    assert!(
        refusal.contains("could not read Username") && refusal.contains("credential helper"),
        "{refusal}"
    );
}

#[tokio::test]
async fn a_worktree_goes_only_with_what_its_preview_named_and_unmerged_commits_stay() {
    let (_outer, git) = repository();
    for bad in ["-f", "a..b", "a b", "main"] {
        assert!(worktrees::create(&git, bad).await.is_err(), "{bad}");
    }
    let in_sub = git.at(git.folder.join("sub"));
    let apart = git.at(worktrees::create(&in_sub, "fix/login").await.unwrap());
    assert!(apart.folder.ends_with("app.worktrees/fix-login/sub"));
    sh(
        &apart.folder,
        "echo 1 > c; git commit -qam unmerged; touch built",
    );
    let earlier = worktrees::preview_removal(&apart).await.unwrap();
    sh(&apart.folder, "touch draft");
    assert!(worktrees::remove(&apart, &earlier.plan_id).await.is_err());

    let removal = worktrees::preview_removal(&apart).await.unwrap();
    assert_eq!(
        (removal.uncommitted, removal.ignored),
        (paths(&["sub/draft"]), paths(&["sub/built"]))
    );
    assert!(removal.unmerged.len() == 1 && removal.unmerged[0].ends_with(" unmerged"));
    worktrees::remove(&apart, &removal.plan_id).await.unwrap();
    assert!(!apart.folder.exists());

    let unused = git.at(worktrees::create(&git, "unused").await.unwrap());
    worktrees::discard(&unused).await.unwrap();
    assert_eq!(
        sh(&git.folder, "git branch --format='%(refname:short)'"),
        "fix/login\nmain\n"
    );
    assert!(worktrees::preview_removal(&git).await.is_err());
}
