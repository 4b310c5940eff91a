//! Replays of a session with no app-server: which dialog gets which key.

use std::path::PathBuf;

use beckon_web::ws_types::{Action, ItemBody};
use serde_json::json;

use super::*;
use crate::{
    Delivery, Recovery,
    codex::recorded,
    replay::{Replay, ScriptedTerminal},
};

/// How many lines the rollout has when its first turn is over, and when the second waits for approval.
const FIRST_TURN: usize = 5;
const ASKING: usize = 8;

struct Session {
    replay: Replay,
    adapter: PaneAdapter,
    rollout: PathBuf,
}

fn draw(terminal: &ScriptedTerminal, name: &str) {
    terminal.change(|screen| *screen = recorded::screen(name));
    // Its suggestion is dim.
    let text = recorded::screen(name).text;
    terminal.set_styled(&text.replace("Ask Codex to do anything", "\x1b[2mAsk\x1b[0m"));
}

fn records(range: std::ops::Range<usize>) -> String {
    let recording = recorded::file("rollout.jsonl");
    let lines: Vec<_> = recording.split_inclusive('\n').collect();
    lines[range].concat()
}

impl Session {
    /// A session that has written this many lines, and shows this screen.
    async fn at(lines: usize, screen: &str) -> Self {
        let replay = Replay::new("codex");
        let rollout = replay.home().join("rollout-1.jsonl");
        replay.append(&rollout, &records(0..lines));
        // As the first release wrote it.
        let memo = json!({"conversation": {"id": "1", "file": rollout}, "offset": 0, "call": "", "plan": ""});
        let recovery = Recovery {
            memo: Some(memo),
            ..Recovery::default()
        };
        let mut adapter = PaneAdapter::new(replay.link(recovery));
        draw(&replay.terminal, screen);
        replay.observe(&mut adapter).await;
        Self {
            replay,
            adapter,
            rollout,
        }
    }

    async fn allow_first(&mut self) -> Delivery {
        let asked = &self.replay.asked()[0];
        let answer = Answer::option("allow");
        self.replay.answer(&mut self.adapter, asked, &answer).await
    }

    async fn send(&mut self, text: &str) -> Result<SendResult> {
        let message = Message {
            id: "m".into(),
            text: text.into(),
            ..Message::default()
        };
        self.adapter.send(&message).await
    }

    fn on(&self, input: &str, screen: &'static str) {
        let terminal = &self.replay.terminal;
        terminal.on_input(input, move |terminal| draw(terminal, screen));
    }
}

#[tokio::test(start_paused = true)]
async fn an_approval_whose_key_was_rebound_is_answered_by_its_number() {
    let mut session = Session::at(ASKING, "inline-approval").await;
    let action = session.replay.asked()[0].1.action.clone();
    assert_eq!(action, Some(Action::shell("touch same.txt")));
    session.on("1", "inline-idle");
    assert_eq!(session.allow_first().await, Delivery::Taken);
    assert_eq!(session.replay.terminal.typed(), ["1"]);
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_does_not_reach_the_same_command_asked_again() {
    let mut session = Session::at(ASKING, "inline-approval").await;
    let again = records(ASKING - 1..ASKING).replace("\"call_id\":\"", "\"call_id\":\"next-");
    session.replay.append(&session.rollout, &again);
    assert!(matches!(session.allow_first().await, Delivery::Gone(_)));
    assert!(session.replay.terminal.typed().is_empty());
    session.replay.observe(&mut session.adapter).await;
    let [(first, _), (second, _)] = &session.replay.asked()[..] else {
        panic!("the second call is not asked")
    };
    assert_ne!(first, second);
}

#[tokio::test(start_paused = true)]
async fn a_late_answer_does_not_reach_another_command() {
    let mut session = Session::at(ASKING, "inline-approval").await;
    let other = |screen: &mut Screen| screen.text = screen.text.replace("touch same", "rm same");
    session.replay.terminal.change(other);
    assert!(matches!(session.allow_first().await, Delivery::Gone(_)));
    assert!(session.replay.terminal.typed().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_key_that_a_frozen_codex_has_not_read_is_in_doubt() {
    let mut session = Session::at(ASKING, "inline-approval").await;
    session.replay.terminal.stall();
    assert!(matches!(session.allow_first().await, Delivery::InDoubt(_)));
}

#[tokio::test(start_paused = true)]
async fn time_alone_does_not_start_a_session() {
    let replay = Replay::new("codex");
    let mut adapter = PaneAdapter::new(replay.link(Recovery::default()));
    draw(&replay.terminal, "band-idle");
    let before_trust = |it: &mut Screen| it.text = it.text.replace("← for agents · ", "");
    replay.terminal.change(before_trust);
    replay.observe(&mut adapter).await;
    tokio::time::sleep(Duration::from_secs(60)).await;
    replay.observe(&mut adapter).await;
    assert!(adapter.report.is(Activity::Starting));
}

#[tokio::test(start_paused = true)]
async fn enter_follows_the_echo_and_a_turn_is_the_proof() {
    let mut session = Session::at(FIRST_TURN, "band-after-turn").await;
    assert!(session.send("no echo").await.is_err());
    assert_eq!(session.replay.terminal.typed(), ["paste:no echo "]);

    session.on("paste:no turn ", "band-draft");
    session.on("Enter", "band-after-turn");
    let sent = session.send("no turn").await.unwrap();
    assert!(matches!(sent, SendResult::Unsure(_)), "{sent:?}");

    session.on("paste:\u{2060}!ls ", "band-draft");
    let rollout = session.rollout.clone();
    session.replay.terminal.on_input("Enter", move |_| {
        std::fs::write(rollout, records(0..FIRST_TURN + 1)).unwrap();
    });
    assert_eq!(session.send("!ls").await.unwrap(), SendResult::Delivered);
}

#[tokio::test(start_paused = true)]
async fn a_draft_is_not_typed_over() {
    let mut session = Session::at(FIRST_TURN, "band-draft").await;
    let SendResult::NotNow(trouble) = session.send("hello").await.unwrap() else {
        panic!("it was sent")
    };
    assert!(trouble.cause.contains("draft"));
    assert!(session.replay.terminal.typed().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_command_typed_in_the_terminal_leaves_what_it_printed() {
    let mut session = Session::at(FIRST_TURN, "band-after-turn").await;
    session.replay.take_events();
    for screen in ["band-completions", "band-command-output"] {
        draw(&session.replay.terminal, screen);
        session.replay.observe(&mut session.adapter).await;
    }
    let [Event::Item(row)] = &session.replay.take_events()[..] else {
        panic!("there is not one row")
    };
    let expected = ItemBody::Notice {
        notice: NoticeKind::Info,
        text: "/pwd\n• Current working directory: /srv/demo/work".into(),
    };
    assert_eq!(row.body, expected);
}

/// Sends `/pwd`, which stays in the composer while this line appears above it.
async fn send_a_command_that_stays_below(line: &'static str) -> (SendResult, Vec<String>) {
    let mut session = Session::at(FIRST_TURN, "band-after-turn").await;
    let terminal = &session.replay.terminal;
    terminal.on_input("paste:/pwd ", |terminal| {
        terminal.change(|it| it.text = it.text.replace("Ask Codex to do anything", "/pwd"));
    });
    terminal.on_input("Enter", move |terminal| {
        let above_composer = format!("{line}\n› /pwd");
        terminal.change(|it| it.text = it.text.replace("\n› /pwd", &above_composer));
    });
    let sent = session.send("/pwd").await.unwrap();
    (sent, session.replay.terminal.typed())
}

#[tokio::test(start_paused = true)]
async fn a_refused_command_is_cleared_from_the_composer() {
    for refusal in [
        "• Unrecognized command '/pwd'. Type \"/\" for a list of supported commands.",
        "■ '/pwd' is disabled while a task is in progress.",
        "■ '/pwd' is unavailable while code review is running.",
    ] {
        let (sent, typed) = send_a_command_that_stays_below(refusal).await;
        assert_eq!(sent, SendResult::Delivered);
        assert_eq!(typed, ["paste:/pwd ", "Enter", "C-c"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_command_that_stalls_below_a_late_line_is_left_alone_and_in_doubt() {
    for late in [
        "• You said: try '/pwd'",
        "■ The stream was cut off.",
        "• Unrecognized command '/other'.",
    ] {
        let (sent, typed) = send_a_command_that_stays_below(late).await;
        assert!(matches!(sent, SendResult::Unsure(_)), "{late}: {sent:?}");
        assert_eq!(typed, ["paste:/pwd ", "Enter"]);
    }
}
