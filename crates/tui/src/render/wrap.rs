//! Fits styled text to a width. All text from agents passes through here, and loses its power over the terminal.

use beckon_web::state::text::{is_disruptive, spell};
use ratatui::{
    style::Style,
    text::{Line, Span},
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub type Lines = Vec<Line<'static>>;

/// Tabs as spaces, and control and reordering characters spelt out.
pub fn span(text: &str, style: Style) -> Span<'static> {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => safe.push_str("    "),
            '\r' => {}
            c if is_disruptive(c) => safe.push_str(&spell(c)),
            c => safe.push(c),
        }
    }
    Span::styled(safe, style)
}

/// Breaks between words where it can. `first` starts the first line and `rest` the others.
pub fn wrap(spans: &[Span], width: usize, first: &Span<'static>, rest: &Span<'static>) -> Lines {
    let room = width.saturating_sub(first.width().max(rest.width())).max(2);
    let mut lines = vec![Line::from(first.clone())];
    let mut used = 0;
    for span in spans {
        let words = span.content.split_inclusive([' ', '\n']);
        let pieces = words.flat_map(|word| {
            if word.trim_end().width() > room {
                word.graphemes(true).collect()
            } else {
                vec![word]
            }
        });
        for piece in pieces {
            if used + piece.trim_end().width() > room && !piece.trim().is_empty() {
                lines.push(Line::from(rest.clone()));
                used = 0;
            }
            let text = piece.trim_end_matches('\n');
            lines
                .last_mut()
                .expect("there is a first line")
                .push_span(Span::styled(text.to_owned(), span.style));
            used += text.width();
            if piece.ends_with('\n') {
                lines.push(Line::from(rest.clone()));
                used = 0;
            }
        }
    }
    lines
}

/// Plain text, with `mark` before its first line and an indent before the others.
pub fn paragraph(mark: Span<'static>, text: &str, style: Style, width: usize) -> Lines {
    wrap(
        &[span(text.trim_end(), style)],
        width,
        &mark,
        &Span::raw(" ".repeat(mark.width())),
    )
}

/// One line, which ends in `…` if there was more.
pub fn clip(spans: Vec<Span<'static>>, width: usize) -> Line<'static> {
    let mut line = Line::default();
    let mut left = width.saturating_sub(1);
    for span in spans {
        let fits = |piece: &&str| {
            left.checked_sub(piece.width())
                .filter(|_| *piece != "\n")
                .map(|rest| left = rest)
                .is_some()
        };
        let kept: String = span.content.graphemes(true).take_while(fits).collect();
        let is_cut = kept.len() < span.content.len();
        line.push_span(Span::styled(
            kept + if is_cut { "…" } else { "" },
            span.style,
        ));
        if is_cut {
            break;
        }
    }
    line
}
