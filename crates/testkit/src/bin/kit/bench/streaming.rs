//! What ten times the reply costs on slim frames, for each shape of one long block.

use std::time::Instant;

use beckon_testkit::{Runner, World};
use beckon_web::{state::View, ws_types::ServerMessage};

use super::{load::cpu, millis, report};

/// Each shape's name, its first lines, and the text that it repeats.
const SHAPES: [(&str, &str, &str); 4] = [
    ("list", "", "- an item with `code` in it\n"),
    ("table", "| a | b |\n|---|---|\n", "| a cell | another |\n"),
    ("paragraph", "", "one **endless** paragraph "),
    ("code block", "```rust\n", "let answer = 42;\n"),
];
const SMALL_BYTES: usize = 50_000;
const STEP_BYTES: usize = 1_000;
const TARGET: f64 = 12.0;

#[derive(Default)]
struct Cost {
    kilobytes: f64,
    /// The server's time on a processor, and the client reducer's.
    cpu_ms: f64,
}

pub async fn run() {
    let world = World::start().await;
    for (name, start, unit) in SHAPES {
        let text = |bytes: usize| format!("{start}{}", unit.repeat(bytes / unit.len()));
        let small = mean_of_ten(&world, &text(SMALL_BYTES)).await;
        let large = stream(&world, &text(10 * SMALL_BYTES)).await;
        let compare = |what: &str, unit: &str, small: f64, large: f64| {
            let measure = format!("Streaming a 500 kB {name} against a 50 kB one: {what}");
            let compared = format!("{large:.0} {unit} and {small:.0} {unit}");
            report(&measure, "times", large / small, compared, TARGET);
        };
        compare("bytes", "kB", small.kilobytes, large.kilobytes);
        compare("CPU", "ms", small.cpu_ms, large.cpu_ms);
    }
}

/// One small reply is over too soon to be timed on a shared core.
async fn mean_of_ten(world: &World, text: &str) -> Cost {
    let mut mean = Cost::default();
    for _ in 0..10 {
        let cost = stream(world, text).await;
        mean.kilobytes += cost.kilobytes / 10.0;
        mean.cpu_ms += cost.cpu_ms / 10.0;
    }
    mean
}

/// Streams ASCII text to one client, each step when the last has arrived.
async fn stream(world: &World, text: &str) -> Cost {
    let mut runner = Runner::start(world, "Stream").await;
    let mut socket = world.client.connect_slim().await.unwrap();
    let mut view = View::default();
    let _ = view.subscribe(&runner.session);
    let mut steps = text.as_bytes().chunks(STEP_BYTES);
    let mut cost = Cost::default();
    let server_before = cpu(world.server_id());
    loop {
        let frame = socket.recv().await.unwrap().unwrap();
        let is_step = matches!(
            frame,
            ServerMessage::Transcript(_) | ServerMessage::ItemGrowth(_)
        );
        let json = serde_json::to_string(&frame).unwrap();
        let began = Instant::now();
        let update = view.receive_text(&json, 0);
        if is_step {
            cost.cpu_ms += millis(began);
            cost.kilobytes += json.len() as f64 / 1000.0;
            let Some(step) = steps.next() else { break };
            runner.say(str::from_utf8(step).unwrap()).await;
        }
        for frame in update.send {
            socket.send(&frame).await.unwrap();
        }
    }
    cost.cpu_ms += (cpu(world.server_id()) - server_before) / 1e6;
    cost
}
