//! Whose change each file is, and what counts as a turn's start.

use super::*;

/// Begins the turn of a message that was typed in the terminal at `at`.
fn begin_late(project: &Project, message: &str, at: Millis) {
    let turns = project.store.turns(&OURS.into());
    let place = project.place(OURS);
    turns.begin(place, message.into(), message, at).unwrap();
}

/// A turn whose end is a moment that nothing else shares.
fn timed_turn(project: &Project, session: &str, message: &str, script: &str) {
    project.begin(session, message);
    project.sh(script);
    project.end(session, TurnEnd::At(later_moment()));
    later_moment();
}

#[test]
fn what_changed_between_turns_is_named_and_left_unless_chosen() {
    let project = Project::new();
    project.turn("first", "echo agent | tee own shared");
    project.sh("mkdir notes; echo hand | tee notes/mine shared");
    project.turn("second", "echo more >> shared; touch notes/own");
    project.write("after", "hand");
    let preview = project.preview("first");
    assert_eq!(actions(&preview.files), ["Delete notes/own", "Delete own"]);
    let left = ["after", "notes/mine", "shared"].map(|it| format!("{it}: Changed between turns"));
    assert_eq!(whose(&preview.left), left);

    project.go_back_with("first", &["after"]);
    let there = ["own", "after", "notes/mine", "shared"].map(|path| project.has(path));
    assert_eq!(there, [false, false, true, true]);
}

#[test]
fn a_choice_is_checked_against_the_plan() {
    let project = Project::new();
    project.turn("first", "touch a b");
    let mut choice = FileChoice {
        plan_id: project.preview("first").plan_id,
        include: Vec::new(),
        exclude: vec!["a".into()],
    };
    let shown = project.plan("first").choose(&choice).unwrap().shown;
    assert_eq!(actions(&shown.files), ["Delete b"]);

    let refusal = |choice: &FileChoice| project.plan("first").choose(choice).err().unwrap();
    choice.include.push("../other".into());
    assert!(
        refusal(&choice)
            .to_string()
            .contains("\"../other\" is not among")
    );
    project.write("c", "");
    assert!(
        refusal(&choice)
            .to_string()
            .contains("changed since the preview")
    );
}

#[test]
fn an_earlier_rollback_does_not_pass_for_a_hand_edit() {
    let project = Project::new();
    for number in ["1", "2", "3"] {
        project.turn(number, &format!("echo {number} > a"));
    }
    project.go_back("3");
    project.turn("4", "true");
    project.go_back("2");
    assert_eq!(project.read("a"), "1");
}

#[test]
fn another_sessions_files_and_worktree_are_named_and_left() {
    let mut project = Project::repository();
    project.neighbours = vec![
        ("beside", project.root.clone()),
        ("below", project.root.join("trees/fix")),
    ];
    timed_turn(
        &project,
        OURS,
        "first",
        "touch own; git worktree add -q trees/fix; touch trees/fix/a",
    );
    timed_turn(&project, "beside", "theirs", "touch theirs");
    timed_turn(&project, "below", "theirs", "touch trees/fix/b");
    let preview = project.preview("first");
    assert_eq!(actions(&preview.files), ["Delete own"]);
    assert_eq!(
        whose(&preview.left),
        [
            "theirs: From another session, beside",
            "trees/fix/a: From another session, below",
            "trees/fix/b: From another session, below",
        ]
    );
    project.go_back("first");
    assert!(project.has("theirs") && project.has("trees/fix/a"));
}

#[test]
fn what_changed_while_turns_overlapped_is_uncertain() {
    let mut project = Project::new();
    project.neighbours = vec![("other", project.root.clone())];
    project.begin(OURS, "first");
    project.write("before", "");
    timed_turn(&project, "other", "theirs", "touch during");
    project.write("after", "");
    project.end(OURS, end_of_turn());
    let preview = project.preview("first");
    assert_eq!(actions(&preview.files), ["Delete after", "Delete before"]);
    let left = whose(&preview.left);
    assert_eq!(left, ["during: Uncertain: a turn overlapped with other"]);
}

#[test]
fn an_edit_just_after_a_turn_is_not_the_turns_even_if_its_snapshot_has_it() {
    let project = Project::new();
    project.write("removed", "");
    project.begin(OURS, "first");
    project.sh("touch own; rm removed");
    let ended = later_moment();
    project.write("hand", "");
    project.end(OURS, TurnEnd::At(ended));
    let preview = project.preview("first");
    assert_eq!(
        actions(&preview.files),
        ["Delete own", "Bring back removed"]
    );
    assert_eq!(whose(&preview.left), ["hand: Changed between turns"]);
}

#[test]
fn what_follows_an_end_that_was_not_seen_is_uncertain() {
    let project = Project::new();
    project.begin(OURS, "first");
    project.write("own", "");
    let last_word = later_moment();
    project.write("either", "");
    project.end(OURS, TurnEnd::NotBefore(last_word));
    let preview = project.preview("first");
    assert_eq!(actions(&preview.files), ["Delete own"]);
    assert_eq!(
        whose(&preview.left),
        ["either: Uncertain whose change it is"]
    );
}

#[test]
fn a_late_snapshot_is_the_start_if_no_file_has_changed_since_the_message() {
    let project = Project::new();
    timed_turn(&project, OURS, "first", "echo agent > a");
    project.write("a", "hand");
    begin_late(&project, "typed", later_moment());
    project.write("a", "agent again");
    project.end(OURS, end_of_turn());
    assert_eq!(project.note("typed"), "");
    project.go_back("typed");
    assert_eq!(project.read("a"), "hand");
}

#[test]
fn a_snapshot_taken_after_the_turn_changed_files_does_not_pass_for_its_start() {
    let project = Project::new();
    timed_turn(&project, OURS, "first", "echo old | tee edited removed");
    project.write("hand", "");
    let typed = later_moment();
    project.sh("echo new | tee edited made; rm removed");
    begin_late(&project, "typed", typed);
    project.write("seen", "");
    project.end(OURS, end_of_turn());

    let preview = project.preview("typed");
    assert!(
        preview
            .note
            .unwrap()
            .contains("before Beckon saw this turn begin")
    );
    assert_eq!(actions(&preview.files), ["Delete seen"]);
    let left = ["Delete made", "Restore edited", "Bring back removed"];
    assert_eq!(actions(&preview.left), left);
    project.go_back_with("typed", &["made", "edited", "removed"]);
    let texts = ["edited", "removed", "made", "hand"].map(|path| project.read(path));
    assert_eq!(texts, ["old", "old", "none", ""]);
}

#[test]
fn with_no_earlier_snapshot_what_a_turn_had_already_changed_is_named() {
    let project = Project::new();
    project.sh("echo old | tee early late");
    let typed = later_moment();
    project.write("early", "new");
    begin_late(&project, "typed", typed);
    project.write("late", "new");
    project.end(OURS, end_of_turn());
    let preview = project.preview("typed");
    assert_eq!(actions(&preview.files), ["Restore late"]);
    assert!(
        preview
            .note
            .unwrap()
            .ends_with("so left as they are: early.")
    );
}

#[test]
fn a_snapshot_for_a_message_that_never_showed_is_not_anothers_start() {
    let project = Project::new();
    let turns = project.store.turns(&OURS.into());
    turns.prepare(project.place(OURS), "/help").unwrap();
    project.write("hand", "");
    begin_late(&project, "typed", later_moment());
    project.end(OURS, end_of_turn());
    let preview = project.preview("typed");
    assert!(preview.files.is_empty() && preview.left.is_empty());
}

#[test]
fn a_message_that_is_reported_again_keeps_its_snapshot() {
    let project = Project::new();
    let at = now();
    project.turn("first", "touch a");
    project.turn("second", "touch b");
    begin_late(&project, "first", at);
    begin_late(&project, "second", now());
    assert_eq!(
        actions(&project.preview("first").files),
        ["Delete a", "Delete b"]
    );
    assert_eq!(actions(&project.preview("second").files), ["Delete b"]);
}
