//! One session's chat.

mod attachments;
mod completion;
mod composer;
mod dictation;
mod ended;
mod header;
mod menu;
mod message_editor;
mod mode_picker;
mod model;
mod omitted;
mod queue;
mod reply_actions;
mod rollback;
mod rows;
mod tool_run;
mod transcript;
mod trouble;
mod worktree;

use std::sync::Arc;

use leptos::prelude::*;

use super::{
    controls::{button, empty, group, if_full, live, loading, nothing, when},
    icon::icons,
    overlay::prompt_host,
    parts,
};
use crate::{
    hooks::{Chat, use_chat, use_route, use_visible},
    ws_types::{ClientMessage, InteractivePrompt, SessionId, Status},
};

/// The main pane. Its overlay shows this session's prompts first, and then those that no other pane does.
#[component]
pub fn ChatView(session_id: SessionId) -> impl IntoView {
    let chat = use_chat(session_id);
    let route = use_route();
    let prompts = Memo::new(move |_| {
        let own = Some(chat.session_id());
        let review = route.review.get();
        let is_unclaimed = |prompt: &Arc<InteractivePrompt>| {
            let session = Some(prompt.session_id.clone());
            session != own
                && session != review
                && prompt
                    .content
                    .screen
                    .as_ref()
                    .is_none_or(|screen| !screen.quiet)
        };
        chat.prompts
            .get()
            .into_iter()
            .chain(chat.connection.inbox().into_iter().filter(is_unclaimed))
            .collect()
    });
    let missing = move || match (
        chat.session.read().is_some(),
        chat.connection.sessions().is_some(),
    ) {
        (true, _) => nothing(),
        (_, false) => loading(),
        (_, true) => {
            let back = button("button", icons::BACK, "All sessions", move || {
                route.go(None)
            });
            empty(
                icons::SEARCH,
                "No such session",
                "It ended long ago, or belongs to another server.",
                back,
            )
        }
    };
    let found = when(
        move || chat.session.read().is_some(),
        move || conversation(chat, prompts),
    );
    group("chat", vec![header::header(chat), found, live(missing)])
}

/// Rows, overlay and composer: all that a review shares with the main pane.
pub fn conversation(chat: Chat, prompts: Memo<Vec<Arc<InteractivePrompt>>>) -> AnyView {
    let visible = use_visible();
    let is_finished = Memo::new(move |_| {
        let session = chat.session.get();
        session.map(|it| (it.status == Status::Idle, it.unread))
    });
    Effect::new(move || {
        if is_finished
            .get()
            .is_some_and(|(is_idle, is_unread)| is_idle || is_unread)
            && visible.get()
        {
            chat.connection.change(|view| {
                view.send_now(ClientMessage::TurnSeen {
                    session_id: chat.session_id(),
                })
            });
        }
    });
    let respond = Callback::new(move |(request, answer)| chat.respond_prompt(request, answer));
    let side = move || {
        view! { <aside class="side" aria-label="Changes and files">{parts::side(chat)}</aside> }
            .into_any()
    };
    vec![
        transcript::transcript(chat),
        if_full(move || when(move || chat.pane.read().is_some(), side)),
        prompt_host(prompts, respond, Some(chat.session_id())),
        trouble::trouble(chat),
        queue::queue(chat),
        if_full(move || composer::composer(chat)),
    ]
    .into_any()
}
