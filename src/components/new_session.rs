//! Starting an agent, or resuming a past conversation.

use leptos::prelude::*;

use super::{
    controls::{empty, field, group, live, loaded, nothing, segments, text},
    icon::icons,
    machines::{ChosenMachine, machine_picker},
    resume::refusal,
    start_form::{FIRST_MESSAGE, asking_mode, last_folder_key, start_form},
};
use crate::{
    browser::{self, storage},
    hooks::{CallState, use_call, use_connection, use_route},
    state::text::{ago, folder_name},
    ws_types::{
        AgentInfo, Conversation,
        calls::{ListAgents, ListConversations, StartSession},
        machines::On,
    },
};

pub fn new_session(open: RwSignal<bool>) -> AnyView {
    let machine = RwSignal::new(String::new());
    let page = live(move || {
        let machine = machine.get();
        untrack(|| start_on(StoredValue::new(machine), open))
    });
    group("stack", vec![machine_picker(machine), page])
}

fn start_on(machine: ChosenMachine, open: RwSignal<bool>) -> AnyView {
    let connection = use_connection();
    let route = use_route();
    let action = CallState::default();
    let kind = RwSignal::new("new".to_owned());
    let start = Callback::new(move |request: StartSession| {
        let folder = request.cwd.clone();
        let has_message = !request.message.is_empty();
        action.run(On::new(machine.get_value(), request), move |session| {
            let id = session.session_id.clone();
            storage::set(&last_folder_key(machine), &folder);
            if has_message {
                storage::remove(FIRST_MESSAGE);
            }
            if connection.peek(|view| view.session(&id).is_none()) {
                connection.change(|view| view.put_session(session));
            }
            open.set(false);
            route.go(Some(&id));
        });
    });
    let kinds = segments(
        "Conversation",
        vec![
            ("new".into(), "New".into()),
            ("past".into(), "Resume".into()),
        ],
        kind,
    );
    let page = move |agents| {
        if kind.get() == "new" {
            untrack(|| start_form(machine, agents, action, start))
        } else {
            past(machine, agents, action, start)
        }
    };
    group(
        "stack",
        vec![
            kinds,
            loaded(
                use_call(move || Some(On::new(machine.get_value(), ListAgents {}))),
                page,
            ),
        ],
    )
}

fn past(
    machine: ChosenMachine,
    agents: Vec<AgentInfo>,
    action: CallState,
    start: Callback<StartSession>,
) -> AnyView {
    let query = RwSignal::new(String::new());
    let chosen = StoredValue::new(StartSession::default());
    let choose = move |request: StartSession| {
        chosen.set_value(request.clone());
        start.run(request);
    };
    let force = move || {
        start.run(StartSession {
            force: true,
            ..chosen.get_value()
        })
    };
    let row = move |Conversation {
                        agent,
                        conversation_id,
                        cwd,
                        title,
                        updated_at,
                    }| {
        let label = agents
            .iter()
            .find(|known| known.name == agent)
            .map_or(&agent, |known| &known.label);
        let about = [label, folder_name(&cwd), &ago(updated_at, browser::now())].join(" · ");
        let mode = asking_mode(&agents, &agent);
        let resume = Some(conversation_id);
        let request = StartSession {
            mode,
            resume,
            agent,
            cwd,
            title: title.clone(),
            ..Default::default()
        };
        view! { <button class="item" on:click=move |_| choose(request.clone())>{text("truncate strong", title)}{text("truncate muted", about)}</button> }
            .into_any()
    };
    let found = use_call(move || {
        let call = ListConversations {
            query: query.get(),
            limit: None,
        };
        Some(On::new(machine.get_value(), call))
    });
    let list = loaded(found, move |all| match all.is_empty() {
        true => empty(
            icons::CLOCK,
            "Nothing to resume",
            "Past conversations of your agents are listed here.",
            nothing(),
        ),
        false => group("list", all.into_iter().map(&row).collect()),
    });
    group(
        "stack",
        vec![
            field("Search", "Title or folder", query),
            refusal(action, force),
            list,
        ],
    )
}
