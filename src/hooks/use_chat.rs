//! One session as signals: its prompts, its transcript and the ways to talk to it.

use std::sync::Arc;

use leptos::prelude::*;

use super::{Connection, use_connection};
use crate::{
    browser,
    state::{
        PendingMessage, Transcript, fold::container, place::FilePlace, rollback::reachable_messages,
    },
    ws_types::{
        Answer, Block, InteractivePrompt, Item, ItemId, MessageId, RequestId, SendMessage, Session,
        SessionId, changes::ChangeScope,
    },
};

/// What is shown beside a chat, or on a phone in its place.
#[derive(Clone, Debug, PartialEq)]
pub enum SidePane {
    Changes(ChangeScope),
    /// With a file open, or else the project's top folder.
    Files(Option<FilePlace>),
    Terminal,
}

/// One session's signals, and what can be done to it.
#[derive(Clone, Copy)]
pub struct Chat {
    pub connection: Connection,
    /// `None` while the list of sessions is loading, or if there is no such session.
    pub session: Memo<Option<Arc<Session>>>,
    /// What the agent is asking, oldest first. `INTERACTIVE_PROMPT` adds one; `PROMPT_DISMISSED` and
    /// [`Chat::respond_prompt`] take one away.
    pub prompts: Memo<Vec<Arc<InteractivePrompt>>>,
    /// Messages that the server has not acknowledged.
    pub unsent: Memo<Vec<PendingMessage>>,
    /// Notified when this tab sends a message.
    pub sent: Trigger,
    pub pane: RwSignal<Option<SidePane>>,
    /// Each row that is drawn in another, after that other.
    nested: Memo<Vec<(ItemId, ItemId)>>,
    /// The `seq` of the oldest loaded message that the agent can still go back to.
    pub oldest_reachable: Memo<Option<i64>>,
    id: StoredValue<SessionId>,
}

/// Follows a session for as long as the caller is mounted. Every chat in a tab shares one socket.
pub fn use_chat(session_id: SessionId) -> Chat {
    let connection = use_connection();
    let id = StoredValue::new(session_id.clone());
    connection.subscribe(&session_id);
    on_cleanup(move || connection.unsubscribe(&session_id));
    Chat {
        connection,
        id,
        sent: Trigger::new(),
        pane: RwSignal::new(None),
        session: Memo::new(move |_| connection.session(&id.read_value())),
        prompts: Memo::new(move |_| {
            let mut prompts = connection.inbox();
            prompts.retain(|prompt| prompt.session_id == *id.read_value());
            prompts
        }),
        nested: Memo::new(move |_| {
            connection.track_transcript(&id.read_value(), None);
            let with_container = |row: &Arc<Item>| Some((container(row)?.clone(), row.id.clone()));
            connection.peek(|view| {
                view.transcript(&id.read_value())
                    .iter()
                    .flat_map(|it| it.rows())
                    .filter_map(with_container)
                    .collect()
            })
        }),
        oldest_reachable: Memo::new(move |_| {
            connection.track_transcript(&id.read_value(), None);
            connection.peek(|view| {
                let rows = view.transcript(&id.read_value())?.rows();
                reachable_messages(rows).last().map(|row| row.seq)
            })
        }),
        unsent: Memo::new(move |_| {
            let is_ours =
                |pending: &&PendingMessage| pending.message.session_id == *id.read_value();
            connection
                .with_outbox(|view| view.pending_messages().filter(is_ours).cloned().collect())
        }),
    }
}

impl Chat {
    pub fn session_id(self) -> SessionId {
        self.id.get_value()
    }

    /// Sends `PROMPT_RESPONSE` and clears the prompt. If the agent does not take the answer, the prompt comes back.
    pub fn respond_prompt(self, request_id: RequestId, answer: Answer) {
        self.connection.respond_prompt(request_id, answer);
    }

    /// Reads the transcript, tracking which rows it has but not what they say.
    pub fn with_transcript<T>(self, read: impl FnOnce(&Transcript) -> T) -> T {
        let id = self.id.read_value();
        self.connection.track_transcript(&id, None);
        self.connection
            .peek(|view| read(view.transcript(&id).unwrap_or(&Transcript::default())))
    }

    /// One row, tracking only that row. Its growth while it streams shows in [`Chat::block`].
    pub fn row(self, row: &ItemId) -> Option<Arc<Item>> {
        let id = self.id.read_value();
        self.connection.track_transcript(&id, Some(row));
        self.connection
            .peek(|view| view.transcript(&id)?.row(row).cloned())
    }

    /// One block of a row, tracking only that block.
    pub fn block(self, row: &ItemId, index: usize) -> Option<Block> {
        let id = self.id.read_value();
        self.connection.track_block(&id, row, Some(index));
        self.connection
            .peek(|view| view.transcript(&id)?.row(row)?.blocks.get(index).cloned())
    }

    /// How many blocks a row has.
    pub fn block_count(self, row: &ItemId) -> usize {
        let id = self.id.read_value();
        self.connection.track_block(&id, row, None);
        self.connection
            .peek(|view| Some(view.transcript(&id)?.row(row)?.blocks.len()))
            .unwrap_or(0)
    }

    /// Fetches the whole of a row that came cut, unless it is on its way.
    pub fn fetch_row(self, row: &ItemId) {
        self.connection.fetch_row(&self.id.read_value(), row);
    }

    /// The ids of a call's decisions and of its sub-agent's rows, tracking only those.
    pub fn children_of(self, parent: &ItemId) -> Vec<String> {
        let nested = self.nested.read();
        nested
            .iter()
            .filter(|(of, _)| of == parent)
            .map(|(_, id)| id.0.clone())
            .collect()
    }

    pub fn load_older(self) {
        self.connection
            .change(|view| view.load_older(&self.id.read_value()));
    }

    /// Sends a message, now or on reconnecting. It is delivered once.
    pub fn send(self, text: String, attachments: Vec<String>) {
        self.submit(text, attachments, false);
    }

    /// The same, but it goes into the running turn if the agent has a safe way.
    pub fn send_now(self, text: String, attachments: Vec<String>) {
        self.submit(text, attachments, true);
    }

    fn submit(self, text: String, attachments: Vec<String>, now: bool) {
        let message = SendMessage {
            session_id: self.session_id(),
            message_id: browser::new_id().into(),
            text,
            attachments,
            now,
        };
        self.connection.change(|view| view.send_message(message));
        self.sent.notify();
    }

    /// Drops an [unsent](Chat::unsent) message, unless the server may have it.
    pub fn discard(self, message_id: &MessageId) {
        self.connection
            .change(|view| view.discard_message(message_id));
    }
}
