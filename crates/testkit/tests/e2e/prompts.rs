//! The prompts that all three agents have.

use beckon_testkit::World;
use beckon_web::ws_types::{
    Answer, Effect, ItemBody, Key, Outcome, PromptType, Status, calls::StartSession,
};

use crate::{allow, command, deny, labels};

for_each_agent!(
    commands_and_edits,
    always_allow,
    plans,
    trust,
    unknown_dialogs
);

async fn commands_and_edits(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    session.capture("none-idle").await;

    let prompt = session.ask("run: touch allowed.txt").await;
    let mut offered = vec!["Allow", "Always Allow", "Deny"];
    offered.extend((agent == "claude").then_some("Allow, and use auto mode"));
    assert_eq!(
        (command(&prompt), labels(&prompt)),
        ("touch allowed.txt", offered)
    );
    assert_eq!(session.state().await.status, Status::Waiting);
    session.capture("permission-command").await;
    session.answer(&prompt, allow()).await;
    world.gains("allowed.txt").await;

    session
        .exchange(
            "run: touch denied.txt",
            deny().with_text("use the Makefile"),
        )
        .await;
    let told = |text: &String| text.contains("use the Makefile");
    let heard = world
        .model
        .hears("the reason", |it| {
            it.results.iter().chain(&it.messages).any(told)
        })
        .await;
    assert!(
        heard.results.iter().any(told) || heard.message().contains("touch denied.txt"),
        "the refused call is named"
    );

    let long: Vec<_> = (0..80)
        .map(|number| format!("touch long-{number}.txt"))
        .collect();
    let prompt = session
        .ask(&format!("run: {}", long[..40].join("\\n")))
        .await;
    assert_eq!(command(&prompt), long[..40].join("\n"));
    session.capture("long-command").await;
    session.answer(&prompt, deny()).await;

    let prompt = session.ask("edit: notes.txt").await;
    assert!(
        prompt
            .content
            .diff
            .as_ref()
            .unwrap()
            .contains("-beta\n+BETA"),
        "{prompt:?}"
    );
    session.capture("permission-edit").await;
    session.answer(&prompt, allow()).await;
    session.exchange("write: unwanted.txt", deny()).await;
    let prompt = session.exchange("write: wanted.txt", allow()).await;
    assert!(prompt.content.diff.unwrap().contains("+hello"));
    assert_eq!(
        (
            world.read("notes.txt").as_str(),
            world.read("wanted.txt").as_str()
        ),
        ("alpha\nBETA\ngamma\n", "hello\nworld\n")
    );
    assert!(!world.has("denied.txt") && !world.has("unwanted.txt") && !world.has("long-0.txt"));

    session.turn("quote").await;
    session.reply("It asks like this").await;
    session.capture("none-quoted-dialog").await;
    session.turn("hello").await;
    use Outcome::{Allowed, Denied};
    let outcomes: Vec<_> = session
        .ledger()
        .await
        .iter()
        .map(|decision| decision.outcome)
        .collect();
    assert_eq!(
        outcomes,
        [Allowed, Denied, Denied, Allowed, Denied, Allowed],
        "a quoted dialog is no prompt"
    );
    assert_eq!(
        session
            .rows()
            .await
            .iter()
            .filter(|row| matches!(row.body, ItemBody::Decision(_)))
            .count(),
        6
    );
    assert!(
        world
            .cli(&["log"])
            .await
            .contains("Allowed by command line  Run a command: touch allowed.txt")
    );
}

async fn always_allow(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let mode = session.state().await.mode;
    let prompt = session
        .exchange("run: touch again.txt", Answer::option("allow-always"))
        .await;
    assert!(
        prompt.content.options[1]
            .detail
            .as_ref()
            .unwrap()
            .contains("touch"),
        "{prompt:?}"
    );

    std::fs::remove_file(world.path("again.txt")).unwrap();
    session.turn("run: touch again.txt").await;
    assert!(world.has("again.txt"));
    session.exchange("run: mkdir other", deny()).await;
    let prompt = session.ask("write: a.txt").await;
    if prompt.content.option_with(Effect::AllowAlways).is_some() {
        session.choose(&prompt, "allow-always").await;
        session.idle().await;
        session.turn("write: a.txt").await;
        session.exchange("write: b.txt", deny()).await;
    } else {
        assert_eq!(
            prompt.content.options[2].effect,
            Effect::Mode,
            "a grant that changes the mode is named as one"
        );
        session.answer(&prompt, deny()).await;
    }
    assert_eq!(session.idle().await.mode, mode);
    assert!(!world.has("other") && !world.has("b.txt"));
}

async fn plans(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let normal = session.state().await.mode;
    session.set_mode("plan").await;

    let prompt = session.ask("plan").await;
    assert_eq!(prompt.content.prompt_type, PromptType::Plan);
    assert!(
        prompt.content.description.contains("Create `hello.txt`") && !prompt.blocks.is_empty(),
        "{prompt:?}"
    );
    session.capture("plan").await;
    session.answer(&prompt, Answer::text("Add 2 tests")).await;
    world
        .model
        .hears("the feedback", |it| {
            it.results
                .iter()
                .chain(&it.messages)
                .any(|text| text.contains("Add 2 tests"))
        })
        .await;
    assert_eq!(session.idle().await.mode.as_deref(), Some("plan"));

    let prompt = session.ask("plan").await;
    session
        .choose(&prompt, &prompt.content.options[0].value)
        .await;
    session
        .until("the mode is back", |it| {
            it.mode == normal && it.status == Status::Idle
        })
        .await;
    session.exchange("write: planned.txt", allow()).await;
    assert!(world.has("planned.txt"));

    if let Some(accept_edits) = prompt.content.option_with(Effect::Mode) {
        session.set_mode("plan").await;
        session
            .exchange("plan", Answer::option(&accept_edits.value))
            .await;
        session
            .until("edits are accepted", |it| {
                it.mode.as_ref() == Some(&accept_edits.value)
            })
            .await;
        session.turn("write: unasked.txt").await;
        assert!(world.has("unasked.txt"));
    }
}

async fn trust(agent: &str) {
    let world = World::start().await;
    world.edit_json("../home/.gemini/settings.json", |settings| {
        settings["security"]["folderTrust"]["enabled"] = true.into()
    });
    for (folder, trust) in [("../asked/", false), ("../it's \"trusted\" 项目.d/", true)] {
        world.write(&format!("{folder}.git/HEAD"), "ref: refs/heads/main\n");
        let cwd = world.path(folder).display().to_string();
        let message = format!("first in {trust}");
        let session = world
            .launch(&StartSession {
                cwd,
                trust,
                message: message.clone(),
                ..world.request(agent)
            })
            .await;
        if !trust {
            let prompt = session.prompt().await;
            assert!(
                prompt
                    .content
                    .folder
                    .as_ref()
                    .is_some_and(|it| it.requested.ends_with("/asked")),
                "{prompt:?}"
            );
            session.capture("permission-trust").await;
            session.answer(&prompt, allow()).await;
        }
        session.reply(&format!("You said: {message}")).await;
        session.idle().await;
        assert_eq!(session.messages().await, [message]);
        assert_eq!(session.ledger().await.len(), usize::from(!trust));
    }
}

async fn unknown_dialogs(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let prompt = session
        .ask(if agent == "gemini" {
            "/theme"
        } else {
            "/model"
        })
        .await;
    assert_eq!(
        (prompt.content.prompt_type, session.state().await.status),
        (PromptType::Screen, Status::Waiting)
    );
    session.capture("none-menu").await;
    session.send("after the menu").await;

    let mut tab = beckon_testkit::Tab::open(&world.client).await;
    let key = |revision, key| beckon_web::ws_types::ClientMessage::ScreenKey {
        request_id: prompt.request_id.clone(),
        revision,
        key,
    };
    let revision = session.prompt().await.content.screen.unwrap().revision;
    tab.socket
        .send(&key(revision - 1, Key::Enter))
        .await
        .unwrap();
    assert_eq!(
        tab.error().await,
        "the screen changed, so the key was not sent"
    );
    beckon_testkit::eventually("the menu closes", async || {
        let Some(open) = session.prompts().await.pop() else {
            return Some(());
        };
        tab.socket
            .send(&key(open.content.screen?.revision, Key::Escape))
            .await
            .err()
            .map(drop)
    })
    .await;
    session.reply("You said: after the menu").await;
    let settled = session.ledger().await.pop().unwrap();
    assert_eq!(settled.answer, Some(Answer::text("Esc")));
    assert_eq!(settled.by.name.unwrap(), "command line");
}
