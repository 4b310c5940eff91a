//! Lays out the screen. The modules below are pure functions from content and a width to lines.

mod activity;
mod code;
mod markdown;
mod overlay;
#[cfg(test)]
mod tests;
mod theme;
mod wrap;

use beckon_web::{
    state::{
        Link, Tone,
        text::{agent_label, countdown, folder_name, prompt_label, session_title, status_label},
    },
    ws_types::{ModeKind, PromptType, QueueState, Status},
};
use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    style::Style,
    text::{Line, Span},
    widgets::{Block, BorderType, Padding, Paragraph},
};
pub use theme::Theme;
use wrap::{Lines, clip, paragraph, span};

use crate::{
    app::{App, Scroll},
    editor::Editor,
    now,
};

const MAX_LISTED: usize = 10;

/// What stands below the transcript: lines, and perhaps a field, in a box.
struct Panel<'a> {
    frame: Block<'static>,
    lines: Lines,
    field: Option<&'a Editor>,
}

pub fn draw(frame: &mut Frame, app: &mut App, theme: &Theme) {
    let area = frame.area();
    let (width, inner) = (usize::from(area.width), area.width.saturating_sub(4));
    let panel = panel(app, inner.into(), usize::from(area.height).saturating_sub(6), theme);
    let (notes, field_height) = (notes(app, width, theme), panel.field.map_or(0, |field| field.height(inner)));
    let [one, notes_height, panel_height] =
        [1, notes.len() as u16, panel.lines.len() as u16 + field_height + 2].map(Constraint::Length);
    let [top, chat, above, boxed, bottom] =
        Layout::vertical([one, Constraint::Fill(1), notes_height, panel_height, one]).areas(area);
    let [text, field] =
        Layout::vertical([Constraint::Fill(1), Constraint::Length(field_height)]).areas(panel.frame.inner(boxed));
    frame.render_widget(header(app, width, theme), top);
    frame.render_widget(Paragraph::new(notes), above);
    frame.render_widget(panel.frame, boxed);
    frame.render_widget(Paragraph::new(panel.lines), text);
    panel.field.inspect(|editor| frame.render_widget(&editor.0, field));
    frame.render_widget(status(app, width, theme), bottom);
    transcript(frame, chat, app, theme);
}

fn header(app: &App, width: usize, theme: &Theme) -> Line<'static> {
    let mut spans = vec![span(" Beckon ", theme.accent.patch(theme.strong))];
    if let Some(session) = app.session() {
        spans.extend([
            span(session_title(session), theme.strong),
            span(&format!("  {} · {}", agent_label(session), session.cwd), theme.muted),
        ]);
    }
    clip(spans, width)
}

fn status(app: &App, width: usize, theme: &Theme) -> Line<'static> {
    let mut parts = Vec::from_iter((app.view.link() != Link::Online).then(|| span("Offline, reconnecting", theme.bad)));
    if let Some(session) = app.session() {
        let mode = |id: &Option<String>| session.modes.iter().find(|mode| Some(&mode.id) == id.as_ref());
        parts.extend(mode(&session.mode).map(|mode| match mode.kind {
            ModeKind::Normal => span("Normal mode", theme.muted),
            kind => {
                span(&format!("{} mode", mode.label), if kind == ModeKind::Plan { theme.plan } else { theme.question })
            }
        }));
        parts.extend(mode(&session.pending_mode).map(|mode| span(&format!("{} is next", mode.label), theme.muted)));
        let working = session.status == Status::Working;
        parts.push(if working {
            span("Working, Esc cancels", theme.accent)
        } else {
            span(status_label(session.status), theme.muted)
        });
    }
    let count = |count: usize, words: &str, style| (count > 0).then(|| span(&format!("{count} {words}"), style));
    parts.extend(count(
        app.view.inbox().count(),
        if app.overlay.is_some() { "waiting" } else { "waiting, Ctrl+P shows" },
        theme.warning,
    ));
    parts.extend(count(app.view.pending_answers().count(), "sending", theme.muted));
    parts.extend(count(app.attachments.len(), "attached", theme.muted));
    parts.push(span(if app.scroll.is_some() { "PgDn for newer" } else { "/help" }, theme.muted));
    let spaced = parts
        .into_iter()
        .enumerate()
        .flat_map(|(index, part)| [span(if index == 0 { " " } else { " · " }, theme.muted), part]);
    clip(spaced.collect(), width)
}

/// Notices, and messages that the agent has not taken.
fn notes(app: &App, width: usize, theme: &Theme) -> Lines {
    let waiting = |state: &str, text: &str| {
        clip(vec![span(&format!(" {state}: "), theme.warning), span(text, theme.muted)], width)
    };
    let queued = app.session().into_iter().flat_map(|session| &session.queue).map(|message| match message.state {
        QueueState::Queued | QueueState::Sending => waiting("Queued", &message.text),
        _ => waiting(message.note.as_deref().unwrap_or("Not sent"), &message.text),
    });
    let unsent =
        app.view.pending_messages().map(|it| waiting(it.refused.as_deref().unwrap_or("Unsent"), &it.message.text));
    let notices = app.view.notices().iter().rev().take(3).rev();
    let notices = notices.flat_map(|it| {
        paragraph(Span::raw(" "), &it.text, if it.tone == Tone::Info { theme.accent } else { theme.bad }, width)
    });
    queued.chain(unsent).take(4).chain(notices).collect()
}

/// At most [`MAX_LISTED`] rows, among them the highlighted one.
fn list<'a>(rows: impl Iterator<Item = (&'a str, &'a str)>, cursor: usize, width: usize, theme: &Theme) -> Lines {
    let row = |(index, (label, detail))| {
        let (mark, style) =
            if index == cursor { ("❯ ", theme.accent.patch(theme.strong)) } else { ("  ", Style::new()) };
        clip(
            vec![span(mark, style), span(&format!("{label:11}"), style), span(&format!("  {detail}"), theme.muted)],
            width,
        )
    };
    rows.enumerate().skip((cursor + 1).saturating_sub(MAX_LISTED)).take(MAX_LISTED).map(row).collect()
}

fn panel<'a>(app: &'a App, width: usize, height: usize, theme: &Theme) -> Panel<'a> {
    let frame =
        Block::bordered().border_type(BorderType::Rounded).padding(Padding::horizontal(1)).border_style(theme.muted);
    let Some(overlay) = &app.overlay else {
        let Some(menu) = &app.menu else {
            let offers = app.offers.0.iter().map(|(name, about)| (name.as_str(), about.as_str()));
            return Panel { frame, lines: list(offers, app.offers.1, width, theme), field: Some(&app.editor) };
        };
        let room = height.saturating_sub(MAX_LISTED.min(menu.shown().len()) + 1);
        let mut lines: Lines =
            menu.text.iter().take(room).map(|line| clip(vec![span(line, Style::new())], width)).collect();
        lines.extend(list(
            menu.shown().into_iter().map(|(_, it)| (it.label.as_str(), it.detail.as_str())),
            menu.cursor,
            width,
            theme,
        ));
        return Panel {
            frame: frame.border_style(theme.accent).title(span(&format!(" {} ", menu.title), theme.strong)),
            lines,
            field: Some(&menu.field),
        };
    };
    let (prompt, kind) = (&overlay.prompt, overlay.prompt.content.prompt_type);
    let origin =
        app.view.session(&prompt.session_id).map(|it| format!("{} · {}", agent_label(it), folder_name(&it.cwd)));
    let left = prompt.deadline.map(|it| countdown(it, app.view.server_time(now())).unwrap_or("still waiting".into()));
    let mut lines =
        vec![clip(vec![span(&origin.into_iter().chain(left).collect::<Vec<_>>().join(" · "), theme.muted)], width)];
    lines.extend(match overlay.whole {
        Some(top) => {
            let all = overlay::request(prompt, width, theme);
            all.iter().skip(top.min(all.len().saturating_sub(height))).take(height).cloned().collect()
        }
        None => overlay::prompt(overlay, width, height.min(22), theme),
    });
    let colour = match kind {
        PromptType::Question => theme.question,
        PromptType::Plan => theme.plan,
        _ => theme.warning,
    };
    let hints = if overlay.is_armed(now()) { format!(" {} ", overlay::hints(overlay)) } else { String::new() };
    let title = span(&format!(" {}: {} ", prompt_label(kind), prompt.content.title), theme.strong);
    Panel {
        frame: frame.border_style(Style::reset().patch(colour)).title(title).title_bottom(hints),
        lines,
        field: overlay.text.as_ref(),
    }
}

/// Renders from the bottom up, and no more rows than the scroll position needs.
fn transcript(frame: &mut Frame, area: Rect, app: &mut App, theme: &Theme) {
    let Some(id) = app.current.clone() else { return };
    let (width, height) = (usize::from(area.width).saturating_sub(2), usize::from(area.height));
    let Scroll { last_row, lines_up } = app.scroll.unwrap_or(Scroll { last_row: i64::MAX, lines_up: 0 });
    let exit = app.session().and_then(|session| session.exit.as_ref()).filter(|exit| !exit.output.is_empty());
    let mut upward: Lines =
        exit.iter().flat_map(|exit| paragraph(Span::raw(""), &exit.output, theme.bad, width)).rev().collect();
    for row in app.view.transcript(&id).iter().flat_map(|it| it.rows()).rev().skip_while(|row| row.seq > last_row) {
        if upward.len() >= height + lines_up {
            break;
        }
        upward.extend(activity::row(row, app.verbose, width, theme).into_iter().rev());
    }
    if upward.len() < height + lines_up {
        app.change(|view| view.load_older(&id));
    }
    let lines_up = lines_up.min(upward.len().saturating_sub(height));
    (app.page, app.scroll) = (height, app.scroll.map(|scroll| Scroll { lines_up, ..scroll }));
    let shown: Lines = upward.into_iter().skip(lines_up).take(height).rev().collect();
    frame.render_widget(Paragraph::new(shown).block(Block::new().padding(Padding::horizontal(1))), area);
}
