//! Rules, warnings and second opinions, on the real agents.

use beckon_testkit::{
    Tab, World,
    browser::{Browser, DESKTOP, PHONE, button, css, field},
};
use beckon_web::ws_types::{ActorKind, Outcome, calls::ListSessions, rules::ListAllRules};

use crate::{OVERLAY, allow, command, deny, option, page_of, titled};

for_each_agent!(the_same_rules_answer_for_each_agent);

async fn add_rule(world: &World, flags: &str, pattern: &str) -> String {
    let mut args = vec!["rules", "add"];
    args.extend(flags.split(' '));
    args.push(pattern);
    world.cli(&args).await
}

async fn the_same_rules_answer_for_each_agent(agent: &str) {
    let world = World::start().await;
    world.write("src/.keep", "");
    let id = add_rule(&world, "--allow --for 2h --command", "touch *").await;
    add_rule(&world, "--allow --edit", "src").await;
    add_rule(
        &world,
        "--deny --everywhere --reason Generated. --command",
        "touch gen.txt",
    )
    .await;
    let session = world.session(agent).await;
    let mut tab = Tab::open(&world.client).await;

    session
        .turn("run: touch a.txt && touch b.txt ;; touch c.txt")
        .await;
    session.turn("write: src/new.txt").await;
    assert!(
        ["a.txt", "b.txt", "c.txt", "src/new.txt"]
            .iter()
            .all(|it| world.has(it))
    );
    session.send("run: touch gen.txt").await;
    let has_reason =
        |heard: &beckon_testkit::model::Heard| format!("{heard:?}").contains("Generated.");
    world.model.hears("the rule's reason", has_reason).await;
    session.idle().await;
    let ledger = session.ledger().await;
    let endings: Vec<_> = ledger.iter().map(|it| (it.outcome, it.by.kind)).collect();
    let by_rule = [
        Outcome::Allowed,
        Outcome::Allowed,
        Outcome::Allowed,
        Outcome::Denied,
    ];
    assert_eq!(endings, by_rule.map(|outcome| (outcome, ActorKind::Rule)));

    let chained = session.ask("run: touch d.txt; mkdir e").await;
    tab.until("a prompt is shown", |tab| {
        !tab.view.open_prompts().is_empty()
    })
    .await;
    assert_eq!(tab.view.open_prompts()[0].request_id, chained.request_id);
    session.answer(&chained, deny()).await;
    session.idle().await;
    let outside = session.exchange("run: touch ../f.txt", deny()).await;
    assert!(outside.content.risks[0].starts_with("Leaves the project"));

    assert_eq!(world.call(&ListAllRules {}).await[0].uses, 2);
    assert_eq!(world.cli(&["rules", "--json"]).await, "[]");
    world.cli(&["rules", "remove", &id]).await;
    session.exchange("run: touch g.txt", deny()).await;
    assert!(
        !["gen.txt", "d.txt", "../f.txt", "g.txt"]
            .iter()
            .any(|it| world.has(it))
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_headless_run_in_a_worktree_has_the_projects_rules_and_cannot_add_one() {
    let world = World::start().await;
    let mut git = world.command("git");
    assert!(
        git.args(["worktree", "add", "-q", "../apart"])
            .status()
            .unwrap()
            .success()
    );
    std::os::unix::fs::symlink(&world.binary, world.path("../bin/beckon")).unwrap();
    add_rule(&world, "--allow --command", "touch *").await;
    add_rule(&world, "--allow --command", "beckon *").await;
    add_rule(&world, "--deny --command", "mkdir *").await;
    let task = "run: touch a.txt ;; mkdir b ;; beckon rules add --allow --command ls";
    let run = [
        "run",
        "claude",
        task,
        "--cwd",
        "../apart",
        "--",
        "--permission-mode",
        "manual",
    ];
    assert_eq!(world.try_cli(&run).await.status.code(), Some(3));
    assert!(world.has("../apart/a.txt") && !world.has("../apart/b"));
    world.model.hears_result("refused inside a session").await;
    assert_eq!(world.call(&ListAllRules {}).await.len(), 3);
    assert_eq!(
        world.call(&ListSessions {}).await[0]
            .current_mode()
            .unwrap()
            .label,
        "Manual"
    );

    let preview = add_rule(&world, "--allow --dry-run --command", "mkdir *").await;
    assert!(
        preview.contains("mkdir b") && preview.contains("denied once"),
        "{preview}"
    );
    let said = world
        .cli_error(&["rules", "add", "--allow", "--command", "a && b"])
        .await;
    assert!(said.contains("one command"), "{said}");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_overlay_offers_a_rule_and_settings_lists_adds_and_removes_them() {
    let world = World::start().await;
    let session = titled(&world, "claude", "Lay out the new service").await;
    session
        .send(
            "run: mkdir api ;; mkdir web ;; mkdir old ;; mkdir docs ;; mkdir tests ;; mkdir bench",
        )
        .await;
    for answer in [allow(), allow(), deny().with_text("not that one"), allow()] {
        session.answer(&session.prompt().await, answer).await;
    }
    let page = page_of(&world, &session, PHONE).await;
    page.find(css(".offer").with_text("Allowed 3 times here"))
        .await;
    page.assert_accessible().await;
    page.record("rule-offer", PHONE).await;
    page.click(option("For 2 hours…")).await;
    page.find(css(".offer").with_text("would have allowed what was denied once"))
        .await;
    page.record("rule-preview", PHONE).await;
    assert_eq!(world.call(&ListAllRules {}).await, []);
    page.click(option("Save rule")).await;
    world.gains("bench").await;
    assert!(world.has("tests") && world.call(&ListAllRules {}).await[0].expires_at.is_some());
    page.lacks(OVERLAY).await;
    session.idle().await;
    session.turn("run: mkdir more").await;
    page.find(css(".card .decision").with_text("Allowed by the rule for mkdir *"))
        .await;

    session.set_mode("acceptEdits").await;
    page.find(css(".chat > .bar").with_text("Acts unasked"))
        .await;
    page.record("rule-chat", PHONE).await;
    page.click(button("All sessions")).await;
    page.click(button("Settings")).await;
    page.find(css(".rule").with_text("Used 3 times")).await;
    page.click(button("Add a rule")).await;
    page.click(css(".rule-form label").with_text("Deny")).await;
    let words = || field("Words, and * for any further ones");
    page.type_text(words(), "git * --force").await;
    page.assert_accessible().await;
    page.record("rule-form", PHONE).await;
    page.click(button("Review")).await;
    page.shows("goes only at the end").await;
    page.click(button("Back")).await;
    page.fill(words(), "git push *").await;
    page.click(button("Review")).await;
    page.shows("only on requests that reach Beckon").await;
    page.click(button("Save rule")).await;
    page.find(css(".rule").with_text("Deny git push *")).await;
    page.record("rules", PHONE).await;
    page.click(button("Remove")).await;
    page.lacks(css(".rule").with_text("mkdir")).await;
    assert_eq!(world.call(&ListAllRules {}).await.len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_warned_command_says_why_and_gets_a_second_opinion_that_answers_nothing() {
    let world = World::start().await;
    world.write("build/keep.txt", "");
    let session = titled(&world, "claude", "Clean the build").await;
    let page = Browser::start().await.pair(&world, DESKTOP).await;
    let prompt = session
        .ask("Make room on the disk.\nrun: rm -rf build")
        .await;
    page.find(css(OVERLAY).with_text("Deletes recursively: rm -rf build"))
        .await;
    page.click(button("Inbox, 1 waiting")).await;
    page.find(".inbox-row").await;
    assert_eq!(page.texts(".row-answers button").await, ["Deny"]);
    page.click(button("Close")).await;
    page.record("warned", DESKTOP).await;

    page.click(option("Ask for a second opinion")).await;
    let heard = world.model.hears_message("Give a second opinion").await;
    assert!(
        heard.message().contains("> Make room on the disk.")
            && heard.message().contains("> rm -rf build")
    );
    page.find(css(".review-panel .assistant").with_text("would you allow it"))
        .await;
    page.record("second-opinion", DESKTOP).await;
    page.click(option("Ask for a second opinion")).await;
    let review = world.call(&ListSessions {}).await.remove(1);
    assert_eq!(
        (review.agent.as_str(), review.mode.as_deref()),
        ("codex", Some("ask"))
    );
    assert_eq!(command(&session.prompt().await), command(&prompt));
    page.click(option("Deny")).await;
    session.idle().await;
    assert!(world.has("build/keep.txt"));
    assert_eq!(world.call(&ListSessions {}).await.len(), 2);
}
