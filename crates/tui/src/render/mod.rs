//! Lays out the screen. The modules below are pure functions from content and a width to lines.

mod activity;
mod code;
mod markdown;
mod overlay;
mod panel;
#[cfg(test)]
mod tests;
mod theme;
mod wrap;

use beckon_web::{
    state::{
        Link, Tone,
        text::{agent_label, session_title, status_label},
    },
    ws_types::{ModeKind, QueueState, Status},
};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
    widgets::{Block, Padding, Paragraph},
};
pub use theme::Theme;
use wrap::{Lines, clip, paragraph, span};

use crate::app::{App, Scroll};

pub fn draw(frame: &mut Frame, app: &mut App, theme: &Theme) {
    let area = frame.area();
    let (width, inner) = (usize::from(area.width), area.width.saturating_sub(4));
    let panel = panel::panel(
        app,
        inner.into(),
        usize::from(area.height).saturating_sub(6),
        theme,
    );
    let (notes, field_height) = (
        notes(app, width, theme),
        panel.field.map_or(0, |field| field.height(inner)),
    );
    let [one, notes_height, panel_height] = [
        1,
        notes.len() as u16,
        panel.lines.len() as u16 + field_height + 2,
    ]
    .map(Constraint::Length);
    let [top, chat, above, boxed, bottom] =
        Layout::vertical([one, Constraint::Fill(1), notes_height, panel_height, one]).areas(area);
    let [text, field] = Layout::vertical([Constraint::Fill(1), Constraint::Length(field_height)])
        .areas(panel.frame.inner(boxed));
    frame.render_widget(header(app, width, theme), top);
    frame.render_widget(Paragraph::new(notes), above);
    frame.render_widget(panel.frame, boxed);
    frame.render_widget(Paragraph::new(panel.lines), text);
    panel
        .field
        .inspect(|editor| frame.render_widget(&editor.0, field));
    frame.render_widget(status(app, width, theme), bottom);
    transcript(frame, chat, app, theme);
}

fn header(app: &App, width: usize, theme: &Theme) -> Line<'static> {
    let mut spans = vec![span(" Beckon ", theme.accent.patch(theme.strong))];
    if let Some(session) = app.session() {
        spans.extend([
            span(session_title(session), theme.strong),
            span(
                &format!("  {} · {}", agent_label(session), session.cwd),
                theme.muted,
            ),
        ]);
    }
    clip(spans, width)
}

fn status(app: &App, width: usize, theme: &Theme) -> Line<'static> {
    let mut parts = Vec::from_iter(
        (app.view.link() != Link::Online).then(|| span("Offline, reconnecting", theme.bad)),
    );
    if let Some(session) = app.session() {
        let mode = |id: &Option<String>| {
            session
                .modes
                .iter()
                .find(|mode| Some(&mode.id) == id.as_ref())
        };
        parts.extend(mode(&session.mode).map(|mode| match mode.kind {
            ModeKind::Normal => span("Normal mode", theme.muted),
            kind => span(
                &format!("{} mode", mode.label),
                if kind == ModeKind::Plan {
                    theme.plan
                } else {
                    theme.question
                },
            ),
        }));
        parts.extend(
            mode(&session.pending_mode)
                .map(|mode| span(&format!("{} is next", mode.label), theme.muted)),
        );
        let working = session.status == Status::Working;
        parts.push(if working {
            span("Working, Esc cancels", theme.accent)
        } else {
            span(status_label(session.status), theme.muted)
        });
    }
    let count = |count: usize, words: &str, style| {
        (count > 0).then(|| span(&format!("{count} {words}"), style))
    };
    parts.extend(count(
        app.view.inbox().count(),
        if app.overlay.is_some() {
            "waiting"
        } else {
            "waiting, Ctrl+P shows"
        },
        theme.warning,
    ));
    parts.extend(count(
        app.view.pending_answers().count(),
        "sending",
        theme.muted,
    ));
    parts.extend(count(app.attachments.len(), "attached", theme.muted));
    parts.push(span(
        if app.scroll.is_some() {
            "PgDn for newer"
        } else {
            "/help"
        },
        theme.muted,
    ));
    let spaced = parts.into_iter().enumerate().flat_map(|(index, part)| {
        [
            span(if index == 0 { " " } else { " · " }, theme.muted),
            part,
        ]
    });
    clip(spaced.collect(), width)
}

/// Notices, and messages that the agent has not taken.
fn notes(app: &App, width: usize, theme: &Theme) -> Lines {
    let waiting = |state: &str, text: &str| {
        clip(
            vec![
                span(&format!(" {state}: "), theme.warning),
                span(text, theme.muted),
            ],
            width,
        )
    };
    let queued = app
        .session()
        .into_iter()
        .flat_map(|session| &session.queue)
        .map(|message| match message.state {
            QueueState::Queued | QueueState::Sending => waiting("Queued", &message.text),
            _ => waiting(message.note.as_deref().unwrap_or("Not sent"), &message.text),
        });
    let unsent = app
        .view
        .pending_messages()
        .map(|it| waiting(it.refused.as_deref().unwrap_or("Unsent"), &it.message.text));
    let notices = app.view.notices().iter().rev().take(3).rev();
    let notices = notices.flat_map(|it| {
        paragraph(
            Span::raw(" "),
            &it.text,
            if it.tone == Tone::Info {
                theme.accent
            } else {
                theme.bad
            },
            width,
        )
    });
    queued.chain(unsent).take(4).chain(notices).collect()
}

/// Renders from the bottom up, and no more rows than the scroll position needs.
fn transcript(frame: &mut Frame, area: Rect, app: &mut App, theme: &Theme) {
    let Some(id) = app.current.clone() else {
        return;
    };
    let (width, height) = (
        usize::from(area.width).saturating_sub(2),
        usize::from(area.height),
    );
    let Scroll { last_row, lines_up } = app.scroll.unwrap_or(Scroll {
        last_row: i64::MAX,
        lines_up: 0,
    });
    let exit = app
        .session()
        .and_then(|session| session.exit.as_ref())
        .filter(|exit| !exit.output.is_empty());
    let mut upward: Lines = exit
        .iter()
        .flat_map(|exit| paragraph(Span::raw(""), &exit.output, theme.bad, width))
        .rev()
        .collect();
    for row in app
        .view
        .transcript(&id)
        .iter()
        .flat_map(|it| it.rows())
        .rev()
        .skip_while(|row| row.seq > last_row)
    {
        if upward.len() >= height + lines_up {
            break;
        }
        upward.extend(
            activity::row(row, app.verbose, width, theme)
                .into_iter()
                .rev(),
        );
    }
    if upward.len() < height + lines_up {
        app.change(|view| view.load_older(&id));
    }
    let lines_up = lines_up.min(upward.len().saturating_sub(height));
    (app.page, app.scroll) = (
        height,
        app.scroll.map(|scroll| Scroll { lines_up, ..scroll }),
    );
    let shown: Lines = upward
        .into_iter()
        .skip(lines_up)
        .take(height)
        .rev()
        .collect();
    frame.render_widget(
        Paragraph::new(shown).block(Block::new().padding(Padding::horizontal(1))),
        area,
    );
}
