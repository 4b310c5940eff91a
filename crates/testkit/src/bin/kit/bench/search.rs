//! How long a search of 100,000 chat rows takes.

use std::time::Instant;

use beckon_server::store::Db;
use beckon_testkit::World;
use beckon_web::ws_types::{Item, ItemBody, search::SearchChats};

use super::{millis, percentile, report};

const SESSIONS: usize = 100;
const ROWS: usize = 1_000;
const ROUNDS: usize = 9;
/// In every row, in one, the start of 1,000 words, in every tenth row, and in none.
const QUERIES: [&str; 5] = ["the tests", "row54321", "word", "数据库", "absent"];

fn row(number: usize) -> Item {
    let word = |nth: usize| format!("word{} ", (number * 31 + nth * 17) % 1_000);
    let words: String = (0..40).map(word).collect();
    let chinese = if number.is_multiple_of(10) {
        "请修复数据库连接"
    } else {
        ""
    };
    Item {
        id: number.to_string().into(),
        seq: number as i64,
        at: number as u64,
        parent: None,
        body: ItemBody::Assistant {
            text: format!("I ran the tests for row{number}: {words}{chinese}"),
            streaming: false,
        },
        blocks: Vec::new(),
        omitted: None,
    }
}

pub async fn run() {
    let mut world = World::prepare().await;
    std::fs::create_dir_all(world.path("../data")).unwrap();
    let db = Db::open(&world.path("../data")).unwrap();
    for session in 0..SESSIONS {
        let rows: Vec<_> = (session * ROWS..(session + 1) * ROWS).map(row).collect();
        db.items(&session.to_string().into()).put(&rows, 1).unwrap();
    }
    drop(db);
    world.serve(&[]).await;

    let mut medians = Vec::new();
    for query in QUERIES {
        let request = SearchChats {
            query: query.into(),
            limit: None,
        };
        let mut times = Vec::new();
        for _ in 0..ROUNDS {
            let began = Instant::now();
            let hits = world.call(&request).await;
            times.push(millis(began));
            assert_eq!(hits.is_empty(), query == "absent");
        }
        medians.push(percentile(times, 0.5));
    }
    let each = QUERIES.iter().zip(&medians);
    let each: Vec<_> = each
        .map(|(query, time)| format!("{query}: {time:.1} ms"))
        .collect();
    let slowest = percentile(medians, 1.0);
    report(
        "Searching 100,000 rows, the slowest query",
        "ms",
        slowest,
        each.join("; "),
        100.0,
    );
}
