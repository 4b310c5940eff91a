//! One agent, as a script sees it.

use std::path::{Path, PathBuf};

use beckon_client::{Client, new_id};
use beckon_web::ws_types::{
    self as wire, Answer, AnswerResult, Decision, InteractivePrompt, Item, ItemBody,
    PromptResponse, PromptResult, SendMessage, SessionId, Status,
    calls::{ListDecisions, ListPrompts, ListSessions, SetMode},
};

use crate::{Tab, World, eventually, until, world::tmux};

#[derive(Clone)]
pub struct Session {
    pub id: SessionId,
    pub agent: String,
    client: Client,
    root: PathBuf,
}

impl Session {
    pub fn new(world: &World, session: wire::Session) -> Self {
        Self {
            id: session.session_id,
            agent: session.agent,
            client: world.client.clone(),
            root: world.root.clone(),
        }
    }

    pub async fn state(&self) -> wire::Session {
        self.client
            .call(&ListSessions {})
            .await
            .unwrap()
            .into_iter()
            .find(|it| it.session_id == self.id)
            .unwrap()
    }

    pub async fn until(&self, what: &str, fits: impl Fn(&wire::Session) -> bool) -> wire::Session {
        eventually(what, async || Some(self.state().await).filter(&fits)).await
    }

    /// Waits until no turn is running, nothing is asked and nothing is queued.
    pub async fn idle(&self) -> wire::Session {
        self.until("the agent is idle", |it| {
            assert_ne!(it.status, Status::Ended, "{:?}", it.exit);
            it.status == Status::Idle && it.queue.is_empty() && it.pending_mode.is_none()
        })
        .await
    }

    pub async fn send(&self, text: &str) {
        let message = SendMessage {
            session_id: self.id.clone(),
            message_id: new_id(),
            text: text.into(),
            ..SendMessage::default()
        };
        self.client.call(&message).await.unwrap();
    }

    /// Sends a message, and waits for the end of its turn.
    pub async fn turn(&self, text: &str) {
        self.send(text).await;
        self.idle().await;
    }

    pub async fn set_mode(&self, mode: &str) {
        self.client
            .call(&SetMode {
                session_id: self.id.clone(),
                mode: mode.into(),
            })
            .await
            .unwrap();
        assert_eq!(self.idle().await.mode.as_deref(), Some(mode));
    }

    pub async fn prompts(&self) -> Vec<InteractivePrompt> {
        self.client
            .call(&ListPrompts {})
            .await
            .unwrap()
            .into_iter()
            .filter(|it| it.session_id == self.id)
            .collect()
    }

    /// Waits for a prompt, and gives the oldest.
    pub async fn prompt(&self) -> InteractivePrompt {
        eventually("a prompt is open", async || {
            self.prompts().await.into_iter().next()
        })
        .await
    }

    /// Sends a message, and waits for the prompt that it leads to.
    pub async fn ask(&self, text: &str) -> InteractivePrompt {
        self.send(text).await;
        self.prompt().await
    }

    pub async fn try_answer(&self, prompt: &InteractivePrompt, answer: Answer) -> PromptResult {
        self.client
            .call(&PromptResponse {
                request_id: prompt.request_id.clone(),
                response_id: new_id(),
                answer,
                ..PromptResponse::default()
            })
            .await
            .unwrap()
    }

    pub async fn answer(&self, prompt: &InteractivePrompt, answer: Answer) {
        let result = self.try_answer(prompt, answer).await;
        assert_eq!(result.result, AnswerResult::Delivered, "{}", result.message);
    }

    pub async fn choose(&self, prompt: &InteractivePrompt, option: &str) {
        self.answer(prompt, Answer::option(option)).await;
    }

    /// Sends a message, answers its one prompt, and waits for the end of the turn.
    pub async fn exchange(&self, text: &str, answer: Answer) -> InteractivePrompt {
        let prompt = self.ask(text).await;
        self.answer(&prompt, answer).await;
        self.idle().await;
        prompt
    }

    pub async fn ledger(&self) -> Vec<Decision> {
        self.client
            .call(&ListDecisions {
                session_id: Some(self.id.clone()),
                limit: Some(100_000),
            })
            .await
            .unwrap()
    }

    /// The newest page of the chat.
    pub async fn rows(&self) -> Vec<Item> {
        let mut tab = Tab::open(&self.client).await;
        tab.subscribe(&self.id).await;
        tab.view
            .transcript(&self.id)
            .unwrap()
            .rows()
            .iter()
            .map(|row| Item::clone(row))
            .collect()
    }

    pub async fn row(&self, what: &str, fits: impl Fn(&Item) -> bool) -> Item {
        eventually(&format!("the chat has {what}"), async || {
            self.rows().await.into_iter().rfind(&fits)
        })
        .await
    }

    /// Waits for a finished reply that holds this text.
    pub async fn reply(&self, part: &str) -> Item {
        self.row(part, |row| matches!(&row.body, ItemBody::Assistant { text, streaming: false } if text.contains(part)))
            .await
    }

    /// Waits for the user's message with this text.
    pub async fn message(&self, whole: &str) -> Item {
        self.row(
            whole,
            |row| matches!(&row.body, ItemBody::User { text, .. } if text == whole),
        )
        .await
    }

    /// The user's messages in the chat.
    pub async fn messages(&self) -> Vec<String> {
        let text = |row: Item| {
            if let ItemBody::User { text, .. } = row.body {
                Some(text)
            } else {
                None
            }
        };
        self.rows().await.into_iter().filter_map(text).collect()
    }

    /// The socket of its tmux server.
    pub fn tmux_socket(&self) -> PathBuf {
        let link = self.root.join(format!("data/run/{}/tmux.sock", self.id));
        std::fs::read_link(link).unwrap_or_else(|_| self.root.join("data/tmux.sock"))
    }

    /// A tmux command about the agent's pane.
    pub fn tmux(&self, command: &str, args: &[&str]) -> String {
        tmux(
            &self.tmux_socket(),
            &[&[command, "-t", &format!("={}:", self.id)], args].concat(),
        )
    }

    pub fn screen(&self) -> String {
        self.tmux("capture-pane", &["-p"])
    }

    pub async fn shows(&self, text: &str) {
        until(&format!("the pane shows {text:?}"), || {
            self.screen().contains(text)
        })
        .await;
    }

    pub fn process_id(&self) -> i32 {
        self.tmux("display-message", &["-p", "#{pane_pid}"])
            .trim()
            .parse()
            .unwrap()
    }

    /// Signals every process below the pane's own, which tmux would wake at once if it were stopped.
    pub fn signal_below_pane(&self, signal: rustix::process::Signal) {
        let mut parents = vec![self.process_id()];
        while let Some(parent) = parents.pop() {
            let listed = std::process::Command::new("pgrep")
                .args(["-P", &parent.to_string()])
                .output();
            for child in String::from_utf8(listed.unwrap().stdout).unwrap().lines() {
                let child = child.parse().unwrap();
                let pid = rustix::process::Pid::from_raw(child).unwrap();
                // A short-lived child may have gone since it was listed.
                let _ = rustix::process::kill_process(pid, signal);
                parents.push(child);
            }
        }
    }

    /// Resizes the window, and waits for the agent to finish drawing.
    pub async fn resize(&self, columns: u16, rows: u16) -> String {
        self.tmux(
            "resize-window",
            &["-x", &columns.to_string(), "-y", &rows.to_string()],
        );
        self.still_screen().await
    }

    async fn still_screen(&self) -> String {
        let mut last = self.screen();
        for _ in 0..4 {
            tokio::time::sleep(std::time::Duration::from_millis(700)).await;
            if std::mem::replace(&mut last, self.screen()) == last {
                break;
            }
        }
        last
    }

    /// With `BECKON_CAPTURE` set, saves the screen at two sizes as a fixture of the screen readers.
    pub async fn capture(&self, name: &str) {
        if std::env::var_os("BECKON_CAPTURE").is_none() {
            return;
        }
        let folder = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("../agents/tests/screens")
            .join(&self.agent);
        std::fs::create_dir_all(&folder).unwrap();
        // With nobody attached, Beckon would undo the small size.
        let mut watcher = std::process::Command::new(self.root.join("bin/tmux"));
        watcher.arg("-S").arg(self.tmux_socket()).args([
            "-C",
            "attach",
            "-f",
            "ignore-size,no-output",
            "-t",
            self.id.as_str(),
        ]);
        let mut watcher = watcher
            .stdin(std::process::Stdio::piped())
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        self.still_screen().await;
        for (columns, rows) in [(50, 30), (120, 40)] {
            // The same length, so that nothing wraps differently.
            let screen = self
                .resize(columns, rows)
                .await
                .replace(self.root.to_str().unwrap(), "/srv/demo-dir");
            std::fs::write(folder.join(format!("{name}.{columns}.txt")), screen).unwrap();
        }
        drop(watcher.stdin.take());
        watcher.wait().unwrap();
    }
}
