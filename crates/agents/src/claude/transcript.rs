//! Claude Code's records as rows of a chat.

use std::collections::HashMap;

use beckon_web::ws_types::{ItemBody, ItemId, NoticeKind, Task, TaskState, ToolCall, ToolState};
use serde_json::Value;

use super::prompts::path_in;
use crate::{
    Entry,
    support::{Json, notice, unified_diff},
};

/// Records that are the CLI's own bookkeeping. Any other unknown type becomes a notice.
const SILENT: [&str; 22] = [
    "agent-",
    "ai-title",
    "api-request",
    "atis-",
    "attachment",
    "call-started",
    "custom-title",
    "declined-call",
    "file-history",
    "last-prompt",
    "mode",
    "permission-mode",
    "progress",
    "queue-operation",
    "summary",
    "system",
    "tools-used",
    "cost-",
    "stream_event",
    "result",
    "rate_limit",
    "tool_progress",
];

/// Follows one file, in which a tool's result comes in a later record than its call.
#[derive(Default)]
pub struct Rows {
    running: HashMap<String, (Option<u64>, ToolCall)>,
    tasks: Vec<(String, Task)>,
}

/// The text of a message that a person sent, as they typed it.
pub fn typed_text(record: &Value) -> Option<String> {
    let content = &record["message"]["content"];
    let by_person = record["type"] == "user"
        && record["isMeta"] != true
        && record["isCompactSummary"] != true
        && record["origin"]["kind"]
            .as_str()
            .is_none_or(|kind| kind == "human")
        && content
            .list()
            .iter()
            .all(|block| block["type"] != "tool_result");
    let text = content.joined_text();
    let internal = [
        "<local-command",
        "<command-",
        "<task-notification",
        "<bash-",
        "[Request interrupted",
    ];
    (by_person && !internal.iter().any(|start| text.starts_with(start)))
        .then(|| text.trim().to_owned())
}

fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    Some(
        text.split_once(&format!("<{tag}>"))?
            .1
            .split_once(&format!("</{tag}>"))?
            .0
            .trim(),
    )
}

impl Rows {
    pub fn is_quiet(&self) -> bool {
        self.running.is_empty()
    }

    pub fn read(&mut self, record: &Value) -> Vec<Entry> {
        let (id, at) = (record["uuid"].text(), record["timestamp"].time());
        let blocks = record["message"]["content"].list();
        let mut rows = match record["type"].text() {
            "assistant" if record["isApiErrorMessage"] == true => {
                vec![notice(
                    id,
                    NoticeKind::Error,
                    record["message"]["content"].joined_text(),
                )]
            }
            "assistant" => blocks
                .iter()
                .enumerate()
                .filter_map(|(index, it)| self.said(id, index, at, it))
                .collect(),
            "user" if blocks.iter().any(|block| block["type"] == "tool_result") => blocks
                .iter()
                .filter_map(|block| self.finished(record, block))
                .collect(),
            "user" => from_user(id, record).into_iter().collect(),
            "system" if record["subtype"] == "compact_boundary" => {
                vec![notice(id, NoticeKind::Compacted, "")]
            }
            "attachment" if record["attachment"]["type"] == "queued_command" => {
                let text = record["attachment"]["prompt"].joined_text();
                Vec::from_iter(
                    (!text.starts_with('<'))
                        .then(|| Entry::new(id, ItemBody::User { text, images: 0 })),
                )
            }
            kind if SILENT.iter().any(|silent| kind.starts_with(silent)) => Vec::new(),
            // One notice for each kind, however often it comes.
            kind => {
                vec![notice(
                    format!("unknown:{kind}"),
                    NoticeKind::Info,
                    format!("Claude Code recorded “{kind}”."),
                )]
            }
        };
        rows.iter_mut().for_each(|row| row.at = row.at.or(at));
        rows
    }

    fn said(
        &mut self,
        record: &str,
        index: usize,
        at: Option<u64>,
        block: &Value,
    ) -> Option<Entry> {
        let id = if index == 0 {
            record.to_owned()
        } else {
            format!("{record}:{index}")
        };
        let filled = |field: &str| {
            block[field]
                .as_str()
                .filter(|text| !text.trim().is_empty())
                .map(str::to_owned)
        };
        match block["type"].text() {
            "text" => Some(Entry::new(
                id,
                ItemBody::Assistant {
                    text: filled("text")?,
                    streaming: false,
                },
            )),
            "thinking" => Some(Entry::new(
                id,
                ItemBody::Thinking {
                    text: filled("thinking")?,
                },
            )),
            "tool_use" => {
                let (id, name, input) = (block["id"].text(), block["name"].text(), &block["input"]);
                if let Some(tasks) = self.tasks_after(name, input) {
                    return Some(Entry::new(id, ItemBody::Tasks { tasks }));
                }
                let call = call(name, input);
                self.running.insert(id.to_owned(), (at, call.clone()));
                Some(Entry::new(id, ItemBody::Tool(call)))
            }
            _ => None,
        }
    }

    fn tasks_after(&mut self, tool: &str, input: &Value) -> Option<Vec<Task>> {
        let task = |text: &Value, status: &Value| Task {
            text: text.text().into(),
            state: TaskState::named(status.text()),
        };
        match tool {
            "TodoWrite" => {
                return Some(
                    input["todos"]
                        .list()
                        .iter()
                        .map(|it| task(&it["content"], &it["status"]))
                        .collect(),
                );
            }
            "TaskCreate" => self.tasks.push((
                (self.tasks.len() + 1).to_string(),
                task(&input["subject"], &Value::Null),
            )),
            "TaskUpdate" => {
                let (_, known) = self
                    .tasks
                    .iter_mut()
                    .find(|(id, _)| input["taskId"] == **id)?;
                known.state = TaskState::named(input["status"].as_str()?);
            }
            _ => return None,
        }
        Some(self.tasks.iter().map(|(_, task)| task.clone()).collect())
    }

    fn finished(&mut self, record: &Value, result: &Value) -> Option<Entry> {
        let id = result["tool_use_id"].text();
        let (at, mut call) = self.running.remove(id)?;
        call.state = match () {
            () if record["toolDenialKind"].is_string()
                || record["tool_result_meta"][0]["non_execution_kind"].is_string() =>
            {
                ToolState::Denied
            }
            () if result["is_error"] == true => ToolState::Failed,
            () => ToolState::Done,
        };
        if record["toolUseResult"]["isAsync"] != true {
            call.output = result["content"].joined_text();
        }
        call.diff = patch(&record["toolUseResult"]).or(call.diff);
        Some(Entry {
            at,
            ..Entry::new(ItemId::from(id), ItemBody::Tool(call))
        })
    }
}

fn from_user(id: &str, record: &Value) -> Option<Entry> {
    let content = &record["message"]["content"];
    if let Some(text) = typed_text(record) {
        let images = content
            .list()
            .iter()
            .filter(|block| block["type"] == "image")
            .count() as u32;
        return Some(Entry::new(id, ItemBody::User { text, images }));
    }
    let text = content.joined_text();
    if text.starts_with("[Request interrupted") {
        return Some(notice(id, NoticeKind::Interrupted, ""));
    }
    let command = tagged(&text, "command-name").filter(|name| *name != "/clear");
    let command = command.map(|name| {
        format!(
            "{name} {}",
            tagged(&text, "command-args").unwrap_or_default()
        )
    });
    let shell = tagged(&text, "bash-input").map(|command| format!("! {command}"));
    Some(notice(id, NoticeKind::Info, command.or(shell)?.trim()))
}

fn call(name: &str, input: &Value) -> ToolCall {
    let telling = ["command", "pattern", "url", "query", "description"]
        .iter()
        .find_map(|field| input[field].as_str());
    let path = path_in(input);
    let diff = match name {
        "Write" => Some(unified_diff(
            path.unwrap_or_default(),
            None,
            input["content"].text(),
        )),
        "Edit" => Some(unified_diff(
            path.unwrap_or_default(),
            input["old_string"].as_str(),
            input["new_string"].text(),
        )),
        _ => None,
    };
    let summary = telling
        .or(path)
        .unwrap_or(input["questions"][0]["question"].text())
        .into();
    let input = diff.is_none().then(|| input.clone());
    ToolCall {
        name: name.into(),
        summary,
        input,
        state: ToolState::Running,
        output: String::new(),
        diff,
    }
}

/// The edit as it was applied, with the file's own line numbers.
fn patch(result: &Value) -> Option<String> {
    let hunk = |hunk: &Value| {
        let range = |side: &str| {
            format!(
                "{},{}",
                hunk[format!("{side}Start")],
                hunk[format!("{side}Lines")]
            )
        };
        let lines: String = hunk["lines"]
            .list()
            .iter()
            .map(|line| format!("{}\n", line.text()))
            .collect();
        format!("@@ -{} +{} @@\n{lines}", range("old"), range("new"))
    };
    let (path, hunks) = (result["filePath"].text(), result["structuredPatch"].list());
    (!hunks.is_empty()).then(|| {
        format!(
            "--- {path}\n+++ {path}\n{}",
            hunks.iter().map(hunk).collect::<String>()
        )
    })
}
