//! The prompts that only Gemini CLI has.

use beckon_testkit::World;
use beckon_web::ws_types::{Answer, PromptType, calls::StartSession};

use crate::{allow, deny, form, labels};

#[tokio::test(flavor = "multi_thread")]
async fn ask_user_in_every_form() {
    let world = World::start().await;
    let session = world.session("gemini").await;
    let several = form(&[
        ("0", &["Redis"], None),
        ("1", &["Tests"], None),
        ("2", &[], Some("demo")),
        ("3", &["Yes"], None),
    ]);
    let cases = [
        ("long", Answer::option("Teal"), r#"{"0":"Teal"}"#),
        ("choice", Answer::text("Mongo 2"), r#"{"0":"Mongo 2"}"#),
        ("yesno", Answer::option("No"), r#"{"0":"No"}"#),
        (
            "text",
            Answer::text("line 1\nline 2"),
            r#"{"0":"line 1\nline 2"}"#,
        ),
        (
            "multi",
            form(&[("0", &["Lint", "Audit"], None)]),
            r#"{"0":"Lint, Audit"}"#,
        ),
        (
            "multi",
            form(&[("0", &["Tests"], Some("Fuzz"))]),
            r#"{"0":"Tests, Fuzz"}"#,
        ),
        (
            "choice multi text yesno",
            several,
            r#"{"0":"Redis","1":"Tests","2":"demo","3":"Yes"}"#,
        ),
    ];
    for (kind, answer, heard) in cases {
        let prompt = session.ask(&format!("ask: {kind}")).await;
        session
            .capture(&format!("question-{}", kind.replace(' ', "-")))
            .await;
        session.answer(&prompt, answer).await;
        world.model.hears_result(heard).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn mcp_fetch_warnings_loops_outside_reads_and_quota() {
    let world = World::start().await;
    world.add_mcp_server("demo", &beckon_testkit::kit_binary(), &["mcp"]);
    let session = world.session("gemini").await;
    session
        .exchange(r#"mcp: demo.write {"path": "denied.txt"}"#, deny())
        .await;
    let prompt = session
        .ask(r#"mcp: demo.write {"path": "allowed.txt"}"#)
        .await;
    assert_eq!(
        prompt.content.tool_input.as_ref().unwrap()["path"],
        "allowed.txt"
    );
    session.capture("permission-mcp").await;
    session.answer(&prompt, allow()).await;
    session.idle().await;
    assert!(world.has("allowed.txt") && !world.has("denied.txt"));

    let prompt = session
        .ask(&format!(
            r#"tool: web_fetch {{"prompt": "Summarise {}/"}}"#,
            world.model.url
        ))
        .await;
    assert_eq!(prompt.content.title, "Fetch a web page");
    session.capture("permission-fetch").await;
    session.answer(&prompt, allow()).await;
    world
        .model
        .hears("the fetch's result", |it| {
            it.message().contains("web_fetch") && it.results.len() == 1
        })
        .await;

    let prompt = session.ask("write: package.json").await;
    assert!(
        prompt.content.warnings[0].contains("Build File Modification"),
        "{prompt:?}"
    );
    assert_eq!(labels(&prompt), ["Allow", "Deny"]);
    session.capture("permission-with-warning").await;
    session.answer(&prompt, deny()).await;

    let prompt = session.ask("loop").await;
    assert_eq!(prompt.content.prompt_type, PromptType::LoopDetected);
    session.capture("loop-detected").await;
    session.choose(&prompt, "stop").await;
    session.shows("halted").await;
    session.idle().await;
    session.capture("none-loop-halted").await;

    world.write("../other/a.txt", "a secret");
    let outside = world.path("../other/a.txt").display().to_string();
    let prompt = session.ask(&format!("look at @{outside}")).await;
    assert_eq!(
        prompt
            .content
            .folder
            .as_ref()
            .map(|it| it.requested.as_str()),
        Some(outside.as_str()),
        "{prompt:?}"
    );
    session.capture("permission-read").await;
    session.answer(&prompt, allow()).await;
    world.model.hears_result("a secret").await;

    let prompt = session.ask("quota").await;
    assert_eq!(labels(&prompt), ["Keep trying", "Stop"]);
    session.capture("question-quota").await;
    session.choose(&prompt, "Stop").await;
    session.turn("hello").await;
    session.reply("You said: hello").await;
    assert!(!world.has("package.json"));
}

#[tokio::test(flavor = "multi_thread")]
async fn start_up_declines_the_nudge_and_trusts_every_folder() {
    let mut world = World::prepare().await;
    world.env.insert("TERM_PROGRAM".into(), "vscode".into());
    world.serve(&[]).await;
    world.edit_json("../home/.gemini/settings.json", |settings| {
        (
            settings["security"]["folderTrust"]["enabled"],
            settings["ide"]["hasSeenNudge"],
        ) = (true.into(), false.into());
    });
    world.write("../extra/a.txt", "in the extra folder");
    let extra = world.path("../extra").display().to_string();
    let args = vec!["--include-directories".into(), extra.clone()];
    let session = world
        .launch(&StartSession {
            args,
            trust: true,
            message: format!("read: {extra}/a.txt"),
            ..world.request("gemini")
        })
        .await;
    world.model.hears_result("in the extra folder").await;
    assert_eq!(session.ledger().await, []);
    assert_eq!(session.messages().await.len(), 1);

    let prompt = session.ask("/privacy").await;
    session.capture("question-privacy").await;
    session.choose(&prompt, "deny").await;
    session.idle().await;
}
