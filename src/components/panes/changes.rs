//! The changes of one scope: a list of files, their diffs, and what can be done with them.

use std::sync::Arc;

use leptos::{html, prelude::*};

use super::changes_state::ChangesState;
use super::{changed_file::changed_file, comments::Comments, commit::commit};
use crate::{
    browser::{self, SizeObserver, api},
    components::{
        controls::{
            button, empty, failure, group, icon_button, keyed, line_counts, live, loading, nothing,
            path, problem, text, when,
        },
        icon::{icon, icons},
        modal::modal,
        start_review::start_review,
    },
    hooks::{CallState, Chat, SidePane, use_call},
    state::{
        changes::{SCOPES, counted},
        text::reveal,
    },
    ws_types::{
        Status,
        changes::{ChangeScope, ChangedFile, ListChanges, MarkChangesSeen},
    },
};

/// From this width on, a diff is side by side.
const SPLIT_PX: i32 = 860;

/// The changes that the chat's pane asks for.
pub fn changes(chat: Chat) -> AnyView {
    let scope = Memo::new(move |before: Option<&ChangeScope>| match chat.pane.get() {
        Some(SidePane::Changes(scope)) => scope,
        _ => before.cloned().unwrap_or_default(),
    });
    let refresh = Trigger::new();
    let progress = Memo::new(move |_| chat.session.get().map(|it| (it.status, it.changes)));
    let reply = use_call(move || {
        refresh.track();
        progress.track();
        Some(ListChanges {
            session_id: chat.session_id(),
            scope: scope.get(),
        })
    });
    Effect::watch(move || scope.get(), move |_, _, _| reply.set(None), false);
    let shared = ChangesState {
        chat,
        scope,
        refresh,
        changes: Memo::new(move |_| reply.get()?.ok().map(Arc::new)),
        comments: Comments::new(chat),
        is_wide: RwSignal::new(false),
        reverting: CallState::default(),
        reverted: RwSignal::new(None),
    };
    mark_seen_on_leaving(shared);

    let scroller = NodeRef::<html::Div>::new();
    let observer = StoredValue::new_local(None);
    scroller.on_load(move |element| {
        let measured = element.clone();
        let measure = move || {
            let is_wide = measured.offset_width() >= SPLIT_PX;
            shared
                .is_wide
                .try_maybe_update(|it| (std::mem::replace(it, is_wide) != is_wide, ()));
        };
        observer.set_value(SizeObserver::of_scroller(&element, measure));
    });
    let state = move || match &*reply.read() {
        None => loading(),
        Some(Err(why)) => problem(why.clone()),
        Some(Ok(changes)) if changes.files.is_empty() => empty(
            icons::CHANGES,
            "No changes",
            "Files show here when a tool or a command changes them.",
            nothing(),
        ),
        Some(Ok(_)) => nothing(),
    };
    let notes = move || {
        let changes = shared.changes.get().unwrap_or_default();
        let note = |note: &String| group("callout", vec![text("", note)]);
        changes.notes.iter().map(note).collect_view().into_any()
    };
    view! {
        {toolbar(shared)}
        <div class="pane-scroll" node_ref=scroller>
            <div>{live(notes)}{file_list(shared, scroller)}{live(state)}<div class="changed-files">{cards(shared)}</div></div>
        </div>
        {footer(shared)}
    }
    .into_any()
}

/// What was on screen counts as seen once the view is closed.
fn mark_seen_on_leaving(shared: ChangesState) {
    let session_id = shared.chat.session_id();
    let shown = ArcRwSignal::new(None);
    let latest = shown.clone();
    Effect::new(move || {
        if let Some(snapshot) = shared.changes.get().and_then(|it| it.snapshot.clone()) {
            latest.set(Some(snapshot));
        }
    });
    on_cleanup(move || {
        if let Some(snapshot) = shown.get_untracked() {
            let request = MarkChangesSeen {
                session_id,
                snapshot,
            };
            browser::spawn(async move { drop(api::call(&request).await) });
        }
    });
}

fn toolbar(shared: ChangesState) -> AnyView {
    let option = move |(place, (scope, label)): (usize, (ChangeScope, &'static str))| {
        view! { <option value=place.to_string() prop:selected=move || shared.scope.get() == scope>{label}</option> }
    };
    let is_one_turn = move || matches!(shared.scope.get(), ChangeScope::Turn(_));
    let choose = move |event| {
        let place: usize = event_target_value(&event).parse().unwrap_or_default();
        let scope = SCOPES[place].0.clone();
        shared.chat.pane.set(Some(SidePane::Changes(scope)));
    };
    view! {
        <div class="pane-tools">
            <select class="field" aria-label="Which changes" on:change=choose>
                {SCOPES.into_iter().enumerate().map(option).collect_view()}
                <option disabled hidden=move || !is_one_turn() prop:selected=is_one_turn>"One turn"</option>
            </select>
            {icon_button(icons::REFRESH, "Refresh", move || shared.refresh.notify())}
        </div>
    }
    .into_any()
}

fn cards(shared: ChangesState) -> AnyView {
    let key = |file: &ChangedFile| format!("{}\0{:?}", file.path, (&file.from, &file.to));
    let files = move || shared.changes.get().unwrap_or_default();
    let draw = move |key: String| {
        let name = key.split('\0').next().unwrap_or_default();
        let changes = files();
        match changes
            .files
            .binary_search_by(|it| it.path.as_str().cmp(name))
        {
            Ok(place) => changed_file(shared, changes.files[place].clone()),
            Err(_) => nothing(),
        }
    };
    keyed(move || files().files.iter().map(key).collect(), draw)
}

/// The totals, which open into a list that leads to each file.
fn file_list(shared: ChangesState, scroller: NodeRef<html::Div>) -> AnyView {
    let is_open = RwSignal::new(false);
    let go_to = move |place: usize| {
        let selector = format!(".changed-files > :nth-child({})", place + 1);
        if let Some(Ok(Some(card))) = scroller
            .get_untracked()
            .map(|it| it.query_selector(&selector))
        {
            card.scroll_into_view();
        }
    };
    let row = move |(place, file): (usize, &ChangedFile)| {
        let counts = match file.binary {
            true => text("muted", "Binary"),
            false => line_counts(file.added, file.removed),
        };
        view! { <button class="item single" on:click=move |_| go_to(place)>{path("mono", reveal(&file.path))}{counts}</button> }
    };
    live(move || {
        let Some(changes) = shared.changes.get().filter(|it| !it.files.is_empty()) else {
            return nothing();
        };
        let totals = changes.totals;
        let base = changes
            .base
            .as_ref()
            .map(|it| text("truncate muted", format!("against {it}")));
        let rows = move || {
            changes
                .files
                .iter()
                .enumerate()
                .map(row)
                .collect_view()
                .into_any()
        };
        view! {
            <div class="file-list">
                <button aria-expanded=move || is_open.get().to_string() on:click=move |_| is_open.update(|it| *it = !*it)>
                    {icon(icons::NEXT)}{text("strong", counted(totals.files, "file"))}
                    {line_counts(totals.added, totals.removed)}{base}
                </button>
                {when(move || is_open.get(), rows)}
            </div>
        }
        .into_any()
    })
}

fn footer(shared: ChangesState) -> AnyView {
    let chat = shared.chat;
    let is_committing = RwSignal::new(false);
    let is_forwarding = RwSignal::new(false);
    Effect::watch(
        move || is_committing.get(),
        move |_, _, _| shared.refresh.notify(),
        false,
    );
    let undo = move || {
        let Some((name, rollback)) = shared.reverted.get() else {
            return nothing();
        };
        let undo = button("button small", icons::UNDO, "Undo", move || {
            shared.undo_revert(rollback.clone())
        });
        let words = format!("Reverted {}", reveal(&name));
        view! { <div class="line reverted" role="status">{text("truncate", words)}{undo}</div> }
            .into_any()
    };
    let written = Memo::new(move |_| shared.comments.written().len());
    let is_running = Memo::new(move |_| {
        chat.session
            .get()
            .is_some_and(|it| it.status != Status::Ended)
    });
    let send = move || {
        shared.comments.send();
        if browser::is_narrow() {
            chat.pane.set(None);
        }
    };
    let send = move || match written.get() {
        0 => nothing(),
        _ if !is_running.get() => text("muted", "Resume the session to send your comments."),
        count => button(
            "button primary",
            icons::SEND,
            &format!("Send {}", counted(count as u64, "comment")),
            send,
        ),
    };
    let is_in_git = move || chat.session.get().is_some_and(|it| it.branch.is_some());
    let in_git = move || {
        vec![
            button("button", icons::REVIEW, "Send to…", move || {
                is_forwarding.set(true)
            }),
            button("button", icons::CHECK, "Commit…", move || {
                is_committing.set(true)
            }),
        ]
        .into_any()
    };
    view! {
        <footer class="pane-footer">
            {failure(shared.reverting)}
            {live(undo)}
            {live(send)}
            {when(is_in_git, in_git)}
        </footer>
        {modal("Commit and push", is_committing, move || commit(chat))}
        {modal("Send the changes to…", is_forwarding, move || start_review(chat, None, is_forwarding))}
    }
    .into_any()
}
