//! A session outlives its link to tmux, says when it is stuck, and ends when it is told to.

use std::{fs, process::Stdio};

use beckon_testkit::{Session, World, until};
use beckon_web::ws_types::Status;
use rustix::process::{Pid, Signal, kill_process};

use crate::allow;

for_each_agent!(a_prompt_outlives_the_link_and_end_stops_a_running_command);

/// The ids of the live processes that have a session's variable.
fn processes_of(session: &Session) -> Vec<i32> {
    let mark = format!("BECKON_SESSION={}", session.id);
    let is_marked = |pid: &i32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        String::from_utf8_lossy(&environment).contains(&mark)
    };
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .filter(is_marked)
        .collect()
}

fn clients_of(session: &Session) -> String {
    session.tmux("list-clients", &["-F", "#{client_pid}"])
}

async fn a_prompt_outlives_the_link_and_end_stops_a_running_command(agent: &str) {
    let world = World::start().await;
    let stubborn = "trap '' TERM HUP INT; for i in $(seq 600); do touch made-$i; sleep 0.1; done";
    world.write_script("work.sh", stubborn);
    let session = world.session(agent).await;
    let process = session.process_id();
    let prompt = session.ask("run: sh work.sh").await;

    let before = clients_of(&session);
    let mut intruder = world.command("tmux");
    intruder.arg("-S").arg(world.path("../data/tmux.sock"));
    intruder.args(["-C", "attach", "-d", "-t", session.id.as_str()]);
    let mut intruder = intruder
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    until("Beckon has joined again", || {
        let clients = clients_of(&session);
        clients.lines().count() == 2 && !clients.contains(before.trim())
    })
    .await;
    drop(intruder.stdin.take());
    intruder.wait().unwrap();
    assert_eq!(session.process_id(), process);
    assert_eq!(session.prompts().await, std::slice::from_ref(&prompt));

    session.answer(&prompt, allow()).await;
    world.gains("made-2").await;
    world.cli(&["end", session.id.as_str()]).await;
    assert_eq!(processes_of(&session), Vec::<i32>::new());
    assert!(!world.has("made-600"));
    assert_eq!(
        session.state().await.exit.unwrap().survivors,
        Vec::<String>::new()
    );
}

#[tokio::test]
async fn end_stops_a_frozen_agent_and_its_orphans_and_names_a_daemon() {
    let world = World::start().await;
    let serve =
        "require('net').createServer().listen('../daemon.sock'); setTimeout(process.exit, 120000)";
    let agent =
        format!("(nohup sleep 120 >/dev/null &)\n(setsid node -e \"{serve}\" &)\nexec sleep 120");
    world.write_script("../bin/gemini", &agent);
    let session = world.launch(&world.request("gemini")).await;
    world.gains("../daemon.sock").await;
    let signal = |pid, signal| kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
    signal(session.process_id(), Signal::STOP);

    world.cli(&["end", session.id.as_str()]).await;
    let left = processes_of(&session);
    for pid in &left {
        signal(*pid, Signal::KILL);
    }
    let [daemon] = left[..] else {
        panic!("{left:?} were left")
    };
    let [named] = &session.state().await.exit.unwrap().survivors[..] else {
        panic!("the daemon is not named")
    };
    assert!(named.ends_with(&format!("({daemon})")), "{named}");
}

#[tokio::test]
async fn an_agent_that_never_starts_says_so_everywhere() {
    let world = World::start().await;
    world.write_script("../bin/gemini", "[ \"$1\" = --version ] || exec sleep 120");
    let session = world.launch(&world.request("gemini")).await;
    let stuck = session
        .until("it says why", |it| it.trouble.is_some())
        .await;
    assert_eq!(stuck.status, Status::Starting);
    let trouble = stuck.trouble.unwrap();
    assert!(trouble.fix.contains("beckon attach"), "{}", trouble.fix);
}
