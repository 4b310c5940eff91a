//! A session's menu, and the sheets that it leads to.

use leptos::prelude::*;

use super::worktree::remove_worktree;
use crate::{
    components::{
        code::verbatim,
        controls::{button, failure, field, form, group, icon_button, nothing, text},
        icon::icons,
        modal::modal,
        start_review::start_review,
    },
    hooks::{CallState, Chat, use_route},
    state::text::agent_label,
    ws_types::{
        Capability, Session, Status,
        calls::{ArchiveSession, DeleteSession, EndSession, PinSession, RenameSession},
    },
};

/// Which of the sheets are open.
#[derive(Clone, Copy, Default)]
struct Sheets {
    menu: RwSignal<bool>,
    review: RwSignal<bool>,
    worktree: RwSignal<bool>,
    delete: RwSignal<bool>,
}

impl Sheets {
    fn go_to(self, sheet: RwSignal<bool>) {
        self.menu.set(false);
        sheet.set(true);
    }
}

/// The menu's button, with its sheets.
pub fn menu(chat: Chat) -> AnyView {
    let sheets = Sheets::default();
    vec![
        icon_button(icons::MORE, "Session menu", move || sheets.menu.set(true)),
        modal("Session", sheets.menu, move || items(chat, sheets)),
        modal("Send the changes to…", sheets.review, move || {
            start_review(chat, None, sheets.review)
        }),
        modal("Remove its worktree?", sheets.worktree, move || {
            remove_worktree(chat, sheets.worktree)
        }),
        modal("Delete this session?", sheets.delete, move || delete(chat)),
    ]
    .into_any()
}

fn items(chat: Chat, sheets: Sheets) -> AnyView {
    let Some(session) = chat.session.get_untracked() else {
        return nothing();
    };
    let action = CallState::default();
    let close = move |()| sheets.menu.set(false);
    let title = RwSignal::new(session.title.clone());
    let rename = move || {
        let session_id = chat.session_id();
        let title = title.get();
        action.run(RenameSession { session_id, title }, close);
    };
    let renaming = form(action, "Rename", vec![field("Title", "", title)], rename);
    let review = move || sheets.go_to(sheets.review);
    let mut items = vec![
        group("inline-form", vec![renaming]),
        button("button", icons::REVIEW, "Send the changes to…", review),
        group("halves", list_actions(chat, &session, action, sheets)),
    ];
    if session.status == Status::Ended {
        if session.in_worktree {
            let remove = move || sheets.go_to(sheets.worktree);
            items.push(button(
                "button",
                icons::FOLDER,
                "Remove its worktree…",
                remove,
            ));
        }
        let delete = move || sheets.go_to(sheets.delete);
        items.push(button("button danger", icons::TRASH, "Delete…", delete));
        return group("stack", items);
    }
    if session.can(Capability::Terminal) {
        let command = verbatim(&format!("beckon attach {}", session.session_id));
        let card = group("card", vec![command]);
        items.push(group("labelled", vec![text("", "In a terminal"), card]));
    }
    let end = move || {
        let session_id = chat.session_id();
        action.run(EndSession { session_id }, close);
    };
    items.push(button("button danger", icons::STOP, "End session", end));
    group("stack", items)
}

/// Pinning and archiving.
fn list_actions(chat: Chat, session: &Session, action: CallState, sheets: Sheets) -> Vec<AnyView> {
    let pinned = !session.pinned;
    let pin = move || {
        let session_id = chat.session_id();
        action.run(PinSession { session_id, pinned }, move |()| {
            sheets.menu.set(false)
        });
    };
    let archived = session.archived_at.is_none();
    let offers_removal = archived && session.in_worktree;
    let archive = move || {
        let session_id = chat.session_id();
        action.run(
            ArchiveSession {
                session_id,
                archived,
            },
            move |()| {
                sheets.menu.set(false);
                sheets.worktree.set(offers_removal);
            },
        );
    };
    let archive_label = match session.status {
        _ if !archived => "Unarchive",
        Status::Ended => "Archive",
        _ => "End and archive",
    };
    vec![
        button(
            "button",
            icons::PIN,
            if pinned { "Pin" } else { "Unpin" },
            pin,
        ),
        button("button", icons::ARCHIVE, archive_label, archive),
    ]
}

fn delete(chat: Chat) -> AnyView {
    let Some(session) = chat.session.get_untracked() else {
        return nothing();
    };
    let route = use_route();
    let action = CallState::default();
    let warning = format!(
        "Beckon's copy of the chat goes for good, with its rollbacks. Your files, the history of decisions and \
         {}'s own record of the conversation stay.",
        agent_label(&session)
    );
    let delete = move || {
        let session_id = chat.session_id();
        action.run(DeleteSession { session_id }, move |()| route.go(None));
    };
    let confirm = button("button danger", icons::TRASH, "Delete", delete);
    group("stack", vec![text("", warning), failure(action), confirm])
}
