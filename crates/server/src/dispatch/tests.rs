//! Every frame and call, with each right.

use beckon_web::ws_types::{
    Answer, AnswerResult, ClientMessage, Key, PromptResponse, Rights, SendMessage, ServerMessage,
};
use futures_util::{FutureExt, StreamExt, stream};

use super::*;
use crate::{
    logins::LoginOwner,
    slim::Frames,
    test_server::{TestServer, shell},
};

/// Any other call needs full rights.
const FOR_VIEWERS: &[&str] = &[
    "home/describe",
    "machines/list",
    "machines/sessions",
    "push/arrived",
    "push/test",
    "agents/list",
    "chats/search",
    "code/highlight",
    "devices/add-key",
    "devices/log-out",
    "items/get",
    "ledger/get",
    "ledger/list",
    "ledger/search",
    "ledger/verify",
    "messages/get",
    "prompts/get",
    "prompts/list",
    "push/key",
    "push/subscribe",
    "push/unsubscribe",
    "rules/list",
    "rules/list-all",
    "server/describe",
    "sessions/list",
];

/// No login may make these.
const ONLY_LOCAL: [&str; 3] = ["home/join", "home/leave", "way-in/set"];

fn login(server: &TestServer, rights: Rights) -> Caller {
    let logins = &server.app.logins;
    let token = logins
        .create("A script", rights, LoginOwner::Script)
        .unwrap()
        .token;
    logins.identify(&token).unwrap().unwrap()
}

fn is_forbidden<T>(reply: &Result<T, Failure>) -> bool {
    reply
        .as_ref()
        .is_err_and(|it| it.status() == StatusCode::FORBIDDEN)
}

#[tokio::test]
async fn each_call_is_refused_exactly_to_those_without_its_right() {
    let server = TestServer::new();
    for rights in Rights::ALL {
        let caller = login(&server, rights);
        for name in call_names() {
            let needed = match name {
                "prompts/answer" => Rights::Answer,
                _ if FOR_VIEWERS.contains(&name) => Rights::View,
                _ => Rights::Full,
            };
            // A body that is not JSON is looked at only after the right, and does nothing.
            let request = ClientRequest::Call {
                name,
                body: b"",
                signature: None,
            };
            let reply = server.dispatcher.dispatch(&caller, request).await;
            assert_eq!(
                is_forbidden(&reply),
                rights < needed || ONLY_LOCAL.contains(&name),
                "{name} as {rights:?}"
            );
        }
        let request = ClientRequest::Upload {
            chunks: stream::empty().boxed(),
            signature: None,
            name: None,
        };
        let reply = server.dispatcher.dispatch(&caller, request).await;
        assert_eq!(is_forbidden(&reply), rights < Rights::Full);
    }
}

#[tokio::test]
async fn each_frame_is_refused_exactly_to_those_without_its_right() {
    let server = TestServer::new();
    let agent = server.agent().await;
    let session_id = || agent.id.clone();
    let frames = [
        (Rights::View, ClientMessage::Ping),
        (
            Rights::View,
            ClientMessage::Subscribe {
                session_id: session_id(),
                revision: None,
            },
        ),
        (
            Rights::View,
            ClientMessage::Unsubscribe {
                session_id: session_id(),
            },
        ),
        (
            Rights::View,
            ClientMessage::LoadOlder {
                session_id: session_id(),
                before: 0,
            },
        ),
        (
            Rights::Answer,
            ClientMessage::PromptResponse(PromptResponse::default()),
        ),
        (
            Rights::Answer,
            ClientMessage::PromptPresented {
                request_id: "r".into(),
            },
        ),
        (
            Rights::Answer,
            ClientMessage::TurnSeen {
                session_id: session_id(),
            },
        ),
        (
            Rights::Full,
            ClientMessage::ScreenKey {
                request_id: "r".into(),
                revision: 0,
                key: Key::Enter,
            },
        ),
        (
            Rights::Full,
            ClientMessage::SendMessage(SendMessage::default()),
        ),
    ];
    for rights in Rights::ALL {
        let caller = login(&server, rights);
        for (needed, frame) in &frames {
            let mut tab = server.connect(Frames::Whole).await;
            let mut announcements = server.app.hub.announcements();
            let text = &serde_json::to_string(frame).unwrap();
            let request = ClientRequest::Frame {
                client: tab.connection.id,
                text,
            };
            let reply = server.dispatcher.dispatch(&caller, request).await;
            let told = tab
                .connection
                .next()
                .now_or_never()
                .flatten()
                .unwrap_or_default();
            let is_refused = is_forbidden(&reply) || told.contains("login");
            assert_eq!(is_refused, rights < *needed, "{text} as {rights:?}");
            assert!(!is_refused || announcements.try_recv().is_err());
        }
    }
}

#[tokio::test]
async fn the_right_to_answer_gives_nothing_that_outlasts_the_request() {
    let server = TestServer::new();
    let mut agent = server.agent().await;
    agent.ask("key", shell("ls"));
    let answerer = login(&server, Rights::Answer);
    let response = |answer| PromptResponse {
        request_id: server.app.hub.prompts()[0].request_id.clone(),
        answer,
        ..PromptResponse::default()
    };
    for answer in [
        Answer::option("allow-always"),
        Answer::text("Do this instead"),
    ] {
        let response = response(answer);
        assert!(is_forbidden(&server.call_as(&answerer, &response).await));
        let mut tab = server.connect(Frames::Whole).await;
        let text = &serde_json::to_string(&ClientMessage::PromptResponse(response)).unwrap();
        let request = ClientRequest::Frame {
            client: tab.connection.id,
            text,
        };
        server
            .dispatcher
            .dispatch(&answerer, request)
            .await
            .unwrap();
        let told = serde_json::from_str(&tab.connection.next().await.unwrap()).unwrap();
        assert!(
            matches!(told, ServerMessage::PromptResult(it) if it.result == AnswerResult::Invalid)
        );
    }
    assert!(agent.commands.try_recv().is_err());
    let once = response(Answer::option("allow"));
    let (result, _) = tokio::join!(server.call_as(&answerer, &once), agent.obey());
    assert_eq!(result.unwrap().result, AnswerResult::Delivered);
}
