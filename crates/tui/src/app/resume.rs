//! Starting and resuming sessions. A conversation that is open outside Beckon needs a second yes.

use anyhow::Error;
use beckon_web::{
    state::{
        Tone,
        text::{agent_label, folder_name, on_machine, session_status, session_title},
    },
    ws_types::{
        Session, SessionId,
        calls::{ResumeSession, StartSession},
        machines::On,
    },
};

use super::{
    App,
    menu::{Menu, MenuRow, choice},
};

/// The status that says a conversation is open outside Beckon.
const CONFLICT: u16 = 409;

fn is_open_elsewhere(error: &Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(beckon_client::Error::Refused {
            status: CONFLICT,
            ..
        })
    )
}

fn resuming(session_id: SessionId) -> ResumeSession {
    ResumeSession {
        session_id,
        ..ResumeSession::default()
    }
}

/// A session's agent, folder and state, for a menu.
pub fn describe(session: &Session) -> String {
    let folder = on_machine(&session.machine, folder_name(&session.cwd));
    let mut parts = vec![agent_label(session), &folder, session_status(session)];
    if session.holds_network {
        parts.push("Holds network");
    }
    parts.join(" · ")
}

impl App {
    pub(super) fn start(&mut self, mut request: On<StartSession>) {
        self.try_call(&request.clone(), move |app, started| match started {
            Ok(session) => app.open(session.session_id),
            Err(error) if is_open_elsewhere(&error) => {
                request.call.force = true;
                app.confirm_resume(&error, |app| app.start(request));
            }
            Err(error) => app.report(&error),
        });
    }

    pub(super) fn resume_current(&mut self) {
        if let Some(id) = self.current.clone() {
            self.resume(resuming(id));
        }
    }

    fn resume(&mut self, mut request: ResumeSession) {
        self.try_call(&request.clone(), move |app, resumed| match resumed {
            Ok(session) => app.open(session.session_id),
            Err(error) if is_open_elsewhere(&error) => {
                request.force = true;
                app.confirm_resume(&error, |app| app.resume(request));
            }
            Err(error) => app.report(&error),
        });
    }

    fn confirm_resume(&mut self, why: &Error, resume: impl FnOnce(&mut App) + 'static) {
        // A notice, because that wraps and a menu's text does not.
        self.report(why);
        let choices = vec![
            choice("Cancel", "", |_| ()),
            choice("Resume anyway", "", resume),
        ];
        self.menu = Some(Menu::list("It is open outside Beckon", choices));
    }

    /// "Resume all" and each interrupted session, if there are any.
    pub(super) fn interrupted_choices(&self) -> Vec<MenuRow> {
        let mut choices = Vec::new();
        let mut all = Vec::new();
        for session in self.view.sessions().iter().rev() {
            if session.interrupted && session.can_resume() {
                let title = session_title(session).to_owned();
                let request = resuming(session.session_id.clone());
                all.push((title.clone(), request.clone()));
                choices.push(choice(title, describe(session), |app| app.resume(request)));
            }
        }
        if !all.is_empty() {
            let about = format!("{} interrupted", all.len());
            choices.insert(0, choice("Resume all", about, |app| app.resume_all(all)));
        }
        choices
    }

    fn resume_all(&mut self, sessions: Vec<(String, ResumeSession)>) {
        for (title, request) in sessions {
            self.try_call(&request, move |app, resumed| match resumed {
                Ok(session) if app.current.is_none() => app.open(session.session_id),
                Ok(_) => {}
                Err(error) => app.tell(Tone::Problem, format!("{title}: {error:#}")),
            });
        }
    }
}
