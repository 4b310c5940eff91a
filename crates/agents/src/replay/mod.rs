//! Runs an adapter on a recording, with no agent and no tmux.
//!
//! A test puts recorded screens on a [`ScriptedTerminal`] and recorded lines in the agent's files, calls the adapter,
//! and looks at the events and keys that came of it. Adapters tell the time only by `tokio::time`, so under
//! `#[tokio::test(start_paused = true)]` their waits take none.

mod terminal;

use std::{
    fs,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
};

use beckon_web::ws_types::{Answer, PromptContent};
use parking_lot::Mutex;
use tempfile::TempDir;

pub use self::terminal::ScriptedTerminal;
use crate::{
    Adapter, Delivery, Env, Event, Events, Launch, Link, Reading, Recovery, RequestKey,
    tmux::{DEFAULT_SIZE, Pane},
};

/// One session's surroundings, in a temporary folder.
pub struct Replay {
    /// `HOME` in its environment, its `cwd` and its `dir` exist. Change it before [`Replay::link`].
    pub launch: Launch,
    pub terminal: Arc<ScriptedTerminal>,
    events: Arc<Mutex<Vec<Event>>>,
    folder: TempDir,
}

impl Replay {
    pub fn new(agent: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let made = |name: &str| {
            let path = folder.path().join(name);
            fs::create_dir(&path).unwrap();
            path
        };
        let launch = Launch {
            session_id: "replay".into(),
            agent: agent.into(),
            program: agent.into(),
            beckon: "beckon".into(),
            dir: made("run"),
            cwd: made("project"),
            env: Env::from([("HOME".into(), made("home").display().to_string())]),
            args: Vec::new(),
            trust: false,
            mode: None,
            model: None,
            gateway: None,
            resume: None,
            proxy: None,
            size: DEFAULT_SIZE,
            definition: None,
            has_rows: false,
        };
        Self {
            launch,
            terminal: Arc::default(),
            events: Arc::default(),
            folder,
        }
    }

    pub fn home(&self) -> PathBuf {
        self.folder.path().join("home")
    }

    pub fn pane(&self) -> Pane {
        Pane::new(self.terminal.clone())
    }

    /// What an adapter is made from. A second link with a [`Recovery`] is a restart of the server.
    pub fn link(&self, recovery: Recovery) -> Link {
        let heard = self.events.clone();
        Link {
            launch: self.launch.clone(),
            pane: self.pane(),
            events: Events::new(move |event| heard.lock().push(event)),
            recovery,
        }
    }

    /// Adds text to a file as its agent would, making the file and its folders if need be.
    pub fn append(&self, file: &Path, text: &str) {
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        let mut file = fs::File::options()
            .create(true)
            .append(true)
            .open(file)
            .unwrap();
        file.write_all(text.as_bytes()).unwrap();
    }

    /// Shows the adapter the screen as it is.
    pub async fn observe(&self, adapter: &mut dyn Adapter) -> Reading {
        let screen = self.pane().capture().await.unwrap();
        adapter.observe(&screen).await.unwrap()
    }

    /// Prepares and commits an answer.
    pub async fn answer(
        &self,
        adapter: &mut dyn Adapter,
        (key, content): &(RequestKey, PromptContent),
        answer: &Answer,
    ) -> Delivery {
        match adapter.prepare(key, content, answer).await {
            Ok(prepared) => prepared.commit().await.into(),
            Err(error) => Delivery::Failed(format!("{error:#}")),
        }
    }

    /// The events since the last call.
    pub fn take_events(&self) -> Vec<Event> {
        std::mem::take(&mut self.events.lock())
    }

    /// The requests among the events that have not been taken.
    pub fn asked(&self) -> Vec<(RequestKey, PromptContent)> {
        let request = |event: &Event| match event {
            Event::Asked { key, content } => Some((key.clone(), (**content).clone())),
            _ => None,
        };
        self.events.lock().iter().filter_map(request).collect()
    }
}
