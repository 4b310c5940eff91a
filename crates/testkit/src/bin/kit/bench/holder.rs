//! The memory of the process that holds an ACP agent.

use beckon_testkit::World;
use beckon_web::ws_types::Answer;

use super::{memory, report};

pub async fn run() {
    let world = World::start().await;
    let session = world.session("copilot").await;
    let flood = "run: seq 200000";
    session.exchange(flood, Answer::option("allow")).await;
    let own = memory(session.process_id().unsigned_abs(), "RssAnon");
    assert!(own > 0.0, "the holder has gone");
    report("An idle ACP holder's own memory", "MiB", own, "", 5.0);
}
