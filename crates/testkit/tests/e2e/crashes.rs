//! `kill -9` on the server loses no prompt and repeats no answer.

use beckon_testkit::{Tab, Terminal, World, eventually, until};
use beckon_web::ws_types::{AnswerResult, Outcome};

use crate::{allow, command, dialog_is_read, dialog_text};

for_each_agent!(with_a_prompt_open, at_each_step_of_delivery);

async fn with_a_prompt_open(agent: &str) {
    let mut world = World::start().await;
    let session = world.session(agent).await;
    let process = session.process_id();
    let prompt = session
        .ask("run: touch 1.txt ;; touch 2.txt ;; touch 3.txt")
        .await;
    world.restart().await;
    assert_eq!(session.prompts().await, std::slice::from_ref(&prompt));
    session.answer(&prompt, allow()).await;

    let second = session.prompt().await;
    world.kill_server();
    let terminal = Terminal::attach(&world, &session).await;
    dialog_is_read(&terminal, &session).await;
    terminal.press("1");
    world.gains("2.txt").await;
    until("the third command shows below the message", || {
        session.screen().matches("touch 3.txt").count() > 1
    })
    .await;
    terminal.shows(dialog_text(&session)).await;
    drop(terminal);

    world.serve(&[]).await;
    assert_ne!(
        session.try_answer(&second, allow()).await.result,
        AnswerResult::Delivered
    );
    let third = session.prompt().await;
    assert_eq!(
        (command(&third), world.has("3.txt")),
        ("touch 3.txt", false)
    );
    session.answer(&third, allow()).await;
    session.reply("Done").await;
    assert!(world.has("1.txt") && world.has("3.txt"));
    assert_eq!(
        (
            session.process_id(),
            session.ledger().await.len(),
            session.messages().await.len()
        ),
        (process, 3, 1)
    );
}

pub async fn at_each_step_of_delivery(agent: &str) {
    let mut world = World::start().await;
    let session = world.session(agent).await;
    for step in [
        "before-commit",
        "after-commit",
        "after-delivery",
        "after-close",
    ] {
        world.kill_server();
        let mut doomed = world.command(&world.binary);
        doomed.env("BECKON_CRASH_AT", step);
        world.serve_with(doomed, &[]).await;
        let line = format!("echo ran | tee -a {step}.txt");
        let prompt = session.ask(&format!("run: {line} ;; {line}")).await;
        let mut tab = Tab::open(&world.client).await;
        tab.respond(&prompt, allow()).await;
        while tab.receive().await.is_some() {}
        until("the terminal takes keys", || {
            session
                .tmux("display-message", &["-p", "#{pane_input_off}"])
                .trim()
                == "0"
        })
        .await;

        world.restart().await;
        tab.reconnect(&world.client).await;
        match (step, tab.result().await.result) {
            ("after-commit", AnswerResult::Failed) => {
                assert_eq!(session.prompt().await.request_id, prompt.request_id);
                session.answer(&prompt, allow()).await;
            }
            ("before-commit" | "after-delivery" | "after-close", AnswerResult::Delivered)
            | ("after-delivery", AnswerResult::Unsure) => {}
            other => panic!("{other:?}"),
        }
        // Until the adapter has caught up, the first one is shown as unconfirmed.
        let next = eventually("only the next prompt is open", async || {
            let oldest = session.prompts().await.into_iter().next();
            oldest.filter(|it| it.request_id != prompt.request_id)
        })
        .await;
        session.choose(&next, "deny").await;
        session.idle().await;
        assert_eq!(world.read(&format!("{step}.txt")), "ran\n", "{step}");
    }
    assert_eq!(
        session
            .ledger()
            .await
            .iter()
            .filter(|decision| decision.outcome == Outcome::Denied)
            .count(),
        4
    );
}

#[tokio::test]
async fn sessions_that_start_and_end_together_leave_the_others_running() {
    let world = World::start().await;
    world.write_script("../bin/gemini", "exec cat");
    let request = world.request("gemini");
    let bystander = world.launch(&request).await;
    let process = bystander.process_id();
    let come_and_go = async || {
        for _ in 0..5 {
            let session = world.launch(&request).await;
            world.cli(&["end", session.id.as_str()]).await;
        }
    };
    futures_util::future::join_all((0..10).map(|_| come_and_go())).await;
    assert_eq!(bystander.process_id(), process);
}

#[tokio::test]
async fn a_restart_ends_the_tmux_clients_of_the_killed_server() {
    let mut world = World::start().await;
    world.write_script("../bin/gemini", "exec yes");
    let session = world.launch(&world.request("gemini")).await;
    let clients = || session.tmux("list-clients", &["-F", "#{client_pid}"]);
    for _ in 0..5 {
        until("one client is attached", || clients().lines().count() == 1).await;
        let before = clients();
        world.restart().await;
        until("it has gone", || {
            !clients().lines().any(|client| client == before.trim())
        })
        .await;
    }
}
