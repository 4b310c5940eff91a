//! The scrolling list of rows. It follows the stream only while the user is at the bottom.

use leptos::{html, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

use super::{rows::row, tool_run::tool_run};
use crate::{
    browser::{SizeObserver, Timer},
    components::{
        code::verbatim,
        controls::{button, empty, group, keyed, live, loading, nothing, problem, text},
        icon::icons,
    },
    hooks::{Chat, SidePane, use_route},
    state::{
        Transcript,
        fold::{Folds, fold},
        place::FilePlace,
        window::{CHUNK_ROWS, EDGE_PX, Slack, Window, chunk_of},
    },
    ws_types::{ItemId, Status},
};

/// How near the bottom counts as being there.
const BOTTOM_PX: i32 = 40;
/// The page above is asked for while this many chunks are still to be drawn.
const AHEAD_CHUNKS: usize = 20;

/// Goes before the id of a run's first call, in the key of the run's row.
const RUN_KEY: &str = "run\n";

fn chunk(chat: Chat, folds: Memo<Folds>, number: i64) -> AnyView {
    let keys = move |transcript: &Transcript| {
        let folds = folds.read();
        let rows = transcript.rows();
        let rows = &rows[rows.partition_point(|row| chunk_of(row.seq) < number)..];
        let own = rows.iter().take_while(|row| chunk_of(row.seq) == number);
        let key = |id: &ItemId| match folds.runs.contains_key(id) {
            true => format!("{RUN_KEY}{id}"),
            false => id.to_string(),
        };
        own.filter(|row| folds.top_level.binary_search(&row.seq).is_ok())
            .map(|row| key(&row.id))
            .collect()
    };
    let draw = move |key: String| {
        let Some(first) = key.strip_prefix(RUN_KEY).map(ItemId::from) else {
            return row(chat, key.into());
        };
        let calls = Memo::new(move |_| folds.read().runs.get(&first).cloned().unwrap_or_default());
        tool_run(chat, calls)
    };
    keyed(move || chat.with_transcript(keys), draw)
}

/// What is drawn above the view, and below it.
fn slack(scroller: &HtmlElement, rows: &HtmlElement) -> (Slack, Slack) {
    let all = rows.children();
    let top = scroller.scroll_top();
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

/// Opens the `path:line` that was tapped, if one was.
fn open_place(chat: Chat, event: &web_sys::Event) {
    let mark = event_target::<web_sys::Element>(event).closest("[data-place]");
    let text = mark
        .ok()
        .flatten()
        .and_then(|it| it.get_attribute("data-place"));
    if let Some(place) = text.as_deref().and_then(FilePlace::parse) {
        chat.pane.set(Some(SidePane::Files(Some(place))));
    }
}

/// Loads pages until the row that a search found is there, and then gives `show` its `seq`.
fn seek_found_row(chat: Chat, show: impl Fn(i64) + 'static) {
    let found = use_route().found;
    Effect::new(move || {
        let Some((_, row)) = found.get().filter(|(id, _)| *id == chat.session_id()) else {
            return;
        };
        let look = |it: &Transcript| {
            (
                it.row(&row).map(|it| it.seq),
                it.has_older() || !it.is_loaded(),
            )
        };
        match chat.with_transcript(look) {
            (None, true) => return chat.load_older(),
            (Some(seq), _) => show(seq),
            (None, false) => {}
        }
        found.set(None);
    });
}

pub fn transcript(chat: Chat) -> AnyView {
    let scroller = NodeRef::<html::Div>::new();
    let rows = NodeRef::<html::Div>::new();
    let following = RwSignal::new(true);
    let window = RwSignal::new(Window::NEWEST);
    let folds = Memo::new(move |_| chat.with_transcript(|it| fold(it.rows())));
    let chunks = Memo::new(move |_| {
        let mut chunks: Vec<_> = folds
            .read()
            .top_level
            .iter()
            .copied()
            .map(chunk_of)
            .collect();
        chunks.dedup();
        chunks
    });
    let anchor = StoredValue::new_local(None::<(HtmlElement, i32)>);
    let last_top = StoredValue::new(0);
    let observer = StoredValue::new_local(None);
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
        observer.set_value(SizeObserver::of_scroller(&scroller, on_layout))
    });
    let drawn = move || {
        chunks.with(|all| {
            all[window.get().within(all)]
                .iter()
                .map(i64::to_string)
                .collect()
        })
    };
    let draw = move |number: String| chunk(chat, folds, number.parse().unwrap_or_default());
    let latest = move || {
        following.set(true);
        window.set(Window::NEWEST);
        last_top.set_value(0);
        request_animation_frame(on_layout);
    };
    Effect::watch(move || chat.sent.track(), move |(), _, _| latest(), false);
    seek_found_row(chat, move |seq| {
        // A row that is drawn in another is shown by that one.
        let standing = folds.read_untracked().top_level.clone();
        let place = standing.partition_point(|it| *it <= seq).saturating_sub(1);
        let chunk = chunk_of(standing.get(place).copied().unwrap_or(seq));
        let nth = place - standing.partition_point(|it| chunk_of(*it) < chunk);
        following.set(false);
        anchor.set_value(None);
        window.set(Window::starting_at(chunk));
        request_animation_frame(move || {
            if let Some(row) = elements().and_then(|(_, rows)| rows.children().item(nth as u32)) {
                let _ = row.class_list().add_1("found");
                row.scroll_into_view();
                anchor.set_value(None);
                following.set(false);
            }
        });
    });
    let on_key = move |event: web_sys::KeyboardEvent| {
        if event.key() == "Enter" {
            open_place(chat, &event);
        }
    };
    view! {
        <div class="transcript" node_ref=scroller tabindex="0" role="log" aria-label="Messages" on:scroll=move |_| on_layout()
            on:click=move |event| open_place(chat, &event) on:keydown=on_key>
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
