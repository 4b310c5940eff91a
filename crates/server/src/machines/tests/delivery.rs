//! The promises, across a link that is cut.

use beckon_agents::{Command, Entry, Event, RequestKey, Resolution};
use beckon_web::{
    state::Change,
    ws_types::{
        AnswerResult, Decision, ItemBody, Outcome, PromptResult, QueueState, SendMessage,
        ServerMessage,
        calls::{ListDecisions, WithdrawMessage},
        describe_ending,
    },
};

use super::*;
use crate::{slim::Frames, test_server::TestClient};

fn results(client: &TestClient) -> Vec<PromptResult> {
    let frames = client
        .received
        .iter()
        .map(|it| serde_json::from_str(it).unwrap());
    let result = |frame| match frame {
        ServerMessage::PromptResult(result) => Some(result),
        _ => None,
    };
    frames.filter_map(result).collect()
}

async fn ledger(server: &TestServer) -> Vec<Decision> {
    server.call(&ListDecisions::default()).await
}

#[tokio::test(start_paused = true)]
async fn cut_after_any_packet_an_answer_is_taken_at_most_once_and_told_truly() {
    let mut seen = Vec::new();
    for returns_soon in [true, false] {
        for packets in 0..8 {
            let home = TestServer::new();
            let mut machine = Joined::new(&home, "box").await;
            let prompt = machine.ask(&home, "make").await;
            let mut tab = home.connect(Frames::Slim).await;
            machine.wire.as_ref().unwrap().cut_after(packets);
            tab.act(|view| view.respond(response(&prompt, "first", "allow")))
                .await;
            let mut taken = machine.obey_all().await.len();
            sleep(Duration::from_secs(if returns_soon { 9 } else { 60 })).await;
            machine.link(&home).await;
            taken += machine.obey_all().await.len();
            tab.catch_up().await;

            let case = format!("after {packets} packets, returning soon: {returns_soon}");
            let [PromptResult { result, .. }] = results(&tab)[..] else {
                panic!("{case}: {:?}", results(&tab));
            };
            match result {
                AnswerResult::Delivered => assert_eq!(taken, 1, "{case}"),
                AnswerResult::Unsure => assert!(taken <= 1 && !returns_soon, "{case}"),
                other => panic!("{case}: {other:?}"),
            }
            assert_eq!(tab.view.open_prompts().len(), 1 - taken, "{case}");
            let endings: Vec<_> = ledger(&home)
                .await
                .iter()
                .map(|it| describe_ending(it.outcome, &it.by))
                .collect();
            assert_eq!(endings, vec!["Allowed by command line"; taken], "{case}");
            seen.push((result, taken));
        }
    }
    assert!(seen.contains(&(AnswerResult::Unsure, 0)) && seen.contains(&(AnswerResult::Unsure, 1)));
}

#[tokio::test(start_paused = true)]
async fn of_the_home_and_a_tab_on_the_machine_one_wins_and_the_other_is_told() {
    let home = TestServer::new();
    let mut machine = Joined::new(&home, "box").await;
    let prompt = machine.ask(&home, "make").await;
    let mut far = home.connect(Frames::Slim).await;
    let mut near = machine.server.connect(Frames::Slim).await;
    let own = near.prompt();
    far.act(|view| view.respond(response(&prompt, "far", "allow")))
        .await;
    near.act(|view| view.respond(response(&own, "near", "deny")))
        .await;
    assert_eq!(machine.obey_all().await.len(), 1);
    far.catch_up().await;
    near.catch_up().await;
    assert_eq!(results(&near)[0].result, AnswerResult::Delivered);
    assert_eq!(results(&far)[0].result, AnswerResult::TooLate);
    assert!(far.view.open_prompts().is_empty());
    let [copy] = &ledger(&home).await[..] else {
        panic!()
    };
    assert_eq!(
        describe_ending(copy.outcome, &copy.by),
        "Denied by command line on box"
    );
    assert_eq!(copy.prompt.machine, "box");
}

#[tokio::test(start_paused = true)]
async fn a_silent_machine_is_away_within_ten_seconds_and_its_return_says_what_happened() {
    let home = TestServer::new();
    let mut machine = Joined::new(&home, "box").await;
    let prompt = machine.ask(&home, "make").await;
    let mut tab = home.connect(Frames::Slim).await;
    machine.wire.as_ref().unwrap().cut_after(0);
    sleep(Duration::from_secs(10)).await;
    tab.catch_up().await;
    assert_eq!(listed(&home).await, [("box".into(), false)]);
    assert!(tab.prompt().out_of_reach && tab.prompt().deadline.is_none());
    assert!(
        tab.view
            .session(&machine.session)
            .unwrap()
            .away_since
            .is_some()
    );
    let told = home.call(&response(&prompt, "late", "allow")).await;
    assert_eq!(told.result, AnswerResult::Failed);

    machine.agent.send(Event::Resolved {
        key: RequestKey("make".into()),
        resolution: Resolution::in_terminal(Outcome::Denied),
    });
    machine.agent.ask("next", shell("make test"));
    machine.link(&home).await;
    let closed = tab
        .catch_up()
        .await
        .into_iter()
        .find_map(|change| match change {
            Change::ClosedElsewhere(closed) => Some(describe_ending(closed.outcome, &closed.by)),
            _ => None,
        });
    assert_eq!(closed.unwrap(), "Denied in the terminal");
    assert_eq!(tab.view.open_prompts().len(), 1);
    assert!(tab.prompt().takes_answers() && tab.prompt().request_id != prompt.request_id);
    assert_eq!(tab.view.session(&machine.session).unwrap().trouble, None);
    assert!(
        machine.obey_all().await.is_empty(),
        "the refused answer never goes"
    );
}

#[tokio::test(start_paused = true)]
async fn after_a_restart_the_home_does_not_deny_having_sent_an_answer() {
    let mut home = TestServer::new();
    let mut machine = Joined::new(&home, "box").await;
    let prompt = machine.ask(&home, "make").await;
    let mut tab = home.connect(Frames::Slim).await;
    machine.wire.as_ref().unwrap().cut_after(1);
    tab.act(|view| view.respond(response(&prompt, "first", "allow")))
        .await;
    assert_eq!(machine.obey_all().await.len(), 1);
    machine.unplug().await;
    home.restart();
    assert!(home.app.hub.merged_prompts()[0].out_of_reach);
    let again = home.call(&response(&prompt, "first", "allow")).await;
    assert_eq!(again.result, AnswerResult::Unsure);
    machine.link(&home).await;
    let again = home.call(&response(&prompt, "first", "allow")).await;
    assert_eq!(again.result, AnswerResult::Delivered);
}

#[tokio::test(start_paused = true)]
async fn messages_wait_visibly_through_a_restart_and_each_arrives_once_in_order() {
    let mut home = TestServer::new();
    let mut machine = Joined::new(&home, "box").await;
    let session_id = machine.session.clone();
    let message = |id: &str| SendMessage {
        session_id: session_id.clone(),
        message_id: id.into(),
        text: id.into(),
        ..SendMessage::default()
    };
    let withdrawal = |id: &str| WithdrawMessage {
        session_id: session_id.clone(),
        message_id: id.into(),
    };
    // The machine takes this one, and its word is lost.
    machine.wire.as_ref().unwrap().cut_after(1);
    for id in ["first", "regretted", "second", "second"] {
        home.call(&message(id)).await;
    }
    home.call(&withdrawal("regretted")).await;
    let too_late = home
        .call_as(&crate::caller::Caller::local(), &withdrawal("first"))
        .await;
    assert!(too_late.unwrap_err().to_string().contains("may have"));
    home.restart();
    let queue = home.app.hub.merged_session(&session_id).unwrap().queue;
    let shown: Vec<_> = queue
        .iter()
        .map(|it| (it.text.as_str(), it.state))
        .collect();
    assert_eq!(
        shown,
        [
            ("first", QueueState::Sending),
            ("second", QueueState::Queued)
        ]
    );

    machine.link(&home).await;
    let mut heard = Vec::new();
    for _ in 0..3 {
        for command in machine.obey_all().await {
            let Command::Send(message) = command else {
                panic!()
            };
            heard.push(message.text);
        }
        machine.agent.become_ready("default");
    }
    assert_eq!(heard, ["first", "second"]);
    assert_eq!(home.app.hub.merged_session(&session_id).unwrap().queue, []);
}

#[tokio::test(start_paused = true)]
async fn a_reply_that_streams_across_a_cut_reads_as_it_does_on_the_machine() {
    for frames in [Frames::Slim, Frames::Whole] {
        let home = TestServer::new();
        let mut machine = Joined::new(&home, "box").await;
        let mut far = home.connect(frames).await;
        let mut near = machine.server.connect(frames).await;
        far.act(|view| view.subscribe(&machine.session)).await;
        near.act(|view| view.subscribe(&machine.agent.id)).await;
        let pieces = [
            "# <b>A</b>\n\n- one",
            "\n- two\n\n```rust\nlet",
            " a;\n```\n",
            "**bo",
            "ld** end",
        ];
        for (index, text) in pieces.into_iter().enumerate() {
            machine.agent.send(Event::Append {
                id: "reply".into(),
                text: text.into(),
            });
            sleep(Duration::from_secs(1)).await;
            match index {
                1 => machine.unplug().await,
                2 => machine.link(&home).await,
                _ => {}
            }
        }
        far.catch_up().await;
        near.catch_up().await;
        assert_eq!(far.rows(&machine.session)[0].blocks.len(), 4);
        assert_eq!(far.rows(&machine.session), near.rows(&machine.agent.id));
        let text = "The end".into();
        let body = ItemBody::Assistant {
            text,
            streaming: false,
        };
        machine.agent.send(Event::Item(Entry::new("reply", body)));
        run_until_idle().await;
        far.catch_up().await;
        near.catch_up().await;
        assert_eq!(far.rows(&machine.session), near.rows(&machine.agent.id));
    }
}
