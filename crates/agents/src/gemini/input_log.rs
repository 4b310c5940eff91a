//! Gemini CLI's log of what was entered, `logs.json`.
//!
//! It has each input before anything acts on it, so it also has those that never reach the chat file: slash commands,
//! and messages that a hook blocks. All sessions of a project share it. Each process writes under the id of its first
//! conversation, which is learnt from an entry that this session's terminal was given.

use std::{fs, path::PathBuf, time::Duration};

use beckon_web::ws_types::Millis;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;

use super::{record::Time, screen::plain, store::Project};
use crate::support::{files, may_be_command};

/// How long the pane is searched for the echo of an entry by an unknown writer.
const ECHO_TIMEOUT: Duration = Duration::from_secs(10);

/// One entry.
#[derive(Clone, Debug, Deserialize)]
pub struct LoggedInput {
    #[serde(rename = "sessionId")]
    pub writer: String,
    #[serde(rename = "message")]
    pub text: String,
    #[serde(rename = "timestamp")]
    pub at: Time,
}

impl LoggedInput {
    /// Whether this is how the pane would echo it. The echo is only its first line.
    pub fn has_echo(&self, echo: &str) -> bool {
        let echo = plain(echo);
        !echo.is_empty() && plain(&self.text).starts_with(&echo)
    }

    /// Whether it is the command that begins a new chat.
    pub fn clears(&self) -> bool {
        matches!(self.text.as_str(), "/clear" | "/new")
    }

    /// Enter completes a command, so `/stats` is logged as `/stats session`.
    fn is(&self, typed: &str) -> bool {
        if may_be_command(typed) {
            self.has_echo(typed)
        } else {
            plain(&self.text) == plain(typed)
        }
    }
}

/// What is kept across a restart.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct LogPlace {
    writer: Option<String>,
    /// Entries up to this time have been dealt with.
    pub read_until: Millis,
}

/// The log, read up to a place that survives a restart.
#[derive(Default)]
pub struct InputLog {
    place: LogPlace,
    /// The size of the files when they were last read.
    size: u64,
    /// This session's last input. Its echo stays on screen, and so says nothing of a newer entry.
    last_text: String,
    /// This session's newest entry, until the chat file has it.
    unrecorded: Option<LoggedInput>,
    /// The newest entry by an unknown writer, and when it was read.
    candidate: Option<(LoggedInput, Instant)>,
}

impl InputLog {
    pub fn new(place: LogPlace) -> Self {
        Self {
            place,
            ..Self::default()
        }
    }

    pub fn place(&self) -> LogPlace {
        self.place.clone()
    }

    pub fn unrecorded(&self) -> Option<&LoggedInput> {
        self.unrecorded.as_ref()
    }

    pub fn take_unrecorded(&mut self) -> Option<LoggedInput> {
        self.unrecorded.take()
    }

    /// Takes in new entries. `typed` is what Beckon is typing, if anything.
    pub fn read(&mut self, project: &Project, typed: Option<&str>) {
        for input in self.new_entries(project) {
            self.place.read_until = input.at.0;
            let is_ours = self.place.writer.as_ref() == Some(&input.writer)
                || typed.is_some_and(|typed| input.is(typed));
            if is_ours {
                self.adopt(input);
            } else if plain(&input.text) != self.last_text {
                self.candidate = Some((input, Instant::now()));
            }
        }
    }

    /// Whether an entry may yet turn out to be this session's.
    pub fn awaits_echo(&self) -> bool {
        let candidate = self.candidate.as_ref();
        candidate.is_some_and(|(_, read_at)| read_at.elapsed() < ECHO_TIMEOUT)
    }

    /// Says which input the pane echoes last.
    pub fn see_echo(&mut self, echo: &str) {
        if self.awaits_echo()
            && let Some((input, _)) = self.candidate.take_if(|(input, _)| input.has_echo(echo))
        {
            self.adopt(input);
        }
    }

    /// Says that the chat file has recorded an input, which makes its entry of no further use.
    pub fn see_record(&mut self, text: &str, at: Option<Millis>) {
        let is_covered = |input: &LoggedInput| at.is_none_or(|at| input.at.0 <= at);
        self.unrecorded.take_if(|input| is_covered(input));
        self.candidate.take_if(|(input, _)| is_covered(input));
        self.place.read_until = self.place.read_until.max(at.unwrap_or_default());
        self.last_text = plain(text);
    }

    fn adopt(&mut self, input: LoggedInput) {
        self.place.writer = Some(input.writer.clone());
        self.last_text = plain(&input.text);
        self.candidate = None;
        self.unrecorded = Some(input);
    }

    fn new_entries(&mut self, project: &Project) -> Vec<LoggedInput> {
        let logs = project.folders.iter().map(|it| it.join("logs.json"));
        let logs: Vec<PathBuf> = logs.collect();
        let size = logs.iter().map(|log| files::size(log)).sum();
        if std::mem::replace(&mut self.size, size) == size {
            return Vec::new();
        }
        // The file is rewritten in place. One that is half written changes size again.
        let read = |log| serde_json::from_slice::<Vec<LoggedInput>>(&fs::read(log).ok()?).ok();
        let mut entries: Vec<_> = logs.iter().filter_map(read).flatten().collect();
        entries.retain(|input| input.at.0 > self.place.read_until);
        entries.sort_by_key(|input| input.at.0);
        entries
    }
}
