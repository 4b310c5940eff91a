use serde_json::{Value, json};

use super::*;
use crate::ws_types::{Answer, ItemBody, MAX_TEXT_BYTES, PromptResponse, SendMessage};

fn hear(view: &mut View, frame: Value) -> Update {
    view.receive_text(&frame.to_string(), 1_000)
}

fn hello(view: &mut View, open: &[&str]) -> Update {
    hear(
        view,
        json!({"type": "HELLO", "protocol": 1, "now": 5_000, "openPrompts": open}),
    )
}

fn ask(view: &mut View, id: &str, asked_at: Millis) {
    let _ = hear(
        view,
        json!({"type": "INTERACTIVE_PROMPT", "requestId": id, "sessionId": "s", "promptType": "permission",
            "title": "Run a command", "toolInput": {"command": "make"}, "askedAt": asked_at}),
    );
}

fn asked() -> View {
    let mut view = View::default();
    let _ = hello(&mut view, &["a"]);
    ask(&mut view, "a", 1);
    view
}

fn allow(response_id: &str) -> PromptResponse {
    PromptResponse {
        request_id: "a".into(),
        response_id: response_id.into(),
        answer: Answer::option("allow"),
        ..PromptResponse::default()
    }
}

fn verdict(view: &mut View, result: &str, message: &str) -> Update {
    hear(
        view,
        json!({"type": "PROMPT_RESULT", "requestId": "a", "responseId": "r", "result": result, "message": message}),
    )
}

fn inbox(view: &View) -> Vec<&str> {
    view.inbox()
        .map(|prompt| prompt.request_id.as_str())
        .collect()
}

fn notices(view: &View) -> Vec<&str> {
    view.notices()
        .iter()
        .map(|notice| notice.text.as_str())
        .collect()
}

fn message(text: &str) -> SendMessage {
    SendMessage {
        session_id: "s".into(),
        message_id: "m".into(),
        text: text.into(),
        ..SendMessage::default()
    }
}

fn row(id: &str, seq: i64) -> Value {
    json!({"id": id, "seq": seq, "at": 0, "body": {"kind": "assistant", "text": id}})
}

fn following(rows: &[Value]) -> View {
    let mut view = asked();
    let _ = view.subscribe(&"s".into());
    let page = json!({"type": "TRANSCRIPT", "sessionId": "s", "revision": 7, "reset": true, "hasOlder": true, "items": rows});
    let _ = hear(&mut view, page);
    view
}

fn rows(view: &View) -> Vec<&str> {
    view.transcript(&"s".into())
        .unwrap()
        .rows()
        .iter()
        .map(|row| row.id.as_str())
        .collect()
}

#[test]
fn the_inbox_is_oldest_first_and_holds_each_prompt_once() {
    let mut view = asked();
    for (id, at) in [("c", 9), ("b", 4), ("c", 9)] {
        ask(&mut view, id, at);
    }
    assert_eq!(inbox(&view), ["a", "b", "c"]);
}

#[test]
fn hello_drops_the_prompts_it_does_not_list_and_sets_the_clock() {
    let mut view = asked();
    ask(&mut view, "b", 2);
    let _ = hello(&mut view, &["b"]);
    assert_eq!(inbox(&view), ["b"]);
    assert_eq!(view.server_time(2_000), 6_000);
}

#[test]
fn an_answer_clears_the_prompt_and_a_second_tap_sends_nothing() {
    let mut view = asked();
    assert_eq!(
        view.respond(allow("r")).send,
        [ClientMessage::PromptResponse(allow("r"))]
    );
    assert!(inbox(&view).is_empty());
    assert_eq!(view.respond(allow("again")), Update::default());
}

#[test]
fn a_delivered_answer_never_brings_its_prompt_back() {
    let mut view = asked();
    let _ = view.respond(allow("r"));
    let _ = verdict(&mut view, "delivered", "");
    assert!(inbox(&view).is_empty() && view.outbox().is_empty() && view.notices().is_empty());
    assert_eq!(verdict(&mut view, "delivered", ""), Update::default());
}

#[test]
fn an_answer_that_failed_reopens_the_prompt_and_says_why() {
    let mut view = asked();
    let _ = view.respond(allow("r"));
    let _ = verdict(&mut view, "failed", "The dialog did not close.");
    assert_eq!(inbox(&view), ["a"]);
    assert_eq!(
        notices(&view),
        ["Your answer to “make” did not reach the agent. The dialog did not close."]
    );
}

#[test]
fn an_offline_answer_survives_a_reload_and_keeps_its_id() {
    let mut view = asked();
    let _ = view.disconnected();
    assert!(view.respond(allow("r")).send.is_empty());

    let stored = serde_json::to_string(view.outbox()).unwrap();
    let mut view = View::with_outbox(serde_json::from_str(&stored).unwrap());
    assert_eq!(
        hello(&mut view, &[]).send,
        [ClientMessage::PromptResponse(allow("r"))]
    );
    let _ = verdict(&mut view, "too-late", "Denied in the terminal");
    assert_eq!(
        notices(&view),
        ["Your answer to “make” came too late. Denied in the terminal"]
    );
}

#[test]
fn an_answer_elsewhere_closes_the_prompt() {
    let mut view = asked();
    let update = hear(
        &mut view,
        json!({"type": "PROMPT_DISMISSED", "requestId": "a", "sessionId": "s"}),
    );
    assert!(inbox(&view).is_empty());
    assert!(matches!(
        update.changes[..],
        [Change::Prompts, Change::ClosedElsewhere(_)]
    ));
}

#[test]
fn what_a_newer_server_says_loses_no_prompt() {
    let mut view = asked();
    let _ = hear(&mut view, json!({"type": "WEATHER"}));
    let _ = hear(
        &mut view,
        json!({"type": "INTERACTIVE_PROMPT", "requestId": "b", "sessionId": "s", "promptType": "riddle", "askedAt": 2,
            "title": "?", "options": [{"value": "x", "label": "X", "effect": "magic"}], "colour": "red"}),
    );
    assert_eq!(inbox(&view), ["a", "b"]);
    assert_eq!(view.notices().len(), 1);
}

#[test]
fn a_message_is_sent_again_until_it_is_acknowledged() {
    let mut view = asked();
    let frames = [ClientMessage::SendMessage(message("hi"))];
    assert_eq!(view.send_message(message("hi")).send, frames);
    let _ = view.discard_message(&"m".into());
    assert_eq!(hello(&mut view, &[]).send, frames);
    let _ = hear(
        &mut view,
        json!({"type": "MESSAGE_RESULT", "messageId": "m"}),
    );
    assert!(hello(&mut view, &[]).send.is_empty());
}

#[test]
fn a_refused_message_is_kept_and_not_sent() {
    let mut view = asked();
    assert!(
        view.send_message(message(&"x".repeat(MAX_TEXT_BYTES + 1)))
            .send
            .is_empty()
    );
    assert!(view.pending_messages().next().unwrap().refused.is_some());
    let _ = view.discard_message(&"m".into());
    assert!(view.outbox().is_empty());
}

#[test]
fn a_subscription_resumes_from_its_revision() {
    let mut view = following(&[row("x", 1)]);
    let _ = view.disconnected();
    assert_eq!(
        hello(&mut view, &[]).send,
        [ClientMessage::Subscribe {
            session_id: "s".into(),
            revision: Some(7)
        }]
    );
}

#[test]
fn a_change_far_above_leaves_no_hole_and_a_page_fills_in() {
    let mut view = following(&[row("y", 20), row("z", 21)]);
    let _ = hear(
        &mut view,
        json!({"type": "TRANSCRIPT", "sessionId": "s", "revision": 8, "items": [row("far", 2)]}),
    );
    assert_eq!(rows(&view), ["y", "z"]);

    assert_eq!(
        view.load_older(&"s".into()).send,
        [ClientMessage::LoadOlder {
            session_id: "s".into(),
            before: 20
        }]
    );
    assert!(view.load_older(&"s".into()).send.is_empty());
    let page = json!({"type": "TRANSCRIPT", "sessionId": "s", "revision": 8, "hasOlder": false, "items": [row("x", 19)]});
    let _ = hear(&mut view, page);
    assert_eq!(rows(&view), ["x", "y", "z"]);
}

#[test]
fn a_streamed_token_changes_only_its_own_row() {
    let mut view = following(&[row("x", 1), row("y", 2)]);
    let delta = json!({"type": "ITEM_DELTA", "sessionId": "s", "itemId": "y", "text": "es", "keepBlocks": 0});
    assert_eq!(
        hear(&mut view, delta).changes,
        [Change::Row("s".into(), "y".into())]
    );
    let row = view
        .transcript(&"s".into())
        .unwrap()
        .row(&"y".into())
        .unwrap();
    assert_eq!(
        row.body,
        ItemBody::Assistant {
            text: "yes".into(),
            streaming: false
        }
    );
}

#[test]
fn the_last_watcher_ends_a_subscription() {
    let mut view = following(&[]);
    assert!(view.subscribe(&"s".into()).send.is_empty());
    assert!(view.unsubscribe(&"s".into()).send.is_empty());
    assert_eq!(
        view.unsubscribe(&"s".into()).send,
        [ClientMessage::Unsubscribe {
            session_id: "s".into()
        }]
    );
}

#[test]
fn hidden_characters_are_spelt_out() {
    assert_eq!(
        text::reveal("rm\u{202E} é\u{1b}[2K\n\t"),
        "rm‹U+202E› é‹U+001B›[2K\n\t"
    );
}

#[test]
fn the_countdown_rounds_up_and_ends() {
    assert_eq!(text::countdown(120_000, 1).as_deref(), Some("2:00"));
    assert_eq!(text::countdown(120_000, 119_999).as_deref(), Some("0:01"));
    assert_eq!(text::countdown(120_000, 120_000), None);
}

#[test]
fn only_a_path_below_the_folder_is_shortened() {
    let paths = ["/app/src/a.rs", "/apple/a.rs", "/app/../a.rs"];
    assert_eq!(
        paths.map(|path| text::relative(path, "/app")),
        ["src/a.rs", "/apple/a.rs", "../a.rs"]
    );
    assert_eq!(text::relative("/a.rs", ""), "/a.rs");
}
