//! Replays of sessions that were recorded from the real CLI, with the first release's hook.
//!
//! A recording is a list of steps. Each has the screen at that moment, the lines that the agent's logs had gained, and
//! the small files that it writes whole. Bulky records that Beckon does not read were left out.

use std::{fs, path::PathBuf, sync::Arc, time::Duration};

use beckon_web::ws_types::{Action, Answer, Outcome, PromptContent};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    adapter::ClaudeAdapter,
    hook,
    matching::{Folders, fits},
    screen,
    tools::Call,
};
use crate::{
    Activity, Adapter, Decider, Delivery, Event, Message, Reading, Recovery, RequestKey,
    Resolution, SendResult,
    replay::{Replay, ScriptedTerminal},
};

const HOOKS: &str = include_str!("../../tests/recorded/claude-hooks.json");
const BARE: &str = include_str!("../../tests/recorded/claude-bare.json");
const AUTO: &str = include_str!("../../tests/recorded/claude-auto.json");

/// The folder that the recordings were made in.
const ROOT: &str = "/srv/demo1";

type Asked = (RequestKey, PromptContent);

#[derive(Clone, Deserialize)]
struct Step {
    name: String,
    screen: Vec<String>,
    cursor: (u16, u16),
    appended: serde_json::Map<String, Value>,
    written: std::collections::BTreeMap<String, String>,
}

impl Step {
    /// Does to the files under `root` and to the terminal what the agent did.
    fn play(&self, root: &std::path::Path, terminal: &ScriptedTerminal) {
        let home = root.join("home").display().to_string();
        let write = |name: &str, text: &str| {
            let file = root.join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text.replace(&format!("{ROOT}/home"), &home)).unwrap();
        };
        for (name, lines) in &self.appended {
            let before = fs::read_to_string(root.join(name)).unwrap_or_default();
            let lines = Vec::<String>::deserialize(lines).unwrap();
            write(name, &format!("{before}{}\n", lines.join("\n")));
        }
        for (name, text) in &self.written {
            write(name, text);
        }
        terminal.change(|screen| {
            screen.text = self.screen.join("\n");
            screen.cursor.column = self.cursor.0;
            screen.cursor.row = self.cursor.1;
        });
    }
}

struct Session {
    replay: Replay,
    steps: std::vec::IntoIter<Step>,
    adapter: ClaudeAdapter,
    events: Vec<Event>,
}

impl Session {
    async fn start(recording: &str, args: &[&str]) -> Self {
        let steps: Vec<Step> = serde_json::from_str(recording).unwrap();
        let mut replay = Replay::new("claude");
        replay.launch.cwd = format!("{ROOT}/work").into();
        replay.launch.args = args.iter().map(|&arg| arg.into()).collect();
        fs::write(replay.launch.dir.join(hook::TOKEN), "token").unwrap();
        // There is no process to know the status file by.
        let status = steps[0].written.values().next().unwrap();
        let status: Value = serde_json::from_str(status).unwrap();
        let recovery = Recovery {
            memo: Some(json!({"pid": status["pid"]})),
            ..Recovery::default()
        };
        let mut session = Self {
            adapter: ClaudeAdapter::new(replay.link(recovery)).unwrap(),
            replay,
            steps: steps.into_iter(),
            events: Vec::new(),
        };
        session.play_to("idle").await;
        session
    }

    fn root(&self) -> PathBuf {
        self.replay.home().parent().unwrap().to_owned()
    }

    async fn play_to(&mut self, name: &str) -> Reading {
        loop {
            let step = self.steps.next().unwrap();
            step.play(&self.root(), &self.replay.terminal);
            let reading = self.watch().await;
            if step.name == name {
                return reading;
            }
        }
    }

    /// Shows the adapter the same screen, before and after its timers run out.
    async fn watch(&mut self) -> Reading {
        self.replay.observe(&mut self.adapter).await;
        tokio::time::sleep(Duration::from_secs(2)).await;
        let reading = self.replay.observe(&mut self.adapter).await;
        self.events.extend(self.replay.take_events());
        reading
    }

    /// The next step happens when the agent reads this key.
    fn next_step_on(&mut self, key: &str) {
        let step = self.steps.next().unwrap();
        let root = self.root();
        let play = move |terminal: &ScriptedTerminal| step.play(&root, terminal);
        self.replay.terminal.on_input(key, play);
    }

    async fn restart(&mut self, open: &Asked, in_doubt: Option<Answer>) {
        self.events.extend(self.replay.take_events());
        let memo = self.last(|event| match event {
            Event::Memo(memo) => Some(memo.clone()),
            _ => None,
        });
        let recovery = Recovery {
            open: vec![open.clone()],
            in_doubt: Vec::from_iter(in_doubt.map(|answer| (open.0.clone(), answer))),
            memo,
        };
        self.events.clear();
        self.adapter = ClaudeAdapter::new(self.replay.link(recovery)).unwrap();
        self.watch().await;
    }

    async fn answer(&mut self, asked: &Asked, option: &str) -> Delivery {
        let answer = Answer::option(option);
        self.replay.answer(&mut self.adapter, asked, &answer).await
    }

    fn last<T>(&self, pick: impl Fn(&Event) -> Option<T>) -> Option<T> {
        self.events.iter().rev().find_map(pick)
    }

    fn asked(&self) -> Vec<Asked> {
        let request = |event: &Event| match event {
            Event::Asked { key, content } => Some((key.clone(), (**content).clone())),
            _ => None,
        };
        self.events.iter().filter_map(request).collect()
    }

    fn resolution(&self) -> Option<Resolution> {
        self.last(|event| match event {
            Event::Resolved { resolution, .. } => Some(*resolution),
            _ => None,
        })
    }

    fn activity(&self) -> Option<Activity> {
        self.last(|event| match event {
            Event::Activity(activity) => Some(*activity),
            _ => None,
        })
    }

    fn has_row(&self, text: &str) -> bool {
        let holds =
            |event: &Event| matches!(event, Event::Item(row) if format!("{row:?}").contains(text));
        self.events.iter().any(holds)
    }

    fn terminal(&self) -> &Arc<ScriptedTerminal> {
        &self.replay.terminal
    }
}

const SET_UPS: [(&str, &[&str]); 2] = [(HOOKS, &[]), (BARE, &["--bare"])];

#[tokio::test(start_paused = true)]
async fn a_command_is_asked_once_and_allowed_by_its_digit() {
    for (recording, args) in SET_UPS {
        let mut session = Session::start(recording, args).await;
        assert_eq!(session.activity(), Some(Activity::Idle));
        assert_eq!(session.play_to("asking").await, Reading::Known);
        let [asked] = &session.asked()[..] else {
            panic!("{:?}", session.asked());
        };
        assert!(asked.0.0.starts_with("toolu_"));
        assert_eq!(asked.1.action, Some(Action::shell("touch one.txt")));

        session.restart(asked, None).await;
        assert_eq!(session.asked(), std::slice::from_ref(asked));
        session.next_step_on("1");
        assert_eq!(session.answer(asked, "allow").await, Delivery::Taken);
        assert_eq!(session.terminal().typed(), ["1"]);
        session.watch().await;
        assert_eq!(session.activity(), Some(Activity::Idle));
        assert!(!session.has_row("cannot read"));
    }
}

#[tokio::test(start_paused = true)]
async fn an_answer_in_the_terminal_is_the_terminals() {
    for (recording, args) in SET_UPS {
        let mut session = Session::start(recording, args).await;
        session.play_to("allowed").await;
        let expected = Resolution::in_terminal(Outcome::Allowed);
        assert_eq!(session.resolution(), Some(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn doubt_outlasts_a_restart_and_ends_with_what_the_agent_did() {
    for (recording, args) in SET_UPS {
        let mut session = Session::start(recording, args).await;
        session.play_to("asking").await;
        let asked = session.asked().remove(0);
        session.next_step_on("1");
        session.terminal().stall();
        let delivery = session.answer(&asked, "allow").await;
        assert!(matches!(delivery, Delivery::InDoubt(_)), "{delivery:?}");

        session.restart(&asked, Some(Answer::option("allow"))).await;
        session.watch().await;
        assert_eq!(session.resolution(), None);
        assert!(session.adapter.trouble().is_some());
        session.answer(&asked, "deny").await;
        assert_eq!(session.terminal().typed(), ["1"]);

        session.terminal().resume();
        session.watch().await;
        let truth = Resolution {
            outcome: Outcome::Allowed,
            by: Decider::Beckon,
        };
        assert_eq!(session.resolution(), Some(truth));
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_goes_only_to_the_edit_whose_whole_path_is_shown() {
    let mut session = Session::start(HOOKS, &[]).await;
    session.play_to("two-edits").await;
    let of = |end: &str| {
        let mut asked = session.asked().into_iter();
        asked.find(|(_, it)| it.description.ends_with(end)).unwrap()
    };
    let shown = of("a/new.rs");
    let hidden = of("b/new.rs");
    let refusal = session.answer(&hidden, "allow").await;
    assert!(matches!(&refusal, Delivery::Failed(why) if why.contains("another dialog")));
    assert!(session.terminal().typed().is_empty());

    session.next_step_on("1");
    assert_eq!(session.answer(&shown, "allow").await, Delivery::Taken);
    assert_eq!(session.terminal().typed(), ["1"]);
}

#[tokio::test(start_paused = true)]
async fn no_key_goes_to_a_dialog_that_fits_two_requests() {
    let mut session = Session::start(HOOKS, &[]).await;
    session.play_to("two-edits").await;
    // In a short terminal the path scrolls away, and the two files have the same name and text.
    session.terminal().change(|screen| {
        let (_, lower) = screen.text.split_once("  1 hello\n").unwrap();
        screen.text = lower.to_owned();
    });
    assert_eq!(session.watch().await, Reading::Unknown);
    for asked in &session.asked()[1..] {
        let refusal = session.answer(asked, "allow").await;
        assert!(matches!(&refusal, Delivery::Failed(why) if why.contains("more than one")));
    }
    assert!(session.terminal().typed().is_empty());
}

#[tokio::test(start_paused = true)]
async fn auto_modes_dialog_has_no_hook_and_no_digits() {
    let mut session = Session::start(AUTO, &[]).await;
    assert_eq!(session.play_to("asking").await, Reading::Known);
    let asked = session.asked().remove(0);
    session.next_step_on("Down");
    session.next_step_on("Enter");
    assert_eq!(session.answer(&asked, "allow").await, Delivery::Taken);
    assert_eq!(session.terminal().typed(), ["Down", "Enter"]);
}

#[tokio::test(start_paused = true)]
async fn commands_a_retry_and_an_early_stop_are_told() {
    let mut session = Session::start(BARE, &["--bare"]).await;
    session.play_to("commands").await;
    for text in [
        "Unknown command",
        "! echo",
        "text: \"<a>\"",
        "No MCP servers",
    ] {
        assert!(session.has_row(text), "{text}");
    }
    session.play_to("retrying").await;
    let trouble = session.adapter.trouble().unwrap();
    assert!(
        trouble
            .cause
            .ends_with("retrying: API error, attempt 2/10.")
    );
    session.play_to("taken-back").await;
    assert!(session.has_row("taken back: fail500"));
    assert_eq!(session.adapter.trouble(), None);
}

#[tokio::test(start_paused = true)]
async fn ask_mode_is_not_pretended_when_no_hook_runs() {
    let mut session = Session::start(BARE, &[]).await;
    crate::support::read_only::set(&session.replay.launch.dir, true).unwrap();
    assert_eq!(session.activity(), Some(Activity::Starting));
    tokio::time::sleep(Duration::from_secs(5)).await;
    session.watch().await;
    let mode = session.last(|event| match event {
        Event::Modes { current, .. } => Some(current.clone()),
        _ => None,
    });
    assert_eq!(mode.as_deref(), Some("manual"));
    assert!(session.adapter.set_mode("ask").await.is_err());
    let message = Message {
        id: "m".into(),
        text: "hello".into(),
        ..Message::default()
    };
    let result = session.adapter.send(&message).await.unwrap();
    assert!(matches!(result, SendResult::NotNow(it) if it.cause.contains("hooks are off")));
    assert!(session.terminal().typed().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_unreadable_hook_event_is_shown() {
    let mut session = Session::start(HOOKS, &[]).await;
    let event = json!({"hook_event_name": "PermissionRequest", "hook_id": "h", "session_id": "s"});
    let log = session.replay.launch.dir.join(hook::LOG);
    session.replay.append(&log, &format!("{event}\n"));
    session.watch().await;
    assert!(session.has_row("missing field `tool_name`"));
    assert!(session.asked().is_empty());
}

#[test]
fn each_captured_dialog_fits_its_own_call_alone() {
    let edit = |path| json!({"file_path": path, "old_string": "beta", "new_string": "BETA"});
    let calls = [
        ("command", "Bash", json!({"command": "touch allowed.txt"})),
        ("", "Bash", json!({"command": "touch allowed"})),
        ("edit", "Edit", edit("/srv/demo-dir/project/notes.txt")),
        ("", "Edit", edit("/srv/demo-dir/project/sub/notes.txt")),
        ("mcp", "mcp__demo__write", json!({"path": "allowed.txt"})),
        ("", "mcp__demo__write", json!({"path": "denied.txt"})),
        (
            "read",
            "Read",
            json!({"file_path": "/srv/demo-dir/other/a.txt"}),
        ),
        ("", "Read", json!({"file_path": "/srv/demo-dir/a.txt"})),
    ];
    let folders = Folders {
        cwd: "/srv/demo-dir/project".as_ref(),
        home: "/srv/demo-dir/home".as_ref(),
    };
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/screens/claude");
    for name in ["command", "edit", "mcp", "read"] {
        for columns in [50, 120] {
            let file = format!("{fixtures}/permission-{name}.{columns}.txt");
            let dialog = screen::dialog(&fs::read_to_string(file).unwrap()).unwrap();
            for (owner, tool, input) in &calls {
                let call = Call::new(tool, input.clone());
                let does_fit = fits(&dialog, &call, false, folders);
                assert_eq!(does_fit, *owner == name, "{name}.{columns}: {input}");
            }
        }
    }
}

#[test]
fn the_box_in_the_list_of_agents_is_no_composer() {
    let rule = "─".repeat(80);
    for text in ["describe a task for a new session", "half a thought"] {
        let list =
            format!("❯ ✻ hello\n{rule}\n❯ {text}\n{rule}\n  enter to return · space to reply");
        assert_eq!(screen::composer(&list), None);
    }
}
