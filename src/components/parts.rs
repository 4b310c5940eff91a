//! The parts of the app that load after the first.
//!
//! The first part holds the connection and the overlay. Whatever only a function marked
//! `wasm_split` below can reach goes into a file of its own, so the first part must name such code nowhere else.
//! Without the `split` feature, as under Trunk and in tests, the app is one module and a part is there at once.
//!
//! A part's address changes with each build. A tab that an upgrade catches between two parts fails to fetch the
//! second, learns of the new build from its socket, and reloads: see `hooks::use_install`.

use std::{pin::Pin, sync::Arc};

use leptos::prelude::*;
#[cfg(feature = "split")]
use wasm_split_helpers::wasm_split;

use super::{
    ChatView, FloatingReviewPanel,
    controls::{button, group, live, loading, nothing, problem},
};
use crate::{
    browser::{self, Timer},
    hooks::{CallState, Chat, Connection},
    state::Link,
    ws_types::{InteractivePrompt, SessionId, terminal::TerminalKind},
};

/// How long a part waits for the server's greeting.
const GREETING_MS: u32 = 1_000;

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
    pairing: fn(CallState) -> AnyView,
    history: fn() -> AnyView,
    record: fn() -> AnyView,
}

part!(forms: fn load_forms() -> FormsPart {
    FormsPart {
        new_session: super::new_session::new_session,
        settings: super::settings::settings,
        pairing: super::pairing::pairing,
        history: super::history::history,
        record: super::history::record,
    }
});

#[derive(Clone, Copy)]
struct HomePart {
    sidebar: fn() -> AnyView,
    welcome: fn() -> AnyView,
}

part!(home: fn load_home() -> HomePart {
    HomePart {
        sidebar: super::home::sidebar,
        welcome: super::home::welcome,
    }
});

#[derive(Clone, Copy)]
struct TerminalPart {
    terminal: fn(SessionId, TerminalKind) -> AnyView,
}

part!(terminal: fn load_terminal() -> TerminalPart {
    TerminalPart {
        terminal: super::terminal::terminal,
    }
});

#[derive(Clone, Copy)]
struct PanesPart {
    side: fn(Chat) -> AnyView,
}

part!(panes: fn load_panes() -> PanesPart {
    PanesPart {
        side: super::panes::side,
    }
});

#[derive(Clone, Copy)]
struct AdvicePart {
    advice: fn(Arc<InteractivePrompt>) -> AnyView,
}

part!(advice: fn load_advice() -> AdvicePart {
    AdvicePart {
        advice: super::overlay::advice::advice,
    }
});

/// What helps with deciding on a prompt. The prompt can be answered without it.
pub fn advice(prompt: Arc<InteractivePrompt>) -> AnyView {
    let draw = move |part: AdvicePart| (part.advice)(prompt.clone());
    group("advice", vec![once_loaded(load_advice, draw, nothing)])
}

/// The list of sessions, with the inbox and the other sheets that open from anywhere.
pub fn sidebar() -> AnyView {
    once_loaded(load_home, |part| (part.sidebar)(), nothing)
}

/// The main pane while no chat is open.
pub fn welcome() -> AnyView {
    once_loaded(load_home, |part| (part.welcome)(), nothing)
}

/// The form that takes a pairing code.
pub fn pairing(action: CallState) -> AnyView {
    once_loaded(load_forms, move |part| (part.pairing)(action), nothing)
}

/// Past decisions.
pub fn history() -> AnyView {
    once_loaded(load_forms, |part| (part.history)(), nothing)
}

/// The decision that the route names.
pub fn record() -> AnyView {
    once_loaded(load_forms, |part| (part.record)(), nothing)
}

/// The changes, the files or the terminal, beside a chat.
pub fn side(chat: Chat) -> AnyView {
    once_loaded(load_panes, move |part| (part.side)(chat), nothing)
}

/// A live terminal.
pub fn terminal(
    id: SessionId,
    kind: TerminalKind,
    meanwhile: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView {
    once_loaded(
        load_terminal,
        move |part| (part.terminal)(id.clone(), kind),
        meanwhile,
    )
}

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

type Draw = Arc<dyn Fn() -> AnyView + Send + Sync>;
type Loading = Pin<Box<dyn Future<Output = Result<Draw, NotLoaded>>>>;

/// Draws with a part when it has loaded.
fn once_loaded<Part, Load>(
    load: fn() -> Load,
    draw: impl Fn(Part) -> AnyView + Send + Sync + 'static,
    meanwhile: impl Fn() -> AnyView + Send + Sync + 'static,
) -> AnyView
where
    Part: Copy + Send + Sync + 'static,
    Load: Future<Output = Result<Part, NotLoaded>> + 'static,
{
    let draw = Arc::new(draw);
    let load = move || -> Loading {
        let draw = draw.clone();
        Box::pin(async move {
            let part = load().await?;
            Ok(Arc::new(move || draw(part)) as Draw)
        })
    };
    load_and_draw(Arc::new(load), Arc::new(meanwhile))
}

/// A failed load is tried again whenever the link changes, or on a tap.
fn load_and_draw(load: Arc<dyn Fn() -> Loading + Send + Sync>, meanwhile: Draw) -> AnyView {
    let connection = use_context::<Connection>();
    let load = StoredValue::new(load);
    let loaded = RwSignal::new(None::<Draw>);
    let failed = RwSignal::new(false);
    let attempt = move || {
        failed.set(false);
        let loading = load.get_value()();
        browser::spawn(async move {
            match loading.await {
                Ok(draw) => {
                    loaded.try_maybe_update(|loaded| (loaded.replace(draw).is_none(), ()));
                }
                Err(NotLoaded) => {
                    failed.try_set(true);
                }
            }
        });
    };
    let is_patient = RwSignal::new(true);
    Timer::after(GREETING_MS, move || is_patient.set(false)).until_cleanup();
    let link = Memo::new(move |_| connection.map(Connection::link));
    // The greeting comes first, so that a part does not compete with a prompt for a slow connection.
    Effect::new(move || {
        let awaits_greeting = link.get() == Some(Link::Connecting) && is_patient.get();
        if !awaits_greeting && loaded.read_untracked().is_none() {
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
    live(move || match loaded.get() {
        Some(draw) => untrack(|| draw()),
        None => vec![
            group("part-pending", vec![live(progress)]),
            untrack(|| meanwhile()),
        ]
        .into_any(),
    })
}
