//! The lines around the chat: the header, the notes above the panel, and the status.

use beckon_web::{
    state::{
        Link, Tone,
        changes::totals_label,
        text::{
            agent_label, excerpt, on_machine, session_status, session_title, subject,
            why_unanswerable,
        },
        usage::{context_percent, model_label},
    },
    ws_types::{ModeKind, Rights, Session, Status},
};
use ratatui::text::{Line, Span};

use super::{
    Theme,
    wrap::{Lines, clip, paragraph, span},
};
use crate::app::{App, queue::state_label};

/// How many waiting messages, and how many of each other kind of note, are shown.
const MAX_MESSAGES: usize = 4;
const MAX_NOTES: usize = 3;

/// The session's title, agent and folder.
pub fn header(app: &App, width: usize, theme: &Theme) -> Line<'static> {
    let mut spans = vec![span(" Beckon ", theme.accent.patch(theme.strong))];
    if let Some(session) = app.session() {
        let place = format!(
            "  {} · {}",
            agent_label(session),
            on_machine(&session.machine, &session.cwd)
        );
        spans.push(span(
            &excerpt(session_title(session), width / 3),
            theme.strong,
        ));
        if session.changes.files > 0 {
            let totals = format!("  {}", totals_label(session.changes));
            spans.push(span(&totals, theme.accent));
        }
        spans.push(span(&place, theme.muted));
    }
    clip(spans, width)
}

/// The bottom line.
pub fn status(app: &App, width: usize, theme: &Theme) -> Line<'static> {
    let mut parts = Vec::new();
    if app.view.link() != Link::Online {
        parts.push(span("Offline, reconnecting", theme.bad));
    }
    if let Some(session) = app.session() {
        parts.extend(session_parts(session, app.may_steer(), theme));
    }
    match app.view.rights() {
        Rights::View => parts.push(span("View only", theme.warning)),
        Rights::Answer => parts.push(span("View and answer only", theme.warning)),
        Rights::Full => {}
    }
    let waiting = match app.overlay {
        Some(_) => "waiting",
        None => "waiting, Ctrl+P shows",
    };
    let counts = [
        (app.answerable().count(), waiting, theme.warning),
        (app.view.pending_answers().count(), "sending", theme.muted),
        (app.attachments.len(), "attached", theme.muted),
    ];
    for (count, words, style) in counts {
        if count > 0 {
            parts.push(span(&format!("{count} {words}"), style));
        }
    }
    let hint = match app.scroll {
        Some(_) => "PgDn for newer",
        None => "/help",
    };
    parts.push(span(hint, theme.muted));
    if let Some(usage) = app.session().map(|it| &it.usage) {
        let context = context_percent(usage).map(|it| format!("{it}% of context"));
        let facts = context.into_iter().chain(model_label(usage));
        parts.extend(facts.map(|fact| span(&fact, theme.muted)));
    }
    let mut spans = Vec::new();
    for part in parts {
        let gap = if spans.is_empty() { " " } else { " · " };
        spans.extend([span(gap, theme.muted), part]);
    }
    clip(spans, width)
}

fn session_parts(session: &Session, may_steer: bool, theme: &Theme) -> Vec<Span<'static>> {
    let find = |id: &Option<String>| {
        let mut modes = session.modes.iter();
        modes.find(|mode| Some(&mode.id) == id.as_ref())
    };
    let mut parts = Vec::new();
    if let Some(mode) = find(&session.mode) {
        let label = format!("{} mode", mode.label);
        parts.push(match mode.kind {
            ModeKind::Normal => span(&label, theme.muted),
            ModeKind::Plan => span(&label, theme.plan),
            _ => span(&label, theme.question),
        });
    }
    if let Some(mode) = find(&session.pending_mode) {
        parts.push(span(&format!("{} is next", mode.label), theme.muted));
    }
    if session.acts_unasked() {
        parts.push(span("Acts unasked", theme.warning));
    }
    if session.holds_network {
        parts.push(span("Holds network", theme.muted));
    }
    parts.push(match session.status {
        Status::Working if may_steer => span("Working, Esc cancels", theme.accent),
        _ => span(session_status(session), theme.muted),
    });
    if session.can_resume() && may_steer {
        parts.push(span("/resume goes on", theme.accent));
    }
    parts
}

/// What holds the session up, answers and messages that the agent has not taken, and notices.
pub fn notes(app: &App, width: usize, theme: &Theme) -> Lines {
    let note = |text: &str, style| paragraph(Span::raw(" "), text, style, width);
    let mut lines = Lines::new();
    if let Some(trouble) = app.session().and_then(|it| it.trouble.as_ref()) {
        lines.extend(note(&trouble.cause, theme.warning));
        lines.extend(note(&trouble.fix, theme.muted));
    }
    if let Some(exit) = app.session().and_then(|it| it.exit.as_ref())
        && !exit.survivors.is_empty()
    {
        let survivors = format!("Still running: {}", exit.survivors.join(", "));
        lines.extend(note(&survivors, theme.warning));
    }
    let open = app.view.open_prompts().iter();
    for prompt in open.filter(|it| !it.takes_answers()).take(MAX_NOTES) {
        let about = subject(&prompt.content);
        lines.push(labelled(why_unanswerable(prompt), &about, width, theme));
        if let Some(why) = &prompt.note {
            lines.extend(note(why, theme.muted));
        }
    }
    lines.extend(messages(app, width, theme));
    let notices = app.view.notices();
    for notice in &notices[notices.len().saturating_sub(MAX_NOTES)..] {
        let style = match notice.tone {
            Tone::Info => theme.accent,
            Tone::Problem => theme.bad,
        };
        lines.extend(note(&notice.text, style));
    }
    lines
}

fn messages(app: &App, width: usize, theme: &Theme) -> Lines {
    let queued = app.session().into_iter().flat_map(|session| &session.queue);
    let queued = queued.map(|message| (state_label(message), &message.text));
    let unsent = app.view.pending_messages().map(|pending| {
        let state = pending.refused.as_deref().unwrap_or("Unsent");
        (state, &pending.message.text)
    });
    let shown = queued.chain(unsent).take(MAX_MESSAGES);
    shown
        .map(|(state, text)| labelled(state, text, width, theme))
        .collect()
}

fn labelled(label: &str, text: &str, width: usize, theme: &Theme) -> Line<'static> {
    let label = span(&format!(" {label}: "), theme.warning);
    clip(vec![label, span(text, theme.muted)], width)
}
