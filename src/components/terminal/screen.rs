//! Draws a terminal's rows, at a size at which all their columns fit.

use leptos::prelude::*;

use crate::{
    components::controls::{keyed, live},
    hooks::Terminal,
    ws_types::terminal::{Colour, Span},
};

pub fn screen(terminal: Terminal) -> AnyView {
    let screen = terminal.screen;
    // Blank rows at the end would push the last ones that say something out of a low frame.
    let count = Memo::new(move |_| {
        let screen = screen.read();
        let last = screen
            .as_ref()?
            .lines
            .iter()
            .rposition(|line| !line.is_empty());
        last.map(|last| last + 1)
    });
    let rows = move || {
        (0..count.get().unwrap_or(0))
            .map(|row| row.to_string())
            .collect()
    };
    let draw = move |row: String| {
        let row: usize = row.parse().unwrap_or_default();
        let line = Memo::new(move |_| screen.read().as_ref()?.lines.get(row).cloned());
        let spans = live(move || {
            line.read()
                .iter()
                .flatten()
                .map(span)
                .collect::<Vec<_>>()
                .into_any()
        });
        view! { <div>{spans}</div> }.into_any()
    };
    let columns = move || {
        screen
            .read()
            .as_ref()
            .map_or(80, |it| it.columns)
            .to_string()
    };
    view! { <div class="cells" style=("--columns", columns)>{keyed(rows, draw)}</div> }.into_any()
}

fn css_colour(colour: Option<Colour>, default: &str) -> String {
    match colour {
        Some((red, green, blue)) => format!("rgb({red} {green} {blue})"),
        None => format!("var({default})"),
    }
}

fn span(
    Span {
        text,
        columns,
        style,
    }: &Span,
) -> AnyView {
    let mut foreground = css_colour(style.foreground, "--terminal-text");
    let mut background = css_colour(style.background, "--terminal-bg");
    if style.inverse {
        std::mem::swap(&mut foreground, &mut background);
    }
    view! {
        <span class:bold=style.bold class:dim=style.dim class:italic=style.italic class:underline=style.underline
            style:color=foreground style:background-color=background style:width=format!("{columns}ch")>
            {text.clone()}
        </span>
    }
    .into_any()
}
