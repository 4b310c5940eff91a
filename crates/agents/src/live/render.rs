//! Turns a capture with colour escapes into spans, with secrets masked.

use std::num::NonZeroU16;

use beckon_web::ws_types::terminal::{Colour, Span, Style};
use vt100::{Cell, Color};

use crate::{Env, support::mask_secrets, tmux::Screen};

/// The sixteen named colours, as they read well on a dark background.
const NAMED: [Colour; 16] = [
    (0x1d, 0x1f, 0x21),
    (0xff, 0x7b, 0x72),
    (0x56, 0xd3, 0x64),
    (0xe3, 0xb3, 0x41),
    (0x79, 0xb8, 0xff),
    (0xd2, 0xa8, 0xff),
    (0x56, 0xd4, 0xdd),
    (0xd0, 0xd3, 0xd6),
    (0x8b, 0x94, 0x9e),
    (0xff, 0xa1, 0x98),
    (0x7e, 0xe7, 0x87),
    (0xf2, 0xcc, 0x60),
    (0xa5, 0xd6, 0xff),
    (0xe2, 0xc5, 0xff),
    (0xb3, 0xf0, 0xff),
    (0xff, 0xff, 0xff),
];

/// One list of spans for each row of `screen`. `styled` is the same screen with its escapes.
pub fn lines(screen: &Screen, styled: &str, env: &Env) -> Vec<Vec<Span>> {
    let mut rows = cells(screen, styled);
    mask(&mut rows, env);
    rows.into_iter().map(join).collect()
}

/// A span for each character.
fn cells(screen: &Screen, styled: &str) -> Vec<Vec<Span>> {
    let (columns, rows) = screen.size;
    let at_least_one = |count| NonZeroU16::new(count).unwrap_or(NonZeroU16::MIN);
    // tmux may count a character's width differently, so there is room for a row to run over.
    let mut parser = vt100::Parser::new(
        at_least_one(rows),
        at_least_one(columns.saturating_mul(2)),
        0,
    );
    for (row, line) in styled.lines().take(rows.into()).enumerate() {
        parser.process(format!("\x1b[{};1H{line}", row + 1).as_bytes());
    }
    let cursor = screen.cursor;
    let span_at = |row, column| {
        let cell = parser.screen().cell(row, column);
        let mut span = span_of(cell.filter(|it| !it.is_wide_continuation())?);
        span.style.inverse |= cursor.visible && (cursor.row, cursor.column) == (row, column);
        Some(span)
    };
    let row_at = |row| {
        (0..columns)
            .filter_map(|column| span_at(row, column))
            .collect()
    };
    (0..rows).map(row_at).collect()
}

fn span_of(cell: &Cell) -> Span {
    let text = if cell.has_contents() {
        cell.contents()
    } else {
        " "
    };
    Span {
        text: text.to_owned(),
        columns: if cell.is_wide() { 2 } else { 1 },
        style: Style {
            foreground: colour(cell.fgcolor()),
            background: colour(cell.bgcolor()),
            bold: cell.bold(),
            dim: cell.dim(),
            italic: cell.italic(),
            underline: cell.underline(),
            inverse: cell.inverse(),
        },
    }
}

fn colour(colour: Color) -> Option<Colour> {
    let level = |step: u8| if step == 0 { 0 } else { 55 + 40 * step };
    match colour {
        Color::Default => None,
        Color::Rgb(red, green, blue) => Some((red, green, blue)),
        Color::Idx(index @ 0..16) => Some(NAMED[usize::from(index)]),
        Color::Idx(index @ 16..232) => {
            let cube = index - 16;
            Some((level(cube / 36), level(cube / 6 % 6), level(cube % 6)))
        }
        Color::Idx(index) => {
            let grey = 8 + 10 * (index - 232);
            Some((grey, grey, grey))
        }
    }
}

/// Secrets are found in the plain text, so a change of colour inside one hides nothing from the search.
fn mask(rows: &mut [Vec<Span>], env: &Env) {
    let text_of = |row: &Vec<Span>| row.iter().map(|cell| &*cell.text).collect::<String>();
    let plain: Vec<_> = rows.iter().map(text_of).collect();
    let masked = mask_secrets(&plain.join("\n"), env);
    for (row, masked) in rows.iter_mut().zip(masked.split('\n')) {
        // Masking puts one character in the place of each.
        let mut masked = masked.chars();
        for cell in row {
            cell.text = masked.by_ref().take(cell.text.chars().count()).collect();
        }
    }
}

/// Joins neighbours of one style, and drops the blanks at the end. What a font may draw at another width than
/// ASCII's is joined only to its like, so that the columns after it stay in line.
fn join(mut cells: Vec<Span>) -> Vec<Span> {
    let is_blank = |cell: &mut Span| {
        cell.text == " " && cell.style.background.is_none() && !cell.style.inverse
    };
    while cells.pop_if(is_blank).is_some() {}
    let mut spans: Vec<Span> = Vec::new();
    for cell in cells {
        let continues = |last: &&mut Span| {
            let are_alike =
                (last.text.is_ascii() && cell.text.is_ascii()) || last.text.ends_with(&cell.text);
            last.style == cell.style && are_alike
        };
        match spans.last_mut().filter(continues) {
            Some(last) => {
                last.text += &cell.text;
                last.columns += cell.columns;
            }
            None => spans.push(cell),
        }
    }
    spans
}

#[cfg(test)]
mod tests {
    use super::*;

    fn render(styled: &str) -> Vec<Vec<Span>> {
        let screen = Screen {
            size: (30, 2),
            ..Screen::default()
        };
        lines(&screen, styled, &Env::new())
    }

    #[test]
    fn colours_last_across_rows_and_wide_characters_keep_their_columns() {
        let rows = render("ok \x1b[1;38;5;196m名\nred\x1b[0m <b>");
        let brief = |row: &[Span]| -> Vec<_> {
            let each = row.iter();
            each.map(|it| (it.text.clone(), it.columns, it.style.foreground))
                .collect()
        };
        let red = Some((255, 0, 0));
        assert_eq!(
            brief(&rows[0]),
            [("ok ".into(), 3, None), ("名".into(), 2, red)]
        );
        assert_eq!(
            brief(&rows[1]),
            [("red".into(), 3, red), (" <b>".into(), 4, None)]
        );
    }

    #[test]
    fn a_secret_is_masked_through_its_colours_and_its_wrap() {
        let rows = render("token: sk-abc\x1b[31mdefghijklmnopqrst\nuvw");
        let text: String = rows.concat().into_iter().map(|it| it.text).collect();
        assert_eq!(text, format!("token: {}", "•".repeat(26)));
    }
}
