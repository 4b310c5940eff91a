//! Whether the session is starting, working or idle, and what holds it up.
//!
//! The terminal's word is final, but it can say "ready" a moment before a dialog or the next step of a turn. So it is
//! believed at once only where the chat file agrees, and otherwise when it has gone on saying so.

use std::time::Duration;

use beckon_web::ws_types::Trouble;
use tokio::time::Instant;

use super::{
    chat_file::TurnState,
    screen::{Composer, ScreenView, Title},
};
use crate::{Activity, support::screen::contains};

/// The composer is drawn before any start-up dialog.
const START_DELAY: Duration = Duration::from_secs(1);
/// On a busy machine the spinner comes well after the record of a message. A turn can also end with no record.
const REPLY_DUE_DELAY: Duration = Duration::from_secs(5);
const COMMAND_DELAY: Duration = Duration::from_secs(1);
const DEFAULT_DELAY: Duration = Duration::from_millis(300);
/// A message that Gemini CLI holds back for longer than this is worth a word.
const QUEUE_DELAY: Duration = Duration::from_secs(5);

/// How far the session has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// The composer comes before a resumed history, and a message sent between them reaches the model without it.
    Resuming,
    Starting,
    Started,
}

/// Works out a session's status from its terminal and its chat file.
pub struct Status {
    pub phase: Phase,
    activity: Activity,
    /// Since when the terminal has looked idle, and what the chat file said then.
    quiet: Option<(Instant, TurnState)>,
    queued_since: Option<Instant>,
    trouble: Option<Trouble>,
}

impl Status {
    pub fn new(phase: Phase) -> Self {
        Self {
            phase,
            activity: Activity::Starting,
            quiet: None,
            queued_since: None,
            trouble: None,
        }
    }

    /// When the same screen would mean something else.
    pub fn deadline(&self) -> Option<Instant> {
        let queue = self.queued_since.filter(|_| self.trouble.is_none());
        self.idle_at().or(queue.map(|since| since + QUEUE_DELAY))
    }

    pub fn trouble(&self) -> Option<Trouble> {
        self.trouble.clone()
    }

    pub fn is_quiet(&self) -> bool {
        self.quiet.is_some()
    }

    /// Notes that Gemini CLI has taken an input.
    pub fn begin_work(&mut self) {
        self.quiet = None;
        self.activity = Activity::Working;
    }

    /// The activity after this screen.
    pub fn update(&mut self, view: &ScreenView, text: &str, turn: TurnState) -> Activity {
        match view {
            ScreenView::Composer(composer) if composer.is_idle() => self.look_idle(turn),
            ScreenView::Composer(_) | ScreenView::Call(_) => {
                self.phase = Phase::Started;
                self.begin_work();
            }
            ScreenView::Dialog(_) if self.phase == Phase::Started => self.begin_work(),
            ScreenView::Dialog(_) | ScreenView::Blank | ScreenView::Unknown => self.quiet = None,
        }
        self.trouble = match view {
            ScreenView::Composer(composer) => self.composer_trouble(composer),
            // A frame that is half drawn changes nothing.
            ScreenView::Blank => self.trouble.take(),
            ScreenView::Unknown => sign_in_trouble(text),
            ScreenView::Call(_) | ScreenView::Dialog(_) => None,
        };
        if !matches!(view, ScreenView::Composer(_)) {
            self.queued_since = None;
        }
        self.activity
    }

    fn look_idle(&mut self, turn: TurnState) {
        if self.activity == Activity::Idle || self.phase == Phase::Resuming {
            return;
        }
        if self.quiet.is_none_or(|(_, before)| before != turn) {
            self.quiet = Some((Instant::now(), turn));
        }
        if self.idle_at().is_some_and(|at| at <= Instant::now()) {
            self.quiet = None;
            self.phase = Phase::Started;
            self.activity = Activity::Idle;
        }
    }

    fn idle_at(&self) -> Option<Instant> {
        let (since, turn) = self.quiet?;
        let delay = match turn {
            _ if self.phase != Phase::Started => START_DELAY,
            TurnState::Replied => Duration::ZERO,
            TurnState::ReplyDue => REPLY_DUE_DELAY,
            TurnState::CommandRunning => COMMAND_DELAY,
            TurnState::Unknown => DEFAULT_DELAY,
        };
        Some(since + delay)
    }

    fn composer_trouble(&mut self, composer: &Composer) -> Option<Trouble> {
        if composer.has_queue() && !composer.is_in_turn() {
            let since = self.queued_since.get_or_insert_with(Instant::now);
            return (since.elapsed() >= QUEUE_DELAY).then(|| {
                Trouble::new(
                    "Gemini CLI is holding the message until it and its MCP servers have started.",
                    "Wait, or type /mcp in its terminal to see which server is slow.",
                )
            });
        }
        self.queued_since = None;
        if composer.has_waiting_shell() && composer.title != Some(Title::Working) {
            return Some(Trouble::new(
                "A command has gone quiet, and may be waiting for input.",
                "Open the terminal and press Tab to type to it, or stop the turn.",
            ));
        }
        retry_trouble(&composer.status)
    }
}

/// Reads the spinner's line, whose start a hint may overdraw. By default it is silent about the first failure, unless
/// that is a rate limit.
fn retry_trouble(status: &str) -> Option<Trouble> {
    let what = if status.contains("Cooling down") {
        "The model's API is limiting requests"
    } else if status.contains("(Attempt ") || status.contains("we're still on it") {
        "A request to the model failed"
    } else {
        return None;
    };
    let attempt = status
        .split_once("(Attempt ")
        .and_then(|(_, rest)| rest.split_once(')'))
        .map(|(attempt, _)| format!(" (attempt {attempt})"))
        .unwrap_or_default();
    Some(Trouble::new(
        format!("{what}, and Gemini CLI is retrying{attempt}."),
        "Wait, or stop the turn and choose another model with /model.",
    ))
}

fn sign_in_trouble(text: &str) -> Option<Trouble> {
    let signs = [
        "How would you like to authenticate",
        "Enter Gemini API Key",
        "Waiting for authentication",
        "Enter the authorization code",
    ];
    signs.iter().any(|sign| contains(text, sign)).then(|| {
        Trouble::new(
            "Gemini CLI is not signed in.",
            "Open its terminal and sign in there.",
        )
    })
}
