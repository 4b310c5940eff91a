//! The files that tell what a session is doing: the hook log, its transcripts and its status.

use std::{
    collections::{BTreeMap, HashMap},
    path::{Path, PathBuf},
};

use beckon_web::ws_types::{ItemId, NoticeKind};
use futures_util::future::select_all;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    history, hook,
    stream::Stream,
    transcript::{Rows, typed_text},
};
use crate::{
    ConversationRef, Cursor, Entry, Event, Launch,
    support::{Json, Reporter, Tail, Watch, files, notice, until},
};

/// What may bear on a request.
pub enum News {
    Hook(Value),
    Record(Value),
}

/// The last moment at which no call was under way. After a restart, everything since is read again.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Memo {
    hooks: u64,
    conversation: Option<ConversationRef>,
    transcript: u64,
    subagents: BTreeMap<String, u64>,
    started_in: Option<String>,
}

struct Transcript {
    tail: Tail,
    rows: Rows,
}

impl Transcript {
    fn new(file: impl Into<PathBuf>, offset: u64) -> Self {
        Self {
            tail: Tail::new(file, offset),
            rows: Rows::default(),
        }
    }
}

/// What Claude Code's own status file says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Idle,
    Busy,
    /// A dialog is open.
    Waiting,
}

pub struct Sources {
    memo: Memo,
    hooks: Tail,
    /// Text that streamed before this point in the log is old news.
    streamed_until: u64,
    conversation: Option<ConversationRef>,
    main: Option<Transcript>,
    subagents: BTreeMap<String, Transcript>,
    /// The call that started each sub-agent.
    parents: HashMap<String, ItemId>,
    stream: Stream,
    status_folder: PathBuf,
    status_watch: Watch,
    status_file: Option<PathBuf>,
    status: Status,
}

impl Sources {
    pub fn new(launch: &Launch, memo: Option<Value>) -> Self {
        let restarted = memo.is_some();
        let memo: Memo = memo
            .and_then(|memo| serde_json::from_value(memo).ok())
            .unwrap_or_default();
        let (log, status_folder) = (
            launch.dir.join(hook::LOG),
            super::config_dir(&launch.env).join("sessions"),
        );
        let file = memo
            .conversation
            .as_ref()
            .and_then(|conversation| conversation.file.as_deref());
        let subagent = |(id, offset): (&String, &u64)| {
            Some((
                id.clone(),
                Transcript::new(subagent_file(file?, id), *offset),
            ))
        };
        Self {
            streamed_until: if restarted { files::size(&log) } else { 0 },
            hooks: Tail::new(log, memo.hooks),
            main: file.map(|file| Transcript::new(file, memo.transcript)),
            subagents: memo.subagents.iter().filter_map(subagent).collect(),
            conversation: memo.conversation.clone(),
            parents: HashMap::new(),
            stream: Stream::default(),
            status_watch: Watch::new(&status_folder),
            status_folder,
            status_file: None,
            status: Status::Idle,
            memo,
        }
    }

    pub fn has_conversation(&self) -> bool {
        self.conversation.is_some()
    }

    /// The first mode ever seen.
    pub fn started_in(&mut self, current: &str) -> &str {
        self.memo
            .started_in
            .get_or_insert_with(|| current.to_owned())
    }

    pub async fn changed(&mut self) {
        let transcripts = self
            .main
            .iter_mut()
            .chain(self.subagents.values_mut())
            .map(|it| &mut it.tail);
        let tails = transcripts
            .chain([&mut self.hooks])
            .map(|tail| Box::pin(tail.changed()));
        tokio::select! {
            _ = select_all(tails) => {}
            () = self.status_watch.changed() => {}
            () = until(self.stream.behind_until()) => {}
        }
    }

    /// Whether Claude Code's own status file says that it is not idle.
    pub fn read_status(&mut self) -> bool {
        if self.status_file.is_none() {
            let id = self
                .conversation
                .as_ref()
                .map(|conversation| conversation.id.as_str());
            let mut ours = files::below(&self.status_folder, 0, "json");
            ours.retain(|file| id.is_some() && files::read_json(file)["sessionId"].as_str() == id);
            self.status_file = ours.into_iter().max_by_key(|file| files::modified(file));
            if let Some(file) = &self.status_file {
                self.status_watch = Watch::new(file);
            }
        }
        let status = self
            .status_file
            .as_ref()
            .map(files::read_json)
            .unwrap_or_default();
        self.status = match status["status"].text() {
            "busy" => Status::Busy,
            "waiting" => Status::Waiting,
            _ => Status::Idle,
        };
        self.status != Status::Idle
    }

    /// Whether a message has been taken that the transcript does not have yet.
    pub fn is_behind(&self) -> bool {
        self.stream.behind_until().is_some()
    }

    /// As it was last read.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Reports new rows, and collects the rest. A request comes before the records that could close it.
    pub fn read(&mut self, report: &Reporter, news: &mut Vec<News>) {
        let mut records = Vec::new();
        for line in self.hooks.lines().collect::<Vec<_>>() {
            let Some(event) = line.json::<Value>() else {
                continue;
            };
            match event["hook_event_name"].text() {
                "SessionStart" => {
                    self.read_transcripts(report, &mut records);
                    self.switch(&event, report);
                }
                "MessageDisplay" if line.offset < self.streamed_until => {}
                "MessageDisplay" => self.stream.displayed(event),
                "UserPromptSubmit" => {
                    self.stream
                        .submitted(event["prompt_id"].text(), Instant::now());
                    news.push(News::Hook(event));
                }
                _ => {
                    if let (Some(id), Some(main)) = (event["agent_id"].as_str(), &self.main) {
                        let file = subagent_file(main.tail.path(), id);
                        self.subagents
                            .entry(id.to_owned())
                            .or_insert_with(|| Transcript::new(file, 0));
                    }
                    news.push(News::Hook(event));
                }
            }
        }
        self.read_transcripts(report, &mut records);
        report.send_all(self.stream.release(Instant::now()));
        news.extend(records.into_iter().map(News::Record));
    }

    fn switch(&mut self, event: &Value, report: &Reporter) {
        let file = PathBuf::from(event["transcript_path"].text());
        let conversation = ConversationRef {
            id: event["session_id"].text().into(),
            file: Some(file.clone()),
        };
        if self.conversation.as_ref() == Some(&conversation) {
            return;
        }
        if self.conversation.replace(conversation.clone()).is_some() {
            report.send(Event::Item(notice(
                event["hook_id"].text(),
                NoticeKind::Cleared,
                "",
            )));
        }
        report.send(Event::Conversation(conversation.clone()));
        let resumed = matches!(event["source"].text(), "resume" | "fork");
        let offset = event["transcript_size"]
            .as_u64()
            .filter(|_| resumed)
            .unwrap_or(0);
        if offset > 0 {
            report.send(Event::Older {
                conversation,
                cursor: Cursor(offset.into()),
            });
        }
        self.main = Some(Transcript::new(file, offset));
        self.subagents.clear();
    }

    fn read_transcripts(&mut self, report: &Reporter, records: &mut Vec<Value>) {
        let Some(Transcript { tail, rows }) = &mut self.main else {
            return;
        };
        let file = tail.path().to_owned();
        let mut keep = |record: Value| {
            records
                .extend(matches!(record["type"].text(), "user" | "call-started").then_some(record))
        };
        for line in tail.lines() {
            let Some(record) = line.json::<Value>() else {
                continue;
            };
            if let Some((_, from)) =
                typed_text(&record).and_then(|_| history::abandoned(&file, &record, line.offset))
            {
                report.send(Event::Truncate { from });
            }
            if let Some(agent) = record["toolUseResult"]["agentId"].as_str() {
                self.parents.insert(
                    agent.into(),
                    record["message"]["content"][0]["tool_use_id"].text().into(),
                );
            }
            if let Some(prompt_id) = record["promptId"].as_str() {
                self.stream.recorded(prompt_id);
            }
            for row in rows.read(&record) {
                report.send_all(self.stream.stored(&row));
                report.send(Event::Item(row));
            }
            keep(record);
        }
        for (id, Transcript { tail, rows }) in &mut self.subagents {
            let about = tail.path().with_extension("meta.json");
            for record in tail.records::<Value>() {
                let parent = self
                    .parents
                    .entry(id.clone())
                    .or_insert_with(|| files::read_json(&about)["toolUseId"].text().into());
                // Its first message is the task, which its parent's row shows.
                let shown = if typed_text(&record).is_some() {
                    Vec::new()
                } else {
                    rows.read(&record)
                };
                report.send_all(shown.into_iter().map(|row| {
                    Event::Item(Entry {
                        parent: Some(parent.clone()),
                        ..row
                    })
                }));
                keep(record);
            }
        }
    }

    pub fn remember(&mut self, report: &mut Reporter, no_requests: bool) {
        let mut transcripts = self.main.iter().chain(self.subagents.values());
        if no_requests
            && (report.is(crate::Activity::Idle) || transcripts.all(|it| it.rows.is_quiet()))
        {
            self.memo.hooks = self.hooks.offset();
            self.memo.conversation.clone_from(&self.conversation);
            self.memo.transcript = self.main.as_ref().map_or(0, |main| main.tail.offset());
            self.memo.subagents = self
                .subagents
                .iter()
                .map(|(id, it)| (id.clone(), it.tail.offset()))
                .collect();
        }
        report.memo(&self.memo);
    }
}

fn subagent_file(main: &Path, id: &str) -> PathBuf {
    main.with_extension("")
        .join("subagents")
        .join(format!("agent-{id}.jsonl"))
}
