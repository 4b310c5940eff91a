//! Removing a session's worktree, after naming all that would go with it.

use leptos::prelude::*;

use crate::{
    components::{
        controls::{button, failure, group, loaded, text},
        icon::icons,
    },
    hooks::{CallState, Chat, use_call},
    state::{Tone, text::reveal},
    ws_types::git::{PreviewRemoveWorktree, RemoveWorktree, WorktreeRemoval},
};

/// The sheet's content.
pub fn remove_worktree(chat: Chat, open: RwSignal<bool>) -> AnyView {
    let action = CallState::default();
    let preview = use_call(move || {
        // A refusal may mean that it has changed.
        action.error.track();
        let session_id = chat.session_id();
        Some(PreviewRemoveWorktree { session_id })
    });
    loaded(preview, move |removal| {
        let loses_work = !removal.uncommitted.is_empty()
            || (removal.branch.is_none() && !removal.unmerged.is_empty());
        let label = if loses_work {
            "Remove it and discard this work"
        } else {
            "Remove it"
        };
        let mut parts = findings(&removal);
        let request = RemoveWorktree {
            session_id: chat.session_id(),
            plan_id: removal.plan_id,
        };
        let remove = move || {
            action.run(request.clone(), move |()| {
                open.set(false);
                chat.connection
                    .notify(Tone::Info, "The worktree was removed");
            });
        };
        parts.extend([
            failure(action),
            button("button", "", "Keep it", move || open.set(false)),
            button("button danger", icons::TRASH, label, remove),
        ]);
        group("stack", parts)
    })
}

fn findings(removal: &WorktreeRemoval) -> Vec<AnyView> {
    let unmerged = match &removal.branch {
        Some(branch) => format!("Not merged. The branch {branch} stays, with these commits:"),
        None => "On no branch. These commits would be lost:".into(),
    };
    let lists = [
        (
            "Not committed. These would be lost:".into(),
            &removal.uncommitted,
        ),
        (unmerged, &removal.unmerged),
        ("Ignored by git, and removed too:".into(), &removal.ignored),
    ];
    let mut parts = vec![text("mono", reveal(&removal.folder))];
    for (heading, entries) in lists.into_iter().filter(|(_, it)| !it.is_empty()) {
        let list = view! { <pre class="quoted" tabindex="0">{reveal(&entries.join("\n"))}</pre> };
        parts.push(group(
            "stack tight",
            vec![text("strong", heading), list.into_any()],
        ));
    }
    if removal.uncommitted.is_empty() && removal.unmerged.is_empty() {
        parts.push(text(
            "",
            "It holds no work that is not committed and merged.",
        ));
    }
    parts
}
