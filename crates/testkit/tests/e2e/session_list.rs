//! The list's order and marks, searching, and what the composer offers in mid-turn.

use beckon_testkit::{
    World,
    browser::{Browser, DESKTOP, PHONE, button, css, field},
};
use beckon_web::ws_types::calls::{ListConversations, RenameSession};
use serde_json::Value;

use crate::{allow, page_of, titled};

#[tokio::test(flavor = "multi_thread")]
async fn what_needs_you_is_first_and_the_rest_can_be_pinned_folded_and_deleted() {
    let world = World::start().await;
    let asking = titled(&world, "claude", "Asking").await;
    let ended = titled(&world, "claude", "Over").await;
    let unread = titled(
        &world,
        "codex",
        "A long title that cannot possibly fit on one line of a phone",
    )
    .await;
    ended.turn("the old words").await;
    world.cli(&["end", ended.id.as_str()]).await;
    unread.exchange("run: seq 12 > a.txt", allow()).await;
    asking.ask("run: touch b").await;
    let page = Browser::start().await.pair(&world, DESKTOP).await;
    page.click(button("Minimise")).await;
    page.find(css(".item:has(.unread)").with_text("+12 −0"))
        .await;
    assert_eq!(
        page.texts(css(".sessions > .project")).await,
        ["Needs you", "project", "Ended · 1"]
    );
    page.record("list", PHONE).await;
    page.set_screen(DESKTOP).await;

    page.click(css(".item").with_text("A long title")).await;
    unread.until("it is read", |it| !it.unread).await;
    page.click(button("Session menu")).await;
    page.click(button("Pin")).await;
    page.find(css(".project").with_text("Pinned")).await;

    let title = "Renamed since".to_owned();
    let session_id = ended.id.clone();
    world.call(&RenameSession { session_id, title }).await;
    let find = |query: &str| ListConversations {
        query: query.into(),
        limit: None,
    };
    assert_eq!(world.call(&find("renamed")).await[0].title, "Renamed since");
    page.click(button("Ended · 1")).await;
    page.click(css(".item").with_text("Renamed since")).await;
    page.click(button("Session menu")).await;
    page.click(button("Delete…")).await;
    page.click(button("Delete")).await;
    page.lacks(css(".item").with_text("Renamed since")).await;
    page.shows("Pick a session").await;
    assert_eq!(
        world.cli(&["search", "old words", "--json"]).await.trim(),
        "[]"
    );
    assert_eq!(
        world.call(&find("old words")).await.len(),
        1,
        "the agent's copy stays"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_hit_far_back_opens_in_place() {
    let world = World::start().await;
    let session = world.session("codex").await;
    for number in 0..45 {
        let words = if number == 6 {
            "请修复数据库连接"
        } else {
            "filler"
        };
        session.turn(&format!("{words} {number}")).await;
    }
    let hits: Vec<Value> =
        serde_json::from_str(&world.cli(&["search", "数据", "--json"]).await).unwrap();
    assert_eq!(
        (hits.len(), &hits[0]["sessionId"]),
        (2, &session.id.as_str().into())
    );

    let page = Browser::start().await.pair(&world, PHONE).await;
    page.type_text(field("Search sessions"), "said 数据").await;
    page.find(css(".hit")).await;
    page.record("search", PHONE).await;
    page.click(css(".hit")).await;
    page.find(css(".row.found").with_text("You said: 请修复"))
        .await;
    page.shows("filler 4\n").await;
    let in_view = "const box = document.querySelector('.found').getBoundingClientRect(); return box.top > 59 && box.bottom < 700";
    page.until("the hit is in view", in_view).await;
    page.record("found", PHONE).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_composer_offers_now_and_changes_the_model() {
    let world = World::start().await;
    let session = world.session("claude").await;
    let prompt = session
        .ask("run: touch began; until [ -e go ]; do sleep 0.1; done")
        .await;
    session.answer(&prompt, allow()).await;
    let page = page_of(&world, &session, PHONE).await;
    page.type_text(field("Message"), "use the other directory")
        .await;
    page.find(button("Queue")).await;
    page.record("send-now", PHONE).await;
    page.click(button("Send now")).await;
    page.shows("Next step").await;
    world.write("go", "");
    session.message("use the other directory").await;
    session.idle().await;

    page.click(css(".model:has([role=meter])")).await;
    page.shows("tokens").await;
    let choose =
        "const haiku = [...document.querySelectorAll('option')].find((it) => it.text === 'Haiku');
        if (!haiku) return false;
        haiku.selected = true;
        return haiku.parentElement.dispatchEvent(new Event('change', { bubbles: true }))";
    page.until("Haiku is chosen", choose).await;
    page.record("model", PHONE).await;
    page.click(button("Use for this session")).await;
    page.find(css(".model").with_text("Haiku")).await;
}
