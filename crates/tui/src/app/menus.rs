//! The menus behind `/help`, `/files` and `/sessions`.

use beckon_web::{
    state::text::{ago, folder_name, session_title},
    ws_types::{
        AgentInfo, Status,
        calls::{ListAgents, ListConversations, StartSession},
        content::CompleteFile,
        machines::{ListMachines, On},
    },
};

use super::{
    App,
    compose::mention,
    keys::{HELP, STEERING_KEYS},
    menu::{Menu, MenuRow, choice},
    resume::describe,
};
use crate::now;

impl App {
    pub(super) fn show_help(&mut self) {
        let commands = self
            .context()
            .available()
            .map(|it| choice(it.name, it.about, |app| app.editor.set(it.name)));
        let keys = HELP
            .into_iter()
            .filter(|(keys, _)| self.may_steer() || !STEERING_KEYS.contains(keys))
            .map(|(keys, about)| choice(keys, about, |_| ()));
        self.menu = Some(Menu::list("Help", commands.chain(keys).collect()));
    }

    pub(super) fn pick_file(&mut self, query: &str) {
        self.call(
            &CompleteFile {
                session_id: self.current.clone().unwrap_or_default(),
                query: query.into(),
            },
            |app, paths| {
                let files = paths.into_iter().map(|path| {
                    choice(path.clone(), "", move |app| {
                        app.editor.insert(&(mention(&path) + " "))
                    })
                });
                app.menu = Some(Menu::list("Files", files.collect()));
            },
        );
    }

    pub(super) fn pick_session(&mut self) {
        self.call(&ListAgents {}, |app, agents| {
            let running = app
                .view
                .sessions()
                .iter()
                .rev()
                .filter(|session| session.status != Status::Ended)
                .map(|session| {
                    let id = session.session_id.clone();
                    choice(session_title(session), describe(session), |app| {
                        app.open(id)
                    })
                });
            let mut choices: Vec<_> = running.collect();
            if app.may_steer() {
                choices.extend(app.interrupted_choices());
                choices.extend(new_session_choices("", &agents));
                if app.view.sessions().iter().any(|it| !it.machine.is_empty()) {
                    choices.push(choice(
                        "New session on another machine",
                        "",
                        App::pick_machine,
                    ));
                }
                choices.push(choice("Resume a past conversation", "", |app| {
                    app.pick_conversation(agents)
                }));
            }
            app.menu = Some(Menu::list("Sessions", choices));
        });
    }

    fn pick_machine(&mut self) {
        self.call(&ListMachines {}, |app, machines| {
            let online = machines.into_iter().filter(|it| it.online);
            let choices =
                online.map(|it| choice(it.name.clone(), "", |app| app.pick_agent_on(it.name)));
            app.menu = Some(Menu::list("Machines", choices.collect()));
        });
    }

    fn pick_agent_on(&mut self, machine: String) {
        self.call(&On::new(&machine, ListAgents {}), move |app, agents| {
            app.menu = Some(Menu::list("Agents", new_session_choices(&machine, &agents)));
        });
    }

    /// `machine` is empty for the server's own.
    pub(super) fn ask_folder(&mut self, machine: String, request: StartSession) {
        let here = std::env::current_dir()
            .ok()
            .filter(|_| machine.is_empty() && self.backend.host().is_some())
            .map(|it| it.display().to_string());
        let session = self.session().filter(|it| it.machine == machine);
        let folder = here
            .or(session.map(|it| it.cwd.clone()))
            .unwrap_or("~".into());
        self.menu = Some(Menu::question(
            "In which folder?",
            &folder,
            move |app, cwd| app.start(On::new(machine, StartSession { cwd, ..request })),
        ));
    }

    fn pick_conversation(&mut self, agents: Vec<AgentInfo>) {
        self.call(
            &ListConversations {
                query: String::new(),
                limit: Some(500),
            },
            move |app, past| {
                let choices = past.into_iter().map(|it| {
                    let about =
                        [&it.agent, folder_name(&it.cwd), &ago(it.updated_at, now())].join(" · ");
                    let request = StartSession {
                        resume: Some(it.conversation_id),
                        cwd: it.cwd,
                        title: it.title.clone(),
                        ..starting(&agents, &it.agent)
                    };
                    choice(it.title, about, move |app| app.start(On::new("", request)))
                });
                app.menu = Some(Menu::list("Resume", choices.collect()));
            },
        );
    }
}

fn new_session_choices(machine: &str, agents: &[AgentInfo]) -> Vec<MenuRow> {
    let new = |agent: &AgentInfo| {
        let request = starting(agents, &agent.name);
        let machine = machine.to_owned();
        choice(format!("New {} session", agent.label), "", |app| {
            app.ask_folder(machine, request)
        })
    };
    agents
        .iter()
        .filter(|agent| agent.installed)
        .map(new)
        .collect()
}

/// Starts an agent in the mode in which it asks before it acts.
pub fn starting(agents: &[AgentInfo], agent: &str) -> StartSession {
    let mode = agents
        .iter()
        .find(|known| known.name == agent)
        .and_then(|known| Some(known.launch_modes.first()?.id.clone()));
    StartSession {
        agent: agent.into(),
        mode,
        ..StartSession::default()
    }
}
