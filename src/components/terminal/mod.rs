//! A session's live terminal.

mod keyboard;
mod screen;

use leptos::{html, prelude::*};

use super::controls::{live, loading, nothing, problem, when};
use crate::{
    browser::{self, SizeObserver},
    hooks::use_terminal,
    ws_types::{SessionId, terminal::TerminalKind},
};

/// The size of a cell in the terminal's font, where there is room.
const CELL_PX: (i32, i32) = (8, 17);
/// A screen's padding, on both sides together.
const PADDING_PX: i32 = 16;

pub fn terminal(session: SessionId, kind: TerminalKind) -> AnyView {
    let frame = NodeRef::<html::Div>::new();
    let room = RwSignal::new(None);
    // An on-screen keyboard changes the height, and that is no reason for the program to draw again.
    let size = Memo::new(move |before: Option<&Option<(u16, u16)>>| {
        let (columns, rows) = room.get()?;
        let before = before.copied().flatten();
        Some(
            before
                .filter(|it| it.0 == columns)
                .unwrap_or((columns, rows)),
        )
    });
    let observer = StoredValue::new_local(None);
    frame.on_load(move |element| {
        let measured = element.clone();
        let measure = move || {
            let columns = (measured.offset_width() - PADDING_PX) / CELL_PX.0;
            let rows = (measured.offset_height() - PADDING_PX) / CELL_PX.1;
            if columns > 0 {
                room.try_set(Some((columns as u16, rows.max(1) as u16)));
            }
        };
        observer.set_value(SizeObserver::of_scroller(&element, measure));
    });
    let terminal = use_terminal(session, kind, size);

    let is_large = RwSignal::new(false);
    let field = NodeRef::<html::Input>::new();
    let focus = move |_| {
        if let Some(field) = field.get_untracked().filter(|_| !browser::has_selection()) {
            let _ = field.focus();
        }
    };
    let is_waiting = move || terminal.screen.read().is_none() && terminal.trouble.read().is_none();
    let trouble = Memo::new(move |_| terminal.trouble.get());
    view! {
        <div class="terminal">
            {live(move || trouble.get().map_or_else(nothing, problem))}
            <div class="screen" class:large=move || is_large.get() class:stale=move || trouble.read().is_some()
                tabindex="0" role="group" aria-label="The terminal" node_ref=frame on:click=focus>
                <div>{screen::screen(terminal)}{when(is_waiting, loading)}</div>
            </div>
            <p class="refusal-note" role="status">{move || terminal.refusal.get()}</p>
            {keyboard::keyboard(terminal, field, is_large)}
        </div>
    }
    .into_any()
}
