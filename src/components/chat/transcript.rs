//! The scrolling list of rows. It follows the stream only while the user is at the bottom.

use std::collections::BTreeSet;

use leptos::{html, prelude::*};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{HtmlElement, ResizeObserver};

use super::rows::row;
use crate::{
    browser::Timer,
    components::{
        code::verbatim,
        controls::{button, empty, group, keyed, live, loading, nothing, problem, text},
        icon::icons,
    },
    hooks::Chat,
    state::{
        Transcript,
        window::{CHUNK_ROWS, EDGE_PX, Slack, Window, chunk_of},
    },
    ws_types::{Item, Status},
};

/// How near the bottom counts as being there.
const BOTTOM_PX: i32 = 40;
/// The page above is asked for while this many chunks are still to be drawn.
const AHEAD_CHUNKS: usize = 20;

/// The `seq` of each row, but for a sub-agent's, which are drawn under their parent if that is loaded.
fn top_level(transcript: &Transcript) -> Vec<i64> {
    let wanted: BTreeSet<_> = transcript
        .rows()
        .iter()
        .filter_map(|row| row.parent.as_ref())
        .collect();
    let parents: Vec<_> = transcript
        .rows()
        .iter()
        .map(|row| &row.id)
        .filter(|id| wanted.contains(id))
        .collect();
    let is_nested = |row: &Item| {
        row.parent
            .as_ref()
            .is_some_and(|parent| parents.contains(&parent))
    };
    transcript
        .rows()
        .iter()
        .filter(|row| !is_nested(row))
        .map(|row| row.seq)
        .collect()
}

fn chunk(chat: Chat, top_level: Memo<Vec<i64>>, number: i64) -> AnyView {
    let ids = move |transcript: &Transcript| {
        let rows = &transcript.rows()[transcript
            .rows()
            .partition_point(|row| chunk_of(row.seq) < number)..];
        let own = rows.iter().take_while(|row| chunk_of(row.seq) == number);
        own.filter(|row| top_level.read().binary_search(&row.seq).is_ok())
            .map(|row| row.id.0.clone())
            .collect()
    };
    keyed(
        move || chat.with_transcript(ids),
        move |id| row(chat, id.into()),
    )
}

struct Observer(
    ResizeObserver,
    #[expect(dead_code, reason = "it must outlive the observer")] Closure<dyn Fn()>,
);

impl Drop for Observer {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}

/// What is drawn above the view, and below it.
fn slack(scroller: &HtmlElement, rows: &HtmlElement) -> (Slack, Slack) {
    let (all, top) = (rows.children(), scroller.scroll_top());
    let bottom = top + scroller.client_height();
    let offset = |index: u32| {
        Some(
            all.item(index)?
                .unchecked_into::<HtmlElement>()
                .offset_top(),
        )
    };
    let last_chunk = all.length().saturating_sub(CHUNK_ROWS as u32);
    (
        Slack {
            all: top,
            inner: offset(CHUNK_ROWS as u32).map_or(0, |at| top - at),
        },
        Slack {
            all: scroller.scroll_height() - bottom,
            inner: offset(last_chunk).map_or(0, |at| at - bottom),
        },
    )
}

/// The first row in view, and where it is in the list.
fn first_in_view(scroller: &HtmlElement, rows: &HtmlElement) -> Option<(HtmlElement, i32)> {
    let all = std::iter::successors(rows.first_element_child(), |row| row.next_element_sibling());
    let row = all
        .map(JsCast::unchecked_into::<HtmlElement>)
        .find(|row| row.offset_top() + row.offset_height() > scroller.scroll_top())?;
    Some((row.clone(), row.offset_top()))
}

pub fn transcript(chat: Chat) -> AnyView {
    let (scroller, rows) = (NodeRef::<html::Div>::new(), NodeRef::<html::Div>::new());
    let (following, window) = (RwSignal::new(true), RwSignal::new(Window::NEWEST));
    let top_level = Memo::new(move |_| chat.with_transcript(top_level));
    let chunks = Memo::new(move |_| {
        let mut chunks: Vec<_> = top_level.read().iter().copied().map(chunk_of).collect();
        chunks.dedup();
        chunks
    });
    let (anchor, last_top, observer) = (
        StoredValue::new_local(None::<(HtmlElement, i32)>),
        StoredValue::new(0),
        StoredValue::new_local(None),
    );
    let elements = move || {
        scroller
            .try_get_untracked()
            .flatten()
            .zip(rows.try_get_untracked().flatten())
    };
    let keep_place = move |scroller: &HtmlElement, rows: &HtmlElement| {
        let scrolled_up = scroller.scroll_top() < last_top.get_value();
        let has_newest =
            chunks.with_untracked(|all| window.get_untracked().within(all).end == all.len());
        let below = scroller.scroll_height() - scroller.scroll_top() - scroller.client_height();
        // Content that has grown since the last look is not the user moving away.
        let follows =
            (below < BOTTOM_PX && has_newest) || (following.get_untracked() && !scrolled_up);
        if follows {
            scroller.set_scroll_top(scroller.scroll_height());
        } else if let Some((row, was)) = anchor
            .get_value()
            .filter(|(row, was)| row.is_connected() && row.offset_top() != *was)
        {
            scroller.set_scroll_top(scroller.scroll_top() + row.offset_top() - was);
        }
        anchor.set_value(first_in_view(scroller, rows));
        last_top.set_value(scroller.scroll_top());
        if follows != following.get_untracked() {
            following.set(follows);
        }
    };
    let next_step = StoredValue::new_local(None);
    let step = move || {
        let Some((scroller, rows)) = elements() else {
            return;
        };
        next_step.set_value(None);
        keep_place(&scroller, &rows);
        let ((above, below), chunks) = (slack(&scroller, &rows), chunks.read_untracked());
        let drawn = window.get_untracked().within(&chunks);
        let left_behind = following.get_untracked() && drawn.end < chunks.len();
        let next = if left_behind {
            Window::NEWEST
        } else {
            window.get_untracked().step(&chunks, above, below)
        };
        drop(chunks);
        if next != window.get_untracked() {
            window.set(next);
        }
        if above.all < EDGE_PX && drawn.start < AHEAD_CHUNKS {
            chat.load_older();
        }
    };
    // Runs after every scroll and every change of layout. Rows are made between frames, which keeps both short.
    let on_layout = move || {
        let Some((scroller, rows)) = elements() else {
            return;
        };
        keep_place(&scroller, &rows);
        next_step
            .write_value()
            .get_or_insert_with(|| Timer::after(0, step));
    };
    // Neither a page above the window nor a move of the window need change its height. A page that was lost with the
    // socket is asked for again.
    Effect::new(move || {
        chat.connection.link();
        chunks.track();
        window.track();
        request_animation_frame(on_layout);
    });
    scroller.on_load(move |scroller| {
        let callback = Closure::<dyn Fn()>::new(on_layout);
        if let (Ok(watching), Some(content)) = (
            ResizeObserver::new(callback.as_ref().unchecked_ref()),
            scroller.first_element_child(),
        ) {
            watching.observe(&scroller);
            watching.observe(&content);
            observer.set_value(Some(Observer(watching, callback)));
        }
    });
    let drawn = move || {
        chunks.with(|all| {
            all[window.get().within(all)]
                .iter()
                .map(i64::to_string)
                .collect()
        })
    };
    let draw = move |number: String| chunk(chat, top_level, number.parse().unwrap_or_default());
    let latest = move || {
        following.set(true);
        window.set(Window::NEWEST);
        last_top.set_value(0);
        request_animation_frame(on_layout);
    };
    view! {
        <div class="transcript" node_ref=scroller tabindex="0" role="log" aria-label="Messages" on:scroll=move |_| on_layout()>
            <div class="column">
                <div class="rows" node_ref=rows>{keyed(drawn, draw)}</div>
                {live(move || footer(chat))}
            </div>
        </div>
        <div class="latest">{live(move || if following.get() { nothing() } else { button("pill", icons::DOWN, "Latest", latest) })}</div>
    }
    .into_any()
}

fn footer(chat: Chat) -> AnyView {
    let Some(session) = chat
        .session
        .get()
        .filter(|_| chat.with_transcript(Transcript::is_loaded))
    else {
        return loading();
    };
    let busy = |words: String| group("line muted", vec![text("spinner", ""), text("", words)]);
    match (session.status, &session.exit) {
        (_, Some(exit)) if !exit.output.is_empty() => {
            let code = exit
                .code
                .map(|code| format!(" with code {code}"))
                .unwrap_or_default();
            group(
                "stack tight",
                vec![
                    problem(format!(
                        "{} exited{code}. Its last output:",
                        session.agent_label
                    )),
                    group("card", vec![verbatim(&exit.output)]),
                ],
            )
        }
        (Status::Starting, _) => busy(format!("Starting {}…", session.agent_label)),
        (Status::Working, _) => busy("Working…".into()),
        (Status::Idle, _) if chat.with_transcript(|it| it.rows().is_empty()) => empty(
            icons::TERMINAL,
            "Ready when you are",
            "Write here or in the terminal. It is the same conversation.",
            nothing(),
        ),
        _ => nothing(),
    }
}
