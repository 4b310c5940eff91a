//! Slim and whole clients of one server, side by side.

use std::time::Duration;

use beckon_agents::{Activity, Entry, Event, prompts::permission};
use beckon_web::{
    state::{
        View,
        omitted::{has_more, loads_unasked},
        text::subject,
    },
    ws_types::{
        Action, Answer, Effect, Item, ItemBody, PromptContent, PromptResponse, SendMessage,
        SessionId, ToolCall, slim::GetMessage,
    },
};
use serde_json::json;

use super::Frames;
use crate::{
    hub::fake::FakeAgent,
    markdown::render_markdown,
    test_server::{TestClient, TestServer},
};

fn large_write() -> PromptContent {
    let text = "line\n".repeat(1_000_000);
    PromptContent {
        description: "big.txt".into(),
        action: Some(Action::Edit {
            paths: vec!["big.txt".into()],
        }),
        diff: Some(text.clone()),
        ..permission("Write", "Write", json!({"content": text}), Some("".into()))
    }
}

fn reply(id: &str, text: &str) -> Event {
    let body = ItemBody::Assistant {
        text: text.into(),
        streaming: false,
    };
    Event::Item(Entry::new(id, body))
}

fn text_of(row: &Item) -> &str {
    match &row.body {
        ItemBody::Assistant { text, .. } => text,
        other => panic!("{other:?} is not a reply"),
    }
}

async fn follow(server: &TestServer, frames: Frames, session: &SessionId) -> TestClient {
    let mut client = server.connect(frames).await;
    client.act(|view| view.subscribe(session)).await;
    client
}

async fn fetch_last_row(server: &TestServer, client: &mut TestClient, session: &SessionId) {
    let id = client.rows(session).last().unwrap().id.clone();
    let fetch = client.view.fetch_row(session, &id).unwrap();
    let whole = server.call(&fetch.request).await;
    let fill = |view: &mut View| view.row_fetched(fetch, Some(whole));
    client.act(fill).await;
}

/// Streams ASCII text, 500 bytes to a step.
async fn stream(agent: &FakeAgent, text: &str, clients: &mut [&mut TestClient]) {
    for piece in text.as_bytes().chunks(500) {
        agent.send(Event::Append {
            id: "reply".into(),
            text: str::from_utf8(piece).unwrap().into(),
        });
        tokio::time::sleep(Duration::from_millis(50)).await;
        for client in &mut *clients {
            client.catch_up().await;
        }
    }
}

#[tokio::test]
async fn a_large_prompt_can_only_be_denied_until_it_is_fetched() {
    let server = TestServer::new();
    let mut agent = server.agent().await;
    let mut slim = follow(&server, Frames::Slim, &agent.id).await;
    let mut whole = server.connect(Frames::Whole).await;
    agent.ask("key", large_write());
    slim.catch_up().await;
    whole.catch_up().await;
    let late = server.connect(Frames::Slim).await;

    assert!(whole.prompt().content == large_write());
    let cut = slim.prompt();
    assert_eq!(late.prompt(), cut);
    assert!(cut.omitted.unwrap() > 10_000_000);
    assert_eq!(subject(&cut.content), "big.txt");
    let effects = cut.content.options.iter().map(|option| option.effect);
    assert_eq!(Vec::from_iter(effects), [Effect::Deny]);

    let id = &cut.request_id;
    let request = slim.view.fetch_prompt(id).unwrap();
    assert_eq!(slim.view.fetch_prompt(id), None, "one call at a time");
    let fetched = server.call(&request).await;
    slim.act(|view| view.prompt_fetched(id, Some(fetched)))
        .await;
    assert!(slim.prompt() == whole.prompt());

    let response = PromptResponse {
        request_id: id.clone(),
        response_id: "answer".into(),
        answer: Answer::option("allow"),
        ..PromptResponse::default()
    };
    slim.act(|view| view.respond(response)).await;
    agent.obey().await;
    slim.catch_up().await;
    let ItemBody::Decision(decision) = &slim.rows(&agent.id)[0].body else {
        panic!("there is no decision");
    };
    assert_eq!(subject(&decision.prompt.content), "big.txt");
    assert!(slim.bytes() < 8_000 && late.bytes() < 2_000);
}

#[tokio::test]
async fn a_long_queued_message_is_cut_in_its_session_and_can_be_fetched() {
    let server = TestServer::new();
    let agent = server.agent().await;
    agent.send(Event::Activity(Activity::Working));
    let message = SendMessage {
        session_id: agent.id.clone(),
        message_id: "m".into(),
        text: "語".repeat(300_000),
        ..SendMessage::default()
    };
    server.call(&message).await;

    let slim = server.connect(Frames::Slim).await;
    assert!(slim.bytes() < 2_000);
    assert_eq!(slim.view.sessions()[0].queue[0].omitted, Some(900_000));
    let request = GetMessage {
        session_id: agent.id.clone(),
        message_id: "m".into(),
    };
    assert!(server.call(&request).await.text == message.text);
    let whole = server.connect(Frames::Whole).await;
    assert!(whole.view.sessions()[0].queue[0].text == message.text);
}

#[tokio::test]
async fn pages_stay_small_and_reach_every_row() {
    let server = TestServer::new();
    let agent = server.agent().await;
    for number in 0..30 {
        let call = ToolCall {
            output: "output\n".repeat(4000),
            ..ToolCall::default()
        };
        let tool = Entry::new(format!("tool {number}"), ItemBody::Tool(call));
        agent.send(Event::Item(tool));
        agent.send(reply(&number.to_string(), &"word ".repeat(4000)));
    }
    let mut slim = follow(&server, Frames::Slim, &agent.id).await;
    while slim.view.transcript(&agent.id).unwrap().has_older() {
        slim.act(|view| view.load_older(&agent.id)).await;
    }
    assert_eq!(slim.rows(&agent.id).len(), 60);
    assert!(slim.rows(&agent.id).iter().all(|row| has_more(row)));
    assert!(slim.received.iter().all(|frame| frame.len() < 80_000));

    fetch_last_row(&server, &mut slim, &agent.id).await;
    let whole = follow(&server, Frames::Whole, &agent.id).await;
    assert_eq!(slim.rows(&agent.id).last(), whole.rows(&agent.id).last());
}

#[tokio::test]
async fn a_fetched_row_does_not_replace_a_newer_one() {
    let server = TestServer::new();
    let agent = server.agent().await;
    agent.send(reply("row", &"old ".repeat(4000)));
    let mut slim = follow(&server, Frames::Slim, &agent.id).await;
    let fetch = slim.view.fetch_row(&agent.id, &"row".into()).unwrap();
    let stale = server.call(&fetch.request).await;
    agent.send(reply("row", "new"));
    slim.catch_up().await;
    slim.act(|view| view.row_fetched(fetch, Some(stale))).await;
    assert_eq!(text_of(&slim.rows(&agent.id)[0]), "new");
}

/// The bytes that a slim client receives while it follows a reply to its end.
async fn bytes_to_stream(text: &str) -> usize {
    let server = TestServer::new();
    let agent = server.agent().await;
    let mut slim = follow(&server, Frames::Slim, &agent.id).await;
    slim.received.clear();
    stream(&agent, text, &mut [&mut slim]).await;
    assert!(text_of(&slim.rows(&agent.id)[0]) == text);
    let streamed = slim.bytes();
    agent.send(Event::Activity(Activity::Idle));
    slim.catch_up().await;
    assert!(slim.bytes() < streamed + 40_000);
    streamed
}

#[tokio::test(start_paused = true)]
async fn ten_times_the_reply_costs_at_most_twelve_times_the_bytes() {
    let shapes = [
        ("", "A paragraph with **bold** words.\n\n"),
        ("", "- an item with `code` in it\n"),
        ("", "one endless paragraph "),
        ("| a | b |\n|---|---|\n", "| a cell | another cell |\n"),
        ("```rust\n", "let answer = 42;\n"),
        ("", "x"),
    ];
    for (start, unit) in shapes {
        let text = |bytes: usize| format!("{start}{}", unit.repeat(bytes / unit.len()));
        let small = bytes_to_stream(&text(12_000)).await;
        let large = bytes_to_stream(&text(120_000)).await;
        assert!(large <= 12 * small, "{unit:?}: {small} and then {large}");
        assert!(large < 6 * 120_000, "{unit:?}: {large}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_long_reply_ends_the_same_for_whoever_followed_it() {
    let server = TestServer::new();
    let agent = server.agent().await;
    let id = &agent.id;
    let half = "- an item\n".repeat(3000);
    let text = half.repeat(2);
    let mut early = follow(&server, Frames::Slim, id).await;
    stream(&agent, &half, &mut [&mut early]).await;
    let mut late = follow(&server, Frames::Slim, id).await;
    let mut whole = follow(&server, Frames::Whole, id).await;
    stream(&agent, &half[..2000], &mut [&mut whole]).await;
    let streamed = &whole.rows(id)[0];
    assert_eq!(streamed.blocks, render_markdown(&text[..32_000]));
    drop(whole);
    stream(&agent, &half[2000..], &mut [&mut early, &mut late]).await;

    assert!(text_of(&early.rows(id)[0]) == text);
    assert!(late.rows(id)[0].omitted.is_some() && !has_more(&late.rows(id)[0]));
    assert!(early.rows(id)[0].blocks.ends_with(&late.rows(id)[0].blocks));

    agent.send(Event::Rename {
        from: "reply".into(),
        to: "stored".into(),
    });
    agent.send(reply("stored", &text));
    early.catch_up().await;
    assert!(text_of(&early.rows(id)[0]) == text, "it does not shrink");
    for client in [&mut early, &mut late] {
        client.catch_up().await;
        assert!(loads_unasked(&client.rows(id)[0]));
        fetch_last_row(&server, client, id).await;
        assert!(client.rows(id)[0].blocks == render_markdown(&text));
    }
}
