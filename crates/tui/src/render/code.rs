//! Code and diffs.

use beckon_web::state::{
    diff::{self, Kind},
    text::reveal,
};
use ratatui::text::Span;

use super::{
    Theme,
    wrap::{Lines, span, wrap},
};

pub fn code(code: &str, width: usize, theme: &Theme) -> Lines {
    let bar = Span::styled("│ ", theme.muted);
    wrap(
        &[span(code.trim_end_matches('\n'), theme.code)],
        width,
        &bar,
        &bar,
    )
}

pub fn diff(diff: &str, width: usize, theme: &Theme) -> Lines {
    let line = |diff::Line { kind, number, text }| {
        let (sign, style) = match kind {
            Kind::File => {
                return wrap(
                    &[span(text, theme.muted)],
                    width,
                    &Span::default(),
                    &Span::default(),
                );
            }
            Kind::Gap => ('⋮', theme.muted),
            Kind::Same => (' ', Default::default()),
            Kind::Added => ('+', theme.good),
            Kind::Removed => ('-', theme.bad),
        };
        let gutter = format!(
            "{:>4} {sign} ",
            number.map(|number| number.to_string()).unwrap_or_default()
        );
        wrap(
            &[span(&reveal(text.trim_end_matches('\r')), style)],
            width,
            &Span::styled(gutter, style.patch(theme.muted)),
            &Span::raw("       "),
        )
    };
    diff::lines(diff).into_iter().flat_map(line).collect()
}
