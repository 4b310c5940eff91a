//! One changed file: its name, who changed it, and its diff.

use std::sync::Arc;

use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{Element, HtmlElement, KeyboardEvent};

use super::{changes_state::ChangesState, lazy::lazy, lines};
use crate::{
    browser,
    components::{
        controls::{
            button, failure, group, icon_button, keyed, line_counts, live, nothing, path, text,
            when,
        },
        icon::{icon, icons},
    },
    hooks::{CallState, SidePane},
    state::{
        changes::{Anchor, author_label, counted, file_facts, side_by_side},
        place::FilePlace,
        text::reveal,
    },
    ws_types::{
        changes::{ChangeKind, ChangedFile, FileDiff, ReadChange},
        content::Line,
    },
};

const HEAD_PX: i32 = 72;
const LINE_PX: i32 = 20;
/// How many lines a first page is taken to have at most, and how many unchanged ones.
const PAGE_LINES: u64 = 400;
const CONTEXT_LINES: u64 = 6;

/// What outlives a card's being out of view.
#[derive(Clone, Copy)]
struct Card {
    shared: ChangesState,
    file: StoredValue<ChangedFile>,
    pages: RwSignal<Vec<Arc<FileDiff>>>,
    loading: CallState,
    is_open: RwSignal<bool>,
}

/// A file's card. Its diff is fetched when it first comes near the view.
pub fn changed_file(shared: ChangesState, file: ChangedFile) -> AnyView {
    let body_px = (file.added + file.removed + CONTEXT_LINES).min(PAGE_LINES) as i32 * LINE_PX;
    let card = Card {
        shared,
        // A deleted file's lines are seldom worth reading.
        is_open: RwSignal::new(file.change != ChangeKind::Deleted || file.binary),
        file: StoredValue::new(file),
        pages: RwSignal::default(),
        loading: CallState::default(),
    };
    lazy(HEAD_PX + body_px, move || {
        let body = when(move || card.is_open.get(), move || card.body(body_px));
        view! { <section class="changed-file">{card.head()}{live(move || card.facts())}{body}</section> }.into_any()
    })
}

impl Card {
    fn load_page(self) {
        let file = self.file.get_value();
        let pages = self.pages.get_untracked();
        let request = ReadChange {
            path: file.path,
            from: file.from,
            to: file.to,
            skip: pages.iter().map(|page| page.lines.len()).sum(),
        };
        self.loading.run(request, move |page| {
            self.pages.write().push(Arc::new(page));
        });
    }

    fn head(self) -> AnyView {
        let file = self.file.get_value();
        let counts = (!file.binary).then(|| line_counts(file.added, file.removed));
        let place = FilePlace {
            path: file.path.clone(),
            line: None,
        };
        let chat = self.shared.chat;
        let open = move || chat.pane.set(Some(SidePane::Files(Some(place.clone()))));
        let open = (file.change != ChangeKind::Deleted)
            .then(|| icon_button(icons::FILE, "Open the file", open));
        let revert = move || self.shared.revert(&self.file.read_value());
        let toggle = move |_| self.is_open.update(|it| *it = !*it);
        view! {
            <header>
                <button aria-expanded=move || self.is_open.get().to_string() on:click=toggle>
                    {icon(icons::NEXT)}{path("mono", reveal(&file.path))}{counts}
                </button>
                {open}
                {icon_button(icons::UNDO, "Revert this file", revert)}
            </header>
        }
        .into_any()
    }

    fn facts(self) -> AnyView {
        let changes = self.shared.changes.get().unwrap_or_default();
        let name = self.file.read_value().path.clone();
        let Some(file) = changes.files.iter().find(|it| it.path == name) else {
            return nothing();
        };
        let own = self.shared.chat.session_id();
        let authors = file
            .turns
            .iter()
            .filter_map(|place| changes.turns.get(*place));
        let authors = authors.map(|it| text("truncate", author_label(it, it.session_id == own)));
        let warning = file
            .contested
            .then(|| text("badge yellow", "Two running agents changed this"));
        let badges = file_facts(file)
            .into_iter()
            .map(|fact| text("badge", reveal(&fact)));
        group(
            "file-facts",
            warning.into_iter().chain(badges).chain(authors).collect(),
        )
    }

    fn body(self, estimate_px: i32) -> AnyView {
        if self.file.with_value(|file| file.from == file.to) {
            return nothing();
        }
        if self.pages.read_untracked().is_empty() {
            self.load_page();
        }
        let page = move |number: String| {
            self.page(self.pages.read()[number.parse().unwrap_or(0usize)].clone())
        };
        let numbers = move || {
            (0..self.pages.read().len())
                .map(|it| it.to_string())
                .collect()
        };
        let rest = move || {
            let more = self.pages.read().last().map(|it| it.more);
            let label = match more {
                _ if self.loading.error.read().is_some() => "Try again".to_owned(),
                None => return view! { <div class="skeleton" style:height=format!("{estimate_px}px") /> }.into_any(),
                Some(0) => return nothing(),
                Some(more) => format!("Show {}", counted(more as u64, "more line")),
            };
            button("button small quiet show-more", "", &label, move || {
                self.load_page()
            })
        };
        vec![keyed(numbers, page), failure(self.loading), live(rest)].into_any()
    }

    fn page(self, page: Arc<FileDiff>) -> AnyView {
        if page.before.is_some() || page.after.is_some() {
            let before = page.before.clone().map(|it| lines::binary("Before", it));
            let after = page.after.clone().map(|it| lines::binary("After", it));
            return group("binaries", before.into_iter().chain(after).collect());
        }
        let page = StoredValue::new(page);
        let comments = self.shared.comments;
        let anchors = Memo::new(move |_| comments.anchors_in(&self.file.read_value().path));
        let comment_on = move |event: &web_sys::Event| {
            let place =
                line_of(event).and_then(|it| it.get_attribute("data-line")?.parse::<usize>().ok());
            let line = place.and_then(|place| page.read_value().lines.get(place).cloned());
            if let Some(line) = line.filter(|_| !browser::has_selection()) {
                comments.begin(Anchor::of(&self.file.read_value().path, &line), line.text());
            }
        };
        let on_key = move |event: KeyboardEvent| {
            if event.key() == "Enter" && line_of(&event).is_some() {
                event.prevent_default();
                comment_on(&event);
            } else {
                move_between_lines(&event);
            }
        };
        let key = move || vec![format!("{:?}", (self.is_split(), anchors.get()))];
        let rows = move |_| self.rows(&page.read_value().lines, &anchors.read());
        view! {
            <div class="code-lines commentable" tabindex="0" role="group" aria-label="Diff. Arrows pick a line, and Enter comments"
                on:click=move |event| comment_on(&event) on:keydown=on_key>
                {keyed(key, rows)}
            </div>
        }
        .into_any()
    }

    /// A file that is all new, or all gone, has only one side.
    fn is_split(self) -> bool {
        let has_both = self
            .file
            .with_value(|it| it.from.is_some() && it.to.is_some());
        has_both && self.shared.is_wide.get()
    }

    fn rows(self, all: &[Line], anchors: &[Anchor]) -> AnyView {
        let path = self.file.read_value().path.clone();
        let is_split = self.is_split();
        let layout = match is_split {
            true => side_by_side(all),
            false => (0..all.len()).map(|place| [None, Some(place)]).collect(),
        };
        let mut rows = Vec::new();
        for [left, right] in layout {
            let mut places: Vec<_> = left.into_iter().chain(right).collect();
            places.dedup();
            rows.extend(
                places
                    .iter()
                    .filter(|it| all[**it].gap > 0)
                    .map(|it| lines::gap(all[*it].gap)),
            );
            let old = left.map(|place| lines::line(&all[place], all[place].old, place));
            let new = right
                .map(|place| lines::line(&all[place], all[place].new.or(all[place].old), place));
            if is_split {
                let blank = || group("code-line blank", Vec::new());
                rows.push(group(
                    "code-pair",
                    vec![old.unwrap_or_else(blank), new.unwrap_or_else(blank)],
                ));
            } else {
                rows.extend(new);
            }
            let commented = places
                .into_iter()
                .map(|place| Anchor::of(&path, &all[place]));
            let commented = commented.filter(|anchor| anchors.contains(anchor));
            rows.extend(commented.map(|anchor| self.shared.comments.editor(anchor)));
        }
        rows.into_any()
    }
}

fn line_of(event: &web_sys::Event) -> Option<Element> {
    event_target::<Element>(event).closest("[data-line]").ok()?
}

/// Moves the focus up or down a line.
fn move_between_lines(event: &KeyboardEvent) -> Option<()> {
    let target: Element = event_target(event);
    let step = match event.key().as_str() {
        _ if target.local_name() == "textarea" => return None,
        "ArrowDown" => 1,
        "ArrowUp" => -1,
        _ => return None,
    };
    let all = target
        .closest(".code-lines")
        .ok()??
        .query_selector_all("[data-line]")
        .ok()?;
    let now = (0..all.length()).find(|place| all.get(*place).is_some_and(|it| it == *target));
    let next = now.map_or(Some(0), |place| place.checked_add_signed(step))?;
    let line: HtmlElement = all.get(next)?.unchecked_into();
    event.prevent_default();
    line.focus().ok()
}
