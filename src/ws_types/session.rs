//! Sessions, what they can do, and the messages waiting for them.

use serde::{Deserialize, Serialize};

use super::{MessageId, Millis, SessionId, changes::Totals, is_default, usage::Usage};

/// One run of an agent, as clients see it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    pub session_id: SessionId,
    /// The name that `beckon new` takes. Clients show it, and never branch on it.
    pub agent: String,
    /// The agent's name for people: "Claude Code".
    #[serde(default)]
    pub agent_label: String,
    /// Where the agent works now.
    pub cwd: String,
    /// The main checkout of the repository that it was started in, or outside git that folder.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub project: String,
    pub status: Status,
    /// The user's name for it, else the start of its first message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    /// The start of the newest message.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_message: String,
    /// The last sentence that the agent has said in this turn.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub last_sentence: String,
    /// The git branch of its folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub branch: Option<String>,
    /// Its folder is in a linked git worktree.
    #[serde(default, skip_serializing_if = "is_default")]
    pub in_worktree: bool,
    #[serde(default)]
    pub created_at: Millis,
    #[serde(default)]
    pub updated_at: Millis,
    /// When its user or its agent last said something.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spoke_at: Option<Millis>,
    /// A turn has finished that nobody has seen.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unread: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub pinned: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub archived_at: Option<Millis>,
    /// What its turns have changed, as of the end of the last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub changes: Totals,
    #[serde(default, skip_serializing_if = "is_default")]
    pub usage: Usage,
    /// The id of the mode in force.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
    /// A mode that was asked for and waits for a safe moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_mode: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub modes: Vec<Mode>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<Capability>,
    /// The agent's own id for the conversation, for resuming it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conversation_id: Option<String>,
    /// The session that this one reviews.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<SessionId>,
    /// Messages that the agent has not taken yet, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queue: Vec<QueuedMessage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exit: Option<Exit>,
    /// Why it cannot start or take a message now.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trouble: Option<Trouble>,
    /// The network requests of the agent's commands are held for approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub holds_network: bool,
    /// It has ended, and neither a user nor the agent ended it: the machine restarted, say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub interrupted: bool,
    /// The name of the machine that it runs on, unless that is this server's.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub machine: String,
    /// That machine is away, and was last seen then. The rest is as it last said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub away_since: Option<Millis>,
}

/// What holds a session up, in words for its user.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Trouble {
    pub cause: String,
    /// What to do about it.
    pub fix: String,
}

impl Trouble {
    pub fn new(cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            fix: fix.into(),
        }
    }
}

impl Session {
    pub fn can(&self, capability: Capability) -> bool {
        self.capabilities.contains(&capability)
    }

    /// The mode in force, if the agent has named it.
    pub fn current_mode(&self) -> Option<&Mode> {
        self.modes
            .iter()
            .find(|it| Some(&it.id) == self.mode.as_ref())
    }

    /// Whether its agent may act with no request, and so past every rule.
    pub fn acts_unasked(&self) -> bool {
        self.status != Status::Ended && self.current_mode().is_some_and(|it| it.acts_unasked)
    }

    /// Whether `sessions/resume` would continue it. A headless run cannot go on.
    pub fn can_resume(&self) -> bool {
        self.status == Status::Ended && self.can(Capability::Chat)
    }
}

/// What a session is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Starting,
    Working,
    /// A prompt is open.
    Waiting,
    Idle,
    Ended,
    #[default]
    #[serde(other)]
    Unknown,
}

/// Something that not every agent can do. Clients go by these, and never by an agent's name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Capability {
    /// It takes messages.
    Chat,
    /// It has a terminal for `beckon attach`.
    Terminal,
    Images,
    Interrupt,
    Rollback,
    /// It has a safe way to take a message into a running turn.
    Steer,
    #[default]
    #[serde(other)]
    Unknown,
}

/// One of an agent's permission modes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Mode {
    pub id: String,
    /// The agent's own name for it: "Accept edits".
    pub label: String,
    #[serde(default)]
    pub kind: ModeKind,
    /// In it the agent may edit files or run commands with no request, and so past every rule.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acts_unasked: bool,
}

/// What a mode means, whatever the agent calls it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ModeKind {
    /// The mode that the session started in.
    Normal,
    Plan,
    /// Read-only, enforced outside the client.
    Ask,
    #[default]
    #[serde(other)]
    Other,
}

/// How an agent's process ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Exit {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub code: Option<i32>,
    /// Its last output, with secrets masked, when it failed or never finished starting.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub output: String,
    /// The session's processes that still ran afterwards, each as its name and id: "ssh-agent (4121)".
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub survivors: Vec<String>,
}

/// A message that the agent does not have yet.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct QueuedMessage {
    pub message_id: MessageId,
    pub text: String,
    /// Ids from uploads.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
    pub state: QueueState,
    /// In a slim frame, the size of a text of which only the start is here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted: Option<usize>,
    /// Why it is `failed` or `unsure`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
    /// Someone has it open in an editor, so it waits, as do the messages behind it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub editing: bool,
    /// It goes into the running turn, if the agent has a safe way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub now: bool,
}

/// How far a queued message has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum QueueState {
    Queued,
    Sending,
    /// It did not reach the agent. Editing it queues it again.
    Failed,
    /// It may have reached the agent, so it is not sent again unless it is edited.
    #[default]
    #[serde(other)]
    Unsure,
}

/// An agent that sessions can be started with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AgentInfo {
    pub name: String,
    pub label: String,
    /// Whether it is on the server's `PATH`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub installed: bool,
    /// The modes that it can start in. The first is the one to preselect: it asks before acting.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub launch_modes: Vec<Mode>,
    /// Whether its commands' network requests can be held for approval.
    #[serde(default, skip_serializing_if = "is_default")]
    pub can_hold_network: bool,
    /// Names that `model` takes when it starts. It may take others too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
    /// The profiles in `config.toml` that fit it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub profiles: Vec<String>,
}

/// A past conversation in an agent's own files.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Conversation {
    pub agent: String,
    pub conversation_id: String,
    pub cwd: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    pub updated_at: Millis,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SlashCommand {
    /// Without the slash.
    pub name: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
}
