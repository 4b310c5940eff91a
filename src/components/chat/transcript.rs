//! The scrolling list of rows. It follows the stream only while the user is at the bottom.

use std::collections::BTreeSet;

use leptos::{html, prelude::*};
use wasm_bindgen::{JsCast, closure::Closure};
use web_sys::{HtmlElement, ResizeObserver};

use super::rows::row;
use crate::{
    components::{
        code::verbatim,
        controls::{button, empty, group, keyed, live, loading, nothing, problem, text},
        icon::icons,
    },
    hooks::Chat,
    state::Transcript,
    ws_types::Status,
};

/// How near the bottom counts as being there, and how near either end draws more.
const BOTTOM_PX: i32 = 40;
const EDGE_PX: i32 = 800;
/// Only a window of the rows is in the page, so that a long chat costs no more than a short one.
const NEWEST_ROWS: usize = 30;
const WINDOW_ROWS: usize = 100;
const STEP_ROWS: usize = 10;

/// A sub-agent's rows are drawn under their parent, if that is loaded.
fn top_level(transcript: &Transcript) -> Vec<String> {
    let wanted: BTreeSet<_> = transcript.rows().iter().filter_map(|row| row.parent.as_ref()).collect();
    let parents: Vec<_> = transcript.rows().iter().map(|row| &row.id).filter(|id| wanted.contains(id)).collect();
    let is_nested = |row: &&std::sync::Arc<crate::ws_types::Item>| {
        row.parent.as_ref().is_some_and(|parent| parents.contains(&parent))
    };
    transcript.rows().iter().filter(|row| !is_nested(row)).map(|row| row.id.0.clone()).collect()
}

struct Observer(ResizeObserver, #[expect(dead_code, reason = "it must outlive the observer")] Closure<dyn Fn()>);

impl Drop for Observer {
    fn drop(&mut self) {
        self.0.disconnect();
    }
}

/// The rows that are drawn: from the one with this id on, or the newest.
fn window_of(ids: &[String], top: Option<&String>) -> std::ops::Range<usize> {
    let start = ids.iter().position(|id| Some(id) == top).unwrap_or(ids.len().saturating_sub(NEWEST_ROWS));
    start..ids.len().min(start + WINDOW_ROWS)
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
    let (following, top, ids) =
        (RwSignal::new(true), RwSignal::new(None), Memo::new(move |_| chat.with_transcript(top_level)));
    let (anchor, last_top, observer) =
        (StoredValue::new_local(None::<(HtmlElement, i32)>), StoredValue::new(0), StoredValue::new_local(None));
    // Runs after every scroll and every change of layout.
    let settle = move || {
        let (Some(Some(scroller)), Some(Some(rows))) = (scroller.try_get_untracked(), rows.try_get_untracked()) else {
            return;
        };
        let (ids, scrolled_up) = (ids.read_untracked(), scroller.scroll_top() < last_top.get_value());
        let drawn = window_of(&ids, top.read_untracked().as_ref());
        let below = || scroller.scroll_height() - scroller.scroll_top() - scroller.client_height();
        // Content that has grown since the last look is not the user moving away.
        let follows = (below() < BOTTOM_PX && drawn.end == ids.len()) || (following.get_untracked() && !scrolled_up);
        if follows {
            scroller.set_scroll_top(scroller.scroll_height());
        } else if let Some((row, was)) =
            anchor.get_value().filter(|(row, was)| row.is_connected() && row.offset_top() != *was)
        {
            scroller.set_scroll_top(scroller.scroll_top() + row.offset_top() - was);
        }
        anchor.set_value(first_in_view(&scroller, &rows));
        last_top.set_value(scroller.scroll_top());
        let near_top = scroller.scroll_top() < EDGE_PX;
        let start = match () {
            () if follows && drawn.len() >= WINDOW_ROWS => None,
            () if near_top => Some(drawn.start.saturating_sub(STEP_ROWS)),
            () if below() < EDGE_PX && drawn.end < ids.len() => Some(drawn.start + STEP_ROWS),
            () => Some(drawn.start),
        };
        let first = start.and_then(|start| ids.get(start)).cloned();
        if *top.read_untracked() != first {
            top.set(first);
        }
        if follows != following.get_untracked() {
            following.set(follows);
        }
        drop(ids);
        if near_top && drawn.start < WINDOW_ROWS / 2 {
            chat.load_older();
        }
    };
    // Neither a page above the window nor a move of the window need change its height.
    Effect::new(move || {
        ids.track();
        top.track();
        request_animation_frame(settle);
    });
    scroller.on_load(move |scroller| {
        let callback = Closure::<dyn Fn()>::new(settle);
        if let (Ok(watching), Some(content)) =
            (ResizeObserver::new(callback.as_ref().unchecked_ref()), scroller.first_element_child())
        {
            watching.observe(&scroller);
            watching.observe(&content);
            observer.set_value(Some(Observer(watching, callback)));
        }
    });
    let drawn = move || ids.with(|ids| ids[window_of(ids, top.read().as_ref())].to_vec());
    let latest = move || {
        following.set(true);
        top.set(None);
        last_top.set_value(0);
        request_animation_frame(settle);
    };
    view! {
        <div class="transcript" node_ref=scroller tabindex="0" role="log" aria-label="Messages" on:scroll=move |_| settle()>
            <div class="column">
                <div class="rows" node_ref=rows>{keyed(drawn, move |id| row(chat, id.into()))}</div>
                {live(move || footer(chat))}
            </div>
        </div>
        <div class="latest">{live(move || if following.get() { nothing() } else { button("pill", icons::DOWN, "Latest", latest) })}</div>
    }
    .into_any()
}

fn footer(chat: Chat) -> AnyView {
    let Some(session) = chat.session.get().filter(|_| chat.with_transcript(Transcript::is_loaded)) else {
        return loading();
    };
    let busy = |words: String| group("line muted", vec![text("spinner", ""), text("", words)]);
    match (session.status, &session.exit) {
        (_, Some(exit)) if !exit.output.is_empty() => {
            let code = exit.code.map(|code| format!(" with code {code}")).unwrap_or_default();
            group(
                "stack tight",
                vec![
                    problem(format!("{} exited{code}. Its last output:", session.agent_label)),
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
