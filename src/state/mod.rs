//! What a client shows, as a pure function of what the server said and what the user did.
//!
//! A client owns one [`View`]. Each method that changes it returns an [`Update`]: frames to write to the
//! socket, and which parts to redraw. There is no socket, clock or storage in here, so the web app, the
//! terminal client and the simulation all run the same rules.
//!
//! An answer or a message goes into the outbox first. It is sent at once if the link is up, and again
//! under the same id after every `HELLO`, until the server says what became of it.

pub mod changes;
pub mod diff;
pub mod disclosure;
pub mod draft;
pub mod fold;
pub mod held;
mod hidden;
pub mod json;
mod notice;
pub mod omitted;
mod outbox;
pub mod outline;
pub mod place;
mod receive;
pub mod record;
pub mod rights;
pub mod rollback;
pub mod rules;
pub mod segments;
#[cfg(test)]
mod tests;
pub mod text;
mod transcript;
pub mod usage;
pub mod window;

use std::{ops::Range, sync::Arc};

pub use notice::{Notice, Tone};
pub use outbox::{Outgoing, PendingAnswer, PendingMessage};
pub use transcript::Transcript;

use crate::ws_types::{
    ClientMessage, InteractivePrompt, ItemId, Millis, PromptDismissed, PromptResult, RequestId,
    Rights, Session, SessionId, slim::GetItem,
};

/// The state of the connection to the server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Link {
    /// No attempt to connect has finished yet.
    #[default]
    Connecting,
    /// `HELLO` has arrived on the current socket.
    Online,
    Offline,
}

/// What a client knows of a prompt that it was asked to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Open,
    Closed,
    /// The server is about to say.
    Awaited,
    /// The server cannot be asked.
    Unknown,
}

/// What a client must do after the view changed.
#[must_use]
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Update {
    /// Frames for the socket, in order. Always empty while the link is down.
    pub send: Vec<ClientMessage>,
    pub changes: Vec<Change>,
}

/// Which part of the [`View`] has changed, so that only that part is drawn again.
#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The link, the clock, the server's build or the login's rights.
    Link,
    Sessions,
    Prompts,
    /// Store [`View::outbox`] before sending the update's frames.
    Outbox,
    Notices,
    /// Rows of this transcript came, went or moved, or its paging state changed.
    Rows(SessionId),
    /// This row's content changed.
    Row(SessionId, ItemId),
    /// This streaming row has more text, and only these of its blocks changed, came or went.
    Blocks(SessionId, ItemId, Range<usize>),
    /// The verdict on an answer from this client. Reported once.
    Answered(PromptResult),
    /// A prompt that this client had not answered was closed.
    ClosedElsewhere(PromptDismissed),
    /// A prompt's countdown ran out and the agent is still waiting.
    Reminder(RequestId),
}

/// All that a client knows of the server, and what it has yet to send.
#[derive(Clone, Debug, Default)]
pub struct View {
    link: Link,
    /// The server's clock minus the client's.
    skew: i64,
    build: String,
    rights: Rights,
    sessions: Option<Vec<Arc<Session>>>,
    prompts: Vec<Arc<InteractivePrompt>>,
    /// The prompts that `HELLO` listed, and whose own frames have yet to come.
    announced: Vec<RequestId>,
    outbox: Vec<Outgoing>,
    transcripts: Vec<Transcript>,
    fetching_prompts: Vec<RequestId>,
    fetching_rows: Vec<GetItem>,
    notices: Vec<Notice>,
    notices_made: u32,
}

impl View {
    /// A view that takes over the outbox of an earlier run.
    pub fn with_outbox(outbox: Vec<Outgoing>) -> Self {
        Self {
            outbox,
            ..Self::default()
        }
    }

    pub fn link(&self) -> Link {
        self.link
    }

    /// The time on the server's clock, which deadlines are given in.
    pub fn server_time(&self, local: Millis) -> Millis {
        local.saturating_add_signed(self.skew)
    }

    /// Identifies the server's copy of the web app.
    pub fn build(&self) -> &str {
        &self.build
    }

    /// What this client's login may do. Its prompts hold only the options that it may choose.
    pub fn rights(&self) -> Rights {
        self.rights
    }

    /// Whether the list of sessions has arrived, which tells "none" from "not known yet".
    pub fn sessions_loaded(&self) -> bool {
        self.sessions.is_some()
    }

    pub fn sessions(&self) -> &[Arc<Session>] {
        self.sessions.as_deref().unwrap_or_default()
    }

    pub fn session(&self, id: &SessionId) -> Option<&Arc<Session>> {
        self.sessions()
            .iter()
            .find(|session| session.session_id == *id)
    }

    /// Every prompt that the server holds open, oldest first, including those with an answer in the outbox.
    pub fn open_prompts(&self) -> &[Arc<InteractivePrompt>] {
        &self.prompts
    }

    /// The prompts that wait for this user, oldest first, and after them those that take no answer now.
    pub fn inbox(&self) -> impl Iterator<Item = &Arc<InteractivePrompt>> {
        let shown = self
            .prompts
            .iter()
            .filter(|prompt| !self.is_answering(&prompt.request_id));
        let waiting = shown.clone().filter(|prompt| prompt.takes_answers());
        waiting.chain(shown.filter(|prompt| !prompt.takes_answers()))
    }

    /// What is known of a prompt that a link or a draft names.
    pub fn presence(&self, id: &RequestId) -> Presence {
        let is_listed = self.prompts.iter().any(|it| it.request_id == *id);
        match self.link {
            _ if is_listed || self.is_answering(id) => Presence::Open,
            Link::Online if !self.announced.contains(id) => Presence::Closed,
            Link::Online | Link::Connecting => Presence::Awaited,
            Link::Offline => Presence::Unknown,
        }
    }

    /// The id of every open prompt, also of those that are still on their way.
    pub fn open_ids(&self) -> Vec<RequestId> {
        let arrived = self.prompts.iter().map(|it| &it.request_id);
        arrived.chain(&self.announced).cloned().collect()
    }

    /// The socket closed, or could not be opened.
    pub fn disconnected(&mut self) -> Update {
        self.link = Link::Offline;
        self.transcripts
            .iter_mut()
            .for_each(Transcript::abandon_paging);
        Update::of(Change::Link)
    }

    /// Sends a frame that is worthless later, such as a key for a `screen` prompt. Offline, or without
    /// the rights for it, it is dropped.
    pub fn send_now(&self, frame: ClientMessage) -> Update {
        let send = if self.link == Link::Online && frame.rights() <= self.rights {
            vec![frame]
        } else {
            Vec::new()
        };
        Update {
            send,
            changes: Vec::new(),
        }
    }
}

impl Update {
    fn of(change: Change) -> Self {
        Self {
            send: Vec::new(),
            changes: vec![change],
        }
    }

    fn and(mut self, next: Self) -> Self {
        self.send.extend(next.send);
        self.changes.extend(next.changes);
        self
    }
}
