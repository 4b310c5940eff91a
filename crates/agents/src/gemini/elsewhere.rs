//! Whether a conversation is open in a Gemini CLI that Beckon did not start.
//!
//! Gemini CLI takes no lock and keeps no file open, so this goes by the processes in the conversation's folder. One
//! that has moved to the conversation by `/clear` or `/resume` cannot be told.

use std::{ffi::OsString, path::Path};

use beckon_web::ws_types::Millis;
use sysinfo::Process;

use super::{
    args::{self, Args},
    store::{self, ChatSummary},
};
use crate::support::process_table;
use crate::{Env, SESSION_VARIABLE, support::files};

/// Gemini CLI begins its first chat within this long of starting.
const START_UP: Millis = 30_000;

pub fn is_live(env: &Env, conversation_id: &str) -> bool {
    let Some((project, chat)) = store::find(env, conversation_id) else {
        return false;
    };
    let system = process_table::read();
    let written_at = files::modified(&chat.file);
    system
        .processes()
        .values()
        .filter(|process| process.cwd() == Some(&project.cwd) && !is_beckons(process))
        .filter_map(|process| Some((gemini_args(process.cmd())?, process.start_time() * 1000)))
        .any(|(args, started_at)| has_open(&args, started_at, &chat, written_at))
}

fn is_beckons(process: &Process) -> bool {
    let prefix = format!("{SESSION_VARIABLE}=");
    let is_mark = |variable: &OsString| variable.to_string_lossy().starts_with(&prefix);
    process.environ().iter().any(is_mark)
}

/// The arguments after the program, if that is Gemini CLI. It is run by Node, perhaps with flags of Node's.
fn gemini_args(command: &[OsString]) -> Option<Args> {
    let stem = |word: &str| files::stem(Path::new(word));
    let words: Vec<_> = command.iter().map(|it| it.to_string_lossy()).collect();
    let is_node = |word: &str| stem(word) == "node" || word.starts_with('-');
    let mut rest = words.iter().skip_while(|word| is_node(word));
    if stem(rest.next()?) != "gemini" {
        return None;
    }
    let args: Vec<_> = rest.map(|word| word.to_string()).collect();
    Some(Args::parse(&args))
}

/// Whether a process with these arguments resumed the chat, or began it.
pub fn has_open(args: &Args, started_at: Millis, chat: &ChatSummary, written_at: Millis) -> bool {
    match args.value(args::RESUME).or(args.value(&["--session-id"])) {
        // `latest` or a number. Resuming writes to the file.
        Some(wanted) if wanted.len() < 8 => written_at >= started_at,
        Some(id) => id == chat.id,
        None => (started_at..started_at + START_UP).contains(&chat.started_at),
    }
}
