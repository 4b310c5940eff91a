//! Codex as a headless worker: an app-server on its standard input and output, whose only client is the run.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use beckon_web::ws_types::{Answer, PromptContent};
use serde_json::{Value, json};

use super::{chat::Chat, prompts};
use crate::{
    Event, RequestKey,
    codex::{
        initialize,
        messages::{Frame, Incoming, ThreadChange, Turn, TurnStatus},
    },
    headless::{Dialogue, DialogueOutput, Job, TaskEnd, Worker},
};

const OPEN_THREAD: &str = "thread";
const BEGIN_TURN: &str = "turn";

/// The worker that runs Codex, under the user's own sandbox and approval policy.
pub fn new(job: &Job) -> Result<Worker> {
    job.refuse_proxy()?;
    let mut command = job.command();
    command.arg("app-server").args(&job.args);
    let dialogue = CodexDialogue {
        chat: Chat::default(),
        cwd: job.cwd.display().to_string(),
        messages: VecDeque::from([job.task.clone()]),
        asked: Vec::new(),
        ending: TaskEnd::default(),
    };
    Ok(Worker {
        command,
        dialogue: Box::new(dialogue),
    })
}

struct CodexDialogue {
    chat: Chat,
    cwd: String,
    /// The task, and then the reasons for any denials.
    messages: VecDeque<String>,
    asked: Vec<(RequestKey, PromptContent)>,
    ending: TaskEnd,
}

impl CodexDialogue {
    fn next_turn(&mut self, outbox: &mut DialogueOutput) {
        let Some(text) = self.messages.pop_front() else {
            outbox.ending = Some(self.ending.clone());
            return;
        };
        let input = json!([{"type": "text", "text": text}]);
        let params = json!({"threadId": self.chat.thread_id, "input": input});
        outbox.write_frame(&json!({"id": BEGIN_TURN, "method": "turn/start", "params": params}));
    }

    fn read_reply(&mut self, frame: Frame, outbox: &mut DialogueOutput) {
        let id = frame.id.unwrap_or_default();
        if let Some(failure) = frame.error {
            outbox.ending = Some(TaskEnd::failure(failure.message));
        } else if id == initialize()["id"] {
            outbox.write_frame(&json!({"method": "initialized"}));
            let params = json!({"cwd": self.cwd});
            let open = json!({"id": OPEN_THREAD, "method": "thread/start", "params": params});
            outbox.write_frame(&open);
        } else if id == OPEN_THREAD {
            let thread = frame.result["thread"]["id"].as_str();
            self.chat.thread_id = thread.unwrap_or_default().into();
            let asks_always = frame.result["approvalPolicy"] == "untrusted";
            let mode = crate::codex::mode_with_policy("default", "Default", asks_always);
            outbox.events.push(Event::Modes {
                current: mode.id.clone(),
                available: vec![mode],
            });
            self.next_turn(outbox);
        }
    }

    /// The turn of the run's own thread that this ends.
    fn ended_turn(&self, incoming: &Incoming) -> Option<Turn> {
        let Incoming::Notification(news) = incoming else {
            return None;
        };
        match &news.change {
            ThreadChange::TurnCompleted { turn } if news.thread_id == self.chat.thread_id => {
                Some(turn.clone())
            }
            _ => None,
        }
    }
}

impl Dialogue for CodexDialogue {
    fn begin(&mut self, outbox: &mut DialogueOutput) {
        outbox.write_frame(&initialize());
    }

    fn read(&mut self, line: &str, outbox: &mut DialogueOutput) {
        let Ok(frame) = serde_json::from_str::<Frame>(line) else {
            return;
        };
        if frame.method.is_none() {
            return self.read_reply(frame, outbox);
        }
        let mut unanswered = frame.id.clone();
        let incoming = frame.into_incoming();
        let ended = incoming.as_ref().and_then(|it| self.ended_turn(it));
        for event in incoming.map_or_else(Vec::new, |it| self.chat.read(it)) {
            if let Event::Asked { key, content } = &event {
                // A question that does not block is no request, and a worker's turn does not wait for it.
                if self.chat.requests.get(key).is_none() {
                    continue;
                }
                self.asked.push((key.clone(), (**content).clone()));
                unanswered = None;
            }
            self.ending.note(&event);
            outbox.events.push(event);
        }
        // There is no terminal to leave a request to.
        if let Some(id) = unanswered {
            let error =
                json!({"code": -32601, "message": "Nobody can answer this in a headless run."});
            outbox.write_frame(&json!({"id": id, "error": error}));
        }
        match ended {
            Some(turn) if turn.status == TurnStatus::Failed => {
                let why = turn
                    .error
                    .map_or("The turn failed.".into(), |it| it.message);
                outbox.ending = Some(TaskEnd::failure(why));
            }
            Some(_) => self.next_turn(outbox),
            None => {}
        }
    }

    fn answer(
        &mut self,
        key: &RequestKey,
        answer: &Answer,
        outbox: &mut DialogueOutput,
    ) -> Result<()> {
        let request = self.chat.requests.get(key);
        let place = self.asked.iter().position(|(known, _)| known == key);
        let (request, place) = request
            .zip(place)
            .context("Codex no longer waits on this")?;
        let reply: Value = prompts::reply(request, &self.asked[place].1, answer)?;
        outbox.write_frame(&reply);
        self.asked.remove(place);
        self.chat.requests.close_quietly(key);
        Ok(())
    }

    fn follow_up(&mut self, text: String) {
        self.messages.push_back(text);
    }
}
