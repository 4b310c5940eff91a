//! The menus behind `/models` and `/modes`.

use beckon_web::{
    state::{
        Tone,
        usage::{context_label, cost_label, limit_label},
    },
    ws_types::{
        SessionId,
        calls::SetMode,
        usage::{ListModels, ModelChoice, SetModel, Usage},
    },
};

use super::{
    App,
    menu::{Menu, MenuRow, choice},
};

fn facts(usage: &Usage) -> Vec<String> {
    let context = context_label(usage).map(|it| format!("Context: {it}"));
    let cost = cost_label(usage).map(|it| format!("Cost, by the agent's estimate: {it}"));
    let limits = usage.limits.iter();
    let limits = limits.map(|it| format!("{}: {}% used", limit_label(it), it.used_percent));
    context.into_iter().chain(cost).chain(limits).collect()
}

fn model_choice(session_id: &SessionId, model: ModelChoice) -> MenuRow {
    let request = SetModel {
        session_id: session_id.clone(),
        model: Some(model.id),
        effort: None,
    };
    choice(model.label, "", move |app| {
        if model.efforts.is_empty() {
            return app.call(&request, |_, ()| ());
        }
        let with = |effort: Option<String>| {
            let label = effort.clone().unwrap_or("Keep the effort".into());
            let request = SetModel {
                effort,
                ..request.clone()
            };
            choice(label, "", move |app| app.call(&request, |_, ()| ()))
        };
        let efforts = [None]
            .into_iter()
            .chain(model.efforts.into_iter().map(Some));
        app.menu = Some(Menu::list("Effort", efforts.map(with).collect()));
    })
}

impl App {
    pub(super) fn pick_model(&mut self) {
        let session_id = self.current.clone().unwrap_or_default();
        let request = ListModels {
            session_id: session_id.clone(),
        };
        self.call(&request, move |app, models| {
            if models.is_empty() {
                return app.tell(
                    Tone::Info,
                    "This session's model can be changed only in its terminal.",
                );
            }
            let choices = models.into_iter().map(|it| model_choice(&session_id, it));
            let mut menu = Menu::list("Model, for this session", choices.collect());
            menu.text = app.session().map(|it| facts(&it.usage)).unwrap_or_default();
            app.menu = Some(menu);
        });
    }

    pub(super) fn pick_mode(&mut self) {
        let Some(session) = self.session() else {
            return;
        };
        let choices = session.modes.iter().map(|mode| {
            let request = SetMode {
                session_id: session.session_id.clone(),
                mode: mode.id.clone(),
            };
            let detail = if mode.acts_unasked {
                "Acts unasked"
            } else {
                ""
            };
            choice(&mode.label, detail, move |app| {
                app.call(&request, |_, ()| ())
            })
        });
        self.menu = Some(Menu::list("Mode", choices.collect()));
    }
}
