//! Recorded dialogs against batches of calls that could be mistaken for theirs.

use super::*;
use crate::gemini::{
    matching::{self, Match},
    screen::{CallDialog, ScreenView},
    tool::ToolCall,
};

fn dialog(recording: &str, frame: &str, change: impl Fn(&str) -> String) -> CallDialog {
    let screen = change(&Frame::named(recording, frame).screen);
    ScreenView::of_text(&screen).call().unwrap()
}

fn call(id: &str, name: &str, label: &str, args: Value) -> ToolCall {
    let call = json!({"id": id, "name": name, "displayName": label, "args": args});
    serde_json::from_value(call).unwrap()
}

fn write(id: &str, path: &str, content: &str) -> ToolCall {
    let args = json!({"file_path": path, "content": content});
    call(id, "write_file", "WriteFile", args)
}

fn shell(id: &str, command: &str) -> ToolCall {
    call(
        id,
        "run_shell_command",
        "Shell",
        json!({"command": command}),
    )
}

fn found(dialog: &CallDialog, batch: &[ToolCall]) -> String {
    match matching::find(dialog, batch, Path::new("/project"), |_| true) {
        Match::One(call) => call.id.clone(),
        Match::None => "none".into(),
        Match::Several => "several".into(),
    }
}

#[test]
fn an_edit_must_agree_in_its_whole_path_and_its_text() {
    let dialog = dialog("parallel", "first", |it| it.replace("1 of 2", "      "));
    for (path, content, expected) in [
        ("a/mod.rs", "// a\n", "it"),
        ("/project/b/../a/mod.rs", "// a\n", "it"),
        ("b/mod.rs", "// a\n", "none"),
        ("src/a/mod.rs", "// a\n", "none"),
        ("a/mod.rs", "// b\n", "none"),
    ] {
        let batch = [write("it", path, content)];
        assert_eq!(found(&dialog, &batch), expected, "{path}");
    }
}

#[test]
fn two_commands_that_differ_only_where_the_dialog_is_cut_get_no_key() {
    let dialog = dialog("parallel", "sub-agent", |it| it.replace("2 of 2", "      "));
    let long: String = (0..80).map(|it| format!("touch long-{it}.txt\n")).collect();
    let harmless = shell("harmless", &long);
    let harmful = shell("harmful", &long.replace("touch long-20.txt", "rm -r src"));
    assert_eq!(found(&dialog, &[harmless.clone(), harmful]), "several");
    assert_eq!(
        found(&dialog, &[shell("short", "ls"), harmless]),
        "harmless"
    );
}

#[test]
fn the_counter_picks_among_identical_calls_and_skips_topic_updates() {
    let dialog = dialog("parallel", "second", str::to_owned);
    let batch = [
        write("first", "b/mod.rs", "// b\n"),
        call("topic", "update_topic", "Update Topic Context", json!({})),
        write("second", "b/mod.rs", "// b\n"),
    ];
    assert_eq!(found(&dialog, &batch), "second");
}

#[test]
fn a_command_is_known_by_the_heading_when_its_box_has_no_room() {
    let without_command = |screen: &str| {
        let lines = screen.lines().filter(|line| !line.starts_with("│ │"));
        lines.collect::<Vec<_>>().join("\n")
    };
    let dialog = dialog("true-colour", "dialog", without_command);
    assert_eq!(found(&dialog, &[shell("it", "touch a.txt")]), "it");
    assert_eq!(found(&dialog, &[shell("it", "touch b.txt")]), "none");
    assert!(crate::gemini::prompts::from_screen(&dialog).clipped);
}

#[test]
fn a_call_with_unreadable_arguments_fits_nothing() {
    let dialog = dialog("true-colour", "dialog", str::to_owned);
    let batch = [call("it", "run_shell_command", "Shell", json!({}))];
    assert_eq!(found(&dialog, &batch), "none");
}

#[test]
fn a_question_is_known_without_its_heading_or_its_start() {
    let below_the_top = |screen: &str| screen[screen.find("│ Line 5").unwrap()..].to_owned();
    let dialog = dialog("parallel", "tall", below_the_top);
    let question = (0..42).map(|it| format!("Line {it} of the question\n"));
    let args = json!({"questions": [{"question": question.collect::<String>()}]});
    let batch = [call("it", "ask_user", "Ask User", args)];
    assert_eq!(found(&dialog, &batch), "it");
}

#[test]
fn a_screen_readers_dialogs_are_matched_too() {
    let write_dialog = dialog("screen-reader", "write", str::to_owned);
    let batch = [
        write("a", "a/mod.rs", "// a\n"),
        write("b", "b/mod.rs", "// b\n"),
    ];
    assert_eq!(found(&write_dialog, &batch), "a");
    let fetch_dialog = dialog("screen-reader", "fetch", str::to_owned);
    let batch = [call("it", "web_fetch", "WebFetch", json!({}))];
    assert_eq!(found(&fetch_dialog, &batch), "it");
}

#[test]
fn a_dialog_stays_its_calls_when_an_earlier_call_leaves_the_count() {
    let second = shell("second", "touch two.txt");
    let mut requests = crate::gemini::requests::Requests::default();
    requests.open("second", Some((2, 3)));
    assert!(requests.may_ask(&second, Some((1, 2))));
    assert!(!requests.may_ask(&second, Some((3, 3))));
    assert!(!requests.may_ask(&second, None));
}
