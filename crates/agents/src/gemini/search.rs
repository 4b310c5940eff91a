//! Finding which chat file is a session's.
//!
//! Nothing names it: Gemini CLI picks an id at random, and another after `/clear`. So a file is known by a message
//! that this session's terminal was just given.

use std::path::Path;

use beckon_web::ws_types::Millis;

use super::{
    claim::Claim,
    record::{Message, Record},
    screen::plain,
    store::{ChatSummary, Project},
};
use crate::support::{LinesBack, files};

/// How far from the end of a file its newest message is looked for.
const TAIL_RECORDS: usize = 200;

/// Some file systems keep times no finer than this.
const FILE_TIME_STEP: Millis = 2000;

/// What is known of the newest message.
pub enum Clue<'a> {
    /// Beckon typed this.
    Whole(&'a str),
    /// The pane shows this as its first line.
    Start(&'a str),
    /// A tall dialog has pushed it off the screen, so only its time is known.
    Hidden,
}

impl Clue<'_> {
    fn fits(&self, text: &str) -> bool {
        match self {
            Self::Whole(typed) => plain(text) == plain(typed),
            Self::Start(shown) => {
                shown.starts_with("[Pasted Text") || plain(text).starts_with(&plain(shown))
            }
            Self::Hidden => true,
        }
    }
}

/// A chat that no session follows, whose newest message came after `since` and fits, with that message's offset.
pub fn by_message(project: &Project, since: Millis, clue: &Clue) -> Option<(ChatSummary, u64)> {
    project
        .chat_files()
        .into_iter()
        .filter(|file| !Claim::is_taken(file) && files::modified(file) + FILE_TIME_STEP >= since)
        .find_map(|file| {
            let (message, text, offset) = messages_back(&file).find_map(|(message, offset)| {
                let text = message.typed_text()?;
                Some((message, text, offset))
            })?;
            if message.at()? < since || !clue.fits(&text) {
                return None;
            }
            Some((ChatSummary::read(&file)?, offset))
        })
}

/// The chat that `/clear` began at this time, if it can only be one.
pub fn begun_at(project: &Project, time: Millis) -> Option<ChatSummary> {
    const CLEARING_TAKES: Millis = 3000;
    let files = project.chat_files();
    let mut begun = files
        .iter()
        .filter(|file| files::modified(file) + FILE_TIME_STEP >= time)
        .filter_map(|file| ChatSummary::read(file))
        .filter(|chat| (time..time + CLEARING_TAKES).contains(&chat.started_at));
    let chat = begun.next()?;
    (begun.next().is_none() && !Claim::is_taken(&chat.file)).then_some(chat)
}

/// Where a file's messages from this time on begin, or will.
pub fn offset_at(file: &Path, time: Millis) -> u64 {
    let end = LinesBack::open(file, None).map_or(0, |lines| lines.end());
    let later = messages_back(file).take_while(|(message, _)| message.at() >= Some(time));
    later.last().map_or(end, |(_, offset)| offset).min(end)
}

/// Whether a process has loaded the file since this time, and has done little else.
pub fn was_resumed_since(file: &Path, time: Millis) -> bool {
    const RECORDS_OF_RESUMING: usize = 8;
    let lines = LinesBack::open(file, None).into_iter().flatten();
    let mut last_records = lines.take(RECORDS_OF_RESUMING).map(|it| Record::read(&it));
    files::modified(file) >= time && last_records.any(|it| matches!(it, Ok(Record::Resumed)))
}

fn messages_back(file: &Path) -> impl Iterator<Item = (Message, u64)> + use<> {
    let lines = LinesBack::open(file, None).into_iter().flatten();
    lines
        .take(TAIL_RECORDS)
        .filter_map(|line| match Record::read(&line) {
            Ok(Record::Message(message)) => Some((message, line.offset)),
            _ => None,
        })
}
