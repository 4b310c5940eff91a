//! OpenCode, with its terminal UI and Beckon on one server.

use beckon_testkit::{Session, Terminal, World};
use beckon_web::ws_types::{
    Action, ActorKind, Answer, ItemBody, Outcome, Status,
    calls::{ListConversations, ListSessions, StartSession},
    rollback::ApplyRollback,
    usage::SetModel,
};
use serde_json::json;

use crate::{allow, command, deny, form};

#[tokio::test(flavor = "multi_thread")]
async fn the_terminal_and_beckon_are_both_live() {
    let world = World::start().await;
    let session = world.session("opencode").await;
    let terminal = Terminal::attach(&world, &session).await;
    terminal.shows("ctrl+p").await;
    terminal.enter("run: touch typed.txt").await;
    session.prompt().await;
    terminal.shows("Allow once").await;
    terminal.press("Enter");
    world.gains("typed.txt").await;
    let first = session.idle().await.conversation_id;
    let decision = session.ledger().await.remove(0);
    assert_eq!(
        (decision.outcome, decision.by.kind),
        (Outcome::Allowed, ActorKind::Terminal)
    );

    let answers = form(&[
        ("q0", &[], Some("DuckDB")),
        ("q1", &["Lint", "Audit"], None),
    ]);
    session.exchange("ask: choice multi", answers).await;
    assert!(world.model.hears_result("DuckDB").await.results[0].contains("Audit"));
    terminal.shows("Done:").await;

    // A conversation that the terminal begins asks too, and its commands lack the password.
    terminal.enter("/new").await;
    terminal.lacks("Done:").await;
    terminal.enter("run: env > env.txt").await;
    let prompt = session.prompt().await;
    session.answer(&prompt, allow()).await;
    assert_ne!(session.idle().await.conversation_id, first);
    session.message("run: env > env.txt").await;
    assert!(world.read("env.txt").contains("BECKON_SESSION="));
    assert!(!world.read("env.txt").contains("PASSWORD"));

    for file in ["opencode.db", "opencode.db-wal"] {
        let stored = std::fs::read(world.path("../home/.local/share/opencode").join(file));
        let stored = String::from_utf8_lossy(&stored.unwrap()).into_owned();
        assert!(
            !stored.contains("ANTHROPIC_API_KEY"),
            "the environment is not kept"
        );
    }

    let dismissal = deny().with_text("ask me tomorrow");
    session.exchange("ask: choice", dismissal).await;
    world.model.hears_message("ask me tomorrow").await;

    let listed = world.call(&ListConversations::default()).await;
    assert!(
        listed
            .iter()
            .any(|it| Some(&it.conversation_id) == first.as_ref())
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn asking_loosens_no_denial_and_covers_sub_agents() {
    let world = World::start().await;
    let own = json!({"permission": {"bash": {"mkdir *": "deny", "touch fine*": "allow"}}});
    world.write("opencode.json", &own.to_string());
    let settings = world.read("../home/.config/opencode/opencode.json");
    let session = world.session("opencode").await;
    session.turn("run: mkdir banned").await;
    session.turn("run: touch fine.txt").await;
    assert!(!world.has("banned") && world.has("fine.txt"));

    let task =
        json!({"agent": "general", "description": "child", "prompt": "run: env > child.txt"});
    let prompt = session
        .exchange(&format!("tool: subagent {task}"), allow())
        .await;
    assert_eq!(command(&prompt), "env > child.txt");
    assert!(world.read("child.txt").contains("BECKON_SESSION="));
    assert!(!world.read("child.txt").contains("PASSWORD"));
    let is_call = |body: &ItemBody| matches!(body, ItemBody::Tool(call) if call.name == "Shell");
    (session)
        .row("the sub-agent's call", |row| {
            is_call(&row.body) && row.parent.is_some()
        })
        .await;

    session
        .exchange("run: touch again.txt", Answer::option("allow-always"))
        .await;
    session.turn("run: touch unasked.txt").await;
    assert!(world.has("unasked.txt"));
    let fetch = json!({"url": world.model.url});
    let prompt = session
        .exchange(&format!("tool: webfetch {fetch}"), allow())
        .await;
    assert!(matches!(
        prompt.content.action,
        Some(Action::Network { .. })
    ));
    world.model.hears_result("A page.").await;
    let prompt = session.exchange("read: /etc/hostname", deny()).await;
    assert_eq!(prompt.content.title, "Reach outside the project");
    session.set_mode("plan").await;
    session.turn("write: planned.txt").await;
    assert!(!world.has("planned.txt"));
    assert_eq!(session.ledger().await.len(), 4);
    assert_eq!(
        world.read("../home/.config/opencode/opencode.json"),
        settings
    );
    assert_eq!(world.read("opencode.json"), own.to_string());
}

#[tokio::test(flavor = "multi_thread")]
async fn steering_models_and_going_back() {
    let world = World::start().await;
    let session = world.session("opencode").await;
    session.turn("ponder").await;
    let rows = session.rows().await;
    let bodies: Vec<_> = rows.iter().map(|row| &row.body).collect();
    assert!(
        matches!(
            &bodies[1..],
            [ItemBody::Thinking { text }, ItemBody::Assistant { .. }] if text == "Let me see."
        ),
        "{bodies:?}"
    );

    let prompt = session.ask("run: touch 1.txt ;; touch 2.txt").await;
    world
        .cli(&["send", "--now", session.id.as_str(), "stop there"])
        .await;
    session
        .until("it has gone in", |it| it.queue.is_empty())
        .await;
    session.answer(&prompt, allow()).await;
    session.reply("You said: stop there").await;
    session.idle().await;
    assert!(world.has("1.txt") && !world.has("2.txt"));

    let change = SetModel {
        session_id: session.id.clone(),
        model: Some("local/other".into()),
        effort: None,
    };
    world.call(&change).await;
    session.exchange("write: wrong.txt", allow()).await;
    assert_eq!(world.model.hears_message("wrong.txt").await.model, "other");
    let message = session.message("write: wrong.txt").await;
    let apply = ApplyRollback {
        session_id: session.id.clone(),
        item_id: message.id,
        ..ApplyRollback::default()
    };
    world.call(&apply).await;
    assert!(!world.has("wrong.txt") && world.has("1.txt"));
    session.exchange("run: touch no.txt", deny()).await;
    let heard = world.model.hears_message("no.txt").await;
    assert!(!heard.messages.concat().contains("wrong.txt"), "{heard:?}");
    assert!(!session.messages().await.concat().contains("wrong.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn as_an_alias_it_is_opencode_as_configured() {
    let world = World::start().await;
    assert!(world.cli(&["opencode", "--version"]).await.contains("2."));
    let terminal = Terminal::run(&world, &["opencode", "--prompt", "run: touch free.txt"]);
    terminal.shows("Done:").await;
    let session = Session::new(&world, world.call(&ListSessions {}).await.remove(0));
    session.reply("Done").await;
    let state = session.idle().await;
    assert!(state.acts_unasked() && world.has("free.txt"));
    world.cli(&["end", session.id.as_str()]).await;
    session
        .until("it has ended", |it| it.status == Status::Ended)
        .await;

    let request = StartSession {
        args: vec!["--continue".into()],
        ..world.request("opencode")
    };
    let continued = world.launch(&request).await;
    assert_eq!(
        continued.idle().await.conversation_id,
        state.conversation_id
    );
    continued.message("run: touch free.txt").await;
    continued.shows("free.txt").await;
}
