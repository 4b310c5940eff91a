//! A prompt's sheet under a thumb: room for what is approved, who asks, and what was typed.

use beckon_testkit::{
    World,
    browser::{Engine, PHONE, Page, SMALL_PHONE, button, css, field},
};
use beckon_web::ws_types::Outcome;
use serde_json::json;

use crate::{OVERLAY, deny, option, page_in, page_of, titled};

for_each_engine!(nothing_typed_is_lost_or_dropped);

/// How many pixels of an element are inside the sheet's body.
async fn pixels_in_view(page: &Page, selector: &str) -> f64 {
    let script = "const body = document.querySelector('.sheet-body').getBoundingClientRect();
        const box = document.querySelector(arguments[0]).getBoundingClientRect();
        return box.top < body.top ? 0 : Math.min(box.bottom, body.bottom) - box.top";
    let pixels = page.eval_with(script, vec![json!(selector)]).await;
    pixels.as_f64().unwrap()
}

#[tokio::test(flavor = "multi_thread")]
async fn a_long_command_or_plan_gets_the_screen_and_says_that_there_is_more() {
    let world = World::start().await;
    let session = titled(&world, "codex", "Tidy the build scripts before the release").await;
    let page = page_of(&world, &session, SMALL_PHONE).await;
    let lines: Vec<_> = (1..=42)
        .map(|it| format!("touch build/step-{it}.txt"))
        .collect();
    session.send(&format!("run: {}", lines.join("\\n"))).await;
    page.find(css("button:enabled").with_text("Always Allow"))
        .await;
    assert!(pixels_in_view(&page, ".sheet pre").await > 200.0);
    let rows = "return new Set([...document.querySelectorAll('.answer-bar button')].map((it) => it.offsetTop)).size";
    assert_eq!(page.eval(rows).await, 1);
    page.assert_accessible().await;
    page.record("long-command", SMALL_PHONE).await;
    page.click(option("More")).await;
    page.eval("document.querySelector('.sheet-body').scrollTop = 1e6")
        .await;
    page.lacks(option("More")).await;
    page.click(option("Deny")).await;
    session.idle().await;

    let claude = titled(&world, "claude", "Move the orders to the new table").await;
    claude.set_mode("plan").await;
    page.open(&format!("s/{}", claude.id)).await;
    claude.send("plan: 30").await;
    page.find(option("More")).await;
    assert!(pixels_in_view(&page, ".sheet .markdown").await > 250.0);
    let is_cut = "const bar = document.querySelector('.sheet-actions'); return bar.scrollWidth > bar.clientWidth";
    assert_eq!(page.eval(is_cut).await, false);
    page.record("long-plan", SMALL_PHONE).await;

    page.type_text(field("Say what to change"), "Do not drop the old table")
        .await;
    page.click(option("Approve, and ask before edits")).await;
    page.shows("cannot carry your text").await;
    page.record("plan-with-text", SMALL_PHONE).await;
    assert!(claude.ledger().await.is_empty());
    page.click(option("Send my text, and keep planning")).await;
    world.model.hears_result("Do not drop the old table").await;
    assert_eq!(claude.ledger().await[0].outcome, Outcome::Denied);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_prompt_says_who_asks_and_why_and_a_foreign_one_looks_foreign() {
    let world = World::start().await;
    let reader = titled(&world, "claude", "Write the manual").await;
    let asker = titled(&world, "claude", "Fix the retry loop").await;
    let page = page_of(&world, &reader, PHONE).await;
    asker.send("Commit the fix").await;
    page.find(css(".sheet.foreign").with_text("From another session"))
        .await;
    page.find(css(".said").with_text("I'll commit it now."))
        .await;
    let who = page.find(css(".asker").with_text("project · main")).await;
    assert!(
        who.contains("Fix the retry loop") && who.contains("Claude Code"),
        "{who}"
    );
    page.assert_accessible().await;
    page.record("foreign", PHONE).await;

    page.click(".asker").await;
    page.find(css(".chat > .bar").with_text("Fix the retry loop"))
        .await;
    page.find(".sheet:not(.foreign)").await;
    page.record("command", PHONE).await;
    page.click(option("Allow, and use auto mode")).await;
    let in_auto = |it: &beckon_web::ws_types::Session| it.mode.as_deref() == Some("auto");
    asker.until("it is in auto mode", in_auto).await;
    page.find(css(".card .decision").with_text("use auto mode"))
        .await;
}

async fn nothing_typed_is_lost_or_dropped(engine: Engine) {
    let world = World::start().await;
    let own = titled(&world, "claude", "Own").await;
    let other = titled(&world, "claude", "Other").await;
    let page = page_in(engine, &world, &own, PHONE).await;
    let reason = || field("Deny, and say why");

    let foreign = other.ask("run: touch other.txt").await;
    page.type_text(reason(), "use the Makefile").await;
    let is_typed = "return document.querySelector('.sheet textarea').value.endsWith('Makefile')";
    page.until("it is typed", is_typed).await;
    own.ask("ask: multi choice").await;
    page.until("both wait", "return document.title === '(2) Beckon'")
        .await;
    page.find(css(OVERLAY).with_text("touch other.txt")).await;
    page.reload().await;
    // The overlay is made anew when the chat has loaded.
    page.find(".chat").await;
    assert_eq!(page.value(reason()).await, "use the Makefile");
    page.click(option("Allow")).await;
    page.shows("cannot carry your text").await;
    page.click(option("Back")).await;

    page.click(button("Inbox, 2 waiting")).await;
    page.find(css(".inbox-row").with_text("Draft")).await;
    page.click(css(".inbox-row .item").with_text("Which checks?"))
        .await;
    for choice in ["Audit", "Redis"] {
        page.click(css(".choice").with_text(choice)).await;
    }
    page.type_text(field("Which database?"), "version 7").await;
    page.click(option("Minimise")).await;
    page.click(button("2 waiting for you")).await;
    page.find(css(".choice:has(:checked)").with_text("Audit"))
        .await;

    other.answer(&foreign, deny()).await;
    page.find(css(".toast").with_text("You had typed: use the Makefile"))
        .await;
    let is_covered =
        "const title = document.querySelector('.sheet h2'), box = title.getBoundingClientRect();
        return document.querySelector('.toasts').getBoundingClientRect().bottom > box.top";
    assert_eq!(page.eval(is_covered).await, false);
    page.record("form", PHONE).await;
    page.reload().await;
    page.find(".chat").await;
    page.click(option("Submit")).await;
    let heard = world.model.hears_result("Redis: version 7").await;
    assert!(heard.results[0].contains("Audit") && !world.has("other.txt"));
    page.find(css(".decision").with_text("Redis: version 7"))
        .await;
}
