//! Starting an agent, or resuming a past conversation.

use leptos::prelude::*;

use super::{
    controls::{
        button, checkbox, empty, field, form, group, live, loaded, nothing, segments, text, when,
    },
    icon::icons,
    resume::refusal,
};
use crate::{
    browser::{self, storage},
    hooks::{Action, use_call, use_connection, use_route},
    state::text::{ago, folder_name},
    ws_types::{
        AgentInfo, Conversation,
        calls::{ListAgents, ListConversations, StartSession},
        content::{Folders, ListFolders},
    },
};

const LAST_FOLDER: &str = "folder";

pub fn agent_choice(agents: &[AgentInfo], chosen: RwSignal<String>) -> AnyView {
    // With none installed, starting one says how to get it.
    let has_any = agents.iter().any(|agent| agent.installed);
    segments(
        "Agent",
        agents
            .iter()
            .filter(|agent| agent.installed || !has_any)
            .map(|agent| (agent.name.clone(), agent.label.clone()))
            .collect(),
        chosen,
    )
}

/// The mode in which an agent asks before it acts.
pub fn asking_mode(agents: &[AgentInfo], name: &str) -> Option<String> {
    Some(
        agents
            .iter()
            .find(|agent| agent.name == name)?
            .launch_modes
            .first()?
            .id
            .clone(),
    )
}

pub fn new_session(open: RwSignal<bool>) -> AnyView {
    let (connection, route, action, kind) = (
        use_connection(),
        use_route(),
        Action::default(),
        RwSignal::new("new".to_owned()),
    );
    let start = Callback::new(move |request: StartSession| {
        action.run(request, move |session| {
            let id = session.session_id.clone();
            storage::set(LAST_FOLDER, &session.cwd);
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
            untrack(|| fresh(agents, action, start))
        } else {
            past(agents, action, start)
        }
    };
    group(
        "stack",
        vec![kinds, loaded(use_call(|| Some(ListAgents {})), page)],
    )
}

fn fresh(agents: Vec<AgentInfo>, action: Action, start: Callback<StartSession>) -> AnyView {
    let agent = RwSignal::new(
        agents
            .iter()
            .find(|agent| agent.installed)
            .or(agents.first())
            .map(|it| it.name.clone())
            .unwrap_or_default(),
    );
    let newest =
        use_connection().peek(|view| view.sessions().last().map(|session| session.cwd.clone()));
    let cwd = RwSignal::new(
        storage::get(LAST_FOLDER)
            .or(newest)
            .unwrap_or_else(|| "~".into()),
    );
    let (mode, trust, hold, browsing) = (
        RwSignal::new(String::new()),
        RwSignal::new(false),
        RwSignal::new(false),
        RwSignal::new(false),
    );
    let choice = agent_choice(&agents, agent);
    let holders: Vec<_> = agents
        .iter()
        .filter(|it| it.can_hold_network)
        .map(|it| it.name.clone())
        .collect();
    let can_hold = Memo::new(move |_| holders.contains(&agent.read()));
    let modes = live(move || {
        let modes = agents
            .iter()
            .filter(|it| it.name == *agent.read())
            .flat_map(|it| &it.launch_modes);
        mode.set(asking_mode(&agents, &agent.read()).unwrap_or_default());
        segments(
            "Mode",
            modes
                .map(|mode| (mode.id.clone(), mode.label.clone()))
                .collect(),
            mode,
        )
    });
    let browse = button("button", icons::FOLDER, "Browse", move || {
        browsing.update(|open| *open = !*open)
    });
    let fields = vec![
        choice,
        group("beside", vec![field("Folder", "~/project", cwd), browse]),
        when(move || browsing.get(), move || folder_picker(cwd)),
        modes,
        group(
            "",
            vec![
                checkbox("Trust this folder", trust),
                when(
                    move || can_hold.get(),
                    move || checkbox("Ask before commands reach the network", hold),
                ),
            ],
        ),
    ];
    form(action, "Start", fields, move || {
        let (trust, hold_network, mode) =
            (trust.get(), hold.get() && can_hold.get(), Some(mode.get()));
        start.run(StartSession {
            agent: agent.get(),
            cwd: cwd.get().trim().into(),
            trust,
            hold_network,
            mode,
            ..Default::default()
        });
    })
}

fn folder_picker(cwd: RwSignal<String>) -> AnyView {
    loaded(
        use_call(move || Some(ListFolders { path: cwd.get() })),
        move |Folders {
                  path,
                  parent,
                  names,
              }| {
            let row = |icon, label: &str, path: String| {
                button("item single", icon, label, move || cwd.set(path.clone()))
            };
            let inside = names.iter().map(|name| {
                row(
                    icons::FOLDER,
                    name,
                    format!("{}/{name}", path.trim_end_matches('/')),
                )
            });
            group(
                "list picker",
                parent
                    .map(|parent| row(icons::UP, "Up", parent))
                    .into_iter()
                    .chain(inside)
                    .collect(),
            )
        },
    )
}

fn past(agents: Vec<AgentInfo>, action: Action, start: Callback<StartSession>) -> AnyView {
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
        let (mode, resume) = (asking_mode(&agents, &agent), Some(conversation_id));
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
        Some(ListConversations {
            query: query.get(),
            limit: None,
        })
    });
    let list = loaded(found, move |all| match all.is_empty() {
        true => empty(
            icons::CLOCK,
            "Nothing to resume",
            "Past conversations of all three agents are listed here.",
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
