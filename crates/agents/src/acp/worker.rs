//! An ACP agent as a headless worker. Its pipes are its caller's, so it needs no holder.

use std::collections::VecDeque;

use anyhow::Result;
use beckon_web::ws_types::{Answer, Trouble};
use serde_json::{Value, json};

use super::{
    Definition,
    client::{Client, Setup},
    journal::JournalLine,
};
use crate::{
    RequestKey,
    headless::{Dialogue, DialogueOutput, Job, TaskEnd, Worker},
};

/// The worker that runs this agent.
pub fn new(definition: &Definition, job: &Job) -> Result<Worker> {
    job.refuse_proxy()?;
    let mut command = job.command();
    command.args(definition.arguments(&job.args));
    command.envs(&definition.env);
    let definition = definition.given(&job.args, &job.env);
    let setup = Setup {
        definition,
        cwd: job.cwd.display().to_string(),
        ..Setup::default()
    };
    let dialogue = AcpDialogue {
        client: Client::new(setup),
        messages: VecDeque::from([job.task.clone()]),
        ending: TaskEnd::default(),
    };
    Ok(Worker {
        command,
        dialogue: Box::new(dialogue),
    })
}

struct AcpDialogue {
    client: Client,
    /// The task, and then the reasons for any denials.
    messages: VecDeque<String>,
    ending: TaskEnd,
}

impl AcpDialogue {
    fn record(&mut self, record: JournalLine, outbox: &mut DialogueOutput) {
        for event in self.client.read(record) {
            self.ending.note(&event);
            outbox.events.push(event);
        }
    }

    fn send(&mut self, frame: Value, outbox: &mut DialogueOutput) {
        outbox.write_frame(&frame);
        self.record(JournalLine::Client(frame.to_string()), outbox);
        if frame["method"].is_null() {
            self.record(JournalLine::Read(frame["id"].clone()), outbox);
        }
    }

    fn advance(&mut self, outbox: &mut DialogueOutput) {
        while let Some(frame) = self.client.due() {
            self.send(frame, outbox);
        }
        if let Some(Trouble { cause, fix }) = self.client.failure() {
            outbox.ending = Some(TaskEnd::failure(format!("{cause}\n{fix}")));
        } else if let Some(why) = &self.client.turn_failure {
            outbox.ending = Some(TaskEnd::failure(why));
        } else if self.client.is_idle() {
            match self.messages.pop_front() {
                Some(text) => {
                    let block = json!({"type": "text", "text": text});
                    self.send(self.client.prompt(vec![block]), outbox);
                }
                None => outbox.ending = Some(self.ending.clone()),
            }
        }
    }
}

impl Dialogue for AcpDialogue {
    fn begin(&mut self, outbox: &mut DialogueOutput) {
        self.record(JournalLine::Started { run: "run".into() }, outbox);
        self.advance(outbox);
    }

    fn read(&mut self, line: &str, outbox: &mut DialogueOutput) {
        self.record(JournalLine::Agent(line.into()), outbox);
        self.advance(outbox);
    }

    fn answer(
        &mut self,
        key: &RequestKey,
        answer: &Answer,
        outbox: &mut DialogueOutput,
    ) -> Result<()> {
        let frame = self.client.requests.reply(key, answer)?;
        self.send(frame, outbox);
        Ok(())
    }

    fn follow_up(&mut self, text: String) {
        self.messages.push_back(text);
    }
}
