//! The README's screenshots, from the demo's sessions.

use std::path::Path;

use beckon_testkit::{
    World,
    browser::{Browser, DESKTOP, PHONE, Screen, button, css, field},
};
use beckon_web::ws_types::Answer;

use crate::demo::{AFTER, BEFORE};

pub async fn run(folder: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(folder)?;
    let world = World::start().await;
    let sessions = crate::demo::stage(&world).await;
    let page = Browser::start().await.pair(&world, DESKTOP).await;
    let phone = Screen { scale: 2, ..PHONE };
    let armed = || css(".option:enabled");
    for (name, screen, session) in [
        ("desktop", DESKTOP, 0),
        ("phone-edit", phone, 1),
        ("phone-question", phone.dark(), 2),
    ] {
        page.set_screen(screen).await;
        page.open(&format!("s/{}", sessions[session].id)).await;
        page.find(armed()).await;
        page.screenshot(folder.join(format!("{name}.png"))).await;
    }
    for session in &sessions {
        let prompt = session.prompt().await;
        session
            .choose(&prompt, &prompt.content.options[0].value)
            .await;
        session.idle().await;
    }
    page.set_screen(phone).await;
    page.open(&format!("s/{}", sessions[0].id)).await;
    page.find(".highlighted").await;
    page.screenshot(folder.join("phone-chat.png")).await;

    page.set_screen(DESKTOP.dark()).await;
    page.click(button("Send to…")).await;
    page.fill(field("Instruction"), "run: cargo test").await;
    page.click(button("Start review")).await;
    page.find(armed()).await;
    page.screenshot(folder.join("desktop-review.png")).await;
    page.click(button("End this review")).await;

    page.set_screen(DESKTOP).await;
    world.write("src/retry.rs", BEFORE);
    world.write("../retry.rs", AFTER);
    let apply = "run: cp ../retry.rs src/retry.rs";
    sessions[0].exchange(apply, Answer::option("allow")).await;
    page.click(css(".changes-chip")).await;
    page.click(css(".code-line.added").with_text("LONGEST)"))
        .await;
    page.press_keys("Add some jitter too").await;
    page.lacks(css(".toast")).await;
    page.screenshot(folder.join("desktop-changes.png")).await;

    let _machine = crate::demo::stage_the_rest(&world).await;
    page.open("").await;
    page.find(css(".asker").with_text("build-server")).await;
    page.find(armed()).await;
    page.screenshot(folder.join("desktop-machines.png")).await;
    Ok(())
}
