//! The client's state. What the server says goes through the same reducer as in the web app.

mod compose;
mod keys;
pub mod menu;
mod menus;
pub mod overlay;
mod profiles;

use std::sync::Arc;

use anyhow::Result;
use beckon_web::{
    state::{Change, Tone, Update, View},
    ws_types::{Call, ClientMessage, RequestId, Session, SessionId, describe_ending},
};
use tokio::sync::mpsc;

use self::{
    compose::{History, Offers},
    menu::Menu,
    overlay::Overlay,
};
use crate::{Backend, Incoming, commands::Context, editor::Editor, now};

/// What to do with a reply, back in the main loop.
pub type Then = Box<dyn FnOnce(&mut App) + Send>;

pub enum Exit {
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

pub struct App {
    pub view: View,
    pub current: Option<SessionId>,
    pub editor: Editor,
    pub offers: Offers,
    pub attachments: Vec<String>,
    pub overlay: Option<Overlay>,
    pub menu: Option<Menu>,
    pub scroll: Option<Scroll>,
    /// The transcript's height when it was last drawn.
    pub page: usize,
    /// Whether tools and thinking are shown whole.
    pub verbose: bool,
    pub exit: Option<Exit>,
    history: History,
    /// Prompts that the user has put aside.
    hidden: Vec<RequestId>,
    greeted: bool,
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
            scroll: None,
            page: 0,
            verbose: false,
            exit: None,
            history: Default::default(),
            hidden: Vec::new(),
            greeted: session.is_some(),
            backend,
            frames,
            replies,
        };
        session.into_iter().for_each(|id| app.open(id));
        app
    }

    pub fn session(&self) -> Option<&Session> {
        Some(self.view.session(self.current.as_ref()?)?)
    }

    fn context(&self) -> Context<'_> {
        Context {
            session: self.session(),
            is_local: self.backend.host().is_some(),
        }
    }

    fn open(&mut self, id: SessionId) {
        if let Some(before) = self.current.replace(id.clone()) {
            self.change(|view| view.unsubscribe(&before));
        }
        self.scroll = None;
        self.change(|view| view.subscribe(&id));
    }

    pub fn change(&mut self, change: impl FnOnce(&mut View) -> Update) {
        let Update { send, changes } = change(&mut self.view);
        send.into_iter()
            .for_each(|frame| _ = self.frames.send(frame));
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

    pub fn receive(&mut self, news: Incoming) {
        match news {
            Incoming::Frame(frame) => self.change(|view| view.receive(frame, now())),
            Incoming::Lost => self.change(View::disconnected),
            Incoming::Refused(why) => self.exit = Some(Exit::Refused(why)),
        }
    }

    /// Brings the overlay into line with the inbox. The one that is up stays until its prompt closes.
    pub fn settle(&mut self) {
        if self.view.sessions_loaded() && !std::mem::replace(&mut self.greeted, true) {
            self.pick_session();
        }
        let quiet = |prompt: &beckon_web::ws_types::InteractivePrompt| {
            prompt
                .content
                .screen
                .as_ref()
                .is_some_and(|screen| screen.quiet)
                && Some(&prompt.session_id) != self.current.as_ref()
        };
        let mut due = self
            .view
            .inbox()
            .filter(|prompt| !self.hidden.contains(&prompt.request_id) && !quiet(prompt))
            .peekable();
        let first = due.peek().copied();
        let same = self
            .overlay
            .as_ref()
            .and_then(|shown| due.find(|prompt| prompt.request_id == shown.prompt.request_id));
        match (same.or(first).cloned(), &mut self.overlay) {
            (Some(prompt), Some(shown)) if prompt == shown.prompt => {}
            (prompt, overlay) => *overlay = prompt.map(|prompt| Overlay::new(prompt, now())),
        }
    }

    /// Runs `then` with the outcome of `work`. A failure becomes a notice.
    fn after<T: Send + 'static>(
        &self,
        work: impl Future<Output = Result<T>> + Send + 'static,
        then: impl FnOnce(&mut Self, T) + Send + 'static,
    ) {
        let replies = self.replies.clone();
        tokio::spawn(async move {
            let outcome = work.await;
            let _ = replies.send(Box::new(move |app| match outcome {
                Ok(value) => then(app, value),
                Err(error) => app.tell(Tone::Problem, format!("{error:#}")),
            }));
        });
    }

    fn request<C: Call<Reply: Send> + 'static>(
        &self,
        call: &C,
    ) -> impl Future<Output = Result<C::Reply>> + Send + use<C> {
        let (backend, request) = (self.backend.clone(), serde_json::to_value(call));
        async move {
            Ok(serde_json::from_value(
                backend.call(C::NAME, request?).await?,
            )?)
        }
    }

    fn call<C: Call<Reply: Send> + 'static>(
        &self,
        call: &C,
        then: impl FnOnce(&mut Self, C::Reply) + Send + 'static,
    ) {
        self.after(self.request(call), then);
    }
}
