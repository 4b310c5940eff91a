//! The chat, drawn from the bottom up, with no more rows than the scroll position needs.

use ratatui::{
    Frame,
    layout::Rect,
    text::Span,
    widgets::{Block, Padding, Paragraph},
};

use super::{
    Theme, activity,
    markdown::markdown,
    wrap::{Lines, paragraph},
};
use crate::app::{App, Scroll};

/// Draws the open session's rows, and asks for those that it lacks.
pub fn draw(frame: &mut Frame, area: Rect, app: &mut App, theme: &Theme) {
    let Some(id) = app.current.clone() else {
        return;
    };
    let width = usize::from(area.width).saturating_sub(2);
    let height = usize::from(area.height);
    let Scroll { last_row, lines_up } = app.scroll.unwrap_or(Scroll {
        last_row: i64::MAX,
        lines_up: 0,
    });
    let mut upward = Lines::new();
    if let Some(exit) = app.session().and_then(|session| session.exit.as_ref())
        && !exit.output.is_empty()
    {
        upward = paragraph(Span::raw(""), &exit.output, theme.bad, width);
        upward.reverse();
    }
    let rows = app.view.transcript(&id).map_or(&[][..], |it| it.rows());
    let mut cut_rows = Vec::new();
    for row in rows.iter().rev().skip_while(|row| row.seq > last_row) {
        if upward.len() >= height + lines_up {
            break;
        }
        let lines = if app.scroll.is_none()
            && let Some(end) = app.streaming.end_of(row)
        {
            let lines = markdown(&end, width.saturating_sub(2), theme);
            activity::indent(lines, &Span::raw("  "))
        } else {
            activity::row(row, app.verbose, width, theme)
        };
        upward.extend(lines.into_iter().rev());
        if row.omitted.is_some() {
            cut_rows.push(row.clone());
        }
    }
    for row in cut_rows {
        app.fetch_row(&id, &row);
    }
    if upward.len() < height + lines_up {
        app.change(|view| view.load_older(&id));
    }
    let lines_up = lines_up.min(upward.len().saturating_sub(height));
    app.page = height;
    app.scroll = app.scroll.map(|scroll| Scroll { lines_up, ..scroll });
    let shown = upward.into_iter().skip(lines_up).take(height).rev();
    let padded = Block::new().padding(Padding::horizontal(1));
    frame.render_widget(Paragraph::new(Lines::from_iter(shown)).block(padded), area);
}
