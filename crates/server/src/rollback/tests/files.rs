//! Which files go back, and how much is stored.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt};

use super::*;
use crate::rollback::prune::Pruner;

fn stored_bytes(folder: &Path) -> u64 {
    let size = |path: &PathBuf| match path.is_dir() {
        true => stored_bytes(path),
        false => path.metadata().unwrap().len(),
    };
    files_in(folder).iter().map(size).sum()
}

#[test]
fn every_kind_of_change_goes_back_and_comes_forward_again() {
    for project in [Project::new(), Project::repository()] {
        project.sh(
            r"printf 'one\r\ntwo\r\n' > crlf; echo run > tool; chmod 4750 tool
            mkdir -m 700 private; echo key > private/key; chmod 600 private/key
            mkdir -m 750 empty; mkdir locked was-folder open; echo in > locked/in; chmod 555 locked
            echo a > was-folder/a; echo b > was-file; ln -s crlf link; mkdir gone; echo c > gone/c",
        );
        let before = project.state();
        project.turn(
            "change",
            "echo changed > crlf; chmod 644 tool; chmod 755 locked; chmod 700 open
            rm -r private empty locked was-folder was-file link gone; mkdir -p was-file new/deep bare
            echo x > was-folder; echo y > was-file/y; ln -s tool link; echo z > new/deep/z
            mkdir ../outside; ln -s ../outside gone",
        );
        let after = project.state();
        let rollback = project.go_back("change");
        assert_eq!(project.state(), before);
        assert_eq!(project.mode("private"), 0o700);
        assert!(!project.has("../outside/c"));
        let undo = project.undo(&rollback);
        assert_eq!(project.state(), after);
        project.undo(&undo);
        assert_eq!(project.state(), before);
    }
}

#[test]
fn a_folder_is_listed_only_when_no_file_stands_for_it() {
    let project = Project::new();
    project.turn("make", "mkdir -p a/b empty; touch a/b/c");
    let files = project.preview("make").files;
    assert_eq!(actions(&files), ["Delete a/b/c", "Delete empty/"]);
}

#[test]
fn a_gitignore_above_the_repository_hides_nothing() {
    for project in [Project::repository(), Project::new()] {
        project.sh("echo '*' > ../.gitignore; echo old > a");
        project.turn("change", "echo new > a; touch b");
        project.go_back("change");
        assert_eq!(project.read("a"), "old");
        assert!(!project.has("b"));
    }
}

#[test]
fn a_folder_that_a_repository_above_it_ignores_goes_back() {
    let project = Project::new();
    project.sh("git init -q ..; echo '*' > ../.gitignore; echo old > a; echo '*.log' > .gitignore");
    project.turn("change", "echo new > a; touch b.log");
    assert_eq!(actions(&project.preview("change").files), ["Restore a"]);
}

#[test]
fn a_folder_within_a_repository_follows_the_rules_above_it() {
    let project = Project::new();
    project.sh("git init -q ..; echo '*.log' > ../.gitignore");
    project.turn("change", "touch a b.log");
    assert_eq!(actions(&project.preview("change").files), ["Delete a"]);
}

#[test]
fn files_count_as_git_counts_them() {
    let project = Project::repository();
    project.sh(r"printf '\357\273\277*.log\r\nout/\r\n' > .gitignore; echo hidden > .ignore
        echo excluded >> .git/info/exclude; mkdir out logs
        for file in kept.log out/kept out/other hidden excluded logs/a.log; do echo old > $file; done
        git add -f kept.log out/kept");
    project.turn(
        "change",
        "for file in kept.log out/kept out/other hidden excluded logs/new; do echo newer > $file; done",
    );
    let note = project.note("change");
    assert_eq!(
        note,
        "Ignored by git, so left as they are: excluded, out/other."
    );
    project.go_back("change");
    let tracked = ["kept.log", "out/kept", "hidden"];
    assert_eq!(tracked.map(|path| project.read(path)), ["old"; 3]);
    let ignored = ["out/other", "excluded"];
    assert_eq!(ignored.map(|path| project.read(path)), ["newer"; 2]);
    assert!(!project.has("logs/new"));
}

#[test]
fn a_file_that_the_turn_began_to_ignore_goes_back_and_is_saved_first() {
    for project in [Project::repository(), Project::new()] {
        project.sh("mkdir docs; echo old > a; echo old > docs/b");
        project.turn(
            "hide",
            r"printf 'a\ndocs/\nout/\n' > .gitignore; echo new > a; echo new > docs/b
            mkdir out; touch out/c",
        );
        project.turn("more", "true");
        assert!(project.note("hide").contains("left as they are: out."));
        let rollback = project.go_back("hide");
        assert_eq!(["a", "docs/b"].map(|path| project.read(path)), ["old"; 2]);
        project.undo(&rollback);
        assert_eq!(["a", "docs/b"].map(|path| project.read(path)), ["new"; 2]);
    }
}

#[test]
fn a_file_that_was_ignored_at_the_start_is_never_deleted() {
    let project = Project::repository();
    project.sh("echo .env > .gitignore; echo key > .env");
    project.turn("show", ": > .gitignore");
    project.go_back("show");
    assert_eq!(project.read(".env"), "key");
}

#[test]
#[cfg(target_os = "linux")]
fn names_that_are_not_utf8_go_back() {
    let project = Project::repository();
    let name = OsStr::from_bytes(b"caf\xe9/men\xfa\nline");
    project.write(name, "old");
    project.turn("remove", "rm -r caf*");
    let files = project.preview("remove").files;
    assert_eq!(actions(&files), ["Bring back caf\\xe9/men\\xfa\nline"]);
    project.go_back("remove");
    assert_eq!(project.read(name), "old");
}

#[test]
fn the_new_name_of_an_ignored_file_is_left() {
    for moving in [
        "mv .env env.bak",
        "cp .env env.bak; rm .env",
        "mv .env env.bak; echo more >> env.bak",
        "mv secrets/key env.bak",
        "mv ../download env.bak",
    ] {
        let project = Project::repository();
        project.sh(r"printf '.env\nsecrets/\n' > .gitignore; mkdir secrets
            echo key | tee .env secrets/key ../download");
        later_moment();
        project.turn("move", &format!("{moving}; echo unrelated > made"));
        let left = whose(&project.preview("move").left);
        assert_eq!(
            left,
            ["env.bak: May be the only copy of a file that was not saved"]
        );
        project.go_back("move");
        assert!(project.read("env.bak").starts_with("key"), "{moving}");
        assert!(!project.has("made"));
    }
}

#[test]
fn a_renamed_file_goes_back_under_its_old_name() {
    let project = Project::repository();
    project.sh("echo a > a; echo b > b");
    let before = project.state();
    later_moment();
    project.turn("rename", "mv a c; mv b d; echo more >> d");
    project.go_back("rename");
    assert_eq!(project.state(), before);
}

#[test]
fn a_nested_repository_has_its_own_rules_and_keeps_its_git_folder() {
    let project = Project::repository();
    project.sh("echo '*.txt' > .gitignore; git init -q inner; cd inner
        echo '*.o' > .gitignore; echo old > a.txt");
    project.turn(
        "change",
        "cd inner; echo new > a.txt; touch b.o; git add a.txt",
    );
    project.go_back("change");
    assert_eq!(project.read("inner/a.txt"), "old");
    assert!(project.has("inner/b.o"));
    assert_eq!(project.sh("git -C inner show :a.txt"), "new\n");
}

#[test]
fn the_repository_is_not_written_and_none_of_its_programs_runs() {
    let project = Project::repository();
    project.sh("echo old > a; echo '* filter=spy text eol=crlf' > .gitattributes; git add .
        printf '#!/bin/sh\\ntouch ../ran\\n' > ../spy; chmod +x ../spy
        for key in filter.spy.clean filter.spy.smudge core.fsmonitor; do git config $key $PWD/../spy; done
        cp ../spy .git/hooks/post-index-change");
    let before = project.state();
    project.turn("change", "echo new > a");
    project.go_back("change");
    assert_eq!(project.state(), before);
    assert!(!project.has("../ran"));
}

#[test]
fn the_agents_own_folders_and_the_data_folder_are_never_touched() {
    let mut project = Project::new();
    project.sh("mkdir data .claude; echo old > .claude/settings.json");
    project.store = Store::new(&project.root.join("data"));
    project.turn(
        "change",
        "mkdir -p .codex sub/.gemini; echo new | tee .claude/settings.json .claude.json .codex/a \
         sub/.gemini/b data/beckon.db made",
    );
    let preview = project.preview("change");
    assert_eq!(actions(&preview.files), ["Delete made"]);
    assert_eq!(preview.note, None);
    project.go_back("change");
    for path in [
        ".claude/settings.json",
        ".claude.json",
        ".codex/a",
        "sub/.gemini/b",
        "data/beckon.db",
    ] {
        assert_eq!(project.read(path), "new");
    }
}

#[test]
fn a_changed_branch_is_warned_of() {
    let project = Project::repository();
    project.turn("first", "touch a");
    assert_eq!(project.note("first"), "");
    project.sh("git checkout -q -b other");
    assert!(
        project
            .note("first")
            .contains("The branch has changed from main to other")
    );
}

#[test]
fn a_turn_that_makes_more_than_twenty_thousand_files_goes_back() {
    let project = Project::new();
    project.write("a", "old");
    project.begin(OURS, "many");
    project.write("a", "new");
    for number in 0..20_001 {
        project.write(format!("out/{}/{number}", number % 50), "");
    }
    project.end(OURS, end_of_turn());
    project.go_back("many");
    assert_eq!(project.read("a"), "old");
    assert!(!project.has("out"));
}

#[test]
fn past_the_limits_the_largest_folder_is_named_and_the_rest_goes_back() {
    let mut project = Project::new();
    project.store.limits.files = 20;
    project.store.limits.file_bytes = 100;
    project.write("src/deep/a", "old");
    project.turn(
        "many",
        "echo new > src/deep/a; mkdir out; (cd out; touch $(seq 30)); seq 100 > big",
    );
    assert_eq!(
        project.note("many"),
        "Past the limits of a snapshot, so left as they are: out.\nToo large to go back: big."
    );
    project.go_back("many");
    assert_eq!(project.read("src/deep/a"), "old");
    assert!(project.has("out/30") && project.has("big"));
}

#[test]
fn an_unreadable_folder_is_named_and_the_rest_goes_back() {
    let project = Project::new();
    project.write("a", "old");
    // Modes do not stop the superuser, but nobody can open a path this long.
    project.sh("name=$(printf %0200d 0); mkdir deep
        for level in $(seq 25); do mkdir outer; mv deep outer/$name; mv outer deep; done");
    project.turn("change", "echo new > a");
    assert!(
        project
            .note("change")
            .starts_with("Could not be read, so left as they are: deep/")
    );
    project.go_back("change");
    assert_eq!(project.read("a"), "old");
}

#[test]
fn a_deleted_project_is_made_again() {
    for is_by_the_turn in [true, false] {
        let project = Project::repository();
        project.sh("chmod 750 .; mkdir src; echo old > src/a");
        project.turn("remove", if is_by_the_turn { "rm -r $PWD" } else { "true" });
        let _ = fs::remove_dir_all(&project.root);
        let note = project.note("remove");
        assert!(note.contains("is gone, and is made again"), "{note}");
        assert!(note.contains("these are gone: .git."), "{note}");
        project.go_back("remove");
        assert_eq!(project.read("src/a"), "old");
        assert_eq!(project.mode(""), 0o750);
    }
}

#[test]
fn a_project_that_has_become_a_link_is_left() {
    let project = Project::new();
    project.turn("make", "touch a");
    project.sh("cd ..; mv project moved; ln -s moved project");
    let preview = project.preview("make");
    assert!(preview.files.is_empty());
    assert!(preview.note.unwrap().contains("now leads to"));
}

#[test]
fn a_snapshot_with_nothing_changed_stores_under_ten_kilobytes() {
    let project = Project::new();
    for number in 0..2000 {
        project.write(format!("{}/{number}", number % 3), &number.to_string());
    }
    project.turn("first", "true");
    let before = stored_bytes(&project.store.folder);
    project.turn("second", "touch 1/1");
    let added = stored_bytes(&project.store.folder) - before;
    assert!(added < 1000, "{added}");
}

#[test]
fn an_edit_that_keeps_the_size_and_the_time_is_seen() {
    let project = Project::new();
    project.sh("echo old > a; cp -p a ../times");
    for _ in 0..3 {
        later_moment();
    }
    project.turn("change", "echo new > a; touch -r ../times a");
    assert_eq!(actions(&project.preview("change").files), ["Restore a"]);
}

#[test]
fn pruning_keeps_the_limit_the_newest_turn_and_all_that_a_rollback_replaced() {
    let mut project = Project::new();
    project.store.limits.store_bytes = 50_000;
    project.turn("write", "echo only copy > precious");
    let rollback = project.go_back("write");
    let mut pruner = Pruner::default();
    for turn in 0..20 {
        let script = format!("yes {turn} | head -c 10000 > a");
        project.turn(&turn.to_string(), &script);
        pruner.run(&project.store).unwrap();
        assert!(stored_bytes(&project.store.folder.join("files")) <= 50_000);
    }
    assert!(project.note("0").contains("no snapshot from then"));
    project.go_back("19");
    assert!(project.read("a").starts_with("18\n"));
    project.undo(&rollback);
    assert_eq!(project.read("precious"), "only copy");
}
