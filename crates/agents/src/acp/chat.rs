//! An agent's updates as rows of a chat. The same updates always give the same rows, under the same ids.

use std::collections::BTreeMap;

use beckon_web::ws_types::{ItemBody, ItemId, NoticeKind, Task, TaskState};

use super::{
    call::Call,
    messages::{CallFields, CallStatus, Chunk, PlanEntry},
};
use crate::{Entry, Event, support::notice};

/// How Gemini CLI begins what it replays as the user's, and the user never said.
const NOT_THE_USERS: [&str; 2] = ["<session_context>", "[Function Response"];

/// Whose words a chunk of text is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Voice {
    User,
    Reply,
    Thought,
}

/// Text that more chunks may add to.
struct Passage {
    row: ItemId,
    voice: Voice,
    message_id: Option<String>,
    text: String,
}

impl Passage {
    fn entry(&self) -> Entry {
        let text = self.text.clone();
        let body = match self.voice {
            Voice::User => ItemBody::User { text, images: 0 },
            Voice::Reply => ItemBody::Assistant {
                text,
                streaming: false,
            },
            Voice::Thought => ItemBody::Thinking { text },
        };
        Entry::new(self.row.clone(), body)
    }
}

/// The rows that later updates can still change.
#[derive(Default)]
pub struct Chat {
    /// Begins each row's id.
    pub run: String,
    rows: u64,
    passage: Option<Passage>,
    /// This turn's calls, by the agent's ids.
    calls: BTreeMap<String, Call>,
    tasks_row: Option<ItemId>,
}

impl Chat {
    pub fn new_id(&mut self) -> ItemId {
        self.rows += 1;
        format!("{}-{}", self.run, self.rows).into()
    }

    /// A row of its own, below any text so far.
    pub fn add(&mut self, body: ItemBody) -> Vec<Event> {
        let mut events = self.end_passage();
        events.push(Event::Item(Entry::new(self.new_id(), body)));
        events
    }

    pub fn notice(&mut self, kind: NoticeKind, text: impl Into<String>) -> Vec<Event> {
        let mut events = self.end_passage();
        events.push(Event::Item(notice(self.new_id(), kind, text)));
        events
    }

    /// Outside a turn nothing would finish a reply that streams, so there it is reported whole.
    pub fn chunk(&mut self, voice: Voice, chunk: Chunk, in_turn: bool) -> Vec<Event> {
        let text = chunk.content.text;
        let is_inserted = NOT_THE_USERS.iter().any(|start| text.starts_with(start));
        if text.is_empty() || (voice == Voice::User && is_inserted) {
            return Vec::new();
        }
        let goes_on = |it: &Passage| it.voice == voice && it.message_id == chunk.message_id;
        let mut events = Vec::new();
        if !self.passage.as_ref().is_some_and(goes_on) {
            if text.trim().is_empty() {
                return events;
            }
            events = self.end_passage();
            self.passage = Some(Passage {
                row: self.new_id(),
                voice,
                message_id: chunk.message_id,
                text: String::new(),
            });
        }
        let passage = self.passage.as_mut().expect("there is one by now");
        passage.text += &text;
        if !in_turn {
            events.push(Event::Item(passage.entry()));
        } else if voice == Voice::Reply {
            let id = passage.row.clone();
            events.push(Event::Append { id, text });
        }
        events
    }

    pub fn end_passage(&mut self) -> Vec<Event> {
        Vec::from_iter(self.passage.take().map(|it| Event::Item(it.entry())))
    }

    /// The reply that is still growing, from its start, for a server that may have heard any part of it.
    pub fn stream_again(&self) -> Vec<Event> {
        let Some(reply) = self.passage.as_ref().filter(|it| it.voice == Voice::Reply) else {
            return Vec::new();
        };
        let id = reply.row.clone();
        let text = reply.text.clone();
        vec![Event::Remove(vec![id.clone()]), Event::Append { id, text }]
    }

    /// Some agents use an id again, for a new call.
    pub fn begin_call(&mut self, fields: CallFields) -> Vec<Event> {
        let id = &fields.tool_call_id;
        if self.calls.get(id).is_some_and(|call| !call.is_running()) {
            self.calls.remove(id);
        }
        self.change_call(fields)
    }

    pub fn change_call(&mut self, fields: CallFields) -> Vec<Event> {
        let id = fields.tool_call_id.clone();
        let mut events = Vec::new();
        if !self.calls.contains_key(&id) {
            events = self.end_passage();
            let row = self.new_id();
            self.calls.insert(id.clone(), Call::new(row));
        }
        let call = self.calls.get_mut(&id).expect("there is one by now");
        call.merge(fields);
        events.push(Event::Item(call.entry()));
        events
    }

    pub fn call(&self, id: &str) -> Option<&Call> {
        self.calls.get(id)
    }

    pub fn deny(&mut self, id: &str) -> Option<Event> {
        let call = self.calls.get_mut(id)?;
        call.is_denied = true;
        Some(Event::Item(call.entry()))
    }

    /// A turn has one list of tasks, which each update replaces.
    pub fn tasks(&mut self, entries: Vec<PlanEntry>) -> Vec<Event> {
        let task = |entry: PlanEntry| Task {
            text: entry.content,
            state: match entry.status.as_str() {
                "in_progress" => TaskState::Active,
                "completed" => TaskState::Done,
                _ => TaskState::Pending,
            },
        };
        let tasks = entries.into_iter().map(task).collect();
        let mut events = self.end_passage();
        let row = self.tasks_row.take().unwrap_or_else(|| self.new_id());
        self.tasks_row = Some(row.clone());
        events.push(Event::Item(Entry::new(row, ItemBody::Tasks { tasks })));
        events
    }

    /// Finishes the text, and the calls that the agent left with no result.
    pub fn end_turn(&mut self) -> Vec<Event> {
        let mut events = self.end_passage();
        self.tasks_row = None;
        for (_, mut call) in std::mem::take(&mut self.calls) {
            if call.is_running() && !call.is_denied {
                call.fields.status = Some(CallStatus::Failed);
                call.fields.content = None;
                call.fields.raw_output = Some("The turn ended before this had a result.".into());
                events.push(Event::Item(call.entry()));
            }
        }
        events
    }
}
