//! Words that every client shows the same way.

pub use super::hidden::{is_disruptive, is_hidden, reveal, spell, spell_out};
use super::{
    disclosure::{disclose, is_named_by_call},
    held::HeldRequests,
};
use crate::ws_types::{
    Action, InteractivePrompt, Millis, NoticeKind, PromptContent, PromptType, Session, Status,
};

/// Which characters are spelt out in a prompt's own words. What could be run hides none. Questions and plans are
/// prose, whose emoji and scripts need joiners and selectors.
pub fn hidden_in(prompt: &PromptContent) -> fn(char) -> bool {
    match prompt.prompt_type {
        PromptType::Question | PromptType::Plan | PromptType::LoopDetected => is_disruptive,
        PromptType::Permission | PromptType::Screen | PromptType::Unknown => is_hidden,
    }
}

/// The first line, cut to `limit` characters. An ellipsis marks anything left out.
pub fn excerpt(text: &str, limit: usize) -> String {
    let text = text.trim();
    let kept: String = text
        .chars()
        .take_while(|&c| c != '\n')
        .take(limit)
        .collect();
    if kept.len() < text.len() {
        kept + "…"
    } else {
        kept
    }
}

/// The command line that a prompt shows. Alone, it is not all that must be seen.
pub fn command(prompt: &PromptContent) -> Option<&str> {
    disclose(prompt, "").command
}

/// A prompt's description, unless it only repeats what its folder, its diff or its requests show.
pub fn description(prompt: &PromptContent) -> Option<&str> {
    let text = prompt.description.as_str();
    let in_folder = prompt
        .folder
        .as_ref()
        .is_some_and(|folder| folder.requested == text);
    let heads_diff = prompt
        .diff
        .as_ref()
        .and_then(|diff| diff.lines().nth(1))
        .is_some_and(|line| line.ends_with(text));
    let is_held = HeldRequests::of(prompt).is_some();
    (!text.is_empty() && !in_folder && !heads_diff && !is_held).then_some(text)
}

/// A path as it is written from inside a folder, if it is below it.
pub fn relative<'a>(path: &'a str, folder: &str) -> &'a str {
    path.strip_prefix(folder)
        .and_then(|rest| rest.strip_prefix('/'))
        .filter(|_| !folder.is_empty())
        .unwrap_or(path)
}

/// One short line that tells a prompt from its neighbours. It is no ground for Allow.
pub fn subject(prompt: &PromptContent) -> String {
    let folder = match &prompt.action {
        Some(Action::Shell { cwd: Some(cwd), .. }) => cwd,
        _ => "",
    };
    subject_in(prompt, folder, 80)
}

/// The same in `limit` characters, naming a command's folder unless it is `folder`.
pub fn subject_in(prompt: &PromptContent, folder: &str, limit: usize) -> String {
    let summary = disclose(prompt, folder).summary();
    let held = HeldRequests::of(prompt).map(|held| held.summary());
    let choices = [
        held.as_ref(),
        is_named_by_call(prompt).then_some(&summary),
        prompt.folder.as_ref().map(|folder| &folder.requested),
        prompt.questions.first().map(|question| &question.title),
        Some(&prompt.description),
        Some(&summary),
    ];
    let chosen = choices.into_iter().flatten().find(|text| !text.is_empty());
    let line = excerpt(chosen.unwrap_or(&prompt.title), limit);
    spell_out(&line, hidden_in(prompt))
}

/// A number of bytes for people: `12 kB`, `5.1 MB`.
pub fn size(bytes: usize) -> String {
    match bytes.div_ceil(1000) {
        kilobytes @ ..1000 => format!("{kilobytes} kB"),
        kilobytes => format!("{}.{} MB", kilobytes / 1000, kilobytes % 1000 / 100),
    }
}

/// The last part of a path.
pub fn folder_name(path: &str) -> &str {
    path.rsplit('/')
        .find(|part| !part.is_empty())
        .unwrap_or(path)
}

pub fn agent_label(session: &Session) -> &str {
    if session.agent_label.is_empty() {
        &session.agent
    } else {
        &session.agent_label
    }
}

/// A session's title, or its agent's name until it has one.
pub fn session_title(session: &Session) -> &str {
    if session.title.is_empty() {
        agent_label(session)
    } else {
        &session.title
    }
}

/// Where a session works: its folder's name, and its branch or worktree.
pub fn workplace(session: &Session) -> String {
    let folder = folder_name(&session.cwd);
    let place = match (&session.branch, session.in_worktree) {
        (Some(branch), true) => format!("worktree {folder} · {branch}"),
        (Some(branch), false) => format!("{folder} · {branch}"),
        (None, _) => folder.to_owned(),
    };
    match session.machine.as_str() {
        "" => place,
        machine => format!("{place} · {machine}"),
    }
}

/// A folder or a title with its machine before it, unless that is this server's.
pub fn on_machine(machine: &str, text: &str) -> String {
    match machine {
        "" => text.into(),
        _ => format!("{machine}: {text}"),
    }
}

/// Why a prompt takes no answer, in a few words.
pub fn why_unanswerable(prompt: &InteractivePrompt) -> &'static str {
    match prompt.out_of_reach {
        true => "Out of reach",
        false => "Sent, not confirmed",
    }
}

/// What tells a session from all others: its title, its agent and where it works.
pub fn asker(session: &Session) -> String {
    let about = format!("{} · {}", agent_label(session), workplace(session));
    match session.title.as_str() {
        "" => about,
        title => format!("{title} · {about}"),
    }
}

pub fn status_label(status: Status) -> &'static str {
    match status {
        Status::Starting => "Starting",
        Status::Working => "Working",
        Status::Waiting => "Waiting",
        Status::Idle => "Idle",
        Status::Ended => "Ended",
        Status::Unknown => "Running",
    }
}

/// A session's status in a word, which tells an interrupted one from one that was ended.
pub fn session_status(session: &Session) -> &'static str {
    if session.away_since.is_some() {
        "Away"
    } else if session.interrupted {
        "Interrupted"
    } else {
        status_label(session.status)
    }
}

pub fn prompt_label(kind: PromptType) -> &'static str {
    match kind {
        PromptType::Permission => "Permission",
        PromptType::Question => "Question",
        PromptType::Plan => "Plan",
        PromptType::LoopDetected => "Loop detected",
        PromptType::Screen => "Terminal",
        PromptType::Unknown => "Request",
    }
}

/// A notice's own words, or those that its kind stands for.
pub fn notice_text(kind: NoticeKind, text: &str) -> &str {
    match kind {
        _ if !text.is_empty() => text,
        NoticeKind::Error => "Something went wrong",
        NoticeKind::Interrupted => "Interrupted",
        NoticeKind::Cleared => "A new conversation begins here",
        NoticeKind::Compacted => "The conversation above was summarised",
        NoticeKind::Rewound => "Went back to this point",
        NoticeKind::NoReply => "The turn ended with no reply",
        NoticeKind::Info => "Something happened that cannot be shown here",
    }
}

/// The time left as `1:59`, rounded up, or `None` once the deadline has passed.
pub fn countdown(deadline: Millis, now: Millis) -> Option<String> {
    let seconds = deadline.saturating_sub(now).div_ceil(1000);
    (seconds > 0).then(|| format!("{}:{:02}", seconds / 60, seconds % 60))
}

/// How long ago, in the largest whole unit: `just now`, `5m ago`, `3h ago`, `2d ago`.
pub fn ago(then: Millis, now: Millis) -> String {
    let (count, unit) = match now.saturating_sub(then) / 60_000 {
        0 => return "just now".into(),
        minutes @ 1..60 => (minutes, 'm'),
        minutes @ 60..1440 => (minutes / 60, 'h'),
        minutes => (minutes / 1440, 'd'),
    };
    format!("{count}{unit} ago")
}

/// A session as a sentence names it: Codex “fix the tests”.
pub fn agent_and_title(session: &Session) -> String {
    match session.title.as_str() {
        "" => agent_label(session).to_owned(),
        title => format!("{} “{}”", agent_label(session), excerpt(title, 60)),
    }
}
