//! Follows a conversation's transcript, and those of its sub-agents, as they grow.
//!
//! The transcript is `projects/FOLDER/ID.jsonl`. It is made with the first message, and moves to another folder, with
//! no event, when the agent does.

pub mod history;
pub mod markup;
pub mod record;
pub mod rows;
pub mod stream;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use beckon_web::ws_types::{ItemBody, ItemId, Millis};
use futures_util::future::select_all;
use serde::{Deserialize, Serialize};

use self::{
    markup::typed_text,
    record::{Body, Record},
    rows::Rows,
    stream::StreamingReplies,
};
use super::settings::read_file;
use crate::{
    ConversationRef, Entry, Event,
    support::{Line, Reporter, Tail, files},
};

/// How far a conversation has been read. It is a part of the stored memo.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Position {
    pub transcript: u64,
    pub subagents: BTreeMap<String, u64>,
    /// A fork starts with copies of the records up to this time, which are in the chat already.
    pub copied_until: Option<Millis>,
    /// When the main agent ended its turn, unless it has begun another.
    pub turn_ended_at: Option<Millis>,
}

/// A record, and the sub-agent whose it is.
pub struct Written {
    pub record: Record,
    pub agent: Option<String>,
}

/// The files of one conversation.
pub struct ChatFiles {
    id: String,
    main: TranscriptFile,
    subagents: BTreeMap<String, TranscriptFile>,
    copied_until: Option<Millis>,
    turn_ended_at: Option<Millis>,
    /// The time of the newest record.
    newest: Option<Millis>,
    /// The user's last message, while nothing has followed it.
    unanswered: Option<(ItemId, String)>,
}

struct TranscriptFile {
    tail: Tail,
    rows: Rows,
    /// The call that started its sub-agent.
    parent: Option<String>,
}

/// The file beside a sub-agent's transcript.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct SubagentMeta {
    tool_use_id: String,
}

impl TranscriptFile {
    fn new(file: impl Into<PathBuf>, offset: u64) -> Self {
        Self {
            tail: Tail::new(file, offset),
            rows: Rows::default(),
            parent: None,
        }
    }

    fn move_to(&mut self, file: PathBuf) {
        self.tail = Tail::new(file, self.tail.offset());
    }
}

impl ChatFiles {
    /// Follows the conversation `id` from a position in `file`.
    pub fn new(id: String, file: &Path, position: &Position) -> Self {
        let mut subagents = BTreeMap::new();
        for (agent, offset) in &position.subagents {
            let transcript = TranscriptFile::new(subagent_file(file, agent), *offset);
            subagents.insert(agent.clone(), transcript);
        }
        Self {
            id,
            main: TranscriptFile::new(file, position.transcript),
            subagents,
            copied_until: position.copied_until,
            turn_ended_at: position.turn_ended_at,
            newest: None,
            unanswered: None,
        }
    }

    /// The conversation's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The conversation, and where its file now is.
    pub fn conversation(&self) -> ConversationRef {
        ConversationRef {
            id: self.id.clone(),
            file: Some(self.main.tail.path().to_owned()),
        }
    }

    /// Where reading would carry on.
    pub fn position(&self) -> Position {
        let subagents = self.subagents.iter();
        Position {
            transcript: self.main.tail.offset(),
            subagents: subagents
                .map(|(agent, it)| (agent.clone(), it.tail.offset()))
                .collect(),
            copied_until: self.copied_until,
            turn_ended_at: self.turn_ended_at,
        }
    }

    /// The time up to which a fork of this conversation repeats it.
    pub fn last_written(&self) -> Millis {
        let modified = || files::modified(self.main.tail.path());
        self.newest.unwrap_or_else(modified)
    }

    /// Whether every call has its result.
    pub fn is_quiet(&self) -> bool {
        self.main.rows.is_quiet() && self.subagents.values().all(|it| it.rows.is_quiet())
    }

    /// Whether the main agent has ended its turn since a moment, in a conversation where sub-agents may work on.
    pub fn left_to_subagents(&self, since: Millis) -> bool {
        !self.subagents.is_empty() && self.turn_ended_at.is_some_and(|at| at >= since)
    }

    /// The text of the user's last message, while nothing has followed it.
    pub fn unanswered(&self) -> Option<&str> {
        self.unanswered.as_ref().map(|(_, text)| text.as_str())
    }

    /// Gives that message's row and text, and forgets it.
    pub fn take_unanswered(&mut self) -> Option<(ItemId, String)> {
        self.unanswered.take()
    }

    /// Returns when there may be more to read.
    pub async fn changed(&mut self) {
        let transcripts = self.subagents.values_mut().chain([&mut self.main]);
        select_all(transcripts.map(|it| Box::pin(it.tail.changed()))).await;
    }

    /// Starts to follow a sub-agent, unless it is followed already.
    pub fn follow_subagent(&mut self, agent: &str) {
        if !self.subagents.contains_key(agent) {
            let file = subagent_file(self.main.tail.path(), agent);
            self.subagents
                .insert(agent.into(), TranscriptFile::new(file, 0));
        }
    }

    /// Finds the transcript again if it is not where it was. Says whether it had moved.
    pub fn follow_move(&mut self, projects: &Path) -> bool {
        if self.main.tail.path().exists() {
            return false;
        }
        let Some(file) = find_transcript(projects, &self.id) else {
            return false;
        };
        for (agent, transcript) in &mut self.subagents {
            transcript.move_to(subagent_file(&file, agent));
        }
        self.main.move_to(file);
        true
    }

    /// Reports the new rows, and gives the records that they came from.
    pub fn read(&mut self, report: &Reporter, stream: &mut StreamingReplies) -> Vec<Written> {
        let mut written = Vec::new();
        let lines: Vec<_> = self.main.tail.lines().collect();
        for line in lines {
            let record = record_on(&line);
            if record.header.is_sidechain || self.is_copy(&record) {
                continue;
            }
            self.read_main(&record, line.offset, report, stream);
            written.push(Written {
                record,
                agent: None,
            });
        }
        self.find_awaited_subagents();
        for (agent, transcript) in &mut self.subagents {
            let file = transcript.tail.path().to_owned();
            for line in transcript.tail.lines() {
                let record = record_on(&line);
                if transcript.parent.is_none() {
                    transcript.parent = starting_call(&file);
                }
                let parent = transcript.parent.as_deref();
                let rows = subagent_rows(&mut transcript.rows, &record, parent);
                report.send_all(rows.into_iter().map(Event::Item));
                written.push(Written {
                    record,
                    agent: Some(agent.clone()),
                });
            }
        }
        for (agent, _) in written.iter().filter_map(|it| it.record.started_agent()) {
            self.follow_subagent(agent);
        }
        written
    }

    fn is_copy(&self, record: &Record) -> bool {
        record.header.at.is_some() && record.header.at <= self.copied_until
    }

    fn read_main(
        &mut self,
        record: &Record,
        offset: u64,
        report: &Reporter,
        stream: &mut StreamingReplies,
    ) {
        if let Some(dropped) = history::abandoned(self.main.tail.path(), record, offset) {
            if dropped.had_reply {
                // The oldest may have left the chat already.
                let oldest_first = dropped.messages.into_iter().rev();
                report.send_all(oldest_first.map(|from| Event::Truncate { from }));
            } else {
                report.send(Event::Remove(dropped.messages));
            }
        }
        if let Some(prompt_id) = &record.header.prompt_id {
            stream.recorded(prompt_id);
        }
        self.newest = self.newest.max(record.header.at);
        self.note_turn(record);
        for row in self.main.rows.read(record) {
            self.unanswered = match &row.body {
                ItemBody::User { text, .. } => Some((row.id.clone(), text.clone())),
                _ => None,
            };
            report.send_all(stream.stored(&row));
            report.send(Event::Item(row));
        }
    }

    fn note_turn(&mut self, record: &Record) {
        let has_ended = match &record.body {
            Body::Assistant(reply) => {
                let reason = reply.message.stop_reason.as_deref();
                reply.is_api_error_message || reason == Some("end_turn")
            }
            Body::User(user) if user.origin.is_some() || user.results().next().is_some() => false,
            Body::User(user) if user.message.content.text().starts_with(markup::INTERRUPTED) => {
                true
            }
            _ => return,
        };
        self.turn_ended_at = record.header.at.filter(|_| has_ended);
    }

    /// With hooks off, nothing names a sub-agent until its call has a result.
    fn find_awaited_subagents(&mut self) {
        if !self.main.rows.is_delegating() {
            return;
        }
        let folder = subagent_folder(self.main.tail.path());
        for file in files::below(&folder, 0, "jsonl") {
            if let Some(agent) = files::stem(&file).strip_prefix("agent-")
                && !self.subagents.contains_key(agent)
                && starting_call(&file).is_some_and(|call| self.main.rows.is_running(&call))
            {
                self.follow_subagent(agent);
            }
        }
    }
}

/// A conversation's transcript, in whichever project's folder it is.
pub fn find_transcript(projects: &Path, id: &str) -> Option<PathBuf> {
    files::entries(projects)
        .map(|folder| folder.join(format!("{id}.jsonl")))
        .filter(|file| file.exists())
        .max_by_key(|file| files::modified(file))
}

/// Where a new conversation in `cwd` will have its transcript, unless the folder's name is very long.
pub fn expected_transcript(projects: &Path, cwd: &Path, id: &str) -> PathBuf {
    let cwd = cwd.to_string_lossy();
    let folder = cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    projects.join(folder).join(format!("{id}.jsonl"))
}

fn record_on(line: &Line) -> Record {
    Record::from_line(line).unwrap_or_else(|| Record {
        header: record::Header {
            kind: "line".into(),
            ..record::Header::default()
        },
        body: if line.bytes.trim_ascii().is_empty() {
            Body::Bookkeeping
        } else {
            Body::Unreadable("it is not JSON".into())
        },
    })
}

fn subagent_folder(main: &Path) -> PathBuf {
    main.with_extension("").join("subagents")
}

fn subagent_file(main: &Path, agent: &str) -> PathBuf {
    subagent_folder(main).join(format!("agent-{agent}.jsonl"))
}

fn starting_call(subagent_file: &Path) -> Option<String> {
    let meta: SubagentMeta = read_file(&subagent_file.with_extension("meta.json")).ok()?;
    Some(meta.tool_use_id)
}

/// A sub-agent's rows, under the call that started it. Its task is left out, since that call shows it.
fn subagent_rows(rows: &mut Rows, record: &Record, call: Option<&str>) -> Vec<Entry> {
    if typed_text(record).is_some() {
        return Vec::new();
    }
    let mut entries = rows.read(record);
    for entry in &mut entries {
        entry.parent = Some(call.unwrap_or("subagent").into());
    }
    entries
}
