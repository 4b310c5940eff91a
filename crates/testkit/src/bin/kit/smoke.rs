//! The main job, on any system: the binary serves the app, and a device answers a prompt of a replayed agent.

use anyhow::{Result, ensure};
use beckon_client::Client;
use beckon_testkit::Tab;
use beckon_web::ws_types::{Answer, AnswerResult};
use reqwest::Method;

use crate::replay::replaying_world;

pub async fn run() -> Result<()> {
    let world = replaying_world().await;
    let device = Client::remote(&world.url(), &world.cli(&["token", "Smoke"]).await)?;
    let page = device.send(device.request(Method::GET, "")).await?;
    ensure!(page.text().await?.contains("main.wasm"), "it serves no app");
    let mut tab = Tab::open(&device).await;
    let session = world.session("gemini").await;
    let prompt = session.ask("ask 1 smoke").await;
    tab.respond(&prompt, Answer::option("allow")).await;
    ensure!(
        tab.result().await.result == AnswerResult::Delivered,
        "the answer was not delivered"
    );
    world.gains("../smoke.times").await;
    println!(
        "{} serves the app, and delivers an answer.",
        world.binary.display()
    );
    Ok(())
}
