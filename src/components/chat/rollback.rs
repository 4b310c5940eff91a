//! Going back and undoing it: the buttons in the chat, and the sheets that preview the files.

use leptos::prelude::*;

use crate::{
    browser,
    components::{
        controls::{button, form, group, live, loaded, nothing, segments, text, when},
        icon::icons,
        modal::modal,
    },
    hooks::{CallState, Chat, use_call},
    state::{
        rollback::{FileGroup, Selection, can_go_back},
        text::{ago, excerpt, reveal},
    },
    ws_types::{
        ItemId, Rights,
        rollback::{
            ApplyRollback, FileAction, FileChange, ListRollbacks, PastRollback, PreviewRollback,
            PreviewUndo, UndoRollback,
        },
    },
};

/// A group lists no more files than this. Its own box chooses the rest too.
const MAX_LISTED: usize = 200;
const UNDO: &str = "undo";
const FINISH: &str = "finish";

/// A message's "Go back" button, where going back can work, and its sheet.
pub fn go_back(chat: Chat, item: ItemId, message: &str) -> AnyView {
    let open = RwSignal::new(false);
    let item = StoredValue::new(item);
    let quote = excerpt(message, 80);
    let is_reachable = move || {
        let row = chat.row(&item.read_value());
        let oldest = chat.oldest_reachable.get();
        row.zip(oldest)
            .is_some_and(|(row, oldest)| row.parent.is_none() && row.seq >= oldest)
    };
    let is_offered = Memo::new(move |_| {
        chat.connection.rights() == Rights::Full
            && chat.session.read().as_deref().is_some_and(can_go_back)
            && is_reachable()
    });
    let offer = when(
        move || is_offered.get(),
        move || {
            button("button small quiet", icons::UNDO, "Go back", move || {
                open.set(true)
            })
        },
    );
    let sheet = modal("Go back to before this message", open, move || {
        go_back_sheet(chat, item, quote.clone(), open)
    });
    vec![group("row-actions", vec![offer]), sheet].into_any()
}

fn go_back_sheet(
    chat: Chat,
    item: StoredValue<ItemId>,
    quote: String,
    open: RwSignal<bool>,
) -> AnyView {
    let plan = use_call(move || {
        Some(PreviewRollback {
            session_id: chat.session_id(),
            item_id: item.get_value(),
        })
    });
    let content = loaded(plan, move |plan| {
        let selection = RwSignal::new(Selection::new(plan));
        let effect = format!("The agent forgets “{quote}” and everything after it.");
        let fields = vec![text("", effect), files(selection)];
        // This row goes when the conversation does, so what came of it is told in a toast.
        form(CallState::default(), "Go back", fields, move || {
            let call = ApplyRollback {
                session_id: chat.session_id(),
                item_id: item.get_value(),
                choice: selection.read_untracked().choice(),
            };
            chat.connection.run_then(call, "Went back");
            open.set(false);
        })
    });
    group("rollback", vec![content])
}

/// The "Undo for files" button of a notice that marks one of Beckon's rollbacks, and its sheet.
pub fn undo(chat: Chat, row: ItemId) -> AnyView {
    let open = RwSignal::new(false);
    let row = StoredValue::new(row);
    let list = move || {
        Some(ListRollbacks {
            session_id: chat.session_id(),
        })
    };
    let own = move |all: &[PastRollback]| all.iter().position(|it| it.item_id == *row.read_value());
    let known = use_call(list);
    let offer = when(
        move || matches!(&*known.read(), Some(Ok(all)) if own(all).is_some()),
        move || {
            button("button small quiet", "", "Undo for files", move || {
                open.set(true)
            })
        },
    );
    let sheet = modal("Undo for files", open, move || {
        let content = loaded(use_call(list), move |all| {
            let place = own(&all).unwrap_or_default();
            undo_sheet(chat, all, place, open)
        });
        group("rollback", vec![content])
    });
    vec![offer, sheet].into_any()
}

/// Going further back removes earlier marks from the chat, so each sheet offers all the rollbacks.
fn undo_sheet(chat: Chat, all: Vec<PastRollback>, first: usize, open: RwSignal<bool>) -> AnyView {
    let place = RwSignal::new(first);
    let option = |(index, past): (usize, &PastRollback)| {
        let label = format!("{} · {}", ago(past.at, browser::now()), past.label);
        view! { <option value=index.to_string() selected=index == first>{label}</option> }
    };
    let options = all.iter().enumerate().map(option).collect_view();
    let on_change = move |event| place.set(event_target_value(&event).parse().unwrap_or_default());
    let picker = view! {
        <label class="labelled">
            <span>"Rollback"</span>
            <select class="field" on:change=on_change>{options}</select>
        </label>
    };
    let preview = keyed_on(place, move |place| match all.get(place) {
        Some(past) => undo_preview(chat, past.clone(), open),
        None => nothing(),
    });
    group("stack", vec![picker.into_any(), preview])
}

/// Made anew, with signals of its own, whenever `place` changes.
fn keyed_on(
    place: RwSignal<usize>,
    draw: impl Fn(usize) -> AnyView + Send + Sync + 'static,
) -> AnyView {
    live(move || {
        let place = place.get();
        untrack(|| draw(place))
    })
}

fn undo_preview(chat: Chat, past: PastRollback, open: RwSignal<bool>) -> AnyView {
    let id = StoredValue::new(past.rollback_id);
    let way = RwSignal::new(UNDO.to_owned());
    let plan = use_call(move || {
        Some(PreviewUndo {
            session_id: chat.session_id(),
            rollback_id: Some(id.get_value()),
            finish: way.get() == FINISH,
        })
    });
    let mut parts = Vec::new();
    if past.unfinished {
        let ways = vec![
            (UNDO.into(), "Undo it".into()),
            (FINISH.into(), "Finish it".into()),
        ];
        parts.push(segments(
            "It stopped before every file had changed",
            ways,
            way,
        ));
    }
    parts.push(loaded(plan, move |plan| {
        let has_files = !plan.files.is_empty() || !plan.left.is_empty();
        let selection = RwSignal::new(Selection::new(plan));
        let finish = way.get_untracked() == FINISH;
        if !has_files {
            return group(
                "stack",
                vec![text("", "There is nothing to change."), files(selection)],
            );
        }
        let label = if finish { "Finish" } else { "Undo" };
        let fields = vec![
            text("", "The conversation stays as it is."),
            files(selection),
        ];
        form(CallState::default(), label, fields, move || {
            let call = UndoRollback {
                session_id: chat.session_id(),
                rollback_id: Some(id.get_value()),
                finish,
                choice: selection.read_untracked().choice(),
            };
            // The chat gains a notice of what was done.
            chat.connection.run_then(call, "");
            open.set(false);
        })
    }));
    group("stack", parts)
}

/// A preview's warnings, and its files by whose change they are.
fn files(selection: RwSignal<Selection>) -> AnyView {
    let shown = selection.read_untracked();
    let groups = shown.groups();
    let mut parts = Vec::new();
    if !groups.is_empty() || shown.notes().next().is_none() {
        parts.push(live(move || text("strong", selection.read().summary())));
    }
    parts.extend(shown.notes().map(|note| text("callout", reveal(note))));
    drop(shown);
    parts.extend(groups.into_iter().map(|it| file_group(selection, it)));
    group("stack tight", parts)
}

fn file_group(selection: RwSignal<Selection>, FileGroup { whose, files }: FileGroup) -> AnyView {
    let heading = vec![
        text("strong", reveal(&whose)),
        text("muted", files.len().to_string()),
    ];
    let mut rows = vec![check(selection, files.clone(), heading)];
    for file in files.iter().take(MAX_LISTED) {
        let badge = match file.action {
            FileAction::Delete => "badge red",
            FileAction::Recreate => "badge green",
            FileAction::Restore => "badge",
        };
        let label = vec![
            text("mono", reveal(&file.path)),
            text(badge, file.action.label()),
        ];
        rows.push(check(selection, vec![file.clone()], label));
    }
    if files.len() > MAX_LISTED {
        let more = format!("and {} more", files.len() - MAX_LISTED);
        rows.push(text("check muted", more));
    }
    group("card file-group", rows)
}

/// A box that chooses these files.
fn check(selection: RwSignal<Selection>, files: Vec<FileChange>, label: Vec<AnyView>) -> AnyView {
    let total = files.len();
    let files = StoredValue::new(files);
    let chosen = Memo::new(move |_| selection.read().count(&files.read_value()));
    view! {
        <label class="check">
            <input
                type="checkbox"
                prop:checked=move || chosen.get() == total
                prop:indeterminate=move || (1..total).contains(&chosen.get())
                on:change=move |_| selection.write().toggle(&files.read_value())
            />
            {label}
        </label>
    }
    .into_any()
}
