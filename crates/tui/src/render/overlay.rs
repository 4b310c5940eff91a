//! A prompt as lines.

use std::rc::Rc;

use beckon_web::{
    state::{
        disclosure::{Fact, disclose},
        text::{description, hidden_in, reveal, size, spell_out},
    },
    ws_types::{InteractivePrompt, PromptType},
};
use ratatui::{
    style::Style,
    text::{Line, Span},
};

use super::{
    Theme,
    code::{code, diff},
    markdown::markdown,
    wrap::{Lines, clip, paragraph, span, wrap},
};
use crate::app::overlay::Overlay;

/// Facts' values begin in this column, or later.
const LABEL_COLUMNS: usize = 12;

/// All that is asked, with nothing cut. `folder` is the session's.
pub fn request(prompt: &InteractivePrompt, folder: &str, width: usize, theme: &Theme) -> Lines {
    let content = &prompt.content;
    let shown = disclose(content, folder);
    let plain = |text: &str, style| {
        paragraph(
            Span::default(),
            &spell_out(text, hidden_in(content)),
            style,
            width,
        )
    };
    let mut lines = Lines::new();
    if let Some(note) = &prompt.note {
        lines = plain(&format!("The last answer was not taken: {note}"), theme.bad);
    }
    if let Some(bytes) = prompt.omitted {
        let words = format!(
            "Loading all {} of it. Until then it can only be denied.",
            size(bytes)
        );
        lines.extend(plain(&words, theme.warning));
    }
    for warning in &shown.warnings {
        let mark = Span::styled("! ", theme.muted);
        lines.extend(paragraph(mark, &reveal(warning), theme.warning, width));
    }
    if let Some(name) = &shown.tool {
        let tool = Fact {
            label: "Tool",
            value: name.clone(),
        };
        lines.extend(fact(&tool, width, theme));
    }
    for each in &shown.facts {
        lines.extend(fact(each, width, theme));
    }
    if content.prompt_type == PromptType::Plan {
        lines.extend(markdown(&content.description, width, theme));
    } else if let Some(words) = description(content) {
        lines.extend(plain(words, Style::new()));
    }
    if let Some(command) = shown.command {
        lines.extend(code(&reveal(command), width, theme));
    }
    if let Some(change) = shown.diff {
        lines.extend(diff(change, width, theme));
    }
    if let Some(input) = shown.arguments {
        lines.extend(code(&reveal(&format!("{input:#}")), width, theme));
    }
    for line in content.screen.iter().flat_map(|screen| screen.text.lines()) {
        lines.push(clip(vec![span(line, Style::new())], width));
    }
    lines
}

fn fact(Fact { label, value }: &Fact, width: usize, theme: &Theme) -> Lines {
    let label = reveal(label);
    let value = reveal(value);
    // The name of an argument is the agent's to choose, and may leave no room beside it.
    if label.len() > LABEL_COLUMNS {
        return paragraph(
            Span::default(),
            &format!("{label}  {value}"),
            theme.strong,
            width,
        );
    }
    let label = span(&format!("{label:LABEL_COLUMNS$}  "), theme.muted);
    paragraph(label, &value, theme.strong, width)
}

/// An overlay's whole request, which is laid out once for each width.
pub fn whole(overlay: &Overlay, width: usize, theme: &Theme) -> Rc<Lines> {
    let mut laid_out = overlay.laid_out.borrow_mut();
    laid_out.take_if(|(at, _)| *at != width);
    let lay_out = || request(&overlay.prompt, &overlay.folder, width, theme);
    let (_, lines) = laid_out.get_or_insert_with(|| (width, Rc::new(lay_out())));
    lines.clone()
}

/// The request in at most `height` lines with its options. What does not fit is marked as clipped.
pub fn prompt(overlay: &Overlay, width: usize, height: usize, theme: &Theme) -> Lines {
    let all = whole(overlay, width, theme);
    if overlay.prompt.content.screen.is_some() {
        return all[all.len().saturating_sub(height)..].to_vec();
    }
    let (mut choices, cursor) = choices(overlay, width, theme);
    let room = height.saturating_sub(choices.len()).max(2);
    let kept = if all.len() > room {
        room - 1
    } else {
        all.len()
    };
    let mut lines = all[..kept].to_vec();
    if kept < all.len() {
        let hidden = all.len() - kept;
        let words = format!("… clipped: {hidden} more lines. Ctrl+O opens it whole");
        lines.push(clip(vec![span(&words, theme.warning)], width));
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
    let mut lines = vec![Line::default()];
    let mut cursor = 0;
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
    let is_hidden = hidden_in(&overlay.prompt.content);
    for (row, (label, detail)) in options.chain(own).enumerate() {
        let (mark, style) = if row == overlay.cursor {
            ('❯', theme.accent.patch(theme.strong))
        } else {
            (' ', Default::default())
        };
        let spans = [
            span(&spell_out(&label, is_hidden), style),
            span(&format!("  {}", spell_out(detail, is_hidden)), theme.muted),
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
        _ if overlay.is_read_only() && overlay.whole.is_none() => {
            "This login cannot answer it · Esc hides"
        }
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
