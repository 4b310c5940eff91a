//! Which dialog gets a key, and what is reported when the key has no effect.

use beckon_web::ws_types::{Action, Outcome};

use super::*;
use crate::{Decider, Resolution};

fn resolutions(session: &Session, request: &Request) -> Vec<Resolution> {
    let of_request = |event: &Event| match event {
        Event::Resolved { key, resolution } if *key == request.0 => Some(*resolution),
        _ => None,
    };
    session.events.iter().filter_map(of_request).collect()
}

fn by_beckon(outcome: Outcome) -> Resolution {
    let by = Decider::Beckon;
    Resolution { outcome, by }
}

fn was_reopened(session: &Session) -> bool {
    let is_delivery = |event: &Event| matches!(event, Event::Delivery { .. });
    session.events.iter().any(is_delivery)
}

async fn at(recording: &'static str, frames: &[&str]) -> (Session, Request) {
    let mut session = Session::start(recording).await;
    for frame in frames {
        session.play(frame).await;
    }
    let request = session.last_asked();
    (session, request)
}

#[tokio::test(start_paused = true)]
async fn parallel_edits_to_files_of_one_name_each_get_their_own_key() {
    let (mut session, first) = at("parallel", &["first"]).await;
    session.on("1", "second");
    session.on("4", "done");
    let delivery = session.answer(&first, &Answer::option("allow")).await;
    assert_eq!(delivery, Delivery::Taken);
    let second = session.last_asked();
    for ((_, content), path) in [(&first, "/a/mod.rs"), (&second, "/b/mod.rs")] {
        let Some(Action::Edit { paths }) = &content.action else {
            panic!("{content:?}");
        };
        assert!(paths[0].ends_with(path));
    }
    let denial = Answer {
        text_value: Some("leave b".into()),
        ..Answer::option("deny")
    };
    assert_eq!(session.answer(&second, &denial).await, Delivery::Taken);
    assert_eq!(session.typed(), ["1", "4"]);
    let has_reason = |it: &&Event| matches!(it, Event::FollowUp(text) if text.contains("leave b"));
    assert_eq!(session.events.iter().filter(has_reason).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_does_not_reach_the_next_dialog() {
    let (mut session, first) = at("parallel", &["first"]).await;
    // Answered in the terminal, and not yet observed.
    let second = Frame::named("parallel", "second");
    session.folder.lock().play(second, &session.replay.terminal);
    let delivery = session.answer(&first, &Answer::option("allow")).await;
    let in_terminal = Resolution::in_terminal(Outcome::Unknown);
    assert_eq!(delivery, Delivery::Gone(in_terminal));
    assert_eq!(session.typed(), [""; 0]);
    session.play("done").await;
    let truth = Resolution::in_terminal(Outcome::Allowed);
    assert_eq!(resolutions(&session, &first).last(), Some(&truth));
}

#[tokio::test(start_paused = true)]
async fn a_dialog_that_outlasts_its_calls_record_is_not_asked_again() {
    let (mut session, request) = at("true-colour", &["dialog"]).await;
    let still_drawn = Frame::named("true-colour", "dialog");
    let recorded_first = Frame {
        screen: still_drawn.screen,
        title: still_drawn.title,
        ..Frame::named("true-colour", "done")
    };
    let terminal = &session.replay.terminal;
    session.folder.lock().play(recorded_first, terminal);
    session.observe().await;
    let truth = Resolution::in_terminal(Outcome::Allowed);
    assert_eq!(resolutions(&session, &request), [truth]);
    assert_eq!(session.last_asked(), request);
}

#[tokio::test(start_paused = true)]
async fn a_stalled_agent_leaves_the_answer_in_doubt_until_it_acts() {
    for restarts in [false, true] {
        let (mut session, request) = at("true-colour", &["dialog"]).await;
        let allow = Answer::option("allow");
        session.on("1", "done");
        session.replay.terminal.stall();
        let delivery = session.answer(&request, &allow).await;
        assert!(matches!(delivery, Delivery::InDoubt(_)), "{delivery:?}");
        if restarts {
            session.restart(&request, Some(allow)).await;
        }
        session.pass(60).await;
        let second = session.answer(&request, &Answer::option("deny")).await;
        assert!(matches!(second, Delivery::Failed(_)), "{second:?}");
        assert!(resolutions(&session, &request).is_empty() && !was_reopened(&session));
        session.replay.terminal.resume();
        session.observe().await;
        let truth = by_beckon(Outcome::Allowed);
        assert_eq!(resolutions(&session, &request), [truth]);
        assert_eq!(session.typed(), ["1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn doubt_ends_with_what_the_agent_did_and_not_what_was_sent() {
    let (mut session, first) = at("parallel", &["first"]).await;
    session.restart(&first, Some(Answer::option("deny"))).await;
    session.play("second").await;
    session.play("done").await;
    let truth = Resolution::in_terminal(Outcome::Allowed);
    let reported = resolutions(&session, &first);
    assert_eq!(reported, [Resolution::UNCONFIRMED, truth]);
}

#[tokio::test(start_paused = true)]
async fn only_a_dialog_that_takes_later_keys_proves_an_answer_lost() {
    let allow = Answer::option("allow");
    let (mut session, first) = at("parallel", &["first"]).await;
    session.restart(&first, Some(allow.clone())).await;
    session.pass(60).await;
    assert!(!was_reopened(&session));
    assert_eq!(session.typed(), ["Down"]);

    let (mut session, first) = at("parallel", &["first"]).await;
    let dialog = Frame::named("parallel", "first").screen;
    session.on("Down", "first-moved");
    session.replay.terminal.on("Up", &dialog);
    session.on("1", "second");
    session.restart(&first, Some(allow.clone())).await;
    session.pass(3).await;
    assert!(was_reopened(&session));
    assert_eq!(session.answer(&first, &allow).await, Delivery::Taken);
}

#[tokio::test(start_paused = true)]
async fn a_tall_question_in_a_small_terminal_is_whole_and_answerable() {
    let (mut session, request) = at("parallel", &["first", "done", "tall"]).await;
    assert_eq!(request.1.description.lines().count(), 42);
    session.restart(&request, None).await;
    assert_eq!(session.asked(), std::slice::from_ref(&request));
    session.on("Down", "tall-moved");
    session.on("Enter", "tall-done");
    let delivery = session.answer(&request, &Answer::option("Green")).await;
    assert_eq!(delivery, Delivery::Taken);
    let truth = by_beckon(Outcome::Answered);
    assert_eq!(resolutions(&session, &request), [truth]);
}

#[tokio::test(start_paused = true)]
async fn a_sub_agents_command_is_read_from_the_screen_and_marked_clipped() {
    let (mut session, request) = at("parallel", &["first", "done", "sub-agent"]).await;
    assert!(request.1.clipped);
    let Some(Action::Shell { command, .. }) = &request.1.action else {
        panic!("{request:?}");
    };
    assert!(command.contains('…') && command.contains("long-79.txt"));
    session.restart(&request, None).await;
    assert_eq!(session.asked(), std::slice::from_ref(&request));
    session.on("1", "sub-agent-done");
    let delivery = session.answer(&request, &Answer::option("allow")).await;
    assert_eq!(delivery, Delivery::Taken);
}

#[tokio::test(start_paused = true)]
async fn a_memo_of_the_first_release_keeps_its_request() {
    let (mut session, second) = at("parallel", &["first", "second"]).await;
    let first = &session.asked()[0].0;
    let Frame { chats, .. } = Frame::named("parallel", "first");
    let chats_folder = session.folder.lock().path.join("chats");
    let file = chats_folder.join(chats.keys().next().unwrap());
    session.memo = Some(json!({
        "place": {"conversation": {"id": "id", "file": file}, "offset": 0, "typed_at": 1},
        "open": {"call": second.0.0, "counter": null},
        "decided": {first.0.as_str(): "Beckon"},
        "started_in": "default",
    }));
    session.restart(&second, None).await;
    assert_eq!(session.asked(), [second]);
}
