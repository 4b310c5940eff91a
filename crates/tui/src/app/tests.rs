//! The whole client on a screen in memory, with the test as its server.

use async_trait::async_trait;
use crossterm::event::{Event, KeyCode};
use ratatui::{Terminal, backend::TestBackend};
use serde_json::{Value, from_value, json};
use tokio::sync::oneshot;

use super::*;
use crate::{LocalMachine, render};

type Asked = (String, Value, oneshot::Sender<Result<Value>>);

struct Calls(mpsc::UnboundedSender<Asked>);

#[async_trait]
impl Backend for Calls {
    async fn stay_connected(
        &self,
        _: mpsc::UnboundedReceiver<ClientMessage>,
        _: mpsc::UnboundedSender<Incoming>,
    ) {
    }

    async fn call(&self, name: &str, request: Value) -> Result<Value> {
        let (reply, replied) = oneshot::channel();
        let _ = self.0.send((name.into(), request, reply));
        replied.await?
    }

    async fn upload(&self, _: Vec<u8>) -> Result<String> {
        anyhow::bail!("no test uploads")
    }

    fn host(&self) -> Option<&dyn LocalMachine> {
        None
    }
}

struct Client {
    app: App,
    calls: mpsc::UnboundedReceiver<Asked>,
    replies: mpsc::UnboundedReceiver<Then>,
}

fn with(mut base: Value, fields: Value) -> Value {
    let all = base.as_object_mut().unwrap();
    all.extend(from_value::<serde_json::Map<_, _>>(fields).unwrap());
    base
}

fn session(fields: Value) -> Value {
    let base = json!({"sessionId": "s", "agent": "a", "cwd": "/work", "status": "idle"});
    with(base, fields)
}

fn prompt(fields: Value) -> Value {
    let base = json!({
        "type": "INTERACTIVE_PROMPT", "requestId": "r", "sessionId": "s",
        "promptType": "permission", "title": "A title",
        "options": [{"value": "allow", "label": "Allow", "effect": "allow"}],
    });
    with(base, fields)
}

fn refusal(status: u16, message: &str) -> Result<Value> {
    let message = message.into();
    Err(beckon_client::Error::Refused { status, message }.into())
}

impl Client {
    fn showing(fields: Value) -> Self {
        let (asked, calls) = mpsc::unbounded_channel();
        let (replied, replies) = mpsc::unbounded_channel();
        let (frames, _) = mpsc::unbounded_channel();
        let app = App::new(Arc::new(Calls(asked)), frames, replied, Some("s".into()));
        let mut client = Self {
            app,
            calls,
            replies,
        };
        client.receive(json!({"type": "HELLO", "protocol": 1, "now": 0}));
        client.receive(json!({"type": "SESSIONS", "sessions": [session(fields)]}));
        client
    }

    fn receive(&mut self, frame: Value) {
        let frame = from_value(frame).unwrap();
        self.app.receive(Incoming::Frame(frame));
        self.app.refresh();
    }

    fn enter(&mut self, text: &str) {
        self.app.input(Event::Paste(text.into()));
        self.app.input(Event::Key(KeyCode::Enter.into()));
    }

    /// Replies to the next call, which must have this name, and gives its request.
    async fn serve(&mut self, name: &str, reply: Result<Value>) -> Value {
        let next = tokio::time::timeout(std::time::Duration::from_secs(10), self.calls.recv());
        let Ok(Some((called, request, replier))) = next.await else {
            panic!("{name} was not called on\n{}", self.screen());
        };
        assert_eq!(called, name);
        replier.send(reply).unwrap();
        self.replies.recv().await.unwrap()(&mut self.app);
        self.app.refresh();
        request
    }

    fn screen(&mut self) -> String {
        let mut terminal = Terminal::new(TestBackend::new(100, 30)).unwrap();
        let theme = render::Theme::new(false);
        let draw = |frame: &mut ratatui::Frame| render::draw(frame, &mut self.app, &theme);
        terminal.draw(draw).unwrap();
        terminal.backend().to_string()
    }

    #[track_caller]
    fn shows(&mut self, parts: &[&str]) {
        let screen = self.screen();
        for part in parts {
            assert!(screen.contains(part), "no {part:?} in\n{screen}");
        }
    }
}

#[tokio::test]
async fn a_prompt_shows_all_that_allowing_it_does() {
    let mut client = Client::showing(json!({}));
    client.receive(prompt(json!({
        "action": {"kind": "mcp", "server": "ops", "tool": "run"},
        "toolInput": {"command": "ls", "host": "prod"},
    })));
    client.shows(&["ops.run", r#""host": "prod""#]);
    let command = "echo fine\n".repeat(100);
    let action =
        json!({"kind": "shell", "command": command, "cwd": "/etc", "permissions": ["Write to /"]});
    client.receive(prompt(json!({"action": action})));
    client.shows(&["Runs in       /etc", "Write to /", "clipped"]);
}

#[tokio::test]
async fn a_large_prompt_has_allow_only_once_it_is_fetched() {
    let mut client = Client::showing(json!({}));
    client.receive(prompt(json!({"omitted": 5_000_000, "options": []})));
    client.shows(&["Loading all 5.0 MB"]);
    assert!(!client.screen().contains("Allow"));
    let whole = prompt(json!({"action": {"kind": "shell", "command": "the whole of it"}}));
    client.serve("prompts/get", Ok(whole)).await;
    client.shows(&["the whole of it", "1. Allow"]);
}

#[tokio::test]
async fn a_long_reply_shows_its_end_as_it_streams_and_is_fetched_when_it_has_finished() {
    let mut client = Client::showing(json!({}));
    let row = |text: &str, streaming| {
        let body = json!({"kind": "assistant", "text": text, "streaming": streaming});
        json!({"id": "i", "seq": 1, "at": 0, "body": body})
    };
    let page = |row| json!({"type": "TRANSCRIPT", "sessionId": "s", "revision": 1, "reset": true, "items": [row]});
    client.receive(page(row("```\n", true)));
    for step in 0..20 {
        let text = format!("# step {step}\n").repeat(400);
        client
            .receive(json!({"type": "ITEM_GROWTH", "sessionId": "s", "itemId": "i", "text": text}));
        client.shows(&[&format!("│ # step {step}")]);
    }
    let cut = with(row("```\n", false), json!({"omitted": 80_000}));
    client.receive(page(cut));
    client.shows(&["# step 19"]);
    let whole = row("The whole reply", false);
    client.serve("items/get", Ok(whole)).await;
    client.shows(&["The whole reply"]);
}

#[tokio::test]
async fn trouble_a_network_hold_and_an_unconfirmed_answer_are_shown() {
    let trouble = json!({"cause": "It is not logged in.", "fix": "Log in at its terminal."});
    let mut client = Client::showing(json!({"trouble": trouble, "holdsNetwork": true}));
    client.receive(prompt(json!({
        "action": {"kind": "shell", "command": "make"},
        "unconfirmed": {"by": {"kind": "device"}, "outcome": "allowed"}, "note": "It is stalled.",
    })));
    client.shows(&["not logged in", "Log in at its terminal", "Holds network"]);
    client.shows(&["Sent, not confirmed: make", "It is stalled."]);
    assert!(client.app.overlay.is_none());
}

#[tokio::test]
async fn resuming_what_is_open_elsewhere_needs_a_second_yes() {
    let mut client = Client::showing(json!({
        "status": "ended", "interrupted": true, "conversationId": "c",
        "capabilities": ["chat", "terminal"],
    }));
    client.shows(&["Interrupted", "/resume"]);
    client.enter("/resume");
    let conflict = refusal(409, "Process 7 has it open.");
    let first = client.serve("sessions/resume", conflict).await;
    assert_eq!(first, json!({"sessionId": "s"}));
    client.shows(&["Process 7 has it open."]);
    client.enter("anyway");
    let second = client
        .serve("sessions/resume", Ok(session(json!({}))))
        .await;
    assert_eq!(second, json!({"sessionId": "s", "force": true}));
}

#[tokio::test]
async fn a_queued_message_is_held_while_its_whole_text_is_edited() {
    let queued = |text| json!({"messageId": "m", "text": text, "state": "queued"});
    let mut client = Client::showing(json!({"queue": [queued("The start")]}));
    client.enter("/queue");
    client.enter("");
    client.enter("Edit");
    let hold = client.serve("messages/hold", Ok(Value::Null)).await;
    let whole = queued("The start and the end");
    client.serve("messages/get", Ok(whole)).await;
    client.enter(", edited");
    let full = refusal(500, "The disk is full.");
    let edit = client.serve("messages/edit", full).await;
    assert_eq!(edit["text"], "The start and the end, edited");
    client.shows(&["The disk is full.", "the end, edited"]);
    assert!(client.calls.is_empty(), "it is still held");

    client.app.input(Event::Key(KeyCode::Esc.into()));
    let (name, release, _) = client.calls.recv().await.unwrap();
    assert_eq!((name.as_str(), release), ("messages/release", hold));
}

#[tokio::test]
async fn an_undo_is_previewed_and_changes_the_files_that_are_chosen() {
    let mut client = Client::showing(json!({"capabilities": ["chat", "rollback"]}));
    client.enter("/rollback");
    let past = json!([{"rollbackId": "r1", "at": 0, "label": "Went back", "itemId": "mark"}]);
    client.serve("rollback/list", Ok(past)).await;
    client.enter("Undo");
    let plan = json!({
        "planId": "shown",
        "files": [{"path": "own.txt", "action": "recreate"}],
        "left": [{"path": "newer.txt", "action": "restore", "owner": "since-rollback"}],
    });
    client.serve("rollback/preview-undo", Ok(plan)).await;
    let screen = client.screen();
    assert!(screen.contains("[x] Bring back own.txt"), "{screen}");
    assert!(
        screen.contains("[ ] Changed since the rollback"),
        "{screen}"
    );

    client.enter("newer.txt");
    assert!(client.screen().contains("[x] Restore newer.txt"));
    client.enter("Undo");
    let request = client.serve("rollback/undo", Ok(json!({}))).await;
    let choice = json!({"planId": "shown", "include": ["newer.txt"]});
    assert_eq!(
        request,
        json!({"sessionId": "s", "rollbackId": "r1", "choice": choice})
    );
}
