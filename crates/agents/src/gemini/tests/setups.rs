//! The main job under each setting that changes the screen or the keys.

use beckon_web::ws_types::Action;

use super::*;
use crate::gemini::screen::ScreenView;

const SETUPS: [&str; 11] = [
    "true-colour",
    "no-true-colour",
    "no-colour",
    "no-background",
    "vim",
    "alternate-buffer",
    "terminal-buffer",
    "all-hidden",
    "drawer-kept",
    "screen-reader",
    "minimal",
];

#[tokio::test(start_paused = true)]
async fn a_message_raises_a_prompt_and_allow_runs_it() {
    for setup in SETUPS {
        let mut session = Session::start(setup).await;
        assert_eq!(session.mode(), Some("default"), "{setup}");
        session.on("paste:run: touch a.txt ", "typed");
        session.on("Enter", "dialog");
        session.on("1", "done");
        let sent = session.send("run: touch a.txt").await;
        assert_eq!(sent, SendResult::Delivered, "{setup}");
        let request = session.last_asked();
        assert!(request.0.0.starts_with("run_shell_command"), "{setup}");
        assert_eq!(request.1.action, Some(Action::shell("touch a.txt")));
        let delivery = session.answer(&request, &Answer::option("allow")).await;
        assert_eq!(delivery, Delivery::Taken, "{setup}");
        session.until_idle().await;
        assert_eq!(session.asked().len(), 1, "{setup}");
        assert_eq!(session.typed()[1..], ["Enter", "1"], "{setup}");
    }
}

#[test]
fn the_composer_is_found_while_the_window_has_no_focus() {
    for setup in SETUPS {
        let mut screen = Frame::named(setup, "done").screen();
        screen.cursor = ScreenCursor::default();
        let composer = ScreenView::of(&screen).composer().expect(setup);
        assert!(composer.is_idle() && composer.draft.is_empty(), "{setup}");
    }
}

#[test]
fn the_cursor_tells_a_placeholder_that_beckon_has_never_seen() {
    let mut screen = Frame::named("minimal", "idle").screen();
    screen.text = screen.text.replace("Type your message", "Ask away");
    assert_eq!(ScreenView::of(&screen).composer().unwrap().draft, [""; 0]);
}

#[test]
fn every_layout_shows_its_mode() {
    for setup in ["minimal", "screen-reader"] {
        for (frame, mode) in [("accept-edits", "auto_edit"), ("plan", "plan")] {
            let view = ScreenView::of(&Frame::named(setup, frame).screen());
            assert_eq!(view.composer().unwrap().mode, Some(mode), "{setup}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_folder_named_working_is_no_turn() {
    let mut session = Session::start("true-colour").await;
    let mut frame = Frame::named("true-colour", "typed");
    frame.title = "◇  Ready (Working)".into();
    session.play_frame(frame).await;
    assert_eq!(session.activity(), Some(Activity::Idle));
}

#[tokio::test(start_paused = true)]
async fn enter_waits_for_the_echo() {
    let mut session = Session::start("true-colour").await;
    let sent = session.send("run: touch a.txt").await;
    assert!(matches!(sent, SendResult::Failed(_)), "{sent:?}");
    assert_eq!(session.typed(), ["paste:run: touch a.txt "]);
}

#[tokio::test(start_paused = true)]
async fn the_users_own_key_submits() {
    let mut session = Session::start("true-colour").await;
    let bindings = "\u{feff}[ // Enter adds a line.\r\n\
        {\"command\": \"input.newline\", \"key\": \"enter\"},\r\n\
        {\"command\": \"-input.newline\", \"key\": \"alt+enter\"},\r\n\
        {\"command\": \"input.submit\", \"key\": \"cmd+enter\"},\r\n\
        {\"command\": \"input.submit\", \"key\": \"Option+Enter\"},\r\n]";
    let file = session.replay.home().join(".gemini/keybindings.json");
    session.replay.append(&file, bindings);
    session.adapter = GeminiAdapter::new(session.replay.link(Recovery::default()));
    session.on("paste:run: touch a.txt ", "typed");
    session.on("M-Enter", "dialog");
    let sent = session.send("run: touch a.txt").await;
    assert_eq!(sent, SendResult::Delivered);
}

#[tokio::test(start_paused = true)]
async fn a_draft_of_several_lines_is_left_alone_and_named() {
    let mut session = Session::start("commands").await;
    let mut frame = Frame::named("commands", "draft");
    // On its first line, where the blank line below could pass for the composer's end.
    frame.cursor.1 -= 2;
    session.play_frame(frame).await;
    let SendResult::NotNow(trouble) = session.send("hello").await else {
        panic!("the draft was not respected");
    };
    assert!(trouble.cause.contains("draft"));
    assert_eq!(session.typed(), [""; 0]);
}
