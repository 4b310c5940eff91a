//! What was decided, in the chat and in the history.

use beckon_testkit::{
    World,
    browser::{PHONE, button, css, field},
};
use beckon_web::ws_types::Answer;

use crate::{allow, deny, form, page_of, titled};

for_each_agent!(a_decision_is_in_its_tools_row);

async fn a_decision_is_in_its_tools_row(agent: &str) {
    let world = World::start().await;
    let session = world.session(agent).await;
    let prompt = session.exchange("run: touch a.txt", allow()).await;
    let decision = session.ledger().await.remove(0);
    assert_eq!(decision.prompt.request_id, prompt.request_id);
    let is_its_row = |row: &beckon_web::ws_types::Item| Some(&row.id) == decision.tool_row.as_ref();
    let row = session.row("its call", is_its_row).await;
    assert!(format!("{:?}", row.body).contains("touch a.txt"), "{row:?}");
}

#[tokio::test(flavor = "multi_thread")]
async fn runs_of_calls_fold_and_the_history_opens_to_what_was_shown() {
    let world = World::start().await;
    let session = titled(&world, "claude", "Set up the project").await;
    session
        .send("run: touch a ;; git init -q sub ;; touch c")
        .await;
    for answer in [
        allow(),
        Answer::option("allow-always"),
        deny().with_text("c is generated"),
    ] {
        session.answer(&session.prompt().await, answer).await;
    }
    session.idle().await;
    let answers = form(&[("0", &["Lint", "Audit"], None), ("1", &["Redis"], None)]);
    session.exchange("ask: multi choice", answers).await;

    let page = page_of(&world, &session, PHONE).await;
    page.find(css(".decision").with_text("Lint, Audit")).await;
    page.find(css(".run > summary").with_text("1 denied")).await;
    page.click(button("3 tool calls")).await;
    page.find(css(".run .card .decision").with_text("c is generated"))
        .await;
    page.find(css(".run .card .decision").with_text("git init"))
        .await;
    page.assert_accessible().await;
    page.record("chat-records", PHONE).await;

    page.click(button("All sessions")).await;
    page.click(button("History")).await;
    page.find(css(".history .item").with_text("Lint, Audit"))
        .await;
    assert_eq!(page.texts(".history .item").await.len(), 4);
    page.assert_accessible().await;
    page.record("history", PHONE).await;
    page.type_text(field("Search").within(".history"), "TOUCH")
        .await;
    page.lacks(css(".history .item").with_text("git init"))
        .await;
    page.type_text(field("Outcome"), "Denied").await;
    page.lacks(css(".history .item").with_text("touch a")).await;
    page.click(css(".history .item").with_text("touch c")).await;
    let record = page.find(css(".record").with_text("c is generated")).await;
    assert!(
        record.contains("Always Allow") && record.contains("Set up the project"),
        "{record}"
    );
    page.assert_accessible().await;
    page.record("record", PHONE).await;
}
