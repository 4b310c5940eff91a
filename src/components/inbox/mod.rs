//! Every open prompt of every session, oldest first, to work through by taps or keys.

mod keys;
mod row;

use std::sync::Arc;

use leptos::prelude::*;

use super::{
    controls::{armed_button, button, empty, group, keyed, live, loading, nothing, problem, text},
    icon::{icon, icons},
};
use crate::{
    hooks::{
        Arming, Connection, Reach, has_draft, use_arming, use_connection, use_reach, use_route,
    },
    state::disclosure::whole_line,
    ws_types::{Answer, Effect, InteractivePrompt, PromptType, RequestId},
};

/// A longer action is not shown whole in its row, and so is allowed only in its sheet.
const WHOLE_LINE_CHARS: usize = 160;

/// The button that opens the inbox, with the number of prompts that wait.
pub fn inbox_button() -> AnyView {
    let connection = use_connection();
    let open = use_route().is_inbox_open;
    let count = Memo::new(move |_| connection.inbox().len());
    let mark = move || match count.get() {
        0 => nothing(),
        count => text("count", count.to_string()),
    };
    let label = move || format!("Inbox, {} waiting", count.get());
    view! {
        <button class="icon-button inbox-button" title="Inbox (Alt+I)" aria-label=label on:click=move |_| open.set(true)>
            {icon(icons::INBOX)}{live(mark)}
        </button>
    }
    .into_any()
}

/// What the rows, the bar and the keys of an open inbox share.
#[derive(Clone, Copy)]
struct Inbox {
    connection: Connection,
    prompts: Memo<Vec<Arc<InteractivePrompt>>>,
    selected: RwSignal<Vec<RequestId>>,
    arming: Arming,
}

impl Inbox {
    fn find(self, id: &RequestId) -> Option<Arc<InteractivePrompt>> {
        self.prompts
            .read()
            .iter()
            .find(|it| it.request_id == *id)
            .cloned()
    }

    /// All that allowing a prompt agrees to, if that fits in its row.
    fn whole_line(self, prompt: &InteractivePrompt) -> Option<String> {
        let session = self
            .connection
            .peek(|view| view.session(&prompt.session_id).cloned());
        let folder = session.as_ref().map_or("", |it| &it.cwd);
        whole_line(&prompt.content, folder, WHOLE_LINE_CHARS)
    }

    /// The answer with this effect, if it can be given from the row. That would lose a draft.
    fn answer(self, prompt: &InteractivePrompt, effect: Effect) -> Option<Answer> {
        let is_plain = prompt.content.prompt_type == PromptType::Permission
            && prompt.takes_answers()
            && !has_draft(&prompt.request_id);
        let is_seen = effect == Effect::Deny || self.whole_line(prompt).is_some();
        let option = prompt
            .content
            .option_with(effect)
            .filter(|_| is_plain && is_seen)?;
        Some(Answer::option(&option.value))
    }

    /// The selected prompts that still wait.
    fn selection(self) -> Vec<Arc<InteractivePrompt>> {
        self.selected
            .read()
            .iter()
            .filter_map(|id| self.find(id))
            .collect()
    }

    fn toggle(self, id: &RequestId) {
        let mut selected = self.selected.write();
        match selected.iter().position(|other| other == id) {
            Some(place) => drop(selected.remove(place)),
            None => selected.push(id.clone()),
        }
    }

    /// Answers all of these prompts, or none if one of them cannot be answered so from here.
    fn respond(self, prompts: &[Arc<InteractivePrompt>], effect: Effect) {
        let answers = prompts
            .iter()
            .map(|it| Some((it.request_id.clone(), self.answer(it, effect)?)));
        for (id, answer) in answers.collect::<Option<Vec<_>>>().unwrap_or_default() {
            self.selected.write().retain(|other| *other != id);
            self.connection.respond_prompt(id, answer);
        }
    }

    fn bar(self) -> AnyView {
        let selection = self.selection();
        let mut selectable = self.prompts.get();
        selectable.retain(|it| self.answer(it, Effect::Deny).is_some());
        if selection.is_empty() {
            if selectable.len() < 2 {
                return nothing();
            }
            let ids: Vec<_> = selectable.iter().map(|it| it.request_id.clone()).collect();
            let select_all = button("button small quiet", "", "Select all", move || {
                self.selected.set(ids.clone())
            });
            return group("inbox-bar", vec![select_all]);
        }
        let count = selection.len();
        let unseen = selection
            .iter()
            .filter(|it| self.answer(it, Effect::Allow).is_none());
        let allow = match unseen.count() {
            0 => self.bulk_button("button primary", format!("Allow {count}"), Effect::Allow),
            unseen => text("muted", format!("{unseen} must be opened to be allowed")),
        };
        let clear = button("button small quiet", "", "Clear", move || {
            self.selected.write().clear()
        });
        let deny = self.bulk_button("button danger", format!("Deny {count}"), Effect::Deny);
        group("inbox-bar", vec![clear, allow, deny])
    }

    fn bulk_button(self, class: &'static str, label: String, effect: Effect) -> AnyView {
        armed_button(class, label, self.arming, move || {
            self.respond(&untrack(|| self.selection()), effect)
        })
    }
}

pub fn inbox() -> AnyView {
    let connection = use_connection();
    let reach = use_reach(connection);
    let prompts = Memo::new(move |_| connection.inbox());
    let keys = Memo::new(move |_| {
        prompts
            .read()
            .iter()
            .map(|it| row::key(it))
            .collect::<Vec<_>>()
    });
    let is_unreachable = Memo::new(move |_| reach.get() == Reach::Unreachable);
    let notices = Memo::new(move |_| connection.notices());
    // Each of these moves the rows.
    let arming = use_arming(move || {
        keys.track();
        is_unreachable.track();
        notices.track();
    });
    let inbox = Inbox {
        connection,
        prompts,
        selected: RwSignal::default(),
        arming,
    };
    let state = move || match (reach.get(), prompts.read().is_empty()) {
        (Reach::Unreachable, _) => {
            problem("Beckon's server cannot be reached, so what waits now is not known.".into())
        }
        (Reach::Checking, true) => loading(),
        (Reach::Reached, true) => empty(
            icons::CHECK,
            "Nothing is waiting",
            "Every session's prompts gather here.",
            nothing(),
        ),
        (_, false) => nothing(),
    };
    let rows = keyed(move || keys.get(), move |key| row::row(inbox, &key));
    let parts = vec![
        live(state),
        group("list", vec![rows]),
        live(move || inbox.bar()),
        keys::keys(inbox),
    ];
    group("inbox", parts)
}
