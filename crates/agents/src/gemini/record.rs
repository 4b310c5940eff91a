//! The records of a chat file. A message is written again, under the same id, each time it changes.

use beckon_web::ws_types::Millis;
use serde::{
    Deserialize,
    de::{DeserializeOwned, Error, IgnoredAny},
};

use super::content::Content;
use super::tool::ToolCall;
use crate::{UsageUpdate, support::Line};

/// The context window that Gemini CLI assumes for its own models. Its files do not name it.
const CONTEXT_TOKENS: u64 = 1 << 20;

/// Begins each line that Beckon puts before a message to pass an image.
pub const IMAGE_PREFIX: &str = "Attached image (read it with read_file): ";

const SHELL_PREFIX: &str = "I ran the following shell command:";
const SUMMARY_PREFIX: &str = "<state_snapshot>";

/// How the texts begin that Gemini CLI sends to the model in the user's name.
const INTERNAL_PREFIXES: [&str; 8] = [
    "<session_context>",
    "<hook_context>",
    "System: ",
    "- **Workspace Directories:**",
    "User has manually exited Plan Mode.",
    "Here is the user's editor context",
    SUMMARY_PREFIX,
    SHELL_PREFIX,
];

/// One line of a chat file.
#[derive(Debug)]
pub enum Record {
    Header(Header),
    Message(Message),
    /// Drops the message with this id, and all after it.
    Rewind(String),
    /// A process has loaded the conversation to carry it on.
    Resumed,
    /// Changes nothing that a reader of the chat would see.
    Bookkeeping,
}

/// The fields that tell the kinds of record apart.
#[derive(Deserialize)]
struct Envelope {
    id: Option<IgnoredAny>,
    #[serde(rename = "sessionId")]
    session_id: Option<IgnoredAny>,
    #[serde(rename = "$rewindTo")]
    rewind_to: Option<String>,
    #[serde(rename = "$set")]
    set: Option<Metadata>,
    #[serde(rename = "$patch")]
    patch: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct Metadata {
    #[serde(rename = "sessionId")]
    session_id: Option<IgnoredAny>,
}

impl Record {
    /// Fails on a line that is no record of a known kind.
    pub fn read(line: &Line) -> serde_json::Result<Self> {
        if line.bytes.trim_ascii().is_empty() {
            return Ok(Self::Bookkeeping);
        }
        let envelope: Envelope = parse(line)?;
        if let Some(target) = envelope.rewind_to {
            Ok(Self::Rewind(target))
        } else if envelope.patch.is_some() {
            Ok(Self::Bookkeeping)
        } else if let Some(set) = envelope.set {
            Ok(set.session_id.map_or(Self::Bookkeeping, |_| Self::Resumed))
        } else if envelope.id.is_some() {
            parse(line).map(Self::Message)
        } else if envelope.session_id.is_some() {
            parse(line).map(Self::Header)
        } else {
            Err(Error::custom("it is of an unknown kind"))
        }
    }
}

fn parse<T: DeserializeOwned>(line: &Line) -> serde_json::Result<T> {
    match line.json() {
        Some(record) => Ok(record),
        None => serde_json::from_slice(&line.bytes),
    }
}

/// An RFC 3339 time.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Time(pub Millis);

impl TryFrom<String> for Time {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let time: jiff::Timestamp = text.parse()?;
        Ok(Self(time.as_millisecond().max(0) as Millis))
    }
}

/// The first record of a file.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Header {
    pub session_id: String,
    pub start_time: Option<Time>,
    kind: Option<String>,
}

impl Header {
    pub fn is_sub_agent(&self) -> bool {
        self.kind.as_deref() == Some("subagent")
    }
}

/// One message. A later record with the same id replaces it.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: String,
    timestamp: Option<Time>,
    #[serde(rename = "type")]
    pub role: Role,
    content: Option<Content>,
    /// What was typed, where the model was sent something else.
    display_content: Option<Content>,
    thoughts: Option<Vec<Thought>>,
    tool_calls: Option<Vec<ToolCall>>,
    model: Option<String>,
    tokens: Option<Tokens>,
}

#[derive(Debug, Deserialize)]
struct Tokens {
    input: Option<u64>,
}

impl Message {
    /// What a reply says of the model and the context.
    pub fn usage(&self) -> Vec<UsageUpdate> {
        let Some(name) = self.model.clone() else {
            return Vec::new();
        };
        let limit = name.starts_with("gemini-").then_some(CONTEXT_TOKENS);
        let tokens = self.tokens.as_ref().and_then(|it| it.input);
        let context = tokens.map(|tokens| UsageUpdate::Context { tokens, limit });
        let model = UsageUpdate::Model { name, effort: None };
        [model].into_iter().chain(context).collect()
    }
}

/// Who a message is from. Those of the CLI itself have a level instead.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    User,
    Gemini,
    Info,
    Warning,
    Error,
    #[serde(untagged)]
    Other(String),
}

/// A summary of some of the model's thinking.
#[derive(Debug, Deserialize)]
pub struct Thought {
    #[serde(default)]
    pub subject: String,
    #[serde(default)]
    pub description: String,
}

/// What a message in the user's name really is.
#[derive(Debug, PartialEq, Eq)]
pub enum UserInput {
    /// Sent by a person. It lacks the files that `@` pulled in.
    Typed(String),
    /// Run with `!`.
    Shell { command: String, output: String },
    /// Stands in for a conversation that was compressed.
    Summary,
}

/// Whether Gemini CLI wrote this text itself, in the user's name.
pub fn is_internal(text: &str) -> bool {
    INTERNAL_PREFIXES.iter().any(|it| text.starts_with(it))
}

impl Message {
    pub fn at(&self) -> Option<Millis> {
        self.timestamp.map(|time| time.0)
    }

    pub fn text(&self) -> String {
        let texts = self.content.as_ref().map(Content::texts);
        texts.unwrap_or_default().join("\n")
    }

    pub fn thoughts(&self) -> &[Thought] {
        self.thoughts.as_deref().unwrap_or_default()
    }

    pub fn calls(&self) -> &[ToolCall] {
        self.tool_calls.as_deref().unwrap_or_default()
    }

    /// `None` for other roles, for tool results and for what Gemini CLI tells the model unasked.
    pub fn user_input(&self) -> Option<UserInput> {
        let sent = self.content.as_ref()?;
        if self.role != Role::User || sent.response().is_some() {
            return None;
        }
        let text = self.display_content.as_ref().unwrap_or(sent).texts();
        let text = text.join("\n");
        let text = match text.split_once("\n--- Content from referenced files") {
            Some((typed, _files)) => typed.trim(),
            None => text.trim(),
        };
        if text.starts_with(SUMMARY_PREFIX) {
            Some(UserInput::Summary)
        } else if let Some(shell) = shell_input(text) {
            Some(shell)
        } else if text.is_empty() || is_internal(text) {
            None
        } else {
            Some(UserInput::Typed(text.to_owned()))
        }
    }

    /// The text of a message that a person sent.
    pub fn typed_text(&self) -> Option<String> {
        match self.user_input()? {
            UserInput::Typed(text) => Some(text),
            UserInput::Shell { .. } | UserInput::Summary => None,
        }
    }

    /// Why one of the user's hooks kept the turn from going on.
    pub fn hook_refusal(&self) -> Option<String> {
        if !matches!(self.role, Role::Info | Role::Warning) {
            return None;
        }
        let text = self.text();
        let reason = text
            .strip_prefix("Agent execution blocked:")
            .or_else(|| text.strip_prefix("Agent execution stopped:"))?;
        Some(reason.trim().to_owned())
    }
}

fn shell_input(text: &str) -> Option<UserInput> {
    let fenced = text.strip_prefix(SHELL_PREFIX)?.strip_prefix("\n```sh\n")?;
    let (command, output) = fenced
        .strip_suffix("\n```")?
        .split_once("\n```\n\nThis produced the following result:\n```\n")?;
    let unescape = |text: &str| text.replace("\\`", "`").replace("\\\\", "\\");
    Some(UserInput::Shell {
        command: unescape(command),
        output: unescape(output),
    })
}
