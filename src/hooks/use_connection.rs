//! The tab's one copy of the server's state.
//!
//! [`Connection`] runs the reducer and wakes only the readers of what changed. It does not know how frames
//! travel: [`keep_connected`](super::keep_connected) gives it a socket, and tests give it a list.

use std::{collections::BTreeMap, sync::Arc};

use leptos::prelude::*;

use super::{
    stored_outbox::{self, StoredOutbox},
    use_draft::settle_draft,
};
use crate::{
    browser::{self, api, storage},
    state::{Change, Link, Notice, Presence, Tone, Update, View},
    ws_types::{
        Answer, Call, ClientMessage, Impact, InteractivePrompt, ItemId, Millis, PromptResponse,
        RequestId, Rights, Session, SessionId, describe_ending,
    },
};

/// The connection that the nearest ancestor provided.
pub fn use_connection() -> Connection {
    expect_context()
}

type Transport = Box<dyn Fn(&ClientMessage)>;

/// Every method that reads is tracked.
#[derive(Clone, Copy)]
pub struct Connection {
    view: StoredValue<View>,
    inner: StoredValue<Inner, LocalStorage>,
    link: Trigger,
    sessions: Trigger,
    prompts: Trigger,
    outbox: Trigger,
    notices: Trigger,
    reminded: RwSignal<Option<RequestId>>,
}

struct Inner {
    transport: Transport,
    /// How a frame is applied. The one that can read a chat's rows comes with the chat's part of the app.
    reader: fn(&mut View, &str, Millis) -> Update,
    stored: StoredOutbox,
    /// By [`transcript_key`], made when first read.
    transcripts: BTreeMap<String, ArcTrigger>,
    /// The open prompts that this tab has shown.
    presented: Vec<RequestId>,
    last_heard: Millis,
}

/// Names a transcript's list of rows, or one row of it.
fn transcript_key(session_id: &SessionId, row: Option<&ItemId>) -> String {
    [session_id.as_str(), "\n", row.map_or("", ItemId::as_str)].concat()
}

/// Names one block of a streaming row, or with no index the number of its blocks.
fn block_key(session_id: &SessionId, row: &ItemId, index: Option<usize>) -> String {
    let index = index.map(|index| index.to_string()).unwrap_or_default();
    [&transcript_key(session_id, Some(row)), "\n", &index].concat()
}

impl Connection {
    /// Makes a connection, with the outbox that earlier visits left, and provides it to the caller's children.
    pub fn provide() -> Self {
        let stored = StoredOutbox::load();
        let this = Self {
            view: StoredValue::new(View::with_outbox(stored.entries())),
            inner: StoredValue::new_local(Inner {
                transport: Box::new(|_| ()),
                reader: View::receive_text_without_rows,
                stored,
                transcripts: BTreeMap::new(),
                presented: Vec::new(),
                last_heard: 0,
            }),
            link: Trigger::new(),
            sessions: Trigger::new(),
            prompts: Trigger::new(),
            outbox: Trigger::new(),
            notices: Trigger::new(),
            reminded: RwSignal::new(None),
        };
        // A message that was discarded in another tab must not be sent from this one.
        browser::listen(&window(), "storage", move |event| {
            if let Some(key) =
                storage::changed_key(&event).filter(|key| storage::get(key).is_none())
                && let Some(id) = key.strip_prefix(stored_outbox::PREFIX)
            {
                this.change(|view| view.discard_message(&id.into()));
            }
        });
        if let Some(count) = stored_outbox::take_dropped() {
            let words =
                "Unsent answers and messages from before this device paired again were dropped";
            this.notify(Tone::Problem, format!("{words}: {count}."));
        }
        provide_context(this);
        this
    }

    /// Says where outgoing frames go.
    pub fn set_transport(self, transport: impl Fn(&ClientMessage) + 'static) {
        self.inner.write_value().transport = Box::new(transport);
    }

    /// Takes a frame from the server.
    pub fn receive(self, frame: &str) {
        self.inner.write_value().last_heard = browser::now();
        let reader = self.inner.read_value().reader;
        self.change(|view| reader(view, frame, browser::now()));
    }

    /// Changes the view, then stores, sends and redraws as the reducer says.
    pub fn change(self, change: impl FnOnce(&mut View) -> Update) {
        if let Some(update) = self.view.try_update_value(change) {
            self.apply(update);
        }
    }

    fn apply(self, update: Update) {
        for change in update.changes {
            match change {
                Change::Link => self.link.notify(),
                Change::Sessions => self.sessions.notify(),
                Change::Prompts => self.prompts.notify(),
                Change::Notices => self.notices.notify(),
                Change::Outbox => self.store_outbox(),
                Change::Rows(session_id) => self.wake(&transcript_key(&session_id, None)),
                Change::Row(session_id, row) => self.wake(&transcript_key(&session_id, Some(&row))),
                Change::Blocks(session_id, row, changed) => {
                    self.wake(&block_key(&session_id, &row, None));
                    for index in changed {
                        self.wake(&block_key(&session_id, &row, Some(index)));
                    }
                }
                Change::Reminder(request_id) => self.reminded.set(Some(request_id)),
                Change::ClosedElsewhere(closed) => {
                    if self
                        .inner
                        .read_value()
                        .presented
                        .contains(&closed.request_id)
                    {
                        self.notify(Tone::Info, describe_ending(closed.outcome, &closed.by));
                    }
                }
                Change::Answered(result) => settle_draft(&result),
            }
        }
        for frame in update.send {
            (self.inner.read_value().transport)(&frame);
        }
    }

    fn store_outbox(self) {
        self.outbox.notify();
        let stored = self
            .inner
            .write_value()
            .stored
            .save(self.view.read_value().outbox());
        if !stored && self.view.read_value().link() != Link::Online {
            self.notify(
                Tone::Problem,
                "This browser has no room for what is unsent. Keep this tab open.",
            );
        }
    }

    fn wake(self, key: &str) {
        let trigger = self.inner.read_value().transcripts.get(key).cloned();
        if let Some(trigger) = trigger {
            trigger.notify();
        }
    }

    pub(super) fn track_transcript(self, session_id: &SessionId, row: Option<&ItemId>) {
        self.track(transcript_key(session_id, row));
    }

    /// Tracks a row, and also what streaming does to one of its blocks or to their number.
    pub(super) fn track_block(self, session_id: &SessionId, row: &ItemId, index: Option<usize>) {
        self.track_transcript(session_id, Some(row));
        self.track(block_key(session_id, row, index));
    }

    fn track(self, key: String) {
        let trigger = self
            .inner
            .write_value()
            .transcripts
            .entry(key)
            .or_default()
            .clone();
        trigger.track();
    }

    pub(super) fn subscribe(self, session_id: &SessionId) {
        self.inner.write_value().reader = View::receive_text;
        self.change(|view| view.subscribe(session_id));
    }

    pub(super) fn unsubscribe(self, session_id: &SessionId) {
        self.change(|view| view.unsubscribe(session_id));
        if self
            .view
            .try_with_value(|view| view.transcript(session_id).is_none())
            == Some(true)
        {
            let prefix = transcript_key(session_id, None);
            self.inner
                .update_value(|inner| inner.transcripts.retain(|key, _| !key.starts_with(&prefix)));
        }
    }

    /// Reads the view without tracking.
    pub fn peek<T>(self, read: impl FnOnce(&View) -> T) -> T {
        read(&self.view.read_value())
    }

    /// Reads the view, tracking its outbox.
    pub fn with_outbox<T>(self, read: impl FnOnce(&View) -> T) -> T {
        self.outbox.track();
        self.peek(read)
    }

    pub fn link(self) -> Link {
        self.link.track();
        self.peek(View::link)
    }

    /// Identifies the server's copy of the web app.
    pub fn build(self) -> String {
        self.link.track();
        self.peek(|view| view.build().to_owned())
    }

    /// What this device's login may do.
    pub fn rights(self) -> Rights {
        self.link.track();
        self.peek(View::rights)
    }

    /// A time of this device on the server's clock.
    pub fn server_time(self, local: Millis) -> Millis {
        self.link.track();
        self.peek(|view| view.server_time(local))
    }

    /// `None` until the list has arrived.
    pub fn sessions(self) -> Option<Vec<Arc<Session>>> {
        self.sessions.track();
        self.peek(|view| view.sessions_loaded().then(|| view.sessions().to_vec()))
    }

    pub fn session(self, id: &SessionId) -> Option<Arc<Session>> {
        self.sessions.track();
        self.peek(|view| view.session(id).cloned())
    }

    /// The prompts of every session that wait for this user, oldest first.
    pub fn inbox(self) -> Vec<Arc<InteractivePrompt>> {
        self.prompts.track();
        self.peek(|view| view.inbox().cloned().collect())
    }

    /// Every prompt that the server holds open, including those whose answer is on its way.
    pub fn open_prompts(self) -> Vec<Arc<InteractivePrompt>> {
        self.prompts.track();
        self.peek(|view| view.open_prompts().to_vec())
    }

    pub(super) fn track_prompts(self) {
        self.link.track();
        self.prompts.track();
    }

    /// What is known of a prompt that a link or a draft names.
    pub fn presence(self, id: &RequestId) -> Presence {
        self.track_prompts();
        self.peek(|view| view.presence(id))
    }

    /// When a frame last came, on this device's clock. It is not tracked.
    pub(super) fn last_heard(self) -> Millis {
        self.inner.read_value().last_heard
    }

    /// The prompt whose countdown last ran out.
    pub fn reminded(self) -> Option<RequestId> {
        self.reminded.get()
    }

    pub fn notices(self) -> Vec<Notice> {
        self.notices.track();
        self.peek(|view| view.notices().to_vec())
    }

    pub fn notify(self, tone: Tone, text: impl Into<String>) {
        let text = text.into();
        self.change(|view| view.notify(tone, text));
    }

    /// Sends `PROMPT_RESPONSE`, now or on reconnecting, and takes the prompt out of the inbox at once.
    pub fn respond_prompt(self, request_id: RequestId, answer: Answer) {
        let response = PromptResponse {
            request_id,
            response_id: browser::new_id().into(),
            answer,
            ..PromptResponse::default()
        };
        self.change(|view| view.respond(response));
    }

    /// Fetches a prompt that its frame left out, unless it is on its way.
    pub fn fetch_prompt(self, id: &RequestId) {
        let Some(request) = self.view.write_value().fetch_prompt(id) else {
            return;
        };
        browser::spawn(async move {
            let whole = api::call(&request).await.ok();
            self.change(|view| view.prompt_fetched(&request.request_id, whole));
        });
    }

    /// The same for a row.
    pub(super) fn fetch_row(self, session_id: &SessionId, row: &ItemId) {
        let Some(fetch) = self.view.write_value().fetch_row(session_id, row) else {
            return;
        };
        browser::spawn(async move {
            let whole = api::call(&fetch.request).await.ok();
            self.change(|view| view.row_fetched(fetch, whole));
        });
    }

    /// Tells the server that the user can see this prompt, so that it sends no push.
    pub fn present(self, prompt: &InteractivePrompt) {
        let request_id = prompt.request_id.clone();
        if prompt.content.screen.is_none() {
            let view = self.view.read_value();
            let mut inner = self.inner.write_value();
            inner.presented.retain(|id| {
                *id != request_id && view.open_prompts().iter().any(|p| p.request_id == *id)
            });
            inner.presented.push(request_id.clone());
        }
        self.change(|view| view.send_now(ClientMessage::PromptPresented { request_id }));
    }

    /// Makes a call whose reply does not matter. A failure becomes a notice.
    pub fn run<C: Call>(self, request: C) {
        self.run_then(request, "");
    }

    /// The same, with a notice of success too.
    pub fn run_then<C: Call>(self, request: C, success: &'static str) {
        self.run_by_name(
            C::NAME,
            serde_json::to_string(&request).unwrap_or_default(),
            success,
        );
    }

    fn run_by_name(self, name: &'static str, json: String, success: &'static str) {
        browser::spawn(async move {
            match api::call_by_name(name, Impact::Changes, json).await {
                Err(message) => self.notify(Tone::Problem, message),
                Ok(_) if !success.is_empty() => self.notify(Tone::Info, success),
                Ok(_) => {}
            }
        });
    }
}
