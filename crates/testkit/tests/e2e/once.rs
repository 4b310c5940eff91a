//! Every prompt is answered exactly once, and no key or answer reaches another.

use beckon_testkit::{Tab, Terminal, World, eventually, until};
use beckon_web::ws_types::{
    ActorKind, AnswerResult, ClientMessage, Outcome, ServerMessage, Status,
};

use crate::{allow, command, deny, dialog_is_read, dialog_text};

for_each_agent!(between_tabs, beside_a_terminal, no_ghosts);

async fn between_tabs(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let mut one = Tab::open(&world.client).await;
    let mut other = Tab::open(&world.client).await;

    let prompt = session.ask("run: touch raced.txt").await;
    tokio::join!(
        one.respond(&prompt, allow()),
        other.respond(&prompt, deny())
    );
    let (allowing, denying) = tokio::join!(one.result(), other.result());
    session.idle().await;
    let (winner, loser, word) = if world.has("raced.txt") {
        (allowing, denying, "Allowed")
    } else {
        (denying, allowing, "Denied")
    };
    assert_eq!(
        (winner.result, loser.result),
        (AnswerResult::Delivered, AnswerResult::TooLate)
    );
    assert!(loser.message.starts_with(word), "{}", loser.message);

    // Gemini CLI ends the turn when a lone call is denied, so its three come together.
    let verb = if agent == "gemini" { "together" } else { "run" };
    session
        .send(&format!(
            "{verb}: touch 1.txt ;; touch 2.txt ;; touch 3.txt"
        ))
        .await;
    for (number, answer) in [(1, allow()), (2, deny()), (3, allow())] {
        let prompt = session.prompt().await;
        assert_eq!(command(&prompt), format!("touch {number}.txt"));
        session.answer(&prompt, answer).await;
    }
    session.idle().await;
    assert_eq!(
        ["1.txt", "2.txt", "3.txt"].map(|name| world.has(name)),
        [true, false, true]
    );

    let first = session
        .ask("run: mktemp same.XXXX ;; mktemp same.XXXX")
        .await;
    let response = one.respond(&first, allow()).await;
    assert_eq!(one.result().await.result, AnswerResult::Delivered);
    let second = session.prompt().await;
    assert_ne!(first.request_id, second.request_id);
    assert_eq!(
        world.call(&response).await.result,
        AnswerResult::Delivered,
        "a retry gets the first result"
    );
    assert_eq!(
        session.try_answer(&first, allow()).await.result,
        AnswerResult::TooLate,
        "a double tap"
    );
    session.answer(&second, deny()).await;
    session.idle().await;
    let made = world.path("").read_dir().unwrap().filter(|it| {
        it.as_ref()
            .unwrap()
            .file_name()
            .to_string_lossy()
            .starts_with("same.")
    });
    assert_eq!(made.count(), 1);

    // An answer given offline counts if its prompt is still open, and only then.
    for (file, closed_meanwhile) in [("offline.txt", false), ("stale.txt", true)] {
        let prompt = session.ask(&format!("run: touch {file}")).await;
        let _ = one.view.disconnected();
        one.respond(&prompt, allow()).await;
        if closed_meanwhile {
            session.answer(&prompt, deny()).await;
        }
        one.reconnect(&world.client).await;
        assert_eq!(
            one.result().await.result,
            if closed_meanwhile {
                AnswerResult::TooLate
            } else {
                AnswerResult::Delivered
            }
        );
        session.idle().await;
        assert_eq!(world.has(file), !closed_meanwhile);
    }
    assert!(
        one.view
            .notices()
            .last()
            .unwrap()
            .text
            .contains("came too late")
    );
    other.socket.send(&ClientMessage::Ping).await.unwrap();
    other
        .until("it has caught up", |tab| {
            matches!(tab.frames.last(), Some(ServerMessage::Pong { .. }))
        })
        .await;
    assert!(other.view.open_prompts().is_empty());
}

async fn beside_a_terminal(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let terminal = Terminal::attach(&world, &session).await;

    terminal.enter("run: touch typed.txt").await;
    session.prompt().await;
    dialog_is_read(&terminal, &session).await;
    terminal.press("1");
    world.gains("typed.txt").await;
    session.idle().await;
    let decided = async || {
        session
            .ledger()
            .await
            .pop()
            .filter(|it| it.outcome != Outcome::Unknown)
            .map(|it| (it.outcome, it.by.kind))
    };
    assert_eq!(
        eventually("the ledger has it", decided).await,
        (Outcome::Allowed, ActorKind::Terminal)
    );
    assert_eq!(session.messages().await, ["run: touch typed.txt"]);

    let prompt = session.ask("run: touch moved.txt").await;
    dialog_is_read(&terminal, &session).await;
    let before = terminal.screen();
    terminal.press("Down");
    until("the cursor has moved", || terminal.screen() != before).await;
    session.send("1 moment please").await;
    terminal.pause().await;
    assert_eq!(
        session.prompts().await,
        std::slice::from_ref(&prompt),
        "the message selects nothing"
    );
    session.answer(&prompt, deny()).await;
    session.reply("You said: 1 moment please").await;
    terminal.lacks(dialog_text(&session)).await;
    assert!(!world.has("moved.txt"));

    let prompt = session.ask("run: touch raced.txt").await;
    dialog_is_read(&terminal, &session).await;
    let (result, ()) = tokio::join!(session.try_answer(&prompt, deny()), async {
        terminal.press("1")
    });
    session.idle().await;
    let expected = if world.has("raced.txt") {
        (AnswerResult::TooLate, Outcome::Allowed)
    } else {
        (AnswerResult::Delivered, Outcome::Denied)
    };
    assert_eq!(
        (
            result.result,
            eventually("the ledger has it", decided).await.0
        ),
        expected,
        "{}",
        result.message
    );

    terminal.press("C-u");
    terminal.paste("my draft");
    terminal.shows("my draft").await;
    session.exchange("run: touch beside.txt", allow()).await;
    assert!(world.has("beside.txt"));
    terminal.shows("my draft").await;
    terminal.pause().await;
    terminal.press("Enter");
    assert_eq!(
        world.model.hears_message("my draft").await.message().trim(),
        "my draft"
    );
}

async fn no_ghosts(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let terminal = Terminal::attach(&world, &session).await;

    let prompt = session.ask("run: touch resized.txt").await;
    for (columns, rows) in [(50, 30), (120, 40), (64, 30)] {
        session.resize(columns, rows).await;
        assert_eq!(session.prompts().await, std::slice::from_ref(&prompt));
    }
    session.answer(&prompt, allow()).await;
    let before = session.idle().await.conversation_id;
    assert!(world.has("resized.txt"));
    session.resize(120, 40).await;

    terminal
        .enter(if agent == "codex" { "/new " } else { "/clear " })
        .await;
    terminal.lacks("resized.txt").await;
    terminal.pause().await;
    terminal.enter("run: touch fresh.txt").await;
    let prompt = session.prompt().await;
    assert_eq!(command(&prompt), "touch fresh.txt");
    assert!(
        world
            .model
            .heard()
            .pop()
            .unwrap()
            .messages
            .iter()
            .all(|message| !message.contains("resized"))
    );
    assert_ne!(session.state().await.conversation_id, before);
    session
        .row("the mark of a new conversation", |row| {
            format!("{:?}", row.body).contains("Cleared")
        })
        .await;

    let agent_group = rustix::process::Pid::from_raw(session.process_id()).unwrap();
    rustix::process::kill_process_group(agent_group, rustix::process::Signal::KILL).unwrap();
    session
        .until("the session has ended", |it| it.status == Status::Ended)
        .await;
    assert!(session.prompts().await.is_empty() && !world.has("fresh.txt"));
    assert_eq!(
        session.try_answer(&prompt, allow()).await.result,
        AnswerResult::TooLate
    );
    terminal.shows("[exit").await;
}
