//! The form that starts a new conversation.

use leptos::prelude::*;

use super::{
    controls::{
        button, checkbox, drop_down, field, form, group, live, loaded, nothing, segments, text,
        text_area, when,
    },
    icon::icons,
    machines::ChosenMachine,
};
use crate::{
    browser::storage,
    hooks::{CallState, Reply, use_call, use_connection, use_stored},
    state::{
        outline::recent_projects,
        text::{agent_and_title, folder_name},
    },
    ws_types::{
        AgentInfo, Status,
        calls::StartSession,
        content::{Folders, ListFolders},
        machines::On,
    },
};

/// Where a first message is stored until its session has started.
pub const FIRST_MESSAGE: &str = "first-message";

const RECENT_PROJECTS: usize = 5;

/// Where the folder that was last started in on a machine is stored.
pub fn last_folder_key(machine: ChosenMachine) -> String {
    ["folder", &machine.read_value()].concat()
}

/// A choice among the agents that are installed.
pub fn agent_choice(agents: &[AgentInfo], chosen: RwSignal<String>) -> AnyView {
    // With none installed, starting one says how to get it.
    let has_any = agents.iter().any(|agent| agent.installed);
    let offered = agents.iter().filter(|agent| agent.installed || !has_any);
    let choices = offered.map(|agent| (agent.name.clone(), agent.label.clone()));
    segments("Agent", choices.collect(), chosen)
}

/// The mode in which an agent asks before it acts.
pub fn asking_mode(agents: &[AgentInfo], name: &str) -> Option<String> {
    let agent = agents.iter().find(|agent| agent.name == name)?;
    Some(agent.launch_modes.first()?.id.clone())
}

/// The choices that depend on the agent.
#[derive(Clone, Copy, Default)]
struct Settings {
    mode: RwSignal<String>,
    model: RwSignal<String>,
    profile: RwSignal<Option<String>>,
    holds_network: RwSignal<bool>,
}

/// The form. `start` makes the call, under `action`.
pub fn start_form(
    machine: ChosenMachine,
    agents: Vec<AgentInfo>,
    action: CallState,
    start: Callback<StartSession>,
) -> AnyView {
    let first = agents
        .iter()
        .find(|agent| agent.installed)
        .or(agents.first());
    let agent = RwSignal::new(first.map(|it| it.name.clone()).unwrap_or_default());
    let mut sessions = use_connection().peek(|view| view.sessions().to_vec());
    sessions.retain(|it| it.machine == *machine.read_value());
    let recent = recent_projects(sessions, RECENT_PROJECTS);
    let last = storage::get(&last_folder_key(machine)).or(recent.first().cloned());
    let cwd = RwSignal::new(last.unwrap_or_else(|| "~".into()));
    let settings = Settings::default();
    let trust = RwSignal::new(false);
    let is_apart = RwSignal::new(false);
    let branch = RwSignal::new(String::new());
    let message = use_stored(FIRST_MESSAGE.into());
    let choice = agent_choice(&agents, agent);
    let own_fields = live(
        move || match agents.iter().find(|it| it.name == *agent.read()) {
            Some(agent) => untrack(|| agent_fields(agent, settings)),
            None => nothing(),
        },
    );
    let worktree = move || match is_apart.get() {
        true => field("Branch", "Named after the first message", branch),
        false => suggestion(machine, cwd),
    };
    let fields = vec![
        choice,
        folder_fields(machine, cwd, recent),
        group(
            "stack tight",
            vec![checkbox("Work in a new worktree", is_apart), live(worktree)],
        ),
        text_area("First message", "Optional", message),
        own_fields,
        checkbox("Trust this folder", trust),
    ];
    let submit = move || {
        let model = settings.model.read().trim().to_owned();
        start.run(StartSession {
            agent: agent.get(),
            cwd: cwd.read().trim().into(),
            trust: trust.get(),
            worktree: is_apart.get().then(|| branch.read().trim().into()),
            message: message.get(),
            mode: Some(settings.mode.get()).filter(|mode| !mode.is_empty()),
            model: (!model.is_empty()).then_some(model),
            profile: settings.profile.get(),
            hold_network: settings.holds_network.get(),
            ..Default::default()
        });
    };
    group("start-form", vec![form(action, "Start", fields, submit)])
}

fn use_folders(machine: ChosenMachine, cwd: RwSignal<String>) -> Reply<Folders> {
    use_call(move || {
        let path = cwd.read().trim().into();
        Some(On::new(machine.get_value(), ListFolders { path }))
    })
}

/// Suggests a worktree while another agent is in the folder.
fn suggestion(machine: ChosenMachine, cwd: RwSignal<String>) -> AnyView {
    let connection = use_connection();
    let folder = use_folders(machine, cwd);
    live(move || {
        let Some(Ok(folder)) = folder.get() else {
            return nothing();
        };
        let mut sessions = connection.sessions().unwrap_or_default();
        sessions.retain(|it| it.machine == *machine.read_value());
        sessions.retain(|it| {
            it.status != Status::Ended && it.cwd == folder.path && it.branch.is_some()
        });
        let Some(other) = sessions.last() else {
            return nothing();
        };
        let words = format!(
            "{} is working in this folder. A worktree keeps their changes apart.",
            agent_and_title(other)
        );
        group("callout", vec![text("", words)])
    })
}

fn agent_fields(agent: &AgentInfo, settings: Settings) -> AnyView {
    let first = agent.launch_modes.first();
    settings
        .mode
        .set(first.map(|it| it.id.clone()).unwrap_or_default());
    settings.model.set(String::new());
    settings.profile.set(None);
    settings.holds_network.set(false);
    let modes = agent.launch_modes.iter();
    let modes = modes.map(|mode| (mode.id.clone(), mode.label.clone()));
    let models = agent
        .models
        .iter()
        .map(|name| view! { <option value=name.clone() /> });
    let model = view! {
        <label class="labelled">
            <span>"Model"</span>
            <input class="field" list="models" placeholder="The agent's usual one" autocapitalize="none" autocomplete="off"
                spellcheck="false" on:input=move |event| settings.model.set(event_target_value(&event)) />
            <datalist id="models">{models.collect_view()}</datalist>
        </label>
    };
    let mode = match first {
        Some(_) => segments("Mode", modes.collect(), settings.mode),
        None => text("muted", "Its modes can be chosen once it runs."),
    };
    let mut fields = vec![mode, model.into_any()];
    if !agent.profiles.is_empty() {
        let mut profiles = vec![("No profile".to_owned(), None)];
        profiles.extend(
            agent
                .profiles
                .iter()
                .map(|it| (it.clone(), Some(it.clone()))),
        );
        fields.push(drop_down("Profile", profiles, settings.profile));
    }
    if agent.can_hold_network {
        fields.push(checkbox(
            "Ask before commands reach the network",
            settings.holds_network,
        ));
    }
    fields.into_any()
}

fn folder_fields(machine: ChosenMachine, cwd: RwSignal<String>, recent: Vec<String>) -> AnyView {
    let is_browsing = RwSignal::new(false);
    let browse = button("button", icons::FOLDER, "Browse", move || {
        is_browsing.update(|open| *open = !*open)
    });
    let project = |path: String| {
        let name = folder_name(&path).to_owned();
        button("button small", "", &name, move || cwd.set(path.clone()))
    };
    let parts = vec![
        group("beside", vec![field("Folder", "~/project", cwd), browse]),
        group("chips", recent.into_iter().map(project).collect()),
        when(
            move || is_browsing.get(),
            move || folder_picker(machine, cwd),
        ),
    ];
    group("stack tight", parts)
}

fn folder_picker(machine: ChosenMachine, cwd: RwSignal<String>) -> AnyView {
    let listing = use_folders(machine, cwd);
    loaded(listing, move |folders: Folders| {
        let row = |icon, label: &str, path: String| {
            button("item single", icon, label, move || cwd.set(path.clone()))
        };
        let here = folders.path.trim_end_matches('/');
        let inside = folders
            .names
            .iter()
            .map(|name| row(icons::FOLDER, name, format!("{here}/{name}")));
        let up = folders.parent.map(|parent| row(icons::UP, "Up", parent));
        group("list picker", up.into_iter().chain(inside).collect())
    })
}
