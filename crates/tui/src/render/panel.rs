//! The box below the transcript: the composer, a menu or a prompt.

use super::wrap::{Lines, clip, span};
use super::{Theme, overlay};
use crate::{app::App, editor::Editor, now};
use beckon_web::{
    state::text::{agent_label, countdown, folder_name, on_machine, prompt_label},
    ws_types::PromptType,
};
use ratatui::{
    style::Style,
    widgets::{Block, BorderType, Padding},
};

const MAX_LISTED: usize = 10;

/// What stands below the transcript: lines, and perhaps a field, in a box.
pub struct Panel<'a> {
    pub frame: Block<'static>,
    pub lines: Lines,
    pub field: Option<&'a Editor>,
}

/// At most [`MAX_LISTED`] rows, among them the highlighted one.
fn list<'a>(
    rows: impl Iterator<Item = (&'a str, &'a str)>,
    cursor: usize,
    width: usize,
    theme: &Theme,
) -> Lines {
    let row = |(index, (label, detail))| {
        let (mark, style) = if index == cursor {
            ("❯ ", theme.accent.patch(theme.strong))
        } else {
            ("  ", Style::new())
        };
        clip(
            vec![
                span(mark, style),
                span(&format!("{label:11}"), style),
                span(&format!("  {detail}"), theme.muted),
            ],
            width,
        )
    };
    rows.enumerate()
        .skip((cursor + 1).saturating_sub(MAX_LISTED))
        .take(MAX_LISTED)
        .map(row)
        .collect()
}

pub fn panel<'a>(app: &'a App, width: usize, height: usize, theme: &Theme) -> Panel<'a> {
    let frame = Block::bordered()
        .border_type(BorderType::Rounded)
        .padding(Padding::horizontal(1))
        .border_style(theme.muted);
    let Some(overlay) = &app.overlay else {
        let Some(menu) = &app.menu else {
            let offers = app
                .offers
                .all
                .iter()
                .map(|(name, about)| (name.as_str(), about.as_str()));
            return Panel {
                frame,
                lines: list(offers, app.offers.cursor, width, theme),
                field: Some(&app.editor),
            };
        };
        let room = height.saturating_sub(MAX_LISTED.min(menu.shown().len()) + 1);
        let mut lines: Lines = menu
            .text
            .iter()
            .take(room)
            .map(|line| clip(vec![span(line, Style::new())], width))
            .collect();
        lines.extend(list(
            menu.shown()
                .into_iter()
                .map(|(_, it)| (it.label.as_str(), it.detail.as_str())),
            menu.cursor,
            width,
            theme,
        ));
        return Panel {
            frame: frame
                .border_style(theme.accent)
                .title(span(&format!(" {} ", menu.title), theme.strong)),
            lines,
            field: Some(&menu.field),
        };
    };
    let prompt = &overlay.prompt;
    let kind = overlay.prompt.content.prompt_type;
    let origin = app.view.session(&prompt.session_id).map(|it| {
        format!(
            "{} · {}",
            agent_label(it),
            on_machine(&it.machine, folder_name(&it.cwd))
        )
    });
    let left = prompt
        .deadline
        .map(|it| countdown(it, app.view.server_time(now())).unwrap_or("still waiting".into()));
    let mut lines = vec![clip(
        vec![span(
            &origin
                .into_iter()
                .chain(left)
                .collect::<Vec<_>>()
                .join(" · "),
            theme.muted,
        )],
        width,
    )];
    lines.extend(match overlay.whole {
        Some(top) => {
            let all = overlay::whole(overlay, width, theme);
            all.iter()
                .skip(top.min(all.len().saturating_sub(height)))
                .take(height)
                .cloned()
                .collect()
        }
        None => overlay::prompt(overlay, width, height.min(22), theme),
    });
    let colour = match kind {
        PromptType::Question => theme.question,
        PromptType::Plan => theme.plan,
        _ => theme.warning,
    };
    let hints = if overlay.is_armed(now()) {
        format!(" {} ", overlay::hints(overlay))
    } else {
        String::new()
    };
    let title = span(
        &format!(" {}: {} ", prompt_label(kind), prompt.content.title),
        theme.strong,
    );
    Panel {
        frame: frame
            .border_style(Style::reset().patch(colour))
            .title(title)
            .title_bottom(hints),
        lines,
        field: overlay.text.as_ref(),
    }
}
