//! The command line, and finding conversations in Gemini CLI's folders.

use super::*;
use crate::{
    Launch,
    gemini::{
        args::Args,
        elsewhere::has_open,
        launch,
        store::{self, Project},
    },
};

fn words(line: &str) -> Vec<String> {
    line.split_whitespace().map(str::to_owned).collect()
}

fn command_line(typed: &str, change: impl FnOnce(&mut Launch)) -> String {
    let mut launch = Replay::new("gemini").launch;
    launch.args = words(typed);
    change(&mut launch);
    crate::gemini::args::of_launch(&launch)
        .into_words()
        .join(" ")
}

/// Registers a project under a root, and gives its folder of chats.
fn chats_folder(replay: &Replay, root: &str, cwd: &Path) -> PathBuf {
    let root = replay.home().join(root);
    let projects = json!({"projects": {cwd.to_str().unwrap(): "name"}});
    replay.append(&root.join("projects.json"), &projects.to_string());
    root.join("tmp/name/chats")
}

fn write_chat(replay: &Replay, folder: &Path, id: &str, day: u8, text: &str) {
    let header = json!({"sessionId": id, "startTime": format!("2026-01-0{day}T00:00:00Z")});
    let message = json!({"id": "first", "type": "user", "content": [{"text": text}]});
    let file = folder.join(format!("session-{}.jsonl", &id[..8]));
    replay.append(&file, &format!("{header}\r\n\r\n{message}\r\n"));
}

#[test]
fn the_users_arguments_are_kept_unless_beckon_was_asked_for_another_value() {
    let typed = "-y --model=pro -i hello --include-directories a -s false -- -x";
    assert_eq!(command_line(typed, |_| {}), typed);
    let chosen = command_line("-dy -m pro fix it", |launch| {
        launch.mode = Some("plan".into());
        launch.model = Some("flash".into());
    });
    assert_eq!(chosen, "--approval-mode plan --model flash -d fix it");
    assert_eq!(command_line("-w -d", |_| {}), "--worktree replay -d");
}

#[test]
fn a_resume_repeats_no_first_message() {
    let typed = "--session-id old -w tree -e one -i hello again";
    let resumed = command_line(typed, |launch| launch.resume = Some("id".into()));
    assert_eq!(resumed, "--resume id -e one");
}

#[test]
fn ask_mode_is_refused_where_its_policy_would_be_ignored() {
    let mut replay = Replay::new("gemini");
    let system = replay.home().join("etc");
    let why = |replay: &Replay| launch::why_ask_cannot_hold(&replay.launch, &system);
    assert_eq!(why(&replay), None);
    let settings = replay.home().join(".gemini/settings.json");
    replay.append(&settings, r#"{"tools": {"sandbox": "docker"}}"#);
    assert!(why(&replay).unwrap().contains("sandbox"));
    replay.launch.args = words("--sandbox=false");
    assert_eq!(why(&replay), None);
    replay.append(&system.join("policies/company.toml"), "");
    assert!(why(&replay).unwrap().contains("system policies"));
}

#[test]
fn conversations_are_found_in_either_format_and_under_the_sandbox() {
    let replay = Replay::new("gemini");
    let cwd = replay.launch.cwd.canonicalize().unwrap();
    let usual = chats_folder(&replay, ".gemini", &cwd);
    let sandboxed = chats_folder(&replay, ".cache/.gemini", &cwd);
    let old = json!({
        "sessionId": "11111111-old",
        "startTime": "2026-01-01T00:00:00Z",
        "messages": [{"id": "first", "type": "user", "content": "old"}],
    });
    replay.append(&usual.join("session-11111111.json"), &format!("{old:#}"));
    let large = format!("large {}", "x".repeat(1 << 20));
    write_chat(&replay, &usual, "22222222-large", 2, &large);
    write_chat(&replay, &sandboxed, "33333333-boxed", 3, "boxed");
    write_chat(&replay, &usual, "44444444-empty", 4, "<session_context>");

    let listed = store::conversations(&replay.launch.env);
    let mut ids: Vec<_> = listed.iter().map(|it| &it.conversation_id).collect();
    ids.sort();
    assert_eq!(ids, ["11111111-old", "22222222-large", "33333333-boxed"]);
    let project = Project::of(&replay.launch).unwrap();
    let resumed = |wanted| project.chat_to_resume(wanted).map(|chat| chat.id);
    assert_eq!(resumed("latest").unwrap(), "33333333-boxed");
    assert_eq!(resumed("1").unwrap(), "11111111-old");
    assert_eq!(resumed("9"), None);
}

#[test]
fn a_worktrees_conversation_is_followed_and_resumed_there() {
    let mut replay = Replay::new("gemini");
    let repository = replay.launch.cwd.canonicalize().unwrap();
    let worktree = repository.join(".gemini/worktrees/tree");
    let chats = chats_folder(&replay, ".gemini", &worktree);
    write_chat(&replay, &chats, "11111111-tree", 1, "hello");
    replay.launch.args = words("-w tree");
    assert_eq!(Project::of(&replay.launch).unwrap().cwd, worktree);
    replay.launch.resume = Some("11111111-tree".into());
    assert_eq!(Project::of(&replay.launch).unwrap().cwd, worktree);
    let argv = launch::plan(&replay.launch).unwrap().main.argv;
    assert!(argv.contains(&worktree.display().to_string()), "{argv:?}");
}

#[test]
fn a_process_holds_the_chat_that_it_began_or_resumed() {
    let chat = store::ChatSummary {
        id: "11111111-mine".into(),
        file: PathBuf::new(),
        started_at: 100_000,
        first_message: None,
    };
    for (args, started_at, expected) in [
        ("", 95_000, true),
        ("", 5_000, false),
        ("", 150_000, false),
        ("--resume 11111111-mine", 300_000, true),
        ("--resume 22222222-other", 95_000, false),
        ("-r", 150_000, true),
        ("-r latest", 300_000, false),
    ] {
        let found = has_open(&Args::parse(&words(args)), started_at, &chat, 200_000);
        assert_eq!(found, expected, "{args} at {started_at}");
    }
}
