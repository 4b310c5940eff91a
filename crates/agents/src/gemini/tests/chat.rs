//! What a session leaves in the chat, and what it says while it waits.

use beckon_web::ws_types::NoticeKind;

use super::*;
use crate::gemini::{chat_file::TurnState, record, rows::rows};

fn users_rows(session: &Session) -> Vec<&str> {
    let texts = session.rows().into_iter().filter_map(|row| match row {
        ItemBody::User { text, .. } => Some(text.as_str()),
        _ => None,
    });
    texts.collect()
}

fn output_of(session: &Session, command: &str) -> Option<String> {
    session.rows().into_iter().rev().find_map(|row| match row {
        ItemBody::Tool(call) if call.summary == command => Some(call.output.clone()),
        _ => None,
    })
}

fn has_notice(session: &Session, kind: NoticeKind, part: &str) -> bool {
    session.rows().into_iter().any(
        |row| matches!(row, ItemBody::Notice { notice, text } if *notice == kind && text.contains(part)),
    )
}

#[tokio::test(start_paused = true)]
async fn a_blocked_message_fails_with_the_hooks_reason() {
    let mut session = Session::start("commands").await;
    session.on("paste:forbidden ", "blocked-typed");
    session.on("Enter", "blocked");
    let sent = session.send("forbidden").await;
    assert_eq!(sent, SendResult::Failed("A hook blocked it: No way".into()));
    assert!(has_notice(&session, NoticeKind::Info, "No way"));
    let is_conversation = |event: &Event| matches!(event, Event::Conversation(_));
    assert!(!session.events.iter().any(is_conversation));
}

#[tokio::test(start_paused = true)]
async fn all_that_is_typed_in_the_terminal_leaves_its_row() {
    let mut session = Session::start("commands").await;
    for frame in &Frame::all_of("commands")[1..] {
        assert_eq!(session.play(&frame.name).await, Reading::Known);
    }
    assert!(has_notice(&session, NoticeKind::Error, "forbidden"));
    let listing = output_of(&session, "/mcp list").unwrap();
    assert!(
        listing.starts_with("No MCP servers configured."),
        "{listing}"
    );
    assert_eq!(output_of(&session, "echo hi there").unwrap(), "hi there");
    assert!(has_notice(&session, NoticeKind::Cleared, ""));
    assert_eq!(users_rows(&session), ["fail500", "say: 4"]);
    let is_streamed = |event: &Event| matches!(event, Event::Append { .. });
    assert!(session.events.iter().any(is_streamed));
    assert_eq!(session.activity(), Some(Activity::Idle));
}

#[tokio::test(start_paused = true)]
async fn another_sessions_command_leaves_no_row() {
    let mut session = Session::start("commands").await;
    let mut frame = Frame::named("commands", "mcp");
    frame.screen = Frame::named("commands", "blocked").screen;
    session.play_frame(frame).await;
    assert!(session.rows().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_retry_is_a_trouble_until_it_ends() {
    let mut session = Session::start("commands").await;
    session.play("retry").await;
    let trouble = session.adapter.trouble().unwrap();
    assert!(trouble.cause.contains("retrying"));
    // The first Esc only leaves vim's INSERT mode.
    let working = Frame::named("commands", "retry").screen;
    session.replay.terminal.on("Escape", &working);
    session.on("Escape", "stopped");
    session.adapter.interrupt().await.unwrap();
    session.observe().await;
    assert_eq!(session.typed(), ["Escape", "Escape"]);
    assert_eq!(session.adapter.trouble(), None);
}

#[tokio::test(start_paused = true)]
async fn a_message_is_not_typed_into_shell_mode() {
    let mut session = Session::start("commands").await;
    session.play("shell").await;
    session.on("Escape", "shell-left");
    session.send("rm it").await;
    assert_eq!(session.typed(), ["Escape", "paste:rm it "]);
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_record_is_shown_and_loses_no_other() {
    let mut session = Session::start("true-colour").await;
    session.play("dialog").await;
    let mut frame = Frame::named("true-colour", "done");
    let broken = json!({"id": "odd", "type": "gemini", "toolCalls": 3});
    let records = frame.chats.values_mut().next().unwrap();
    records.insert(0, serde_json::from_value(broken).unwrap());
    session.play_frame(frame).await;
    assert!(has_notice(&session, NoticeKind::Error, "could not read"));
    let last = session.rows().pop();
    assert!(matches!(last, Some(ItemBody::Assistant { .. })), "{last:?}");
}

fn message(mut record: Value) -> record::Message {
    let fields = record.as_object_mut().unwrap();
    fields.insert("id".into(), "id".into());
    serde_json::from_value(record).unwrap()
}

#[test]
fn the_lines_that_pass_images_are_not_the_users() {
    let text = format!("{0}/a.png\n{0}/b.png\nlook", record::IMAGE_PREFIX);
    let rows = rows(&message(json!({"type": "user", "content": text})));
    let expected = ItemBody::User {
        text: "look".into(),
        images: 2,
    };
    assert_eq!(rows[0].body, expected);
}

#[test]
fn a_reply_is_due_after_a_message_or_a_call_until_the_turn_ends() {
    let user = |text| json!({"type": "user", "content": [{"text": text}]});
    let call = |status| json!({"id": "call", "name": "glob", "status": status});
    let calls = |calls: &[Value]| json!({"type": "gemini", "toolCalls": calls});
    let cancelled = json!({"type": "info", "content": "Request cancelled."});
    for (record, turn) in [
        (user("hello"), Some(TurnState::ReplyDue)),
        (user("<session_context>"), None),
        (
            calls(&[call("cancelled"), call("success")]),
            Some(TurnState::ReplyDue),
        ),
        (calls(&[call("cancelled")]), Some(TurnState::Unknown)),
        (calls(&[]), Some(TurnState::Replied)),
        (cancelled, Some(TurnState::Unknown)),
    ] {
        assert_eq!(TurnState::after(&message(record.clone())), turn, "{record}");
    }
}
