//! Rights, signatures, rules and attachments, through a link.

use axum::http::StatusCode;
use beckon_agents::Command;
use beckon_client::DeviceKey;
use beckon_link::frames::{Ask, Asker};
use beckon_web::ws_types::{
    Call, Rights, SendMessage,
    access::CreateToken,
    calls::{ListDecisions, RenameSession},
    machines::On,
    network::RemoveRule,
    rules::{AddRule, ListAllRules, RuleEffect, RuleKind, Scope, Terms},
    search::SearchChats,
    signature::VerifyLedger,
};
use futures_util::stream;

use super::*;
use crate::{caller::Caller, dispatch::ClientRequest, logins::LoginOwner};

fn device(home: &TestServer, rights: Rights, key: Option<&DeviceKey>) -> Caller {
    let logins = &home.app.logins;
    let login = logins.create("Phone", rights, LoginOwner::Paired).unwrap();
    if let Some(key) = key {
        logins.add_key(&login.device_id, &key.public_key()).unwrap();
    }
    logins.identify(&login.token).unwrap().unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_signed_answer_is_verified_in_both_ledgers_and_is_worthless_on_another_machine() {
    let home = TestServer::new();
    let mut machine = Joined::new(&home, "box").await;
    let other = Joined::new(&home, "other").await;
    let key = DeviceKey::generate();
    let phone = device(&home, Rights::Answer, Some(&key));
    let body =
        serde_json::to_string(&response(&machine.ask(&home, "make").await, "r", "allow")).unwrap();
    let signature = key.sign(PromptResponse::NAME, body.as_bytes(), now());

    let membership = other.server.app.db.membership().unwrap().unwrap();
    let own_id = machine.server.app.db.membership().unwrap().unwrap().id;
    let readdressed = body.replace(own_id.as_str(), membership.id.as_str());
    let welcome = Welcome {
        id: membership.id,
        name: membership.name,
        open: Vec::new(),
    };
    for (body, cause) in [
        (&body, "another machine"),
        (&readdressed, "not the one that was signed"),
    ] {
        let ask = Ask {
            asker: Asker {
                name: "Phone".into(),
                rights: Rights::Full,
                device: phone.device.clone(),
                public_key: phone.public_key.clone(),
            },
            name: PromptResponse::NAME.into(),
            body: body.clone(),
            signature: Some(signature.clone()),
            viewer: None,
        };
        let refused = other.server.dispatcher.link_handler()(&welcome, ask, None).await;
        assert!(refused.unwrap_err().to_string().contains(cause), "{cause}");
    }

    let request = ClientRequest::Call {
        name: PromptResponse::NAME,
        body: body.as_bytes(),
        signature: Some(&signature),
    };
    let (told, _) = tokio::join!(
        home.dispatcher.dispatch(&phone, request),
        machine.obey_all()
    );
    assert!(told.unwrap().contains("delivered"));
    for (server, name) in [(&home, "Phone"), (&machine.server, "Phone via home")] {
        let found = server.call(&VerifyLedger {}).await;
        assert_eq!((found.verified, found.wrong), (1, Vec::new()));
        let decision = server.call(&ListDecisions::default()).await.remove(0);
        assert_eq!(decision.by.name.unwrap(), name);
    }
}

#[tokio::test(start_paused = true)]
async fn rights_and_a_machines_own_demand_for_signatures_hold_and_its_logins_stay_its_own() {
    let home = TestServer::new();
    let mut machine = Joined::new(&home, "box").await;
    let strict = TestServer::with_config(toml::from_str("require_signatures = true").unwrap());
    let mut strict = Joined::with(strict, &home, "strict").await;
    let prompt = machine.ask(&home, "make").await;
    let cases = [
        (Rights::View, response(&prompt, "a", "allow")),
        (Rights::Answer, response(&prompt, "b", "allow-always")),
        (
            Rights::Full,
            response(&strict.ask(&home, "make").await, "c", "allow"),
        ),
    ];
    for (rights, response) in cases {
        let refused = home.call_as(&device(&home, rights, None), &response).await;
        assert_eq!(
            refused.unwrap_err().status(),
            StatusCode::FORBIDDEN,
            "{rights:?}"
        );
    }
    assert!(machine.obey_all().await.is_empty() && strict.obey_all().await.is_empty());

    let token = CreateToken {
        name: "Script".into(),
        rights: Rights::Full,
    };
    home.call(&On::new("box", token)).await;
    assert_eq!(machine.server.app.logins.list().unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn a_rule_holds_on_all_machines_or_on_one() {
    let home = TestServer::new();
    let mut first = Joined::new(&home, "first").await;
    let mut second = Joined::new(&home, "second").await;
    let rule = |pattern: &str, scope| AddRule {
        terms: Terms {
            effect: RuleEffect::Allow,
            kind: RuleKind::Command,
            pattern: pattern.into(),
            scope,
            reason: String::new(),
        },
        seconds: None,
    };
    second.unplug().await;
    let shared = home.call(&rule("make", Scope::AllMachines)).await;
    home.call(&rule("ls", Scope::Everywhere)).await;
    home.call(&On::new("first", rule("date", Scope::Everywhere)))
        .await;
    second.link(&home).await;
    for (machine, allowed) in [(&mut first, 2), (&mut second, 1)] {
        for command in ["make", "ls", "date"] {
            machine.agent.ask(command, shell(command));
        }
        assert_eq!(machine.obey_all().await.len(), allowed);
    }
    assert_eq!(home.call(&ListDecisions::default()).await.len(), 3);

    let id = second.server.call(&ListAllRules {}).await[0].id;
    let refused = second
        .server
        .call_as(&Caller::local(), &RemoveRule { id })
        .await;
    assert!(refused.unwrap_err().to_string().contains("at the home"));
    home.call(&RemoveRule { id: shared.id }).await;
    run_until_idle().await;
    assert_eq!(home.call(&On::new("second", ListAllRules {})).await, []);
}

#[tokio::test(start_paused = true)]
async fn an_attachment_goes_with_its_message_and_the_message_is_found() {
    let home = TestServer::new();
    let mut machine = Joined::new(&home, "box").await;
    let image = [&b"\x89PNG"[..], &[7; 100_000]].concat();
    let upload = ClientRequest::Upload {
        name: None,
        chunks: stream::iter([Ok(image.clone().into())]).boxed(),
        signature: None,
    };
    let id = home
        .dispatcher
        .dispatch(&Caller::local(), upload)
        .await
        .unwrap();
    let message = SendMessage {
        session_id: machine.session.clone(),
        message_id: "m".into(),
        text: "Look at the giraffe".into(),
        attachments: vec![serde_json::from_str(&id).unwrap()],
        now: false,
    };
    home.call(&message).await;
    let [Command::Send(sent)] = &machine.obey_all().await[..] else {
        panic!()
    };
    assert!(sent.images[0].starts_with(&machine.server.app.home));
    assert_eq!(std::fs::read(&sent.images[0]).unwrap(), image);

    let rename = RenameSession {
        session_id: machine.session.clone(),
        title: "Zoo".into(),
    };
    home.call(&rename).await;
    let query = "giraffe".into();
    let hits = home.call(&SearchChats { query, limit: None }).await;
    assert_eq!(
        (&hits[0].session_id, hits[0].title.as_str()),
        (&machine.session, "Zoo")
    );
}
