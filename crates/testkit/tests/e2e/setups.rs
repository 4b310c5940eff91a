//! The main job from a browser, on each tmux and with and without true colour.
//!
//! `browser.rs` has the fourth case: the system's tmux, with true colour. Each agent's own settings are in its file.

use beckon_testkit::{
    World,
    browser::{DESKTOP, css, field},
    new_tmux,
};

use crate::{OVERLAY, option, page_of};

for_each_agent!(
    on_the_systems_tmux_without_true_colour,
    on_a_new_tmux_with_true_colour,
    on_a_new_tmux_without_true_colour,
);

async fn on_the_systems_tmux_without_true_colour(agent: &str) {
    let mut world = World::prepare().await;
    world.env.remove("COLORTERM");
    the_main_job_runs(world, agent).await;
}

async fn on_a_new_tmux_with_true_colour(agent: &str) {
    let world = World::prepare().await;
    world.use_tmux(&new_tmux());
    the_main_job_runs(world, agent).await;
}

async fn on_a_new_tmux_without_true_colour(agent: &str) {
    let mut world = World::prepare().await;
    world.use_tmux(&new_tmux());
    world.env.remove("COLORTERM");
    the_main_job_runs(world, agent).await;
}

async fn the_main_job_runs(mut world: World, agent: &str) {
    world.serve(&[]).await;
    let session = world.launch(&world.request(agent)).await;
    let page = page_of(&world, &session, DESKTOP).await;
    page.type_text(field("Message"), "run: touch allowed.txt\n")
        .await;
    page.find(css(OVERLAY).with_text("touch allowed.txt")).await;
    assert!(!world.has("allowed.txt"));
    page.click(option("Allow")).await;
    world.gains("allowed.txt").await;
    assert_eq!(session.idle().await.trouble, None);
    assert_eq!(session.prompts().await, []);
}
