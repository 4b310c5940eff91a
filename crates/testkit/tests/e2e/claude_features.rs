//! What Claude Code can do on its own: move, go to the background, run commands, retry and stall.

use beckon_testkit::{Session, Terminal, World, eventually, kit_binary, until};
use beckon_web::ws_types::{
    Answer, AnswerResult, ItemBody, NoticeKind, Outcome,
    calls::{ResumeSession, StartSession},
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    allow,
    claude_settings::{call_prompt, row_with, session_with, stop},
    deny, dialog_is_read, form,
};

/// The status file of each Claude Code that runs in this world.
fn statuses(world: &World) -> Vec<Value> {
    let files = world.path("../home/.claude/sessions").read_dir().unwrap();
    let read =
        |file: std::fs::DirEntry| serde_json::from_slice(&std::fs::read(file.path()).ok()?).ok();
    let all = files.flatten().filter_map(read);
    all.filter(|status: &Value| status["sessionId"].is_string())
        .collect()
}

fn pid_in(value: &Value) -> Pid {
    Pid::from_raw(value["pid"].as_i64().unwrap() as i32).unwrap()
}

async fn has_notice(session: &Session, kind: NoticeKind) -> bool {
    let is_it =
        |body: &ItemBody| matches!(body, ItemBody::Notice { notice, .. } if *notice == kind);
    session.rows().await.iter().any(|row| is_it(&row.body))
}

/// Keeps a process stopped until it is dropped.
struct Stalled(Pid);

impl Stalled {
    fn new(pid: Pid) -> Self {
        kill_process(pid, Signal::STOP).unwrap();
        Self(pid)
    }
}

impl Drop for Stalled {
    fn drop(&mut self) {
        let _ = kill_process(self.0, Signal::CONT);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn an_answer_to_a_stalled_agent_is_in_doubt_until_it_acts() {
    for (hooks_off, restarts) in [(false, false), (false, true), (true, true)] {
        let mut world = World::prepare().await;
        // tmux continues a pane's own process when it stops, so the agent runs below a launcher.
        let real = which::which("claude").unwrap();
        world.write_script("../bin/claude", &format!("{} \"$@\"\nexit", real.display()));
        world.serve(&[]).await;
        let session = session_with(&world, json!({"disableAllHooks": hooks_off}), &[]).await;
        let prompt = session.ask("run: touch late.txt").await;
        dialog_is_read(&Terminal::attach(&world, &session).await, &session).await;

        let stalled = Stalled::new(pid_in(&statuses(&world)[0]));
        let first = session.try_answer(&prompt, allow()).await;
        assert_eq!(first.result, AnswerResult::Unsure, "{}", first.message);
        if restarts {
            world.restart().await;
        }
        let second = session.try_answer(&prompt, deny()).await;
        assert_eq!(second.result, AnswerResult::TooLate, "{}", second.message);
        assert!(session.prompt().await.unconfirmed.is_some() && !world.has("late.txt"));

        drop(stalled);
        world.gains("late.txt").await;
        let is_told = async || {
            let decision = session.ledger().await.pop()?;
            (decision.outcome == Outcome::Allowed && decision.by.name.is_some()).then_some(())
        };
        eventually("the ledger says what the agent did", is_told).await;
        assert_eq!(session.idle().await.trouble, None);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_chat_follows_the_agent_into_a_worktree_and_another_folder() {
    let world = World::start().await;
    world.write("sub/my plan.md", "the quince plan");
    let session = world.session("claude").await;
    session.turn("first").await;
    session
        .turn(r#"tool: EnterWorktree {"name": "topic"}"#)
        .await;
    session
        .until("it has moved", |it| it.cwd.ends_with("/topic"))
        .await;
    let inside = format!("write: {}/made.txt", session.state().await.cwd);
    let prompt = session.exchange(&inside, allow()).await;
    assert_eq!(prompt.content.folder, None);
    session.turn("moved").await;
    session.reply("You said: moved").await;

    session
        .turn(&format!("/cd {}", world.path("sub").display()))
        .await;
    session.turn(r"see @my\ plan.md").await;
    session.reply("You said: see").await;
    session.shows("Read my plan.md").await;
    assert!(!format!("{:?}", session.rows().await).contains("Claude Code recorded"));

    let other = session_with(&world, json!({}), &["--worktree", "other"]).await;
    other
        .until("it is in its worktree", |it| it.cwd.ends_with("/other"))
        .await;
    other.turn("there").await;
    let resumed = world.resume(&other).await;
    resumed.turn("again").await;
    assert_eq!(resumed.messages().await, ["there", "again"]);
    assert!(resumed.state().await.cwd.ends_with("/other"));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_session_in_the_daemon_goes_on_and_is_ended() {
    let world = World::start().await;
    let session = world.session("claude").await;
    session.turn("first").await;
    session.tmux("send-keys", &["Left"]);
    session
        .until("it says where the terminal is", |it| it.trouble.is_some())
        .await;
    // Going back to a job that is still starting can leave Claude Code's terminal blank.
    let has_idle_worker = || {
        statuses(&world)
            .iter()
            .any(|it| it["jobId"].is_string() && it["spare"] != true && it["status"] == "idle")
    };
    until("the daemon runs it", has_idle_worker).await;
    session.shows("1 awaiting input").await;
    session.shows("enter to return").await;
    session.send("run: touch there.txt").await;
    // A list that has only just been drawn can ignore a key.
    beckon_testkit::eventually("the list has closed", async || {
        session.tmux("send-keys", &["Escape"]);
        let closed = until("it closes", || {
            !session.screen().contains("enter to return")
        });
        let limit = std::time::Duration::from_secs(5);
        tokio::time::timeout(limit, closed).await.ok()
    })
    .await;
    session.answer(&call_prompt(&session).await, allow()).await;
    session.reply("Done").await;
    assert_eq!(session.messages().await, ["first", "run: touch there.txt"]);
    assert!(!has_notice(&session, NoticeKind::Cleared).await);

    let daemon: Value = serde_json::from_str(&world.read("../home/.claude/daemon.lock")).unwrap();
    let is_alive = |pid| rustix::process::test_kill_process(pid).is_ok();
    let jobs: Vec<_> = statuses(&world).iter().map(pid_in).collect();
    world.cli(&["end", session.id.as_str()]).await;
    assert!(is_alive(pid_in(&daemon)));
    until("its jobs have gone", || {
        !jobs.iter().any(|pid| is_alive(*pid))
    })
    .await;
    let _ = kill_process(pid_in(&daemon), Signal::TERM);
}

#[tokio::test(flavor = "multi_thread")]
async fn background_work_holds_no_message_up_and_its_end_is_shown() {
    let world = World::start().await;
    let session = world.session("claude").await;
    let task =
        json!({"description": "helper", "prompt": "say: 4000", "subagent_type": "general-purpose"});
    session.turn(&format!("tool: Agent {task}")).await;
    session.send("meanwhile").await;
    session.reply("You said: meanwhile").await;

    let command = json!({"command": "sleep 1", "run_in_background": true});
    session.send(&format!("tool: Bash {command}")).await;
    row_with(&session, "completed (exit code 0)").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn commands_retries_and_an_early_stop_are_in_the_chat() {
    let world = World::start().await;
    let session = world.session("claude").await;
    for (command, output) in [
        ("/context", "Context usage"),
        ("/nosuchcommand", "Unknown command"),
        ("/mcp", "No MCP servers"),
    ] {
        session.turn(command).await;
        row_with(&session, output).await;
    }
    session.send("/stats").await;
    row_with(&session, "Stats").await;
    session.tmux("send-keys", &["Escape"]);
    session.idle().await;

    session.send("break down").await;
    let says_so = |state: &beckon_web::ws_types::Session| {
        state
            .trouble
            .as_ref()
            .is_some_and(|it| it.cause.contains("retrying: 500"))
    };
    session.until("it says that it retries", says_so).await;
    stop(&world, &session).await;
    row_with(&session, "taken back: break down").await;
    session.turn("next").await;
    session.reply("You said: next").await;
    assert_eq!(session.messages().await, ["next"]);
    assert!(!session.screen().contains("break down"));
    assert!(!has_notice(&session, NoticeKind::NoReply).await);
    assert!(!has_notice(&session, NoticeKind::Rewound).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_resume_keeps_ask_repeats_no_prompt_and_warns_of_another_claude() {
    let world = World::start().await;
    let settings = json!({"permissions": {"allow": ["Bash(touch *)"]}});
    let session = session_with(&world, settings, &["--verbose", "the first prompt"]).await;
    session.reply("You said: the first prompt").await;
    session.set_mode("ask").await;
    let conversation = session.state().await.conversation_id.unwrap();
    world.cli(&["end", session.id.as_str()]).await;
    let resume = ResumeSession {
        session_id: session.id.clone(),
        ..ResumeSession::default()
    };
    world.call(&resume).await;
    assert_eq!(session.idle().await.mode.as_deref(), Some("ask"));
    session.turn("run: touch no.txt").await;
    world.model.hears_result("Ask mode").await;
    assert_eq!(
        session.messages().await,
        ["the first prompt", "run: touch no.txt"]
    );
    assert!(!world.has("no.txt"));
    world.cli(&["end", session.id.as_str()]).await;

    let tmux = |args: &[&str]| {
        let mut command = world.command("tmux");
        command.arg("-S").arg(world.path("../bare.sock")).args(args);
        assert!(command.status().unwrap().success());
    };
    let before: Vec<_> = statuses(&world).iter().map(pid_in).collect();
    tmux(&["new-session", "-d", "claude", "--resume", &conversation]);
    let is_bare = |it: &Value| it["sessionId"] == *conversation && !before.contains(&pid_in(it));
    until("the bare CLI has it open", || {
        statuses(&world).iter().any(is_bare)
    })
    .await;
    let again = StartSession {
        resume: Some(conversation),
        ..world.request("claude")
    };
    let refusal = world.client.call(&again).await;
    tmux(&["kill-server"]);
    assert!(refusal.unwrap_err().to_string().contains("outside Beckon"));
}

#[tokio::test(flavor = "multi_thread")]
async fn every_kind_of_prompt_comes_back_as_itself_after_a_crash() {
    let mut world = World::start().await;
    world.add_mcp_server("demo", &kit_binary(), &["mcp"]);
    let settings = json!({"permissions": {"allow": ["mcp__demo__form"]}});
    let session = session_with(&world, settings, &[]).await;
    let task = json!({"description": "helper", "prompt": "write: sub.txt", "subagent_type": "general-purpose"});
    let delegate = format!("tool: Agent {task}");
    let filled = form(&[("name", &[], Some("web")), ("target", &["prod"], None)]);
    let cases = [
        ("edit: notes.txt", allow(), "notes.txt"),
        ("ask: choice", Answer::option("Redis"), "Redis"),
        ("mcp: demo.form", filled, "prod"),
        ("plan", Answer::option("manual"), "approved"),
        (&delegate, allow(), "sub.txt"),
    ];
    for (message, answer, heard) in cases {
        if message == "plan" {
            session.set_mode("plan").await;
        }
        let prompt = session.ask(message).await;
        world.restart().await;
        assert_eq!(session.prompts().await, std::slice::from_ref(&prompt));
        session.answer(&prompt, answer).await;
        world.model.hears_result(heard).await;
        session.idle().await;
    }
    assert!(world.read("notes.txt").contains("BETA") && world.has("sub.txt"));
}
