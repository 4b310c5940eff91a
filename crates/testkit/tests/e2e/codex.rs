//! The prompts that only Codex has, and Codex with no app-server.

use beckon_testkit::{Tab, World, eventually, kit_binary};
use beckon_web::ws_types::{Answer, ItemBody, rollback::ApplyRollback};

use crate::{allow, command, deny, form};

#[tokio::test(flavor = "multi_thread")]
async fn questions_permissions_and_mcp() {
    let world = World::start().await;
    world.add_mcp_server("demo", &kit_binary(), &["mcp"]);
    let session = world.session("codex").await;

    // Codex takes a blocking question only in Plan mode.
    session.set_mode("plan").await;
    let prompt = session.ask("ask: choice").await;
    session.capture("question-choice").await;
    session.choose(&prompt, "SQLite").await;
    world.model.hears_result(r#"["SQLite"]"#).await;
    session
        .exchange(
            "ask: choice long",
            form(&[
                ("Database", &[], Some("Files")),
                ("Colour", &["Teal"], None),
            ]),
        )
        .await;
    assert!(world.model.hears_result(r#"["Files"]"#).await.results[0].contains("Teal"));
    session.set_mode("default").await;
    for (answer, heard) in [
        (Answer::option("Blue"), r#""answer":"Blue""#),
        (Answer::text("Mauve"), r#""answer":"Mauve""#),
    ] {
        session.exchange(r#"tool: request_user_input_async {"questions": [{"title": "Which colour?", "options": ["Red", "Blue"]}]}"#, answer).await;
        world.model.hears_message(heard).await;
    }

    let grant = format!(
        r#"tool: request_permissions {{"reason": "To write", "permissions": {{"file_system": {{"write": [{:?}]}}}}}}"#,
        world.path("")
    );
    let prompt = session.ask(&grant).await;
    session.capture("permission-grant").await;
    session.answer(&prompt, deny()).await;
    session.turn("sh: touch early.txt").await;
    session
        .exchange(&grant, Answer::option("allow-always"))
        .await;
    session.turn("sh: touch granted.txt").await;
    assert!(world.has("granted.txt") && !world.has("early.txt"));

    let write = |name: &str| format!(r#"mcp: demo.write {{"path": {:?}}}"#, world.path(name));
    session.exchange(&write("denied.txt"), deny()).await;
    session
        .exchange(&write("allowed.txt"), Answer::option("allow-always"))
        .await;
    session.turn(&write("unasked.txt")).await;
    assert!(world.has("allowed.txt") && world.has("unasked.txt") && !world.has("denied.txt"));
    session
        .exchange(
            "mcp: demo.form",
            form(&[("name", &[], Some("web")), ("target", &["prod"], None)]),
        )
        .await;
    assert!(world.model.hears_result("web").await.results[0].contains("prod"));

    session
        .send("together: touch one.txt ;; touch two.txt")
        .await;
    let both = eventually("both ask", async || {
        Some(session.prompts().await).filter(|open| open.len() == 2)
    })
    .await;
    for prompt in both.iter().rev() {
        session
            .answer(
                prompt,
                if command(prompt) == "touch two.txt" {
                    allow()
                } else {
                    deny()
                },
            )
            .await;
    }
    session.idle().await;
    assert!(world.has("two.txt") && !world.has("one.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn without_an_app_server_the_pane_is_read() {
    let world = World::start().await;
    let real = which::which("codex").unwrap();
    world.write_script(
        "../bin/codex",
        &format!("[ \"$1\" = app-server ] && exit 2\nexec {real:?} \"$@\""),
    );
    assert!(
        world
            .cli(&["doctor"])
            .await
            .contains("app-server is unavailable")
    );
    let session = world.session("codex").await;

    let first = session.ask("run: touch same.txt ;; touch same.txt").await;
    assert_eq!(command(&first), "touch same.txt");
    session.answer(&first, allow()).await;
    world.gains("same.txt").await;
    std::fs::remove_file(world.path("same.txt")).unwrap();
    session
        .answer(&session.prompt().await, deny().with_text("once is enough"))
        .await;
    world.model.hears_message("once is enough").await;
    session.exchange("write: a.txt", allow()).await;
    assert!(world.has("a.txt") && !world.has("same.txt"));

    session.set_mode("plan").await;
    session
        .exchange("ask: choice", Answer::option("Redis"))
        .await;
    world.model.hears_result("Redis").await;
    session
        .exchange("ask: choice", Answer::text("DuckDB 2"))
        .await;
    world.model.hears_result("DuckDB 2").await;
    session.turn("!touch bang.txt").await;
    session.reply("touch bang.txt").await;
    assert!(!world.has("bang.txt"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_conversation_of_several_pages_and_rewinds_resumes_in_order() {
    let world = World::start().await;
    let session = world.session("codex").await;
    let mut kept = Vec::new();
    for number in 0..32 {
        kept.push(format!("message {number}"));
        session.turn(kept.last().unwrap()).await;
        if [3, 20].contains(&number) {
            let item_id = session.message(&kept.pop().unwrap()).await.id;
            world
                .call(&ApplyRollback {
                    session_id: session.id.clone(),
                    item_id,
                    ..Default::default()
                })
                .await;
        }
    }

    let session = world.resume(&session).await;
    let mut tab = Tab::open(&world.client).await;
    tab.subscribe(&session.id).await;
    let update = tab.view.load_older(&session.id);
    tab.apply(update).await;
    tab.until("the top has loaded", |tab| {
        !tab.view.transcript(&session.id).unwrap().has_older()
    })
    .await;
    let rows = tab.view.transcript(&session.id).unwrap().rows().iter();
    let shown = rows.filter_map(|row| {
        if let ItemBody::User { text, .. } = &row.body {
            Some(text)
        } else {
            None
        }
    });
    assert_eq!(Vec::from_iter(shown), Vec::from_iter(&kept));
}
