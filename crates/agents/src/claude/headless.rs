//! `claude -p`: how to start it against an approval broker, and how to read it.

use std::{
    collections::VecDeque,
    path::Path,
    process::{Command, Stdio},
};

use anyhow::{Context, Result};
use beckon_web::{
    state::text::subject,
    ws_types::{Answer, Effect, ItemBody, ItemId, PromptContent, SessionId},
};
use serde_json::{Value, json};

use super::{prompts, transcript::Rows};
use crate::{
    Entry, Event, SESSION_VARIABLE,
    support::{Json, enclosing, proxy_env},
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

pub fn denial(message: &str) -> Value {
    json!({"behavior": "deny", "message": message})
}

/// One call of that tool.
pub struct Approval {
    event: Value,
    pub content: PromptContent,
}

impl Approval {
    pub fn new(arguments: &Value, root: &Path) -> Result<Self> {
        let tool = arguments["tool_name"]
            .as_str()
            .filter(|name| !name.is_empty())
            .context("The request names no tool.")?;
        let input = arguments["input"]
            .as_object()
            .context("The request has no input.")?;
        let event = json!({"tool_name": tool, "tool_input": input});
        let mut content = prompts::content(&event, root);
        // A decision covers this call alone.
        content
            .options
            .retain(|option| !matches!(option.effect, Effect::AllowAlways | Effect::Mode));
        if content.option_with(Effect::Deny).is_none() {
            content
                .options
                .push(beckon_web::ws_types::PromptOption::deny());
        }
        Ok(Self { event, content })
    }

    pub fn reply(&self, answer: &Answer) -> Value {
        prompts::decision(&self.event, &self.content, answer)
    }
}

/// The worker, which reads its task on stdin. Its configuration is written into `dir`, which must be private.
pub fn command(
    program: &Path,
    dir: &Path,
    session: &SessionId,
    broker: &str,
    proxy: Option<&str>,
    args: &[String],
) -> Result<Command> {
    let config = dir.join("mcp.json");
    let server = json!({"type": "http", "url": broker, "timeout": TOOL_TIMEOUT_MS});
    let mut file = std::os::unix::fs::OpenOptionsExt::mode(
        std::fs::File::options().write(true).create_new(true),
        0o600,
    )
    .open(&config)?;
    serde_json::to_writer(&mut file, &json!({"mcpServers": {"beckon_broker": server}}))?;
    let mut command = Command::new(program);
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
        .args(args);
    enclosing::remove_from(&mut command);
    proxy_env::exempt(&mut command, broker);
    command
        .env(SESSION_VARIABLE, session.as_str())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    if let Some(proxy) = proxy {
        command.env(
            "CLAUDE_ENV_FILE",
            proxy_env::script(dir, proxy, std::env::var("CLAUDE_ENV_FILE").ok().as_ref())?,
        );
    }
    Ok(command)
}

/// How a worker's turn ended.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ending {
    pub text: String,
    pub failed: bool,
    /// One line for each call that was denied.
    pub denied: Vec<String>,
}

/// Reads the worker's output, record by record.
#[derive(Default)]
pub struct Output {
    rows: Rows,
    /// Rows that have streamed and are not stored yet, oldest first.
    live: VecDeque<ItemId>,
    pub ending: Option<Ending>,
}

impl Output {
    pub fn read(&mut self, record: &Value) -> Vec<Event> {
        let (event, parent) = (
            &record["event"],
            record["parent_tool_use_id"].as_str().map(ItemId::from),
        );
        match record["type"].text() {
            "stream_event" if parent.is_none() && event["content_block"]["type"] == "text" => {
                self.live
                    .push_back(format!("live:{}", record["uuid"].text()).into());
            }
            "stream_event" if parent.is_none() && event["delta"]["type"] == "text_delta" => {
                let more = |id: &ItemId| Event::Append {
                    id: id.clone(),
                    text: event["delta"]["text"].text().into(),
                };
                return self.live.back().map(more).into_iter().collect();
            }
            "result" => {
                let describe = |it: &Value| {
                    let (tool, input) = (it["tool_name"].text(), &it["tool_input"]);
                    format!(
                        "{tool}: {}",
                        subject(&prompts::permission(tool, input, Path::new("/"), None))
                    )
                };
                // A worker that had a sub-agent in the background reports once for each of its turns.
                let mut denied = self.ending.take().unwrap_or_default().denied;
                denied.extend(record["permission_denials"].list().iter().map(describe));
                self.ending = Some(Ending {
                    text: record["result"].text().into(),
                    failed: record["is_error"] == true,
                    denied,
                });
            }
            "assistant" | "user" => return self.stored(record, parent),
            _ => {}
        }
        Vec::new()
    }

    fn stored(&mut self, record: &Value, parent: Option<ItemId>) -> Vec<Event> {
        let mut events = Vec::new();
        for row in self.rows.read(record) {
            if parent.is_none() && matches!(row.body, ItemBody::Assistant { .. }) {
                events.extend(self.live.pop_front().map(|from| Event::Rename {
                    from,
                    to: row.id.clone(),
                }));
            }
            events.push(Event::Item(Entry {
                parent: parent.clone(),
                ..row
            }));
        }
        events
    }
}
