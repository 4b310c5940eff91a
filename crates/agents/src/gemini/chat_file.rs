//! Follows a session's chat file, and moves to the next when the session does.

use std::path::{Path, PathBuf};

use beckon_web::ws_types::{ItemBody, ItemId, Millis, NoticeKind, ToolState};
use serde::{Deserialize, Serialize};

use super::{
    claim::Claim,
    live_reply::LiveReply,
    record::{Message, Record, Role, UserInput},
    rows,
    store::ChatSummary,
    tool::ToolCall,
};
use crate::{
    ConversationRef, Cursor, Event,
    support::{Reporter, Tail, maybe, notice},
};

/// Where to carry on after a restart: no later than the calls that still wait.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ResumePoint {
    conversation: Option<ConversationRef>,
    offset: u64,
    /// When the last message in the file was typed.
    pub typed_at: Millis,
    /// The conversation has no message yet. Gemini CLI could not resume it, so the server has not been told of it.
    #[serde(default)]
    is_empty: bool,
}

/// What the end of the file says of the turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TurnState {
    /// The model is to speak next.
    ReplyDue,
    /// The model has spoken, and called no tool.
    Replied,
    /// A slash command was entered, which may yet turn into a message.
    CommandRunning,
    #[default]
    Unknown,
}

impl TurnState {
    /// `None` if the message changes nothing.
    pub fn after(message: &Message) -> Option<Self> {
        let goes_ahead = |call: &ToolCall| call.state() != ToolState::Denied;
        match message.role {
            Role::User => message.typed_text().map(|_| Self::ReplyDue),
            Role::Gemini if message.calls().is_empty() => Some(Self::Replied),
            Role::Gemini if message.calls().iter().any(goes_ahead) => Some(Self::ReplyDue),
            _ => Some(Self::Unknown),
        }
    }
}

/// What the rest of the adapter must hear of.
#[derive(Debug)]
pub enum ChatChange {
    /// A message or a `!` command was recorded.
    Input {
        text: String,
        at: Option<Millis>,
    },
    /// A hook refused to let the turn go on, for this reason.
    Refused(String),
    CallEnded(Box<ToolCall>),
    Resumed,
}

/// The calls of the newest reply that has any.
#[derive(Default)]
struct Batch {
    calls: Vec<ToolCall>,
    offset: u64,
}

/// The chat file, read up to a place that survives a restart.
#[derive(Default)]
pub struct ChatFile {
    place: ResumePoint,
    tail: Option<Tail>,
    claim: Option<Claim>,
    batch: Batch,
    turn: TurnState,
    /// How many messages of any kind have been read.
    messages: u64,
    live_reply: LiveReply,
    /// The first row of each message in this turn, which a rewind may name.
    first_rows: Vec<(String, ItemId)>,
}

impl ChatFile {
    pub fn new(place: ResumePoint) -> Self {
        let file = place.conversation.as_ref().and_then(|it| it.file.as_ref());
        Self {
            tail: file.map(|file| Tail::new(file, place.offset)),
            claim: file.and_then(Claim::take),
            place,
            ..Self::default()
        }
    }

    /// Returns when there may be more to read.
    pub async fn changed(&mut self) {
        maybe(self.tail.as_mut().map(Tail::changed)).await;
    }

    pub fn is_found(&self) -> bool {
        self.tail.is_some()
    }

    pub fn place(&self) -> ResumePoint {
        let offset = match &self.tail {
            Some(_) if self.has_running_call() => self.batch.offset,
            Some(tail) => tail.offset(),
            None => 0,
        };
        ResumePoint {
            offset,
            ..self.place.clone()
        }
    }

    /// The project's folder that the file is in.
    pub fn project_folder(&self) -> Option<&Path> {
        self.tail.as_ref()?.path().ancestors().nth(2)
    }

    /// Where the conversation's plans go by default.
    pub fn plan_folder(&self) -> Option<PathBuf> {
        let id = &self.place.conversation.as_ref()?.id;
        Some(self.project_folder()?.join(id).join("plans"))
    }

    pub fn batch(&self) -> &[ToolCall] {
        &self.batch.calls
    }

    pub fn has_running_call(&self) -> bool {
        self.batch.calls.iter().any(|call| !call.has_ended())
    }

    pub fn turn(&self) -> TurnState {
        self.turn
    }

    /// Says what an input has begun that the file does not have yet.
    pub fn expect(&mut self, turn: TurnState) {
        self.turn = turn;
    }

    pub fn messages(&self) -> u64 {
        self.messages
    }

    /// Follows this chat from an offset on. What is above it is offered as history.
    pub fn switch(&mut self, chat: ChatSummary, offset: u64, report: &Reporter) {
        if self.is_found() && !self.place.is_empty {
            let id = format!("moved:{}:{offset}", chat.id);
            report.send(Event::Item(notice(id, NoticeKind::Cleared, "")));
        }
        self.tail = Some(Tail::new(&chat.file, offset));
        self.claim = Claim::take(&chat.file);
        self.batch = Batch::default();
        let conversation = ConversationRef {
            id: chat.id,
            file: Some(chat.file),
        };
        self.place.conversation = Some(conversation.clone());
        self.place.is_empty = chat.first_message.is_none();
        if self.place.is_empty {
            return;
        }
        report.send(Event::Conversation(conversation.clone()));
        if offset > 0 {
            report.send(Event::Older {
                conversation,
                cursor: Cursor(offset.into()),
            });
        }
    }

    /// Reports the new rows.
    pub fn read(&mut self, report: &Reporter) -> Vec<ChatChange> {
        let lines: Vec<_> = self.tail.iter_mut().flat_map(Tail::lines).collect();
        let mut changes = Vec::new();
        for line in lines {
            match Record::read(&line) {
                Ok(Record::Message(message)) => {
                    changes.extend(self.note(&message, line.offset, report));
                    self.report_rows(&message, report);
                    report.send_all(message.usage().into_iter().map(Event::Usage));
                }
                Ok(Record::Rewind(target)) => self.rewind(target, report),
                Ok(Record::Resumed) => changes.push(ChatChange::Resumed),
                Ok(Record::Header(_) | Record::Bookkeeping) => {}
                Err(error) => report.send(Event::Item(rows::unreadable(&line, &error))),
            }
        }
        changes
    }

    /// The file gets a reply only when it is complete, so until then it is taken from the pane.
    pub fn stream(&mut self, drawn: String, report: &Reporter) {
        report.send_all(self.live_reply.update(drawn));
    }

    fn note(&mut self, message: &Message, offset: u64, report: &Reporter) -> Vec<ChatChange> {
        self.messages += 1;
        self.turn = TurnState::after(message).unwrap_or(self.turn);
        let at = message.at();
        match message.user_input() {
            Some(UserInput::Typed(text)) => {
                self.begin_turn(at, report);
                return vec![ChatChange::Input { text, at }];
            }
            Some(UserInput::Shell { command: text, .. }) => {
                return vec![ChatChange::Input { text, at }];
            }
            Some(UserInput::Summary) | None => {}
        }
        if let Some(reason) = message.hook_refusal() {
            return vec![ChatChange::Refused(reason)];
        }
        if !message.calls().is_empty() {
            let calls = message.calls().to_vec();
            self.batch = Batch { calls, offset };
        }
        let ended = message.calls().iter().filter(|call| call.has_ended());
        ended
            .cloned()
            .map(Box::new)
            .map(ChatChange::CallEnded)
            .collect()
    }

    fn begin_turn(&mut self, at: Option<Millis>, report: &Reporter) {
        self.place.typed_at = at.unwrap_or(self.place.typed_at);
        self.batch = Batch::default();
        self.live_reply = LiveReply::default();
        self.first_rows.clear();
        if std::mem::take(&mut self.place.is_empty) {
            report.send_all(self.place.conversation.clone().map(Event::Conversation));
        }
    }

    fn report_rows(&mut self, message: &Message, report: &Reporter) {
        let rows = rows::rows(message);
        if let Some(first) = rows.first() {
            self.first_rows.push((message.id.clone(), first.id.clone()));
        }
        for row in &rows {
            if let ItemBody::Assistant { text, .. } = &row.body {
                report.send_all(self.live_reply.replace_with_stored(text));
            }
        }
        report.send_all(rows.into_iter().map(Event::Item));
    }

    fn rewind(&mut self, target: String, report: &Reporter) {
        let from = match self.first_rows.iter().find(|(id, _)| *id == target) {
            Some((_, row)) => row.clone(),
            None => ItemId(target),
        };
        report.send(Event::Truncate { from });
        self.batch = Batch::default();
        self.turn = TurnState::Unknown;
    }
}
