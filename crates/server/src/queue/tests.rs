use beckon_web::ws_types::{QueueState::*, Trouble};

use super::*;

/// A queue of messages whose ids are their texts.
fn queue_of(texts: &[&str]) -> Queue {
    let mut queue = Queue::default();
    for &text in texts {
        queue.push(text.into(), text.into(), Vec::new()).unwrap();
    }
    queue
}

/// Sends the next message with this result, and gives its text.
fn send(queue: &mut Queue, result: SendResult) -> Option<String> {
    let NextDelivery::Send(message) = queue.begin_step()? else {
        panic!("the mode comes first");
    };
    assert_eq!(queue.begin_step(), None, "one step at a time");
    queue.finish_send(&message.message_id, result, 0);
    Some(message.text)
}

fn deliver_all(queue: &mut Queue) -> Vec<String> {
    std::iter::from_fn(|| send(queue, SendResult::Delivered)).collect()
}

fn states(queue: &Queue) -> Vec<QueueState> {
    queue.messages().iter().map(|it| it.state).collect()
}

#[test]
fn a_message_that_is_being_edited_waits_and_so_do_those_behind_it() {
    let mut queue = queue_of(&["a", "b", "c"]);
    queue.hold(&"b".into(), "phone", 0).unwrap();
    assert_eq!(deliver_all(&mut queue), ["a"]);
    assert!(queue.messages()[0].editing);
    queue.edit(&"b".into(), "B".into()).unwrap();
    assert_eq!(deliver_all(&mut queue), ["B", "c"]);
    assert_eq!(queue.next_tick(), None);
}

#[test]
fn a_hold_lasts_until_its_last_editor_closes_or_falls_silent() {
    let id = "a".into();
    let mut queue = queue_of(&["a"]);
    queue.hold(&id, "phone", 0).unwrap();
    queue.hold(&id, "laptop", 0).unwrap();
    queue.release(&id, "laptop");
    queue.hold(&id, "phone", 1_000).unwrap();
    queue.tick(EDIT_LEASE_MS);
    assert!(!queue.has_step());
    assert_eq!(queue.next_tick(), Some(EDIT_LEASE_MS + 1_000));

    let mut restarted = Queue::restore(queue.messages().to_vec(), None, 0);
    assert!(!restarted.has_step());
    restarted.release(&id, "phone");
    assert!(restarted.has_step());

    queue.tick(EDIT_LEASE_MS + 1_000);
    assert_eq!(deliver_all(&mut queue), ["a"]);
}

#[test]
fn a_message_on_its_way_cannot_be_held_edited_or_withdrawn() {
    let id = "a".into();
    let mut queue = queue_of(&["a"]);
    queue.begin_step();
    assert!(queue.hold(&id, "", 0).is_err());
    assert!(queue.edit(&id, "b".into()).is_err());
    assert!(queue.withdraw(&id).is_err());
    let restarted = Queue::restore(queue.messages().to_vec(), None, 0);
    assert_eq!(states(&restarted), [Unsure]);
    assert!(!restarted.has_step());
}

#[test]
fn a_message_that_is_turned_away_is_tried_again_first() {
    let mut queue = queue_of(&["a", "b"]);
    send(&mut queue, SendResult::NotNow(Trouble::default()));
    assert!(!queue.has_step());
    queue.tick(queue.next_tick().unwrap());
    assert_eq!(deliver_all(&mut queue), ["a", "b"]);
}

#[test]
fn a_failed_mode_change_fails_only_what_was_never_sent() {
    let mut queue = queue_of(&["a", "b"]);
    send(&mut queue, SendResult::Unsure("no echo".into()));
    queue.request_mode("ask".into(), Some("default"));
    assert_eq!(
        queue.begin_step(),
        Some(NextDelivery::ChangeMode("ask".into()))
    );
    queue.finish_mode_change(false);
    assert_eq!(states(&queue), [Unsure, Failed]);
    assert!(!queue.has_step());
    queue.confirm(" a\n");
    assert_eq!(states(&queue), [Failed]);
}

#[test]
fn a_pending_mode_can_be_cancelled_until_the_change_begins() {
    let mut queue = Queue::default();
    queue.request_mode("plan".into(), Some("default"));
    queue.cancel_mode().unwrap();
    assert!(!queue.has_step());
    queue.request_mode("plan".into(), Some("default"));
    queue.request_mode("default".into(), Some("default"));
    assert!(!queue.has_step());

    queue.request_mode("plan".into(), Some("default"));
    queue.begin_step();
    assert!(queue.cancel_mode().is_err());
    queue.request_mode("default".into(), Some("default"));
    queue.finish_mode_change(true);
    assert_eq!(
        queue.begin_step(),
        Some(NextDelivery::ChangeMode("default".into()))
    );
}

#[test]
fn follow_ups_keep_their_order_and_go_first() {
    let mut queue = queue_of(&["a"]);
    queue.push_follow_up("1", "first reason".into());
    queue.push_follow_up("2", "second reason".into());
    assert_eq!(
        deliver_all(&mut queue),
        ["first reason", "second reason", "a"]
    );
}

#[test]
fn an_edit_keeps_to_the_limit_of_the_queue() {
    let mut queue = queue_of(&["a", "b", "c", "d", "e"]);
    let largest = "x".repeat(MAX_TEXT_BYTES);
    for id in ["a", "b", "c"] {
        queue.edit(&id.into(), largest.clone()).unwrap();
    }
    let error = queue.edit(&"d".into(), largest).unwrap_err();
    assert!(error.to_string().contains("the queue is full"));
    assert_eq!(queue.messages()[3].text, "d");
}

#[test]
fn a_resume_queues_only_what_the_end_left_unsent() {
    let mut queue = queue_of(&["failed", "sending", "queued"]);
    send(&mut queue, SendResult::Failed("blocked".into()));
    queue.begin_step();
    queue.end();
    assert_eq!(states(&queue), [Failed, Unsure, Failed]);
    queue.resume(None);
    assert_eq!(deliver_all(&mut queue), ["queued"]);
}

#[test]
fn only_a_message_marked_now_goes_into_a_turn_and_only_at_an_opening_for_it() {
    let mut queue = Queue::default();
    for text in ["later", "/clear", "now"] {
        queue.push(text.into(), text.into(), Vec::new()).unwrap();
    }
    let both = Steering {
        mode: true,
        message: true,
    };
    let for_modes = Steering {
        message: false,
        ..both
    };
    queue.hurry(&"/clear".into()).unwrap();
    assert!(!queue.can_steer(both));
    queue.hurry(&"now".into()).unwrap();
    assert!(!queue.can_steer(for_modes));

    queue.request_mode("plan".into(), None);
    assert_eq!(queue.steering(), both);
    assert_eq!(
        queue.begin_steering(both),
        Some(NextDelivery::ChangeMode("plan".into()))
    );
    queue.finish_mode_change(true);
    assert!(matches!(queue.begin_steering(both), Some(NextDelivery::Send(it)) if it.text == "now"));
    assert!(
        queue.steering().message,
        "the opening is kept while it goes in"
    );
    queue.finish_send(&"now".into(), SendResult::Delivered, 0);
    assert_eq!(queue.steering(), Steering::NONE);
    assert!(matches!(queue.begin_step(), Some(NextDelivery::Send(it)) if it.text == "/clear"));
}
