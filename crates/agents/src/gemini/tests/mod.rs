//! Replays of sessions recorded from the real Gemini CLI.
//!
//! A recording, `tests/recorded/gemini/NAME.jsonl`, has a named frame to a line: the pane's text, title and cursor,
//! and what the chat files and the log of input gained since the frame before. The tools' descriptions and the
//! session's context are left out. A frame's records are given the time at which it is played.

mod answers;
mod chat;
mod files;
mod matching;
mod setups;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use beckon_web::ws_types::{Answer, ItemBody, PromptContent};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::adapter::GeminiAdapter;
use crate::{
    Activity, Adapter, Delivery, Event, Message, Reading, Recovery, RequestKey, SendResult,
    replay::{Replay, ScriptedTerminal},
    tmux::{Screen, ScreenCursor},
};

type Request = (RequestKey, PromptContent);

#[derive(Clone, Deserialize)]
struct Frame {
    name: String,
    screen: String,
    title: String,
    cursor: (u16, u16),
    alternate: bool,
    chats: BTreeMap<String, Vec<Map<String, Value>>>,
    log: Vec<Map<String, Value>>,
}

impl Frame {
    fn all_of(recording: &str) -> Vec<Self> {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/recorded/gemini");
        let text = fs::read_to_string(folder.join(format!("{recording}.jsonl"))).unwrap();
        let frame = |line| serde_json::from_str(line).unwrap();
        text.lines().map(frame).collect()
    }

    fn named(recording: &str, name: &str) -> Self {
        let mut frames = Self::all_of(recording).into_iter();
        frames.find(|frame| frame.name == name).unwrap()
    }

    fn screen(&self) -> Screen {
        let (column, row) = self.cursor;
        Screen {
            text: self.screen.clone(),
            title: self.title.clone(),
            cursor: ScreenCursor {
                column,
                row,
                visible: false,
            },
            alternate: self.alternate,
            ..Screen::default()
        }
    }
}

/// Gemini CLI's folder for the project, as a recording fills it.
struct ProjectFolder {
    path: PathBuf,
    log: Vec<Map<String, Value>>,
    last_time: jiff::Timestamp,
}

impl ProjectFolder {
    fn stamped(&mut self, mut record: Map<String, Value>) -> Map<String, Value> {
        let next = self.last_time + jiff::SignedDuration::from_millis(1);
        self.last_time = next.max(jiff::Timestamp::now());
        for field in ["timestamp", "startTime"] {
            if let Some(time) = record.get_mut(field) {
                *time = self.last_time.to_string().into();
            }
        }
        record
    }

    fn play(&mut self, frame: Frame, terminal: &ScriptedTerminal) {
        let screen = frame.screen();
        for entry in frame.log {
            let entry = self.stamped(entry);
            self.log.push(entry);
        }
        fs::write(self.path.join("logs.json"), json!(self.log).to_string()).unwrap();
        for (name, records) in frame.chats {
            let file = self.path.join("chats").join(name);
            let mut text = fs::read_to_string(&file).unwrap_or_default();
            for record in records {
                text += &format!("{}\n", Value::Object(self.stamped(record)));
            }
            fs::write(file, text).unwrap();
        }
        terminal.change(|shown| *shown = screen);
    }
}

/// An adapter on a recording.
struct Session {
    recording: &'static str,
    replay: Replay,
    adapter: GeminiAdapter,
    folder: Arc<Mutex<ProjectFolder>>,
    /// Every event so far that a test has not taken.
    events: Vec<Event>,
    memo: Option<Value>,
}

impl Session {
    /// A session that has become idle at the recording's first frame.
    async fn start(recording: &'static str) -> Self {
        let replay = Replay::new("gemini");
        let root = replay.home().join(".gemini");
        let cwd = replay.launch.cwd.canonicalize().unwrap();
        let projects = json!({"projects": {cwd.to_str().unwrap(): "w"}});
        replay.append(&root.join("projects.json"), &projects.to_string());
        fs::create_dir_all(root.join("tmp/w/chats")).unwrap();
        let folder = ProjectFolder {
            path: root.join("tmp/w"),
            log: Vec::new(),
            last_time: jiff::Timestamp::now(),
        };
        let mut session = Self {
            recording,
            adapter: GeminiAdapter::new(replay.link(Recovery::default())),
            replay,
            folder: Arc::new(Mutex::new(folder)),
            events: Vec::new(),
            memo: None,
        };
        session.play("idle").await;
        session.until_idle().await;
        session
    }

    /// Shows the adapter a frame.
    async fn play(&mut self, name: &str) -> Reading {
        self.play_frame(Frame::named(self.recording, name)).await
    }

    async fn play_frame(&mut self, frame: Frame) -> Reading {
        self.folder.lock().play(frame, &self.replay.terminal);
        self.observe().await
    }

    /// Makes a frame the agent's response to an input.
    fn on(&self, input: &str, name: &str) {
        let frame = Frame::named(self.recording, name);
        let folder = self.folder.clone();
        let play = move |terminal: &ScriptedTerminal| folder.lock().play(frame, terminal);
        self.replay.terminal.on_input(input, play);
    }

    async fn observe(&mut self) -> Reading {
        let reading = self.replay.observe(&mut self.adapter).await;
        for event in self.replay.take_events() {
            match event {
                Event::Memo(memo) => self.memo = Some(memo),
                event => self.events.push(event),
            }
        }
        reading
    }

    /// Observes the same screen once a second.
    async fn pass(&mut self, seconds: u32) {
        for _ in 0..seconds {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            self.observe().await;
        }
    }

    async fn until_idle(&mut self) {
        self.pass(1).await;
        assert_eq!(self.activity(), Some(Activity::Idle), "{}", self.recording);
    }

    /// As after `kill -9` of the server.
    async fn restart(&mut self, open: &Request, in_doubt: Option<Answer>) {
        let recovery = Recovery {
            open: vec![open.clone()],
            in_doubt: Vec::from_iter(in_doubt.map(|answer| (open.0.clone(), answer))),
            memo: self.memo.clone(),
        };
        self.adapter = GeminiAdapter::new(self.replay.link(recovery));
        self.events.clear();
        self.observe().await;
    }

    async fn send(&mut self, text: &str) -> SendResult {
        let message = Message {
            id: "message".into(),
            text: text.into(),
            ..Message::default()
        };
        let result = self.adapter.send(&message).await;
        self.observe().await;
        result.unwrap_or_else(|error| SendResult::Failed(format!("{error:#}")))
    }

    async fn answer(&mut self, request: &Request, answer: &Answer) -> Delivery {
        let delivery = self.replay.answer(&mut self.adapter, request, answer).await;
        self.observe().await;
        delivery
    }

    fn typed(&self) -> Vec<String> {
        self.replay.terminal.typed()
    }

    fn activity(&self) -> Option<Activity> {
        self.events.iter().rev().find_map(|event| match event {
            Event::Activity(activity) => Some(*activity),
            _ => None,
        })
    }

    fn mode(&self) -> Option<&str> {
        self.events.iter().rev().find_map(|event| match event {
            Event::Modes { current, .. } => Some(current.as_str()),
            _ => None,
        })
    }

    fn asked(&self) -> Vec<Request> {
        let request = |event: &Event| match event {
            Event::Asked { key, content } => Some((key.clone(), (**content).clone())),
            _ => None,
        };
        self.events.iter().filter_map(request).collect()
    }

    fn last_asked(&self) -> Request {
        let request = self.asked().pop();
        request.unwrap_or_else(|| panic!("{} asked nothing", self.recording))
    }

    fn rows(&self) -> Vec<&ItemBody> {
        let rows = self.events.iter().filter_map(|event| match event {
            Event::Item(entry) => Some(&entry.body),
            _ => None,
        });
        rows.collect()
    }
}
