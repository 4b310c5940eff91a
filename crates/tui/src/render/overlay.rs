//! A prompt as lines.

use beckon_web::{
    state::text::{command, description, reveal},
    ws_types::{InteractivePrompt, PromptType},
};
use ratatui::text::{Line, Span};

use super::{
    Theme,
    code::{code, diff},
    markdown::markdown,
    wrap::{Lines, clip, paragraph, span, wrap},
};
use crate::app::overlay::Overlay;

/// All that is asked, with nothing cut.
pub fn request(
    InteractivePrompt { content, note, .. }: &InteractivePrompt,
    width: usize,
    theme: &Theme,
) -> Lines {
    let plain = |label: &'static str, text: &str, style| {
        paragraph(
            Span::styled(label, theme.muted),
            &reveal(text),
            style,
            width,
        )
    };
    let mut lines: Lines = note
        .iter()
        .flat_map(|note| {
            plain(
                "",
                &format!("The last answer was not taken: {note}"),
                theme.bad,
            )
        })
        .collect();
    lines.extend(
        content
            .warnings
            .iter()
            .flat_map(|warning| plain("! ", warning, theme.warning)),
    );
    if let Some(folder) = &content.folder {
        lines.extend(
            [
                plain("Requested     ", &folder.requested, theme.strong),
                plain("Allowed root  ", &folder.root, Default::default()),
            ]
            .concat(),
        );
    }
    lines.extend(match content.prompt_type {
        PromptType::Plan => markdown(&content.description, width, theme),
        _ => description(content)
            .map(|text| plain("", text, Default::default()))
            .unwrap_or_default(),
    });
    lines.extend(
        match (
            command(content),
            &content.diff,
            &content.tool_input,
            &content.screen,
        ) {
            (Some(command), ..) => code(&reveal(command), width, theme),
            (_, Some(change), ..) => diff(change, width, theme),
            (_, _, Some(input), _) if content.folder.is_none() => code(
                &reveal(&format!(
                    "{} {input:#}",
                    content.tool_name.as_deref().unwrap_or_default()
                )),
                width,
                theme,
            ),
            (.., Some(screen)) => screen
                .text
                .lines()
                .map(|line| clip(vec![span(line, Default::default())], width))
                .collect(),
            _ => Vec::new(),
        },
    );
    lines
}

/// The request in at most `height` lines with its options. What does not fit is marked as clipped.
pub fn prompt(overlay: &Overlay, width: usize, height: usize, theme: &Theme) -> Lines {
    let mut lines = request(&overlay.prompt, width, theme);
    if overlay.prompt.content.screen.is_some() {
        return lines.split_off(lines.len().saturating_sub(height));
    }
    let (mut choices, cursor) = choices(overlay, width, theme);
    let room = height.saturating_sub(choices.len()).max(2);
    if lines.len() > room {
        let hidden = lines.split_off(room - 1).len();
        lines.push(clip(
            vec![span(
                &format!("… clipped: {hidden} more lines. Ctrl+O opens it whole"),
                theme.warning,
            )],
            width,
        ));
    }
    choices.drain(
        ..(cursor + 1)
            .saturating_sub(height.saturating_sub(lines.len()))
            .min(cursor),
    );
    [lines, choices].concat()
}

/// The options, and the line on which the highlighted one ends.
fn choices(overlay: &Overlay, width: usize, theme: &Theme) -> (Lines, usize) {
    let (mut lines, mut cursor) = (vec![Line::default()], 0);
    if let Some(question) = overlay.asked() {
        let place = Span::styled(
            format!(
                "{}/{} ",
                overlay.question + 1,
                overlay.prompt.content.questions.len()
            ),
            theme.muted,
        );
        lines.extend(paragraph(place, &question.title, theme.strong, width));
    }
    let many = overlay
        .asked()
        .is_some_and(|question| question.multi_select);
    let options = overlay.options().iter().map(|option| {
        let tick = if !many {
            ""
        } else if overlay.is_ticked(option) {
            "[x] "
        } else {
            "[ ] "
        };
        (
            format!("{tick}{}", option.label),
            option.detail.as_deref().unwrap_or_default(),
        )
    });
    let own = overlay.text_input().map(|input| {
        (
            if input.placeholder.is_empty() {
                "Type an answer"
            } else {
                &input.placeholder
            }
            .to_owned()
                + "…",
            "",
        )
    });
    for (row, (label, detail)) in options.chain(own).enumerate() {
        let (mark, style) = if row == overlay.cursor {
            ('❯', theme.accent.patch(theme.strong))
        } else {
            (' ', Default::default())
        };
        let spans = [
            span(&reveal(&label), style),
            span(&format!("  {}", reveal(detail)), theme.muted),
        ];
        lines.extend(wrap(
            &spans,
            width,
            &Span::styled(format!("{mark} {}. ", row + 1), style),
            &Span::raw("     "),
        ));
        if row == overlay.cursor {
            cursor = lines.len() - 1;
        }
    }
    (lines, cursor)
}

pub fn hints(overlay: &Overlay) -> &'static str {
    match overlay.asked() {
        _ if overlay.prompt.content.screen.is_some() => "Keys go to the agent · Ctrl+P hides",
        _ if overlay.whole.is_some() => "↑↓ scroll · any other key goes back",
        _ if overlay.text.is_some() => "Enter sends · Esc goes back",
        Some(question) if question.multi_select => "Space ticks · Enter goes on · Ctrl+P hides",
        _ if overlay
            .prompt
            .content
            .option_with(beckon_web::ws_types::Effect::Deny)
            .is_some() =>
        {
            "Enter chooses · Esc denies · Ctrl+P hides"
        }
        _ => "Enter chooses · Esc hides",
    }
}
