//! Committing chosen files, and pushing.

use leptos::prelude::*;

use crate::{
    components::{
        code::verbatim,
        controls::{
            failure, form, group, line_counts, live, loaded, nothing, path, text, text_area,
        },
    },
    hooks::{CallState, Chat, use_call, use_stored},
    state::text::reveal,
    ws_types::{
        changes::{ChangeScope, ChangedFile, Changes, ListChanges},
        git::{Commit, Push},
    },
};

/// The sheet's content.
pub fn commit(chat: Chat) -> AnyView {
    let message = use_stored(format!("commit:{}", chat.session_id()));
    let printed = RwSignal::new(None::<String>);
    let uncommitted = use_call(move || {
        printed.track();
        Some(ListChanges {
            session_id: chat.session_id(),
            scope: ChangeScope::Uncommitted,
        })
    });
    let committing = CallState::default();
    let files = loaded(uncommitted, move |changes| match changes.files.is_empty() {
        true => text("muted", "Everything is committed."),
        false => untrack(|| commit_form(chat, changes, message, committing, printed)),
    });
    let output = move || {
        printed
            .get()
            .map_or_else(nothing, |it| group("card", vec![verbatim(&it)]))
    };

    let pushing = CallState::default();
    let push = move |_| {
        let session_id = chat.session_id();
        pushing.run(Push { session_id }, move |done| {
            printed.set(Some(done.output))
        });
    };
    let branch = move || {
        chat.session
            .get()
            .and_then(|it| it.branch.clone())
            .unwrap_or_default()
    };
    let label = move || match pushing.busy.get() {
        true => "Pushing…".to_owned(),
        false => format!("Push {}", branch()),
    };
    let is_busy = move || pushing.busy.get() || committing.busy.get();
    view! {
        <div class="stack commit">
            {files}
            {live(output)}
            {failure(pushing)}
            <button class="button" disabled=is_busy on:click=push><span class="truncate">{label}</span></button>
        </div>
    }
    .into_any()
}

/// The files that this session changed are chosen at first.
fn commit_form(
    chat: Chat,
    changes: Changes,
    message: RwSignal<String>,
    action: CallState,
    printed: RwSignal<Option<String>>,
) -> AnyView {
    let is_own_turn = |place: &usize| changes.turns[*place].session_id == chat.session_id();
    let with_choice = |file: &ChangedFile| {
        (
            file.clone(),
            RwSignal::new(file.turns.iter().any(is_own_turn)),
        )
    };
    let files: Vec<_> = changes.files.iter().map(with_choice).collect();
    let row = |(file, is_chosen): &(ChangedFile, RwSignal<bool>)| {
        let is_chosen = *is_chosen;
        view! {
            <label class="check">
                <input type="checkbox" prop:checked=move || is_chosen.get() on:change=move |event| is_chosen.set(event_target_checked(&event)) />
                {path("mono", reveal(&file.path))}
                {line_counts(file.added, file.removed)}
            </label>
        }
        .into_any()
    };
    let choices = StoredValue::new(Vec::from_iter(files.iter().map(|(_, it)| *it)));
    let has_all = move || choices.read_value().iter().all(|it| it.get());
    let choose_all = move |event| {
        let is_chosen = event_target_checked(&event);
        choices.read_value().iter().for_each(|it| it.set(is_chosen));
    };
    let all = view! { <label class="check strong"><input type="checkbox" prop:checked=has_all on:change=choose_all />"All files"</label> };
    let rows = [all.into_any()].into_iter().chain(files.iter().map(row));
    let fields = vec![
        group("picker", rows.collect()),
        text_area("Commit message", "", message),
    ];
    form(action, "Commit", fields, move || {
        let chosen = files
            .iter()
            .filter(|(_, is_chosen)| is_chosen.get_untracked());
        let paths = chosen.flat_map(|(file, _)| file.old_path.iter().chain([&file.path]));
        let request = Commit {
            session_id: chat.session_id(),
            paths: paths.cloned().collect(),
            message: message.get_untracked(),
        };
        action.run(request, move |done| {
            message.set(String::new());
            printed.set(Some(done.output));
        });
    })
}
