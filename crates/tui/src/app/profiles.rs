//! The menus behind `/provider`.

use beckon_web::{
    state::Tone,
    ws_types::calls::{ListAgents, StartSession},
};

use super::{
    App,
    menu::{Menu, choice},
    menus::starting,
};
use crate::Profile;

impl App {
    pub(super) fn pick_profile(&mut self) {
        let profiles = match self.backend.host().map(|host| host.profiles()).transpose() {
            Ok(profiles) => profiles.unwrap_or_default(),
            Err(error) => return self.tell(Tone::Problem, format!("{error:#}")),
        };
        let known = profiles.into_iter().map(|it| {
            choice(
                it.name.clone(),
                format!("{} {} {}", it.agent, it.model, it.gateway),
                |app| app.show_profile(it),
            )
        });
        let new = choice("New profile", "", |app| {
            app.menu = Some(Menu::question("Its name?", "", |app, name| {
                app.save_profile(Profile {
                    name,
                    agent: "claude".into(),
                    ..Profile::default()
                })
            }));
        });
        self.menu = Some(Menu::list("Launch profiles", known.chain([new]).collect()));
    }

    fn show_profile(&mut self, profile: Profile) {
        let field =
            |label: &'static str, value: String, set: fn(&mut Profile, String) -> Option<()>| {
                let mut profile = profile.clone();
                choice(label, value.clone(), move |app| {
                    app.menu = Some(Menu::question(label, &value, move |app, typed| {
                        match set(&mut profile, typed) {
                            Some(()) => app.save_profile(profile),
                            None => app.tell(Tone::Problem, "A quote is not closed."),
                        }
                    }));
                })
            };
        let name = profile.name.clone();
        let agent = profile.agent.clone();
        let start = move |app: &mut App| {
            app.call(&ListAgents {}, move |app, agents| {
                app.ask_folder(
                    String::new(),
                    StartSession {
                        profile: Some(name),
                        ..starting(&agents, &agent)
                    },
                )
            });
        };
        let arguments =
            shlex::try_join(profile.args.iter().map(String::as_str)).unwrap_or_default();
        let choices = vec![
            choice("Start a session with it", "", start),
            field("Agent", profile.agent.clone(), |it, typed| {
                Some(typed).map(|typed| it.agent = typed)
            }),
            field("Model", profile.model.clone(), |it, typed| {
                Some(typed).map(|typed| it.model = typed)
            }),
            field("Arguments", arguments, |it, typed| {
                shlex::split(&typed).map(|args| it.args = args)
            }),
            field("Gateway", profile.gateway.clone(), |it, typed| {
                Some(typed).map(|typed| it.gateway = typed)
            }),
        ];
        self.menu = Some(Menu::list(&profile.name, choices));
    }

    fn save_profile(&mut self, profile: Profile) {
        match self.backend.host().map(|host| host.save_profile(&profile)) {
            Some(Err(error)) => self.tell(Tone::Problem, format!("{error:#}")),
            _ => self.show_profile(profile),
        }
    }
}
