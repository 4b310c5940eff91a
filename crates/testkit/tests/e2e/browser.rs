//! The main job, clicked in Chromium.

use beckon_testkit::{
    Terminal, World,
    browser::{Browser, BrowserKey, DESKTOP, PHONE, button, css, field},
};
use beckon_web::ws_types::calls::StartSession;

use crate::{OVERLAY, dialog_is_read, dialog_text, option, page_of};

for_each_agent!(a_prompt_is_answered_from_any_tab);

async fn a_prompt_is_answered_from_any_tab(agent: &str) {
    let world = World::start().await;
    // The short form, as a user types it.
    let terminal = Terminal::run(
        &world,
        if agent == "claude" {
            &["claude", "--permission-mode", "manual"]
        } else {
            std::slice::from_ref(&agent)
        },
    );
    let listed = beckon_testkit::eventually("it is listed", async || {
        world
            .call(&beckon_web::ws_types::calls::ListSessions {})
            .await
            .pop()
    })
    .await;
    let session = beckon_testkit::Session::new(&world, listed);
    let browser = Browser::start().await;
    let phone = browser.pair(&world, PHONE).await;
    let desktop = browser
        .visit(&format!("{}s/{}", world.url(), session.id), DESKTOP)
        .await;

    desktop
        .type_text(field("Message"), "run: touch allowed.txt\n")
        .await;
    desktop
        .find(css(OVERLAY).with_text("touch allowed.txt"))
        .await;
    terminal.shows(dialog_text(&session)).await;
    phone
        .until(
            "the title counts it",
            "return document.title === '(1) Beckon'",
        )
        .await;
    phone.click(option("Allow")).await;
    world.gains("allowed.txt").await;
    desktop.lacks(OVERLAY).await;
    terminal.lacks(dialog_text(&session)).await;
    desktop
        .find(css(".decision").with_text("Allowed by Chrome on Linux"))
        .await;
    desktop.find(css(".assistant").with_text("Done")).await;

    let prompt = session.ask("run: touch denied.txt").await;
    let late = browser.visit(&world.url(), DESKTOP).await;
    late.find(OVERLAY).await;
    // The clock is set again once the app has loaded.
    beckon_testkit::eventually("the countdown is the server's", async || {
        let end = late.eval("return document.querySelector('[role=timer]').innerText.split(':').reduce((m, s) => m * 60 + +s) * 1000 + Date.now()").await;
        (end.as_u64().unwrap().abs_diff(prompt.deadline.unwrap()) < 3000).then_some(())
    })
    .await;
    late.click(option("Deny")).await;
    phone.lacks(OVERLAY).await;
    session.idle().await;
    assert!(!world.has("denied.txt"));

    session.send("run: touch typed.txt").await;
    phone.find(OVERLAY).await;
    dialog_is_read(&terminal, &session).await;
    terminal.press("1");
    world.gains("typed.txt").await;
    for page in [&phone, &desktop, &late] {
        page.lacks(OVERLAY).await;
    }
    assert_eq!(desktop.console_errors().await, [""; 0]);
    terminal.press("C-\\");
    terminal.shows("The agent is still running").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn geminis_questions_are_answered_by_tap_by_text_and_by_keyboard() {
    let world = World::start().await;
    let session = world.session("gemini").await;
    let page = page_of(&world, &session, PHONE).await;
    session.send("ask: choice").await;
    page.click(option("SQLite")).await;
    world.model.hears_result(r#"{"0":"SQLite"}"#).await;

    session.send("ask: text").await;
    page.type_text(field("Your answer"), "my-app").await;
    page.click(option("Submit")).await;
    world.model.hears_result(r#"{"0":"my-app"}"#).await;

    session.send("ask: multi yesno").await;
    for choice in ["Audit", "Yes"] {
        page.click(css(".choice").with_text(choice)).await;
    }
    page.assert_accessible().await;
    page.click(option("Submit")).await;
    world.model.hears_result(r#"{"0":"Audit","1":"Yes"}"#).await;

    session.send("ask: long").await;
    page.find(css("button:enabled").with_text("Teal")).await;
    page.until(
        "the sheet has the focus",
        "return document.activeElement.role === 'dialog'",
    )
    .await;
    // The header's two buttons and its link, the body, and Red come first.
    for _ in 0..6 {
        page.press(&[BrowserKey::Tab]).await;
    }
    page.press(&[BrowserKey::Enter]).await;
    world.model.hears_result(r#"{"0":"Green"}"#).await;

    session.send("/theme").await;
    page.find(css(".cells").with_text("Theme")).await;
    page.assert_accessible().await;
    page.click(option("Esc")).await;
    session.idle().await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_review_goes_from_claude_to_codex_and_back() {
    let world = World::start().await;
    let parent = world.session("claude").await;
    let browser = Browser::start().await;
    let page = browser.pair(&world, DESKTOP).await;
    page.click(css("a").with_text("Claude Code")).await;
    parent.turn("the first draft").await;

    page.click(button("Send to…")).await;
    page.fill(field("Instruction"), "run: touch reviewed.txt")
        .await;
    page.assert_accessible().await;
    page.click(button("Start review")).await;
    world.model.hears_message("You said: the first draft").await;
    parent.ask("run: touch parent.txt").await;
    page.find(
        css(OVERLAY)
            .within(".review-panel")
            .with_text("touch reviewed.txt"),
    )
    .await;
    page.assert_accessible().await;

    let other = browser
        .visit(&format!("{}s/{}", world.url(), parent.id), PHONE)
        .await;
    other.click(button("Minimise reviews")).await;
    other
        .find(css(".pill").with_text("Reviews · 1 waiting"))
        .await;
    other.click(".pill.reviews").await;
    page.reload().await;
    page.click(button("Allow").within(".review-panel")).await;
    world.gains("reviewed.txt").await;
    assert!(
        !world.has("parent.txt") && parent.prompts().await.len() == 1,
        "the session behind the panel is not answered"
    );

    let drag = |kind: &str, x: i32| serde_json::json!({"type": kind, "x": x, "y": 98, "button": "left", "buttons": 1, "clickCount": 1});
    for (kind, x) in [
        ("mousePressed", 1100),
        ("mouseMoved", 1090),
        ("mouseReleased", 1090),
    ] {
        page.cdp("Input.dispatchMouseEvent", drag(kind, x)).await;
    }
    page.until(
        "the panel has moved",
        "return document.querySelector('.review-panel').offsetLeft === 814",
    )
    .await;
    page.click(button("Send back")).await;
    page.click(button("Minimise reviews")).await;
    page.click(option("Deny")).await;
    world
        .model
        .hears_message("Codex reviewed this and says")
        .await;
    page.shows("A review by Codex began here").await;

    world.write("notes.txt", "changed\n");
    page.click(button("Session menu")).await;
    page.click(button("Send the changes to…")).await;
    page.find(css(".quoted").with_text("+changed")).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_inbox_holds_every_sessions_prompts_and_outlives_the_server() {
    let mut world = World::start().await;
    let first = world.session("claude").await;
    let second = world
        .launch(&StartSession {
            title: "Second".into(),
            ..world.request("codex")
        })
        .await;
    first.ask("run: touch first.txt").await;
    second.ask("run: touch second.txt").await;
    let page = page_of(&world, &first, PHONE).await;
    page.click(option("Minimise")).await;
    page.lacks(OVERLAY).await;
    page.click(button("Inbox, 2 waiting")).await;
    page.find(".modal .item").await;
    let listed = page.texts(".modal .item").await;
    assert!(
        listed[0].contains("Claude Code · project") && listed[1].contains("Codex · project"),
        "{listed:?}"
    );
    page.assert_accessible().await;
    page.click(css(".modal .item").with_text("second.txt"))
        .await;

    world.kill_server();
    page.shows("Offline").await;
    page.click(option("Allow")).await;
    page.shows("waits for the connection").await;
    page.type_text(field("Message"), "sent offline").await;
    page.click(button("Queue")).await;
    page.find(css(".queued").with_text("Unsent")).await;
    page.assert_accessible().await;
    world.serve(&[]).await;
    world.gains("second.txt").await;
    page.shows("was delivered").await;
    page.click(button("1 waiting for you")).await;
    page.click(option("Deny")).await;
    first.reply("You said: sent offline").await;
    assert!(!world.has("first.txt"));
    assert_eq!(
        first.messages().await,
        ["run: touch first.txt", "sent offline"]
    );
}
