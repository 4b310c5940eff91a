//! Undoing, and rollbacks that fail or are killed.

use super::*;

/// A turn that edits, makes and removes files, and the states before and after it.
fn changed_project() -> (Project, [BTreeMap<PathBuf, String>; 2]) {
    let project = Project::new();
    project.sh("mkdir -m 750 gone; echo old | tee a gone/b swapped; ln -s a link");
    let before = project.state();
    project.turn(
        "change",
        "rm -r gone link swapped; mkdir made swapped; echo new | tee a made/c swapped/d link",
    );
    let after = project.state();
    (project, [before, after])
}

#[test]
fn each_of_two_rollbacks_has_its_own_undo() {
    let project = Project::new();
    project.turn("first", "echo 1 > a");
    project.turn("second", "echo 2 > a");
    project.write("hand", "written by hand");
    let first = project.go_back_with("second", &["hand"]);
    let second = project.go_back("first");
    assert!(project.state().is_empty());

    let undo = project.undo(&first);
    assert_eq!(
        ["a", "hand"].map(|it| project.read(it)),
        ["2", "written by hand"]
    );
    project.undo(&undo);
    assert!(project.state().is_empty());
    project.undo(&second);
    assert_eq!(["a", "hand"].map(|it| project.read(it)), ["1", "none"]);

    let list = project.store.records(&OURS.into()).list();
    assert_eq!(
        Vec::from_iter(list.iter().map(|it| it.label.as_str())),
        [
            "Undid going back to before “first”",
            "Redid going back to before “second”",
            "Undid going back to before “second”",
            "Went back to before “first”",
            "Went back to before “second”",
        ]
    );
}

#[test]
fn an_old_undo_leaves_newer_work_unless_it_is_chosen_and_then_saves_it() {
    let project = Project::new();
    project.sh("echo old | tee a b removed");
    project.turn("change", "echo new | tee a b; rm removed");
    let rollback = project.go_back("change");
    project.turn("later", "echo newest | tee b removed newer");

    let preview = project.undo_plan(&rollback, false).preview();
    assert_eq!(actions(&preview.files), ["Restore a"]);
    let left = ["removed", "b"].map(|it| format!("{it}: Changed since the rollback"));
    assert_eq!(whose(&preview.left), left);
    let undo = project.undo_with(&rollback, &["b"]);
    let texts = ["a", "b", "removed", "newer"].map(|it| project.read(it));
    assert_eq!(texts, ["new", "new", "newest", "newest"]);
    project.undo(&undo);
    assert_eq!(project.read("b"), "newest");
}

#[test]
fn a_rollback_killed_at_any_write_can_be_undone_or_finished() {
    for (writes, finish) in (0..16).flat_map(|writes| [(writes, false), (writes, true)]) {
        let (project, [before, after]) = changed_project();
        let plan = project.plan("change");
        let id = project.apply_until_killed(going_back_to("change"), &plan, &[], writes);
        let is_unfinished = || {
            project
                .store
                .records(&OURS.into())
                .list()
                .pop()
                .unwrap()
                .unfinished
        };
        assert_eq!(is_unfinished(), project.state() != before, "{writes}");
        if !finish {
            project.undo(&id);
            assert_eq!(project.state(), after, "{writes}");
        } else if is_unfinished() {
            project.apply(
                RecordKind::Finish(id.clone()),
                &project.undo_plan(&id, true),
                &[],
            );
            assert_eq!(project.state(), before, "{writes}");
            assert!(!is_unfinished());
        }
    }
}

#[test]
fn an_undo_that_fails_or_is_killed_loses_no_work_since_the_rollback() {
    for (writes, is_killed) in (1..10).flat_map(|writes| [(writes, false), (writes, true)]) {
        let (project, _) = changed_project();
        let rollback = project.go_back("change");
        project.sh("echo since | tee a gone/b other");
        let since = project.state();
        let kind = RecordKind::Undo(rollback.clone());
        let plan = project.undo_plan(&rollback, false);
        let chosen = ["a", "gone/b"];
        let undo = if is_killed {
            project.apply_until_killed(kind, &plan, &chosen, writes)
        } else {
            let (undo, failures) =
                project.try_apply(kind, &plan, &chosen, &mut failing_write(writes));
            assert!(failures[0].contains("no storage space"), "{failures:?}");
            undo
        };
        let records = project.store.records(&OURS.into());
        assert_eq!(records.usual_undo(), Some((undo.clone(), true)));
        project.undo(&undo);
        assert_eq!(project.state(), since, "{writes}");
    }
}

#[test]
fn a_file_that_changes_after_it_was_saved_is_not_overwritten() {
    let project = Project::new();
    project.write("a", "old");
    project.turn("change", "echo new | tee a b");
    let plan = project.plan("change");
    let mut edit = || {
        project.sh("echo just now | tee a b");
        Ok(())
    };
    let (_, failures) = project.try_apply(going_back_to("change"), &plan, &[], &mut edit);
    assert_eq!(
        failures,
        ["b (it has just changed)", "a (it has just changed)"]
    );
    assert_eq!(["a", "b"].map(|it| project.read(it)), ["just now"; 2]);
}

#[test]
fn nothing_is_written_through_a_link_that_stays() {
    let project = Project::new();
    project.write("folder/a", "old");
    project.turn("remove", "rm folder/a");
    project.sh("rmdir folder; mkdir ../outside; ln -s ../outside folder");
    let plan = project.plan("remove");
    let (_, failures) = project.try_apply(going_back_to("remove"), &plan, &[], &mut || Ok(()));
    assert_eq!(failures, ["folder/a (it is behind a link)"]);
    assert!(!project.has("../outside/a"));
}

#[test]
fn a_damaged_copy_is_never_restored_and_is_saved_again_before_its_file_goes() {
    let project = Project::new();
    project.write("a", "old");
    project.turn("change", "printf new > a; printf own > b");
    for text in ["old", "own"] {
        let digest = crate::rollback::store::Digest::of(text.as_bytes());
        fs::write(project.store.objects.path(digest), "bad").unwrap();
    }
    let plan = project.plan("change");
    let (id, failures) = project.try_apply(going_back_to("change"), &plan, &[], &mut || Ok(()));
    assert_eq!(failures, ["a (Beckon's saved copy is damaged)"]);
    assert_eq!(["a", "b"].map(|it| project.read(it)), ["new", "none"]);
    project.undo(&id);
    assert_eq!(project.read("b"), "own");
}
