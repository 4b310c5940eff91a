//! Tells what a person typed from what Claude Code writes into the conversation in tags of its own.

use std::sync::LazyLock;

use beckon_web::ws_types::{ItemBody, NoticeKind, ToolCall, ToolState};
use regex_lite::Regex;

use super::record::{Body, Record};
use crate::{Entry, support::notice};

/// How the mark of a stopped turn starts.
pub const INTERRUPTED: &str = "[Request interrupted";

const OWN_MESSAGES: [&str; 5] = [
    "<local-command",
    "<command-",
    "<task-notification",
    "<bash-",
    INTERRUPTED,
];

/// Blocks that an editor or Claude Code adds to a person's message.
const ADDED_CONTEXT: [&str; 2] = ["<ide_", "<system-reminder>"];

/// Output of more than this is folded like a tool's.
const MAX_NOTICE_BYTES: usize = 300;

static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b\[[0-9;:?]*[ -/]*[@-~]|\x1b\][^\x07\x1b]*(\x07|\x1b\\)")
        .expect("the pattern is valid")
});

/// The text of a message that a person sent, as they typed it.
pub fn typed_text(record: &Record) -> Option<String> {
    let Body::User(user) = &record.body else {
        return None;
    };
    let by_person = !user.is_meta
        && !user.is_compact_summary
        && user.origin.as_ref().is_none_or(|it| it.kind == "human")
        && user.results().next().is_none();
    let mut texts = user.message.content.texts();
    if !record.blocks().is_empty() {
        texts.retain(|text| !is_added_context(text));
    }
    let text = texts.join("\n");
    (by_person && !is_own_message(&text)).then(|| text.trim().to_owned())
}

/// Whether Claude Code wrote this, in the user's place.
pub fn is_own_message(text: &str) -> bool {
    OWN_MESSAGES.iter().any(|start| text.starts_with(start))
}

fn is_added_context(text: &str) -> bool {
    let text = text.trim();
    ADDED_CONTEXT.iter().any(|start| text.starts_with(start)) && text.ends_with('>')
}

/// The row for one of Claude Code's own messages: a command, its output, or the end of a background task.
pub fn own_row(id: &str, text: &str) -> Option<Entry> {
    if text.starts_with(INTERRUPTED) {
        return Some(notice(id, NoticeKind::Interrupted, ""));
    }
    if text.starts_with("<task-notification") {
        let summary = tagged(text, "summary").unwrap_or("A background task has ended");
        return Some(notice(id, NoticeKind::Info, unescaped(summary)));
    }
    if text.starts_with("<command-") {
        let name = tagged(text, "command-name").filter(|name| *name != "/clear")?;
        let arguments = tagged(text, "command-args").unwrap_or_default();
        let command = format!("{name} {arguments}");
        return Some(notice(id, NoticeKind::Info, command.trim()));
    }
    if text.starts_with("<bash-input") {
        let command = tagged(text, "bash-input")?;
        return Some(notice(id, NoticeKind::Info, format!("! {command}")));
    }
    if text.starts_with("<bash-") {
        let streams = ["bash-stdout", "bash-stderr"].map(|tag| tagged(text, tag));
        let printed: Vec<_> = streams.into_iter().flatten().collect();
        return output_row(id, &unescaped(&printed.join("\n")));
    }
    match tagged(text, "local-command-stderr") {
        Some(error) if !error.is_empty() => Some(notice(id, NoticeKind::Error, plain(error))),
        _ => output_row(id, tagged(text, "local-command-stdout")?),
    }
}

/// What a command printed, if anything.
fn output_row(id: &str, printed: &str) -> Option<Entry> {
    let output = plain(printed);
    let first_line = output.lines().next()?;
    if first_line == output && output.len() <= MAX_NOTICE_BYTES {
        return Some(notice(id, NoticeKind::Info, output));
    }
    Some(folded_output(id, first_line, &output))
}

/// Output of several lines, under a summary.
pub fn folded_output(id: &str, summary: &str, output: &str) -> Entry {
    let call = ToolCall {
        name: "Output".into(),
        summary: summary.into(),
        state: ToolState::Done,
        output: output.into(),
        ..ToolCall::default()
    };
    Entry::new(id, ItemBody::Tool(call))
}

/// The text with no colours.
pub fn plain(text: &str) -> String {
    ESCAPES.replace_all(text, "").trim().to_owned()
}

fn unescaped(text: &str) -> String {
    text.replace("&lt;", "<")
        .replace("&gt;", ">")
        .replace("&amp;", "&")
}

fn tagged<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, rest) = text.split_once(&format!("<{tag}>"))?;
    let (inside, _) = rest.split_once(&format!("</{tag}>"))?;
    Some(inside.trim())
}
