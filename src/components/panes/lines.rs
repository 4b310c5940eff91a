//! Highlighted lines of a file or a diff, and what stands for a file that has none.

use leptos::{html, prelude::*};

use crate::{
    components::{
        controls::{group, text},
        revealed::revealed,
    },
    state::{changes::counted, text::size},
    ws_types::{
        changes::Binary,
        content::{Line, Piece, Token},
    },
};

fn piece(piece: &Piece) -> AnyView {
    let token = match piece.token {
        Token::Comment => "h-comment",
        Token::String => "h-string",
        Token::Constant => "h-constant",
        Token::Keyword => "h-keyword",
        Token::Entity => "h-entity",
        Token::Plain => "",
    };
    let words = revealed(&piece.text);
    match (piece.changed, token) {
        (true, _) => html::mark().class(token).child(words).into_any(),
        (false, "") => words,
        (false, _) => html::span().class(token).child(words).into_any(),
    }
}

/// One line, under this number. `place` is what a tap on it gives as `data-line`.
pub fn line(line: &Line, number: Option<usize>, place: usize) -> AnyView {
    let (class, sign) = match (line.old, line.new) {
        (None, _) => ("code-line added", "+"),
        (_, None) => ("code-line removed", "−"),
        _ => ("code-line", ""),
    };
    let pieces: Vec<_> = line.pieces.iter().map(piece).collect();
    let number = number.unwrap_or_default().to_string();
    view! {
        <div class=class data-line=place.to_string() data-number=number data-sign=sign tabindex="-1">
            <code>{pieces}</code>
        </div>
    }
    .into_any()
}

/// The mark for the lines that a diff leaves out.
pub fn gap(lines: usize) -> AnyView {
    let words = counted(lines as u64, "unchanged line");
    group("code-gap", vec![text("", words)])
}

/// An image, or else the size of a file that is not text.
pub fn binary(label: &'static str, binary: Binary) -> AnyView {
    let caption = format!("{label} · {}", size(binary.bytes as usize));
    let image = binary.image.map(|url| view! { <img src=url alt=label /> });
    view! { <figure class="binary">{image}<figcaption>{caption}</figcaption></figure> }.into_any()
}
