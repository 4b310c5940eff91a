//! Reading what a turn did, commenting on it and shipping it, in a browser and in the terminal client.

use beckon_testkit::{
    Session, Terminal, World,
    browser::{DESKTOP, Engine, PHONE, button, css, field},
};

use crate::{allow, commit_all, option, page_in, page_of, sh, steering::pixel};

const BEFORE: &str = "use std::time::Duration;

/// How long to wait before the next attempt, which the server may well have an opinion on.
fn delay(attempt: u32) -> Duration {
    Duration::from_millis(100 * attempt as u64)
}
";

const WORK: &str = "sed -i 's/100 \\* attempt/250 << attempt/' src/retry.rs
    mv notes.md docs.md; cp ../pixel.png logo.png; seq 500 > src/numbers.txt";

/// A session whose one turn has edited, renamed and added files with a shell command.
async fn worked(world: &World) -> Session {
    world.write("src/retry.rs", BEFORE);
    world.write("notes.md", "# Notes\n");
    world.write("../work.sh", WORK);
    std::fs::write(world.path("../pixel.png"), pixel()).unwrap();
    commit_all(world);
    let session = world.session("claude").await;
    session.exchange("run: sh ../work.sh", allow()).await;
    // After a hand edit before the last snapshot, nothing says whether the turn removed `notes.md`.
    session
        .until("its changes are counted", |it| it.changes.files == 4)
        .await;
    session
}

for_each_engine!(comments_go_as_one_message);

async fn comments_go_as_one_message(engine: Engine) {
    let world = World::start().await;
    let session = worked(&world).await;
    let page = page_in(engine, &world, &session, PHONE).await;
    page.click(css(".changes-chip").with_text("+501 −1")).await;
    page.shows("Renamed from notes.md").await;
    page.until(
        "the image is drawn",
        "return document.querySelector('.binary img')?.naturalWidth === 1",
    )
    .await;
    page.click(css(".file-list > button")).await;
    page.click(css(".file-list .item").with_text("src/retry.rs"))
        .await;
    page.click(css(".code-line.added").with_text("from_millis"))
        .await;
    assert_eq!(
        page.texts(css(".code-line.added mark")).await.concat(),
        "250 <<"
    );
    page.type_text(field("Comment on src/retry.rs:5"), "Cap it at five seconds")
        .await;
    page.click(css(".code-line").with_text("fn delay")).await;
    page.type_text(field("Comment on src/retry.rs:4"), "Keep this")
        .await;

    page.reload().await;
    page.click(css(".totals")).await;
    page.click(button("Send 2 comments")).await;
    let heard = world.model.hears_message("Cap it").await;
    let places = [
        "src/retry.rs:4\n> fn delay(attempt: u32) -> Duration {\nKeep this",
        "src/retry.rs:5\n",
    ];
    assert!(
        places.iter().all(|it| heard.message().contains(it)),
        "{heard:?}"
    );
    session.reply("You said:").await;
    assert_eq!(session.messages().await.len(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_file_is_reverted_and_the_rest_is_committed_and_pushed() {
    let world = World::start().await;
    let session = worked(&world).await;
    sh(
        &world,
        "git init -q --bare ../far; git remote add origin ../far; echo mine > by-hand.txt",
    );
    let page = page_of(&world, &session, PHONE).await;
    page.shows("4 files").await;
    page.record("chip", PHONE).await;
    page.click(css(".totals")).await;
    page.shows("By “run: sh ../work.sh”").await;
    page.click(css(".changed-file > header > button").with_text("numbers.txt"))
        .await;
    page.click(css(".code-line.removed")).await;
    page.type_text(field("Comment on src/retry.rs:5"), "Why did this go?")
        .await;
    page.record("changes", PHONE).await;

    page.click(button("Revert this file")).await;
    page.shows("Reverted docs.md").await;
    assert!(world.has("notes.md") && !world.has("docs.md"));
    page.click(button("Undo")).await;
    world.gains("docs.md").await;

    // A prompt is not hidden by the pane.
    session.send("run: touch later.txt").await;
    page.find(option("Allow")).await;
    page.record("changes-prompt", PHONE).await;
    page.click(option("Allow")).await;
    session.idle().await;

    page.click(button("Commit…")).await;
    page.type_text(field("Commit message"), "Back off between retries")
        .await;
    page.record("commit", PHONE).await;
    page.click(button("Commit")).await;
    page.shows("5 files changed").await;
    assert_eq!(sh(&world, "git status --porcelain"), "?? by-hand.txt\n");
    page.click(button("Push main")).await;
    page.shows("new branch").await;
    assert_eq!(
        sh(&world, "git -C ../far log -1 --format=%s main"),
        "Back off between retries\n"
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_wide_screen_has_the_pane_beside_the_chat_and_a_place_opens_its_file() {
    let world = World::start().await;
    let session = worked(&world).await;
    session.turn("See src/numbers.txt:450.").await;
    let page = page_of(&world, &session, DESKTOP).await;
    page.click(css("[data-place]")).await;
    page.find(css(".wanted").with_text("450")).await;
    page.click(button("Its folder")).await;
    page.click(css(".entries .item").with_text("retry.rs"))
        .await;
    page.find(css(".code-line .h-keyword").with_text("fn"))
        .await;
    page.record("files", DESKTOP).await;

    page.click(css("[role=tab]").with_text("Changes")).await;
    page.click(css(".changed-file > header > button").with_text("numbers.txt"))
        .await;
    page.find(css(".code-line.removed")).await;
    page.find(field("Message")).await;
    page.record("changes-beside", DESKTOP).await;
    page.click(button("Widen")).await;
    page.find(css(".code-pair:has(.removed):has(.added)")).await;
    page.record("changes-wide", DESKTOP).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_terminal_client_has_the_changes_the_context_and_now() {
    let world = World::start().await;
    let session = worked(&world).await;
    let terminal = Terminal::run(&world, &["chat", session.id.as_str()]);
    terminal.shows("4 files +501 −1 · /changes").await;
    terminal.shows("% of context").await;
    terminal.enter("/changes").await;
    terminal.shows("Whole session").await;
    terminal.press("Enter");
    terminal.shows("Renamed from notes.md").await;
    terminal.enter("retry").await;
    terminal
        .shows("+     Duration::from_millis(250 << attempt as u64)")
        .await;
    terminal.press("Escape");
    terminal.shows("Type to filter").await;
    terminal.press("Escape");
    terminal.lacks("Type to filter").await;

    let prompt = session
        .ask("run: touch began; until [ -e go ]; do sleep 0.1; done")
        .await;
    session.answer(&prompt, allow()).await;
    terminal.shows("Working").await;
    terminal.enter("/now go left").await;
    session
        .until("it waits", |it| it.queue.iter().any(|it| it.now))
        .await;
    world.write("go", "");
    session.message("go left").await;
}
