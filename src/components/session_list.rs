//! The sessions: what needs the user first, then each project's, and last what has ended.

use leptos::prelude::*;

use super::{
    controls::{
        button, empty, group, icon_button, if_full, keyed, line_counts, live, loading, nothing,
        problem, session_badges, status, text,
    },
    icon::{icon, icons},
    inbox::inbox_button,
    modal::modal,
    parts,
    resume::interrupted_banner,
};
use crate::{
    browser,
    hooks::{Route, use_call, use_clock, use_connection, use_route},
    state::{
        outline::{Section, last_active, outline},
        text::{agent_label, ago, folder_name, on_machine, reveal, session_title},
    },
    ws_types::{
        Millis, Session, SessionId,
        search::{Hit, SearchChats},
    },
};

const CLOCK_MS: u32 = 30_000;
/// Begins the key of a section's heading. Any other key is a session's id.
const HEADING: &str = "#";

fn fits(session: &Session, query: &str) -> bool {
    let branch = session.branch.clone().unwrap_or_default();
    let texts = [
        &session.title,
        &session.cwd,
        &session.last_message,
        &session.agent_label,
        &branch,
        &session.machine,
    ];
    texts
        .iter()
        .any(|text| browser::lowercase(text).contains(query))
}

fn heading_key(section: &Section) -> String {
    format!("{HEADING}{section:?}")
}

pub fn session_list(starting: RwSignal<bool>) -> AnyView {
    let query = RwSignal::new(String::new());
    let is_configuring = RwSignal::new(false);
    let is_looking_back = RwSignal::new(false);
    view! {
        <nav class="sidebar" aria-label="Sessions">
            <header class="bar">
                <span class="logo">{icon(icons::LOGO)}</span>
                <h1>"Beckon"</h1>
                {inbox_button()}
                {icon_button(icons::CLOCK, "History", move || is_looking_back.set(true))}
                {icon_button(icons::SETTINGS, "Settings", move || is_configuring.set(true))}
            </header>
            <div class="sidebar-tools">
                {if_full(move || button("button primary", icons::PLUS, "New session", move || starting.set(true)))}
                <input class="field" type="search" placeholder="Search" aria-label="Search sessions"
                    on:input=move |event| query.set(event_target_value(&event).trim().into()) />
            </div>
            {if_full(interrupted_banner)}
            <div class="sessions">{rows(query)}</div>
        </nav>
        {modal("History", is_looking_back, parts::history)}
        {modal("Settings", is_configuring, parts::settings)}
    }
    .into_any()
}

fn rows(query: RwSignal<String>) -> AnyView {
    let connection = use_connection();
    let route = use_route();
    let now = use_clock(CLOCK_MS);
    let sections = Memo::new(move |_| {
        let query = browser::lowercase(&query.read());
        let mut sessions = connection.sessions()?;
        sessions.retain(|session| fits(session, &query));
        Some(outline(sessions, route.session.read().as_ref()))
    });
    let unfolded = RwSignal::new(Vec::<Section>::new());
    let is_shown = move |section: &Section| {
        !section.is_folded() || unfolded.read().contains(section) || !query.read().is_empty()
    };
    let keys = move || {
        let mut keys = Vec::new();
        for (section, ids) in sections.get().unwrap_or_default() {
            keys.push(heading_key(&section));
            if is_shown(&section) {
                keys.extend(ids.into_iter().map(|id| id.0));
            }
        }
        keys
    };
    let draw = move |key: String| {
        if !key.starts_with(HEADING) {
            return session_row(key.into(), now);
        }
        live(move || {
            let all = sections.get().unwrap_or_default();
            let Some((section, ids)) = all.into_iter().find(|(it, _)| heading_key(it) == key)
            else {
                return nothing();
            };
            heading(section.clone(), ids.len(), is_shown(&section), unfolded)
        })
    };
    let hits = use_call(move || {
        let query = query.get();
        (!query.is_empty()).then_some(SearchChats { query, limit: None })
    });
    let rest = move || {
        let has_sessions = sections.read().as_ref().map(|it| !it.is_empty());
        match (has_sessions, hits.get()) {
            (None, _) => loading(),
            (_, Some(Ok(hits))) if !hits.is_empty() => hit_rows(hits, now.get_untracked()),
            (_, Some(Err(why))) => problem(why),
            (Some(false), _) if query.read().is_empty() => empty(
                icons::TERMINAL,
                "No sessions yet",
                "Start one here, or type “beckon claude” in a project.",
                nothing(),
            ),
            (Some(false), Some(_)) => empty(
                icons::SEARCH,
                "No session matches",
                "Past conversations are under New session.",
                nothing(),
            ),
            _ => nothing(),
        }
    };
    vec![keyed(keys, draw), live(rest)].into_any()
}

fn heading(
    section: Section,
    count: usize,
    is_shown: bool,
    unfolded: RwSignal<Vec<Section>>,
) -> AnyView {
    let (picture, name) = match &section {
        Section::NeedsYou => (icons::BELL, "Needs you"),
        Section::Pinned => (icons::PIN, "Pinned"),
        Section::Project { machine, path } => {
            (icons::FOLDER, &*on_machine(machine, folder_name(path)))
        }
        Section::Ended => (icons::NEXT, "Ended"),
        Section::Archived => (icons::NEXT, "Archived"),
    };
    if !section.is_folded() {
        let path = match &section {
            Section::Project { path, .. } => Some(path.clone()),
            _ => None,
        };
        return view! { <h2 class="project" title=path>{icon(picture)}{text("truncate", name)}</h2> }.into_any();
    }
    let label = format!("{name} · {count}");
    let toggle = move |_| match is_shown {
        true => unfolded.write().retain(|it| *it != section),
        false => unfolded.write().push(section.clone()),
    };
    view! { <button class="project" aria-expanded=is_shown.to_string() on:click=toggle>{icon(picture)}{label}</button> }.into_any()
}

fn hit_rows(hits: Vec<Hit>, now: Millis) -> AnyView {
    let route = use_route();
    let row = |hit: Hit| {
        let about = [hit.title, hit.agent_label, ago(hit.at, now)].join(" · ");
        let open = move |_| {
            route.go(Some(&hit.session_id));
            route
                .found
                .set(Some((hit.session_id.clone(), hit.item_id.clone())));
        };
        view! { <button class="item hit" on:click=open>{text("excerpt", reveal(&hit.excerpt))}{text("truncate muted", about)}</button> }
    };
    view! {
        <h2 class="project">{icon(icons::SEARCH)}"In chats"</h2>
        {hits.into_iter().map(row).collect_view()}
    }
    .into_any()
}

fn session_row(id: SessionId, now: ReadSignal<Millis>) -> AnyView {
    let connection = use_connection();
    let route = use_route();
    let address = Route::address(Some(&id));
    let id = StoredValue::new(id);
    let session = Memo::new(move |_| connection.session(&id.read_value()));
    let open = move |event: web_sys::MouseEvent| {
        if !(event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            route.go(Some(&id.get_value()));
        }
    };
    let content = move || {
        session.get().map_or_else(nothing, |it| {
            summary(&it, connection.server_time(now.get()))
        })
    };
    let current =
        move || (route.session.read().as_ref() == Some(&id.read_value())).then_some("page");
    view! { <a class="item" href=address aria-current=current on:click=open>{live(content)}</a> }
        .into_any()
}

fn summary(session: &Session, now: Millis) -> AnyView {
    let unread = match session.unread {
        true => view! { <span class="unread" role="img" aria-label="Unread" /> }.into_any(),
        false => nothing(),
    };
    let title = text("truncate strong", session_title(session));
    let latest = match &session.trouble {
        Some(trouble) => &trouble.cause,
        None if session.last_message.is_empty() => "No messages yet",
        None => &session.last_message,
    };
    let mut facts = vec![agent_label(session)];
    facts.extend(Some(session.machine.as_str()).filter(|it| !it.is_empty()));
    facts.extend(session.branch.as_deref());
    let totals = session.changes;
    let changes = match totals.files {
        0 => nothing(),
        _ => line_counts(totals.added, totals.removed),
    };
    let time = text("muted time", ago(last_active(session), now));
    vec![
        group("line", vec![unread, title, status(session)]),
        group(
            "line",
            vec![text("truncate muted", latest), session_badges(session)],
        ),
        group(
            "line session-facts",
            vec![text("truncate muted", facts.join(" · ")), changes, time],
        ),
    ]
    .into_any()
}
