//! Lays out the screen. The modules below are pure functions from content and a width to lines.

mod activity;
mod bars;
mod changes;
mod code;
mod markdown;
mod overlay;
mod panel;
#[cfg(test)]
mod tests;
mod theme;
mod transcript;
mod wrap;

use ratatui::{
    Frame,
    layout::{Constraint, Layout},
    widgets::Paragraph,
};
pub use theme::Theme;

use crate::app::App;

/// Draws the whole screen.
pub fn draw(frame: &mut Frame, app: &mut App, theme: &Theme) {
    let area = frame.area();
    let width = usize::from(area.width);
    let inner = area.width.saturating_sub(4);
    let room = usize::from(area.height).saturating_sub(6);
    let panel = panel::panel(app, inner.into(), room, theme);
    let field_height = panel.field.map_or(0, |field| field.height(inner));
    let panel_height = panel.lines.len() as u16 + field_height + 2;
    // Notes give way to the panel, which may hold what is about to be allowed.
    let mut notes = bars::notes(app, width, theme);
    let notes_room = usize::from(area.height.saturating_sub(panel_height + 2));
    notes.drain(..notes.len().saturating_sub(notes_room));
    let [top, chat, above, boxed, bottom] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(notes.len() as u16),
        Constraint::Length(panel_height),
        Constraint::Length(1),
    ])
    .areas(area);
    let [text, field] = Layout::vertical([Constraint::Fill(1), Constraint::Length(field_height)])
        .areas(panel.frame.inner(boxed));
    frame.render_widget(bars::header(app, width, theme), top);
    frame.render_widget(Paragraph::new(notes), above);
    frame.render_widget(panel.frame, boxed);
    frame.render_widget(Paragraph::new(panel.lines), text);
    if let Some(editor) = panel.field {
        frame.render_widget(&editor.0, field);
    }
    frame.render_widget(bars::status(app, width, theme), bottom);
    match &app.diff {
        Some(open) => {
            app.page = chat.height.into();
            let lines = changes::diff(open, width, app.page, theme);
            frame.render_widget(Paragraph::new(lines), chat);
        }
        None => transcript::draw(frame, chat, app, theme),
    }
}
