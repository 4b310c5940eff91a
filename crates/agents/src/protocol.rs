//! What an adapter and the server say to each other.
//!
//! Events of one session arrive in order. Repeating one is harmless, so an adapter that is
//! unsure what the server heard before a restart says it again.

use std::path::PathBuf;

use beckon_web::ws_types::{
    Answer, Capability, Conversation, Exit, ItemBody, ItemId, Key, MessageId, Millis, Mode,
    Outcome, PromptContent, ScreenMirror, SlashCommand, Trouble,
    usage::{ModelChoice, PlanLimit},
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The agent's own name for one request, such as a tool call's id. It is the same after the
/// server restarts, and differs between two identical requests.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct RequestKey(pub String);

impl RequestKey {
    /// The id of the row of the call that asks. Such a key is that id, and after a `#` whatever else tells the
    /// call's requests apart. Other keys begin with their kind and a colon.
    pub fn tool_row(&self) -> Option<ItemId> {
        let row = self.0.split('#').next()?;
        (!row.contains(':')).then(|| row.into())
    }
}

/// What an adapter reports to the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    /// The agent is waiting on this request now. While a key is open, its first content stands,
    /// so option values must name a meaning and not a row of the screen.
    Asked {
        key: RequestKey,
        content: Box<PromptContent>,
    },
    /// The agent no longer waits on this request. It may come again for a request that closed
    /// with an unknown outcome or decider, and then corrects the ledger.
    Resolved {
        key: RequestKey,
        resolution: Resolution,
    },
    /// The answer to this request is about to be written, and from now on the agent may act on it.
    /// Unless [`crate::Events::try_send`] says that the server has recorded this, nothing may be written.
    Committing {
        key: RequestKey,
    },
    /// The reply to [`Command::Answer`]. After [`Delivery::InDoubt`], the truth comes as another of these or as
    /// [`Event::Resolved`].
    Delivery {
        key: RequestKey,
        delivery: Delivery,
    },
    /// Every request that outlived a server restart has been asked again. The rest are closed.
    Synced,
    /// An unknown dialog is on screen, or has gone.
    Screen(Option<ScreenMirror>),
    Activity(Activity),
    /// What holds the session up, or that nothing does any longer.
    Trouble(Option<Trouble>),
    /// All that the session can do, where that is known only once it runs.
    Capabilities(Vec<Capability>),
    /// Whether the session has a safe way to take a message into a running turn.
    CanSteer(bool),
    /// What the running turn could take at this moment.
    Opening(Steering),
    /// News of the model, or of how much has been used.
    Usage(UsageUpdate),
    /// The models that the session can change to.
    Models(Vec<ModelChoice>),
    /// The agent's own list of its slash commands.
    Commands(Vec<SlashCommand>),
    /// The agent's past conversations, where it lists them only while it runs.
    Conversations(Vec<Conversation>),
    /// The folder that the agent now works in.
    Folder(PathBuf),
    /// The one reply to [`Command::Send`].
    Sent {
        id: MessageId,
        result: SendResult,
    },
    /// The one reply to a command that carries a [`Ticket`], with the reason if it failed.
    Done {
        ticket: Ticket,
        result: Result<(), String>,
    },
    /// A message to send before any other, such as a denial's reason that the dialog had no field for.
    FollowUp(String),
    /// The mode in force, and all that the session can be switched to.
    Modes {
        current: String,
        available: Vec<Mode>,
    },
    /// The conversation that the agent is now in.
    Conversation(ConversationRef),
    /// A new row, or the new state of the row with this id.
    Item(Entry),
    /// More text for a streaming assistant row, which is created if it is new. An [`Event::Item`]
    /// with the same id finishes it, as does the end of the turn.
    Append {
        id: ItemId,
        text: String,
    },
    /// A row now goes by another id, and keeps its place. For agents that stream under one id and store under another.
    Rename {
        from: ItemId,
        to: ItemId,
    },
    Remove(Vec<ItemId>),
    /// This row and all after it are no longer in the conversation.
    Truncate {
        from: ItemId,
    },
    /// The conversation has rows above the first one reported, which [`crate::Agent::history`] reads from here.
    Older {
        conversation: ConversationRef,
        cursor: Cursor,
    },
    /// The adapter's own notes, such as how far it has read. The last one comes back after a restart.
    Memo(Value),
    Exited(Exit),
}

impl Event {
    /// The reply to a command that carries this ticket.
    pub fn done(ticket: Ticket, result: anyhow::Result<()>) -> Self {
        Self::Done {
            ticket,
            result: result.map_err(|error| format!("{error:#}")),
        }
    }
}

/// What the server asks an adapter to do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// The answer fits the content. It selects an option, or answers questions, or is text alone
    /// on a question or a plan.
    Answer {
        key: RequestKey,
        content: Box<PromptContent>,
        answer: Answer,
    },
    Send(Message),
    Interrupt(Ticket),
    SetMode {
        ticket: Ticket,
        mode: String,
    },
    /// For this session alone. What is `None` stays as it is.
    SetModel {
        ticket: Ticket,
        model: Option<String>,
        effort: Option<String>,
    },
    /// What waits to go into the running turn. It has no reply, but [`Event::Opening`] may follow.
    Await(Steering),
    /// Drop this user row and all after it from the conversation, leaving files alone.
    Rewind {
        ticket: Ticket,
        to: RewindPoint,
    },
    ScreenKey {
        ticket: Ticket,
        revision: u64,
        key: Key,
    },
    /// End the agent. [`Event::Exited`] follows.
    End,
}

/// What goes, or could go, into a turn that is running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Steering {
    pub mode: bool,
    pub message: bool,
}

impl Steering {
    /// Neither.
    pub const NONE: Self = Self {
        mode: false,
        message: false,
    };

    /// What both have.
    pub fn and(self, other: Self) -> Self {
        Self {
            mode: self.mode && other.mode,
            message: self.message && other.message,
        }
    }
}

/// One part of a session's usage. The other parts stay as they were.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum UsageUpdate {
    Model {
        name: String,
        effort: Option<String>,
    },
    Context {
        tokens: u64,
        limit: Option<u64>,
    },
    CostCents(u64),
    Limits(Vec<PlanLimit>),
}

impl UsageUpdate {
    /// A cost in US dollars.
    pub fn from_dollars(dollars: f64) -> Self {
        Self::CostCents((dollars * 100.0).round() as u64)
    }
}

/// A message of the user's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RewindPoint {
    pub item: ItemId,
    pub text: String,
    /// Its place among the user's messages, counting back from the newest, which is 1.
    pub back: usize,
}

/// Pairs a command with its [`Event::Done`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Ticket(pub u64);

/// A user's message, on its way to the agent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub id: MessageId,
    pub text: String,
    pub images: Vec<PathBuf>,
    /// Other attachments, which the agent is told of and reads with its own tools.
    pub files: Vec<PathBuf>,
    /// It may go into a running turn, at an [`Event::Opening`].
    pub steers: bool,
}

impl Message {
    /// Begins the part of a message's text that names one of its files.
    pub const FILE_MARK: &str = "\n\nAttached file: ";

    /// A slash command that an adapter enters by itself.
    pub fn command(text: &str) -> Self {
        Self {
            text: text.into(),
            ..Self::default()
        }
    }

    /// The same message, with its files named at the end of its text.
    pub fn with_files_named(&self) -> Self {
        let mut message = self.clone();
        for file in std::mem::take(&mut message.files) {
            message.text += &format!("{}{}", Self::FILE_MARK, file.display());
        }
        if self.text.is_empty() {
            message.text = message.text.trim_start().to_owned();
        }
        message
    }
}

/// How a request ended, as far as the agent shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    pub outcome: Outcome,
    pub by: Decider,
}

impl Resolution {
    pub const WITHDRAWN: Self = Self {
        outcome: Outcome::Withdrawn,
        by: Decider::Agent,
    };
    pub const UNKNOWN: Self = Self {
        outcome: Outcome::Unknown,
        by: Decider::Unknown,
    };

    /// The key went in, and nothing shows what came of it.
    pub const UNCONFIRMED: Self = Self {
        outcome: Outcome::Unknown,
        by: Decider::Beckon,
    };

    pub fn in_terminal(outcome: Outcome) -> Self {
        Self {
            outcome,
            by: Decider::Terminal,
        }
    }
}

/// Who ended a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Decider {
    /// The answer that Beckon delivered.
    Beckon,
    Terminal,
    Agent,
    Unknown,
}

/// What became of an answer that the adapter was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Delivery {
    /// There is evidence that the agent stopped waiting because of this answer.
    Taken,
    /// The agent stopped waiting for another reason, or does not say which.
    Gone(Resolution),
    /// The answer never reached the agent and never can, so another may be given.
    Failed(String),
    /// The answer was written, and the agent may yet act on it. No other may be given.
    InDoubt(String),
}

/// What the agent is doing. An open request makes the session `waiting`, whatever this says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    Starting,
    Working,
    /// No turn is running and no dialog is up, so a message can go in. It comes after the turn's last row.
    Idle,
}

/// What became of a message that the adapter was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum SendResult {
    /// The agent took it. If that began a turn, [`Activity::Working`] was reported first.
    Delivered,
    /// It was not safe to send and nothing went in. The server tries again shortly, and the user is told why if it lasts.
    NotNow(Trouble),
    /// Nothing reached the model, and trying again would not help.
    Failed(String),
    /// It went in, but the agent has not shown it.
    Unsure(String),
}

impl SendResult {
    /// The composer is hidden, or holds a draft.
    pub fn composer_busy() -> Self {
        Self::NotNow(Trouble::new(
            "The agent's terminal is not ready for a message.",
            "Close any menu there, and send or clear what is typed.",
        ))
    }
}

/// A transcript row, before the server gives it a place.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: ItemId,
    /// When the agent recorded it. Without a time, now.
    pub at: Option<Millis>,
    pub parent: Option<ItemId>,
    pub body: ItemBody,
}

impl Entry {
    pub fn new(id: impl Into<ItemId>, body: ItemBody) -> Self {
        Self {
            id: id.into(),
            at: None,
            parent: None,
            body,
        }
    }
}

/// Where the agent keeps a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ConversationRef {
    /// What the agent's own resume option takes.
    pub id: String,
    pub file: Option<PathBuf>,
}

impl ConversationRef {
    pub fn file(&self) -> anyhow::Result<&std::path::Path> {
        self.file
            .as_deref()
            .ok_or_else(|| anyhow::anyhow!("the conversation {} has no file", self.id))
    }
}

/// A place in a conversation's history. Only the adapter that made it can read it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cursor(pub Value);
