//! The files that tell what a session is doing: the hook log, the status file and the transcripts.
//!
//! Either of the first two can say that the agent has entered another conversation. The hook says it more exactly,
//! and the status file says it with hooks off.

use std::path::PathBuf;

use beckon_web::ws_types::{Millis, NoticeKind};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::time::Instant;

use super::{
    chat::{
        self, ChatFiles, Position, Written, history, record::Body, rows::unreadable,
        stream::StreamingReplies,
    },
    hook::{
        self,
        event::{HookEvent, HookKind, SessionStart, StartSource},
    },
    status::{Status, StatusFile},
};
use crate::{
    ConversationRef, Cursor, Event, Launch, RequestKey,
    support::{Line, Reporter, Tail, files, maybe, notice, until},
};

/// What is kept across a restart. The places in files are of the last moment at which no call was under way, so all
/// that bears on an open request is read again. Its fields are a stored format.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Memo {
    hooks: u64,
    conversation: Option<ConversationRef>,
    #[serde(flatten)]
    position: Position,
    /// The first mode ever seen.
    pub started_in: Option<String>,
    /// The process in the pane.
    pub pid: Option<u32>,
    /// The daemon's job that the session has become.
    pub job: Option<String>,
    /// The open requests that were answered by keys, and not through their hooks.
    pub typed: Vec<RequestKey>,
}

/// What was new in the files. A request comes before the records that could close it.
#[derive(Default)]
pub struct Updates {
    pub events: Vec<HookEvent>,
    pub records: Vec<Written>,
    /// The hooks of other conversations, which were started from this one's list of agents.
    pub foreign_hooks: Vec<String>,
}

/// How the agent came to a conversation.
enum Arrival {
    /// It is another conversation, whose file held this much already.
    Apart { earlier_bytes: u64 },
    /// It is a copy of the one before, and goes on from there.
    Fork,
}

/// Reads one session's files.
pub struct Sources {
    pub memo: Memo,
    pub status: StatusFile,
    pub chat: Option<ChatFiles>,
    log: Tail,
    /// Text that streamed before this point in the log has been shown.
    streamed_until: u64,
    stream: StreamingReplies,
    projects: PathBuf,
    /// The conversation that the status file last named.
    named_by_status: Option<String>,
}

impl Sources {
    /// Starts where the memo says, or at the beginning.
    pub fn new(launch: &Launch, memo: Option<&Value>) -> Self {
        let log = launch.dir.join(hook::LOG);
        let streamed_until = memo.map_or(0, |_| files::size(&log));
        let memo = memo.and_then(|memo| Memo::deserialize(memo).ok());
        let memo = memo.unwrap_or_default();
        let chat = memo.conversation.as_ref().and_then(|conversation| {
            let file = conversation.file.as_deref()?;
            Some(ChatFiles::new(
                conversation.id.clone(),
                file,
                &memo.position,
            ))
        });
        Self {
            status: StatusFile::new(launch, memo.pid),
            chat,
            log: Tail::new(log, memo.hooks),
            streamed_until,
            stream: StreamingReplies::default(),
            projects: history::projects(&launch.env),
            named_by_status: None,
            memo,
        }
    }

    /// Whether any hook of this session's has ever run.
    pub fn has_hook_events(&self) -> bool {
        self.log.offset() > 0
    }

    /// Whether a message has been taken that the transcript does not have yet.
    pub fn is_behind(&self) -> bool {
        self.stream.behind_until().is_some()
    }

    /// Returns when there may be more to read.
    pub async fn changed(&mut self) {
        tokio::select! {
            () = self.log.changed() => {}
            () = self.status.changed() => {}
            () = maybe(self.chat.as_mut().map(ChatFiles::changed)) => {}
            () = until(self.stream.behind_until()) => {}
        }
    }

    /// Reports new rows, and gives what else is new.
    pub fn read(&mut self, report: &Reporter) -> Updates {
        // First, so that an idle status is never newer than the rows reported before it.
        self.status.refresh(self.chat.as_ref().map(ChatFiles::id));
        let mut updates = Updates::default();
        let lines: Vec<_> = self.log.lines().collect();
        for line in lines {
            match serde_json::from_slice(&line.bytes) {
                Ok(event) => self.on_hook(event, &line, report, &mut updates),
                Err(error) => {
                    let id = format!("hook:{}", line.offset);
                    let row = unreadable(&id, "a hook event", &error.to_string());
                    report.send(Event::Item(row));
                }
            }
        }
        self.follow_status(report, &mut updates);
        self.read_chat(report, &mut updates);
        report.send_all(self.stream.release(Instant::now()));
        updates
    }

    /// Stores the memo. Its places move on only when nothing is `pending`.
    pub fn remember(&mut self, report: &mut Reporter, pending: bool) {
        if !pending {
            self.memo.hooks = self.log.offset();
            if let Some(chat) = &self.chat {
                self.memo.conversation = Some(chat.conversation());
                self.memo.position = chat.position();
            }
        }
        self.memo.pid = self.status.pid();
        self.memo.job = self.status.job().map(str::to_owned);
        report.memo(&self.memo);
    }

    fn is_in(&self, conversation: &str) -> bool {
        self.chat.as_ref().is_some_and(|it| it.id() == conversation)
    }

    fn has_records(&self) -> bool {
        let chat = self.chat.as_ref();
        chat.is_some_and(|chat| chat.position().transcript > 0)
    }

    /// Only the daemon runs other conversations with this session's hooks.
    fn is_foreign(&self, event: &HookEvent) -> bool {
        if self.is_in(&event.session_id) || self.chat.is_none() {
            return false;
        }
        let Some(job) = self.status.job() else {
            let starts = |start: &SessionStart| start.source == StartSource::Startup;
            return matches!(&event.kind, HookKind::SessionStart(start) if starts(start));
        };
        let is_current = |status: &Status| status.session_id == event.session_id;
        !event.session_id.starts_with(job) && !self.status.latest().is_some_and(is_current)
    }

    fn on_hook(&mut self, event: HookEvent, line: &Line, report: &Reporter, updates: &mut Updates) {
        if self.is_foreign(&event) {
            updates.foreign_hooks.push(event.hook_id);
            return;
        }
        if let (Some(agent), Some(chat)) = (&event.agent_id, &mut self.chat) {
            chat.follow_subagent(agent);
        }
        match &event.kind {
            HookKind::SessionStart(start) if !self.is_in(&event.session_id) => {
                self.read_chat(report, updates);
                let arrival = match start.source {
                    StartSource::Fork if self.has_records() => Arrival::Fork,
                    StartSource::Fork | StartSource::Resume => Arrival::Apart {
                        earlier_bytes: start.transcript_size,
                    },
                    _ => Arrival::Apart { earlier_bytes: 0 },
                };
                let file = start.transcript_path.clone();
                self.enter(&event.session_id, file, arrival, &event.hook_id, report);
            }
            HookKind::MessageDisplay(piece)
                if event.agent_id.is_none() && line.offset >= self.streamed_until =>
            {
                self.stream.displayed(piece.clone());
            }
            HookKind::UserPromptSubmit {
                prompt_id: Some(prompt_id),
            } => self.stream.submitted(prompt_id, Instant::now()),
            _ => {}
        }
        updates.events.push(event);
    }

    /// Only a change counts, since the hook may have told of a new conversation before the status file does.
    fn follow_status(&mut self, report: &Reporter, updates: &mut Updates) {
        let Some(status) = self.status.latest().cloned() else {
            return;
        };
        let id = &status.session_id;
        let named_before = self.named_by_status.replace(id.clone());
        if named_before.as_ref() == Some(id) || self.is_in(id) {
            return;
        }
        if named_before.is_none() && self.has_hook_events() && status.job_id.is_none() {
            return;
        }
        let file = chat::find_transcript(&self.projects, id)
            .unwrap_or_else(|| chat::expected_transcript(&self.projects, &status.cwd, id));
        self.read_chat(report, updates);
        let is_jobs_first = status.job_id.as_ref().is_some_and(|it| id.starts_with(it));
        let arrival = if is_jobs_first && self.has_records() {
            Arrival::Fork
        } else {
            Arrival::Apart {
                earlier_bytes: history::offset_at(&file, status.since()),
            }
        };
        let occasion = format!("entered:{id}:{}", status.since());
        self.enter(id, file, arrival, &occasion, report);
    }

    /// `occasion` is the id of the row that marks the change.
    fn enter(
        &mut self,
        id: &str,
        file: PathBuf,
        arrival: Arrival,
        occasion: &str,
        report: &Reporter,
    ) {
        let last_written: Option<Millis> = self.chat.as_ref().map(ChatFiles::last_written);
        let mut position = Position::default();
        match arrival {
            Arrival::Fork => position.copied_until = last_written,
            Arrival::Apart { earlier_bytes } => {
                position.transcript = earlier_bytes;
                if self.has_records() {
                    report.send(Event::Item(notice(occasion, NoticeKind::Cleared, "")));
                }
            }
        }
        let chat = self
            .chat
            .insert(ChatFiles::new(id.into(), &file, &position));
        report.send(Event::Conversation(chat.conversation()));
        if position.transcript > 0 {
            report.send(Event::Older {
                conversation: chat.conversation(),
                cursor: Cursor(position.transcript.into()),
            });
        }
    }

    fn read_chat(&mut self, report: &Reporter, updates: &mut Updates) {
        let Some(chat) = &mut self.chat else { return };
        if chat.follow_move(&self.projects) {
            report.send(Event::Conversation(chat.conversation()));
        }
        for written in chat.read(report, &mut self.stream) {
            if matches!(&written.record.body, Body::System(it) if it.prevent_continuation) {
                self.stream.blocked();
            }
            updates.records.push(written);
        }
    }
}
