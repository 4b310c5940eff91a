//! What the app and the terminal client offer to a login with fewer rights.

use beckon_testkit::{
    Terminal, World,
    browser::{Browser, PHONE, Page, button, css},
};
use beckon_web::ws_types::{
    Rights,
    access::{CreatePairing, ListDevices},
};

use crate::{OVERLAY, dialog_text, option};

const STEERING: &str = ".composer, textarea, .row-actions button:not(.copy), [aria-label=Changes], [aria-label=Terminal], [aria-label='Session menu']";

async fn assert_cannot_steer(page: &Page) {
    assert_eq!(page.texts(STEERING).await, [""; 0]);
    assert!(!page.texts("button").await.concat().contains("New session"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_viewer_only_watches_and_an_answerer_only_answers_once() {
    let mut world = World::start().await;
    let session = world.session("claude").await;
    session.turn("hello").await;
    session.ask("run: touch a.txt ;; touch b.txt").await;
    let chat = format!("s/{}", session.id);

    let browser = Browser::start().await;
    let page = browser.pair_as(Rights::View, &world, PHONE).await;
    page.open(&chat).await;
    page.find(css(OVERLAY).with_text("may only view")).await;
    page.shows("You said: hello").await;
    assert_eq!(page.texts(".option, .second-opinion").await, [""; 0]);
    assert_cannot_steer(&page).await;
    page.record("viewer", PHONE).await;

    let rights = Rights::Answer;
    page.goto(&world.call(&CreatePairing { rights }).await.url)
        .await;
    page.find(option("Allow")).await;
    assert_eq!(page.texts(".option").await, ["Allow", "Deny"]);
    assert_cannot_steer(&page).await;
    page.click(option("Allow")).await;
    world.gains("a.txt").await;
    page.find(css(OVERLAY).with_text("touch b.txt")).await;
    page.click(option("Minimise")).await;
    page.click(button("Settings")).await;
    page.shows("View and answer").await;
    page.click(button("Log out")).await;
    page.click(button("Yes, log out")).await;
    page.shows("Pair with Beckon").await;
    assert_eq!(world.call(&ListDevices {}).await, []);

    let pairing = world.cli(&["pair", "--rights", "view", "--json"]).await;
    let pairing: serde_json::Value = serde_json::from_str(&pairing).unwrap();
    session.shows(dialog_text(&session)).await;
    let laptop = world.path("../laptop").display().to_string();
    world.env.insert("BECKON_HOME".into(), laptop);
    world
        .cli(&["login", pairing["url"].as_str().unwrap()])
        .await;
    let terminal = Terminal::run(&world, &["chat", session.id.as_str()]);
    terminal.shows("This login cannot answer it").await;
    terminal.press("y");
    terminal.press("Escape");
    terminal.shows("Ctrl+P shows").await;
    terminal.type_text("/");
    terminal.shows("/quit").await;
    assert!(!terminal.screen().contains("/rollback") && !world.has("b.txt"));
}
