//! The client's state. What the server says goes through the same reducer as in the web app.

pub mod changes;
mod compose;
mod keys;
pub mod menu;
mod menus;
mod model;
mod omitted;
pub mod overlay;
mod profiles;
pub mod queue;
mod resume;
mod rollback;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Error, Result};
use beckon_web::{
    state::{Change, Tone, Update, View},
    ws_types::{
        Call, ClientMessage, InteractivePrompt, RequestId, Rights, Session, SessionId,
        describe_ending,
    },
};
use tokio::sync::mpsc;

use self::{
    compose::{History, Offers},
    menu::Menu,
    overlay::Overlay,
};
use crate::{
    Backend, Incoming, backend::request, commands::Context, editor::Editor, now,
    streaming_reply::StreamingReply,
};

/// What to do with a reply, back in the main loop.
pub type Then = Box<dyn FnOnce(&mut App) + Send>;

/// Why the client is leaving its screen.
pub enum ExitReason {
    Quit,
    Refused(String),
    /// Hand the terminal to this command, and come back.
    Attach(Box<std::process::Command>),
}

/// The transcript stands still at the row that was last when the user scrolled.
#[derive(Clone, Copy)]
pub struct Scroll {
    pub last_row: i64,
    pub lines_up: usize,
}

/// All that the terminal client shows.
pub struct App {
    pub view: View,
    pub current: Option<SessionId>,
    pub editor: Editor,
    pub offers: Offers,
    pub attachments: Vec<String>,
    pub overlay: Option<Overlay>,
    pub menu: Option<Menu>,
    /// A file's diff, which stands in place of the transcript.
    pub diff: Option<changes::OpenDiff>,
    pub scroll: Option<Scroll>,
    /// The transcript's height when it was last drawn.
    pub page: usize,
    /// Whether tools and thinking are shown whole.
    pub verbose: bool,
    pub streaming: StreamingReply,
    pub exit: Option<ExitReason>,
    history: History,
    /// Prompts that the user has put aside.
    hidden: Vec<RequestId>,
    greeted: bool,
    /// A key was pressed since the last refresh.
    has_typed: bool,
    backend: Arc<dyn Backend>,
    frames: mpsc::UnboundedSender<ClientMessage>,
    replies: mpsc::UnboundedSender<Then>,
}

impl App {
    pub fn new(
        backend: Arc<dyn Backend>,
        frames: mpsc::UnboundedSender<ClientMessage>,
        replies: mpsc::UnboundedSender<Then>,
        session: Option<SessionId>,
    ) -> Self {
        let mut app = Self {
            view: View::default(),
            current: None,
            editor: Editor::new("Message, @file or /command"),
            offers: Default::default(),
            attachments: Vec::new(),
            overlay: None,
            menu: None,
            diff: None,
            scroll: None,
            page: 0,
            verbose: false,
            streaming: StreamingReply::default(),
            exit: None,
            history: Default::default(),
            hidden: Vec::new(),
            has_typed: false,
            greeted: session.is_some(),
            backend,
            frames,
            replies,
        };
        if let Some(id) = session {
            app.open(id);
        }
        app
    }

    pub fn session(&self) -> Option<&Session> {
        Some(self.view.session(self.current.as_ref()?)?)
    }

    fn context(&self) -> Context<'_> {
        Context {
            session: self.session(),
            is_local: self.backend.host().is_some(),
            rights: self.view.rights(),
        }
    }

    /// Whether this login may do more than view and answer.
    pub fn may_steer(&self) -> bool {
        self.view.rights() == Rights::Full
    }

    fn open(&mut self, id: SessionId) {
        if self.current.as_ref() == Some(&id) {
            return;
        }
        if let Some(before) = self.current.replace(id.clone()) {
            self.change(|view| view.unsubscribe(&before));
        }
        self.scroll = None;
        self.diff = None;
        self.change(|view| view.subscribe(&id));
    }

    pub fn change(&mut self, change: impl FnOnce(&mut View) -> Update) {
        let Update { send, changes } = change(&mut self.view);
        for frame in send {
            let _ = self.frames.send(frame);
        }
        for change in changes {
            match change {
                Change::ClosedElsewhere(closed)
                    if self
                        .overlay
                        .as_ref()
                        .is_some_and(|it| it.prompt.request_id == closed.request_id) =>
                {
                    self.tell(Tone::Info, describe_ending(closed.outcome, &closed.by));
                }
                Change::Reminder(request) => self.hidden.retain(|hidden| *hidden != request),
                _ => {}
            }
        }
    }

    fn tell(&mut self, tone: Tone, text: impl Into<String>) {
        self.change(|view| view.notify(tone, text.into()));
    }

    pub fn receive(&mut self, incoming: Incoming) {
        match incoming {
            Incoming::Frame(frame) => self.change(|view| view.receive(frame, now())),
            Incoming::Lost => self.change(View::disconnected),
            Incoming::Refused(why) => self.exit = Some(ExitReason::Refused(why)),
        }
    }

    /// The prompts that wait for this user. Those that take no answer now are left out.
    pub fn answerable(&self) -> impl Iterator<Item = &Arc<InteractivePrompt>> {
        self.view.inbox().filter(|it| it.takes_answers())
    }

    /// Brings the overlay into line with the inbox.
    pub fn refresh(&mut self) {
        if self.view.sessions_loaded() && !self.greeted {
            self.greeted = true;
            self.pick_session();
        }
        self.mark_read();
        let Some(prompt) = self.prompt_to_show().cloned() else {
            self.overlay = None;
            return;
        };
        self.fetch_prompt(&prompt.request_id);
        match &mut self.overlay {
            Some(shown) if Arc::ptr_eq(&shown.prompt, &prompt) || shown.prompt == prompt => {
                shown.prompt = prompt;
            }
            _ => {
                let session = self.view.session(&prompt.session_id);
                let mut overlay = Overlay::new(prompt, now());
                overlay.rights = self.view.rights();
                overlay.folder = session.map(|it| it.cwd.clone()).unwrap_or_default();
                self.overlay = Some(overlay);
            }
        }
    }

    /// Once the user has pressed a key since, a turn that ended in the open chat has been seen.
    fn mark_read(&mut self) {
        let has_typed = std::mem::take(&mut self.has_typed);
        let unread = self.session().filter(|it| it.unread && has_typed);
        if let Some(session_id) = unread.map(|it| it.session_id.clone())
            && self.view.rights() >= Rights::Answer
        {
            self.change(|view| view.send_now(ClientMessage::TurnSeen { session_id }));
        }
    }

    /// The one that is up stays until it closes. After it comes the oldest.
    fn prompt_to_show(&self) -> Option<&Arc<InteractivePrompt>> {
        let is_due = |prompt: &&Arc<InteractivePrompt>| {
            let is_quiet = prompt.content.screen.as_ref().is_some_and(|it| it.quiet);
            let is_here = Some(&prompt.session_id) == self.current.as_ref();
            !self.hidden.contains(&prompt.request_id) && (is_here || !is_quiet)
        };
        let due = || self.answerable().filter(is_due);
        let shown = self.overlay.as_ref().map(|it| &it.prompt.request_id);
        let same = due().find(|prompt| Some(&prompt.request_id) == shown);
        same.or_else(|| due().next())
    }

    fn report(&mut self, error: &Error) {
        self.tell(Tone::Problem, format!("{error:#}"));
    }

    /// Runs `then` in the main loop, with the outcome of `work`.
    fn when_done<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let replies = self.replies.clone();
        tokio::spawn(async move {
            let outcome = work.await;
            let _ = replies.send(Box::new(move |app| then(app, outcome)));
        });
    }

    /// The same, but a failure becomes a notice.
    fn after<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        self.when_done(work, |app, outcome| match outcome {
            Ok(value) => then(app, value),
            Err(error) => app.report(&error),
        });
    }

    fn request<C: Call<Reply: Send> + 'static>(
        &self,
        call: &C,
    ) -> impl Future<Output = Result<C::Reply>> + Send + use<C> {
        request(&self.backend, call)
    }

    fn call<C: Call<Reply: Send> + 'static>(
        &self,
        call: &C,
        then: impl FnOnce(&mut Self, C::Reply) + Send + 'static,
    ) {
        self.after(self.request(call), then);
    }

    /// A call whose failure the caller deals with.
    fn try_call<C: Call<Reply: Send> + 'static>(
        &self,
        call: &C,
        then: impl FnOnce(&mut Self, Result<C::Reply>) + Send + 'static,
    ) {
        self.when_done(self.request(call), then);
    }
}
