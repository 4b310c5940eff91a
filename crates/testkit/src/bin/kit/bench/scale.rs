//! Long conversations. The agent is a script that resumes a generated Claude Code transcript.

use std::{
    fs::File,
    io::{BufWriter, Write},
    time::Instant,
};

use beckon_testkit::{
    Session, Tab, World,
    browser::{Browser, DESKTOP, button},
};
use beckon_web::ws_types::calls::{ListConversations, ListSessions, StartSession};
use serde_json::json;

use super::{memory, millis, percentile, report};

const FOLDER: &str = "../home/.claude/projects/bench";

fn generate(world: &World, id: &str, messages: usize, words: usize) {
    let name = format!("{FOLDER}/{id}.jsonl");
    world.write(&name, "");
    let mut file = BufWriter::new(File::create(world.path(&name)).unwrap());
    let reply = format!(
        "Some **bold** text with `code`.\n\n- one\n- two\n\n{}",
        "word ".repeat(words)
    );
    for number in 0..messages {
        let (kind, content) = if number % 2 == 0 {
            ("user", json!(format!("message {number}")))
        } else {
            ("assistant", json!([{"type": "text", "text": reply}]))
        };
        let parent = number.checked_sub(1).map(|it| it.to_string());
        writeln!(file, "{}", json!({"type": kind, "uuid": number.to_string(), "parentUuid": parent, "cwd": "/", "message": {"content": content}})).unwrap();
    }
}

/// It announces the conversation as Claude Code does, and then streams whatever lines are typed at it.
async fn resume(world: &World, id: &str) -> Session {
    let start = json!({"hook_event_name": "SessionStart", "source": "resume", "session_id": id, "transcript_path": world.path(&format!("{FOLDER}/{id}.jsonl"))});
    let delta = r#"{"hook_event_name":"MessageDisplay","session_id":"s","message_id":"m","index":%d,"delta":"- item **%d** is `done`\\n"}"#;
    let hook = format!(
        "{:?} hook \"$BECKON_HOME/run/$BECKON_SESSION\"",
        world.binary
    );
    let stream = format!(
        "read -r go; for n in $(seq 0 200); do printf '{delta}' $n $n | {hook}; sleep 0.03; done"
    );
    world.write_script(
        "../bin/claude",
        &format!("stty -echo; echo '{start}' | {hook}; {stream}; exec cat"),
    );
    world
        .launch(&StartSession {
            resume: Some(id.into()),
            ..world.request("claude")
        })
        .await
}

/// The milliseconds to open a session's newest page and the lists, and the server's peak memory.
async fn open(megabytes: usize, others: usize) -> [f64; 4] {
    let world = World::start().await;
    generate(&world, "main", megabytes * 1000, 320);
    (0..others).for_each(|number| generate(&world, &format!("other-{number}"), 20, 320));
    let mut pages = Vec::new();
    let mut lists = Vec::new();
    for _ in 0..9 {
        let began = Instant::now();
        let session = resume(&world, "main").await;
        let mut tab = Tab::open(&world.client).await;
        world.call(&ListSessions {}).await;
        tab.subscribe(&session.id).await;
        tab.until("the rows come", |tab| {
            !tab.view.transcript(&session.id).unwrap().rows().is_empty()
        })
        .await;
        pages.push(millis(began));
        world.cli(&["end", session.id.as_str()]).await;
        let began = Instant::now();
        world.call(&ListConversations::default()).await;
        lists.push(millis(began));
    }
    [
        percentile(pages, 0.5),
        lists[0],
        percentile(lists, 0.5),
        memory(world.server_id(), "VmHWM"),
    ]
}

pub async fn transcripts() {
    let small = open(1, 0).await;
    let tenth = open(30, 80).await;
    let large = open(300, 800).await;
    let size = "300 MB transcript, 800 others";
    let smaller = |column: usize, unit| {
        format!(
            "1 MB alone: {:.1} {unit}; a tenth of it: {:.1} {unit}",
            small[column], tenth[column]
        )
    };
    report(
        &format!("{size}: resume, session list and newest page"),
        "ms",
        large[0],
        smaller(0, "ms"),
        small[0] * 2.0,
    );
    report(
        &format!("{size}: list of past conversations, first time"),
        "ms",
        large[1],
        smaller(1, "ms"),
        tenth[1] * 10.0,
    );
    report(
        &format!("{size}: the same, again"),
        "ms",
        large[2],
        smaller(2, "ms"),
        tenth[2] * 10.0,
    );
    report(
        &format!("{size}: peak server RSS"),
        "MiB",
        large[3],
        smaller(3, "MiB"),
        50.0,
    );
}

pub async fn scrolling() {
    let world = World::start().await;
    generate(&world, "main", 10_000, 40);
    let session = resume(&world, "main").await;
    let page = Browser::start().await.pair(&world, DESKTOP).await;
    page.open(&format!("s/{}", session.id)).await;
    page.shows("message 9998").await;
    page.slow_cpu(4).await;
    page.eval("window.tasks = []; new PerformanceObserver((list) => tasks.push(...list.getEntries().map((it) => it.duration))).observe({ type: 'longtask' })").await;
    let climb = "return (async () => {
        const list = document.querySelector('.transcript'), end = performance.now() + 60000;
        while (performance.now() < end) {
            if (list.querySelector('.bubble').textContent === 'message 0') return true;
            list.scrollTop -= 700;
            await new Promise(requestAnimationFrame);
        }
        return false
    })()";
    while page.eval(climb).await == false {}
    let long_tasks = async |measure: &str, target: f64| {
        let tasks: Vec<f64> =
            serde_json::from_value(page.eval("return tasks.splice(0)").await).unwrap();
        report(
            measure,
            "tasks",
            tasks.len() as f64,
            format!(
                "longest: {:.0} ms",
                tasks.iter().copied().fold(0.0, f64::max)
            ),
            target,
        );
    };
    long_tasks(
        "10,000 messages, CPU slowed 4 times: over 50 ms, scrolling through all",
        9.0,
    )
    .await;
    page.click(button("Latest")).await;
    page.shows("message 9998").await;
    page.eval("tasks.length = 0").await;
    session.tmux("send-keys", &["Enter"]);
    page.until(
        "it has streamed",
        "return [...document.querySelectorAll('.assistant')].pop().querySelectorAll('li').length > 200",
    )
    .await;
    long_tasks("The same, while streaming", 0.0).await;
}
