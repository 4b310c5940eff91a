//! Signatures, through the real dispatcher.

use axum::http::StatusCode;
use beckon_client::DeviceKey;
use beckon_web::ws_types::{
    Answer, AnswerResult, Call, ClientMessage, Impact, PromptResponse, PromptResult, Rights,
    SendMessage,
    access::{AddKey, CreateToken, ListDevices, Pair, RevokeDevice},
    calls::{ListDecisions, RenameSession},
    signature::{FRAME, UPLOAD, VerifyLedger, signed_frame},
};

use super::*;
use crate::{
    caller::Caller,
    config::Config,
    dispatch::{ClientRequest, call_names},
    hub::fake::FakeAgent,
    now,
    slim::Frames,
    test_server::{TestServer, shell},
};

/// A device that has paired, as it was before it had a key.
struct Device {
    caller: Caller,
    token: String,
    key: DeviceKey,
}

impl Device {
    fn pair(server: &TestServer, replaces: Option<String>) -> Self {
        let logins = &server.app.logins;
        let (code, _) = logins.issue_code(Rights::Full);
        let name = "Phone".into();
        let token = logins
            .pair(&Pair {
                code,
                name,
                replaces,
            })
            .unwrap()
            .token;
        let caller = logins.identify(&token).unwrap().unwrap();
        Self {
            caller,
            token,
            key: DeviceKey::generate(),
        }
    }

    async fn with_key(server: &TestServer) -> Self {
        let device = Self::pair(server, None);
        device.add_key(server, &device.key).await.unwrap();
        device
    }

    async fn add_key(&self, server: &TestServer, key: &DeviceKey) -> Result<(), Failure> {
        let public_key = key.public_key();
        server.call_as(&self.caller, &AddKey { public_key }).await
    }

    fn sign<C: Call>(&self, call: &C) -> String {
        self.key
            .sign(C::NAME, &serde_json::to_vec(call).unwrap(), now())
    }

    async fn send<C: Call>(
        &self,
        server: &TestServer,
        call: &C,
        signature: &str,
    ) -> Result<String, Failure> {
        let request = ClientRequest::Call {
            name: C::NAME,
            body: &serde_json::to_vec(call).unwrap(),
            signature: Some(signature),
        };
        server.dispatcher.dispatch(&self.caller, request).await
    }
}

fn status<T>(reply: Result<T, Failure>) -> StatusCode {
    reply.map_or_else(|failure| failure.status(), |_| StatusCode::OK)
}

fn ask(server: &TestServer, agent: &FakeAgent, option: &str) -> PromptResponse {
    agent.ask("key", shell("make"));
    let prompt = server.app.hub.prompts().remove(0);
    PromptResponse {
        request_id: prompt.request_id,
        response_id: "first".into(),
        content_hash: prompt.content_hash,
        answer: Answer::option(option),
    }
}

#[tokio::test]
async fn a_copied_token_changes_nothing_even_on_a_socket_that_was_open_before_the_key_came() {
    let server = TestServer::new();
    let mut agent = server.agent().await;
    let device = Device::with_key(&server).await;
    for name in call_names() {
        let request = ClientRequest::Call {
            name,
            body: b"",
            signature: None,
        };
        let is_refused = status(server.dispatcher.dispatch(&device.caller, request).await)
            == StatusCode::FORBIDDEN;
        let verb = name.rsplit('/').next().unwrap();
        let reading = [
            "list", "get", "view", "preview", "search", "read", "diff", "complete", "commands",
            "describe",
        ];
        let others = [
            "push/key",
            "code/highlight",
            "ledger/verify",
            "rules/suggest",
            "machines/sessions",
            "pairings/device",
            "push/arrived",
            "qr/draw",
            AddKey::NAME,
        ];
        let is_free = reading.iter().any(|it| verb.starts_with(it)) || others.contains(&name);
        assert_eq!(is_refused, !is_free, "{name}");
    }
    let message = SendMessage {
        session_id: agent.id.clone(),
        message_id: "m".into(),
        text: "Hello".into(),
        ..SendMessage::default()
    };
    let frames = [
        ClientMessage::SendMessage(message),
        ClientMessage::PromptResponse(ask(&server, &agent, "allow")),
    ];
    let mut tab = server.connect(Frames::Whole).await;
    for frame in frames {
        assert_ne!(frame.impact(), Impact::Reads);
        let text = &serde_json::to_string(&frame).unwrap();
        let request = ClientRequest::Frame {
            client: tab.connection.id,
            text,
        };
        server
            .dispatcher
            .dispatch(&device.caller, request)
            .await
            .unwrap();
        assert!(tab.connection.next().await.unwrap().contains("not signed"));
    }
    assert!(server.app.hub.session(&agent.id).unwrap().queue.is_empty());
    assert!(agent.commands.try_recv().is_err());
}

#[tokio::test]
async fn an_altered_stale_or_foreign_request_releases_nothing() {
    let server = TestServer::new();
    let mut agent = server.agent().await;
    let device = Device::with_key(&server).await;
    let allow = ask(&server, &agent, "allow");
    let deny = PromptResponse {
        answer: Answer::option("deny"),
        ..allow.clone()
    };
    let body = serde_json::to_vec(&allow).unwrap();
    let signatures = [
        device.sign(&deny),
        DeviceKey::generate().sign(PromptResponse::NAME, &body, now()),
        device.key.sign(RenameSession::NAME, &body, now()),
        device
            .key
            .sign(PromptResponse::NAME, &body, now() - 2 * FRESH_FOR),
        device
            .key
            .sign(PromptResponse::NAME, &body, now() + 2 * FRESH_FOR),
        "1.2.3".into(),
    ];
    for signature in signatures {
        assert_eq!(
            status(device.send(&server, &allow, &signature).await),
            StatusCode::FORBIDDEN
        );
    }
    for content_hash in ["", "00"].map(String::from) {
        let other = PromptResponse {
            content_hash,
            ..allow.clone()
        };
        let reply = device
            .send(&server, &other, &device.sign(&other))
            .await
            .unwrap();
        let reply: PromptResult = serde_json::from_str(&reply).unwrap();
        assert_eq!(reply.result, AnswerResult::Invalid);
    }
    assert!(agent.commands.try_recv().is_err());

    for (sent, expected) in [
        ("GIF8 other", StatusCode::FORBIDDEN),
        ("GIF8 signed", StatusCode::OK),
    ] {
        let request = ClientRequest::Upload {
            chunks: stream::iter([Ok(sent.into())]).boxed(),
            signature: Some(&device.key.sign(UPLOAD, b"GIF8 signed", now())),
            name: None,
        };
        assert_eq!(
            status(server.dispatcher.dispatch(&device.caller, request).await),
            expected
        );
    }
    let uploads = std::fs::read_dir(server.app.home.join(crate::home::UPLOADS));
    assert_eq!(uploads.unwrap().count(), 1);
}

#[tokio::test]
async fn a_repeat_gets_the_first_result_and_has_no_second_effect_even_after_a_restart() {
    let mut server = TestServer::new();
    let device = Device::with_key(&server).await;
    let request = CreateToken {
        name: "Script".into(),
        ..CreateToken::default()
    };
    let signature = device.sign(&request);
    let (first, second) = tokio::join!(
        device.send(&server, &request, &signature),
        device.send(&server, &request, &signature)
    );
    assert_eq!(first.unwrap(), second.unwrap());
    server.restart();
    assert_eq!(
        status(device.send(&server, &request, &signature).await),
        StatusCode::CONFLICT
    );
    assert_eq!(server.call(&ListDevices {}).await.len(), 2);
}

#[tokio::test]
async fn a_device_gains_one_key_and_another_only_by_pairing_again() {
    let mut config = Config::default();
    config.require_signatures = true;
    let server = TestServer::with_config(config);
    let request = CreateToken {
        name: "Script".into(),
        ..CreateToken::default()
    };
    let device = Device::pair(&server, None);
    assert_eq!(
        status(server.call_as(&device.caller, &request).await),
        StatusCode::FORBIDDEN
    );
    for _ in 0..2 {
        device.add_key(&server, &device.key).await.unwrap();
    }
    assert_eq!(
        status(device.add_key(&server, &DeviceKey::generate()).await),
        StatusCode::FORBIDDEN
    );
    device
        .send(&server, &request, &device.sign(&request))
        .await
        .unwrap();

    let again = Device::pair(&server, Some(device.token.clone()));
    again.add_key(&server, &again.key).await.unwrap();
    let by_old_token = device.send(&server, &request, &again.sign(&request)).await;
    assert_eq!(status(by_old_token), StatusCode::UNAUTHORIZED);

    let token = server.call(&request).await.token;
    let script = Device {
        caller: server.app.logins.identify(&token).unwrap().unwrap(),
        ..again
    };
    assert_eq!(
        status(script.add_key(&server, &script.key).await),
        StatusCode::FORBIDDEN
    );
    assert_eq!(
        status(server.call_as(&script.caller, &request).await),
        StatusCode::FORBIDDEN
    );
}

#[tokio::test]
async fn the_ledger_is_verified_after_a_revocation_and_each_change_to_it_is_found() {
    let server = TestServer::new();
    let mut agent = server.agent().await;
    let device = Device::with_key(&server).await;
    let frame = serde_json::to_string(&ClientMessage::PromptResponse(ask(&server, &agent, "deny")))
        .unwrap();
    let text = &signed_frame(&frame, &device.key.sign(FRAME, frame.as_bytes(), now()));
    let tab = server.connect(Frames::Whole).await;
    for _ in 0..2 {
        let request = ClientRequest::Frame {
            client: tab.connection.id,
            text,
        };
        server
            .dispatcher
            .dispatch(&device.caller, request)
            .await
            .unwrap();
    }
    agent.obey().await;
    assert!(agent.commands.try_recv().is_err());
    assert!(server.call(&ListDecisions::default()).await[0].signed);
    let device_id = device.caller.device.unwrap();
    server.call(&RevokeDevice { device_id }).await;
    let found = server.call(&VerifyLedger {}).await;
    assert_eq!((found.verified, found.wrong), (1, vec![]));

    let replace = |from: &str, to: &str| {
        let sql = "UPDATE prompts SET record = replace(record, ?, ?)";
        server
            .app
            .db
            .write(|db| Ok(db.execute(sql, [from, to])?))
            .unwrap();
    };
    for (from, to, cause) in [
        (r#""make""#, r#""mako""#, "not the one that was shown"),
        (r#""outcome":"denied""#, r#""outcome":"allowed""#, "outcome"),
        (
            r#""selectedOption":"deny""#,
            r#""selectedOption":"allow""#,
            "answer is not",
        ),
        (r#"\"deny\""#, r#"\"allow\""#, "request is not"),
        (r#""signature":"1"#, r#""signature":"2"#, "no key"),
        (r#""phase""#, r#""phaze""#, "cannot be read"),
    ] {
        replace(from, to);
        let found = server.call(&VerifyLedger {}).await;
        assert!(found.wrong[0].why.contains(cause), "{found:?}");
        replace(to, from);
    }
}
