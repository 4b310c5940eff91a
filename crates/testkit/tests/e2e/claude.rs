//! The prompts that only Claude Code has, and its answers by keys.

use beckon_testkit::{Session, Terminal, World, eventually, kit_binary, until};
use beckon_web::ws_types::{Answer, ItemBody, PromptType};
use rustix::process::{Pid, Signal, kill_process};

use crate::{allow, command, deny, dialog_is_read, form};

async fn questions_on(world: &World, session: &Session, before_answer: impl AsyncFn()) {
    let cases = [
        ("ask: choice", Answer::option("SQLite"), r#"="SQLite""#),
        ("ask: choice", Answer::text("DuckDB 2"), r#"="DuckDB 2""#),
        (
            "ask: multi",
            form(&[("0", &["Lint", "Audit"], None)]),
            r#"="Lint, Audit""#,
        ),
        (
            "ask: choice multi",
            form(&[("0", &[], Some("Files")), ("1", &["Tests"], None)]),
            r#"="Files", "Which checks?"="Tests""#,
        ),
    ];
    for (message, answer, heard) in cases {
        let prompt = session.ask(message).await;
        assert_eq!(prompt.content.prompt_type, PromptType::Question);
        session
            .capture(&format!("question-{}", message[5..].replace(' ', "-")))
            .await;
        before_answer().await;
        session.answer(&prompt, answer).await;
        world.model.hears_result(heard).await;
        session.idle().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn questions_and_reads_outside_the_folder() {
    let world = World::start().await;
    let session = world.session("claude").await;
    questions_on(&world, &session, async || {}).await;

    world.write("../other/a.txt", "first secret");
    world.write("../other/b.txt", "second secret");
    let [a, b] =
        ["../other/a.txt", "../other/b.txt"].map(|name| world.path(name).display().to_string());
    session.send(&format!("read: {a} ;; {b}")).await;
    let both = eventually("both ask", async || {
        Some(session.prompts().await).filter(|open| open.len() == 2)
    })
    .await;
    session.capture("permission-read").await;
    let of = |path: &str| {
        both.iter()
            .find(|prompt| prompt.content.folder.as_ref().unwrap().requested == path)
            .unwrap()
    };
    assert!(
        of(&a)
            .content
            .folder
            .as_ref()
            .unwrap()
            .root
            .ends_with("/project")
    );
    session.answer(of(&b), allow()).await;
    session.answer(of(&a), deny()).await;
    assert!(
        !world
            .model
            .hears_result("second secret")
            .await
            .results
            .concat()
            .contains("first secret")
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn mcp_tools_and_forms() {
    let world = World::start().await;
    world.add_mcp_server("demo", &kit_binary(), &["mcp"]);
    let session = world.session("claude").await;
    session
        .exchange(r#"mcp: demo.write {"path": "denied.txt"}"#, deny())
        .await;
    let prompt = session
        .ask(r#"mcp: demo.write {"path": "allowed.txt"}"#)
        .await;
    session.capture("permission-mcp").await;
    session.answer(&prompt, allow()).await;
    session.idle().await;
    assert!(world.has("allowed.txt") && !world.has("denied.txt"));

    session
        .choose(&session.ask("mcp: demo.form").await, "allow-always")
        .await;
    session
        .answer(
            &session.prompt().await,
            form(&[("name", &[], Some("web")), ("target", &["prod"], None)]),
        )
        .await;
    assert!(world.model.hears_result("web").await.results[0].contains("prod"));
    session.idle().await;

    // With someone at the terminal the form is shown there, and filled in by keys.
    let terminal = Terminal::attach(&world, &session).await;
    let prompt = session.ask("mcp: demo.form").await;
    terminal.shows("Where to deploy?").await;
    session.capture("question-form").await;
    session
        .answer(
            &prompt,
            form(&[
                ("name", &[], Some("api")),
                ("target", &["prod"], None),
                ("sure", &["false"], None),
            ]),
        )
        .await;
    let heard = world.model.hears_result("api").await.results.concat();
    assert!(heard.contains("prod") && heard.contains("false"), "{heard}");
    session.exchange("mcp: demo.form", deny()).await;
    world.model.hears_result("decline").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_sub_agents_request_is_answerable_here_and_at_the_terminal() {
    let world = World::start().await;
    let session = world.session("claude").await;
    let delegate = |file: &str| {
        format!(
            r#"tool: Agent {{"description": "helper", "prompt": "run: touch {file}", "subagent_type": "general-purpose"}}"#
        )
    };
    let prompt = session.ask(&delegate("held.txt")).await;
    assert!(
        command(&prompt) == "touch held.txt" && prompt.content.description.contains("sub-agent")
    );
    session.answer(&prompt, allow()).await;
    world.gains("held.txt").await;
    let child = session
        .row("the sub-agent's call", |row| {
            row.parent.is_some() && matches!(row.body, ItemBody::Tool(_))
        })
        .await;
    assert!(
        session
            .rows()
            .await
            .iter()
            .any(|row| Some(&row.id) == child.parent.as_ref())
    );

    let prompt = session.ask(&delegate("by-keys.txt")).await;
    let terminal = Terminal::attach(&world, &session).await;
    dialog_is_read(&terminal, &session).await;
    session.capture("permission-sub-agent").await;
    session.answer(&prompt, allow()).await;
    world.gains("by-keys.txt").await;

    session.ask(&delegate("typed.txt")).await;
    dialog_is_read(&terminal, &session).await;
    terminal.press("1");
    world.gains("typed.txt").await;
    session.idle().await;
}

fn has_running_hook(world: &World, session: &Session) -> bool {
    let folder = world.path(&format!("../data/run/{}", session.id));
    let hook = format!("hook {}", folder.display());
    let search = world.command("pgrep").args(["-f", &hook]).output();
    search.unwrap().status.success()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hook_ends_with_an_agent_that_is_killed_while_the_server_is_down() {
    let mut world = World::start().await;
    let session = world.session("claude").await;
    session.ask("run: touch no.txt").await;
    let agent = Pid::from_raw(session.process_id()).unwrap();
    world.kill_server();
    assert!(has_running_hook(&world, &session));
    kill_process(agent, Signal::KILL).unwrap();
    until("the hook has ended", || !has_running_hook(&world, &session)).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prompt_whose_hook_timed_out_is_answered_by_keys() {
    let mut world = World::prepare().await;
    world.env.insert("BECKON_HOOK_TIMEOUT".into(), "2".into());
    world.serve(&[]).await;
    let session = world.session("claude").await;
    let running = || has_running_hook(&world, &session);
    let timed_out = async || until("the hook has timed out", || !running()).await;

    for (message, answer) in [
        ("run: touch late.txt", allow()),
        ("run: touch no.txt", deny().with_text("not that one")),
        ("write: no.txt", deny()),
    ] {
        let prompt = session.ask(message).await;
        timed_out().await;
        assert_eq!(session.prompts().await, std::slice::from_ref(&prompt));
        session.answer(&prompt, answer).await;
        session.idle().await;
    }
    assert!(world.has("late.txt") && !world.has("no.txt"));
    world.model.hears_result("not that one").await;
    questions_on(&world, &session, timed_out).await;

    session.set_mode("plan").await;
    for answer in [Answer::text("Add 2 tests"), Answer::option("manual")] {
        let prompt = session.ask("plan").await;
        timed_out().await;
        session.answer(&prompt, answer).await;
        session.idle().await;
    }
    world.model.hears_result("Add 2 tests").await;
    session
        .until("the plan is approved", |it| {
            it.mode.as_deref() == Some("manual")
        })
        .await;
    assert!(
        session
            .ledger()
            .await
            .iter()
            .all(|decision| decision.by.name.is_some())
    );
}
