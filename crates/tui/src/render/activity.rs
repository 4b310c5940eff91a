//! The rows of a chat as lines. What a terminal cannot show becomes a notice.

use beckon_web::{
    state::changes::totals_label,
    state::{
        omitted::has_more,
        record,
        text::{excerpt, notice_text, reveal, size, subject},
    },
    ws_types::{Item, ItemBody, NoticeKind, Outcome, TaskState, ToolCall, ToolState},
};
use ratatui::text::{Line, Span};

use super::{
    Theme,
    code::diff,
    markdown::markdown,
    wrap::{Lines, clip, paragraph, span},
};

/// How much of a tool's output or diff is shown unless the user asks for all.
const OUTPUT_LINES: usize = 4;
const DIFF_LINES: usize = 14;

pub fn indent(mut lines: Lines, first: &Span<'static>) -> Lines {
    let rest = Span::raw(" ".repeat(first.width()));
    lines.iter_mut().enumerate().for_each(|(index, line)| {
        line.spans
            .insert(0, if index == 0 { first } else { &rest }.clone())
    });
    lines
}

pub fn row(item: &Item, verbose: bool, width: usize, theme: &Theme) -> Lines {
    let nesting = Span::raw(if item.parent.is_some() { "    " } else { "" });
    let width = width.saturating_sub(nesting.width());
    let notice = |text: &str| paragraph(Span::styled("· ", theme.muted), text, theme.muted, width);
    let mut lines = match &item.body {
        ItemBody::User { text, images } => {
            let images = (*images > 0).then(|| {
                notice(&format!(
                    "Attached images, which a terminal cannot show: {images}"
                ))
            });
            [
                paragraph(Span::styled("❯ ", theme.accent), text, theme.strong, width),
                images.unwrap_or_default(),
            ]
            .concat()
        }
        ItemBody::Assistant { text, .. } => indent(
            markdown(text, width.saturating_sub(2), theme),
            &Span::raw("● "),
        ),
        ItemBody::Thinking { text } => paragraph(
            Span::styled("∴ ", theme.muted),
            if verbose { text } else { "Thinking" },
            theme.muted,
            width,
        ),
        ItemBody::Tool(call) => tool(call, verbose, width, theme),
        ItemBody::Tasks { tasks } => {
            let task = |task: &beckon_web::ws_types::Task| match task.state {
                TaskState::Done => paragraph(
                    Span::styled("  ✓ ", theme.good),
                    &task.text,
                    theme.muted,
                    width,
                ),
                TaskState::Active => paragraph(
                    Span::styled("  ▸ ", theme.accent),
                    &task.text,
                    theme.strong,
                    width,
                ),
                TaskState::Pending => {
                    paragraph(Span::raw("  ○ "), &task.text, Default::default(), width)
                }
            };
            tasks.iter().flat_map(task).collect()
        }
        ItemBody::Notice {
            notice: NoticeKind::Error,
            text,
        } => paragraph(Span::styled("! ", theme.bad), text, theme.bad, width),
        ItemBody::Notice { notice: kind, text } => notice(notice_text(*kind, text)),
        ItemBody::Decision(it) => {
            let mark = if matches!(record::outcome(it), Outcome::Allowed | Outcome::Answered) {
                span("  ✓ ", theme.good)
            } else {
                span("  ✗ ", theme.bad)
            };
            let words = format!("{}: {}", record::ending(it), subject(&it.prompt.content));
            let mut lines = vec![clip(vec![mark, span(&words, theme.muted)], width)];
            for choice in record::choices(it) {
                let words = format!("    {} {}", choice.heading(), excerpt(&choice.value, 200));
                lines.push(clip(vec![span(&words, theme.muted)], width));
            }
            lines
        }
        ItemBody::Review { .. } => {
            notice("A review by another agent began here. It is in /sessions.")
        }
        ItemBody::Changes { totals, .. } => {
            notice(&format!("{} · /changes", totals_label(*totals)))
        }
        ItemBody::Unknown => notice(notice_text(NoticeKind::Info, "")),
    };
    let is_folded = !verbose && matches!(item.body, ItemBody::Thinking { .. });
    if let Some(bytes) = item.omitted.filter(|_| has_more(item) && !is_folded) {
        let hint = if verbose { "loading" } else { "Ctrl+O" };
        lines.extend(notice(&format!(
            "This is the start of {} ({hint})",
            size(bytes)
        )));
    } else if item.omitted.is_some() && item.is_streaming() {
        lines.splice(
            ..0,
            notice("The start of this reply loads when it has finished."),
        );
    }
    let gap = (!matches!(item.body, ItemBody::Decision(_))).then(Line::default);
    gap.into_iter().chain(indent(lines, &nesting)).collect()
}

fn tool(call: &ToolCall, verbose: bool, width: usize, theme: &Theme) -> Lines {
    let (mark, state) = match call.state {
        ToolState::Done => (span("● ", theme.good), ""),
        ToolState::Failed => (span("● ", theme.bad), " failed"),
        ToolState::Denied => (span("● ", theme.bad), " denied"),
        ToolState::Running | ToolState::Unknown => (span("○ ", theme.warning), ""),
    };
    let summary = span(&reveal(&call.summary), Default::default());
    let head = clip(
        vec![
            mark,
            span(&call.name, theme.strong),
            span(state, theme.bad),
            Span::raw(" "),
            summary,
        ],
        width,
    );
    let inner = width.saturating_sub(4);
    let (mut body, limit) = match &call.diff {
        Some(change) => (diff(change, inner, theme), DIFF_LINES),
        None if call.output.trim().is_empty() => return vec![head],
        None => (
            paragraph(Span::default(), &call.output, theme.muted, inner),
            OUTPUT_LINES,
        ),
    };
    if !verbose && body.len() > limit + 1 {
        let hidden = body.split_off(limit).len();
        body.push(clip(
            vec![span(
                &format!("… {hidden} more lines (Ctrl+O)"),
                theme.muted,
            )],
            inner,
        ));
    }
    [vec![head], indent(body, &Span::styled("  └ ", theme.muted))].concat()
}
