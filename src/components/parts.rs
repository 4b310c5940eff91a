//! The parts of the app that load after the first.
//!
//! The first part holds the connection, the list, the inbox and the overlay. Whatever only a function marked
//! `wasm_split` below can reach goes into a file of its own, so the first part must name such code nowhere else.
//! Without the `split` feature, as under Trunk and in tests, the app is one module and a part is there at once.
//!
//! A part's address changes with each build. A tab that an upgrade catches between two parts fails to fetch the
//! second, learns of the new build from its socket, and reloads: see `hooks::use_install`.

use leptos::prelude::*;
#[cfg(feature = "split")]
use wasm_split_helpers::wasm_split;

use super::{
    ChatView, FloatingReviewPanel,
    controls::{button, group, live, loading, nothing, problem},
};
use crate::{browser, hooks::use_connection, state::Link, ws_types::SessionId};

/// A part could not be fetched.
struct NotLoaded;

#[cfg(feature = "split")]
impl From<wasm_split_helpers::SplitLoaderError> for NotLoaded {
    fn from(_: wasm_split_helpers::SplitLoaderError) -> Self {
        Self
    }
}

/// Declares a part: an `async fn` that loads it, and gives its entry points.
macro_rules! part {
    ($file:ident: fn $name:ident() -> $entries:ty $body:block) => {
        #[cfg(feature = "split")]
        #[wasm_split($file, fallible)]
        fn $name() -> Result<$entries, NotLoaded> {
            Ok($body)
        }

        #[cfg(not(feature = "split"))]
        async fn $name() -> Result<$entries, NotLoaded> {
            Ok($body)
        }
    };
}

#[derive(Clone, Copy)]
struct ChatPart {
    pane: fn(SessionId) -> AnyView,
}

part!(chat: fn load_chat() -> ChatPart {
    ChatPart {
        pane: |session_id| view! { <ChatView session_id /><FloatingReviewPanel /> }.into_any(),
    }
});

#[derive(Clone, Copy)]
struct FormsPart {
    new_session: fn(RwSignal<bool>) -> AnyView,
    settings: fn() -> AnyView,
}

part!(forms: fn load_forms() -> FormsPart {
    FormsPart {
        new_session: super::new_session::new_session,
        settings: super::settings::settings,
    }
});

/// A session's chat and its reviews. `meanwhile` shows its prompts until then.
pub fn chat(id: SessionId, meanwhile: impl Fn() -> AnyView + Send + Sync + 'static) -> AnyView {
    once_loaded(load_chat, move |part| (part.pane)(id.clone()), meanwhile)
}

/// The form that starts or resumes a session.
pub fn new_session(open: RwSignal<bool>) -> AnyView {
    once_loaded(load_forms, move |part| (part.new_session)(open), nothing)
}

/// The settings sheet.
pub fn settings() -> AnyView {
    once_loaded(load_forms, |part| (part.settings)(), nothing)
}

/// Draws with a part when it has loaded. A failed load is tried again whenever the link changes, or on a tap.
fn once_loaded<Part, Load>(
    load: fn() -> Load,
    draw: impl Fn(Part) -> AnyView + Send + Sync + 'static,
    meanwhile: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    Part: Copy + Send + Sync + 'static,
    Load: Future<Output = Result<Part, NotLoaded>> + 'static,
{
    let connection = use_connection();
    let part = RwSignal::new(None::<Part>);
    let failed = RwSignal::new(false);
    let attempt = move || {
        failed.set(false);
        browser::spawn(async move {
            match load().await {
                Ok(loaded) => {
                    part.try_maybe_update(|part| (part.replace(loaded).is_none(), ()));
                }
                Err(NotLoaded) => {
                    failed.try_set(true);
                }
            }
        });
    };
    let link = Memo::new(move |_| connection.link());
    // The greeting comes first, so that a part does not compete with a prompt for a slow connection.
    Effect::new(move || {
        if link.get() != Link::Connecting && part.read_untracked().is_none() {
            attempt();
        }
    });
    let progress = move || {
        if !failed.get() {
            return loading();
        }
        let message = problem("This part of Beckon could not be loaded.".into());
        group(
            "stack",
            vec![message, button("button", "", "Try again", attempt)],
        )
    };
    live(move || match part.get() {
        Some(part) => untrack(|| draw(part)),
        None => vec![
            group("part-pending", vec![live(progress)]),
            untrack(&meanwhile),
        ]
        .into_any(),
    })
}
