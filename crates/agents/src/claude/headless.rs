//! `claude -p`: how to start it against an approval broker, and how to read it.

use std::{collections::VecDeque, fs::File, os::unix::fs::OpenOptionsExt, path::Path};

use anyhow::{Context, Result};
use beckon_web::{
    state::text::subject,
    ws_types::{Answer, Effect, ItemBody, ItemId, PromptContent, PromptOption},
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    chat::{
        record::Record,
        rows::{Rows, unreadable},
    },
    prompts,
    tools::Call,
};
use crate::{
    Entry, Event,
    headless::{Dialogue, DialogueOutput, Job, TaskEnd, Worker},
    support::proxy_env,
};

/// Without it, Claude Code gives up on the broker after 60 or 300 seconds. It is the most that a JavaScript timer takes.
const TOOL_TIMEOUT_MS: u32 = i32::MAX as u32;

/// The broker's one tool.
pub fn tool() -> Value {
    let properties = json!({"tool_name": {"type": "string"}, "input": {"type": "object"}, "tool_use_id": {"type": "string"}});
    let schema =
        json!({"type": "object", "properties": properties, "required": ["tool_name", "input"]});
    json!({"name": "approve", "description": "Asks the user to approve a tool call.", "inputSchema": schema})
}

/// That tool's reply to a call that is not allowed.
pub fn denial(message: &str) -> Value {
    json!({"behavior": "deny", "message": message})
}

/// One call of that tool.
pub struct Approval {
    call: Call,
    pub content: PromptContent,
}

#[derive(Deserialize)]
struct Named {
    tool_name: String,
}

#[derive(Deserialize)]
struct Given {
    input: Map<String, Value>,
}

impl Approval {
    /// Reads the tool's arguments. `root` is the worker's folder.
    pub fn new(arguments: &Value, root: &Path) -> Result<Self> {
        let named = Named::deserialize(arguments).ok();
        let named = named.filter(|it| !it.tool_name.is_empty());
        let named = named.context("The request names no tool.")?;
        let given = Given::deserialize(arguments).ok();
        let given = given.context("The request has no input.")?;
        let call = Call::new(&named.tool_name, given.input.into());
        let mut content = prompts::one_off(&call, root);
        if content.option_with(Effect::Deny).is_none() {
            content.options.push(PromptOption::deny());
        }
        Ok(Self { call, content })
    }

    /// The tool's reply that gives this answer.
    pub fn reply(&self, answer: &Answer) -> Value {
        prompts::decision(&self.call, None, &self.content, answer)
    }
}

/// The worker, which reads its task on stdin, and asks by calling the broker's tool.
pub fn worker(job: &Job) -> Result<Worker> {
    let broker = &job.approval_url;
    let config = job.dir.join("mcp.json");
    let server = json!({"type": "http", "url": broker, "timeout": TOOL_TIMEOUT_MS});
    let mut file = File::options()
        .write(true)
        .create_new(true)
        .mode(0o600)
        .open(&config)?;
    serde_json::to_writer(&mut file, &json!({"mcpServers": {"beckon_broker": server}}))?;
    let mut command = job.command();
    command
        .args([
            "-p",
            "--output-format",
            "stream-json",
            "--verbose",
            "--include-partial-messages",
            "--mcp-config",
        ])
        .arg(config);
    command
        .args(["--permission-prompt-tool", "mcp__beckon_broker__approve"])
        .args(&job.args);
    proxy_env::exempt(&mut command, broker);
    if let Some(proxy) = &job.proxy {
        let script = proxy_env::script(&job.dir, proxy, job.env.get("CLAUDE_ENV_FILE"))?;
        command.env("CLAUDE_ENV_FILE", script);
    }
    let output = Output {
        task: job.task.clone(),
        ..Output::default()
    };
    Ok(Worker {
        command,
        dialogue: Box::new(output),
    })
}

impl Dialogue for Output {
    fn begin(&mut self, outbox: &mut DialogueOutput) {
        outbox.input = std::mem::take(&mut self.task);
        outbox.closes_input = true;
    }

    fn read(&mut self, line: &str, outbox: &mut DialogueOutput) {
        let line = serde_json::from_str(line).unwrap_or_default();
        outbox.events = self.events(&line);
    }

    fn ending_at_exit(&mut self) -> Option<TaskEnd> {
        self.ending.take()
    }
}

/// Reads the worker's output, record by record.
#[derive(Default)]
struct Output {
    task: String,
    rows: Rows,
    /// Rows that have streamed and are not stored yet, oldest first.
    live: VecDeque<ItemId>,
    ending: Option<TaskEnd>,
}

/// A line of the worker's output.
#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Printed {
    StreamEvent {
        uuid: String,
        parent_tool_use_id: Option<ItemId>,
        event: StreamEvent,
    },
    /// The rest of it is a [`Record`].
    #[serde(rename = "assistant", alias = "user")]
    Message { parent_tool_use_id: Option<ItemId> },
    Result {
        result: Option<String>,
        is_error: bool,
        #[serde(default)]
        permission_denials: Vec<Denial>,
    },
    /// The first of these names the mode.
    System {
        #[serde(rename = "permissionMode")]
        mode: Option<String>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct StreamEvent {
    content_block: Option<Piece>,
    delta: Option<Piece>,
}

/// The start of a block, or more of it. Only text has `text`.
#[derive(Deserialize)]
struct Piece {
    text: Option<String>,
}

#[derive(Deserialize)]
struct Denial {
    tool_name: String,
    tool_input: Value,
}

impl Output {
    /// The events that a line of the output makes.
    fn events(&mut self, line: &Value) -> Vec<Event> {
        match Printed::deserialize(line) {
            Ok(Printed::StreamEvent {
                uuid,
                parent_tool_use_id: None,
                event,
            }) => Vec::from_iter(self.streamed(&uuid, event)),
            Ok(Printed::Message { parent_tool_use_id }) => {
                self.stored(&Record::from_value(line), parent_tool_use_id)
            }
            Ok(Printed::Result {
                result,
                is_error,
                permission_denials,
            }) => {
                // A worker that had a sub-agent in the background reports once for each of its turns.
                let ending = self.ending.get_or_insert_default();
                ending.text = result.unwrap_or_default();
                ending.failed = is_error;
                let denials = permission_denials.into_iter();
                ending.denied.extend(denials.map(Denial::describe));
                Vec::new()
            }
            Ok(Printed::System { mode: Some(id) }) => vec![Event::Modes {
                available: vec![crate::support::mode(&id, super::label_of(&id))],
                current: id,
            }],
            Ok(_) => Vec::new(),
            Err(error) => {
                let row = unreadable("output", "a line", &error.to_string());
                vec![Event::Item(row)]
            }
        }
    }

    fn streamed(&mut self, id: &str, event: StreamEvent) -> Option<Event> {
        if event
            .content_block
            .is_some_and(|block| block.text.is_some())
        {
            self.live.push_back(format!("live:{id}").into());
        }
        Some(Event::Append {
            text: event.delta?.text?,
            id: self.live.back()?.clone(),
        })
    }

    fn stored(&mut self, record: &Record, parent: Option<ItemId>) -> Vec<Event> {
        let mut events = Vec::new();
        for row in self.rows.read(record) {
            if parent.is_none()
                && matches!(row.body, ItemBody::Assistant { .. })
                && let Some(from) = self.live.pop_front()
            {
                let to = row.id.clone();
                events.push(Event::Rename { from, to });
            }
            let parent = parent.clone();
            events.push(Event::Item(Entry { parent, ..row }));
        }
        events
    }
}

impl Denial {
    fn describe(self) -> String {
        let call = Call::new(&self.tool_name, self.tool_input);
        let prompt = prompts::one_off(&call, Path::new("/"));
        format!("{}: {}", call.name, subject(&prompt))
    }
}
