//! Replays of sessions with an app-server.

mod server;

use beckon_web::ws_types::{Action, ItemBody, Outcome};
use serde_json::json;

use self::server::RecordedServer;
use super::*;
use crate::{
    Decider, Recovery, Resolution,
    codex::{
        messages::{Frame, Incoming, Request},
        recorded,
    },
    replay::Replay,
};

struct Session {
    replay: Replay,
    server: RecordedServer,
    adapter: AppServerAdapter,
}

const ALLOWED_BY_BECKON: Resolution = Resolution {
    outcome: Outcome::Allowed,
    by: Decider::Beckon,
};

impl Session {
    /// Its screen is one that no reader knows.
    async fn start(recording: &str, recovery: Recovery) -> Self {
        let replay = Replay::new("codex");
        replay.terminal.show("A look that Codex has never had");
        let server = RecordedServer::start(&replay.launch.dir.join(SOCKET), recording);
        let adapter = AppServerAdapter::attach(replay.link(recovery)).await;
        let mut session = Self {
            replay,
            server,
            adapter,
        };
        session.run().await;
        session
    }

    /// Beckon has just restarted, and an edit waits.
    async fn at_edit(open: Vec<(RequestKey, PromptContent)>, answer: Option<Answer>) -> Self {
        let recording = recorded::file("edit-after-restart.jsonl");
        let (_, rest) = recording.split_once("\"threadId\":\"").unwrap();
        let (thread, _) = rest.split_once('"').unwrap();
        let key = open.first().map(|(key, _)| key.clone());
        let recovery = Recovery {
            in_doubt: Vec::from_iter(key.zip(answer)),
            open,
            // As the first release wrote it.
            memo: Some(json!({"thread": thread, "messages": [], "before_ask": null})),
        };
        Self::start(&recording, recovery).await
    }

    /// Does what the terminal driver does, until nothing has happened for a while.
    async fn run(&mut self) -> Reading {
        loop {
            let reading = self.replay.observe(&mut self.adapter).await;
            let quiet = Duration::from_secs(30);
            if timeout(quiet, self.adapter.wait()).await.is_err() {
                return reading;
            }
        }
    }

    async fn send(&mut self, text: &str) -> SendResult {
        let message = Message {
            id: "m".into(),
            text: text.into(),
            ..Message::default()
        };
        self.adapter.send(&message).await.unwrap()
    }

    async fn answer(&mut self, answer: Answer) -> Delivery {
        let asked = self.replay.asked().pop().unwrap();
        self.replay.answer(&mut self.adapter, &asked, &answer).await
    }

    fn resolutions(&self) -> Vec<Resolution> {
        let resolution = |event| match event {
            Event::Resolved { resolution, .. } => Some(resolution),
            _ => None,
        };
        let events = self.replay.take_events().into_iter();
        events.filter_map(resolution).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_and_a_denial_need_nothing_of_the_screen() {
    let recording = recorded::file("denied-command.jsonl");
    let mut session = Session::start(&recording, Recovery::default()).await;
    assert!(session.adapter.report.is(Activity::Idle));
    assert_eq!(session.run().await, Reading::Known);
    assert!(!session.server.heard().join(" ").contains("section"));

    let sent = session.send("run: touch a.txt").await;
    assert_eq!(sent, SendResult::Delivered);
    session.run().await;
    let asked = Action::Shell {
        command: "touch a.txt".into(),
        cwd: Some("/srv/demo/work".into()),
        permissions: Vec::new(),
    };
    assert_eq!(session.replay.asked()[0].1.action, Some(asked));

    let denial = Answer::option("deny").with_text("not now");
    assert_eq!(session.answer(denial).await, Delivery::Taken);
    let heard = session.server.heard();
    assert!(heard.ends_with(&["turn/steer".into(), r#"{"decision":"decline"}"#.into()]));
    session.run().await;
    assert!(session.adapter.report.is(Activity::Idle));
    assert!(session.replay.terminal.typed().is_empty());
    assert_eq!(session.resolutions(), []);
}

#[tokio::test(start_paused = true)]
async fn an_edit_comes_back_with_its_diff_and_its_key() {
    let mut session = Session::at_edit(Vec::new(), None).await;
    assert!(session.adapter.is_synced());
    let [(key, content)] = &session.replay.asked()[..] else {
        panic!("one edit waits")
    };
    assert!(
        key.0.starts_with("call_") && key.0.ends_with("#1"),
        "{key:?}"
    );
    assert!(content.diff.as_ref().unwrap().contains("+hello"));
    let paths = vec!["/srv/demo/work/b.txt".into()];
    assert_eq!(content.action, Some(Action::Edit { paths }));
    assert_eq!(
        session.answer(Answer::option("allow")).await,
        Delivery::Taken
    );
}

#[tokio::test(start_paused = true)]
async fn no_length_of_silence_settles_an_answer() {
    let mut session = Session::at_edit(Vec::new(), None).await;
    session.server.freeze();
    let delivery = session.answer(Answer::option("allow")).await;
    assert!(matches!(delivery, Delivery::InDoubt(_)), "{delivery:?}");
    session.run().await;
    assert!(session.adapter.trouble().is_some());
    assert!(matches!(session.send("hello").await, SendResult::NotNow(_)));
    assert_eq!(session.resolutions(), []);

    session.server.thaw();
    session.run().await;
    assert_eq!(session.resolutions(), [ALLOWED_BY_BECKON]);
    assert_eq!(session.adapter.trouble(), None);
}

#[tokio::test(start_paused = true)]
async fn a_denial_in_doubt_is_not_credited_when_the_terminal_allowed_first() {
    let mut session = Session::at_edit(Vec::new(), None).await;
    session.server.freeze();
    session.answer(Answer::option("deny")).await;
    session.replay.terminal.change(|screen| {
        screen.attached = true;
        screen.recent_key = true;
    });
    session.run().await;
    // In the recording, the edit is made.
    session.server.thaw();
    session.run().await;
    let truth = Resolution::in_terminal(Outcome::Allowed);
    assert_eq!(session.resolutions(), [Resolution::UNCONFIRMED, truth]);
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_an_answer_in_doubt_is_written_again() {
    let open = Session::at_edit(Vec::new(), None).await.replay.asked();
    let session = Session::at_edit(open, Some(Answer::option("allow"))).await;
    let heard = session.server.heard();
    assert_eq!(heard.last().unwrap(), r#"{"decision":"accept"}"#);
    assert_eq!(session.resolutions(), [ALLOWED_BY_BECKON]);
}

#[tokio::test(start_paused = true)]
async fn a_lost_link_is_made_again_and_its_prompt_stays_open() {
    let mut session = Session::at_edit(Vec::new(), None).await;
    session.server.hang_up();
    session.run().await;
    let [first, again] = &session.replay.asked()[..] else {
        panic!("it is not asked again")
    };
    assert_eq!(first, again);
    assert_eq!(
        session.answer(Answer::option("allow")).await,
        Delivery::Taken
    );
    assert_eq!(session.resolutions(), []);
}

#[tokio::test(start_paused = true)]
async fn a_server_that_has_gone_closes_its_prompts_and_says_so() {
    let Session {
        replay,
        server,
        mut adapter,
    } = Session::at_edit(Vec::new(), None).await;
    drop(server);
    while adapter.trouble().is_none() {
        adapter.wait().await;
        replay.observe(&mut adapter).await;
    }
    assert!(adapter.trouble().unwrap().cause.contains("has stopped"));
    let is_closed = |event: &Event| matches!(event, Event::Resolved { .. });
    assert!(replay.take_events().iter().any(is_closed));
}

#[tokio::test(start_paused = true)]
async fn a_request_that_cannot_be_read_is_shown_and_left_to_the_terminal() {
    let recording = recorded::file("denied-command.jsonl").replace("/requestApproval", "/confirm");
    let mut session = Session::start(&recording, Recovery::default()).await;
    session.send("run: touch a.txt").await;
    assert_eq!(session.run().await, Reading::Unknown);
    assert_eq!(session.replay.asked(), []);
    assert_eq!(session.server.heard().last().unwrap(), "turn/start");
    let says_so = |event: &Event| {
        let Event::Item(row) = event else {
            return false;
        };
        matches!(&row.body, ItemBody::Notice { text, .. } if text.contains("commandExecution/confirm"))
    };
    assert!(session.replay.take_events().iter().any(says_so));
}

fn request(frame: &str) -> Request {
    let frame: Frame = serde_json::from_str(frame).unwrap();
    match frame.into_incoming() {
        Some(Incoming::Request(request)) => *request,
        other => panic!("{other:?}"),
    }
}

/// The network dialog needs a system-wide file, so no end-to-end test has it.
#[test]
fn a_network_request_names_its_host_and_is_granted_no_further_than_the_conversation() {
    let request = request(&recorded::file("network-request.json"));
    let content = prompts::content(&request, None).unwrap();
    assert_eq!(content.tool_input.as_ref().unwrap()["host"], "127.0.0.1");
    let host = "127.0.0.1".into();
    assert_eq!(content.action, Some(Action::Network { host, url: None }));
    let labels: Vec<_> = content.options.iter().map(|it| &it.label).collect();
    assert_eq!(labels, ["Allow", "Always Allow", "Deny"]);
    for (option, decision) in [
        ("allow", "accept"),
        ("allow-always", "acceptForSession"),
        ("deny", "decline"),
    ] {
        let reply = prompts::reply(&request, &content, &Answer::option(option)).unwrap();
        let expected = json!({"id": request.id, "result": {"decision": decision}});
        assert_eq!(reply, expected);
    }
}

#[test]
fn all_that_a_command_asks_for_beyond_its_sandbox_is_named() {
    let asking = |extra: Value| {
        let params = json!({"threadId": "t", "command": "make", "additionalPermissions": extra});
        let method = "item/commandExecution/requestApproval";
        let frame = json!({"id": 1, "method": method, "params": params}).to_string();
        match prompts::content(&request(&frame), None).unwrap().action {
            Some(Action::Shell { permissions, .. }) => permissions,
            other => panic!("{other:?}"),
        }
    };
    let entry = json!({"path": {"type": "path", "path": "/etc"}, "access": "write"});
    let files = json!({"read": ["/opt"], "write": ["/etc"], "entries": [entry]});
    assert_eq!(
        asking(json!({"network": {"enabled": true}, "fileSystem": files})),
        ["Reach the network", "Read /opt", "Write to /etc"]
    );
    assert_eq!(asking(json!({"camera": true})), [r#"{"camera":true}"#]);
}
