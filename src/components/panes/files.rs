//! Browsing and reading a session's project.

use leptos::prelude::*;

use super::lines;
use crate::{
    components::{
        controls::{
            button, empty, failure, group, icon_button, in_view, keyed, live, loaded, nothing, path,
        },
        icon::{icon, icons},
    },
    hooks::{CallState, Chat, SidePane, use_call},
    state::{changes::counted, place::FilePlace, text::reveal},
    ws_types::content::{CompleteFile, FileView, Line, ListFiles, ViewFile},
};

/// How many lines are shown above one that is asked for.
const LINES_ABOVE: usize = 100;

fn parent_of(path: &str) -> String {
    path.rsplit_once('/')
        .map_or("", |(parent, _)| parent)
        .into()
}

fn open(chat: Chat, place: Option<FilePlace>) {
    chat.pane.set(Some(SidePane::Files(place)));
}

/// The file that the chat's pane names, or else a folder.
pub fn files(chat: Chat) -> AnyView {
    let place = Memo::new(move |_| match chat.pane.get() {
        Some(SidePane::Files(place)) => place,
        _ => None,
    });
    let folder = RwSignal::new(String::new());
    let draw = move |_| match place.get() {
        Some(place) => file(chat, place, folder),
        None => browser(chat, folder),
    };
    keyed(move || vec![format!("{:?}", place.get())], draw)
}

fn entry(picture: &'static str, label: &str, on_click: impl Fn() + 'static) -> AnyView {
    view! { <button class="item single" on:click=move |_| on_click()>{icon(picture)}{path("", reveal(label))}</button> }.into_any()
}

fn file_entry(chat: Chat, label: &str, path: String) -> AnyView {
    let place = FilePlace { path, line: None };
    entry(icons::FILE, label, move || open(chat, Some(place.clone())))
}

fn browser(chat: Chat, folder: RwSignal<String>) -> AnyView {
    let query = RwSignal::new(String::new());
    let is_searching = Memo::new(move |_| !query.read().trim().is_empty());
    let content = move |_| match is_searching.get() {
        true => found_files(chat, query),
        false => listing(chat, folder),
    };
    view! {
        <div class="pane-tools">
            <input class="field" type="search" placeholder="Find a file" aria-label="Find a file" autocapitalize="none"
                on:input=move |event| query.set(event_target_value(&event)) />
        </div>
        <div class="pane-scroll entries">{keyed(move || vec![is_searching.get().to_string()], content)}</div>
    }
    .into_any()
}

fn found_files(chat: Chat, query: RwSignal<String>) -> AnyView {
    let found = use_call(move || {
        Some(CompleteFile {
            session_id: chat.session_id(),
            query: query.read().trim().into(),
        })
    });
    loaded(found, move |paths| match paths.is_empty() {
        true => empty(
            icons::SEARCH,
            "No file matches",
            "What git ignores is not searched.",
            nothing(),
        ),
        false => Vec::from_iter(paths.iter().map(|it| file_entry(chat, it, it.clone()))).into_any(),
    })
}

fn listing(chat: Chat, folder: RwSignal<String>) -> AnyView {
    let draw = move |here: String| {
        let parent = parent_of(&here);
        let up = (!here.is_empty())
            .then(|| entry(icons::BACK, &here, move || folder.set(parent.clone())));
        let request = ListFiles {
            session_id: chat.session_id(),
            path: here.clone(),
        };
        let entries = loaded(use_call(move || Some(request.clone())), move |entries| {
            let mut rows = Vec::new();
            for it in entries {
                let whole = format!("{here}/{}", it.name)
                    .trim_start_matches('/')
                    .to_owned();
                rows.push(match it.is_folder {
                    true => entry(icons::FOLDER, &it.name, move || folder.set(whole.clone())),
                    false => file_entry(chat, &it.name, whole),
                });
            }
            rows.into_any()
        });
        (up, entries).into_any()
    };
    keyed(move || vec![folder.get()], draw)
}

fn file(chat: Chat, place: FilePlace, folder: RwSignal<String>) -> AnyView {
    let place = StoredValue::new(place);
    let wanted = place.read_value().line;
    let pages = RwSignal::new(Vec::<(usize, FileView)>::new());
    let action = CallState::default();
    let load = move |skip: usize, starts_over: bool| {
        let request = ViewFile {
            session_id: chat.session_id(),
            path: place.read_value().path.clone(),
            skip,
        };
        action.run(request, move |page| {
            folder.set(parent_of(&page.path));
            pages.write().retain(|_| !starts_over);
            pages.write().push((skip, page));
        });
    };
    load(wanted.unwrap_or_default().saturating_sub(LINES_ABOVE), true);

    let page = move |key: String| {
        let all = pages.read();
        let Some((_, page)) = all.iter().find(|(skip, _)| skip.to_string() == key) else {
            return nothing();
        };
        if let Some(binary) = page.binary.clone() {
            return group("binaries", vec![lines::binary("Binary", binary)]);
        }
        let row = |(place, line): (usize, &Line)| match lines::line(line, line.new, place) {
            row if line.new == wanted => in_view("wanted", row),
            row => row,
        };
        group(
            "code-lines",
            page.lines.iter().enumerate().map(row).collect(),
        )
    };
    let earlier = move || match pages.read().first() {
        Some((1.., _)) => button(
            "button small quiet show-more",
            "",
            "Show from the start",
            move || load(0, true),
        ),
        _ => nothing(),
    };
    let later = move || match pages.read().last() {
        Some((skip, page)) if page.more > 0 => {
            let label = format!("Show {}", counted(page.more as u64, "more line"));
            let next = skip + page.lines.len();
            button("button small quiet show-more", "", &label, move || {
                load(next, false)
            })
        }
        Some((0, page)) if page.lines.is_empty() && page.binary.is_none() => {
            empty(icons::FILE, "This file is empty", "", nothing())
        }
        _ => nothing(),
    };
    let name = move || {
        let known = pages.read().first().map(|(_, page)| page.path.clone());
        path(
            "mono",
            reveal(&known.unwrap_or_else(|| place.get_value().path)),
        )
    };
    let keys = move || {
        pages
            .read()
            .iter()
            .map(|(skip, _)| skip.to_string())
            .collect()
    };
    view! {
        <div class="pane-tools">{icon_button(icons::BACK, "Its folder", move || open(chat, None))}{live(name)}</div>
        <div class="pane-scroll" tabindex="0" role="group" aria-label="The file">
            {live(earlier)}{keyed(keys, page)}{failure(action)}{live(later)}
        </div>
    }
    .into_any()
}
