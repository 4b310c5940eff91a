//! The pane beside a chat: its changes, its project's files, or its terminal.
//!
//! On a narrow screen it takes the place of the chat's rows. It is no modal sheet, so a prompt still shows.

mod changed_file;
mod changes;
mod changes_state;
mod comments;
mod commit;
mod files;
mod lazy;
mod lines;

use leptos::prelude::*;

use super::{
    controls::{group, icon_button, keyed, live, nothing, segments},
    icon::icons,
    parts,
};
use crate::{
    hooks::{Chat, SidePane},
    ws_types::{Capability, Status, changes::ChangeScope, terminal::TerminalKind},
};

fn name_of(pane: &SidePane) -> &'static str {
    match pane {
        SidePane::Changes(_) => "Changes",
        SidePane::Files(_) => "Files",
        SidePane::Terminal => "Terminal",
    }
}

/// The pane that the chat has open.
pub fn side(chat: Chat) -> AnyView {
    let shown = Memo::new(move |_| chat.pane.read().as_ref().map(name_of));
    let has_terminal = Memo::new(move |_| {
        let session = chat.session.get();
        session.is_some_and(|it| it.can(Capability::Terminal) && it.status != Status::Ended)
    });
    let tab = move |pane: SidePane| {
        let name = name_of(&pane);
        let is_shown = move || (shown.get() == Some(name)).to_string();
        let show = move |_| chat.pane.set(Some(pane.clone()));
        view! { <button role="tab" aria-selected=is_shown on:click=show>{name}</button> }.into_any()
    };
    let is_wide = RwSignal::new(false);
    let widen = move || {
        let (path, label) = match is_wide.get() {
            true => (icons::SHRINK, "Show the chat too"),
            false => (icons::EXPAND, "Widen"),
        };
        icon_button(path, label, move || is_wide.update(|it| *it = !*it))
    };
    let content = move |_| match chat.pane.get() {
        Some(SidePane::Changes(_)) => changes::changes(chat),
        Some(SidePane::Files(_)) => files::files(chat),
        Some(SidePane::Terminal) => terminals(chat),
        None => nothing(),
    };
    view! {
        <header class:wide=move || is_wide.get()>
            <div role="tablist" aria-label="Pane">
                {tab(SidePane::Changes(ChangeScope::Session))}
                {tab(SidePane::Files(None))}
                {live(move || if has_terminal.get() { tab(SidePane::Terminal) } else { nothing() })}
            </div>
            <span class="widen">{live(widen)}</span>
            {icon_button(icons::CLOSE, "Close the pane", move || chat.pane.set(None))}
        </header>
        {keyed(move || Vec::from_iter(shown.get().map(String::from)), content)}
    }
    .into_any()
}

/// The agent's terminal, or a shell in its folder.
fn terminals(chat: Chat) -> AnyView {
    let chosen = RwSignal::new("agent".to_owned());
    let choices = vec![
        ("agent".into(), "Agent".into()),
        ("shell".into(), "Shell".into()),
    ];
    let terminal = move |name: String| {
        let kind = if name == "shell" {
            TerminalKind::Shell
        } else {
            TerminalKind::Agent
        };
        parts::terminal(chat.session_id(), kind, nothing)
    };
    let shown = keyed(move || vec![chosen.get()], terminal);
    group("terminals", vec![segments("Show", choices, chosen), shown])
}
