//! Slim frames: what a client that opts in gets in place of large ones.
//!
//! A prompt, a row or a queued message over its limit is cut and marked `omitted`, and the client
//! fetches it with a call if it shows it. Calls have connections of their own, so a large body never
//! stands in front of a prompt on the socket. Everything here is pure.

pub mod growth;
mod rows;
#[cfg(test)]
mod tests;

use std::io;

use beckon_web::{
    state::text::{excerpt, subject},
    ws_types::{Effect, InteractivePrompt, PromptContent, PromptType, ServerMessage, Session},
};
use serde::Serialize;

pub use self::rows::{MAX_FOLDED_BYTES, cut_decision, row};

/// A larger prompt is left out.
const MAX_PROMPT_BYTES: usize = 16 << 10;
/// What is kept of a title, a note or a queued message.
const LINE_BYTES: usize = 300;
/// What is kept of an agent's last output.
const EXIT_BYTES: usize = 8 << 10;

/// Which frames a client gets.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Frames {
    /// As they were first released, with nothing left out.
    #[default]
    Whole,
    Slim,
}

/// The slim form of a frame. Rows are made slim as they are rendered, by [`row`].
pub fn frame(mut message: ServerMessage) -> ServerMessage {
    match &mut message {
        ServerMessage::InteractivePrompt(prompt) => cut_prompt(prompt, MAX_PROMPT_BYTES),
        ServerMessage::Session(session) => cut_session(session),
        ServerMessage::Sessions { sessions } => sessions.iter_mut().for_each(cut_session),
        _ => {}
    }
    message
}

/// Leaves of a large prompt only its name and the ways to deny it.
fn cut_prompt(prompt: &mut InteractivePrompt, limit: usize) {
    let bytes = json_size(prompt);
    // A screen changes under its id, so it could not be fetched. Its terminal bounds it.
    if bytes <= limit || prompt.content.screen.is_some() {
        return;
    }
    let whole = std::mem::take(&mut prompt.content);
    let text_denies = matches!(whole.prompt_type, PromptType::Permission | PromptType::Plan);
    prompt.content = PromptContent {
        prompt_type: whole.prompt_type,
        title: excerpt(&whole.title, LINE_BYTES),
        description: subject(&whole),
        options: Vec::from_iter(whole.option_with(Effect::Deny).cloned()),
        text_input: whole.text_input.filter(|_| text_denies),
        ..PromptContent::default()
    };
    prompt.blocks.clear();
    prompt.omitted = Some(bytes);
}

/// Cuts a session's long texts.
pub fn cut_session(session: &mut Session) {
    truncate(&mut session.title, LINE_BYTES);
    if let Some(exit) = &mut session.exit {
        let start = exit.output.len().saturating_sub(EXIT_BYTES);
        exit.output.drain(..exit.output.ceil_char_boundary(start));
    }
    for message in &mut session.queue {
        if message.text.len() > LINE_BYTES {
            message.omitted = Some(message.text.len());
            truncate(&mut message.text, LINE_BYTES);
        }
    }
}

fn truncate(text: &mut String, bytes: usize) {
    text.truncate(text.floor_char_boundary(bytes));
}

/// How many bytes a value takes in a frame.
pub fn json_size(value: &impl Serialize) -> usize {
    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).expect("wire types serialise");
    counter.0
}

struct Counter(usize);

impl io::Write for Counter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0 += bytes.len();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
