//! A rule as it was typed, made ready to be saved, and what to say about it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use beckon_web::ws_types::{
    Session, SessionId,
    rules::{RuleEffect, Scope, Terms},
};

use super::{decide::ParsedRule, pattern::Pattern};
use crate::{
    actions::{Script, Surroundings, follow_links},
    system::resolve_folder,
};

const MAX_REASON_CHARS: usize = 500;

/// Checks a rule, and gives it with its project found and its pattern in its one spelling.
pub fn complete(
    mut terms: Terms,
    session: impl FnOnce(&SessionId) -> Result<Session>,
) -> Result<Terms> {
    terms.reason = terms.reason.trim().to_owned();
    ensure!(
        terms.reason.chars().count() <= MAX_REASON_CHARS
            && !terms.reason.contains(char::is_control),
        "a reason is one line of at most {MAX_REASON_CHARS} characters"
    );
    let mut pattern = Pattern::parse(terms.kind, &terms.pattern)?;
    let place = match &mut terms.scope {
        Scope::Session { session_id } => Some(Surroundings::of(session(session_id)?.cwd.as_ref())),
        Scope::Project { folder } => {
            let place = Surroundings::of(&resolve_folder(folder)?);
            *folder = place.project.display().to_string();
            Some(place)
        }
        Scope::Everywhere | Scope::AllMachines => None,
    };
    if let Pattern::Edit(path) | Pattern::Read(path) = &mut pattern {
        ensure!(
            terms.scope != Scope::AllMachines || !(path.is_absolute() || path.starts_with("~")),
            "on all machines, a path starts at the top of each project: for any other, add a rule on each machine"
        );
        *path = resolve(path.clone(), place.as_ref());
    }
    terms.pattern = pattern.text();
    // A link, or dropping a last slash, may have led to a name that no pattern can have.
    let read_back = Pattern::parse(terms.kind, &terms.pattern)?;
    ensure!(
        read_back.text() == terms.pattern,
        "a rule cannot name {:?}, which would be read back as {:?}",
        terms.pattern,
        read_back.text()
    );
    Ok(terms)
}

/// Follows a path's links. One inside the project is kept relative, so that it holds in each worktree.
fn resolve(mut path: PathBuf, place: Option<&Surroundings>) -> PathBuf {
    if let (Ok(rest), Some(home)) = (path.strip_prefix("~"), std::env::home_dir()) {
        path = home.join(rest);
    }
    match place {
        Some(place) => {
            let real = follow_links(&place.top.join(path));
            real.strip_prefix(&place.top).unwrap_or(&real).to_owned()
        }
        None if path.is_absolute() => follow_links(&path),
        None => path,
    }
}

/// What someone should know before they save a rule.
pub fn notes(entry: &ParsedRule) -> Vec<String> {
    if entry.rule.terms.effect == RuleEffect::Deny {
        let note = "A rule acts only on requests that reach Beckon. An agent does not ask about what \
                    its mode, its sandbox or its own settings allow.";
        return vec![note.into()];
    }
    let Pattern::Command { words, takes_more } = &entry.pattern else {
        return Vec::new();
    };
    let command = Pattern::Command {
        words: words.clone(),
        takes_more: false,
    };
    let command = command.text();
    if words.is_empty() {
        return vec!["This allows every program, and whatever each comes to do.".into()];
    }
    if Script::read(&command).is_none_or(|script| !script.is_plain) {
        return vec![format!(
            "`{command}` runs other commands or changes the shell, so Beckon will go on asking about it."
        )];
    }
    let arguments = if *takes_more {
        ", with any arguments"
    } else {
        ""
    };
    vec![format!(
        "Allowing `{command}` allows whatever it comes to run{arguments}: an agent that can edit the \
         project can change its scripts and tests."
    )]
}
