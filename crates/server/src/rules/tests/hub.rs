//! Rules in the real hub.

use beckon_agents::{Command, Delivery, Event, RequestKey, Resolution};
use beckon_web::ws_types::{
    ActorKind, ItemBody, Outcome, Status,
    calls::ListDecisions,
    network::{ListRules, RemoveRule},
    rules::{AddRule, ListAllRules, PreviewRule, Rule, Scope, SuggestRule, Suggestion},
};

use super::terms;
use crate::{
    hub::{Announcement, fake::FakeAgent},
    slim::Frames,
    test_server::{TestServer, shell},
};

async fn add(server: &TestServer, line: &str) -> Rule {
    let terms = terms(line);
    server
        .call(&AddRule {
            terms,
            seconds: None,
        })
        .await
}

/// A request that a person decides at the terminal.
fn decided(agent: &FakeAgent, line: &str, outcome: Outcome) {
    let key = uuid::Uuid::new_v4().to_string();
    agent.ask(&key, shell(line));
    agent.send(Event::Resolved {
        key: RequestKey(key),
        resolution: Resolution::in_terminal(outcome),
    });
}

#[tokio::test]
async fn a_rule_answers_once_in_the_ledger_and_the_chat_and_alerts_nobody() {
    let server = TestServer::new();
    let mut agent = server.agent().await;
    let rule = add(&server, "allow command cargo test *").await;
    let mut tab = server.connect(Frames::Slim).await;
    tab.act(|view| view.subscribe(&agent.id)).await;
    let mut announcements = server.app.hub.announcements();

    agent.ask("key", shell("cargo test"));
    agent.ask("key", shell("cargo test"));
    assert!(
        server
            .connect(Frames::Slim)
            .await
            .view
            .open_prompts()
            .is_empty()
    );
    assert_ne!(
        server.app.hub.session(&agent.id).unwrap().status,
        Status::Waiting
    );
    let Command::Answer { answer, .. } = agent.obey().await else {
        panic!("no answer")
    };
    assert_eq!(answer.selected_option.unwrap(), "allow");
    assert!(agent.commands.try_recv().is_err());

    tab.catch_up().await;
    assert!(!tab.received.concat().contains("INTERACTIVE_PROMPT"));
    while let Ok(announcement) = announcements.try_recv() {
        assert!(!matches!(announcement, Announcement::Opened(_)));
    }
    let decision = server.call(&ListDecisions::default()).await.remove(0);
    assert_eq!(
        (decision.by.kind, &decision.by.rules),
        (ActorKind::Rule, &vec![rule.id])
    );
    assert_eq!(
        tab.rows(&agent.id)[0].body,
        ItemBody::Decision(Box::new(decision))
    );
    assert_eq!(server.call(&ListAllRules {}).await[0].uses, 1);
}

#[tokio::test]
async fn a_person_is_asked_when_a_rules_answer_goes_wrong() {
    for delivery in [
        Delivery::Failed("No dialog.".into()),
        Delivery::InDoubt("Silence.".into()),
    ] {
        let server = TestServer::new();
        let mut agent = server.agent().await;
        add(&server, "allow command ls").await;
        let mut tab = server.connect(Frames::Slim).await;
        agent.ask("key", shell("ls"));
        let Some(Command::Answer { key, .. }) = agent.commands.recv().await else {
            panic!("no answer")
        };
        agent.send(Event::Delivery { key, delivery });
        agent.ask("key", shell("ls"));
        tab.catch_up().await;
        assert!(tab.prompt().note.is_some());
        assert!(agent.commands.try_recv().is_err());
        assert_eq!(server.call(&ListAllRules {}).await[0].uses, 0);
    }
}

#[tokio::test]
async fn with_a_full_disk_or_in_ask_mode_a_rule_allows_nothing() {
    let server = TestServer::new();
    let mut agent = server.agent().await;
    add(&server, "allow command ls").await;
    server.app.db.set_full(true);
    agent.ask("first", shell("ls"));
    server.app.db.set_full(false);
    agent.become_ready("ask");
    agent.ask("second", shell("ls"));
    assert_eq!(server.app.hub.prompts().len(), 2);
    assert!(agent.commands.try_recv().is_err());
}

#[tokio::test]
async fn a_new_rule_answers_what_waits_and_outlives_a_restart_until_it_is_removed() {
    let mut server = TestServer::new();
    let mut agent = server.agent().await;
    agent.ask("push", shell("git push"));
    agent.ask("other", shell("git log"));
    let mut denial = terms("deny command git push *");
    denial.reason = "Open a pull request.".into();
    let request = AddRule {
        terms: denial,
        seconds: Some(3600),
    };
    let rule = server.call(&request).await;
    let Command::Answer { answer, key, .. } = agent.obey().await else {
        panic!("no answer")
    };
    assert_eq!(
        (key.0.as_str(), answer.selected_option.unwrap().as_str()),
        ("push", "deny")
    );
    assert!(
        answer
            .text_value
            .unwrap()
            .ends_with("`git push *`. Open a pull request.")
    );
    assert_eq!(server.app.hub.prompts().len(), 1);

    assert_eq!(server.call(&request).await.id, rule.id);
    let before = server.call(&ListAllRules {}).await;
    server.restart();
    assert_eq!(server.call(&ListAllRules {}).await, before);
    assert_eq!(server.call(&ListRules {}).await, []);
    server.call(&RemoveRule { id: rule.id }).await;
    server.restart();
    assert_eq!(server.call(&ListAllRules {}).await, []);
}

async fn suggestion(server: &TestServer, agent: &FakeAgent, line: &str) -> Option<Suggestion> {
    agent.ask(&uuid::Uuid::new_v4().to_string(), shell(line));
    let request_id = server.app.hub.open_requests(&agent.id).pop().unwrap();
    server.call(&SuggestRule { request_id }).await
}

#[tokio::test]
async fn the_narrowest_rule_is_offered_after_a_few_times_and_never_for_what_is_warned_of() {
    let server = TestServer::new();
    let agent = server.agent().await;
    let past = [
        "cargo test",
        "cargo test --lib",
        "npm run a",
        "npm run b",
        "npm run c",
        "git log",
        "git diff",
        "git show",
    ];
    for line in past
        .into_iter()
        .chain(["make all", "rm -rf build"].repeat(3))
    {
        decided(&agent, line, Outcome::Allowed);
    }
    for line in [
        "cargo test",
        "npm run a",
        "git status",
        "rm -rf build",
        "make all > x",
        "make all && ls",
    ] {
        assert_eq!(suggestion(&server, &agent, line).await, None, "{line}");
    }
    decided(&agent, "cargo test -p a | tail", Outcome::Allowed);
    decided(&agent, "cargo test --release", Outcome::Denied);
    let exact = suggestion(&server, &agent, "make all").await.unwrap();
    assert_eq!((exact.terms.pattern.as_str(), exact.times), ("make all", 3));
    let offer = suggestion(&server, &agent, "cargo test").await.unwrap();
    assert_eq!(
        (offer.terms.pattern.as_str(), offer.times),
        ("cargo test *", 3)
    );
    assert!(matches!(offer.terms.scope, Scope::Project { .. }));

    let preview = server.call(&PreviewRule(offer.terms)).await;
    assert_eq!((preview.allowed, preview.denied), (2, 1));
    assert_eq!(preview.examples[0].subject, "cargo test --release");
    assert!(preview.warning.unwrap().contains("denied once"));
    assert_eq!(server.call(&ListAllRules {}).await, []);

    let elsewhere = tempfile::tempdir().unwrap();
    let other = server.agents.start(&server.app.hub, elsewhere.path()).await;
    assert_eq!(suggestion(&server, &other, "make all").await, None);
}
