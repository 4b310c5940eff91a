//! One changed file's diff, in place of the transcript.

use beckon_web::{
    state::{
        changes::{author_label, counted, file_facts},
        text::{reveal, size},
    },
    ws_types::content::{Line, Piece},
};
use ratatui::{
    style::{Modifier, Style},
    text::Span,
};

use super::{
    Theme,
    wrap::{Lines, clip, span, wrap},
};
use crate::app::changes::OpenDiff;

/// At most `height` lines.
pub fn diff(open: &OpenDiff, width: usize, height: usize, theme: &Theme) -> Lines {
    let file = open.file();
    let place = format!("  {} of {}", open.place + 1, open.changes.files.len());
    let keys = " · ↑↓ scroll · ←→ other files · Esc goes back";
    let title = vec![
        span(&format!(" {}", file.path), theme.strong),
        span(&(place + keys), theme.muted),
    ];
    let mut facts = file_facts(file);
    facts.extend(
        file.contested
            .then(|| "Two running agents changed this".into()),
    );
    let authors = file
        .turns
        .iter()
        .filter_map(|it| open.changes.turns.get(*it));
    facts.extend(authors.map(|author| author_label(author, false)));
    let facts = span(&format!(" {}", facts.join(" · ")), theme.muted);
    let mut lines = vec![clip(title, width), clip(vec![facts], width)];
    for (label, side) in [("Before", &open.diff.before), ("After", &open.diff.after)] {
        let words = side
            .as_ref()
            .map(|it| format!(" {label}: {}", size(it.bytes as usize)));
        lines.extend(words.map(|words| clip(vec![span(&words, Style::new())], width)));
    }
    for line in open.diff.lines.iter().skip(open.top).take(height) {
        lines.extend(diff_line(line, width, theme));
    }
    lines.truncate(height);
    lines
}

fn diff_line(line: &Line, width: usize, theme: &Theme) -> Lines {
    let (sign, style) = match (line.old, line.new) {
        (None, _) => ('+', theme.good),
        (_, None) => ('-', theme.bad),
        _ => (' ', Style::new()),
    };
    let piece = |piece: &Piece| match piece.changed {
        true => span(&reveal(&piece.text), style.add_modifier(Modifier::REVERSED)),
        false => span(&reveal(&piece.text), style),
    };
    let pieces: Vec<_> = line.pieces.iter().map(piece).collect();
    let gutter = format!("{:>5} {sign} ", line.new.or(line.old).unwrap_or_default());
    let gutter = Span::styled(gutter, style.patch(theme.muted));
    let mut lines = Lines::new();
    if line.gap > 0 {
        let words = format!("      ⋮ {}", counted(line.gap as u64, "unchanged line"));
        lines.push(clip(vec![span(&words, theme.muted)], width));
    }
    lines.extend(wrap(&pieces, width, &gutter, &Span::raw("        ")));
    lines
}
