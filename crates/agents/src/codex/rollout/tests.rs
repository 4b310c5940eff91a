//! Past conversations, in both formats.

use std::fs;

use serde_json::{Value, json};

use super::*;
use crate::{Cursor, codex::recorded};

fn store(home: &Path, text: &str) -> PathBuf {
    let file = home.join("sessions/2026/01/02/rollout-2026-01-02T03-04-05-id.jsonl");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, text).unwrap();
    file
}

fn lines(records: &[(&str, Value)]) -> String {
    let line = |(kind, payload): &(&str, Value)| json!({"type": kind, "payload": payload});
    records
        .iter()
        .map(|it| format!("{}\r\n", line(it)))
        .collect()
}

fn chat(file: &Path) -> Vec<String> {
    let words = |row: Entry| match row.body {
        ItemBody::User { text, .. } => format!("> {text}"),
        ItemBody::Tool(call) => format!("$ {} = {:.5}", call.summary, call.output),
        ItemBody::Assistant { text, .. } => format!("{text:.7}"),
        ItemBody::Notice { text, .. } => text,
        other => format!("{other:?}"),
    };
    let page = page(file, &Cursor(Value::Null)).unwrap();
    page.entries.into_iter().map(words).collect()
}

#[test]
fn a_recorded_rollout_is_listed_and_read() {
    let home = tempfile::tempdir().unwrap();
    let file = store(home.path(), &recorded::file("rollout.jsonl"));
    assert_eq!(conversations(home.path())[0].title, "say: 30");
    let expected = [
        "> say: 30",
        "# Title",
        "> run: touch same.txt",
        "$ touch same.txt = ",
        "Tool re",
        "> fail: x",
    ];
    assert_eq!(chat(&file), expected);
}

#[test]
fn a_first_message_with_a_large_image_is_listed() {
    let home = tempfile::tempdir().unwrap();
    let recording = recorded::file("rollout.jsonl");
    let (head, rest) = recording.split_once('\n').unwrap();
    let image = json!({"type": "input_image", "image_url": "A".repeat(3 << 20)});
    let sent = lines(&[(
        "response_item",
        json!({"type": "message", "content": [image]}),
    )]);
    store(home.path(), &format!("{head}\n{sent}{rest}"));
    assert_eq!(conversations(home.path())[0].title, "say: 30");
}

#[test]
fn the_older_format_has_its_messages_and_calls_but_not_what_was_taken_back() {
    let home = tempfile::tempdir().unwrap();
    let event =
        |kind: &str, message: &str| ("event_msg", json!({"type": kind, "message": message}));
    let call = json!({"type": "function_call", "call_id": "c", "name": "shell",
        "arguments": r#"{"command": ["/bin/bash", "-lc", "ls"]}"#});
    let output = json!({"type": "function_call_output", "call_id": "c", "output": "a.txt"});
    let records = [
        ("session_meta", json!({"id": "id", "cwd": "/work"})),
        event("user_message", "first"),
        ("response_item", call),
        ("response_item", output),
        event("agent_message", "done"),
        event("user_message", "dropped"),
        event("agent_message", "dropped"),
        (
            "event_msg",
            json!({"type": "thread_rolled_back", "num_turns": 1}),
        ),
        event("user_message", "second"),
    ];
    let file = store(home.path(), &lines(&records));
    assert_eq!(conversations(home.path())[0].title, "first");
    assert_eq!(chat(&file), ["> first", "$ ls = a.txt", "done", "> second"]);
}

#[test]
fn an_item_that_cannot_be_read_is_shown_as_such() {
    let home = tempfile::tempdir().unwrap();
    let recording = recorded::file("rollout.jsonl").replace("\"command\":", "\"argv\":");
    let rows = chat(&store(home.path(), &recording));
    assert_eq!(
        rows[3],
        "Codex recorded “CommandExecution”, which Beckon cannot show."
    );
}

#[test]
fn a_conversation_is_live_while_its_lock_is_held() {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join(LOCKS)).unwrap();
    let lock = File::create(home.path().join(LOCKS).join("a-1.lock")).unwrap();
    assert!(!is_locked(home.path(), "a-1"));
    lock.lock().unwrap();
    assert!(is_locked(home.path(), "a-1"));
    assert!(!is_locked(home.path(), "b-2"));
}
